"""Judges a replacement by watching it, since Ready alone says little of a pod that crashes a moment later."""

from __future__ import annotations

from ..cluster.pod import Pod

# The seconds for which a pod that was Ready may be unready, without a restart, before it counts as failed.
_FLICKER = 10.0


class Health:
    """What we have seen of one pod. Times are on our own monotonic clock, which the cluster's need not agree with."""

    def __init__(self, min_ready: float) -> None:
        self._min_ready = min_ready
        self._restarts: int | None = None  # when it was first Ready
        self._ready = False
        self._changed_at = 0.0

    def is_available(self, pod: Pod, now: float) -> bool:
        self._look(pod, now)
        return pod.phase == "Succeeded" or (pod.ready and now - self._changed_at >= self._min_ready)

    def has_failed(self, pod: Pod, now: float) -> bool:
        """A restart before it was ever Ready is no failure: many pods wait for what they need in that way."""
        self._look(pod, now)
        if self._restarts is None or pod.phase == "Succeeded":
            return False
        return pod.finished or pod.restarts > self._restarts or (not pod.ready and now - self._changed_at > _FLICKER)

    def _look(self, pod: Pod, now: float) -> None:
        if pod.ready != self._ready:
            self._ready, self._changed_at = pod.ready, now
        if pod.ready and self._restarts is None:
            self._restarts = pod.restarts


def describe(pod: Pod) -> str:
    """What is wrong with it, to follow its name."""
    reasons = {reason for s in pod.statuses for reason in (s.waiting, s.last_terminated) if reason} | {pod.reason}
    state = "has crashed" if pod.restarts or pod.finished else "is not available" if pod.ready else "is not Ready"
    return f"{state} ({named})" if (named := ", ".join(sorted(filter(None, reasons)))) else state
