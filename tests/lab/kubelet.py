"""The stand-in for every node's kubelet. No container runs."""

import threading
import time

from urllib3.exceptions import HTTPError

from tests.builder import is_ready

from .api import ApiError
from .mirror import Mirror, versions_of
from .pod_life import PodLife, Stage, after_reboot, status_at
from .pods import PODS, is_active, is_terminating, node_of, path_of, workload_of
from .troubles import Crash, FailedStart, HeldInInit, Rejection, SlowStart, SlowStop

TICK = 0.01


class Kubelet:
    """Delays, troubles and `never_ready`, a set of workloads, apply at once, also to pods that are already starting.

    Each method that makes a trouble takes the fields of `Trouble` to say which pods it strikes, and returns it.
    """

    def __init__(self, api):
        self.start_delay = 0.2
        self.stop_delay = 0.2
        self.never_ready = set()
        self._api = api
        self._loaded = set()
        self._troubles = []
        self._lives = {}
        self._powered_off = {}  # the pods that have not been Ready since their node went down, by uid
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.pods = Mirror(api, PODS, self._notice)
        self.pods.follow()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def slow_start(self, seconds, **which):
        return self._add(SlowStart(seconds, **which))

    def slow_stop(self, seconds, **which):
        return self._add(SlowStop(seconds, **which))

    def fail_starts(self, reason="ContainerCreating", **which):
        return self._add(FailedStart(reason, **which))

    def reject(self, reason="SysctlForbidden", **which):
        return self._add(Rejection(reason, **which))

    def hold_in_init(self, **which):
        """Only pods that have an init container can be held in one."""
        return self._add(HeldInInit(**which))

    def crash(self, after=0, reason="Error", restarts=1, back_off=None, existing=False, **which):
        """With `after=0`, a new pod is never Ready. Pods that are Ready already are spared, unless `existing`."""
        crash = self._add(Crash(after, reason, restarts, back_off, **which))
        if existing:
            self.pods.catch_up()
            with self._lock:
                for pod in filter(crash.strikes, filter(is_ready, self.pods.values())):
                    self._lives.setdefault(pod["metadata"]["uid"], PodLife(pod, Stage.READY))
        return crash

    def power_off(self, node):
        """Its pods stop, and their status stays as it was."""
        self.pods.catch_up()
        with self._lock:
            for pod in filter(is_active, self.pods.values()):
                if node_of(pod) == node:
                    self._powered_off[pod["metadata"]["uid"]] = pod
                    self._lives.pop(pod["metadata"]["uid"], None)

    def restart_pods(self, node):
        with self._lock:
            for uid, pod in self._powered_off.items():
                if node_of(pod) == node:
                    self._lives.setdefault(uid, PodLife(after_reboot(pod), Stage.BOUND))

    def down_since_reboot(self):
        """The names of the pods that do not work yet, whatever their status says."""
        with self._lock:
            return {pod["metadata"]["name"] for pod in self._powered_off.values()}

    def leave_as_loaded(self, uids):
        self._loaded.update(uids)

    def busy(self, within=2):
        """Whether some pod will change within that many seconds. A pod that restarts without end does not count."""
        soon = time.monotonic() + within
        return any(self._next(life, soon) for life in list(self._lives.values()) if not self._flaps(life.pod))

    def versions(self, pods):
        """The versions of these pods, but for those that restart without end."""
        return versions_of(pod for pod in pods if not self._flaps(pod))

    def close(self):
        self._closed.set()
        self._thread.join()
        self.pods.close()

    def _add(self, trouble):
        self._troubles.append(trouble)
        return trouble

    def _trouble(self, kind, pod):
        """The latest one of that kind that strikes the pod."""
        return next((each for each in reversed(self._troubles) if isinstance(each, kind) and each.strikes(pod)), None)

    def _flaps(self, pod):
        crash = self._trouble(Crash, pod)
        restarted = any(each["restartCount"] for each in pod["status"].get("containerStatuses", ()))
        return restarted and crash and crash.back_off is not None and not is_terminating(pod)

    def _notice(self, before, pod):
        uid = (pod or before)["metadata"]["uid"]
        with self._lock:
            if pod is None:
                self._lives.pop(uid, None)
                self._powered_off.pop(uid, None)
            elif not node_of(pod) or (before is None and uid in self._loaded):
                return
            elif is_terminating(pod):
                if not (before and is_terminating(before)):
                    self._lives[uid] = PodLife(pod, Stage.TERMINATING)
            elif not (before and node_of(before)):
                self._lives[uid] = PodLife(pod, Stage.BOUND)

    def _next(self, life, now):
        """The stage that is due by `now` and the trouble that causes it, or None if the pod stays as it is."""
        pod, elapsed = life.pod, now - life.since
        if life.stage is Stage.TERMINATING:
            slow = self._trouble(SlowStop, pod)
            return (Stage.GONE, None) if elapsed >= (slow.seconds if slow else self.stop_delay) else None
        if life.stage in (Stage.BOUND, Stage.WAITING, Stage.INITIALIZING):
            step = self._start(life)
            return None if step[0] is life.stage else step
        crash = self._trouble(Crash, pod)
        if life.stage is Stage.READY:
            return (Stage.CRASHED, crash) if crash and elapsed >= crash.after else None
        if life.stage is Stage.CRASHED:
            restarts = not crash or (crash.back_off is not None and elapsed >= crash.back_off)
            return (Stage.RUNNING, None) if restarts else None
        slow = self._trouble(SlowStart, pod)
        if elapsed < (slow.seconds if slow else self.start_delay) or workload_of(pod) in self.never_ready:
            return None
        return (Stage.CRASHED, crash) if crash and not crash.after else (Stage.READY, None)

    def _start(self, life):
        if life.stage is Stage.BOUND and (rejection := self._trouble(Rejection, life.pod)):
            return Stage.REJECTED, rejection
        if life.stage is not Stage.INITIALIZING and (failure := self._trouble(FailedStart, life.pod)):
            return Stage.WAITING, failure
        if life.pod["spec"].get("initContainers") and (hold := self._trouble(HeldInInit, life.pod)):
            return Stage.INITIALIZING, hold
        return Stage.RUNNING, None

    def _work(self):
        while not self._closed.wait(TICK):
            for life in list(self._lives.values()):
                step = self._next(life, time.monotonic())
                if step and (self._closed.is_set() or not self._attempt(life, *step)):
                    break

    def _attempt(self, life, stage, trouble):
        """False when it is worth trying again: the API server is away, and not the pod."""
        try:
            self._advance(life, stage, self._report(life.pod, stage, trouble))
        except ApiError as error:
            if error.status not in (404, 409, 422):
                return False
            self._advance(life, Stage.GONE, life.pod)
        except HTTPError:
            return False
        return True

    def _report(self, pod, stage, trouble):
        # The UID keeps the report off a namesake.
        uid = {"uid": pod["metadata"]["uid"]}
        if stage is Stage.GONE:
            self._api.delete(path_of(pod), {"gracePeriodSeconds": 0, "preconditions": uid})
            return pod
        report = {"metadata": uid, "status": status_at(stage, pod, trouble)}
        return self._api.patch(f"{path_of(pod)}/status", report, strategic=True)

    def _advance(self, life, stage, pod):
        """Note the new stage, unless the pod has begun to terminate meanwhile. A healthy pod needs no more care."""
        uid = pod["metadata"]["uid"]
        finished = stage in (Stage.GONE, Stage.REJECTED) or (stage is Stage.READY and not self._trouble(Crash, pod))
        with self._lock:
            if self._lives.get(uid) is not life:
                return
            if stage is Stage.READY:
                self._powered_off.pop(uid, None)
            if finished:
                del self._lives[uid]
            else:
                self._lives[uid] = PodLife(pod, stage)
