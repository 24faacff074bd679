"""Checks of what a workload asks for, and of what that adds up to on a node."""

from __future__ import annotations

from ...cluster.containers import Qos
from ...cluster.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, format_quantity, percent
from ...sizing.subjects import Subject, is_critical
from ...utilization.load import NodeLoad
from ...wording import some
from ..findings import Problem, Severity
from ..kubelet import NODE_CRITICAL

HIGH_PRIORITY = 1000
FAR_OVERCOMMITTED = 150
# CPU is only throttled when it runs short, so a wide gap does less harm there.
LIMIT_FACTORS = {MEMORY: 4, CPU: 10}


def missing_requests(subject: Subject) -> Problem | None:
    if subject.spec.voided:
        evidence = "an empty pod-level resources field makes it BestEffort, whatever its containers request"
        return Problem(Severity.warning, evidence, "Remove resources: {} from the pod's spec.")
    gaps = [f"no {name} request in {some(bare)}" for name in (CPU, MEMORY) if (bare := _unrequested(subject, name))]
    if not gaps:
        return None
    return Problem(
        Severity.warning,
        "; ".join(gaps),
        "Set resources.requests to the usual use, so that the scheduler keeps room for it."
        + subject.about_injected(name for resource in (CPU, MEMORY) for name in _unrequested(subject, resource)),
    )


def missing_memory_limit(subject: Subject) -> Problem | None:
    # Platforms leave their own components unlimited on purpose.
    if is_critical(subject.newest) or not (bare := _unlimited(subject, MEMORY)):
        return None
    return Problem(
        Severity.warning,
        f"no memory limit in {some(bare)}",
        "Set resources.limits.memory, so that a leak ends this container and not its neighbours."
        + subject.about_injected(bare),
    )


def limit_far_above_request(subject: Subject) -> Problem | None:
    parts = [(c.name, c.requests, c.limits) for c in subject.containers]
    parts.append(("the pod", subject.spec.pod_requests, subject.spec.pod_limits))
    gaps = [
        (resource, f"{name} requests {format_quantity(resource, request)} of {resource}", limit)
        for resource, factor in LIMIT_FACTORS.items()
        for name, requests, limits in parts
        if (request := requests.get(resource)) and (limit := limits.get(resource, 0)) > factor * request
    ]
    if not gaps:
        return None
    return Problem(
        Severity.warning if gaps[0][0] == MEMORY else Severity.info,
        some((f"{text} and may take {format_quantity(resource, limit)}" for resource, text, limit in gaps), "; "),
        "Raise the request or lower the limit: the node keeps room only for the request.",
    )


def high_priority_weak_qos(subject: Subject) -> Problem | None:
    spec = subject.spec
    if spec.priority < HIGH_PRIORITY:
        return None
    if spec.qos is Qos.BestEffort:
        weakness = "it is BestEffort"
    elif spec.priority_class != NODE_CRITICAL and (bare := _unrequested(subject, MEMORY)):
        weakness = f"no memory request in {some(bare)}"
    else:
        return None
    return Problem(
        Severity.warning,
        f"priority {spec.priority_class or spec.priority}, but {weakness}",
        "Set cpu and memory requests: on a busy node, priority reserves neither.",
    )


def predates_limit_range(subject: Subject) -> Problem | None:
    if not subject.bounds.names:
        return None
    running = (container for container in subject.spec.containers if container.role != "init")
    changes = [
        f"{old.name} {side}.{resource} {format_quantity(resource, amount)}"
        for old, new in zip(running, subject.containers, strict=True)
        for side, before, after in (("requests", old.requests, new.requests), ("limits", old.limits, new.limits))
        for resource, amount in after.items()
        if resource not in before
    ]
    if not changes:
        return None
    return Problem(
        Severity.info,
        f"its pods lack what LimitRange {some(subject.bounds.names)} gives to new ones: {some(changes)}",
        "Check that these defaults suit it, then restart it; or set its own values.",
    )


def unbounded_empty_dir(subject: Subject) -> Problem | None:
    """The pod's limit bounds an emptyDir too: that of memory for one in memory, or else that of ephemeral storage."""
    spec = subject.spec
    in_memory = [name for name in spec.unbounded_volumes if name in spec.memory_volumes]
    on_disk = [name for name in spec.unbounded_volumes if name not in spec.memory_volumes]
    gaps = [
        (severity, f"emptyDir {some(names)} has no sizeLimit, and the pod no {resource} limit")
        for severity, resource, names in (
            (Severity.warning, MEMORY, in_memory),
            (Severity.info, EPHEMERAL_STORAGE, on_disk),
        )
        if names and _is_unbounded(subject, resource)
    ]
    if not gaps:
        return None
    evidence = "; ".join(text for _, text in gaps)
    remedy = "Set emptyDir.sizeLimit, so that it cannot fill the node."
    if gaps[0][0] is Severity.warning:
        remedy += " For one in memory, such as a mesh injects, a memory limit on each container does that too."
    return Problem(gaps[0][0], evidence, remedy)


def unbounded_ephemeral_storage(subject: Subject) -> Problem | None:
    if not _is_unbounded(subject, EPHEMERAL_STORAGE):
        return None
    return Problem(
        Severity.info,
        f"no ephemeral-storage limit in {some(_unlimited(subject, EPHEMERAL_STORAGE))}",
        "Set resources.limits.ephemeral-storage, so that logs and temporary files cannot fill the node.",
    )


def overcommitted_node(load: NodeLoad) -> Problem | None:
    room = load.node.allocatable
    if beyond := sorted(name for name, amount in load.requests.items() if amount > room.get(name, amount)):
        return Problem(
            Severity.critical,
            f"its pods request more {some(beyond)} than it can allocate",
            "Move pods off it, and find what shrank the node or bypassed the scheduler.",
        )
    limits = percent(load.limits.get(MEMORY, 0), room.get(MEMORY, 0))
    if limits <= 100:
        return None
    return Problem(
        Severity.warning if limits > FAR_OVERCOMMITTED else Severity.info,
        f"memory limits add up to {limits:.0f}% of allocatable",
        "Bring memory requests and limits closer together: if its pods burst at once, some are killed.",
    )


def _unrequested(subject: Subject, resource: str) -> list[str]:
    if subject.spec.pod_requests.get(resource):
        return []
    return [container.name for container in subject.containers if not container.requests.get(resource)]


def _unlimited(subject: Subject, resource: str) -> list[str]:
    if subject.spec.pod_limits.get(resource):
        return []
    return [container.name for container in subject.containers if not container.limits.get(resource)]


def _is_unbounded(subject: Subject, resource: str) -> bool:
    """The kubelet holds a whole pod to the sum of its storage limits, even if only one container states any."""
    bare = _unlimited(subject, resource)
    return len(bare) == len(subject.containers) if resource == EPHEMERAL_STORAGE else bool(bare)
