"""Workloads at other replica counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.workload import Controller
from ..errors import InputError
from ..scheduler.faults import FaultKind
from ..strategies.low_node_load import cost
from .arrivals import Arrival, Stuck, doubt_about, model_pod, new_pod_like, ordinal
from .simulation import Simulation

SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
# Room for further replicas is counted up to this many.
MOST_ROOM = 1000
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


class Headroom(NamedTuple):
    """How many further replicas would fit without preemption, and what would then have run out."""

    replicas: int
    runs_out: str | None  # None if there is room for MOST_ROOM
    doubt: str | None = None  # why there may be less


def is_top(snapshot: Snapshot, controller: Controller) -> bool:
    """Whether it is a workload, and not the ReplicaSet of one."""
    owner = controller.owner if controller.ref.kind == "ReplicaSet" else None
    return not owner or owner.ref not in snapshot.controllers


def incomplete_workloads(snapshot: Snapshot, removed: Container[str | None]) -> Iterator[Controller]:
    """Those that have yet to create some pods. They may wait for a quota, or for a namesake to terminate.

    A pod on a node that is down terminates only when that node is deleted, so its StatefulSet waits until then.
    """
    down = {node.name for node in snapshot.nodes if not node.ready and node.name not in removed}
    for ref, top in snapshot.controllers.items():
        if top.replicas and not top.deleting and is_top(snapshot, top):
            owners = _makers(snapshot, top)
            pods = [pod for owner in owners for pod in snapshot.siblings(owner.ref)]
            hangs = ref.kind == "StatefulSet" and any(pod.terminating and pod.node in down for pod in pods)
            is_known = any(owner.template for owner in owners if owner.replicas)
            if sum(pod.active for pod in pods) < top.replicas and is_known and not hangs:
                yield top


def _makers(snapshot: Snapshot, top: Controller) -> list[Controller]:
    """The direct owners of its pods."""
    workload = snapshot.workload_named(top.ref) if top.ref.kind == "Deployment" else None
    below = workload.controllers if workload else []
    return below if any(owner.replicas for owner in below) else [top]


class Scaling:
    """One workload, as its controller would bring it to a number of replicas."""

    def __init__(self, simulation: Simulation, top: Controller, replicas: int) -> None:
        self.top, self.replicas = top, replicas
        self._snapshot = snapshot = simulation.snapshot
        self._scheduler, self._placer, self._quotas = simulation.scheduler, simulation.placer, simulation.quotas
        self._owners = _makers(snapshot, top)
        if not (model := model_pod(snapshot, max(self._owners, key=lambda owner: owner.replicas or 0), self.pods())):
            raise InputError(f"scale: {top.ref} has no pod and no template to go by.")
        self._model, new = model, new_pod_like(snapshot, simulation.admission, model)
        self._flaw = simulation.admission.flaw(model, new)
        self._new = replace(new, phase="Pending", ready=False, replaces=None)

    def pods(self) -> list[Pod]:
        return [pod for owner in self._owners for pod in self._snapshot.siblings(owner.ref) if pod.active]

    def apply(self, removed: Container[str | None]) -> tuple[list[Arrival], list[Stuck]]:
        """Drops the surplus, first on the removed nodes. Returns the pods to create, and those that are refused."""
        snapshot, pods = self._snapshot, self.pods()
        for pod in self._in_order_of_removal(pods, removed)[: max(len(pods) - self.replicas, 0)]:
            snapshot.drop(pod)
        for budget in snapshot.budgets_of(self._model):
            snapshot.put(replace(budget, expected=0))  # its status counts the replicas of today
        if len(self._owners) == 1:
            for owner in (self.top, *self._owners):
                snapshot.put(replace(owner, replicas=self.replicas))
        further = enumerate(islice(self.further_pods(), max(self.replicas - len(pods), 0)), len(pods))
        wanted = [Arrival(pod, overdue=number < (self.top.replicas or 0)) for number, pod in further]
        return ([], [Stuck(arrival, self._flaw) for arrival in wanted]) if self._flaw else (wanted, [])

    def headroom(self) -> Headroom:
        if self._flaw:
            return Headroom(0, "admission")
        # An ordered StatefulSet creates no pod behind one that waits.
        if self.top.ordered and (waiting := next((pod for pod in self.pods() if not pod.node), None)):
            return Headroom(0, self._commonest_fault(waiting))
        doubt = None
        with self._snapshot.transaction():
            for number, pod in enumerate(islice(self.further_pods(), MOST_ROOM)):
                if not (feasible := self._scheduler.feasible(pod)):
                    return Headroom(number, self._commonest_fault(pod), doubt)
                if not self._quotas.has_room_for_extra(pod):
                    return Headroom(number, "quota", doubt)
                doubt = doubt or doubt_about(self._snapshot, self._scheduler, pod)
                self._placer.book(pod, self._placer.first(pod, feasible))
        return Headroom(MOST_ROOM, None, doubt)

    def further_pods(self) -> Iterator[Pod]:
        """Those of a StatefulSet are numbered, and have claims of their own."""
        taken, own = {pod.name for pod in self.pods()}, f"-{self._model.name}"
        numbered = self.top.ref.kind == "StatefulSet"
        for number in count(0 if numbered else 1):
            if (name := f"{self.top.ref.name}-{'' if numbered else 'new-'}{number}") not in taken:
                claims = (
                    f"{c.removesuffix(own)}-{name}" if numbered and c.endswith(own) else c for c in self._new.claims
                )
                uid = f"{self.top.ref.namespace}/{self.top.ref}/{name}"
                yield replace(self._new, uid=uid, name=name, claims=tuple(claims))

    def _in_order_of_removal(self, pods: list[Pod], removed: Container[str | None]) -> list[Pod]:
        if self.top.ref.kind == "StatefulSet":
            return sorted(pods, key=ordinal, reverse=True)
        crowd = Counter(pod.node for pod in pods)
        return sorted(
            pods,
            key=lambda pod: (
                pod.node is not None and pod.node not in removed,
                pod.ready,
                cost(pod, _DELETION_COST),
                -crowd[pod.node],
                -(pod.created or 0),
            ),
        )

    def _commonest_fault(self, pod: Pod) -> str:
        """The filter that most of the nodes fail, of those that could take such a pod if they were empty."""
        nodes = self._scheduler.within_reach(pod) or self._snapshot.nodes.all
        fault, _ = max(self._scheduler.checks(pod), key=lambda check: (nodes & ~check[1]).bit_count())
        return fault.subject if fault.kind is FaultKind.RESOURCE else f"nodes: all that are left are {fault}"
