"""The room that is left for ordinary pods, and how much of it is of no use to them."""

from __future__ import annotations

from collections.abc import Sequence

from ..cluster.quantity import CPU, MEMORY, PODS, Resources, total
from .load import NodeLoad


def open_nodes(loads: Sequence[NodeLoad]) -> list[NodeLoad]:
    return [load for load in loads if not load.node.refusal]


def free(load: NodeLoad) -> Resources:
    return {name: load.free(name) for name in load.allocatable}


def exhausted(load: NodeLoad) -> list[str]:
    """Of the resources that any ordinary pod needs."""
    return [name for name in (PODS, CPU, MEMORY) if not load.free(name)]


def largest_fits(loads: Sequence[NodeLoad]) -> dict[str, NodeLoad]:
    """For each resource, the node with the most of it free. A pod must fit on one node, whatever the total."""
    best: dict[str, NodeLoad] = {}
    for load in open_nodes(loads):
        if not exhausted(load):
            for name, amount in free(load).items():
                if name != PODS and amount > (best[name].free(name) if name in best else 0):
                    best[name] = load
    return best


def typical_pod(loads: Sequence[NodeLoad]) -> Resources:
    """The mean cpu and memory request."""
    requests = total(load.requests for load in loads)
    return {name: requests.get(name, 0) // max(requests.get(PODS, 0), 1) for name in (CPU, MEMORY)}


def stranded(loads: Sequence[NodeLoad], pod: Resources) -> Resources:
    """What is free on the nodes that are open to such a pod, but have no room left for one."""
    needs = pod | {PODS: 1}
    full = (load for load in open_nodes(loads) if any(load.free(name) < need for name, need in needs.items()))
    return {CPU: 0, MEMORY: 0} | total(map(free, full))
