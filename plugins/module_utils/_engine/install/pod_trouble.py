"""Why the pods behind an installed object do not work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..errors import ClusterError
from .installed import ObjectRef, condition, explain, holds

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


def pod_trouble(api: Api, live: Json) -> list[str]:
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
