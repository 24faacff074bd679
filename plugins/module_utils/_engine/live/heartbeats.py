"""Whether a node lives, by the Lease that its kubelet renews every 10 s.

A node that dies stays Ready for most of a minute, and so do its pods. Its Lease tells sooner.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..api.client import Api, Json
from ..api.clock import Clock
from ..api.resources import RESOURCES
from ..errors import ApiError

_NAMESPACE = "kube-node-lease"
# A kubelet renews four times in the duration of its Lease. This leaves room for a renewal that is late.
_PATIENCE = 0.4
_USUAL_DURATION = 40


class _Heard(NamedTuple):
    renewed: str | None  # only ever compared with the next, since it is by the node's own clock
    deadline: float  # for the next renewal, on our monotonic clock


class Heartbeats:
    """Waits for a node's next heartbeat. Where it has no Lease, or we may not read that, nothing speaks against it."""

    def __init__(self, api: Api, clock: Clock, warn: Callable[[str], None]) -> None:
        self._api = api
        self._clock = clock
        self._warn = warn
        self._heard: dict[str, _Heard] = {}
        self._denied = False

    def listen(self, nodes: Iterable[str | None]) -> None:
        """Begin to wait for all these nodes at once, so that asking about each takes no longer than about one."""
        for node in set(filter(None, nodes)):
            lease, heard, now = self._read(node), self._heard.get(node), self._clock.monotonic()
            if lease and (not heard or (now > heard.deadline and lease.get("renewTime") != heard.renewed)):
                duration = lease.get("leaseDurationSeconds") or _USUAL_DURATION
                self._heard[node] = _Heard(lease.get("renewTime"), now + _PATIENCE * duration)

    def has_stopped(self, node: str) -> bool:
        """With a kubelet's defaults it takes up to 16 s, also in a run that has been cancelled."""
        self.listen([node])
        heard = self._heard.get(node)
        while heard and (lease := self._read(node)) and lease.get("renewTime") == heard.renewed:
            if self._clock.monotonic() > heard.deadline:
                return True
            self._clock.sleep(0.5)
        return False

    def _read(self, node: str) -> Json | None:
        try:
            raw = None if self._denied else self._api.get(RESOURCES["Lease"], node, _NAMESPACE)
        except ApiError as error:
            if error.status != 403:
                raise
            self._denied = True
            self._warn(f"A surge may be rolled back to a node that has died in the last minute: {error}")
            return None
        return raw.get("spec") if raw else None
