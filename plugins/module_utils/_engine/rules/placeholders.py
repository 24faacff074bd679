"""Pods that only hold room for others, as an autoscaler's overprovisioning does. A drain may displace them."""

from __future__ import annotations

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from .data import data_losses
from .marks import mark_on
from .wishes import keeps, outside_window, wishes_of


def is_placeholder(snapshot: Snapshot, pod: Pod) -> bool:
    """It has a negative priority, and shows no sign of real work that would be lost or missed."""
    if pod.spec.priority >= 0 or pod.spec.runs_once or pod.claims or pod.belongs_to_node or snapshot.is_orphan(pod):
        return False
    wishes = wishes_of(snapshot, pod)
    if keeps(wishes) or outside_window(wishes, snapshot.now, 0):
        return False
    return not (snapshot.services_of(pod) or mark_on(pod, snapshot.now) or data_losses(snapshot, pod))
