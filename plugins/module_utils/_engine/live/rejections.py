"""Replacements that a kubelet refuses to run.

Such a pod is Failed at once. Its owner makes the next with no pause, several a second, and nothing removes them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress

from ..cluster.pod import Pod
from ..errors import ClusterError
from .access import ClusterAccess

# One may be a race for a node's last room, which the next pod does not meet.
_TOO_MANY = 3
# After this many seconds without another, the owner has stopped.
_QUIET = 2.0


class Rejections:
    """Those of one move. Times are on the monotonic clock."""

    def __init__(self, cluster: ClusterAccess) -> None:
        self.latest: Pod | None = None
        self._cluster = cluster
        self._seen: set[str] = set()
        self._seen_at = -math.inf

    def clear(self, replacements: Iterable[Pod], now: float) -> None:
        """Note the rejected ones, and remove them. They have never run, so there is no log to lose."""
        for pod in replacements:
            if pod.uid in self._seen or not _is_rejected(pod):
                continue
            self._seen.add(pod.uid)
            self.latest, self._seen_at = pod, now
            # A Job counts its failed pods, and the other owners remove theirs.
            if pod.owned_by(("ReplicaSet", "ReplicationController")) and not pod.terminating:
                self._cluster.session.lease.check_holder()
                with suppress(ClusterError):
                    self._cluster.eviction(pod).attempt("")

    @property
    def are_too_many(self) -> bool:
        return len(self._seen) >= _TOO_MANY

    def have_ceased(self, now: float) -> bool:
        return now - self._seen_at >= _QUIET


def _is_rejected(pod: Pod) -> bool:
    """Its kubelet gives a reason, and reports on no container that has run."""
    return pod.phase == "Failed" and bool(pod.reason) and all(status.waiting for status in pod.statuses)
