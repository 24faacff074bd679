"""What a container really needs, as far as it was measured."""

from __future__ import annotations

from typing import NamedTuple

from ..cluster.quantity import CPU, Resources, format_quantity
from ..cluster.times import format_duration

# Less than a day misses the daily peak.
ENOUGH_HISTORY = 24 * 3600.0


class Demand(NamedTuple):
    """The cpu and memory that one container of a workload was measured to use, in its busiest replica.

    Over a span of time, cpu is taken at its 95th percentile and memory at its peak.
    """

    use: Resources
    span: float = 0.0  # seconds of history; none for a single sample
    until: float = 0.0  # the time at which that history ends
    average_cpu: int = 0  # the same percentile, of the mean of its replicas
    throttled: float = 0.0  # the share of the last day's cpu periods in which today's limit held it back
    growth: int = 0  # the bytes by which its memory rises in a week, if it rose throughout the history
    killed_at: int = 0  # the largest memory limit under which it was OOM-killed

    @property
    def reliable(self) -> bool:
        return self.span >= ENOUGH_HISTORY

    def describe(self, resource: str) -> str:
        amount = f"{format_quantity(resource, self.use[resource])} of {resource}"
        if not self.span:
            return f"{amount} (one sample)"
        return f"{amount} ({'p95' if resource == CPU else 'peak'} over {format_duration(self.span)})"
