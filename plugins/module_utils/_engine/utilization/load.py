"""What the pods of each node ask for, may take and really use, and the room that is left."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, PODS, Resources, total
from ..cluster.snapshot import Snapshot
from ..cluster.usage import MAX_AGE, METRICS_API


@dataclass(frozen=True, slots=True)
class NodeLoad:
    """A node with the sums of its pods' requests and limits, and its real use if that was measured."""

    node: Node
    limits: Resources
    use: Resources | None

    @property
    def requests(self) -> Resources:
        """With those of terminating pods, as the scheduler and `kubectl describe node` count them."""
        return self.node.requested

    @property
    def allocatable(self) -> Resources:
        """No pod requests a slot for a volume, so those would always look unused."""
        offered = self.node.allocatable.items()
        return {name: amount for name, amount in offered if amount and not name.startswith("attachable-volumes-")}

    def free(self, resource: str) -> int:
        return max(self.node.allocatable.get(resource, 0) - self.requests.get(resource, 0), 0)

    @property
    def room(self) -> Resources:
        """What is free for ordinary pods, which is nothing on a node that takes none."""
        return {} if self.node.refusal else {name: self.free(name) for name in self.allocatable}

    @property
    def refusal(self) -> str | None:
        """Why it takes no ordinary pod."""
        full = [name for name in (PODS, CPU, MEMORY) if not self.free(name)]
        return self.node.refusal or (f"no room left for {' or '.join(full)}" if full else None)


def measure(snapshot: Snapshot, nodes: Iterable[Node]) -> list[NodeLoad]:
    limits = cache(attrgetter("limits"))  # replicas share their spec
    usage = snapshot.usage.get(METRICS_API)
    return [
        NodeLoad(
            node,
            total([limits(pod.spec) for pod in node.pods.values()]),
            usage.of_node(node.name, snapshot.now) if usage else None,
        )
        for node in nodes
    ]


def current_use(snapshot: Snapshot, pod: Pod) -> Resources | None:
    usage = snapshot.usage.get(METRICS_API)
    sample = usage.pods.get((pod.namespace, pod.name)) if usage else None
    return sample.use if sample and snapshot.now - sample.time <= MAX_AGE else None


def largest_fits(loads: Sequence[NodeLoad]) -> dict[str, NodeLoad]:
    """For each resource, the node with the most of it free. A pod must fit on one node, whatever the total."""
    best: dict[str, NodeLoad] = {}
    for load in (load for load in loads if not load.refusal):
        for name, amount in load.room.items():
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
    full = (load for load in loads if any(load.free(name) < need for name, need in needs.items()))
    return {CPU: 0, MEMORY: 0} | total(load.room for load in full)
