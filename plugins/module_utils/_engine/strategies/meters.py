"""The ways to measure how loaded a node is, and how much of that a pod accounts for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, PODS, Resources, percent
from ..cluster.snapshot import Snapshot
from ..cluster.usage import MAX_AGE, METRICS_API, Usage
from ..scheduler.resources import deviation

# A pod that runs to completion is taken to be short-lived until it has run for this many seconds.
SHORT_LIVED = 600
# Real use must be beyond a threshold in this many samples in a row before it moves a pod.
SAMPLES = 3


class Meter:
    """Measures load by requests. Terminating pods are left out, since they need no eviction to go."""

    basis = "requested"
    samples = 1  # how many it judges a node by

    def __init__(self, now: float = math.inf) -> None:
        self._now = now
        self._short_lived: dict[str, list[str]] = {}  # uids, by node

    def gap(self, node: Node) -> str | None:
        """Why the node cannot be measured."""
        return None

    def node(self, node: Node, resource: str) -> int:
        return node.load(resource)

    def percentages(self, node: Node, resources: Iterable[str] = (CPU, MEMORY)) -> dict[str, float]:
        """Of what the node offers, rounded for a result."""
        return {name: round(percent(self.node(node, name), node.allocatable.get(name, 0)), 1) for name in resources}

    def recent(self, node: Node, resource: str) -> list[int]:
        """The node's load in each of the last samples, the latest first."""
        return [self.node(node, resource)]

    def is_short_lived(self, pod: Pod) -> bool:
        return pod.spec.runs_once and self._now - (pod.started or pod.created or 0) < SHORT_LIVED

    def short_lived(self, node: Node, resource: str) -> int:
        """The part of the node's load that will probably go by itself."""
        if (uids := self._short_lived.get(node.name)) is None:
            uids = self._short_lived[node.name] = [p.uid for p in node.pods.values() if self.is_short_lived(p)]
        if not uids:
            return 0
        pods = (pod for uid in uids if (pod := node.pods.get(uid)) and not pod.terminating)
        return sum((self.pod(pod) or {}).get(resource, 0) for pod in pods)

    def lasting(self, node: Node, resource: str) -> int:
        """The load that is a reason to move pods: neither a spike, nor that of short-lived pods."""
        if self.samples == 1:
            return self.node(node, resource) - self.short_lived(node, resource)
        latest, *earlier = self.recent(node, resource)
        return min([latest - self.short_lived(node, resource), *earlier])

    def pod(self, pod: Pod) -> Resources | None:
        return pod.spec.requests

    def arriving(self, old: Pod, new: Pod) -> Resources:
        """What the new pod will add to its node."""
        return new.spec.requests


class UseMeter(Meter):
    """Measures the real use of cpu and memory. Any other resource is still counted by requests."""

    basis = "used"

    def __init__(
        self, snapshot: Snapshot, source: str = METRICS_API, max_age: float = MAX_AGE, samples: int = SAMPLES
    ) -> None:
        super().__init__(snapshot.now)
        self._usage = snapshot.usage.get(source) or Usage()
        self._max_age = max_age
        self.samples = samples if self._usage.live else 1

    def gap(self, node: Node) -> str | None:
        return (
            None if self._usage.of_node(node.name, self._now, self._max_age) else self._usage.gap(node.name, self._now)
        )

    def node(self, node: Node, resource: str) -> int:
        sample = self._usage.nodes.get(node.name)
        if not sample or resource not in (CPU, MEMORY):
            return node.load(resource)
        pods = node.pods.values() if node.leaving.get(PODS) else ()
        leaving = (self._usage.of_pod(pod) for pod in pods if pod.terminating and pod.uid not in self._usage.departed)
        return sample.use.get(resource, 0) - sum(use.get(resource, 0) for use in leaving if use)

    def recent(self, node: Node, resource: str) -> list[int]:
        load = self.node(node, resource)
        if self.samples == 1 or node.name not in self._usage.nodes:
            return [load]
        latest = self._usage.nodes[node.name].use.get(resource, 0)
        earlier = self._usage.earlier.get(node.name, [])[: -self.samples : -1]
        return [load, *(self._as_it_was(load, latest, sample.use.get(resource, 0)) for sample in earlier)]

    def _as_it_was(self, load: int, whole: int, whole_then: int) -> int:
        return load + whole_then - whole

    def pod(self, pod: Pod) -> Resources | None:
        use = self._usage.of_pod(pod)
        return None if use is None else pod.spec.requests | {CPU: 0, MEMORY: 0} | use

    def arriving(self, old: Pod, new: Pod) -> Resources:
        return new.spec.requests | (self._usage.of_pod(old) or {})


class PartMeter(UseMeter):
    """Measures the real use of some pods alone."""

    def __init__(
        self, snapshot: Snapshot, max_age: float, samples: int, name: str, counts: Callable[[Pod], bool]
    ) -> None:
        super().__init__(snapshot, METRICS_API, max_age, samples)
        self.basis = f"used by {name} pods"
        self._counts = counts

    def node(self, node: Node, resource: str) -> int:
        return sum((self.pod(pod) or {}).get(resource, 0) for pod in node.pods.values() if not pod.terminating)

    def _as_it_was(self, load: int, whole: int, whole_then: int) -> int:
        """Earlier samples are of the whole node, so these pods' share is taken to have been as it is now."""
        return load * whole_then // whole if whole else load

    def pod(self, pod: Pod) -> Resources | None:
        return super().pod(pod) if self._counts(pod) else {}

    def arriving(self, old: Pod, new: Pod) -> Resources:
        return super().arriving(old, new) if self._counts(old) else {}


def imbalance(nodes: Sequence[Node], meter: Meter, resources: Iterable[str]) -> float:
    """The standard deviation of the nodes' loads in percentage points, for the resource where it is largest."""

    def loads(name: str) -> list[float]:
        return [percent(meter.node(node, name), whole) for node in nodes if (whole := node.allocatable.get(name))]

    return round(max((deviation(loads(name)) for name in resources), default=0.0), 1)
