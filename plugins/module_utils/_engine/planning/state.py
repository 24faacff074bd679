"""The state of a run, and the one place where it changes. It also stops a run whose moves do not work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..rules.reasons import Reason, Refusal
from .availability import services_without_probe
from .history import Hints, History
from .holds import RETRY_AFTER, Hold, Holds, holds_in_force, on_probation, suspects, unfinished_hold
from .ledger import Ledger
from .moves import Event, Happened, Move, Turn
from .plan import Kept, MoveResult, Outcome, Plan, Stopped, Unresolved

_ENDINGS: dict[Happened, Outcome] = {
    Happened.AVAILABLE: "moved",
    Happened.REMOVED: "removed",
    Happened.STOPPED: "stopped",
    Happened.CALLED_OFF: "refused",
    Happened.FAILED: "not_ready",
    Happened.ROLLED_BACK: "rolled_back",
    Happened.STILL_BROKEN: "not_ready",
    Happened.UNKNOWN: "unknown",
}


class Listed(NamedTuple):
    """The cluster has been read, with what earlier runs have stored on the Lease."""

    snapshot: Snapshot
    holds: Iterable[Hold] = ()
    moved: Mapping[str, int] = {}


class Polled(NamedTuple):
    """The executor has looked at the cluster."""

    now: float  # seconds since the run began
    tainted: NodeSet


class WindowSet(NamedTuple):
    """The run has to have ended this many seconds after it began."""

    closes_at: float


class SteeringOff(NamedTuple):
    """No further move may count on our taint."""

    cause: str


class RoundBegan:
    """The planner looks at all the problems anew."""


class Idle(NamedTuple):
    """A strategy has found no problem."""

    strategy: str
    why: str


class Stop(NamedTuple):
    """The run starts no further move."""

    stopped: Stopped
    why: str


class Warned(NamedTuple):
    """The operator is to be told of something."""

    warning: str


class Simulated(NamedTuple):
    """Another run was simulated on the same snapshot. It stands for this one, or its moves follow this one's."""

    state: RunState
    follows: bool = False


Change = Listed | Polled | WindowSet | SteeringOff | RoundBegan | Idle | Stop | Warned | Simulated


