"""An admission webhook on loopback that refuses new pods."""

import base64
import json

from .api import ApiError
from .server import Server
from .waiting import wait_until


class Webhook:
    def __init__(self, plane):
        self.refusing = True
        self._api, self._server = plane.api, Server(self._review, plane.credentials)
        self.close = self._server.close
        authority = base64.b64encode(plane.credentials.certificate.read_bytes()).decode()
        hook = {
            "name": "pods.example.test",
            "clientConfig": {"url": self._server.url, "caBundle": authority},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            # The API server may go on calling it for a moment after the test.
            "failurePolicy": "Ignore",
        }
        path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        self._api.create(path, {"metadata": {"name": "lab"}, "webhooks": [hook]})
        wait_until(self._is_called, "the API server to call the webhook")

    def _is_called(self):
        pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
        try:
            self._api.create("/api/v1/namespaces/default/pods?dryRun=All", pod)
        except ApiError as error:
            return "denied the request" in str(error)
        return False

    def _review(self, exchange):
        review = json.loads(exchange.rfile.read(int(exchange.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": not self.refusing}
        exchange.reply(200, json.dumps(review).encode())
