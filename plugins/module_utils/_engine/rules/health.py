"""Whether a pod works. Ready alone says little of a pod that crashes a moment later.

`Health` judges a pod that we watch. The functions judge one by its status, and their `now` is the cluster's time.
"""

from __future__ import annotations

from ..cluster.pod import STEADY_SECONDS, Pod
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.times import parse_time
from ..cluster.workload import Workload

# The defaults of min_ready_seconds. A pod without a probe is Ready as soon as its containers run, before they work.
_WITH_A_PROBE = 10.0
_WITHOUT_A_PROBE = 30.0
# The seconds for which a pod that was Ready may be unready, without a restart, before it counts as failed.
_FLICKER = 10.0


class Health:
    """What we have seen of one pod. Times are on our own monotonic clock, which the cluster's need not agree with.

    `can_undo` says that the change which made the pod can be taken back, so a crash loop need not be waited out.
    """

    def __init__(self, min_ready: float, *, can_undo: bool = False) -> None:
        self._min_ready, self.can_undo = min_ready, can_undo
        self._restarts: int | None = None  # when it was first Ready
        self._ready = False
        self._changed_at = 0.0

    @classmethod
    def taken_over(cls, pod: Pod, now: float, min_ready: float) -> Health:
        """For a pod that nobody has watched, perhaps for days, after a change that we can undo.

        Its restarts so far are overlooked if it has come back, or ran for minutes before. Otherwise they all count,
        unless it has never been Ready.
        """
        has_run = not pod.is_broken(now) and (pod.ready_changed or 0) - (pod.created or now) >= STEADY_SECONDS
        if pod.restarts and (not pod.is_flapping(now) if pod.ready else has_run):
            return cls(min_ready)
        health = cls(min_ready, can_undo=True)
        # The kubelet sets the condition as it starts the pod, and its time changes only with its value.
        was_ready = pod.ready or (pod.ready_changed or 0) > (pod.started or pod.created or 0) + 1
        health._restarts = 0 if pod.restarts and was_ready else None
        return health

    def is_available(self, pod: Pod, now: float) -> bool:
        self._look(pod, now)
        return pod.phase == "Succeeded" or (pod.ready and now - self._changed_at >= self._min_ready)

    def has_failed(self, pod: Pod, now: float) -> bool:
        """A restart before it was ever Ready is no failure: many pods wait for what they need in that way.

        No wait brings more memory, or an image that the kubelet will not pull.
        """
        self._look(pod, now)
        looping = any(status.waiting == "CrashLoopBackOff" for status in pod.statuses)
        if _lacks_its_image(pod) or (looping and oom_killed_containers(pod)):
            return True
        if self.can_undo and (looping or oom_killed_containers(pod) or pod.phase == "Failed"):
            return True
        if self._restarts is None or pod.phase == "Succeeded":
            return False
        return pod.finished or pod.restarts > self._restarts or (not pod.ready and now - self._changed_at > _FLICKER)

    def _look(self, pod: Pod, now: float) -> None:
        if pod.ready != self._ready:
            self._ready, self._changed_at = pod.ready, now
        if pod.ready and self._restarts is None:
            self._restarts = pod.restarts


def min_ready_seconds(spec: PodSpec, given: float | None) -> float:
    """The value of the option min_ready_seconds for a pod. `given` is None where the operator has not set it."""
    if given is not None:
        return given
    return _WITH_A_PROBE if spec.probed else _WITHOUT_A_PROBE


def min_ready(workload: Workload, given: float | None) -> float:
    """The seconds for which a new pod of the workload must be Ready: the option, or its minReadySeconds if more.

    An owner that we do not read, such as an Argo Rollout, hands its value down to its ReplicaSets.
    """
    owners = [workload.top] if workload.top else workload.controllers
    examples = (next(iter(group.pods.values())) for group in workload.groups)
    option = max((min_ready_seconds(pod.spec, given) for pod in examples), default=given or 0)
    return max([option, *(owner.min_ready for owner in owners)])


def min_ready_unwatched(pod: Pod, seconds: float) -> float:
    """For a pod that we have not seen start. If it has restarted, it may be Ready only between two crashes."""
    return max(seconds, STEADY_SECONDS) if pod.statuses and pod.restarts else seconds


def is_up(snapshot: Snapshot, pod: Pod, given: float | None) -> bool:
    """Available, on a node that is Ready. A pod without a probe can restart without ever turning unready."""
    seconds = min_ready(snapshot.workload(pod), given)
    last_start = max(filter(None, map(parse_time, pod.container_starts)), default=0)
    has_lasted = not seconds or snapshot.now - last_start >= seconds
    return snapshot.nodes[pod.node].ready and pod.is_available(snapshot.now, seconds) and has_lasted


def has_proved_itself(pod: Pod, now: float, seconds: float) -> bool:
    """Whether a pod that we have not seen start has been Ready for long enough."""
    return pod.is_available(now, min_ready_unwatched(pod, seconds))


def is_settling(pod: Pod, now: float) -> bool:
    """Whether it is starting, or has only just started, or is on its way out."""
    return pod.terminating or not pod.is_available(now, STEADY_SECONDS)


def is_stuck(pod: Pod, now: float) -> bool:
    """Whether waiting will not make it available, or gone."""
    if pod.terminating:
        return now - (pod.deleted or now) > STEADY_SECONDS
    has_no_place = not pod.node and any(reason == "Unschedulable" for _, _, reason, _ in pod.conditions)
    return has_no_place or pod.is_broken(now) or pod.is_flapping(now)


def has_crashed(pod: Pod, now: float) -> bool:
    """Whether it has run out of memory, or stays down after a restart."""
    return bool(oom_killed_containers(pod) or (pod.restarts and pod.is_broken(now)))


def oom_killed_containers(pod: Pod) -> list[str]:
    """Those whose present run, or the one before, has ended for lack of memory."""
    return [status.name for status in pod.statuses if "OOMKilled" in (status.terminated, status.last_terminated)]


def _lacks_its_image(pod: Pod) -> bool:
    return any(s.waiting in ("ErrImageNeverPull", "InvalidImageName") for s in pod.statuses if s.kind != "ephemeral")


def describe(pod: Pod) -> str:
    """What is wrong with it, to follow its name."""
    reasons = {reason for s in pod.statuses for reason in (s.waiting, s.last_terminated) if reason} | {pod.reason}
    state = "has crashed" if pod.restarts or pod.finished else "is not available" if pod.ready else "is not Ready"
    return f"{state} ({named})" if (named := ", ".join(sorted(filter(None, reasons)))) else state
