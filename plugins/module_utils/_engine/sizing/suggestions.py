"""Requests and limits that fit a workload's history, and the patch that sets them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..cluster.containers import Container, Qos, qos_class, stages
from ..cluster.pod import Ref
from ..cluster.quantity import CPU, MEMORY, Resources, counts_bytes, format_quantity
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.times import format_duration
from ..rules.wishes import EXCLUDE, keeps
from .ceilings import Ceilings
from .container_size import (
    ENOUGH_HISTORY,
    ENOUGH_RUNS,
    MIB,
    NEAR_LIMIT,
    Demand,
    Size,
    is_at_limit,
    is_growing,
    is_throttled,
    size_cpu,
    size_memory,
)
from .patches import POD_SPEC_PATHS, Setting, Values, strategic_merge
from .places import place_of_values
from .runtimes import Runtime, runtime_of
from .subjects import Subject, is_critical
from .tuning import Tuning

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
    at_limit: bool = False  # it suffers from today's limit

    def noting(self, words: str) -> Resize:
        return self._replace(evidence=f"{self.evidence}; {words}")


@dataclass(slots=True)
class Suggestion:
    """The requests and limits that we suggest for a workload, with notes and the means to set them."""

    patch: dict[str, Any] | None = None  # a strategic merge patch, where the workload can take one
    set_in: str | None = None  # where the values belong, if such a patch is impossible or would be undone
    resources: dict[str, Any] = field(default_factory=dict)  # the whole field of each container that changes
    change: Resources = field(default_factory=dict)  # in what the scheduler sets aside for one pod
    notes: list[str] = field(default_factory=list)  # what was left alone, and why
    resizes: list[Resize] = field(default_factory=list)  # those that we suggest
    withheld: list[Resize] = field(default_factory=list)  # those that cannot be had, or would gain nothing

    def remark(self, resizes: list[Resize], words: str) -> None:
        """Adds to the evidence of those that we suggest."""
        self.resizes = [each.noting(words) if each in resizes else each for each in self.resizes]
        self.notes.append(words)

    def withhold(self, resizes: list[Resize], reason: str) -> None:
        self.resizes = [resize for resize in self.resizes if resize not in resizes]
        self.withheld += [resize.noting(reason) for resize in resizes]
        self.notes.append(reason)


def suggest_all(snapshot: Snapshot, subjects: Iterable[Subject], scope: Scope, tuning: Tuning) -> dict[Ref, Suggestion]:
    ceilings, in_order = Ceilings(snapshot), sorted(subjects, key=lambda each: each.ref)
    return {subject.ref: _suggest(subject, ceilings, scope, tuning) for subject in in_order}


def _why_not_sized(subject: Subject, scope: Scope) -> str | None:
    namespace = subject.ref.namespace
    if refusal := next(filter(None, map(keeps, subject.wishes)), None):
        return refusal.detail
    if (namespace == _SYSTEM or is_critical(subject.newest)) and namespace not in scope.namespaces:
        return f"the cluster depends on it, so it is sized only if namespaces names {namespace}"
    if "HorizontalPodAutoscaler" not in subject.snapshot.kinds:
        return "HorizontalPodAutoscalers could not be read, and one may scale on its requests"
    if subject.spec.pod_requests or subject.spec.pod_limits:
        return "it has pod-level resources, which its containers share"
    return None


def _suggest(subject: Subject, ceilings: Ceilings, scope: Scope, tuning: Tuning) -> Suggestion:
    if reason := _why_not_sized(subject, scope):
        return Suggestion(notes=[reason])
    result, stated = Suggestion(), subject.stated
    result.notes += [f"a HorizontalPodAutoscaler scales on {r}" for r in (CPU, MEMORY) if r in subject.scaled_on]
    containers = [_as_stated(subject.bounds.admit(each), stated.get(each.name)) for each in subject.spec.containers]
    guaranteed = qos_class((each.requests, each.limits) for each in containers) is Qos.Guaranteed
    for container in containers:
        if subject.is_injected(container.name) and container.role != "init":
            result.notes.append(f"{container.name} is injected, and not in the template")
        elif container.role != "init":
            _resize(subject, container, tuning, result, guaranteed=guaranteed)
    for resource in (CPU, MEMORY):
        if obstacle := ceilings.exceeded(subject, _resized(subject.spec, containers, result.resizes), resource):
            larger = [each for each in result.resizes if each.resource == resource and _asks_for_more(each)]
            result.withhold(larger, obstacle)
        _count_change(subject.spec, containers, resource, result)
    if result.resizes:
        ceilings.grant(subject, _resized(subject.spec, containers, result.resizes))
        _write_down(subject, result)
    return result


def _count_change(spec: PodSpec, containers: list[Container], resource: str, result: Suggestion) -> None:
    """A pod holds what its largest init container requests for as long as it runs, however little the others need."""
    if not (resizes := [each for each in result.resizes if each.resource == resource]):
        return
    before, after = (_resized(spec, containers, each).requests.get(resource, 0) for each in ([], resizes))
    result.change[resource] = after - before
    if after - before > sum(each.suggested.request - each.today.request for each in resizes):
        needs = zip(containers, stages(containers, lambda each: each.requests), strict=True)
        name = max((need.get(resource, 0), each.name) for each, need in needs if each.role == "init")[1]
        floor = (
            f"the init container {name} keeps the pod's {resource} request at {format_quantity(resource, after)}, "
            "so lower that to free more"
        )
        if after == before and not any(map(_asks_for_more, resizes)):
            result.withhold(resizes, floor)
        else:
            result.remark(resizes, floor)


def _write_down(subject: Subject, result: Suggestion) -> None:
    written = subject.stated or {container.name: container for container in subject.spec.containers}
    values = _values(subject, written, result.resizes)
    for setting, quantity in values.items():
        block = result.resources.setdefault(setting.container, _resources_field(written[setting.container]))
        block.setdefault(setting.side, {})[setting.resource] = quantity
    result.set_in = place_of_values(subject)
    if subject.is_patchable:
        result.patch = strategic_merge(subject.ref.kind, values)
        if subject.ref.kind == "CronJob" and subject.cron_job_annotations is None:
            result.notes.append(f"the CronJob itself could not be read, so check that it has no {EXCLUDE}")
    elif subject.ref.kind in POD_SPEC_PATHS:
        result.notes.append("its template could not be read")
    else:
        result.notes.append(f"a {subject.ref.kind} has no template that can be patched")


def _resources_field(container: Container) -> dict[str, dict[str, str]]:
    """With all that stays as it is, such as a GPU, since what is pasted takes the place of the whole field."""
    sides = {"requests": container.requests, "limits": container.limits}
    return {
        side: {resource: exact_quantity(resource, amount) for resource, amount in sorted(amounts.items())}
        for side, amounts in sides.items()
        if amounts
    }


def _as_stated(running: Container, stated: Container | None) -> Container:
    """The patch lands on the template, which may be ahead of the pods."""
    if not stated:
        return running
    return replace(running, requests=running.requests | stated.requests, limits=running.limits | stated.limits)


def _resize(subject: Subject, container: Container, tuning: Tuning, result: Suggestion, *, guaranteed: bool) -> None:
    name = container.name
    if reason := _why_no_history(subject, name):
        result.notes.append(reason)
        return
    demand = subject.history[name]
    demand = demand._replace(killed_at=max([demand.killed_at, *_limits_at_oom_kills(subject, name)]))
    for resource in (each for each in (CPU, MEMORY) if each not in subject.scaled_on):
        today = Size(container.requests.get(resource, 0), container.limits.get(resource, 0))
        if resource == CPU:
            size = size_cpu(today, demand, tuning, guaranteed=guaranteed)
            if guaranteed and size == today and _differs(demand.use[CPU], today.limit):
                result.notes.append(f"{name} keeps its cpu, to stay Guaranteed without a lower limit")
        else:
            runtime = runtime_of(container, subject.stated.get(name, container))
            size, note = _size_memory(subject, today, demand, runtime, tuning, guaranteed=guaranteed)
            result.notes += [f"{name} {note}"] if note else []
        evidence = "; ".join(_evidence(resource, today, demand))
        wanted = Resize(name, resource, today, size, evidence, is_at_limit(resource, today, demand))
        if tuning.limits == "keep" and size.limit > today.limit:
            wanted = _under_todays_limit(wanted, demand, result)
        size = _within_bounds(subject, resource, wanted.suggested, today)
        if resource == CPU and guaranteed and not today.limit % 1000:
            cores = 1000 * math.ceil(size.limit / 1000)  # Only whole cores are pinned.
            size = Size(cores, cores)
        resize = wanted._replace(suggested=size)
        if max(size) > subject.bounds.maximum.get(resource, math.inf):
            result.withhold([resize], f"{name} needs more {resource} than its LimitRange allows")
        elif _is_worth_a_rollout(resize, demand):
            result.resizes.append(resize)


def _why_no_history(subject: Subject, name: str) -> str | None:
    if name in subject.mismeasured:
        return f"the history of {name} shows no memory in use at all, so its metrics must be broken"
    if (demand := subject.history.get(name)) and demand.reliable:
        return None
    span = format_duration(demand.span) if demand else "no"
    runs = f", or half an hour with {ENOUGH_RUNS} pods from before the last day" if subject.spec.runs_once else ""
    return f"{name} has {span} history, and a patch needs {format_duration(ENOUGH_HISTORY)}{runs}"


def _under_todays_limit(wanted: Resize, demand: Demand, result: Suggestion) -> Resize:
    """The operator has asked us to leave limits alone, and must still learn of one that is too tight."""
    limit, needed = wanted.today.limit, format_quantity(wanted.resource, wanted.suggested.limit)
    capped = wanted._replace(suggested=Size(min(wanted.suggested.request, limit), limit))
    reason = f"{wanted.container} needs a {wanted.resource} limit of {needed}, but sizing.limits is keep"
    if _is_worth_a_rollout(capped, demand):
        result.notes.append(reason)
        return capped.noting(reason)
    if _is_worth_a_rollout(wanted, demand):
        result.withhold([wanted], reason)
    return capped


def _limits_at_oom_kills(subject: Subject, name: str) -> Iterator[int]:
    """What the container had in each of today's pods in which it was OOM-killed."""
    for pod in subject.oom_kills.get(name, ()):
        for container in pod.spec.containers:
            if container.name == name:
                yield container.limits.get(MEMORY) or container.requests.get(MEMORY, 0)


