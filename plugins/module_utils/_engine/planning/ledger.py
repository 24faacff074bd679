"""What the moves in flight hold, so that the next move is planned on what is left."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field, fields
from functools import reduce
from heapq import heappop, heappush
from operator import or_

from ..cluster.budget import Budget
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod, Ref
from .moves import Move, Pace


@dataclass(slots=True)
class Ledger:
    """The account of limits, budgets, rate limits and steering taints.

    A move gives back what it has reserved in three steps: its taints when the replacement is bound, its place among
    the moves in flight when it is over, and the rest when it has settled.
    """

    began: float = 0.0  # the time of day
    now: float = 0.0  # seconds since the run began
    closes_at: float = math.inf  # on the same scale: the end of the maintenance window
    wave: int = 1  # that of the next move
    spent: Counter[Hashable] = field(default_factory=Counter)  # the tallies of all the run's moves
    held: Counter[Hashable] = field(default_factory=Counter)  # those of the moves in flight
    in_flight: dict[Move, None] = field(default_factory=dict)
    watched: set[Move] = field(default_factory=set)  # the surges among those whose replacements are Ready
    unbound: dict[Move, NodeSet] = field(default_factory=dict)  # with the node that each is to land on
    unsettled: dict[Move, Pod | None] = field(default_factory=dict)  # with the replacement of each
    _unsettled_of: dict[Ref, tuple[Move, ...]] = field(default_factory=dict)  # by workload
    _in_background: dict[Move, None] = field(default_factory=dict)
    # The nodes that have our taint now. It may stay for a moment after its move, since the next often needs it too.
    tainted: NodeSet = 0
    cannot_steer: str | None = None  # the reason
    # Each ("namespace", name) and ("node", name) where a move of this run has succeeded.
    proven: set[tuple[str, str | None]] = field(default_factory=set)
    _destinations: dict[Move, NodeSet] = field(default_factory=dict)  # of moves in flight to nodes that are not
    _allowed: dict[tuple[str, str], int] = field(default_factory=dict)  # by each budget, before our moves
    _drawing: Counter[tuple[str, str]] = field(default_factory=Counter)  # the unsettled moves under each budget
    _full_at: dict[Pace, float] = field(default_factory=dict)  # when each rate limit has all its tokens again
    # By uid, the pods that were Ready but not yet available: how each looked, and when it will be if it stays so.
    _young: dict[str, tuple[Pod, float]] = field(default_factory=dict)
    _available_at: list[float] = field(default_factory=list)  # a heap of those times

    def copy(self) -> Ledger:
        return Ledger(*(copy(getattr(self, each.name)) for each in fields(self)))

    def reserve(self, move: Move, destination: NodeSet) -> None:
        if move.budget and not self.draws_on(move.budget):
            self._allowed[move.budget.key] = move.budget.allowed
        if move.budget:
            self._drawing[move.budget.key] += 1
        self.spent.update(move.tallies)
        self.held.update(move.tallies)
        self.in_flight[move], self.unsettled[move] = None, move.new
        self._unsettled_of[move.workload] = (*self.unsettled_of(move.workload), move)
        if move.new:
            self.unbound[move] = destination
        self.heads_for(move, move.placement.node, destination)
        for pace in move.paces:
            self._full_at[pace] = max(self._full_at.get(pace, self.now), self.now) + pace.interval

    def heads_for(self, move: Move, name: str | None, node: NodeSet) -> None:
        if ("node", name) in self.proven:
            self._destinations.pop(move, None)
        else:
            self._destinations[move] = node

    def prove(self, move: Move, name: str | None, node: NodeSet) -> None:
        """Its replacement is available on this node, so more moves may go there and to its namespace at once."""
        self.proven |= {("namespace", move.pod.namespace), ("node", name)}
        self._destinations = {other: rest for other, nodes in self._destinations.items() if (rest := nodes & ~node)}

    def watch(self, move: Move) -> None:
        """A surge's replacement is Ready beside the old pod. That risks no pod, so other moves need not wait for it.

        It proves nothing yet: the next move to its namespace or its node still goes alone.
        """
        self.watched.add(move)
        self._destinations.pop(move, None)

    @property
    def on_trial(self) -> NodeSet:
        """The nodes that have yet to start a pod of ours, and have been sent their one."""
        return reduce(or_, self._destinations.values(), 0)

    def put_off(self, move: Move) -> None:
        """Somebody else removes the pod in their own time, so its replacement is late after all."""
        self._in_background[move] = None

    def unsteer(self, move: Move) -> None:
        self.unbound.pop(move, None)

    def release(self, move: Move) -> None:
        self.unsteer(move)
        if move in self.in_flight:
            del self.in_flight[move]
            self.watched.discard(move)
            self._destinations.pop(move, None)
            self.held.subtract(move.tallies)
            self.wave = max(self.wave, move.wave + 1)

    def settle(self, move: Move) -> None:
        self.release(move)
        if move.budget and move in self.unsettled:
            self._drawing[move.budget.key] -= 1
        self.unsettled.pop(move, None)
        self._unsettled_of[move.workload] = tuple(m for m in self.unsettled_of(move.workload) if m is not move)

    def unsettled_of(self, workload: Ref) -> tuple[Move, ...]:
        return self._unsettled_of.get(workload, ())

    @property
    def steered(self) -> NodeSet:
        """A node keeps its taint for as long as any move counts on it."""
        return reduce(or_, (move.placement.steered for move in self.unbound), 0)

    @property
    def promised(self) -> NodeSet:
        """The nodes that are to take replacements which the scheduler has not seen yet."""
        return reduce(or_, self.unbound.values(), 0)

    @property
    def binding(self) -> bool:
        """Whether a replacement is being scheduled right now. The next move is judged on where it really lands."""
        return any(not move.placement.late and move not in self._in_background for move in self.unbound)

    def allowance(self, budget: Budget) -> int:
        """The budget's status may or may not show our evictions yet."""
        if not self.draws_on(budget):
            return budget.allowed
        drawn = sum(1 for move in self.in_flight if move.budget and move.budget.key == budget.key)
        return min(budget.allowed, self._allowed[budget.key] - drawn)

    def draws_on(self, budget: Budget) -> bool:
        return self._drawing[budget.key] > 0

    def delay(self, paces: Iterable[Pace]) -> float:
        """The seconds until these rate limits allow an eviction."""
        ready = (self._full_at[p] - (p.burst - 1) * p.interval for p in paces if p in self._full_at)
        return self._until(max(ready, default=0))

    @property
    def next_token(self) -> float:
        """The seconds until a rate limit that is spent allows an eviction again. Infinite if none is spent."""
        return min(filter(None, (self.delay([pace]) for pace in self._full_at)), default=math.inf)

    def wait_for(self, pod: Pod, seconds: float) -> float:
        """The seconds until a pod is available, which lacked this many when it was first asked about.

        The run waits for each pod only once, so the answer is infinite if the pod has faltered since.
        """
        if pod.uid not in self._young:
            self._young[pod.uid] = pod, self.now + seconds
            heappush(self._available_at, self.now + seconds)
        then, available_at = self._young[pod.uid]
        if then is not pod and (then.ready_changed, then.restarts) != (pod.ready_changed, pod.restarts):
            return math.inf
        return self._until(available_at)

    def is_young(self, pod: Pod) -> bool:
        """Whether the run has begun to wait until it is available, and that time has not come."""
        return pod.uid in self._young and bool(self._until(self._young[pod.uid][1]))

    @property
    def shortest_wait(self) -> float:
        """The seconds until time alone changes something: a rate limit has a token, or a young pod is available."""
        while self._available_at and not self._until(self._available_at[0]):
            heappop(self._available_at)
        return min([self.next_token, *map(self._until, self._available_at[:1])])

    def _until(self, moment: float) -> float:
        return round(moment - self.now, 6) if moment > self.now else 0

    @property
    def busy(self) -> bool:
        """Whether waiting can change anything."""
        return bool(self.unsettled) or self.shortest_wait < math.inf
