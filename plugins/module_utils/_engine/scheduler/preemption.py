"""DefaultPreemption: which less important pods would the scheduler remove, for a pod that fits nowhere?"""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import Column
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from .faults import FaultKind
from .model import Scheduler

_ABOVE_ALL = 2**31


class Candidate(NamedTuple):
    """A node that would take a pod once the victims are gone."""

    node: Node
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

    @cached_property
    def _lowest_priorities(self) -> Column:
        return Column(self._snapshot.nodes, _lowest_priority)

    def _is_allowed(self, pod: Pod) -> bool:
        """By its preemptionPolicy, which admission copies from its PriorityClass."""
        return (self._snapshot.priority_classes.get(pod.spec.priority_class) or pod.spec).preempts

    def is_possible(self, pod: Pod) -> bool:
        """Whether a pod that fits nowhere might preempt others. This is quick, and says yes where it is unsure."""
        if not self._is_allowed(pod):
            return False
        spec, snapshot, nodes = pod.spec, self._snapshot, self._snapshot.nodes
        full = nodes.all
        for fault, passing in self._scheduler.checks(pod):
            full &= full if fault.kind is FaultKind.RESOURCE else passing
        in_the_way = chain(
            (other for node in nodes.among(full) for other in node.pods.values()),
            (other for port in spec.ports for other in snapshot.port_users[port.port].values()),
            (other for other, _ in self._scheduler.affinity.conflicts(pod)),
            (other for c in spec.spread if c.hard for other in snapshot.placed.select(pod.namespace, c.selector)),
        )
        reach = self._scheduler.within_reach(pod)
        return any(other.spec.priority < spec.priority and nodes[other.node].bit & reach for other in in_the_way)

    def candidates(self, pod: Pod, most: int) -> list[Candidate]:
        """The best of the first `most` nodes where preemption would help. There are several if they are equal."""
        if not self._is_allowed(pod):
            return []
        nodes = self._lowest_priorities.at_least(_ABOVE_ALL - pod.spec.priority + 1)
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
        return Candidate(node, sorted(victims, key=_importance), len(guarded.intersection(victims)))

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


def _lowest_priority(node: Node) -> int:
    """Counted from the top, since a Column finds high values: the lower that priority, the higher this is."""
    return _ABOVE_ALL - min((pod.spec.priority for pod in node.pods.values()), default=_ABOVE_ALL)
