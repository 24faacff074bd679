"""The audit's suggestions as a table, with their totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..cluster.pod import Ref
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity, total
from ..wording import count
from .container_size import FAR_ABOVE, MATERIAL, Size
from .subjects import Subject
from .suggestions import Resize, Suggestion, exact_quantity

# About the memory that a node has for each core, for ranking a gap in one resource against one in the other.
_CORE = {CPU: 1000, MEMORY: 4 * 1024**3}
_HOW_TO_GET_HISTORY = (
    "For suggestions, give the prometheus option the address of a Prometheus that has scraped the kubelets' "
    "cAdvisor metrics for a day or more, as kube-prometheus-stack does."
)


class SizeGap(NamedTuple):
    """One resource of one container whose request or limit does not fit its use."""

    subject: Subject
    resize: Resize
    suggestion: Suggestion | None = None  # None where we only show the gap

    @property
    def change(self) -> int:
        """In the requests of all the workload's pods. A container frees no more than its pod gives back."""
        change = self.resize.suggested.request - self.resize.today.request
        if change < 0:
            change = max(change, min(self.suggestion.change[self.resize.resource], 0)) if self.suggestion else 0
        return len(self.subject.pods) * change

    @property
    def rank(self) -> tuple[object, ...]:
        resize = self.resize
        harm = (resize.resource == MEMORY) + 1 if resize.at_limit else 0  # A kill is worse than throttling.
        lowers = resize.suggested.request < resize.today.request
        return -harm, lowers, -abs(self.change) / _CORE[resize.resource], self.subject.ref


class SizingTable:
    """What is too small or too large: first those at their limit, then those that make nodes hot, then the waste."""

    def __init__(self, subjects: Sequence[Subject], suggestions: Mapping[Ref, Suggestion]) -> None:
        self._measured = any(subject.demand for subject in subjects)
        self._has_history = any(demand.reliable for subject in subjects for demand in subject.history.values())
        self._notes = Counter(note for suggestion in suggestions.values() for note in suggestion.notes)
        lines = (line for subject in subjects for line in _lines(subject, suggestions.get(subject.ref, Suggestion())))
        self.lines = sorted(lines, key=lambda line: line.rank)

    @staticmethod
    def row(line: SizeGap) -> dict[str, Any]:
        resize = line.resize
        suggested = resize.suggested if line.suggestion else Size(0, 0)
        amounts = {
            "request": resize.today.request,
            "limit": resize.today.limit,
            "suggested_request": suggested.request,
            "suggested_limit": suggested.limit,
        }
        return {
            "namespace": line.subject.ref.namespace,
            "workload": str(line.subject.ref),
            "container": resize.container,
            "resource": resize.resource,
            "pods": len(line.subject.pods),
            **{key: exact_quantity(resize.resource, amount) if amount else None for key, amount in amounts.items()},
            "evidence": resize.evidence,
            "set_in": line.suggestion and line.suggestion.set_in,
        }

    def summary(self, *, with_prometheus: bool) -> dict[str, Any]:
        suggested = {line.subject: line.suggestion for line in self.lines if line.suggestion}
        needed, freed = _sum(suggested, 1), _sum(suggested, -1)
        if suggested:
            workloads = count(len(suggested), "workload")
            message = f"The suggestions for {workloads} need {_words(needed)} more, and free {_words(freed)}."
            if elsewhere := sum(not suggestion.patch for suggestion in suggested.values()):
                message += f" No patch can set those of {count(elsewhere, 'workload')}."
        elif self._has_history:
            message = "There is nothing to suggest."
            for note, times in self._notes.most_common(1):
                message += f" Of what was left alone, the commonest cause ({count(times, 'workload')}): {note}."
        else:
            advice = "A suggestion needs a day of history." if with_prometheus else _HOW_TO_GET_HISTORY
            message = f"{self._without_history()} {advice}"
        return {"needed": needed, "freed": freed, "message": message}

    def _without_history(self) -> str:
        if not self._measured:
            return "Real use is unknown."
        above = len({(line.subject.ref, line.resize.container) for line in self.lines})
        excess = total({line.resize.resource: line.change} for line in self.lines)
        seen = f"{count(above, 'container')} far above the request, by {_words(excess)} in all"
        return (
            f"Recent use shows {seen if above else 'no container far above its request'}. "
            "It cannot show peaks, so it is no ground for lowering a request."
        )


def _lines(subject: Subject, suggestion: Suggestion) -> Iterator[SizeGap]:
    yield from (SizeGap(subject, resize, suggestion) for resize in suggestion.resizes)
    yield from (SizeGap(subject, resize) for resize in suggestion.withheld)
    covered = {(resize.container, resize.resource) for resize in suggestion.resizes + suggestion.withheld}
    # A gap that no suggestion closes still makes its node hot.
    for container in subject.containers:
        if not (demand := subject.demand.get(container.name)):
            continue
        for resource, material in MATERIAL.items():
            today = Size(container.requests.get(resource, 0), container.limits.get(resource, 0))
            use = demand.use.get(resource, 0)
            far_above = use > FAR_ABOVE * today.request and use - today.request >= material
            if far_above and (container.name, resource) not in covered and resource not in subject.spec.pod_requests:
                evidence = "; ".join([f"uses {demand.describe(resource)}", *suggestion.notes[:1]])
                yield SizeGap(subject, Resize(container.name, resource, today, Size(use, 0), evidence))


def _sum(suggested: Mapping[Subject, Suggestion], sign: int) -> Resources:
    """As the scheduler counts: by pod, and not by container."""
    return {
        resource: sum(len(s.pods) * max(sign * each.change.get(resource, 0), 0) for s, each in suggested.items())
        for resource in (CPU, MEMORY)
    }


def _words(amounts: Resources) -> str:
    amounts = {CPU: 0, MEMORY: 0} | amounts
    cores = f"{amounts[CPU] / 1000:g} core{'s' * (amounts[CPU] != 1000)}"
    memory = f"{format_quantity(MEMORY, amounts[MEMORY])} of memory"
    return " and ".join([cores] * bool(amounts[CPU]) + [memory] * bool(amounts[MEMORY])) or "nothing"
