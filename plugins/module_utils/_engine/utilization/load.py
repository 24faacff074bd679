"""What the pods of each node ask for, may take and really use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import Resources, total
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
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


def measure(snapshot: Snapshot, nodes: Iterable[Node]) -> list[NodeLoad]:
    @cache
    def limits(spec: PodSpec) -> Resources:
        return spec.limits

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
