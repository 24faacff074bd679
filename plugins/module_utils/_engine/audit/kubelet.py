"""What the kubelet makes of a pod's resources: its QoS class, OOM scores, exclusive cores and order of eviction."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.containers import Container, Qos, peak
from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity
from ..cluster.spec import PodSpec
from ..sizing.subjects import is_critical

NODE_CRITICAL = "system-node-critical"
_GUARANTEED, _BEST_EFFORT = -997, 1000


def short_of_next_class(spec: PodSpec) -> list[str]:
    """What keeps a pod from the next QoS class. A Burstable one must mend all; for BestEffort, one request will do."""
    if spec.voided:
        return ["the pod: resources is empty, and hides the resources of its containers"]
    if spec.pod_requests or spec.pod_limits:
        parts = [("the pod", spec.pod_requests, spec.pod_limits)]
    else:
        parts = [(c.name, c.requests, c.limits) for c in sorted(spec.containers, key=lambda c: c.role != "app")]
    if spec.qos is Qos.BestEffort:
        return [f"{name}: requests.{MEMORY} is not set" for name, _, _ in parts[:1]]
    return [f"{name}: {gap}" for name, requests, limits in parts for gap in _short_of_guaranteed(requests, limits)]


def _short_of_guaranteed(requests: Resources, limits: Resources) -> Iterator[str]:
    for resource in (MEMORY, CPU):
        request, limit = requests.get(resource, 0), limits.get(resource, 0)
        if not limit:
            yield f"limits.{resource} is not set"
        elif request != limit:
            low, high = format_quantity(resource, request), format_quantity(resource, limit)
            yield f"requests.{resource} is {low}, below the limit of {high}"


def oom_score_adj(spec: PodSpec, container: Container, node: Node) -> int | None:
    """None for a Burstable pod while we don't know its node."""
    if spec.qos is Qos.Guaranteed or spec.priority_class == NODE_CRITICAL:
        return _GUARANTEED
    if spec.qos is Qos.BestEffort:
        return _BEST_EFFORT
    if not (capacity := node.capacity.get(MEMORY)):
        return None
    request = container.requests.get(MEMORY, 0)
    if container.role == "sidecar":
        request = max(request, min((c.requests.get(MEMORY, 0) for c in spec.containers if c.role == "app"), default=0))
    if shared := spec.pod_requests.get(MEMORY):
        unassigned = shared - peak(spec.containers, lambda c: c.requests).get(MEMORY, 0)
        request += max(unassigned, 0) // len(spec.containers)
    return min(max(1000 - 1000 * request // capacity, 1000 + _GUARANTEED), _BEST_EFFORT - 1)


def pinned_cores(spec: PodSpec, container: Container) -> int:
    """The cores that the static CPU manager would give to the container alone. It passes over pod-level resources."""
    cores, rest = divmod(container.requests.get(CPU, 0), 1000)
    return cores if spec.qos is Qos.Guaranteed and not (rest or spec.pod_requests or spec.pod_limits) else 0


def eviction_order(node: Node, memory_use: dict[str, int]) -> list[Pod]:
    """Under memory pressure: those above their request first, then by priority, then by the excess.

    `memory_use` is by uid. An unmeasured pod is sure to be above its request only if it has none.
    """

    def rank(pod: Pod) -> tuple[bool, int, int, Qos, str]:
        request, use = pod.spec.requests.get(MEMORY, 0), memory_use.get(pod.uid)
        excess = int(not request) if use is None else use - request
        return excess <= 0, pod.spec.priority, -excess, pod.spec.qos, str(pod)

    return sorted((pod for pod in node.pods.values() if not is_critical(pod)), key=rank)