def _size_memory(
    subject: Subject, today: Size, demand: Demand, runtime: Runtime, tuning: Tuning, *, guaranteed: bool
) -> tuple[Size, str | None]:
    """With the reason, if that is more than would follow from its history alone."""
    objection = _against_a_lower_limit(subject, demand, runtime)
    size = size_memory(
        today, demand, runtime, replace(tuning, limits="raise") if objection else tuning, guaranteed=guaranteed
    )
    by_use = size_memory(today, demand, Runtime(), replace(tuning, limits="set"), guaranteed=guaranteed)
    if not any(map(_differs, size, by_use)):
        return size, None
    if runtime.follows_request and size.request > by_use.request:
        return size, "keeps its memory request, since it is told that through resourceFieldRef"
    if not guaranteed and size.request > by_use.request:
        declared = "a size that we cannot read" if runtime.declares_more else format_quantity(MEMORY, runtime.declared)
        return size, f"keeps room in its memory request for what it declares: {declared}"
    if tuning.limits != "set":
        return size, "keeps its memory, to stay Guaranteed without a lower limit" if guaranteed else None
    if objection:
        return size, f"gets no new or lower memory limit, since {objection}"
    return size, f"needs a memory limit with room for the {format_quantity(MEMORY, runtime.declared)} that it declares"


