"""The stand-in for every node's kubelet. No container runs."""

import threading
import time

from urllib3.exceptions import HTTPError

from tests.builder import running_status, timestamp

from .api import ApiError
from .mirror import Mirror
from .pods import PODS, is_terminating, node_of, path_of, workload_of

TICK = 0.01


class Kubelet:
    """Delays and `never_ready`, a set of workloads, apply at once, also to pods that are already starting."""

    def __init__(self, api):
        self.start_delay = 0.2
        self.stop_delay = 0.2
        self.never_ready = set()
        self._api = api
        self._loaded = set()
        self._duties = {}
        self._closed = threading.Event()
        self.pods = Mirror(api, PODS, self._notice)
        self.pods.follow()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def leave_as_loaded(self, uids):
        self._loaded.update(uids)

    def busy(self, within=2):
        """Whether some pod will change within that many seconds."""
        return any(self._due(*duty, time.monotonic() + within) for duty in list(self._duties.values()))

    def close(self):
        self._closed.set()
        self._thread.join()
        self.pods.close()

    def _notice(self, before, pod):
        if pod is None or not node_of(pod):
            return
        uid, now = pod["metadata"]["uid"], time.monotonic()
        if before is None and uid in self._loaded:
            return
        if is_terminating(pod):
            if not (before and is_terminating(before)):
                self._duties[uid, "stop"] = (self._stop, pod, now)
        elif not (before and node_of(before)):
            self._duties[uid, "run"] = (self._run, pod, now)
            self._duties[uid, "ready"] = (self._make_ready, pod, now)

    def _due(self, action, pod, since, now):
        if action == self._make_ready:
            return now >= since + self.start_delay and workload_of(pod) not in self.never_ready
        return action == self._run or now >= since + self.stop_delay

    def _work(self):
        while not self._closed.wait(TICK):
            for key, (action, pod, since) in list(self._duties.items()):
                if self._due(action, pod, since, time.monotonic()):
                    if self._closed.is_set() or not _attempt(action, pod):
                        break
                    del self._duties[key]

    def _run(self, pod, ready=False):
        # The UID keeps the report off a namesake.
        report = {
            "metadata": {"uid": pod["metadata"]["uid"]},
            "status": running_status(pod["spec"], timestamp(time.time()), ready),
        }
        self._api.patch(f"{path_of(pod)}/status", report, strategic=True)

    def _make_ready(self, pod):
        self._run(pod, ready=True)

    def _stop(self, pod):
        self._api.delete(path_of(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})


def _attempt(action, pod):
    """False when it is worth trying again: the API server is away, and not the pod."""
    try:
        action(pod)
    except ApiError as error:
        return error.status in (404, 409, 422)
    except HTTPError:
        return False
    return True
