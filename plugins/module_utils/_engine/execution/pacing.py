"""Koordinator's rate limits, as token buckets."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable

from ..planning.plan import Pace


class Pacing:
    def __init__(self) -> None:
        self._full_at: dict[Hashable, float] = {}  # when each bucket will have all its tokens again

    def delay(self, paces: Iterable[Pace]) -> float:
        ready = (self._full_at[p.key] - (p.burst - 1) * p.interval for p in paces if p.key in self._full_at)
        return max(max(ready, default=0) - time.monotonic(), 0)

    def spend(self, paces: Iterable[Pace]) -> None:
        now = time.monotonic()
        for pace in paces:
            self._full_at[pace.key] = max(self._full_at.get(pace.key, now), now) + pace.interval
