"""Every reason for which a pod stays where it is, with its label, its cure and the switches that lift it."""

from __future__ import annotations

from enum import Enum, unique
from typing import NamedTuple

from .marks import EXPENDABLE_VOLUMES

_CONSENT = "allow its downtime with allow_downtime_for"
_IF_IT_RETURNS = "If the node will come back, set node_returns: true"
_ON_DEMAND = "set require_destination: false"
_LIFT_THE_HOLD = "Mend that cause, and lift the hold with the command that the result lists under holds."
_IF_THE_DATA_MAY_GO = f"If the data may go, name the volume in the pod's annotation {EXPENDABLE_VOLUMES}"


class _Row(NamedTuple):
    label: str  # a few words, by which a result counts the pods that stay
    cure: str = "Mend that, and run the task again."  # where the pod is in the way of a drain
    switches: tuple[str, ...] = ()  # the options of k8s_deschedule, or of its evictor, that may lift it
    cure_in_a_rollout: str = ""  # for right-sizing, unless the refusal's detail names one
    needs_consent: bool = False  # in a drain, consent to its downtime lifts it


@unique
class Reason(Enum):
    """Why a pod stays. docs/why-nothing-moved.md says what each means."""

    def __init__(self, *row: object) -> None:
        own: _Row = self.value
        self.label, self.cure, self.switches, self.cure_in_a_rollout, self.needs_consent = own

    def __str__(self) -> str:
        return self.label

    # The pod is where it is meant to be.
    OUT_OF_SCOPE = _Row("out of scope")
    STATIC_POD = _Row("static pod")
    DAEMONSET_POD = _Row("DaemonSet pod")

    # The evictor, or the pod's team, protects it.
    MARKED = _Row(
        "marked to stay",
        f"Wait until it has finished or its team has taken the mark off, or {_CONSENT}.",
        needs_consent=True,
    )
    EXCLUDED = _Row(
        "excluded by its team",
        "Ask its team to move it or to take the annotation off, or name it in allow_downtime_for.",
        cure_in_a_rollout="Its team can take that off",
        needs_consent=True,
    )
    OUTSIDE_WINDOW = _Row(
        "outside its window",
        "Run the task within that window, or raise timeout so that it waits for the window.",
        cure_in_a_rollout="Run again within that window",
    )
    UNREADABLE_WISH = _Row("unreadable annotation", "Ask its team to mend the annotation.", (), "Mend the annotation")
    CRITICAL_POD = _Row("critical pod")
    HIGH_PRIORITY = _Row("high priority")
    LOCAL_STORAGE = _Row("local storage", switches=("evictLocalStoragePods",))
    PERSISTENT_VOLUME = _Row("persistent volume", switches=("ignorePvcPods",))
    RESOURCE_CLAIMS = _Row("resource claims")
    NO_BUDGET = _Row("no budget")
    TOO_FEW_REPLICAS = _Row("too few replicas")
    TOO_YOUNG = _Row("too young")
    UNKNOWN_OWNER = _Row("unknown owner")

    # kubectl drain would refuse it, or its data would be lost.
    DAEMONSET = _Row("DaemonSet", "Set delete_options.ignore_daemonsets: true to leave it running.")
    NO_CONTROLLER = _Row("no controller", "Set delete_options.force: true to remove it for good.")
    EMPTY_DIR = _Row(
        "emptyDir",
        "Set delete_options.delete_emptydir_data: true if that data may go.",
        cure_in_a_rollout="Set delete_emptydir_data if that data may go",
    )
    HOST_PATH = _Row(
        "hostPath",
        f"{_IF_IT_RETURNS}, and the pod goes down with it. Pin it "
        "there with a nodeSelector, or Kubernetes replaces it elsewhere once the node has been down for 5 minutes. "
        f"If the node goes for good, first copy the data to a persistent volume. {_IF_THE_DATA_MAY_GO}.",
        cure_in_a_rollout=(
            f"Pin it to that node with a nodeSelector, or move the data to a persistent volume. {_IF_THE_DATA_MAY_GO}"
        ),
    )

    # Its group cannot spare it.
    SINGLE_REPLICA = _Row(
        "single replica",
        f"Give its workload a second replica, or {_CONSENT}.",
        ("surge", "allow_downtime"),
        needs_consent=True,
    )
    ONLY_ENDPOINT = _Row(
        "only endpoint",
        f"Hand its role to another pod, such as by a switchover, or {_CONSENT}.",
        ("allow_downtime",),
        needs_consent=True,
    )
    RUNNING_JOB = _Row(
        "running Job",
        f"Run the task again, or raise timeout. If it never ends, or may lose its work, {_CONSENT}.",
        ("allow_downtime",),
        needs_consent=True,
    )
    GOES_DOWN = _Row(
        "goes down with its node", f"Give its group a member on another node, or {_CONSENT}.", needs_consent=True
    )
    SAME_BATCH = _Row("too many nodes at once", "Drain fewer nodes in one task.")
    OPERATOR = _Row(
        "held by its operator",
        "Look at its owner's status and its operator's log for what that waits for. Run the task again, or raise "
        "timeout.",
    )
    BROKEN_BUDGET = _Row(
        "broken budget",
        "Make the budget select only pods whose owner has a number of replicas, or give it minAvailable as a number.",
        cure_in_a_rollout="Mend the budget",
    )
    UNHEALTHY_UNDER_BUDGET = _Row(
        "unhealthy under a budget",
        "Set unhealthyPodEvictionPolicy: AlwaysAllow in the budget, which lets only pods go that are not Ready.",
        cure_in_a_rollout="Set unhealthyPodEvictionPolicy: AlwaysAllow in the budget",
    )
    BUDGET = _Row(
        "disruption budget",
        "Add a replica, or change the budget so that it allows one disruption.",
        ("surge",),
        "Run again when the budget allows a disruption, which may take another replica or a change by its team",
    )
    REPLICAS_UNAVAILABLE = _Row(
        "replicas unavailable",
        "Mend the other pods, or wait until they are available.",
        cure_in_a_rollout="Run again when they are",
    )
    REPLICAS_LEAVING = _Row(
        "replicas leaving", "Uncordon the nodes of the other pods, or drain them in the same task.", ("surge",)
    )
    DOWNTIME = _Row("downtime")
    NOT_READY = _Row("not Ready")

    # The same pod would not come back.
    NO_OWNER = _Row("no owner")
    NO_SUCCESSOR = _Row("no successor")
    REPLACEMENT_REFUSED = _Row("replacement refused")
    PINNED = _Row("pinned", f"{_IF_IT_RETURNS}. Otherwise take nodeName out of its template.")
    OTHER_REVISION = _Row("another revision", f"Finish or take back its update, or {_CONSENT}.", needs_consent=True)
    ROLLOUT = _Row(
        "rollout",
        "Wait until the change is complete, or roll it back. If k8s_rightsize was interrupted, run it again.",
    )

    # Its replacement has no good place.
    NO_DESTINATION = _Row(
        "no usable destination",
        f"{_IF_IT_RETURNS}, and the pod waits for it. Otherwise make room on a node that suits it, or if the cluster "
        f"adds nodes on demand, {_ON_DEMAND}.",
        ("make_room",),
    )
    WOULD_LAND_ELSEWHERE = _Row("would land elsewhere", "Allow steering, or mend what the detail names.")
    TOLERATES_CORDON = _Row(
        "tolerates the cordon",
        f"{_IF_IT_RETURNS}, and the pod goes down with it. Otherwise narrow its tolerations, so that they leave out "
        "node.kubernetes.io/unschedulable.",
    )
    WOULD_NOT_HELP = _Row("would not help")
    CANNOT_PREDICT = _Row("cannot predict", f"To evict it without knowing where it can go, {_ON_DEMAND}.")

    # Something has gone wrong before.
    HELD = _Row("held", _LIFT_THE_HOLD)
    ROLLED_BACK = _Row("rolled back", _LIFT_THE_HOLD)
    EVICTION_REFUSED = _Row("eviction refused", "Mend what the refusal names, or have its team remove the pod.")
    USELESS_LANDING = _Row("useless landing")

    # It is in no state to move.
    NO_NODE = _Row("no node")
    NODE_NOT_READY = _Row("node not Ready", "Bring the node back. If it is gone for good, delete the Node.")
    NOT_STARTED = _Row("not started")
    ALREADY_MOVING = _Row("already moving")
    MOVED_ONCE = _Row("moved once")
    RELEASED = _Row("released", "Mend its replacement, and run the task again.")
    STILL_TERMINATING = _Row(
        "still terminating", "Look at its finalizers and its node's kubelet, or raise delete_options.wait_timeout."
    )
    CLUSTER_CHANGED = _Row("cluster changed", "Run the task again.")

    # The run's own bounds.
    OWN_POD = _Row("runs this job", "Run the task from a pod on another node, or from outside the cluster.")
    LIMIT = _Row("eviction limit", "Raise max_evictions.")
    NOT_APPROVED = _Row("not approved")
    TOO_SLOW = _Row("too slow")
    RUN_WOULD_STOP = _Row("run would stop")

    # These two stay inside the planner, which then waits, or tries another method.
    WAITING = _Row("waiting")
    OTHER_METHOD = _Row("needs another method")


class Refusal(NamedTuple):
    """A reason, and how it applies to one pod."""

    reason: Reason
    detail: str
    wait: bool = False  # it may go once a move in flight has ended, or a young sibling is available
    passes: bool = False  # others are at work on its cause, so a drain waits for that

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


WAIT = Refusal(Reason.WAITING, "it has to wait for the moves in flight", wait=True)
CHANGED = Refusal(Reason.CLUSTER_CHANGED, "the cluster changed while its move was being prepared")
