"""An operator's admission webhook for evictions, on loopback."""

import base64
import contextlib
import json
import secrets
from types import SimpleNamespace

from ..api import ApiError
from ..server import Server
from ..waiting import wait_until

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


class EvictionWebhook:
    """Asks the stand-in about each eviction in its namespace, dry runs too."""

    def __init__(self, lab, view, operator):
        self._api, self._view, self._operator = lab.api, view, operator
        self._name, self._called = f"lab-{secrets.token_hex(4)}", False
        self._server = Server(
            self._serve, SimpleNamespace(certificate=lab.ca_file, key=lab.ca_file.with_suffix(".key"))
        )
        self.close = self._server.close
        hook = {
            "name": operator.webhook,
            "clientConfig": {"url": self._server.url, "caBundle": base64.b64encode(lab.ca_file.read_bytes()).decode()},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"], "operations": ["*"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": operator.namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 30,
            "failurePolicy": "Ignore",
        }
        self._api.create(CONFIGURATIONS, {"metadata": {"name": self._name}, "webhooks": [hook]})
        wait_until(self._is_called, "the API server to call the webhook", every=0.1)

    def _is_called(self):
        """Admission comes first, so the probe needs no pod."""
        with contextlib.suppress(ApiError):
            self._api.evict(self._name, self._operator.namespace)
        return self._called

    def _serve(self, exchange):
        review = json.loads(exchange.rfile.read(int(exchange.headers["Content-Length"])))
        request = review.pop("request")
        self._called |= request["name"] == self._name
        # The real ones read the pod too. The view may not have heard yet that it ended, or came.
        found = self._api.list(
            f"/api/v1/namespaces/{request['namespace']}/pods?fieldSelector=metadata.name={request['name']}"
        )
        denial = self._operator.review(self._view, found[0], request) if found else None
        review["response"] = {"uid": request["uid"], "allowed": not denial}
        if denial:
            review["response"]["status"] = dict(zip(("code", "message"), denial, strict=True))
        exchange.reply(200, json.dumps(review).encode())
