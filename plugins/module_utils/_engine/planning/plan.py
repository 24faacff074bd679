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
Outcome = Literal["planned", "moved", "removed", "misplaced", "not_ready", "rolled_back", "refused", "unknown"]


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
    def waves(self) -> int:
        return max((move.wave for move in self.moves), default=0)

    @property
    def failed(self) -> bool:
        return self.stopped in FAILURES

    def stop(self, stopped: Stopped, why: str) -> None:
        """A failure outranks the reason for which the run was ending anyway."""
        if not self.failed:
            self.stopped, self.why_stopped = stopped, why

    def adopt(self, other: Plan) -> None:
        """Take over the record of another run, and keep the warnings that there are already."""
        self.results, self.kept, self.unresolved, self.idle = other.results, other.kept, other.unresolved, other.idle
        if other.stopped:
            self.stop(other.stopped, other.why_stopped)
        for warning in other.warnings:
            self.warn(warning)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
