"""The request and the limit that suit a container's history. docs/rightsize.md compares these rules with others."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity
from ..cluster.times import format_duration
from .runtimes import Runtime
from .tuning import Tuning

MIB = 1024**2
# Less than a day misses the daily peak.
ENOUGH_HISTORY = 24 * 3600.0
# A nightly Job never runs for that long. It needs this many pods from before the last day, and seconds in all.
ENOUGH_RUNS, _ENOUGH_OF_RUNS = 3, 1800
# Use at this share of a limit, or above, counts as pressing against it.
NEAR_LIMIT = 0.9
# Use beyond these multiples of a request is far from it.
FAR_ABOVE = 1.5
FAR_BELOW = 0.25
# A smaller gap is not worth a rollout, whatever its ratio.
MATERIAL = {CPU: 100, MEMORY: 100 * MIB}

_THROTTLED = 0.25  # of the cpu periods
# What a throttled container gets beyond its limit. A Guaranteed one gets less, since its request must follow.
_CPU_RELIEF, _GUARANTEED_CPU_RELIEF = 200, 125  # percent
_LIMIT_MARGIN = 115  # percent of the peak, whatever headroom the request has
_AFTER_A_KILL = 150  # percent of the limit that was too small
# A memory limit takes no room on a node, so one that is up to this many times the request is kept.
_GENEROUS_LIMIT = 2
# A smaller weekly rise, as a share of the peak, is lost in the margin.
_GROWING = 0.05


class Demand(NamedTuple):
    """The cpu and memory that one container of a workload was measured to use, in its busiest replica.

    Over a span of time, cpu is taken at a percentile and memory at its peak.
    """

    use: Resources
    span: float = 0.0  # seconds of history; none for a single sample
    until: float = 0.0  # the time at which that history ends
    average_cpu: int = 0  # the same percentile, of the mean of its replicas
    throttled: float = 0.0  # the share of the last day's cpu periods in which today's limit held it back
    growth: int = 0  # the bytes by which its memory rises in a week, if it rose throughout the history
    killed_at: int = 0  # the largest memory limit under which it was OOM-killed
    runs: int = 0  # of a workload whose pods run once, those that ran more than a day ago
    percentile: float = 95

    @property
    def reliable(self) -> bool:
        return self.span >= (_ENOUGH_OF_RUNS if self.runs >= ENOUGH_RUNS else ENOUGH_HISTORY)

    def describe(self, resource: str) -> str:
        amount = f"{format_quantity(resource, self.use[resource])} of {resource}"
        if not self.span:
            return f"{amount} (one sample)"
        measure = f"p{self.percentile:g}" if resource == CPU else "peak"
        return f"{amount} ({measure} over {format_duration(self.span)})"


class Size(NamedTuple):
    """A container's request and limit of one resource. Zero stands for one that is not set."""

    request: int
    limit: int


def is_throttled(today: Size, demand: Demand) -> bool:
    """Whether its cpu limit holds it back, so that its use understates its need."""
    return bool(today.limit) and (demand.throttled >= _THROTTLED or demand.use[CPU] >= NEAR_LIMIT * today.limit)


def is_at_limit(resource: str, today: Size, demand: Demand) -> bool:
    """Whether today's limit throttles it, or has killed it or is about to."""
    if resource == CPU:
        return is_throttled(today, demand)
    return 0 < NEAR_LIMIT * today.limit <= max(demand.use[MEMORY], demand.killed_at)


def is_growing(demand: Demand) -> bool:
    return demand.growth > _GROWING * demand.use[MEMORY]


def size_cpu(today: Size, demand: Demand, tuning: Tuning, *, guaranteed: bool) -> Size:
    """A limit is never added or lowered: an average over minutes hides the bursts that it would throttle."""
    request = _round_up(max(demand.use[CPU] * (100 + tuning.cpu_headroom) / 100, tuning.min_cpu), 5)
    limit = today.limit
    if is_throttled(today, demand):
        relief = _GUARANTEED_CPU_RELIEF if guaranteed else _CPU_RELIEF
        pinned = guaranteed and not limit % 1000
        limit = _round_up(max(demand.use[CPU], limit) * relief / 100, 1000 if pinned else 5)
    limit = limit and max(limit, request)
    return Size(limit if guaranteed else request, limit)


def size_memory(today: Size, demand: Demand, runtime: Runtime, tuning: Tuning, *, guaranteed: bool) -> Size:
    """A limit that is too tight is raised. Only with `limits: set` is one added or lowered."""
    # A killed container wanted more than it had, whatever the last scrape saw.
    peak = max(demand.use[MEMORY], demand.killed_at)
    next_week = peak + (demand.growth if is_growing(demand) else 0)
    request = _round_up(max(peak * (100 + tuning.memory_headroom) / 100, tuning.min_memory), MIB)
    limit = _round_up(max(request, next_week * _LIMIT_MARGIN / 100, demand.killed_at * _AFTER_A_KILL / 100), MIB)
    if runtime.follows_request:
        request = max(request, today.request)
    limit = max(limit, request)
    if tuning.limits != "set":
        limit = today.limit and max(limit, today.limit)
    elif runtime.declared:
        # A heap that was nearly empty so far may fill up, on top of all that the container has used.
        filled = _round_up((next_week + runtime.declared) * _LIMIT_MARGIN / 100, MIB)
        limit = max(limit, min(filled, today.limit or filled))
    # A heap may fill up at any time, and the kubelet evicts first the pods that are furthest above their requests.
    heap = _round_up(runtime.declared * (100 + tuning.memory_headroom) / 100, MIB)
    least = today.request if runtime.declares_more else min(heap, today.request)
    limit = limit and max(limit, least)
    if guaranteed:
        return Size(limit, limit)
    return Size(max(request, least), max(limit, min(today.limit, _GENEROUS_LIMIT * request)))


def _round_up(amount: float, step: int) -> int:
    return math.ceil(amount / step) * step
