"""Lets the cluster react to a change, in several of the orders in which the scheduler might take the pods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from statistics import mode
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..planning.admission import Admission
from ..planning.quotas import Quotas, QuotaUse
from ..rules.data import host_path_losses
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer, precedence
from ..scheduler.profile import Profiles
from .arrivals import Arrival, Outage, Outcome, Stuck, ordinal, replacement_for
from .queue import Queue
from .shortfalls import Shortfalls

_MOST_ORDERS = 100
ENOUGH_ORDERS = 24  # an answer that rests on fewer says so
# Further orders are tried until this many pods have been placed for one question.
_PLACEMENTS = 3000


class Baseline(NamedTuple):
    """What is counted once, before any nodes are lost."""

    ready: Counter[Ref]  # the Ready pods of each workload that can be down
    quota_use: QuotaUse
    shortfalls: Shortfalls


class Simulation:
    """The scheduler and the controllers of a snapshot."""

    def __init__(self, snapshot: Snapshot, profiles: Profiles) -> None:
        self.snapshot = snapshot
        self.scheduler = Scheduler(snapshot, profiles)
        self.admission = Admission(snapshot)
        self.placer = Placer(snapshot, self.scheduler)
        self._quotas = Quotas(snapshot)

    def baseline(self) -> Baseline:
        placed = (pod for node in self.snapshot.nodes for pod in node.pods.values())
        return Baseline(self._count_ready(placed), self._quotas.use(), Shortfalls(self.snapshot))

    def remove(self, nodes: Iterable[Node]) -> list[Pod]:
        """Deletes the nodes and their pods. Returns the pods, but for those that belong to a node."""
        pods: list[Pod] = []
        for node in list(nodes):
            pods += node.pods.values()
            self.snapshot.drop(node)
        for pod in pods:
            self.snapshot.drop(pod)
        return [pod for pod in pods if not pod.belongs_to_node]

    def predict(
        self,
        nodes: NodeSet,
        before: Baseline,
        scope: Scope,
        others: Sequence[Arrival] = (),
        placements: int = _PLACEMENTS,
        *,
        with_nodes: bool = True,
    ) -> Outcome:
        """For the loss of the nodes, and the other arrivals. The snapshot is left as it was.

        Without `with_nodes`, it does not matter where pods land, so nodes are scored only if room is tight.
        """
        snapshot = self.snapshot
        there = [pod for node in snapshot.nodes.among(nodes) for pod in node.pods.values()]
        writers = [pod for pod in there if not pod.spec.runs_once and host_path_losses(snapshot, pod)]
        with snapshot.transaction():
            created, refused = self._replace(self.remove(snapshot.nodes.among(nodes)), before)
            # Small pods first is the order that most often leaves a large one without room.
            arrivals = sorted([*others, *created.values()], key=lambda a: (precedence(a.pod), ordinal(a.pod)))
            outcome = None if with_nodes or len(arrivals) > len(snapshot.nodes) else self._try(arrivals, None)
            if not outcome or outcome.order_matters:
                outcome = _typical(list(self._in_many_orders(arrivals, placements)), scope)
        outcome.not_created += refused
        outcome.without_data = [created[old].pod for old in writers if created.get(old) in outcome.placed]
        # A pod that is placed and then preempted was never counted as Ready.
        placed = {arrival.pod.uid for arrival in outcome.placed}
        lost = [*there, *(pod for pod in outcome.victims if pod.uid not in placed)]
        outcome.outages = self._outages(lost, before.ready, outcome.back)
        outcome.shortfalls = before.shortfalls.after(nodes, lost, outcome.back)
        return outcome

    def enact(self, nodes: NodeSet, outcome: Outcome) -> None:
        """Leaves the snapshot as the loss of the nodes, with this outcome, would leave the cluster."""
        self.remove(self.snapshot.nodes.among(nodes))
        for arrival, node in outcome.placed.items():
            self.placer.book(arrival.pod, self.snapshot.nodes[node])
        for victim in outcome.victims:
            self.snapshot.drop(victim)

    def _replace(self, lost: Sequence[Pod], before: Baseline) -> tuple[dict[Pod, Arrival], list[Stuck]]:
        """The replacements that admission lets in, by their old pods, and those that it refuses."""
        new = {old: arrival for old in lost if (arrival := replacement_for(self.snapshot, self.admission, old))}
        faults = {a.pod: flaw for old, a in new.items() if (flaw := self.admission.flaw(old, a.pod))}
        faults |= self._quotas.refusals(before.quota_use, lost, (a.pod for a in new.values() if a.pod not in faults))
        refused = [Stuck(arrival, faults[arrival.pod]) for arrival in new.values() if arrival.pod in faults]
        return {old: arrival for old, arrival in new.items() if arrival.pod not in faults}, refused

    def _in_many_orders(self, arrivals: list[Arrival], placements: int) -> Iterator[Outcome]:
        """The scheduler binds pods faster than their owners create them, so priority does not decide who is first."""
        chance = Random(0)
        yield (first := self._try(arrivals, chance))
        if first.order_matters:
            for number in range(1, min(placements // len(arrivals), _MOST_ORDERS)):
                yield self._try(chance.sample(arrivals, len(arrivals)) if number > 1 else arrivals[::-1], chance)

    def _try(self, arrivals: list[Arrival], chance: Random | None) -> Outcome:
        with self.snapshot.transaction():
            return Queue(self.placer, self.admission, chance).work_through(arrivals)

    def _count_ready(self, pods: Iterable[Pod]) -> Counter[Ref]:
        serving = (pod for pod in pods if pod.serving and not pod.spec.runs_once and not pod.belongs_to_node)
        return Counter(map(self.snapshot.workload_ref, serving))

    def _outages(self, lost: list[Pod], ready: Counter[Ref], back: list[Pod]) -> list[Outage]:
        gone, recovering = self._count_ready(lost), set(map(self.snapshot.workload_ref, back))
        outages = [Outage(ref, pods, ref in recovering) for ref, pods in gone.items() if pods >= ready[ref]]
        return sorted(outages, key=lambda outage: (outage.recovers, -outage.pods, outage.workload))


def _typical(outcomes: list[Outcome], scope: Scope) -> Outcome:
    """Of the orders that end worst for the pods in scope, one with the commonest number of unschedulable pods."""
    seen = [outcome.within(scope) for outcome in outcomes] if len(outcomes) > 1 else outcomes
    counts, severities = [len(outcome.unschedulable) for outcome in seen], list(map(_severity, seen))
    worst = max(severities)
    usual = mode(count for count, severity in zip(counts, severities, strict=True) if severity == worst)
    chosen = outcomes[list(zip(counts, severities, strict=True)).index((usual, worst))]
    chosen.counts = counts
    return chosen


def _severity(outcome: Outcome) -> tuple[bool, bool, bool]:
    """A tied pod waits in every order, and must not hide the orders in which another pod does."""
    waiting = [*outcome.unschedulable, *outcome.not_created]
    return any(not stuck.tied for stuck in waiting), bool(waiting), bool(outcome.uncertain)
