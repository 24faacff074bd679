"""The pods that keep a node from being emptied, each with its cause and its cure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..planning.drain_rules import DAEMONSET, UNMANAGED
from ..planning.refusal import LIMIT, MARKED, NO_DESTINATION
from ..rules.data import EMPTY_DIR, EXPENDABLE_VOLUMES, HOST_PATH
from .plan import STOPPED, Blocker

_NAMED = 20  # pods for each cause, in a message
_ON_DEMAND = "set require_destination: false"
_LIFT_THE_HOLD = "Mend that cause, and lift the hold with the command that the result lists under holds."
_CURES = {
    DAEMONSET: "Set delete_options.ignore_daemonsets: true to leave it running.",
    EMPTY_DIR: "Set delete_options.delete_emptydir_data: true if that data may go.",
    HOST_PATH: (
        "If the node will come back, leave the pod out with pod_selectors, and it goes down with the node. Pin it "
        "there with a nodeSelector, or Kubernetes replaces it elsewhere once the node has been down for 5 minutes. "
        "If the node goes for good, first copy the data to a persistent volume. If the data may go, name the volume "
        f"in the pod's annotation {EXPENDABLE_VOLUMES}."
    ),
    MARKED: "Wait until it has finished or its team has taken the mark off, or set allow_downtime: true.",
    UNMANAGED: "Set delete_options.force: true to remove it for good.",
    "single replica": "Give its workload a second replica, or set allow_downtime: true.",
    "only endpoint": "Hand its role to another pod, such as by a switchover, or set allow_downtime: true.",
    "running Job": "Wait until it has finished. With allow_downtime: true it goes, if its Job has a retry left.",
    "disruption budget": "Add a replica, or change the budget so that it allows one disruption.",
    "replicas unavailable": "Mend the other pods, or wait until they are available.",
    "replicas leaving": "Uncordon the nodes of the other pods, or drain them in the same task.",
    "rollout": "Wait until the change is complete, or roll it back. If k8s_rightsize was interrupted, run it again.",
    "held": _LIFT_THE_HOLD,
    "rolled back": _LIFT_THE_HOLD,
    "pinned": "Take nodeName out of its template.",
    NO_DESTINATION: (
        f"Make room on a node that suits it. If the cluster adds nodes on demand, {_ON_DEMAND}. "
        "If it is tied to its node, such as by a local disk, leave it out with pod_selectors."
    ),
    "cannot predict": f"To evict it without knowing where it can go, {_ON_DEMAND}.",
    "would land elsewhere": "Allow steering, or take away the pod's toleration of a cordoned node.",
    "node not Ready": "Bring the node back. If it is gone for good, delete the Node.",
    "still terminating": "Look at its finalizers and its node's kubelet, or raise delete_options.wait_timeout.",
    "released": "Mend its replacement, and run the task again.",
    "cluster changed": "Run the task again.",
    LIMIT: "Raise max_evictions.",
    STOPPED: "Mend that, and run the task again.",
}
_OTHERWISE = "Mend that, or leave the pod out with pod_selectors."


def cure(blocker: Blocker) -> str:
    return _CURES.get(blocker.refusal.reason, _OTHERWISE)


def blocker_row(blocker: Blocker) -> dict[str, Any]:
    pod, refusal = blocker
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "node": pod.node,
        "reason": refusal.reason,
        "detail": refusal.detail,
        "cure": cure(blocker),
    }


def blocker_lines(blockers: Iterable[Blocker]) -> Iterator[str]:
    """The pods by cause, with each cure said once."""
    by_reason: dict[str, list[Blocker]] = {}
    for blocker in blockers:
        by_reason.setdefault(blocker.refusal.reason, []).append(blocker)
    for reason, alike in by_reason.items():
        yield f"{reason}: {cure(alike[0])}"
        yield from (f"  - {pod} on {pod.node}: {refusal.detail}" for pod, refusal in alike[:_NAMED])
        if len(alike) > _NAMED:
            yield f"  - and {len(alike) - _NAMED} more, which the result lists under blockers"
