"""Refuses the numbers in a dump that no API server would have stored. They would overflow, or pass for real ones."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ..cluster.budget import Budget
from ..cluster.decoding import Object
from ..cluster.objects import PriorityClass
from ..cluster.pod import Pod
from ..cluster.spec import PodSpec
from ..cluster.workload import Controller

_INT32, _INT64 = range(-(2**31), 2**31), range(-(2**63), 2**63)
_COUNT, _POSITIVE = range(2**31), range(1, 2**31)

_Numbers = Iterator[tuple[str, int, range]]  # Each field's name, its value, and what it may be.


def impossible_number(item: Object) -> str | None:
    """What is wrong with the first one, if there is any."""
    if isinstance(item, Pod):
        restarts = (("restartCount", status.restarts, _COUNT) for status in item.statuses)
        return _impossible_in_spec(item.spec) or (_first_impossible(restarts) if item.statuses else None)
    return _first_impossible(_numbers(item))


@lru_cache(maxsize=1)
def _impossible_in_spec(spec: PodSpec) -> str | None:
    """Replicas share their spec, and mostly follow each other."""
    return _first_impossible(_of_spec(spec))


def _first_impossible(numbers: _Numbers) -> str | None:
    for field, number, allowed in numbers:
        if number not in allowed:
            return f"its {field} must be from {allowed[0]:,} to {allowed[-1]:,}"
    return None


def _numbers(item: Object) -> _Numbers:
    if isinstance(item, Controller):
        yield "replicas", item.replicas or 0, _COUNT
        yield "readyReplicas", item.ready, _COUNT
        yield "desiredNumberScheduled", item.daemons, _COUNT
        yield "minReadySeconds", item.min_ready, _COUNT
        yield from _of_spec(item.template.spec) if item.template else ()
    elif isinstance(item, Budget):
        yield "disruptionsAllowed", item.allowed, _COUNT
        yield "currentHealthy", item.healthy, _COUNT
        yield "desiredHealthy", item.desired, _COUNT
        yield "expectedPods", item.expected, _COUNT
    elif isinstance(item, PriorityClass):
        yield "value", item.value, _INT32


def _of_spec(spec: PodSpec) -> _Numbers:
    yield "priority", spec.priority, _INT32
    yield "terminationGracePeriodSeconds", spec.grace_period, _INT64
    for weight, _ in (*spec.preferred_nodes, *spec.preferences):
        yield "weight", abs(weight), _COUNT
    for spread in spec.spread:
        yield "maxSkew", spread.max_skew, _POSITIVE
        yield "minDomains", spread.min_domains, _POSITIVE
