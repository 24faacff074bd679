"""Waits until an installed object does its work, and says why it does not."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..errors import ApiError, ClusterError, NoAnswerError
from .installed import ObjectRef, condition, explain, holds

METRICS_API = ObjectRef("APIService", "v1beta1.metrics.k8s.io")
_POLL = 1.0
_PODS = RESOURCES["Pod"]
_LOG_TIMEOUT = 10.0
_LONGEST_LINE = 600
_ERROR_LINE = re.compile(r"[EF]\d{4} |panic:|Error:")
_LAST_RESORT = "or set metrics_server_kubelet_insecure_tls to skip verification."
_KUBELET_ADVICE = {
    "doesn't contain any IP SANs": (
        "The kubelets' certificates hold no IP addresses. Have the cluster sign them (serverTLSBootstrap), "
        f"put Hostname first in metrics_server_kubelet_address_types, {_LAST_RESORT}"
    ),
    "signed by unknown authority": (
        f"The cluster's CA did not sign the kubelets' certificates. Give metrics_server_kubelet_ca, {_LAST_RESORT}"
    ),
}
_PORT_ADVICE = "Its port is taken, as 10250 is by the kubelet on EKS Fargate. Set metrics_server_port to another."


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
            raise ClusterError(" ".join([f"{ref} {fault}.", *_pod_trouble(api, live)]))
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


def _pod_trouble(api: Api, live: Json) -> list[str]:
    """Sentences about the pod that is worst off. It never fails, as it only adds to another failure."""
    try:
        pods = _pods_behind(api, live)
    except ClusterError as error:
        return [str(error)]
    if not pods:
        return []
    pod = max(pods, key=lambda pod: (not holds(pod, "Ready"), pod["metadata"]["creationTimestamp"]))
    return [f"Pod {pod['metadata']['name']}: {'; '.join(_symptoms(pod))}.", *_log_findings(api, pod)]


def _pods_behind(api: Api, live: Json) -> list[Json]:
    if live["kind"] != "APIService":
        namespace, labels = live["metadata"]["namespace"], live["spec"]["selector"].get("matchLabels")
    elif target := live["spec"].get("service"):
        service = ObjectRef("Service", target["name"], target["namespace"]).read(api)
        namespace, labels = target["namespace"], service and service["spec"].get("selector")
    else:
        return []
    if not labels:
        return []
    query = {"labelSelector": ",".join(f"{key}={value}" for key, value in labels.items())}
    pods: list[Json] = api.list(_PODS, dict, namespace=namespace, query=query)[0]
    return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]


def _symptoms(pod: Json) -> Iterator[str]:
    if not pod["spec"].get("nodeName"):
        yield explain(condition(pod, "PodScheduled")) or "not scheduled yet"
        return
    yield "Ready" if holds(pod, "Ready") else "not Ready"
    for container in pod["status"].get("containerStatuses") or ():
        state = container.get("state") or {}
        if waiting := state.get("waiting"):
            yield explain(waiting)
        if ended := state.get("terminated") or (container.get("lastState") or {}).get("terminated"):
            yield f"exit code {ended['exitCode']} ({explain(ended)})"


def _log_findings(api: Api, pod: Json) -> list[str]:
    lines = _log(api, pod).splitlines() if pod["spec"].get("nodeName") else []
    # A failed probe is logged more often than its cause, but not as an error.
    if not (telling := [line for line in lines if _ERROR_LINE.match(line)] or lines):
        return []
    scrapes = [line for line in lines if "Failed to scrape" in line]
    advice = [words for symptom, words in _KUBELET_ADVICE.items() if any(symptom in line for line in scrapes)]
    if pod["metadata"]["name"].startswith("metrics-server") and any("address already in use" in line for line in lines):
        advice.append(_PORT_ADVICE)
    return [*advice, f"Its log says: {telling[-1][:_LONGEST_LINE]}"]


def _log(api: Api, pod: Json) -> str:
    """Empty if it cannot be read. A log is not JSON, so this goes past Api.request."""
    path = _PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
    query = {"tailLines": 200, "container": pod["spec"]["containers"][0]["name"]}
    try:
        return replace(api, timeout=_LOG_TIMEOUT).send("GET", path, query).decode(errors="replace")
    except ClusterError:
        return ""
