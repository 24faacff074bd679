"""The pods that a change hands to the scheduler, and what becomes of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..cluster.constraints import HOSTNAME, NodeTerm
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.selectors import EVERYTHING, match_labels
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.workload import KNOWN_OWNERS
from ..planning.admission import Admission
from .shortfalls import Shortfall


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


class Stuck(NamedTuple):
    """A pod that does not come to run, or for which we cannot tell."""

    arrival: Arrival
    reason: str
    tied: bool = False  # no node is left that its volumes and node selectors allow, however empty


class Outage(NamedTuple):
    """A workload that loses all its Ready pods at once."""

    workload: Ref
    pods: int
    recovers: bool  # at least one replacement finds a place, and has its data


@dataclass(slots=True)
class Outcome:
    """The end of the scheduler's work on one queue of pods."""

    placed: dict[Arrival, str] = field(default_factory=dict)  # with the node
    unschedulable: list[Stuck] = field(default_factory=list)
    not_created: list[Stuck] = field(default_factory=list)
    uncertain: list[Stuck] = field(default_factory=list)
    victims: dict[Pod, Pod] = field(default_factory=dict)  # each preempted pod, and the pod that takes its room
    outages: list[Outage] = field(default_factory=list)
    shortfalls: list[Shortfall] = field(default_factory=list)
    without_data: list[Pod] = field(default_factory=list)  # have a place, but not what they wrote to a hostPath
    # The fewest nodes that any pod with a place could choose from, or None if no pod has one.
    narrowest: int | None = None
    counts: list[int] = field(default_factory=list)  # of unschedulable pods, in each order that was tried

    def within(self, scope: Scope) -> Outcome:
        """Without the pods and workloads of the namespaces that the scope leaves out."""

        def chosen(pods: list[Stuck]) -> list[Stuck]:
            return [stuck for stuck in pods if scope.has_pod(stuck.arrival.pod)]

        return replace(
            self,
            placed={arrival: node for arrival, node in self.placed.items() if scope.has_pod(arrival.pod)},
            unschedulable=chosen(self.unschedulable),
            not_created=chosen(self.not_created),
            uncertain=chosen(self.uncertain),
            victims={victim: pod for victim, pod in self.victims.items() if scope.has_pod(victim)},
            outages=[outage for outage in self.outages if scope.has_namespace(outage.workload.namespace)],
            shortfalls=[s for s in self.shortfalls if s.vital or (s.group and scope.has_namespace(s.group.namespace))],
            without_data=list(filter(scope.has_pod, self.without_data)),
        )

    @property
    def back(self) -> list[Pod]:
        """The new pods that keep their place, and can do the work of those that they replace."""
        useless = {pod.uid for pod in (*self.victims, *self.without_data)}
        return [arrival.pod for arrival in self.placed if arrival.pod.uid not in useless]

    @property
    def stuck(self) -> list[Stuck]:
        return [*self.unschedulable, *self.not_created, *self.uncertain]

    @property
    def order_matters(self) -> bool:
        """It does not if every pod could choose from more nodes than all the others together could fill.

        By affinity, though, one pod can close a whole zone to another.
        """
        contested = bool(self.victims) or any(not stuck.tied for stuck in self.unschedulable)
        contested |= len(self.placed) > 1 and any(_reaches_far(arrival.pod) for arrival in self.placed)
        return self.narrowest is not None and (contested or self.narrowest < len(self.placed))


def _reaches_far(pod: Pod) -> bool:
    return bool(pod.spec.affinity) or any(term.topology_key != HOSTNAME for term in pod.spec.anti_affinity)
