"""The pods that a change hands to the scheduler, and what becomes of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..cluster.constraints import HOSTNAME, NodeTerm
from ..cluster.pod import Owner, Pod, Ref
from ..cluster.scope import Scope
from ..cluster.selectors import EVERYTHING, match_labels
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.workload import Controller
from ..planning.admission import Admission
from ..rules.operators import is_guarded, migrates
from ..scheduler.model import Scheduler
from .shortfalls import Shortfall


class Arrival(NamedTuple):
    """A pod that needs a node."""

    pod: Pod
    from_node: str | None = None  # where the pod was that it replaces
    already_pending: bool = False
    overdue: bool = False  # its owner lacks it today


def ends_with_its_node(snapshot: Snapshot, pod: Pod) -> bool:
    """Beside daemons and static pods, an agent that an operator starts for one node, such as Longhorn's."""
    if pod.belongs_to_node:
        return True
    return pod.spec.runs_once and bool(pod.spec.written_host_paths) and is_guarded(snapshot, pod) and not migrates(pod)


def waiting_daemons(snapshot: Snapshot, node: str) -> list[Pod]:
    """The Pending pods that DaemonSets have made for this node."""
    daemons = (pod for pod in snapshot.pending.values() if pod.is_daemon)
    return [
        pod
        for pod in daemons
        if any(r.operator == "In" and node in r.values for t in pod.spec.required_nodes for r in t.fields.requirements)
    ]


def replacement_for(snapshot: Snapshot, admission: Admission, old: Pod) -> Arrival | None:
    """What its owner creates when the pod is lost, under the old pod's name. None if nothing would replace it."""
    owner = snapshot.controller_of(old)
    if old.static or snapshot.is_orphan(old) or (owner and owner.deleting):
        return None
    new = new_pod_like(snapshot, admission, old)
    new.name = old.original.name
    return Arrival(new, old.node)


def doubt_about(snapshot: Snapshot, scheduler: Scheduler, pod: Pod) -> str | None:
    """Why we cannot tell whether a pod will run. Of the causes for which its owner is refused, we know only quotas."""
    owner = None if pod.uid in snapshot.pending else snapshot.controller_of(pod)
    if owner and (why := owner.create_failure) and not ("exceeded quota" in why and "ResourceQuota" in snapshot.kinds):
        return f"{owner.ref} could not create its latest pod: {why}"
    return scheduler.doubt(pod)


def pinned(spec: PodSpec, node: str) -> PodSpec:
    return replace(spec, required_nodes=(NodeTerm(EVERYTHING, match_labels({"metadata.name": node})),))


def new_pod_like(snapshot: Snapshot, admission: Admission, old: Pod) -> Pod:
    """What its owner would create now. A daemon keeps to its node, and so does a pod whose template names one."""
    new, template = admission.replacement(old), snapshot.template_of(old)
    if node := old.node if old.is_daemon else template and template.node_name:
        new.spec = pinned(new.spec, node)
    return new


def model_pod(snapshot: Snapshot, owner: Controller, pods: Sequence[Pod]) -> Pod | None:
    """The newest pod shows what admission adds to the template. Without pods, the template has to do."""
    if pods or not (template := owner.template):
        return max(pods, key=lambda pod: pod.created or 0, default=None)
    named, ref = snapshot.priority_classes.get(template.spec.priority_class), owner.ref
    spec = replace(template.spec, priority=named.value) if named else template.spec
    return Pod(owner.uid, ref.namespace, ref.name, template.labels, {}, Owner(ref, owner.uid), spec, template.claims)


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
    over_quota: list[Stuck] = field(default_factory=list)  # those of `not_created` that wait for room in a quota
    shares_a_quota: bool = False  # pods of several owners wanted room in a quota that was too small for all
    # How many pods were unschedulable and how many were not created, in each order that was tried.
    counts: list[tuple[int, int]] = field(default_factory=list)

    def refuse(self, pods: list[Stuck], scope: Scope) -> None:
        """Adds pods that are created in no order."""
        self.not_created += pods
        more = sum(scope.has_pod(stuck.arrival.pod) for stuck in pods)
        self.counts = [(waiting, missing + more) for waiting, missing in self.counts]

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
    def homeless(self) -> list[Stuck]:
        """The pods that lack a place although they are not tied to lost nodes, and are not missing today."""
        return [s for s in self.stuck if not (s.tied or s.arrival.already_pending or s.arrival.overdue)]

    @property
    def survived(self) -> bool:
        return not self.homeless and not self.shortfalls and all(outage.recovers for outage in self.outages)

    @property
    def order_matters(self) -> bool:
        """It does not if every pod could choose from more nodes than all the others together could fill.

        By affinity, though, one pod can close a whole zone to another.
        """
        contested = bool(self.victims) or any(not stuck.tied for stuck in self.unschedulable)
        contested |= len(self.placed) > 1 and any(_reaches_far(arrival.pod) for arrival in self.placed)
        return self.shares_a_quota or (self.narrowest is not None and (contested or self.narrowest < len(self.placed)))


def _reaches_far(pod: Pod) -> bool:
    return bool(pod.spec.affinity) or any(term.topology_key != HOSTNAME for term in pod.spec.anti_affinity)
