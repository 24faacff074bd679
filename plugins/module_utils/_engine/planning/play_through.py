"""Plays a remedy of several moves through in the snapshot, to see whether all of it would work."""

from __future__ import annotations

from ..cluster.snapshot import Snapshot
from ..rules.reasons import Reason, Refusal
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer
from ..wording import some
from .bookings import book_end, book_start
from .ledger import Ledger
from .moves import Command, Move
from .plan import Kept
from .validator import MoveValidator, Proposal


def play_through(
    proposal: Proposal, validator: MoveValidator, snapshot: Snapshot, scheduler: Scheduler, ledger: Ledger
) -> Command | Kept:
    """For a remedy that is all or nothing. Returns the pod that would have to stay, if there is one."""
    remedy, name, ledger = proposal.remedy, proposal.strategy.name, ledger.copy()

    def let_all_settle() -> list[str]:
        """Returns the pending pods that then take room on the node that was to be freed."""
        for move, replacement in list(ledger.unsettled.items()):
            book_end(snapshot, move, replacement)
            ledger.prove(move, move.placement.node, snapshot.nodes[move.placement.node].bit)
            ledger.settle(move)
        ledger.tainted = 0
        return [
            str(pod) for pod, node in Placer(snapshot, scheduler).seat_pending().items() if node == remedy.pods[0].node
        ]

    moves: list[Move] = []
    takers: list[str] = []
    with snapshot.transaction():
        for pod in remedy.pods:
            move = validator.validate(proposal, pod, ledger)
            while isinstance(move, Refusal) and move.wait and ledger.busy:
                ledger.now += 0 if ledger.unsettled else ledger.shortest_wait
                takers += let_all_settle()
                move = validator.validate(proposal, pod, ledger)
            if isinstance(move, Refusal):
                return Kept(pod, name, move._replace(wait=False))
            moves.append(move)
            ledger.reserve(move, snapshot.nodes[move.placement.node].bit)
            ledger.unsteer(move)
            book_start(snapshot, move)
        takers += let_all_settle()
        if remedy.hops and not remedy.awaited:
            return Command(tuple(moves))  # its last pod has found its room, which is all that a chain is for
        if takers and not remedy.awaited:
            futile = f"pending pods would take the room that comes free: {some(takers)}"
        elif proposal.problem.describe():
            futile = "the problem would remain even with these pods gone"
        else:
            return Command(tuple(moves))
    return Kept(remedy.pods[0], name, Refusal(Reason.WOULD_NOT_HELP, futile))
