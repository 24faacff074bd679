"""DefaultPreemption: which less important pods would the scheduler remove, for a pod that fits nowhere?"""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import Column
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..scheduler.model import Scheduler

_ABOVE_ALL = 2**31


class Candidate(NamedTuple):
    """A node that would take a pod once the victims are gone."""

    node: str
    victims: list[Pod]  # the most important first
    violations: int  # how many of them a disruption budget would have kept

    def harm(self) -> tuple[float, ...]:
        """The scheduler chooses the node for which this is least."""
        first, priorities = self.victims[0], sum(pod.spec.priority + _ABOVE_ALL for pod in self.victims)
        return self.violations, first.spec.priority, priorities, len(self.victims), -(first.started or 0)


class Preemption:
    """A model of the scheduler's DefaultPreemption plugin."""

    def __init__(self, snapshot: Snapshot, scheduler: Scheduler) -> None:
        self._snapshot = snapshot
        self._scheduler = scheduler
        self._lowliness = Column(snapshot.nodes, _lowliness)

    def candidates(self, pod: Pod, most: int) -> list[Candidate]:
        """The best of the first `most` nodes where preemption would help. There are several if they are equal."""
        named = self._snapshot.priority_classes.get(pod.spec.priority_class)
        if not (named or pod.spec).preempts:
            return []
        nodes = self._lowliness.at_least(_ABOVE_ALL - pod.spec.priority + 1)
        nodes &= nodes and self._scheduler.within_reach(pod)
        found = list(islice(filter(None, (self._on(node, pod) for node in self._snapshot.nodes.among(nodes))), most))
        least = min(map(Candidate.harm, found), default=None)
        return [candidate for candidate in found if candidate.harm() == least]

    def _on(self, node: Node, pod: Pod) -> Candidate | None:
        """All the less important pods are taken off the node, and then each that leaves room is put back."""
        snapshot, feasible = self._snapshot, self._scheduler.feasible
        lower = sorted((p for p in node.pods.values() if p.spec.priority < pod.spec.priority), key=_importance)
        for name, amount in pod.spec.requests.items():
            freed = sum(other.spec.requests.get(name, 0) for other in lower)
            if node.requested.get(name, 0) - freed + amount > node.allocatable.get(name, 0):
                return None
        guarded, victims = self._beyond_budgets(lower), []
        with snapshot.transaction():
            for other in lower:
                snapshot.drop(other)
            if not feasible(pod) & node.bit:
                return None
            for other in sorted(lower, key=lambda other: other not in guarded):
                snapshot.put(other)
                if not feasible(pod) & node.bit:
                    snapshot.drop(other)
                    victims.append(other)
        return Candidate(node.name, sorted(victims, key=_importance), len(guarded.intersection(victims)))

    def _beyond_budgets(self, pods: list[Pod]) -> set[Pod]:
        spent: Counter[tuple[str, str]] = Counter()
        beyond = set()
        for pod in pods:
            for budget in self._snapshot.budgets_of(pod):
                spent[budget.key] += 1
                if spent[budget.key] > budget.allowed:
                    beyond.add(pod)
        return beyond


def _importance(pod: Pod) -> tuple[int, float]:
    return -pod.spec.priority, pod.started or 0


def _lowliness(node: Node) -> int:
    """The lower the priority of its least important pod, the higher this is."""
    return _ABOVE_ALL - min((pod.spec.priority for pod in node.pods.values()), default=_ABOVE_ALL)
