"""What keeps a pod from the next QoS class."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..cluster.containers import Qos
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity
from ..cluster.spec import PodSpec


class Obstacle(NamedTuple):
    """A request or a limit that keeps a pod out of the next higher QoS class."""

    container: str | None  # None for the pod's own resources
    field: str
    problem: str


def obstacles(spec: PodSpec) -> list[Obstacle]:
    """A Burstable pod must mend them all. For a BestEffort pod, any one request will do."""
    if spec.voided:
        return [Obstacle(None, "resources", "is empty, and hides the resources of its containers")]
    parts: list[tuple[str | None, Resources, Resources]]
    if spec.pod_requests or spec.pod_limits:
        parts = [(None, spec.pod_requests, spec.pod_limits)]
    else:
        parts = [(c.name, c.requests, c.limits) for c in sorted(spec.containers, key=lambda c: c.role != "app")]
    if spec.qos is Qos.BestEffort:
        return [Obstacle(name, f"requests.{MEMORY}", "is not set") for name, _, _ in parts[:1]]
    return [obstacle for part in parts for obstacle in _short_of_guaranteed(*part)]


def _short_of_guaranteed(container: str | None, requests: Resources, limits: Resources) -> Iterator[Obstacle]:
    for resource in (MEMORY, CPU):
        request, limit = requests.get(resource, 0), limits.get(resource, 0)
        if not limit:
            yield Obstacle(container, f"limits.{resource}", "is not set")
        elif request != limit:
            problem = f"is {format_quantity(resource, request)}, below the limit of {format_quantity(resource, limit)}"
            yield Obstacle(container, f"requests.{resource}", problem)
