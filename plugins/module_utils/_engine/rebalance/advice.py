"""Says which options would let a run do more. Each promise comes from a plan made with those options."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import EvenkeelError
from ..planning.look_ahead import simulate
from ..planning.moves import Move
from ..planning.plan import Plan
from ..planning.planner import Planner
from ..policy.model import Amount
from ..policy.tuning import with_evictor
from ..rules.reasons import Reason
from ..strategies.band import Band
from ..strategies.topology_spread import RemovePodsViolatingTopologySpreadConstraint
from ..wording import count
from .balance_summary import BalanceSummary
from .switches import SWITCHES, Options, Price, Switch

# The work is bounded by counts and not by the clock, so that the same cluster always gets the same advice.
_MOST_TRIALS = 16
_PODS_IN_ALL_TRIALS = 40_000  # so a larger cluster gets fewer trials, but always one
_MOVES_IN_ALL_TRIALS = 4_000  # those of the look-ahead included
_MOVES_IN_ONE_TRIAL = 500  # unless the run's own limit is higher
_SENTENCES = 2
_CLEARLY_LESS = 0.9


class _OutOfEffortError(Exception):
    """The advice has taken as much planning as it may."""


@dataclass(frozen=True, slots=True)
class Trial:
    """A plan that was made with some switches, and the imbalance that it leaves."""

    switches: tuple[Switch, ...]
    changes: Options  # the options that differ from the run's
    plan: Plan
    imbalance: float

    @property
    def left(self) -> tuple[int, float]:
        return len(self.plan.unresolved), self.imbalance

    @property
    def leaves_work(self) -> bool:
        return not all(problem.passing for problem in self.plan.unresolved)

    def improves_on(self, other: Trial) -> bool:
        """It leaves fewer problems, or as many with clearly less imbalance."""
        return bool(self.plan.moves) and self.left < (len(other.plan.unresolved), other.imbalance * _CLEARLY_LESS)


class Adviser:
    """Plans on the snapshot as the operator's next run would find it, and leaves it unchanged.

    After a real run, that is the cluster as the run left it. After a dry run, it is the cluster as it was before, and
    `repeated` has the moves that the next run would make in any case.
    """

    def __init__(self, planner: Planner, options: Options, imbalance: float, repeated: list[Move]) -> None:
        self._planner, self._options, self._repeated = planner, options, repeated
        self._run = Trial((), {}, planner.plan, imbalance)
        self._trials: dict[frozenset[Switch], Trial] = {}
        self._most_trials = max(min(_PODS_IN_ALL_TRIALS // (len(planner.snapshot.pods) or 1), _MOST_TRIALS), 1)
        self._moves_left = _MOVES_IN_ALL_TRIALS

    def advice(self) -> list[dict[str, Any]]:
        """A few sentences, each with its options. There is none if no work is left or no switch helps."""
        rows: list[dict[str, Any]] = []
        if self._run.plan.stopped not in (None, "limit") or self._options.get("approved_plan") is not None:
            return rows
        best = self._run
        while best.leaves_work and len(rows) < _SENTENCES and (better := self._improve(best)):
            best = better
            rows.append({"message": self._describe(best), "options": dict(best.changes)})
        return rows

    def _improve(self, start: Trial) -> Trial | None:
        """Of the cheapest switches that help at all, the one that helps most."""
        if start.plan.stopped:
            # No switch helps beyond a limit. That of a trial is as high as it goes.
            return next(self._helpful(start, [()], Price.NONE), None) if start is self._run else None
        for price in Price:
            additions = [(switch,) for switch in self._called_for(start, price)]
            if helpful := list(self._helpful(start, additions, price)):
                return min(helpful, key=lambda trial: (trial.left, len(trial.switches)))
        return None

    def _called_for(self, trial: Trial, price: Price) -> list[Switch]:
        # No pod makes way for the sake of balance, so make_room is not worth a trial there.
        balancing = {s.name for s in self._planner.policy.strategies if s.balances}
        balancing.discard(RemovePodsViolatingTopologySpreadConstraint.name)
        found = {(kept.refusal.reason, kept.strategy) for kept in trial.plan.kept.values()}
        reasons = {
            reason for reason, strategy in found if reason is not Reason.NO_DESTINATION or strategy not in balancing
        }
        named, options = {name for reason in reasons for name in reason.switches}, {**self._options, **trial.changes}
        affordable = (switch for switch in SWITCHES if switch.price <= price and switch.name in named)
        return [switch for switch in affordable if {**options, **switch.apply(options)} != options]

    def _helpful(self, start: Trial, additions: Sequence[tuple[Switch, ...]], price: Price) -> Iterator[Trial]:
        """A pod may be kept for two reasons, the second of which shows only once the first is lifted."""
        trials = [(added, trial) for added in additions if (trial := self._try((*start.switches, *added)))]
        for added, trial in trials:
            if trial.improves_on(start):
                yield trial
            else:
                yield from self._helpful(start, [(*added, switch) for switch in self._called_for(trial, price)], price)

    def _try(self, switches: tuple[Switch, ...]) -> Trial | None:
        key = frozenset(switches)
        if key not in self._trials and len(self._trials) < self._most_trials:
            try:
                self._trials[key] = self._plan_with(switches)
            except (_OutOfEffortError, EvenkeelError):
                self._most_trials = 0
        return self._trials.get(key)

    def _plan_with(self, switches: tuple[Switch, ...]) -> Trial:
        changes: Options = {}
        for switch in switches:
            changes = {**changes, **switch.apply({**self._options, **changes})}
        real, flags = self._planner, {name: value for name, value in changes.items() if name != "evictor"}
        guards = replace(real.guards, max_evictions=Amount(max(real.max_evictions, _MOVES_IN_ONE_TRIAL)), **flags)
        with real.snapshot.transaction():
            planner = real.fresh(with_evictor(real.policy, changes.get("evictor", {})), guards)
            plan = simulate(planner, self._spend)
            imbalance = BalanceSummary(planner, guards.scope, guards.pool_label).balance["imbalance"]
        if len(plan.moves) > real.max_evictions:
            changes = {**changes, "max_evictions": len(plan.moves)}
        return Trial(switches, changes, plan, imbalance)

    def _spend(self) -> None:
        self._moves_left -= 1
        if self._moves_left < 0:
            raise _OutOfEffortError

    def _describe(self, trial: Trial) -> str:
        moves, changes = trial.plan.moves, [f"{name}: {json.dumps(value)}" for name, value in trial.changes.items()]
        more = len(moves) - len(self._repeated)
        pods = count(more, "more pod") if more > 0 else f"a different set of {count(len(moves), 'pod')}"
        moving_anyway = {move.pod.uid for move in self._repeated}
        further = [move for move in moves if move.pod.uid not in moving_anyway]
        costs = [(sum(map(bool, map(switch.pays, further))), switch.cost) for switch in trial.switches]
        down = sum(move.downtime for move in further)
        costs.append((down, "would be interrupted, as a single replica, an only endpoint or a running Job"))
        cost = ", and ".join(f"{count(number, 'pod')} {words}" for number, words in costs if number)
        return (
            f"{'With ' + ' and '.join(changes) if changes else 'In another run'}, {pods} can move"
            f"{'' if down else ' without downtime'}, and {self._outcome(trial)}.{f' The cost: {cost}.' if cost else ''}"
        )

    def _outcome(self, trial: Trial) -> str:
        was, left = self._run.plan.unresolved, trial.plan.unresolved
        has_band = any(isinstance(strategy, Band) for strategy in self._planner.policy.strategies)
        outside_before, outside = (any(problem.strategy == Band.name for problem in rest) for rest in (was, left))
        if has_band and outside_before and not outside:
            return "every node ends within the band"
        if not left:
            return "no problem is left"
        if len(left) < len(was):
            return f"the problems left fall from {len(was)} to {len(left)}"
        return f"the imbalance falls from {self._run.imbalance:g} to {trial.imbalance:g} points"
