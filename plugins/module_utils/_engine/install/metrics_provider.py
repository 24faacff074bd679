"""What the metrics_server role needs to know before it installs anything."""

from __future__ import annotations

import re

from ..api.client import Api, Json
from ..errors import ApiError, ClusterError
from .installed import other_owner
from .readiness import METRICS_API, missing_metrics, wait_for


def survey(api: Api, timeout: float | None) -> Json:
    """The module's result. With a timeout, wait for metrics from an API that someone else provides."""
    return {"changed": False, "server": api.server, "provider": _provider(api, timeout), "minor": _minor(api)}


def _provider(api: Api, timeout: float | None) -> str | None:
    try:
        live = METRICS_API.read(api)
    except ApiError as error:
        # An account that may read metrics, but install nothing, has all it needs.
        if error.status == 403 and not missing_metrics(api):
            return "someone else"
        raise
    owner = other_owner(live) if live else None
    if owner and timeout is not None:
        try:
            wait_for(api, METRICS_API, api.clock.monotonic() + timeout)
        except ClusterError as error:
            raise ClusterError(f"The metrics API belongs to {owner}, so it is left as it is. {error}") from None
    return owner


def _minor(api: Api) -> int:
    version = api.request("GET", "/version")
    # Managed clusters report a minor such as "31+", and some builds report none.
    found = re.match(r"(\d+)", version.get("minor", "")) or re.match(r"v1\.(\d+)", version.get("gitVersion", ""))
    if not found:
        raise ClusterError(f"{api.server} does not tell its Kubernetes version.")
    return int(found[1])
