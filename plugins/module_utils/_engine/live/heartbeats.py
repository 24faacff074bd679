"""Whether a node lives, by the Lease that its kubelet renews every 10 s.

A node that dies stays Ready for most of a minute, and so do its pods. Its Lease tells sooner.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..api.client import Api, Json
from ..api.clock import Clock
from ..api.resources import RESOURCES
from ..cluster.node import Node
from ..errors import ApiError

_NAMESPACE = "kube-node-lease"
# A kubelet renews four times in the duration of its Lease. This leaves room for a renewal that is late.
_PATIENCE = 0.4
_USUAL_DURATION = 40
# In seconds. By default, Kubernetes marks a node NotReady once it has been silent for 50.
_NOTICED_AFTER = 60
_OVERDUE = 20  # a renewal that we saw longer ago proves nothing
_MAY_NOT_GET = (
    f"We may not get leases in {_NAMESPACE}, so we wait {_NOTICED_AFTER}s to see that a node stays Ready. "
    "examples/rbac/maintenance.yml gives that right."
)


class _Heard(NamedTuple):
    renewed: str | None  # only ever compared with the next, since it is by the node's own clock
    deadline: float  # for the next renewal, on our monotonic clock


class Heartbeats:
    """Follows the nodes' Leases. A node that has none has no kubelet that could renew one, and counts as alive."""

    def __init__(self, api: Api, clock: Clock, warn: Callable[[str], None]) -> None:
        self._api = api
        self._clock = clock
        self._warn = warn
        self._heard: dict[str, _Heard] = {}
        self._denied = False
        # By node and boot id: when we first asked, and when we first saw each renewTime.
        self._first_asked: dict[tuple[str, str], float] = {}
        self._renewals: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(dict)

    def listen(self, nodes: Iterable[str | None]) -> None:
        """Begin to wait for all these nodes at once, so that asking about each takes no longer than about one."""
        for node in set(filter(None, nodes)):
            lease, heard, now = self._read(node), self._heard.get(node), self._clock.monotonic()
            if lease and (not heard or (now > heard.deadline and lease.get("renewTime") != heard.renewed)):
                duration = lease.get("leaseDurationSeconds") or _USUAL_DURATION
                self._heard[node] = _Heard(lease.get("renewTime"), now + _PATIENCE * duration)

    def has_stopped(self, node: str) -> bool:
        """Waits for its next heartbeat: up to 16 s with a kubelet's defaults, also in a run that has been cancelled."""
        self.listen([node])
        heard = self._heard.get(node)
        while heard and (lease := self._read(node)) and lease.get("renewTime") == heard.renewed:
            if self._clock.monotonic() > heard.deadline:
                return True
            self._clock.sleep(0.5)
        return False

    def silence(self, node: Node) -> str | None:
        """Why its status cannot be trusted yet. It does not wait, so call it again and again.

        A kubelet that has just started renews its Lease before it reports its new boot id, and that before it
        corrects its pods. So we ask for two renewals under one boot id, which gives it a whole period for both.
        """
        if not node.ready:
            return f"{node.name} is not Ready"
        boot, now = (node.name, node.boot_id), self._clock.monotonic()
        seen, since = self._renewals[boot], self._first_asked.setdefault(boot, now)
        # It asks again after a refusal, since an API server that is starting refuses too.
        if isinstance(lease := self._get(node.name), ApiError):
            self._warn(_MAY_NOT_GET)
            return None if now - since >= _NOTICED_AFTER else f"{node.name} has yet to stay Ready for {_NOTICED_AFTER}s"
        if lease is None:
            return None
        if now - seen.setdefault(lease.get("renewTime", ""), now) > _OVERDUE and len(seen) > 2:
            return f"the kubelet of {node.name} has stopped renewing its Lease"
        return None if len(seen) > 2 else f"the kubelet of {node.name} has yet to renew its Lease twice"

    def _read(self, node: str) -> Json | None:
        if isinstance(lease := None if self._denied else self._get(node), ApiError):
            self._denied = True
            self._warn(f"A surge may be rolled back to a node that has died in the last minute: {lease}")
            return None
        return lease

    def _get(self, node: str) -> Json | ApiError | None:
        """The spec of its Lease, or the refusal if we may not read that."""
        try:
            raw = self._api.get(RESOURCES["Lease"], node, _NAMESPACE)
        except ApiError as error:
            if error.status != 403:
                raise
            return error
        return raw.get("spec") if raw else None
