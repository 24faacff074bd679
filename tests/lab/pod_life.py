"""The stages of one pod on its node, and the status that a kubelet reports at each."""

import enum
import time
from dataclasses import dataclass, field

from tests.builder import timestamp

from .pods import addresses, condition


class Stage(enum.Enum):
    """How far a pod has come."""

    BOUND = enum.auto()
    REJECTED = enum.auto()
    WAITING = enum.auto()
    INITIALIZING = enum.auto()
    RUNNING = enum.auto()
    READY = enum.auto()
    CRASHED = enum.auto()
    TERMINATING = enum.auto()
    GONE = enum.auto()


@dataclass(frozen=True)
class PodLife:
    """A pod as last reported, the stage that it is in, and since when on the monotonic clock."""

    pod: dict
    stage: Stage
    since: float = field(default_factory=time.monotonic)


def after_reboot(pod):
    """The pod as its kubelet finds it then: each container has ended, and will be started again."""
    ended = {"terminated": {"exitCode": 255, "reason": "Unknown"}}
    containers = [
        each | {"state": ended, "lastState": ended, "restartCount": each["restartCount"] + 1}
        for each in pod["status"].get("containerStatuses", ())
    ]
    return pod | {"status": pod["status"] | {"containerStatuses": containers}}


def status_at(stage, pod, trouble):
    """A strategic merge patch for the status. It leaves out unchanged conditions, which so keep their times."""
    now, old = timestamp(time.time()), pod["status"]
    if stage is Stage.REJECTED:
        message = f"Pod was rejected: {trouble.reason}"
        return {"phase": "Failed", "reason": trouble.reason, "message": message, "startTime": now, "conditions": None}
    running = stage in (Stage.RUNNING, Stage.READY, Stage.CRASHED)
    verdicts = {
        "PodScheduled": True,
        "Initialized": running or not pod["spec"].get("initContainers"),
        "ContainersReady": stage is Stage.READY,
        "Ready": stage is Stage.READY,
    }
    changed = [
        {"type": kind, "status": str(verdict), "lastTransitionTime": now}
        for kind, verdict in verdicts.items()
        if condition(pod, kind).get("status") != str(verdict)
    ]
    status = {
        "phase": "Running" if running else "Pending",
        "startTime": old.get("startTime", now),
        **_containers_at(stage, pod, trouble, now),
    }
    if changed:
        status["conditions"] = changed
    # The sandbox, which has the address, comes before any container's image or configuration.
    has_sandbox = stage is not Stage.WAITING or trouble.reason != "ContainerCreating"
    if has_sandbox and "podIP" not in old:
        status |= addresses()
    return status


def _containers_at(stage, pod, trouble, now):
    known = {
        each["name"]: each
        for key in ("initContainerStatuses", "containerStatuses")
        for each in pod["status"].get(key, ())
    }

    def report(container, state, ready=False):
        """A container that stays in its state keeps that state's times."""
        before = known.get(container["name"], {"restartCount": 0, "state": {}})
        if "waiting" not in state and state.keys() == before["state"].keys():
            state = before["state"]
        names = {"name": container["name"], "image": container["image"], "imageID": ""}
        return before | names | {"state": state, "ready": ready, "started": "running" in state}

    inits, mains = pod["spec"].get("initContainers", []), pod["spec"]["containers"]
    runs = {"running": {"startedAt": now}}
    if stage in (Stage.WAITING, Stage.INITIALIZING):
        state = runs if stage is Stage.INITIALIZING else {"waiting": {"reason": trouble.reason}}
        queued = {"waiting": {"reason": "PodInitializing"}}
        inits = [report(each, queued if index else state) for index, each in enumerate(inits)]
        mains = [report(each, queued if inits else state) for each in mains]
    else:
        done = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}
        inits = [report(each, runs if each.get("restartPolicy") == "Always" else done, True) for each in inits]
        mains = [report(each, runs, stage is not Stage.RUNNING) for each in mains]
    if stage is Stage.CRASHED:
        mains[0] = _crashed(mains[0], trouble, now)
    return {"initContainerStatuses": inits, "containerStatuses": mains}


def _crashed(container, crash, now):
    end = {"exitCode": 137 if crash.reason == "OOMKilled" else 1, "reason": crash.reason, "finishedAt": now}
    return container | {
        "ready": False,
        "started": False,
        "restartCount": container["restartCount"] + crash.restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": container["state"]["running"] | end},
    }
