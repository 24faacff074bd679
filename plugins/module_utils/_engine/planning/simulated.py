"""The executor of check mode and of the look-ahead: every move goes as predicted, in the snapshot alone."""

from __future__ import annotations

from collections.abc import Callable

from ..cluster.nodeset import NodeSet
from ..cluster.snapshot import Snapshot
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer
from .bookings import book_end, book_start
from .moves import Event, Happened, Move


class SimulatedExecutor:
    """Its time passes only for waits that are known beforehand, such as a rate limit or min_ready_seconds.

    `interrupt` is called before each move, and may raise Halt. `duration` says how long a move takes.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        scheduler: Scheduler,
        interrupt: Callable[[], None] = lambda: None,
        duration: Callable[[Move], float] = lambda move: move.min_ready if move.new else 0,
    ) -> None:
        self.tainted: NodeSet = 0
        self.cannot_steer: str | None = None
        self._snapshot = snapshot
        self._placer = Placer(snapshot, scheduler)
        self._interrupt = interrupt
        self._duration = duration
        self._now = 0.0
        self._in_flight: dict[Move, float] = {}  # with the time at which each ends
        self._starting: dict[Move, float] = {}  # with the time at which each one's replacement is Ready
        self._events: list[Event] = []
        self._placer.seat_pending()

    def elapsed(self) -> float:
        return self._now

    def pause(self, seconds: float) -> None:
        self._now += seconds

    def prepare(self, move: Move) -> bool:
        self._interrupt()
        self.tainted = move.placement.steered
        return False

    def start(self, move: Move) -> bool:
        book_start(self._snapshot, move)
        self._in_flight[move] = self._now + self._duration(move)
        if move.new and move.min_ready and move.method.keeps_serving:
            self._starting[move] = self._in_flight[move] - move.min_ready
        self._events.append(Event(Happened.STARTED, move, move.new))
        if not move.placement.late:
            self._events.append(Event(Happened.BOUND, move, move.new))
        return True

    def withdraw(self, *, for_now: bool) -> bool:
        return False

    def poll(self, wait: float = 0) -> list[Event]:
        if wait and not self._events:
            self._let_time_pass(wait)
        events, self._events = self._events, []
        return events

    def abandon(self) -> list[Event]:
        return self.poll()

    def _let_time_pass(self, wait: float) -> None:
        self._now = max(self._now, min([self._now + wait, *self._starting.values(), *self._in_flight.values()]))
        for move in [move for move, ready in self._starting.items() if ready <= self._now]:
            del self._starting[move]
            self._events.append(Event(Happened.WATCHED, move, move.new))
        for move in [move for move, end in self._in_flight.items() if end <= self._now]:
            del self._in_flight[move]
            book_end(self._snapshot, move, move.new)
            self._events.append(Event(Happened.AVAILABLE if move.new else Happened.REMOVED, move, move.new))
            self._events.append(Event(Happened.SETTLED, move))
        self.tainted = 0
        self._placer.seat_pending()
