"""Checks of what a workload really uses."""

from __future__ import annotations

from collections.abc import Callable

from ...cluster.quantity import MEMORY, format_quantity, percent, total
from ...sizing.container_size import FAR_ABOVE, FAR_BELOW, MATERIAL, NEAR_LIMIT
from ...sizing.subjects import Subject
from ...wording import some
from ..findings import Problem, Severity


def oom_killed(subject: Subject) -> Problem | None:
    if not subject.oom_kills:
        return None
    kills = []
    for name, pods in sorted(subject.oom_kills.items()):
        spec = pods[0].spec
        own = next((container.limits for container in spec.containers if container.name == name), {})
        limit = own.get(MEMORY) or spec.pod_limits.get(MEMORY)
        where = pods[0].name + (f" and {len(pods) - 1} more" if pods[1:] else "")
        bound = f"limit {format_quantity(MEMORY, limit)}" if limit else "no limit, so its node ran out"
        kills.append(f"{name} was OOMKilled in {where} ({bound})")
    return Problem(Severity.critical, some(kills, "; "), "Raise its memory request and limit, or find the leak.")


def memory_near_limit(subject: Subject) -> Problem | None:
    demands = subject.demand
    near = [
        f"{c.name} uses {demand.describe(MEMORY)}, {percent(use, limit):.0f}% of its limit"
        for c in subject.containers
        if (demand := demands.get(c.name))
        and (limit := c.limits.get(MEMORY))
        and (use := demand.use.get(MEMORY, 0)) >= NEAR_LIMIT * limit
    ]
    if limit := subject.spec.pod_limits.get(MEMORY):
        use = total(demand.use for demand in demands.values()).get(MEMORY, 0)
        if use >= NEAR_LIMIT * limit:
            near.append(f"its containers use up to {percent(use, limit):.0f}% of the pod's memory limit")
    if not near:
        return None
    return Problem(Severity.warning, some(near, "; "), "Raise the memory limit before the kernel kills it.")


def use_above_request(subject: Subject) -> Problem | None:
    remedy = "Raise the request: its node is fuller than the scheduler knows."
    return _gap(subject, lambda use, request: use > FAR_ABOVE * request, Severity.warning, remedy)


def use_below_request(subject: Subject) -> Problem | None:
    remedy = "Lower the request, if this covers its busy hours: the room is kept from other pods."
    if not all(demand.reliable for demand in subject.demand.values()):
        remedy = "Audit with the prometheus option and a day of history first: this may miss its peaks."
    return _gap(subject, lambda use, request: use < FAR_BELOW * request, Severity.info, remedy)


def _gap(subject: Subject, is_far: Callable[[int, int], bool], severity: Severity, remedy: str) -> Problem | None:
    if not (demands := subject.demand):
        return None
    gaps: list[tuple[str, str]] = []
    for resource, material in MATERIAL.items():
        measured = [(c, demands[c.name]) for c in subject.containers if c.name in demands]
        measured = [(c, demand) for c, demand in measured if resource in demand.use]
        parts = [(c.name, c.requests.get(resource, 0), demand) for c, demand in measured]
        if measured and (shared := subject.spec.pod_requests.get(resource)):
            parts = [("the pod", shared, measured[0][1]._replace(use=total(demand.use for _, demand in measured)))]
        gaps += [
            (resource, f"{name} uses {demand.describe(resource)} and requests {format_quantity(resource, request)}")
            for name, request, demand in parts
            if is_far(demand.use[resource], request) and abs(demand.use[resource] - request) >= material
        ]
    if not gaps:
        return None
    if any(resource in subject.scaled_on for resource, _ in gaps):
        remedy += " Its HorizontalPodAutoscaler scales on this resource, so review its target too."
    return Problem(severity, some((text for _, text in gaps), "; "), remedy)
