"""The pods that a change hands to the scheduler."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..cluster.constraints import NodeTerm
from ..cluster.pod import Pod
from ..cluster.selectors import EVERYTHING, match_labels
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.workload import KNOWN_OWNERS
from ..planning.admission import Admission


class Arrival(NamedTuple):
    """A pod that needs a node."""

    pod: Pod
    from_node: str | None = None  # where the pod was that it replaces
    already_pending: bool = False


def waiting_daemons(snapshot: Snapshot, node: str) -> list[Pod]:
    """The Pending pods that DaemonSets have made for this node."""
    daemons = (pod for pod in snapshot.pending.values() if pod.owner_kind == "DaemonSet")
    return [
        pod
        for pod in daemons
        if any(r.operator == "In" and node in r.values for t in pod.spec.required_nodes for r in t.fields.requirements)
    ]


def replacement_for(snapshot: Snapshot, admission: Admission, old: Pod) -> Arrival | None:
    """What its owner creates when the pod is lost, under the old pod's name. None if nothing would replace it."""
    owner = snapshot.controller_of(old)
    if old.static or not old.owner or (owner.deleting if owner else old.owner_kind in KNOWN_OWNERS & snapshot.kinds):
        return None
    new = new_pod_like(snapshot, admission, old)
    new.name = old.name
    return Arrival(new, old.node)


def pinned(spec: PodSpec, node: str) -> PodSpec:
    return replace(spec, required_nodes=(NodeTerm(EVERYTHING, match_labels({"metadata.name": node})),))


def new_pod_like(snapshot: Snapshot, admission: Admission, old: Pod) -> Pod:
    """What its owner would create now. A daemon keeps to its node, and so does a pod whose template names one."""
    new, template = admission.replacement(old), snapshot.template_of(old)
    if node := old.node if old.owner_kind == "DaemonSet" else template and template.node_name:
        new.spec = pinned(new.spec, node)
    return new


def ordinal(pod: Pod) -> tuple[int, str]:
    """Sorts the pods of a StatefulSet by their numbers."""
    return len(pod.name), pod.name
