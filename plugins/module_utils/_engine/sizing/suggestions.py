"""Requests and limits that fit a workload's history, as a patch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..cluster.containers import Container, Qos, qos_class
from ..cluster.pod import Ref
from ..cluster.quantity import CPU, MEMORY, format_quantity
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.times import format_duration
from .ceilings import Ceilings
from .container_size import (
    ENOUGH_HISTORY,
    MIB,
    NEAR_LIMIT,
    Demand,
    Size,
    is_growing,
    is_throttled,
    size_cpu,
    size_memory,
)
from .patches import POD_SPEC_PATHS, Setting, Values, strategic_merge
from .runtimes import Runtime, runtime_of
from .subjects import Subject, is_critical

# A smaller change is not worth a rollout.
TOLERANCE = 0.1
# In seconds. By this age a pod has started, and Prometheus has seen it do so.
_STARTED = 600
_SYSTEM = "kube-system"


class Resize(NamedTuple):
    """A change to one resource of one container, and what speaks for it."""

    container: str
    resource: str
    today: Size
    suggested: Size
    evidence: str


@dataclass(slots=True)
class Suggestion:
    """The requests and limits that we suggest for a workload, as a patch with notes."""

    patch: dict[str, Any] | None = None  # a strategic merge patch
    notes: list[str] = field(default_factory=list)  # what was left alone, and why
    resizes: list[Resize] = field(default_factory=list)  # those that the patch makes
    withheld: list[Resize] = field(default_factory=list)  # those that the cluster could not grant

    def withhold(self, resizes: Iterable[Resize], reason: str) -> None:
        self.withheld += [resize._replace(evidence=f"{resize.evidence}; {reason}") for resize in resizes]
        self.notes.append(reason)


def suggest_all(
    snapshot: Snapshot, subjects: Iterable[Subject], scope: Scope, *, tighten: bool = False
) -> dict[Ref, Suggestion]:
    """`tighten` asks for memory limits to be added and lowered."""
    ceilings, in_order = Ceilings(snapshot), sorted(subjects, key=lambda each: each.ref)
    return {subject.ref: _suggest(subject, ceilings, scope, tighten=tighten) for subject in in_order}


def _why_not_sized(subject: Subject, scope: Scope) -> str | None:
    namespace = subject.ref.namespace
    if subject.ref.kind not in POD_SPEC_PATHS:
        return f"a {subject.ref.kind} has no template that can be patched"
    if (namespace == _SYSTEM or is_critical(subject.newest)) and namespace not in scope.namespaces:
        return f"the cluster depends on it, so it is sized only if namespaces names {namespace}"
    if not subject.stated:
        return "its template could not be read"
    if "HorizontalPodAutoscaler" not in subject.snapshot.kinds:
        return "HorizontalPodAutoscalers could not be read, and one may scale on its requests"
    if subject.spec.pod_requests or subject.spec.pod_limits:
        return "it has pod-level resources, which its containers share"
    return None


def _suggest(subject: Subject, ceilings: Ceilings, scope: Scope, *, tighten: bool) -> Suggestion:
    if reason := _why_not_sized(subject, scope):
        return Suggestion(notes=[reason])
    result, stated = Suggestion(), subject.stated
    result.notes += [f"a HorizontalPodAutoscaler scales on {r}" for r in (CPU, MEMORY) if r in subject.scaled_on]
    containers = [_as_stated(subject.bounds.admit(each), stated.get(each.name)) for each in subject.spec.containers]
    guaranteed = qos_class((each.requests, each.limits) for each in containers) is Qos.Guaranteed
    for container in containers:
        if container.role == "init":
            continue
        if container.name in stated:
            runtime = runtime_of(container, stated[container.name])
            _resize(subject, container, runtime, result, guaranteed=guaranteed, tighten=tighten)
        else:
            result.notes.append(f"{container.name} is injected, and not in the template")
    for resource in (CPU, MEMORY):
        if obstacle := ceilings.exceeded(subject, _resized(subject.spec, containers, result.resizes), resource):
            larger = [each for each in result.resizes if each.resource == resource and _asks_for_more(each)]
            result.resizes = [each for each in result.resizes if each not in larger]
            result.withhold(larger, obstacle)
    if result.resizes:
        ceilings.grant(subject, _resized(subject.spec, containers, result.resizes))
        result.patch = strategic_merge(subject.ref.kind, _values(subject, result.resizes))
        if subject.workload.top and (owner := subject.workload.top.owner):
            result.notes.append(f"{owner.ref} owns it, and may undo the patch")
    return result


def _as_stated(running: Container, stated: Container | None) -> Container:
    """The patch lands on the template, which may be ahead of the pods."""
    if not stated:
        return running
    return replace(running, requests=running.requests | stated.requests, limits=running.limits | stated.limits)


def _resize(
    subject: Subject, container: Container, runtime: Runtime, result: Suggestion, *, guaranteed: bool, tighten: bool
) -> None:
    name, demand = container.name, subject.history.get(container.name)
    if name in subject.mismeasured:
        result.notes.append(f"the history of {name} shows no memory in use at all, so its metrics must be broken")
        return
    if not demand or not demand.reliable:
        span = format_duration(demand.span) if demand else "no"
        result.notes.append(f"{name} has {span} history, and a patch needs {format_duration(ENOUGH_HISTORY)}")
        return
    demand = demand._replace(killed_at=max([demand.killed_at, *_limits_at_oom_kills(subject, name)]))
    for resource in (each for each in (CPU, MEMORY) if each not in subject.scaled_on):
        today = Size(container.requests.get(resource, 0), container.limits.get(resource, 0))
        if resource == CPU:
            size = size_cpu(today, demand, guaranteed=guaranteed)
            if guaranteed and size == today and _differs(demand.use[CPU], today.limit):
                result.notes.append(f"{name} keeps its cpu, to stay Guaranteed without a lower limit")
        else:
            objection = _against_a_lower_limit(subject, demand, runtime)
            size = size_memory(today, demand, runtime, guaranteed=guaranteed, tighten=tighten and not objection)
            by_use = size_memory(today, demand, Runtime(), guaranteed=guaranteed, tighten=True)
            if note := _why_more_than_used(size, by_use, runtime, objection, guaranteed=guaranteed, tighten=tighten):
                result.notes.append(f"{name} {note}")
        size = _within_bounds(subject, resource, size, today)
        if resource == CPU and guaranteed and not today.limit % 1000:
            cores = 1000 * math.ceil(size.limit / 1000)  # Only whole cores are pinned.
            size = Size(cores, cores)
        resize = Resize(name, resource, today, size, "; ".join(_evidence(resource, today, demand)))
        if max(size) > subject.bounds.maximum.get(resource, math.inf):
            result.withhold([resize], f"{name} needs more {resource} than its LimitRange allows")
        elif _is_worth_a_rollout(resize, demand):
            result.resizes.append(resize)


def _limits_at_oom_kills(subject: Subject, name: str) -> Iterator[int]:
    """What the container had in each of today's pods in which it was OOM-killed."""
    for pod in subject.oom_kills.get(name, ()):
        for container in pod.spec.containers:
            if container.name == name:
                yield container.limits.get(MEMORY) or container.requests.get(MEMORY, 0)


