"""Nodes that are like an existing one."""

from __future__ import annotations

from dataclasses import replace
from itertools import count, islice

from ..cluster.constraints import HOSTNAME
from ..cluster.node import POOL_LABELS, Node
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.taints import is_passing
from ..cluster.volumes import PLACE_LABELS
from ..rules.groups import static_ref
from ..scheduler.nodes import NodeFilters
from .arrivals import pinned, waiting_daemons


def add_nodes(snapshot: Snapshot, model: Node, number: int) -> None:
    """They are Ready and not cordoned, whatever the model is, and run its static pods and DaemonSets."""
    unused = (name for index in count(1) if (name := f"{model.name}-new-{index}") not in snapshot.nodes)
    names = list(islice(unused, number))
    for name in names:
        snapshot.put(
            replace(
                model,
                name=name,
                labels={**model.labels, **dict.fromkeys(_naming_labels(model), name)},
                taints=tuple(taint for taint in model.taints if not is_passing(taint)),
                ready=True,
                cordoned=False,
                deleting=False,
                created=snapshot.now,
                images={},
            )
        )
        if limits := snapshot.attach_limits.get(model.name):
            snapshot.put(replace(limits, node=name))
    filters = NodeFilters(snapshot.nodes)
    for pod in [*(p for p in model.pods.values() if p.belongs_to_node), *waiting_daemons(snapshot, model.name)]:
        template = snapshot.template_of(pod)
        for name in names:
            if not template or filters.affinity(template.spec) & snapshot.nodes[name].bit:
                snapshot.put(_copy(pod, snapshot.nodes[name]))


def _naming_labels(node: Node) -> list[str]:
    """Drivers of local disks tie a volume to its node by a label of their own, whose value is the node's name."""
    names, shared = (node.name, node.labels.get(HOSTNAME)), (*PLACE_LABELS, *POOL_LABELS)
    return [HOSTNAME, *(key for key, value in node.labels.items() if value in names and key not in shared)]


def _copy(pod: Pod, node: Node) -> Pod:
    """A daemon that waits for the model is among the first on a new node, and waits there only if it is too large."""
    name = static_ref(pod).name if pod.static else pod.name
    copy = replace(pod, uid=f"{pod.uid}@{node.name}", name=f"{name}-{node.name}")
    if pod.node or all(node.load(r) + amount <= node.allocatable.get(r, 0) for r, amount in pod.spec.requests.items()):
        return copy.booked(node.name, "Running", ready=True)
    return replace(copy, spec=pinned(pod.spec, node.name), nominated=None)
