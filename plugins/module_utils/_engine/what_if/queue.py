"""The scheduler's work on a queue of pods, in one order."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from random import Random

from ..cluster.constraints import HOSTNAME
from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..planning.admission import Admission
from ..scheduler.placer import Placer
from .arrivals import Arrival, Outcome, Stuck, doubt_about, ordinal, replacement_for
from .creation import Creation

# The scheduler weighs up to 100 nodes for each preemption. In a long queue we weigh fewer, and this many in all.
_CANDIDATES, _ALL_CANDIDATES = 100, 1000


class _Turns:
    """An ordered StatefulSet creates a pod only when all those before it are Ready."""

    def __init__(self, snapshot: Snapshot, owner: Ref) -> None:
        self._snapshot = snapshot
        self.missing: set[Pod] = set()  # its pods in the queue that have no node yet
        # Heaps, in which the id only breaks ties. A pod that has come up stays in the first until it is on top.
        self._down = [(ordinal(pod), id(pod), pod) for pod in snapshot.siblings(owner) if pod.active and not pod.ready]
        heapify(self._down)
        self._parked: list[tuple[tuple[int, str], int, Arrival]] = []

    def enter(self, pod: Pod) -> None:
        self.missing.add(pod)
        heappush(self._down, (ordinal(pod), id(pod), pod))

    def before(self, pod: Pod) -> Pod | None:
        """The pod for which this one, which is missing, has to wait."""
        while (first := self._down[0][2]) not in self.missing and self._snapshot.pods.get(first.uid) is not first:
            heappop(self._down)
        return first if ordinal(first) < ordinal(pod) else None

    def park(self, arrival: Arrival) -> None:
        heappush(self._parked, (ordinal(arrival.pod), id(arrival), arrival))

    def release(self) -> Iterator[Arrival]:
        """The parked pods whose turn has come."""
        while self._parked and not self.before(self._parked[0][2].pod):
            yield heappop(self._parked)[2]

    @property
    def parked(self) -> list[Arrival]:
        return [arrival for _, _, arrival in sorted(self._parked)]


class Queue:
    """Books pods in the snapshot as the scheduler would bind them. `chance` decides between equal nodes.

    Without `chance`, nodes are not scored, and a pod takes the first that passes the filters.
    """

    def __init__(self, placer: Placer, admission: Admission, creation: Creation, chance: Random | None) -> None:
        self._placer, self._snapshot, self._scheduler = placer, placer.snapshot, placer.scheduler
        self._admission = admission
        self._creation = creation
        self._chance = chance
        self._outcome = Outcome()
        self._doubts: dict[Arrival, str] = {}
        self._turns: dict[Ref, _Turns] = {}  # by ordered StatefulSet
        self._created: set[Arrival] = set()  # their pods whose turn has come, even if a predecessor is lost later
        self._parked = 0

    def work_through(self, gone: Sequence[Pod], arrivals: Sequence[Arrival]) -> Outcome:
        """Pods are taken as they come. Those that fail are tried again, by priority, as long as others are bound."""
        pending = self._snapshot.pending
        exist = [arrival for arrival in arrivals if arrival.pod.uid in pending]
        created = self._creation.admit(gone, [arrival for arrival in arrivals if arrival.pod.uid not in pending])
        # The scheduler may take a pod that is Pending at any point among the new ones.
        places = {arrival: place for place, arrival in enumerate(arrivals)}
        waiting = sorted(map(self._enter, [*exist, *created]), key=lambda arrival: places.get(arrival, -1))
        bound = -1
        while waiting and bound < len(self._outcome.placed):
            bound = len(self._outcome.placed)
            waiting = sorted([*self._round(waiting), *self._release()], key=lambda arrival: -arrival.pod.spec.priority)
        self._conclude([*waiting, *(arrival for turns in self._turns.values() for arrival in turns.parked)])
        return self._outcome

    def _enter(self, arrival: Arrival) -> Arrival:
        if (owner := self._snapshot.controller_of(arrival.pod)) and owner.ordered:
            if owner.ref not in self._turns:
                self._turns[owner.ref] = _Turns(self._snapshot, owner.ref)
            self._turns[owner.ref].enter(arrival.pod)
        if doubt := doubt_about(self._snapshot, self._scheduler, arrival.pod):
            self._doubts[arrival] = doubt
        return arrival

    def _round(self, arrivals: list[Arrival]) -> list[Arrival]:
        """Returns the pods that failed, and the replacements of those that were preempted."""
        placer, chance = self._placer, self._chance
        left, hopeless = [], set()
        most = min(max(_ALL_CANDIDATES // (len(arrivals) + self._parked), 1), _CANDIDATES)
        for arrival in arrivals:
            pod = arrival.pod
            if pod.owner and self._predecessor(arrival):
                self._turns[pod.owner.ref].park(arrival)
                self._parked += 1
            elif pod.spec.gated or _signature(pod) in hopeless:
                left.append(arrival)
            elif feasible := self._scheduler.feasible(pod):
                node = placer.best(pod, feasible, chance) if chance else placer.first(pod, feasible)
                self._bind(arrival, node, self._choices(pod, feasible))
            elif candidates := placer.preemption.candidates(pod, most):
                node, victims, _ = chance.choice(candidates) if chance else candidates[0]
                left += self._preempt(victims, pod)
                self._bind(arrival, node, 1)
            else:
                hopeless.add(_signature(pod))
                left.append(arrival)
        return left

    def _release(self) -> list[Arrival]:
        released = [arrival for turns in self._turns.values() for arrival in turns.release()]
        self._parked -= len(released)
        self._created.update(released)
        return released

    def _choices(self, pod: Pod, feasible: NodeSet) -> int:
        """In another order, a spread could have left it any one of its zones, so the one with least room counts."""
        keys = [rule.topology_key for rule in pod.spec.spread if rule.hard and rule.topology_key != HOSTNAME]
        if not keys:
            return feasible.bit_count()
        scheduler = self._scheduler
        room, wanted = scheduler.with_room(pod.spec, scheduler.within_reach(pod)), scheduler.filters.affinity(pod.spec)
        zones = (zone for key in keys for zone in self._snapshot.nodes.domains(key).values() if zone & wanted)
        return max(min(nodes.bit_count() for nodes in (feasible, *(zone & room for zone in zones))), 1)

    def _bind(self, arrival: Arrival, node: Node, choices: int) -> None:
        pod, outcome = arrival.pod, self._outcome
        # A pod that was bound a moment ago may have taken one of its claims.
        if pod.claims and (doubt := self._scheduler.doubt(pod)):
            self._doubts[arrival] = doubt
        self._placer.book(pod, node)
        outcome.placed[arrival] = node.name
        outcome.narrowest = min(outcome.narrowest or choices, choices)
        if pod.owner and pod.owner.ref in self._turns:
            self._turns[pod.owner.ref].missing.discard(pod)

    def _preempt(self, victims: list[Pod], pod: Pod) -> list[Arrival]:
        """Returns the pods that are created in their place."""
        wanted = []
        for victim in victims:
            self._snapshot.drop(victim)
            self._outcome.victims[victim] = pod
            if new := replacement_for(self._snapshot, self._admission, victim):
                if flaw := self._admission.flaw(victim, new.pod):
                    self._outcome.not_created.append(Stuck(new, flaw))
                else:
                    wanted.append(new)
        return list(map(self._enter, self._creation.admit(victims, wanted)))

    def _predecessor(self, arrival: Arrival) -> Pod | None:
        pod = arrival.pod
        if arrival.already_pending or arrival in self._created or not pod.owner or pod.owner.ref not in self._turns:
            return None
        if first := self._turns[pod.owner.ref].before(pod):
            return first
        self._created.add(arrival)
        return None

    def _conclude(self, waiting: list[Arrival]) -> None:
        outcome, scheduler, nodes = self._outcome, self._scheduler, self._snapshot.nodes
        reasons: dict[Hashable, tuple[str, bool]] = {}
        for arrival in waiting:
            pod = arrival.pod
            if (signature := _signature(pod)) not in reasons:
                faults = scheduler.explain(pod, nodes.all) if nodes.all else "no node is left"
                reasons[signature] = (
                    self._doubts[arrival] if pod.spec.gated else faults,
                    not scheduler.suited(pod),
                )
            reason, tied = reasons[signature]
            if before := self._predecessor(arrival):
                tied |= not scheduler.suited(before)
                outcome.not_created.append(Stuck(arrival, f"its StatefulSet waits until {before.name} is Ready", tied))
            else:
                outcome.unschedulable.append(Stuck(arrival, reason, tied))
        outcome.over_quota, outcome.shares_a_quota = self._creation.refused, self._creation.is_contested
        outcome.not_created += outcome.over_quota
        outcome.uncertain = [Stuck(a, doubt) for a, doubt in self._doubts.items() if a in outcome.placed]


def _signature(pod: Pod) -> Hashable:
    """The scheduler gives the same answer for pods that share this."""
    return pod.owner or pod.uid, pod.spec, pod.claims
