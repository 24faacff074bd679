"""What the loop needs from whatever carries out its moves."""

from __future__ import annotations

from typing import Protocol

from ..cluster.nodeset import NodeSet
from .moves import Event, Move


class Executor(Protocol):
    """Carries out moves, and keeps the snapshot true to what they do. Any method but `abandon` may raise Halt."""

    tainted: NodeSet  # the nodes that have our steering taint
    cannot_steer: str | None  # the reason, once steering has turned out not to work

    def elapsed(self) -> float:
        """The seconds since the run began."""

    def pause(self, seconds: float) -> None:
        """Let a rate limit pass."""

    def prepare(self, move: Move) -> bool:
        """Steer for the move. Returns True if the cluster may have changed, so that it has to be validated again."""

    def start(self, move: Move) -> bool:
        """Ask for the move's first step. Returns False if it is to be prepared, validated and started once more."""

    def withdraw(self, *, for_now: bool) -> bool:
        """Stop asking for the step that `start` has not got a clear answer to, if there is one.

        `for_now`, a step that was only put off is no refusal. Returns whether it may then be asked for anew.
        """

    def poll(self, wait: float = 0) -> list[Event]:
        """What has happened since the last call. If nothing has, it waits up to this many seconds for something."""

    def abandon(self) -> list[Event]:
        """The run ends now. Returns the last word on each move that is still in flight."""
