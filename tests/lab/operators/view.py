"""The cluster as the stand-ins see it, and the few changes that they make to it."""

import contextlib
import copy
import math
import threading
import time

from tests.builder import is_ready, timestamp

from ..api import ApiError
from ..mirror import Mirror
from ..pods import PODS, node_of, path_of
from .stand_in import labels_of, name_of, uid_of

BUDGETS = "/apis/policy/v1/poddisruptionbudgets"


class View:
    """Calls `judge()` after each change to a pod, in the API server's order, so that no short outage goes unseen."""

    def __init__(self, api, kubelet, judge):
        self.api, self._kubelet, self._judge = api, kubelet, judge
        self._lock = threading.Lock()
        self.nodes, self.budgets = (Mirror(api, path, lambda *_: None) for path in ("/api/v1/nodes", BUDGETS))
        self._mirror = Mirror(api, PODS, self._pod_changed)
        self._pods = dict(self._mirror.initial)
        self._working_since = {uid: -math.inf for uid, pod in self._pods.items() if is_ready(pod)}
        self.powered_off = set()

    def follow(self):
        for mirror in (self.nodes, self.budgets, self._mirror):
            mirror.follow()

    def catch_up(self):
        self._mirror.catch_up()
        self.look()

    def close(self):
        for mirror in (self.nodes, self.budgets, self._mirror):
            mirror.close()

    def look(self):
        """A reboot changes no status at first, so only looking finds it."""
        with self._lock:
            self._take_stock()

    def pods(self, namespace=None, labels=None):
        found = (pod for pod in list(self._pods.values()) if namespace in (None, pod["metadata"]["namespace"]))
        return sorted((pod for pod in found if (labels or {}).items() <= labels_of(pod).items()), key=name_of)

    def pod(self, namespace, name):
        return next((pod for pod in self.pods(namespace) if name_of(pod) == name), None)

    def works(self, pod, seconds=0):
        """Whether it is Ready on a node that runs, and has been for that long. A loaded pod always has."""
        return bool(pod) and time.monotonic() - self._working_since.get(uid_of(pod), math.inf) >= seconds

    def is_cordoned(self, node):
        return any(name_of(each) == node and each["spec"].get("unschedulable") for each in self.nodes.values())

    def budget(self, namespace, name):
        found = (each for each in self.budgets.values() if each["metadata"]["namespace"] == namespace)
        return next((each for each in found if name_of(each) == name), None)

    def create(self, raw):
        """Make an object like the builder's. Returns it, or None if one of that name exists."""
        kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
        body = raw | {"metadata": {key: raw["metadata"][key] for key in kept if key in raw["metadata"]}}
        with _unless_overtaken():
            return self.api.add(body)

    def keep_pod(self, raw, pinned=False):
        """Make the pod again if it is gone. The scheduler places it, unless it is `pinned`."""
        if not self.pod(raw["metadata"]["namespace"], name_of(raw)):
            self.create(raw if pinned else unbound(raw))

    def keep_budget(self, raw, wanted=True, **fields):
        """Make the budget exist with these fields in its spec, or delete it if it is not `wanted`."""
        found = self.budget(raw["metadata"]["namespace"], name_of(raw))
        if wanted and not found:
            self.create(raw | {"spec": raw["spec"] | fields})
        elif found and not wanted:
            self.delete(raw | {"metadata": found["metadata"]})
        elif found and not fields.items() <= found["spec"].items():
            with _unless_overtaken():
                self.api.patch(f"{self.api.path_for(raw)}/{name_of(raw)}", {"spec": fields})

    def delete(self, raw):
        """Takes a pod as a listing has it, or any object with its kind."""
        path = f"{self.api.path_for(raw)}/{name_of(raw)}" if "kind" in raw else path_of(raw)
        with _unless_overtaken():
            self.api.delete(path, {"preconditions": {"uid": uid_of(raw)}})

    def mark(self, pod, **metadata):
        """Set `labels` or `annotations`."""
        with _unless_overtaken():
            self.api.patch(path_of(pod), {"metadata": {"uid": uid_of(pod), **metadata}})

    def set_ready(self, pod, ready, **status):
        now = timestamp(time.time())
        status["conditions"] = [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}]
        with _unless_overtaken():
            self.api.patch(f"{path_of(pod)}/status", {"metadata": {"uid": uid_of(pod)}, "status": status}, True)

    def end(self, pod):
        """Its containers exit with 0."""
        done = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": timestamp(time.time())}}
        ended = [
            each | {"state": done, "ready": False, "started": False} for each in pod["status"]["containerStatuses"]
        ]
        self.set_ready(pod, False, phase="Succeeded", containerStatuses=ended)

    def _pod_changed(self, before, after):
        with self._lock:
            if after:
                self._pods[uid_of(after)] = after
            else:
                del self._pods[uid_of(before)]
            self._take_stock()

    def _take_stock(self):
        now, names = time.monotonic(), self._kubelet.down_since_reboot()
        self.powered_off = {uid for uid, pod in self._pods.items() if name_of(pod) in names and node_of(pod)}
        working = (uid for uid, pod in self._pods.items() if is_ready(pod) and uid not in self.powered_off)
        self._working_since = {uid: self._working_since.get(uid, now) for uid in working}
        self._judge()


def unbound(pod, name=None):
    """A copy for the scheduler to place."""
    pod = copy.deepcopy(pod)
    pod["spec"].pop("nodeName", None)
    pod["metadata"]["name"] = name or name_of(pod)
    return pod


@contextlib.contextmanager
def _unless_overtaken():
    """The view lags, so the object may have come, gone, or given way to a namesake."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409) and not (error.status == 422 and "metadata.uid" in str(error)):
            raise
