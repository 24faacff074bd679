"""Waiting until an installed object does its work."""

from __future__ import annotations

from collections.abc import Callable

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..errors import ApiError, ClusterError, NoAnswerError
from .installed import ObjectRef, condition, explain, holds
from .pod_trouble import pod_trouble

METRICS_API = ObjectRef("APIService", "v1beta1.metrics.k8s.io")
_POLL = 1.0


def wait_for(api: Api, ref: ObjectRef, deadline: float) -> None:
    """Return when the object works, or fail with the cause. The deadline is on the monotonic clock of `api`."""
    if not (find_fault := _FAULTS.get(ref.kind)):
        return
    while True:
        if (live := ref.read(api)) is None:
            raise ClusterError(f"{ref} was deleted while we waited for it.")
        if not (fault := find_fault(api, live)):
            return
        if holds(live, "Failed") or api.clock.monotonic() >= deadline:
            raise ClusterError(" ".join([f"{ref} {fault}.", *pod_trouble(api, live)]))
        api.clock.sleep(_POLL)


def missing_metrics(api: Api) -> str | None:
    """Why no node metrics come back, or None if they do."""
    try:
        nodes = api.request("GET", RESOURCES["NodeMetrics"].path(), retry=False).get("items")
    except (ApiError, NoAnswerError) as error:
        return f"gives no node metrics: {str(error).rstrip('.')}"
    return None if any(node.get("usage") for node in nodes or ()) else "answers, but has metrics for no node"


def _metrics_fault(api: Api, live: Json) -> str | None:
    if holds(live, "Available"):
        return missing_metrics(api)
    cause = condition(live, "Available")
    fault = f"is not available: {explain(cause) or 'the API server has not checked it yet'}"
    if cause.get("reason") == "FailedDiscoveryCheck":
        fault += ". The API server must be able to reach the pods behind it: check firewalls and network policies"
    return fault


def _deployment_fault(api: Api, live: Json) -> str | None:
    status, wanted = live.get("status") or {}, live["spec"]["replicas"]
    counts = [status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")]
    if status.get("observedGeneration", 0) >= live["metadata"]["generation"] and counts == [wanted] * 3:
        return None
    fault = f"has not rolled out: {wanted} wanted, {counts[1]} up to date, {counts[2]} available"
    return f"{fault}. {explain(condition(live, 'ReplicaFailure'))}" if holds(live, "ReplicaFailure") else fault


def _job_fault(api: Api, live: Json) -> str | None:
    if holds(live, "Failed"):
        return f"failed: {explain(condition(live, 'Failed'))}"
    return None if holds(live, "Complete") else "has not finished"


_FAULTS: dict[str, Callable[[Api, Json], str | None]] = {
    "APIService": _metrics_fault,
    "Deployment": _deployment_fault,
    "Job": _job_fault,
}
