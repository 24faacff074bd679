"""A stand-in metrics.k8s.io, behind the real aggregation layer."""

import contextlib
import json
import re
import threading
import time
from base64 import b64encode
from datetime import UTC, datetime

from urllib3.exceptions import HTTPError

from .api import ApiError
from .server import Server
from .waiting import wait_until

VERSION = "metrics.k8s.io/v1beta1"
ROUTE = re.compile(rf"/apis/{VERSION}(?:/namespaces/([^/]+))?/(nodes|pods)(?:/([^/]+))?")
KINDS = {"nodes": "NodeMetrics", "pods": "PodMetrics"}
DISCOVERY = {
    "apiVersion": "v1",
    "kind": "APIResourceList",
    "groupVersion": VERSION,
    "resources": [
        {"name": name, "singularName": "", "kind": kind, "namespaced": name == "pods", "verbs": ["get", "list"]}
        for name, kind in KINDS.items()
    ],
}


class Metrics:
    """Serves the sample from `lag` seconds ago. `missing` holds nodes; `stale` maps nodes to extra seconds."""

    def __init__(self, plane, usage, lag=0, missing=(), stale=None, period=0.5):
        self.use, self.base = usage.use, usage.base
        self.lag, self.missing, self.stale = lag, set(missing), stale or {}
        self._usage, self._period = usage, period
        self._samples = [(time.time() - lag, *usage.measure())]
        self._closed = threading.Event()
        self._server = Server(self._serve, plane.credentials)
        threading.Thread(target=self._sample, daemon=True).start()
        self._register(plane.api, plane.credentials.certificate)

    def close(self):
        self._closed.set()
        self._server.close()

    def _register(self, api, certificate):
        service = {"name": "lab-metrics", "namespace": "kube-system"}
        api.create(
            "/api/v1/namespaces/kube-system/services",
            {"metadata": service, "spec": {"type": "ExternalName", "externalName": "localhost"}},
        )
        spec = {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": service | {"port": self._server.server_port},
            "caBundle": b64encode(certificate.read_bytes()).decode(),
        }
        api.create(
            "/apis/apiregistration.k8s.io/v1/apiservices",
            {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": spec},
        )
        wait_until(lambda: api.answers(f"/apis/{VERSION}/nodes"), "the metrics API")

    def _sample(self):
        while not self._closed.wait(self._period):
            with contextlib.suppress(ApiError, HTTPError):
                self._samples = [*self._since_served(), (time.time(), *self._usage.measure())]

    def _since_served(self):
        samples, moment = self._samples, time.time() - self.lag
        return samples[max(sum(taken <= moment for taken, *_ in samples) - 1, 0) :]

    def _serve(self, exchange):
        body = self._find(exchange.path.partition("?")[0])
        missing = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}
        exchange.reply(200 if body else 404, json.dumps(body or missing).encode())

    def _find(self, path):
        if not (route := ROUTE.fullmatch(path)):
            return DISCOVERY if path == f"/apis/{VERSION}" else None
        namespace, resource, name = route.groups()
        taken, pods, nodes = self._since_served()[0]
        items = [
            self._item(resource, raw, used, taken - self.stale.get(node, 0))
            for raw, used in (pods if resource == "pods" else nodes)
            if (node := raw["spec"].get("nodeName", raw["metadata"]["name"])) not in self.missing
            and namespace in (None, raw["metadata"].get("namespace"))
        ]
        if name:
            return next((item for item in items if item["metadata"]["name"] == name), None)
        return {"apiVersion": VERSION, "kind": f"{KINDS[resource]}List", "metadata": {}, "items": items}

    def _item(self, resource, raw, used, taken):
        usage = {"usage": {"cpu": f"{round(used['cpu'] * 1e9)}n", "memory": f"{round(used['memory'] / 1024)}Ki"}}
        if resource == "pods":
            usage = {"containers": [{"name": raw["spec"]["containers"][0]["name"], **usage}]}
        return {
            "apiVersion": VERSION,
            "kind": KINDS[resource],
            "metadata": {
                key: value for key, value in raw["metadata"].items() if key in ("name", "namespace", "labels")
            },
            "timestamp": datetime.fromtimestamp(taken, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "window": f"{self._period:g}s",
            **usage,
        }
