"""The one loop of a run: ask the planner for a Command, start it, and take in what happens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..cluster.taints import PREFER_NO_SCHEDULE
from ..rules.reasons import CHANGED, Reason, Refusal
from ..wording import some
from .executor import Executor
from .moves import Command, Event, Move, Wait
from .plan import Halt, Plan
from .planner import Planner
from .state import Polled, SteeringOff

# How often a move is prepared and validated again before it is put off.
_ATTEMPTS = 4
# In seconds. It only bounds one call of `poll`, and is long so that a simulation skips any wait in a few calls.
_LONGEST_WAIT = 365 * 86400.0
_MOMENT = 2.0
_VANISHED = Refusal(Reason.CLUSTER_CHANGED, "it went away by itself")
_RATE_LIMIT = "a rate limit"
_YOUNG_POD = "a pod that has only just become Ready"

Listener = Callable[[Event], None]


class Loop:
    """Runs a planner against an executor. Check mode and a real run differ only in the executor."""

    def __init__(self, planner: Planner, executor: Executor, listeners: Sequence[Listener] = ()) -> None:
        self._planner = planner
        self._state, self._plan, self._ledger = planner.state, planner.plan, planner.ledger
        self._executor = executor
        self._listeners = listeners

    def run(self) -> Plan:
        """A run that stops lets its moves end, unless it stops for an error."""
        try:
            self._until_halted(self._follow_the_planner)
            if self._plan.stopped != "error":
                self._until_halted(lambda: self._wait_while(lambda: self._ledger.unsettled))
        finally:
            self._take_in(self._executor.abandon())
            self._warn_of_missing_probes()
        self._planner.conclude()
        return self._plan

    def _until_halted(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Halt as halt:
            self._state.stop(halt.stopped, str(halt))

    def _follow_the_planner(self) -> None:
        self._poll()
        for step in self._planner.steps():
            if isinstance(step, Command):
                self._carry_out(step)
            elif step is Wait.FOR_A_SLOT:
                self._wait_for_a_slot()
            elif step is Wait.FOR_THE_CLUSTER:
                self._check_time(0)
                self._wait(_MOMENT)
            else:
                self._wait_while(lambda: self._ledger.unsettled)
            self._heed_a_stop()

    def _carry_out(self, command: Command) -> None:
        """A lone move was validated a moment ago. One of several was only played through, so it is validated now."""
        for planned in command.moves:
            if refusal := self._check_window(planned):
                self._planner.drop(planned, refusal)
                return
        for planned in command.moves:
            move = planned if len(command.moves) == 1 else self._validate_in_its_turn(planned)
            if refusal := self._start(move) if isinstance(move, Move) else move:
                self._planner.drop(planned, refusal)
                return
            # No prediction is to rest on another, and binding takes only a fraction of a second.
            self._wait_while(lambda: self._ledger.binding)
            self._heed_a_stop()

    def _validate_in_its_turn(self, planned: Move) -> Move | Refusal:
        while isinstance(move := self._planner.validate(planned), Refusal) and move.wait and self._ledger.busy:
            self._wait_for_a_slot()
            self._heed_a_stop()
        return move

    def _start(self, planned: Move) -> Refusal | None:
        """Returns the reason if the pod stays after all."""
        if delay := self._ledger.delay(planned.paces):
            self._check_time(delay)
            self._executor.pause(delay)
        for attempts_left in reversed(range(_ATTEMPTS)):
            self._check_time(0)
            move = self._check_window(planned) or self._prepare(planned)
            if isinstance(move, Refusal):
                return move
            if not (changed := self._ask_for(move, may_change=bool(attempts_left))):
                break
            planned = changed
        self._poll()
        if planned.pod.uid in self._state.history.evicted:
            return None
        return self._state.history.shelved.get(planned.workload) or _VANISHED

    def _prepare(self, move: Move) -> Move | Refusal:
        """Preparing takes time, after which the move may need other steering, or may not hold at all."""
        for _ in range(_ATTEMPTS):
            if not self._executor.prepare(move):
                return move
            self._poll()
            self._heed_a_stop()
            again = self._planner.validate(move)
            if isinstance(again, Refusal) or again.placement.steered == self._ledger.tainted:
                return again
            move = again
        return self._as_steered(move)

    def _as_steered(self, move: Move) -> Move | Refusal:
        """Where pods keep terminating, the steering never settles. The taints that are there may be enough."""
        placement, tainted, nodes = move.placement, self._ledger.tainted, self._planner.snapshot.nodes
        lacking, surplus = placement.steered & ~placement.opening & ~tainted, tainted & ~placement.steered
        # The scheduler scales by the highest count of soft taints, so a second one on a node weakens all the others.
        doubled = any(taint.effect == PREFER_NO_SCHEDULE for node in nodes.among(surplus) for taint in node.taints)
        if lacking or doubled or surplus & nodes[placement.node].bit:
            return CHANGED
        return replace(move, placement=placement._replace(steered=tainted))

    def _ask_for(self, move: Move, *, may_change: bool) -> Move | None:
        """Returns the move to ask for instead, if this one was put off and now needs another method or steering."""
        changed = None
        try:
            while not self._executor.start(move) and isinstance(again := self._prepare(move), Move):
                if again.method is not move.method or again.placement.steered != move.placement.steered:
                    changed = again if may_change else None
                    break
        finally:
            is_open = self._executor.withdraw(for_now=bool(changed))
        return changed if is_open else None

    def _wait_for_a_slot(self) -> None:
        if not self._ledger.busy:
            return
        seconds = self._ledger.shortest_wait
        if not self._ledger.unsettled:
            self._check_time(seconds, _RATE_LIMIT if seconds == self._ledger.next_token else _YOUNG_POD)
        self._wait(seconds)

    def _wait_while(self, condition: Callable[[], object]) -> None:
        while condition() and self._plan.stopped != "error":
            self._wait(_LONGEST_WAIT)

    def _wait(self, seconds: float) -> None:
        """A move can outlast what `_check_window` allows for, as when its replacement is created late."""
        if (left := self._ledger.closes_at - self._executor.elapsed()) <= 0:
            raise Halt("timeout", "the run has reached finish_by")
        self._poll(min(seconds, left, _LONGEST_WAIT))

    def _poll(self, wait: float = 0) -> None:
        executor = self._executor
        events = executor.poll(wait)
        self._state.apply(Polled(executor.elapsed(), executor.tainted))
        if executor.cannot_steer:
            self._state.apply(SteeringOff(executor.cannot_steer))
        self._take_in(events)

    def _take_in(self, events: list[Event]) -> None:
        """The books come first, so that a listener which fails hides no eviction."""
        for event in events:
            self._state.apply(event)
        for event in events:
            for listener in self._listeners:
                listener(event)

    def _warn_of_missing_probes(self) -> None:
        unprobed = (move.workload for move, result in self._plan.results.items() if result.unprobed)
        if names := dict.fromkeys(f"{workload.namespace}/{workload}" for workload in unprobed):
            self._state.warn(
                f"Requests to {some(names)} may fail during a move, as in a rollout. Without a readiness "
                "probe, a Service sends requests to a new pod before that can answer. Add a readinessProbe."
            )

    def _heed_a_stop(self) -> None:
        if self._plan.stopped:
            raise Halt(self._plan.stopped, self._plan.why_stopped)

    def _check_time(self, delay: float, holder: str = _RATE_LIMIT) -> None:
        timeout = self._planner.guards.timeout
        if self._executor.elapsed() + delay > timeout:
            cause = f"{holder} holds the next move beyond" if delay else "the run has reached"
            raise Halt("timeout", f"{cause} its timeout of {timeout:g}s")
        if delay and self._executor.elapsed() + delay > self._ledger.closes_at:
            raise Halt("timeout", f"{holder} holds the next move beyond finish_by")

    def _check_window(self, move: Move) -> Refusal | None:
        """A move starts only if it is over in time even at its slowest. One slow pod holds up no other."""
        left, least = self._ledger.closes_at - self._executor.elapsed(), self._planner.guards.ready_timeout
        longest = least + move.min_ready + (self._planner.policy.grace_period or move.pod.spec.grace_period)
        if longest <= left:
            return None
        why = (
            f"move may take {longest:g}s (ready_timeout, the wait until it is available, and the pod's grace period), "
            "which would be past finish_by"
        )
        if least > left:
            raise Halt("timeout", f"the next {why}")
        return Refusal(Reason.TOO_SLOW, f"its {why}")
