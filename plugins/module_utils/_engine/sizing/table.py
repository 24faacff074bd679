"""The audit's suggestions as a table, with their totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..cluster.pod import Ref
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity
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
    in_patch: bool  # False where we only show the gap

    @property
    def change(self) -> int:
        """In the requests of all the workload's pods."""
        return len(self.subject.pods) * (self.resize.suggested.request - self.resize.today.request)


class SizingTable:
    """What is too small or too large. The under-requested come first, since they make nodes hot."""

    def __init__(self, subjects: Sequence[Subject], suggestions: Mapping[Ref, Suggestion]) -> None:
        self._measured = any(subject.demand for subject in subjects)
        self._has_history = any(demand.reliable for subject in subjects for demand in subject.history.values())
        self._notes = Counter(note for suggestion in suggestions.values() for note in suggestion.notes)
        lines = (line for subject in subjects for line in _lines(subject, suggestions.get(subject.ref, Suggestion())))
        self.lines = sorted(
            lines, key=lambda line: (line.change < 0, -abs(line.change) / _CORE[line.resize.resource], line.subject.ref)
        )

    @staticmethod
    def row(line: SizeGap) -> dict[str, Any]:
        resize = line.resize
        suggested = resize.suggested if line.in_patch else Size(0, 0)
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
        }

    def summary(self, *, with_prometheus: bool) -> dict[str, Any]:
        patched = [line for line in self.lines if line.in_patch]
        needed, freed = _sum(patched, 1), _sum(patched, -1)
        if patched:
            workloads = count(len({line.subject.ref for line in patched}), "workload")
            message = f"The suggestions for {workloads} need {_words(needed)} more, and free {_words(freed)}."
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
        seen = f"{count(above, 'container')} far above the request, by {_words(_sum(self.lines, 1))} in all"
        return (
            f"Recent use shows {seen if above else 'no container far above its request'}. "
            "It cannot show peaks, so it is no ground for lowering a request."
        )


def _lines(subject: Subject, suggestion: Suggestion) -> Iterator[SizeGap]:
    yield from (SizeGap(subject, resize, in_patch=True) for resize in suggestion.resizes)
    yield from (SizeGap(subject, resize, in_patch=False) for resize in suggestion.withheld)
    covered = {(resize.container, resize.resource) for resize in suggestion.resizes + suggestion.withheld}
    # A gap that no patch closes still makes its node hot.
    for container in subject.containers:
        if not (demand := subject.demand.get(container.name)):
            continue
        for resource, material in MATERIAL.items():
            today = Size(container.requests.get(resource, 0), container.limits.get(resource, 0))
            use = demand.use.get(resource, 0)
            far_above = use > FAR_ABOVE * today.request and use - today.request >= material
            if far_above and (container.name, resource) not in covered and resource not in subject.spec.pod_requests:
                evidence = "; ".join([f"uses {demand.describe(resource)}", *suggestion.notes[:1]])
                yield SizeGap(subject, Resize(container.name, resource, today, Size(use, 0), evidence), in_patch=False)


def _sum(lines: Sequence[SizeGap], sign: int) -> Resources:
    return {
        resource: sum(max(sign * line.change, 0) for line in lines if line.resize.resource == resource)
        for resource in (CPU, MEMORY)
    }


def _words(amounts: Resources) -> str:
    cores = f"{amounts[CPU] / 1000:g} core{'s' * (amounts[CPU] != 1000)}"
    memory = f"{format_quantity(MEMORY, amounts[MEMORY])} of memory"
    return " and ".join([cores] * bool(amounts[CPU]) + [memory] * bool(amounts[MEMORY])) or "nothing"
