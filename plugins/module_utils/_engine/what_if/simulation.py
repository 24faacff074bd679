"""Lets the cluster react to a change, in several of the orders in which the scheduler might take the pods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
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
from ..rules.groups import Groups
from ..rules.operators import answers_for
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer, precedence
from ..scheduler.profile import Profiles
from .arrivals import Arrival, Outage, Outcome, Stuck, ends_with_its_node, ordinal, replacement_for
from .creation import Creation
from .queue import Queue
from .shortfalls import Shortfalls

_MOST_ORDERS = 100
ENOUGH_ORDERS = 24  # an answer that rests on fewer says so
# Further orders are tried until this many pods have been placed for one question.
_PLACEMENTS = 3000


class Baseline(NamedTuple):
    """What is counted once, before any nodes are lost."""

    ready: Counter[Ref]  # the pods that work, of each workload that can be down
    quota_use: QuotaUse
    shortfalls: Shortfalls


class Simulation:
    """The scheduler and the controllers of a snapshot."""

    def __init__(self, snapshot: Snapshot, profiles: Profiles) -> None:
        self.snapshot = snapshot
        self.scheduler = Scheduler(snapshot, profiles)
        self.admission = Admission(snapshot)
        self.placer = Placer(snapshot, self.scheduler)
        self.quotas = Quotas(snapshot)
        self._backlog: dict[str, list[Arrival]] = {}  # by namespace, the pods that wait for room in a quota
        self._gone: list[Pod] = []  # the real pods that we take to be gone
        self._missing: set[str] = set()  # the uids of the replicas that are missing today, or of those they replace
        # Those, and the pods that are broken. They need a place, but nothing shows that they would work there.
        self._unproven = {pod.uid for pod in snapshot.pods.values() if self._is_broken(pod)}

    def _is_broken(self, pod: Pod) -> bool:
        """By a fault of its own, which a replacement would have too."""
        return (
            pod.is_broken(self.snapshot.now) and pod.active and bool(pod.node) and self.snapshot.nodes[pod.node].ready
        )

    def baseline(self) -> Baseline:
        placed = (pod for node in self.snapshot.nodes for pod in node.pods.values())
        ready = self._count_ready(self._proven(placed))
        return Baseline(ready, self.quotas.use(), Shortfalls(self.snapshot, self._unproven))

    def take_as_gone(self, pods: Iterable[Pod]) -> None:
        for pod in list(pods):
            self._gone.append(pod)
            self.snapshot.drop(pod)

    def give_up_on(self, nodes: Iterable[Node], scaled: Container[Ref]) -> tuple[list[Arrival], list[Stuck]]:
        """For nodes that are down. Returns the replacements of their pods, and those that are not created.

        A StatefulSet waits for its pod to end, which nothing confirms until the node is back or deleted.
        """
        snapshot, names = self.snapshot, {node.name for node in nodes}
        leaving = (p for p in self._gone if p.node in names and p.owner_kind == "StatefulSet" and not p.finished)
        pods = [p for p in leaving if (own := snapshot.workload(p)).ref not in scaled and own.active < own.replicas]
        pods += (p for name in sorted(names) for p in snapshot.nodes[name].pods.values())
        wanted, refused = self._replace([pod for pod in pods if not ends_with_its_node(snapshot, pod)])
        for old in [old for old in wanted if old.owner_kind == "StatefulSet"]:
            refused.append(Stuck(wanted.pop(old), f"its StatefulSet waits until {old.node} is Ready or deleted"))
        self.take_as_gone(wanted)
        for pod in pods:
            if pod.ready and pod.uid in snapshot.pods:
                snapshot.put(replace(pod, ready=False))
        return (
            [arrival._replace(overdue=True) for arrival in wanted.values()],
            [stuck._replace(arrival=stuck.arrival._replace(overdue=True)) for stuck in refused],
        )

    @property
    def is_ahead(self) -> bool:
        """Whether it takes pods to be gone, or to be created, that are not so today."""
        return bool(self._gone or self._missing)

    def missing_today(self) -> list[Pod]:
        return [pod for pod in self.snapshot.pods.values() if pod.original.uid in self._missing]

    @contextmanager
    def as_today(self) -> Iterator[None]:
        """The pods that are on their way out are back, and the missing replicas are missing, as a drain finds them."""
        snapshot = self.snapshot
        with snapshot.transaction():
            for pod in self.missing_today():
                snapshot.drop(pod)
            for pod in self._gone:
                if pod.node and pod.node in snapshot.nodes:
                    snapshot.put(pod)
            yield

    def remove(self, nodes: Iterable[Node]) -> None:
        """Deletes the nodes and their pods."""
        for node in list(nodes):
            pods = list(node.pods.values())
            self.snapshot.drop(node)
            for pod in pods:
                self.snapshot.drop(pod)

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
        missing = {arrival.pod.original.uid for arrival in others if arrival.overdue}
        self._missing |= missing
        self._unproven |= missing
        there = [pod for node in snapshot.nodes.among(nodes) for pod in node.pods.values()]
        leaving = [pod for pod in there if not ends_with_its_node(snapshot, pod)]
        writers = [pod for pod in leaving if not pod.spec.runs_once and host_path_losses(snapshot, pod)]
        with snapshot.transaction():
            self.remove(snapshot.nodes.among(nodes))
            wanted, refused = self._replace(leaving)
            # Small pods first is the order that most often leaves a large one without room.
            arrivals = sorted([*others, *wanted.values()], key=lambda a: (precedence(a.pod), ordinal(a.pod)))
            attempt = partial(self._try, before, there)
            outcome = None if with_nodes or len(arrivals) > len(snapshot.nodes) else attempt(arrivals, None)
            if not outcome or outcome.order_matters:
                outcome = _typical(list(_in_many_orders(attempt, arrivals, placements)), scope)
        outcome.refuse(refused, scope)
        outcome.without_data = [wanted[old].pod for old in writers if wanted.get(old) in outcome.placed]
        # A pod that is placed and then preempted was never counted as Ready.
        placed = {arrival.pod.uid for arrival in outcome.placed}
        lost = [*leaving, *(pod for pod in outcome.victims if pod.uid not in placed)]
        outcome.outages = self._outages(lost, before.ready, outcome.back)
        lost += (pod for pod in there if pod.belongs_to_node)
        outcome.shortfalls = before.shortfalls.after(nodes, lost, self._proven(outcome.back))
        return outcome

    def enact(self, nodes: NodeSet, outcome: Outcome) -> None:
        """Leaves the snapshot as the loss of the nodes, with this outcome, would leave the cluster."""
        self.remove(self.snapshot.nodes.among(nodes))
        for arrival, node in outcome.placed.items():
            self.placer.book(arrival.pod, self.snapshot.nodes[node])
        for victim in outcome.victims:
            self.snapshot.drop(victim)
        for stuck in outcome.unschedulable:
            self.snapshot.put(replace(stuck.arrival.pod, phase="Pending", ready=False))
        for stuck in outcome.over_quota:
            self._backlog.setdefault(stuck.arrival.pod.namespace, []).append(Arrival(stuck.arrival.pod, overdue=True))

    def _replace(self, lost: Sequence[Pod]) -> tuple[dict[Pod, Arrival], list[Stuck]]:
        """The replacements by their old pods, and those that admission refuses however much room the quotas have."""
        wanted, refused = {}, []
        for old in lost:
            if not (arrival := replacement_for(self.snapshot, self.admission, old)):
                continue
            if flaw := self.admission.flaw(old, arrival.pod):
                refused.append(Stuck(arrival, flaw))
            else:
                wanted[old] = arrival
        return wanted, refused

    def _try(self, before: Baseline, gone: list[Pod], arrivals: list[Arrival], chance: Random | None) -> Outcome:
        creation = Creation(self.quotas, before.quota_use, self._backlog)
        with self.snapshot.transaction():
            return Queue(self.placer, self.admission, creation, chance).work_through(gone, arrivals)

    def _count_ready(self, pods: Iterable[Pod]) -> Counter[Ref]:
        serving = (pod for pod in pods if pod.serving and not pod.spec.runs_once and not pod.belongs_to_node)
        return Counter(map(self.snapshot.workload_ref, serving))

    def _proven(self, pods: Iterable[Pod]) -> Iterator[Pod]:
        return (pod for pod in pods if pod.original.uid not in self._unproven)

    def _outages(self, lost: list[Pod], ready: Counter[Ref], back: list[Pod]) -> list[Outage]:
        """A workload with no pod that works today has only its other pods to come back with."""
        workload = self.snapshot.workload_ref
        working = self._count_ready(self._proven(lost))
        recovering = {*map(workload, self._proven(back)), *(ref for ref in map(workload, back) if not ready[ref])}
        down = {workload(pod): pod for pod in lost}
        outages = [
            Outage(ref, working[ref] or pods, ref in recovering)
            for ref, pods in self._count_ready(lost).items()
            if working[ref] >= ready[ref] and not self._is_one_of_many(down[ref])
        ]
        return sorted(outages, key=lambda outage: (outage.recovers, -outage.pods, outage.workload))

    def _is_one_of_many(self, pod: Pod) -> bool:
        """An operator may give each member a workload of its own, as Rook does. Their budget then speaks for them."""
        snapshot = self.snapshot
        if snapshot.workload(pod).replicas > 1 or not answers_for(snapshot, pod):
            return False
        budgets = map(Groups(snapshot).of_budget, snapshot.budgets_of(pod))
        return any(group.size > 1 and group.needs for group in budgets)


def _in_many_orders(
    attempt: Callable[[list[Arrival], Random], Outcome], arrivals: list[Arrival], placements: int
) -> Iterator[Outcome]:
    """The scheduler binds pods faster than their owners create them, so priority does not decide who is first."""
    chance = Random(0)
    yield (first := attempt(arrivals, chance))
    if first.order_matters and arrivals:
        for number in range(1, min(placements // len(arrivals), _MOST_ORDERS)):
            yield attempt(chance.sample(arrivals, len(arrivals)) if number > 1 else arrivals[::-1], chance)


def _typical(outcomes: list[Outcome], scope: Scope) -> Outcome:
    """Of the orders that end worst for the pods in scope, one with the commonest numbers of pods that wait."""
    seen = [outcome.within(scope) for outcome in outcomes] if len(outcomes) > 1 else outcomes
    counts = [(len(outcome.unschedulable), len(outcome.not_created)) for outcome in seen]
    severities = list(map(_severity, seen))
    worst = max(severities)
    usual = mode(count for count, severity in zip(counts, severities, strict=True) if severity == worst)
    chosen = outcomes[list(zip(counts, severities, strict=True)).index((usual, worst))]
    chosen.counts = counts
    return chosen


def _severity(outcome: Outcome) -> tuple[bool, ...]:
    """A pod that is tied, or is missing today, must not hide the orders in which another pod waits."""
    waiting = [*outcome.unschedulable, *outcome.not_created]
    homeless = set(outcome.homeless).intersection(waiting)
    return bool(homeless), any(not stuck.tied for stuck in waiting), bool(waiting), bool(outcome.uncertain)
