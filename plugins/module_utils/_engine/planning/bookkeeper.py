"""Enters each Event in the Ledger, the History and the Plan, and stops a run whose moves do not work."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.pod import Pod
from ..rules.reasons import Reason, Refusal
from ..wording import some
from .availability import services_without_probe
from .holds import RETRY_AFTER, Hold, suspects, unfinished_hold
from .moves import Event, Happened, Move
from .plan import MoveResult, Outcome
from .planner import Planner

_ENDINGS: dict[Happened, Outcome] = {
    Happened.AVAILABLE: "moved",
    Happened.REMOVED: "removed",
    Happened.FAILED: "not_ready",
    Happened.ROLLED_BACK: "rolled_back",
    Happened.STILL_BROKEN: "not_ready",
    Happened.UNKNOWN: "unknown",
}


class Bookkeeper:
    """The only writer of what has come of a move. A simulated move, whose events have no time, stays "planned"."""

    def __init__(self, planner: Planner) -> None:
        self._snapshot = planner.snapshot
        self._nodes = planner.snapshot.nodes
        self._plan, self._ledger, self._history = planner.plan, planner.ledger, planner.history
        self._landings: dict[Move, bool] = {}  # whether each was useful
        self._unprobed: dict[str, None] = {}  # the workloads whose new pods get requests too early

    def enter(self, event: Event) -> None:
        move = event.move
        if new := event.replacement:
            self._history.arrived.add(new.uid)
            if event.time:
                self._remember(event, new)
            if move in self._ledger.unsettled:
                self._ledger.unsettled[move] = new
        match event.what:
            case Happened.EVICTED | Happened.RELEASED:
                self._started(event)
            case Happened.RETRIED:
                self._plan.results[move].retries += 1
            case Happened.DELEGATED:
                self._ledger.put_off(move)
                self._plan.results[move].note = "evicted in the background"
            case Happened.BOUND:
                self._bound(event)
            case Happened.WATCHED if move.method == "surge":
                self._ledger.watch(move)
            case Happened.SETTLED:
                self._ledger.settle(move)
            case Happened.REFUSED:
                self._plan.results[move] = MoveResult("refused", note=event.note)
                self._history.shelved[move.workload] = Refusal(Reason.EVICTION_REFUSED, event.note or "")
            case Happened.IN_DOUBT:
                result = self._plan.results.setdefault(move, MoveResult("unknown", evicted_at=event.time))
                result.note = "the API server never said whether it evicted the pod"
                self._note_unfinished(move, move.placement.node)
                self._plan.stop("error", f"we cannot tell whether {move.pod} was evicted: {event.note}")
            case Happened.ROOM_UNUSED:
                self._plan.stop("not_ready", event.note or "")
            case Happened.RELAPSED:
                result = self._plan.results[move]
                result.outcome, result.note = "not_ready", event.note
                self._failed(event)
            case Happened.PREEMPTED:
                self._plan.results[move].note = event.note
                self._plan.stop("preempted", f"{move.pod} was evicted, and {event.note}")
                self._history.holds.blame(replace(self._failure(event), until_renewed=True), ["namespace"])
            case ending if ending in _ENDINGS:
                self._ended(event)

    def conclude(self) -> None:
        if self._unprobed:
            self._plan.warn(
                f"Requests to {some(self._unprobed)} may fail during a move, as in a rollout. Without a readiness "
                "probe, a Service sends requests to a new pod before that can answer. Add a readinessProbe."
            )

    def why_not_started(self, move: Move) -> Refusal:
        return self._history.shelved.get(move.workload) or Refusal(Reason.CLUSTER_CHANGED, "it went away by itself")

    def _started(self, event: Event) -> None:
        move = event.move
        self._ledger.reserve(move, self._nodes[move.placement.node].bit if move.placement.node else 0)
        self._history.evicted.add(move.pod.uid)
        self._plan.kept.pop(move.pod.uid, None)
        outcome: Outcome = "unknown" if event.time else "planned"
        result = self._plan.results[move] = MoveResult(outcome, evicted_at=event.time)
        if move.new and move.costs_a_pod and not move.downtime and services_without_probe(self._snapshot, move.pod):
            result.note = "requests may fail, since it has no readiness probe"
            self._unprobed[f"{move.workload.namespace}/{move.workload}"] = None
        self._note_unfinished(move, move.placement.node)

    def _note_unfinished(self, move: Move, node: str | None) -> None:
        """A simulated move has no time."""
        if (since := self._plan.results[move].evicted_at) and (hold := unfinished_hold(move, node, since)):
            self._history.unfinished[move] = hold

    def _remember(self, event: Event, new: Pod) -> None:
        """A replacement may yet crash after the run. One that has failed already is answered for by its hold."""
        if event.what in (Happened.BOUND, Happened.WATCHED, Happened.AVAILABLE):
            self._history.moved[new.uid] = new.restarts
        elif event.what in (Happened.FAILED, Happened.RELAPSED, Happened.ROLLED_BACK, Happened.STILL_BROKEN):
            self._history.moved.pop(new.uid, None)

    def _bound(self, event: Event) -> None:
        move, new = event.move, event.replacement
        self._ledger.unsteer(move)
        if event.time and new:
            self._ledger.heads_for(move, new.node, self._nodes[new.node].bit)
            result = self._plan.results[move]
            result.replacement, result.landed_on = new.name, new.node
            self._note_unfinished(move, new.node)
            self._landings[move] = bool(self._nodes[new.node].bit & move.placement.useful)
            if not self._landings[move]:
                self._misplaced(move, new.node)

    def _misplaced(self, move: Move, node: str | None) -> None:
        """A workload is left alone after one useless landing, and the whole cluster after many."""
        detail = f"a pod of {move.workload} landed on {node}, where it does not help"
        self._history.shelved[move.workload] = Refusal(Reason.USELESS_LANDING, detail)
        landed, useless = len(self._landings), sum(not useful for useful in self._landings.values())
        foreseen = sum(1 - each.placement.chance for each in self._landings)
        if useless > 2 + 0.1 * landed + 1.5 * foreseen and not self._plan.stopped:
            self._plan.stop(
                "misplaced",
                f"{useless} of {landed} pods landed where they do not help; "
                "if the scheduler has a configuration of its own, give it as scheduler_config",
            )

    def _ended(self, event: Event) -> None:
        move, result = event.move, self._plan.results[event.move]
        self._ledger.release(move)
        if event.what is not Happened.UNKNOWN:
            self._history.unfinished.pop(move, None)
        if event.what is Happened.AVAILABLE:
            node = result.landed_on or move.placement.node
            self._ledger.prove(move, node, self._nodes[node].bit)
        if result.outcome == "planned":
            return
        result.outcome, result.note, result.finished_at = _ENDINGS[event.what], event.note or result.note, event.time
        if event.what is Happened.AVAILABLE and not self._landings.get(move):
            result.outcome = "misplaced"
        elif event.what is Happened.FAILED:
            self._failed(event)
        elif event.what is Happened.ROLLED_BACK and event.time:
            # It cost no pod, so the run goes on with the other workloads.
            reason = f"the surge of {move.pod} was rolled back, as {event.note}"
            self._plan.warn(f"T{reason[1:]}.")
            # A node on which the replacement works is not to blame, as when the old pod's eviction is refused.
            new = event.replacement
            node = None if new and new.ready and not new.restarts else result.landed_on
            hold = Hold("workload", move.workload, node, reason, event.time, expires=event.time + RETRY_AFTER)
            self._history.holds.blame(hold, [])
        elif event.what in (Happened.STILL_BROKEN, Happened.UNKNOWN) and event.time:
            # A pod that was not Ready cost nothing to lose, so the lack of its replacement stops only its workload.
            detail = f"{move.pod} was evicted, and {event.note}"
            self._history.shelved[move.workload] = Refusal(Reason.NO_SUCCESSOR, detail)
            self._plan.warn(f"{detail}.")

    def _failed(self, event: Event) -> None:
        move = event.move
        old = self._snapshot.pods.get(move.pod.uid)
        fate = "released" if event.what is Happened.FAILED and old and old.released else "evicted"
        self._plan.stop("not_ready", f"{move.pod} was {fate}, and {event.note}")
        scopes = suspects(self._snapshot, event.replacement, self._ledger.proven)
        self._history.holds.blame(self._failure(event), scopes)

    def _failure(self, event: Event) -> Hold:
        move, new = event.move, event.replacement
        evicted_at = self._plan.results[move].evicted_at or 0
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
