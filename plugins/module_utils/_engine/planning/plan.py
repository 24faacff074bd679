"""The record of a run: its moves, what came of them, and what is left."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..cluster.pod import Pod
from ..errors import FAILURES
from ..rules.reasons import Refusal
from .moves import Move

Stopped = Literal[
    "limit", "timeout", "busy", "paused", "unhealthy", "misplaced", "not_ready", "preempted", "blocked", "error"
]
Outcome = Literal[
    "planned", "moved", "removed", "stopped", "misplaced", "not_ready", "rolled_back", "refused", "unknown"
]


class Halt(Exception):
    """Ends a run before it has finished its job."""

    def __init__(self, stopped: Stopped, message: str) -> None:
        super().__init__(message)
        self.stopped = stopped


@dataclass(slots=True)
class MoveResult:
    """What has come of one move so far."""

    outcome: Outcome = "planned"
    replacement: str | None = None
    landed_on: str | None = None
    note: str | None = None
    unprobed: bool = False  # its replacement gets requests before it can answer them
    retries: int = 0  # how many of a surge's replacements were sent back to the scheduler
    evicted_at: float | None = None
    finished_at: float | None = None


class Kept(NamedTuple):
    """A pod that a strategy would have moved, and why it stays."""

    pod: Pod
    strategy: str
    refusal: Refusal


class Unresolved(NamedTuple):
    """A problem that is left, and why."""

    strategy: str
    problem: str
    reason: str
    node: str | None
    pod: Pod | None
    passing: bool = False  # it will probably go away by itself


@dataclass(slots=True)
class Plan:
    """All that a run has decided and seen. The module's result is made from it."""

    results: dict[Move, MoveResult] = field(default_factory=dict)  # in order, with the refused ones
    kept: dict[str, Kept] = field(default_factory=dict)  # by uid
    unresolved: list[Unresolved] = field(default_factory=list)
    idle: dict[str, str] = field(default_factory=dict)  # why each strategy that found no problem found none
    stopped: Stopped | None = None
    why_stopped: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def moves(self) -> list[Move]:
        """Those that started."""
        return [move for move, result in self.results.items() if result.outcome != "refused"]

    @property
    def departures(self) -> list[Move]:
        """Those by which a pod has left its node, or would. The pod of a move that was rolled back has stayed."""
        return [move for move in self.moves if self.results[move].outcome != "rolled_back" and not move.stays]

    @property
    def waves(self) -> int:
        return max((move.wave for move in self.moves), default=0)

    @property
    def failed(self) -> bool:
        return self.stopped in FAILURES
