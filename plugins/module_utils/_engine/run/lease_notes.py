"""Keeps on the Lease what the next run must know, should this one end at any moment."""

from __future__ import annotations

from ..api.clock import Clock
from ..live.lease import Lease
from ..planning.history import History
from ..planning.holds import Hold, unfinished_hold, with_unfinished
from ..planning.moves import Event, Happened, Move


class LeaseNotes:
    """The holds, the evictions in flight and the pods that were moved. They are written with the next renewal."""

    def __init__(self, lease: Lease, history: History, clock: Clock) -> None:
        self._lease = lease
        self._history = history
        self._clock = clock
        self._next: Hold | None = None  # for the eviction that is being prepared

    def __enter__(self) -> None:
        self._note()

    def __exit__(self, *_: object) -> None:
        self._next = None
        self._note()

    def announce(self, move: Move) -> None:
        """An eviction is noted before it is asked for, so that no kill can come between the two."""
        self._next = unfinished_hold(move, move.placement.node, self._clock.now())
        self._note()

    def hear(self, event: Event) -> None:
        if event.what is Happened.STARTED:
            self._next = None
        self._note()

    def _note(self) -> None:
        in_flight = [*self._history.unfinished.values(), *([self._next] if self._next else [])]
        self._lease.note_holds(with_unfinished(self._history.holds, in_flight))
        self._lease.note_moved(self._history.moved)
