"""Puts pods on nodes in a snapshot, as the scheduler would. Every prediction of a landing is made here."""

from __future__ import annotations

from collections.abc import Callable, Container
from random import Random

from ..cluster.node import Node
from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import ASSUMED, Pod
from ..cluster.quantity import CPU, MEMORY
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from .model import Scheduler
from .preemption import Preemption

# Picks one of the feasible nodes for a pod. There is at least one.
Choice = Callable[[Pod, NodeSet], Node]


def queue_order(pod: Pod) -> tuple[float, ...]:
    """The order in which pending pods take room that comes free. Among equals, a small pod is the first to fit."""
    return *precedence(pod), pod.created or 0


def precedence(pod: Pod) -> tuple[int, int, int]:
    """The same without their ages, for pods of which some are yet to be created."""
    return -pod.spec.priority, *pod.size


class Placer:
    """Chooses a node for a pod, and books the pod there. To take that back, work in a transaction of the snapshot."""

    def __init__(self, snapshot: Snapshot, scheduler: Scheduler) -> None:
        self.snapshot = snapshot
        self.scheduler = scheduler
        self.preemption = Preemption(snapshot, scheduler)

    def place(self, pod: Pod, among: NodeSet = ANY, choose: Choice | None = None) -> Node | None:
        """Books it on one of these nodes, by default the best. Returns None if it fits on none without preemption."""
        if not (feasible := self.scheduler.feasible(pod) & among):
            return None
        node = (choose or self.best)(pod, feasible)
        self.book(pod, node)
        return node

    def best(self, pod: Pod, feasible: NodeSet, chance: Random | None = None) -> Node:
        """The node with the highest score. Among equals, `chance` decides, and without it the first is taken."""
        ranking = self.scheduler.rank(pod, feasible)
        if chance:
            return chance.choice(list(self.snapshot.nodes.among(ranking.best(feasible)[1])))
        return ranking.winner(feasible)

    def first(self, pod: Pod, feasible: NodeSet) -> Node:
        """Saves the scoring, where it matters only whether pods fit."""
        return next(self.snapshot.nodes.among(feasible))

    def book(self, pod: Pod, node: Node) -> None:
        """As it will be once it has started."""
        self.snapshot.put(pod.booked(node.name, "Running", ready=True))

    def seat(self, pending: Pod, node: str) -> None:
        """Holds its room for a pod that the scheduler has yet to bind."""
        self.snapshot.put(pending.booked(node, ASSUMED, ready=False))

    def seat_pending(self, except_for: Container[str] = ()) -> dict[Pod, str]:
        """Gives each pending pod the room that it is about to take. Returns them as they were, with their nodes."""
        seated = {}
        hopeless: set[PodSpec] = set()
        for pending in sorted(self._small_enough(), key=lambda pod: (not pod.nominated, queue_order(pod))):
            if pending.spec in hopeless or pending.uid in except_for:
                continue
            node = pending.nominated
            if not node and not self.scheduler.doubt(pod := self.snapshot.as_scheduled(pending)):
                if feasible := self.scheduler.feasible(pod):
                    node = self.best(pod, feasible).name
                elif not pod.claims:
                    hopeless.add(pending.spec)
            if node:
                self.seat(pending, node)
                seated[pending] = node
        return seated

    def _small_enough(self) -> list[Pod]:
        """Pods are seated after every move, so those that are too large for any node's room are ruled out cheaply."""
        pods = list(self.snapshot.pending.values())
        for name in (CPU, MEMORY) if pods else ():
            most = self.scheduler.most_free(name)
            pods = [pod for pod in pods if pod.nominated or pod.spec.requests.get(name, 0) <= most]
        return pods