def _against_a_lower_limit(subject: Subject, demand: Demand, runtime: Runtime) -> str | None:
    """Why its history does not show what a new limit must allow for. Many programs need the most as they start."""
    ages = (demand.until - (pod.created or 0) for pod in subject.pods)
    start_seen = subject.spec.runs_once or any(_STARTED <= age <= demand.span for age in ages)
    return runtime.follows_limit or (None if start_seen else "its history covers no start")


def _why_more_than_used(
    size: Size, by_use: Size, runtime: Runtime, objection: str | None, *, guaranteed: bool, tighten: bool
) -> str | None:
    """`by_use` is the size of memory that would follow from the history alone."""
    if not any(map(_differs, size, by_use)):
        return None
    if runtime.follows_request and size.request > by_use.request:
        return "keeps its memory request, since it is told that through resourceFieldRef"
    if not tighten:
        return "keeps its memory, to stay Guaranteed without a lower limit" if guaranteed else None
    if objection:
        return f"gets no new or lower memory limit, since {objection}"
    return f"needs a memory limit with room for the {format_quantity(MEMORY, runtime.declared)} that it declares"


def _evidence(resource: str, today: Size, demand: Demand) -> Iterator[str]:
    yield f"uses {demand.describe(resource)}"
    if resource == CPU:
        if is_throttled(today, demand):
            yield "throttled at its limit"
        if 0 < 2 * demand.average_cpu <= demand.use[CPU]:
            yield f"the average replica uses {format_quantity(CPU, demand.average_cpu)}"
        return
    if demand.killed_at:
        yield f"OOM-killed at {format_quantity(MEMORY, demand.killed_at)}"
    if is_growing(demand):
        yield f"grows by {format_quantity(MEMORY, demand.growth)} a week, which may be a leak"