def _against_a_lower_limit(subject: Subject, demand: Demand, runtime: Runtime) -> str | None:
    """Why its history does not show what a new limit must allow for. Many programs need the most as they start."""
    if demand.span < ENOUGH_HISTORY:
        return runtime.follows_limit or "a few short runs may not show its peak"
    ages = (demand.until - (pod.created or 0) for pod in subject.pods)
    start_seen = subject.spec.runs_once or any(_STARTED <= age <= demand.span for age in ages)
    return runtime.follows_limit or (None if start_seen else "its history covers no start")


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


def _values(subject: Subject, written: dict[str, Container], resizes: list[Resize]) -> Values:
    """A limit that stays is left out. A patch that repeated it would undo a later raise by the workload's team."""
    values: Values = {}
    for name, resource, today, suggested, *_ in resizes:
        stated = written[name]
        group = "containers" if stated.role == "app" else "initContainers"
        values[Setting(group, name, "requests", resource)] = exact_quantity(resource, suggested.request)
        unpatched = subject.bounds.admit(stated).limits.get(resource, today.limit)
        if not suggested.limit == today.limit == unpatched:
            values[Setting(group, name, "limits", resource)] = exact_quantity(resource, suggested.limit)
    return values


def exact_quantity(resource: str, amount: int) -> str:
    if not counts_bytes(resource):
        return format_quantity(resource, amount)
    return str(amount) if amount % MIB else f"{amount // MIB}Mi"
