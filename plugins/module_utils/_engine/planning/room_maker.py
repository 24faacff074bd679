"""Makes room for a pod that has to leave its node and fits nowhere."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

from ..rules.reasons import Reason, Refusal
from ..strategies.base import Remedy
from ..strategies.chains import ChainSearch, as_remedy
from .moves import Command
from .plan import Kept
from .validator import Proposal

# How many of the chains that the search finds are played through.
_TRIALS = 20


def lacks_room(proposal: Proposal, refusal: Refusal) -> bool:
    """Others make way only for a pod that cannot do without its move. For balance, that would cost too much."""
    bound, problem, remedy = proposal
    if refusal.reason is not Reason.NO_DESTINATION or remedy.all_or_nothing:
        return False
    old = remedy.pods[0]
    return problem.destinations(old, bound.strategy.context.replacement(old)).overrides_balance


def find_chain(proposal: Proposal, refusal: Refusal, play: Callable[[Proposal], Command | Kept]) -> Remedy | Refusal:
    """The shortest chain that passes validation as a whole, or else the refusal with what was tried."""
    bound, problem, remedy = proposal
    strategy, pod = bound.strategy, remedy.pods[0]
    wanted = problem.destinations(pod, strategy.context.replacement(pod)).nodes & remedy.within
    search, why = ChainSearch(strategy.context), None
    for chain in islice(search.chains(pod, wanted), _TRIALS):
        played = play(proposal._replace(remedy=as_remedy(chain)))
        if isinstance(played, Command):
            return as_remedy(chain)
        if played.refusal.reason is Reason.LIMIT:
            return played.refusal
        if played.pod.uid != pod.uid:
            why = why or f"{played.pod} would have to make way, and stays ({played.refusal})"
    why = why or search.why_none(pod, wanted)
    return refusal._replace(detail=f"{refusal.detail}; {why or 'moving other pods would make no room for it'}")
