"""Finds a moment at which kube-proxy will drop an evicted pod at once.

kube-proxy writes its rules at most once a second, for all Services together. Until it does, connections still go to an
evicted pod, and one that exits at once on SIGTERM refuses them. So our own moves must not use up that second.
"""

from __future__ import annotations

import math

from ..cluster.pod import Pod

# In seconds. The last change may wait a second to be written, and the next one cannot be for another.
_QUIET = 2.2


class Endpoints:
    """When the moves of a run last changed the endpoints of a Service, on the monotonic clock."""

    def __init__(self) -> None:
        self._changed_at = -math.inf
        self._seen: dict[str, tuple[bool, bool] | None] = {}  # by uid

    def observe(self, uid: str, pod: Pod | None, now: float) -> None:
        """`pod` is None once it is gone. An EndpointSlice lists a pod until it has finished."""
        state = (pod.ready, pod.terminating) if pod and not pod.finished else None
        if self._seen.setdefault(uid, state) != state:
            self._seen[uid] = state
            self.changed(now)

    def changed(self, now: float) -> None:
        self._changed_at = now

    def are_quiet(self, now: float) -> bool:
        return now - self._changed_at >= _QUIET
