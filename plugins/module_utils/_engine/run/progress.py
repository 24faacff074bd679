"""Tells the operator what a run is doing while it does it."""

from __future__ import annotations

from ..live.session import Session
from ..planning.moves import ENDINGS, Event, Happened, Move
from ..planning.plan import MoveResult, Plan
from ..wording import some


class Progress:
    """Writes a line as each move starts and ends, and one now and then during a long wait."""

    def __init__(self, plan: Plan, session: Session) -> None:
        self._plan, self._clock, self.say = plan, session.clock, session.say
        session.waiting_for = self._waiting_for
        self._numbers: dict[Move, int] = {}
        self._in_flight: list[Move] = []
        self._watched: set[Move] = set()

    def hear(self, event: Event) -> None:
        move = event.move
        if event.what is Happened.STARTED:
            self._numbers[move] = len(self._numbers) + 1
            self._in_flight.append(move)
            heading = f" to {move.placement.node}" if move.placement.node else ""
            method = f", {move.method.manner}" if move.method.manner else ""
            self.say(f"Move {self._numbers[move]} started: {_name(move)}, from {move.pod.node}{heading}{method}.")
        elif event.what is Happened.WAITING:
            self.say(f"Move {self._numbers[move]} waits: {_name(move)} stays for now, as {event.note}.")
        elif event.what is Happened.WATCHED:
            self._watched.add(move)
        elif event.what is Happened.RETRIED and event.replacement:
            node = event.replacement.node
            self.say(f"Move {self._numbers[move]} tries again: {_name(move)} landed on {node}, where it does not help.")
        elif event.what in ENDINGS and move in self._in_flight:
            self._in_flight.remove(move)
            counts = f"{len(self._numbers) - len(self._in_flight)} ended, {len(self._in_flight)} in flight"
            ending = _ending(move, self._plan.results[move])
            self.say(f"Move {self._numbers[move]} ended: {_name(move)} {ending} ({counts}).")
        elif event.what in (Happened.RELAPSED, Happened.PREEMPTED):
            self.say(f"Move {self._numbers[move]} went wrong: {_name(move)} left {move.pod.node}, and {event.note}.")
        elif event.what is Happened.REFUSED:
            self.say(f"Not moved: {_name(move)} stays on {move.pod.node}. {event.note}")

    def _waiting_for(self) -> str:
        waits = []
        for move in self._in_flight:
            result = self._plan.results[move]
            place = f"to start on {result.landed_on}" if result.landed_on else "to get a node"
            if (move.waits_for and not result.landed_on) or not move.new:
                place = f"to leave {move.pod.node}" + (f", as {result.note}" if result.note else "")
            if move in self._watched:
                place = f"to stay Ready on {result.landed_on} for {move.min_ready:g}s"
            waits.append(f"{_name(move)} {place} ({self._clock.now() - (result.evicted_at or 0):.0f}s)")
        passing = (kept for kept in self._plan.kept.values() if kept.refusal.passes)
        waits += [f"{pod} to be free to go, as {refusal.detail}" for pod, _, refusal in passing]
        return f"Waiting for {some(waits)}" if waits else ""


def _name(move: Move) -> str:
    return f"{move.workload} in {move.pod.namespace}"


def _ending(move: Move, result: MoveResult) -> str:
    took = f"after {(result.finished_at or 0) - (result.evicted_at or 0):.1f}s"
    match result.outcome:
        case "moved":
            return f"moved from {move.pod.node} to {result.landed_on} {took}"
        case "misplaced":
            return f"went from {move.pod.node} to {result.landed_on}, where it does not help"
        case "rolled_back":
            return f"was rolled back and stays on {move.pod.node}, as {result.note}"
        case "refused":
            return f"stays on {move.pod.node}, as {result.note}"
        case "stopped":
            return f"is down until {move.pod.node} is back: {result.note}"
        case "removed":
            return f"left {move.pod.node}, and needs no replacement"
    return f"left {move.pod.node}, but {result.note}"