class RunState:
    """The Ledger, the History and the Plan. All may read them, and only `apply` writes them.

    A simulated move, whose events have no time, stays "planned".
    """

    def __init__(self) -> None:
        self.ledger, self.history, self.plan = Ledger(), History(), Plan()
        self._landings: dict[Move, bool] = {}  # whether each was useful

    @classmethod
    def of(cls, snapshot: Snapshot) -> RunState:
        """For a run that knows of no earlier one."""
        state = cls()
        state.apply(Listed(snapshot))
        return state

    def fresh(self) -> RunState:
        """For another run on the same snapshot, under the same holds, window and steering."""
        other = RunState()
        other._snapshot, other._nodes = self._snapshot, self._nodes
        other.ledger = Ledger(
            self._snapshot.now, closes_at=self.ledger.closes_at, cannot_steer=self.ledger.cannot_steer
        )
        other.history = History(holds=Holds(self.history.holds))
        return other

    def apply(self, event: Event | Change | Kept | Unresolved | Hints | Turn) -> None:
        plan, ledger = self.plan, self.ledger
        match event:
            case Event():
                self._enter(event)
            case Polled():
                ledger.now, ledger.tainted = event
            case Kept(pod=pod) if pod.uid not in self.history.arrived:
                plan.kept[pod.uid] = event
            case Unresolved():
                plan.unresolved.append(event)
            case Idle(strategy, why):
                plan.idle[strategy] = why
            case RoundBegan():
                plan.unresolved = []
            case Hints():
                self.history.hints = event
            case Turn():
                self.history.turn = event
            case Listed(snapshot, holds, moved):
                self._snapshot, self._nodes, ledger.began = snapshot, snapshot.nodes, snapshot.now
                self.history.holds = holds_in_force(snapshot, holds, moved)
                self.history.moved = on_probation(snapshot, moved)
            case WindowSet(closes_at):
                ledger.closes_at = closes_at
            case SteeringOff(cause):
                ledger.cannot_steer = ledger.cannot_steer or cause
            # A failure outranks the reason for which the run was ending anyway.
            case Stop() if not plan.failed:
                plan.stopped, plan.why_stopped = event
            case Warned(warning) if warning not in plan.warnings:
                plan.warnings.append(warning)
            case Simulated(other, follows):
                self._append(other.plan) if follows else self._adopt(other)

    def stop(self, stopped: Stopped, why: str) -> None:
        self.apply(Stop(stopped, why))

    def warn(self, warning: str) -> None:
        self.apply(Warned(warning))

    def _append(self, other: Plan) -> None:
        self.plan.results |= other.results
        self.plan.unresolved += other.unresolved
        self.plan.kept |= other.kept

    def _adopt(self, other: RunState) -> None:
        """It keeps the warnings that there are already."""
        self.ledger, self.history, self.plan.idle = other.ledger, other.history, other.plan.idle
        self._append(other.plan)
        if other.plan.stopped:
            self.stop(other.plan.stopped, other.plan.why_stopped)
        for warning in other.plan.warnings:
            self.warn(warning)

    def _enter(self, event: Event) -> None:
        move = event.move
        if new := event.replacement:
            self.history.arrived.add(new.uid)
            if event.time:
                self._remember(event, new)
            if move in self.ledger.unsettled:
                self.ledger.unsettled[move] = new
        match event.what:
            case Happened.STARTED:
                self._started(event)
            case Happened.RETRIED:
                self.plan.results[move].retries += 1
            case Happened.WAITING:
                self.plan.results[move].note = event.note
            case Happened.DELEGATED:
                self.ledger.put_off(move)
                self.plan.results[move].note = "evicted in the background"
            case Happened.BOUND:
                self._bound(event)
            case Happened.WATCHED if move.method.keeps_serving:
                self.ledger.watch(move)
            case Happened.SETTLED:
                self.ledger.settle(move)
            case Happened.REFUSED:
                self.plan.results[move] = MoveResult("refused", note=event.note)
                self.history.shelved[move.workload] = Refusal(Reason.EVICTION_REFUSED, event.note or "")
            case Happened.IN_DOUBT:
                result = self.plan.results.setdefault(move, MoveResult("unknown", evicted_at=event.time))
                result.note = "the API server never said whether it evicted the pod"
                self._note_unfinished(move, move.placement.node)
                self.stop("error", f"we cannot tell whether {move.pod} was evicted: {event.note}")
            case Happened.ROOM_UNUSED:
                self.stop("not_ready", event.note or "")
            case Happened.RELAPSED:
                result = self.plan.results[move]
                result.outcome, result.note = "not_ready", event.note
                self._failed(event)
            case Happened.PREEMPTED:
                self.plan.results[move].note = event.note
                self.stop("preempted", f"{move.pod} was evicted, and {event.note}")
                self.history.holds.blame(replace(self._failure(event), until_renewed=True), ["namespace"])
            case ending if ending in _ENDINGS:
                self._ended(event)

    def _started(self, event: Event) -> None:
        move = event.move
        self.ledger.reserve(move, self._nodes[move.placement.node].bit if move.placement.node else 0)
        self.history.evicted.add(move.pod.uid)
        self.plan.kept.pop(move.pod.uid, None)
        outcome: Outcome = "unknown" if event.time else "planned"
        result = self.plan.results[move] = MoveResult(outcome, evicted_at=event.time)
        result.note = move.waits_for and f"it waits for {move.waits_for}"
        if move.new and move.costs_a_pod and not move.downtime and services_without_probe(self._snapshot, move.pod):
            result.note, result.unprobed = "requests may fail, since it has no readiness probe", True
        self._note_unfinished(move, move.placement.node)

    def _note_unfinished(self, move: Move, node: str | None) -> None:
        """A simulated move has no time."""
        if (since := self.plan.results[move].evicted_at) and (hold := unfinished_hold(move, node, since)):
            self.history.unfinished[move] = hold

    def _remember(self, event: Event, new: Pod) -> None:
        """A replacement may yet crash after the run. One that has failed already is answered for by its hold."""
        if event.what in (Happened.BOUND, Happened.WATCHED, Happened.AVAILABLE):
            self.history.moved[new.uid] = new.restarts
        elif event.what in (Happened.FAILED, Happened.RELAPSED, Happened.ROLLED_BACK, Happened.STILL_BROKEN):
            self.history.moved.pop(new.uid, None)

    def _bound(self, event: Event) -> None:
        move, new = event.move, event.replacement
        self.ledger.unsteer(move)
        if event.time and new:
            self.ledger.heads_for(move, new.node, self._nodes[new.node].bit)
            result = self.plan.results[move]
            result.replacement, result.landed_on = new.name, new.node
            self._note_unfinished(move, new.node)
            self._landings[move] = bool(self._nodes[new.node].bit & move.placement.useful)
            if not self._landings[move]:
                self._misplaced(move, new.node)

    def _misplaced(self, move: Move, node: str | None) -> None:
        """A workload is left alone after one useless landing, and the whole cluster after many."""
        detail = f"a pod of {move.workload} landed on {node}, where it does not help"
        self.history.shelved[move.workload] = Refusal(Reason.USELESS_LANDING, detail)
        landed, useless = len(self._landings), sum(not useful for useful in self._landings.values())
        foreseen = sum(1 - each.placement.chance for each in self._landings)
        if useless > 2 + 0.1 * landed + 1.5 * foreseen and not self.plan.stopped:
            self.stop(
                "misplaced",
                f"{useless} of {landed} pods landed where they do not help; "
                "if the scheduler has a configuration of its own, give it as scheduler_config",
            )

    def _ended(self, event: Event) -> None:
        move, result = event.move, self.plan.results[event.move]
        self.ledger.release(move)
        if event.what is not Happened.UNKNOWN:
            self.history.unfinished.pop(move, None)
        if event.what is Happened.AVAILABLE:
            node = result.landed_on or move.placement.node
            self.ledger.prove(move, node, self._nodes[node].bit)
        if result.outcome == "planned":
            return
        note = event.note or (result.note if result.unprobed or not move.waits_for else None)
        result.outcome, result.note, result.finished_at = _ENDINGS[event.what], note, event.time
        if event.what is Happened.AVAILABLE and not self._landings.get(move):
            result.outcome = "misplaced"
        elif refusal := event.refusal:
            self.plan.kept[move.pod.uid] = Kept(move.pod, move.strategy, refusal)
            if refusal.passes:
                self.stop("timeout", f"the run has reached its timeout while it waited for {move.pod}")
        elif event.what is Happened.FAILED:
            self._failed(event)
        elif event.what is Happened.ROLLED_BACK and event.time:
            # It cost no pod, so the run goes on with the other workloads.
            reason = f"the {move.method.name} of {move.pod} was rolled back, as {event.note}"
            self.warn(f"T{reason[1:]}.")
            # A node on which the replacement works is not to blame, as when the old pod's eviction is refused.
            new = event.replacement
            node = None if new and new.ready and not new.restarts else result.landed_on
            hold = Hold("workload", move.workload, node, reason, event.time, expires=event.time + RETRY_AFTER)
            self.history.holds.blame(hold, [])
        elif event.what in (Happened.STILL_BROKEN, Happened.UNKNOWN) and event.time:
            # A pod that was not Ready cost nothing to lose, so the lack of its replacement stops only its workload.
            detail = f"{move.pod} was evicted, and {event.note}"
            self.history.shelved[move.workload] = Refusal(Reason.NO_SUCCESSOR, detail)
            self.warn(f"{detail}.")

    def _failed(self, event: Event) -> None:
        move = event.move
        old = self._snapshot.pods.get(move.pod.uid)
        fate = "released" if event.what is Happened.FAILED and old and old.released else "evicted"
        self.stop("not_ready", f"{move.pod} was {fate}, and {event.note}")
        scopes = suspects(self._snapshot, event.replacement, self.ledger.proven)
        self.history.holds.blame(self._failure(event), scopes)

    def _failure(self, event: Event) -> Hold:
        move, new = event.move, event.replacement
        evicted_at = self.plan.results[move].evicted_at or 0
        may_recur = event.what is Happened.RELAPSED or (new and new.restarts)
        return Hold(
            scope="workload",
            workload=move.workload,
            node=new.node if new else None,
            reason=f"{move.pod} was moved, and {event.note}",
            since=new.created if new and new.created else int(evicted_at),
            # A pod that crashes is Ready again and again, each time for about as long as the first.
            steady=round(2 * ((event.time or 0) - evicted_at)) if may_recur else 0,
        )
