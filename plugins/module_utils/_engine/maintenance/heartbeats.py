"""Whether what the API says of a node is current. A node stays Ready for most of a minute after it has gone down."""

from __future__ import annotations

import warnings
from collections import defaultdict

from ..api.client import Api
from ..api.resources import RESOURCES
from ..cluster.node import Node
from ..errors import ApiError, EvenkeelWarning

# In seconds. By default, Kubernetes marks a node NotReady once it has been silent for 50.
_NOTICED_AFTER = 60
_OVERDUE = 20  # a renewal that we saw longer ago proves nothing
_MAY_NOT_GET = (
    f"We may not get leases in kube-node-lease, so we wait {_NOTICED_AFTER}s to see that a node stays Ready. "
    "examples/rbac/maintenance.yml gives that right."
)


class Heartbeats:
    """Follows the Leases that the kubelets renew every 10 seconds.

    A kubelet that has just started renews its Lease before it reports its new boot id, and that before it corrects
    its pods. So we ask for two renewals under one boot id, which gives it a whole period for both.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        # By node and boot id, when we first saw each renewTime.
        self._renewals: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        self._first_asked: dict[tuple[str, str], float] = {}

    def silence(self, node: Node) -> str | None:
        """Why its status cannot be trusted yet. Call it again and again."""
        if not node.ready:
            return f"{node.name} is not Ready"
        boot, now = (node.name, node.boot_id), self._api.clock.monotonic()
        seen, since = self._renewals[boot], self._first_asked.setdefault(boot, now)
        try:
            lease = self._api.get(RESOURCES["Lease"], node.name, "kube-node-lease")
        except ApiError as error:
            if error.status != 403:
                raise
            warnings.warn(_MAY_NOT_GET, EvenkeelWarning, stacklevel=1)
            return None if now - since >= _NOTICED_AFTER else f"{node.name} has yet to stay Ready for {_NOTICED_AFTER}s"
        if not lease:  # Such a node has no kubelet that could renew one.
            return None
        if now - seen.setdefault(lease["spec"].get("renewTime", ""), now) > _OVERDUE and len(seen) > 2:
            return f"the kubelet of {node.name} has stopped renewing its Lease"
        return None if len(seen) > 2 else f"the kubelet of {node.name} has yet to renew its Lease twice"