def _within_bounds(subject: Subject, resource: str, size: Size, today: Size) -> Size:
    bounds = subject.bounds
    # Whatever we add to a limit beyond the request is a reserve, which gives way to the LimitRange.
    limit = min(size.limit, max(bounds.maximum.get(resource, size.limit), today.limit))
    ratio = bounds.ratio.get(resource)
    request = max(size.request, bounds.minimum.get(resource, 0), math.ceil(1000 * limit / ratio) if ratio else 0)
    return Size(request, size.limit and max(limit, request))


def _is_worth_a_rollout(resize: Resize, demand: Demand) -> bool:
    """A lower limit alone is not: it frees no room."""
    today, suggested = resize.today, resize.suggested
    pressing = demand.use[resize.resource] >= NEAR_LIMIT * today.limit
    return _differs(suggested.request, today.request) or (
        suggested.limit > today.limit and (pressing or _differs(suggested.limit, today.limit))
    )


def _asks_for_more(resize: Resize) -> bool:
    return resize.suggested.request > resize.today.request or resize.suggested.limit > resize.today.limit


def _differs(new: int, old: int) -> bool:
    return abs(new - old) > TOLERANCE * old


def _resized(spec: PodSpec, containers: list[Container], resizes: list[Resize]) -> PodSpec:
    def resized(container: Container) -> Container:
        sizes = {each.resource: each.suggested for each in resizes if each.container == container.name}
        requests = container.requests | {resource: size.request for resource, size in sizes.items()}
        limits = container.limits | {resource: size.limit for resource, size in sizes.items() if size.limit}
        return replace(container, requests=requests, limits=limits, held=requests)

    return replace(spec, containers=tuple(map(resized, containers)))


def _values(subject: Subject, resizes: list[Resize]) -> Values:
    """A limit that stays is left out. A patch that repeated it would undo a later raise by the workload's team."""
    values: Values = {}
    for name, resource, today, suggested, _ in resizes:
        stated = subject.stated[name]
        group = "containers" if stated.role == "app" else "initContainers"
        values[Setting(group, name, "requests", resource)] = exact_quantity(resource, suggested.request)
        unpatched = subject.bounds.admit(stated).limits.get(resource, today.limit)
        if not suggested.limit == today.limit == unpatched:
            values[Setting(group, name, "limits", resource)] = exact_quantity(resource, suggested.limit)
    return values


def exact_quantity(resource: str, amount: int) -> str:
    if resource == CPU:
        return format_quantity(CPU, amount)
    return str(amount) if amount % MIB else f"{amount // MIB}Mi"
