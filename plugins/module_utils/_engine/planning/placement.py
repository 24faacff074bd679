"""Would the scheduler put a pod's replacement where it is of use, and which nodes must be steered for that?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from ..cluster.nodeset import ANY, Column, NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import PODS
from ..cluster.snapshot import Snapshot
from ..rules.placeholders import is_placeholder
from ..rules.reasons import WAIT, Reason, Refusal
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer
from ..scheduler.ranking import Ranking
from ..strategies.base import Veto
from .ledger import Ledger
from .moves import Placement

# A useless node that scores within this many points of the best useful one is steered too, in case the model is off.
_MARGIN = 10
_EVERY_RIVAL = 10_000
MAX_STEERED = 100
# Below this chance of a useful landing, a move is not worth the eviction.
_LEAST_CHANCE = 0.25


@dataclass(slots=True)
class Goal:
    """Where one replacement has to land for its move to have a point."""

    wanted: NodeSet  # where the new pod would mend the problem
    needed: NodeSet  # one of these must be able to take it
    wishes: list[NodeSet]  # where we would rather have it, the strongest wish first
    vetoes: list[Veto]  # those that bind
    late: bool = False  # a full quota lets the new pod in only when the old one is gone
    on_trial: NodeSet = 0  # these take it only once the move in flight to them has succeeded

    def useful(self, feasible: NodeSet) -> NodeSet:
        """Those of these nodes that are wanted, and that nothing vetoes."""
        for veto in self.vetoes:
            feasible &= ~veto.nodes
        return feasible & self.wanted


class PlacementPredictor:
    """Asks the scheduler's model where a replacement would land, and finds the steering that makes that useful."""

    def __init__(self, snapshot: Snapshot, scheduler: Scheduler) -> None:
        self.snapshot = snapshot
        self.scheduler = scheduler
        self._preemption = Placer(snapshot, scheduler).preemption
        self.would_preempt = self._preemption.is_possible
        self._terminating = cache(lambda: Column(snapshot.nodes, lambda node: node.leaving.get(PODS, 0)))

    def displace(self, new: Pod, goal: Goal, ledger: Ledger) -> Placement | Refusal | None:
        """Its place, if it fits nowhere and the scheduler would preempt nothing but placeholders for it."""
        snapshot = self.snapshot
        if not self.would_preempt(new) or self.scheduler.feasible(new):
            return None
        choices, useful = self._preemption.candidates(new, len(snapshot.nodes)), goal.useful(ANY)
        victims = (victim for choice in choices for victim in choice.victims)
        if not choices or not all(is_placeholder(snapshot, victim) for victim in victims):
            return None
        if any(choice.violations or not choice.node.bit & useful for choice in choices):
            return None
        # The scheduler picks among equal nodes by chance, so the next move is judged on what it has picked.
        node, displaced, _ = choices[0]
        return WAIT if ledger.unsettled else Placement(node.name, useful, late=True, displaced=tuple(displaced))

    def would_wait(self, old: Pod, new: Pod) -> bool:
        """Whether the replacement would stay Pending, which is what makes an autoscaler add a node."""
        self.snapshot.drop(old)
        try:
            return not self.scheduler.feasible(new) and not self.would_preempt(new)
        finally:
            self.snapshot.put(old)

    def explain(self, new: Pod, goal: Goal, feasible: NodeSet, scenes: list[Ranking]) -> str:
        among = goal.wanted & goal.needed
        faults = [self.scheduler.explain(new, among)] if among & ~feasible else []
        among &= feasible
        for veto in goal.vetoes:
            if vetoed := among & veto.nodes:
                faults.append(f"on {self.snapshot.nodes.describe(vetoed)} {veto.why}")
                among &= ~vetoed
        if among and scenes:
            faults.append("its replacement would land on another node while it is still terminating")
        return ", ".join(faults)

    def steer(
        self, new: Pod, scenes: list[Ranking], useful: NodeSet, goal: Goal, ledger: Ledger, *, late: bool
    ) -> Placement | Refusal:
        # The scheduler does not yet see the pods that are to land on the promised nodes.
        if ledger.promised & ~useful & self.scheduler.filters.eligible(new.spec):
            return WAIT
        first = scenes[0]
        sampled = self.scheduler.samples(new, first.feasible)
        choices = [useful]
        for wish in () if sampled else goal.wishes:
            choices.append(choices[-1] & wish or choices[-1])
        free = self._free(first, ledger)
        # Taints that are there anyway cost no writes. A late pod does without them, since it would hold them for long.
        lingering = 0 if late else ledger.tainted
        for good in dict.fromkeys(reversed(choices)):
            now = good & ~goal.on_trial
            starts = dict.fromkeys([ledger.steered | (lingering & ~now), ledger.steered])
            tried = (self._hold(scenes, now, start, free & ~ledger.promised, late=late) for start in starts)
            steered = next((nodes for nodes in tried if nodes is not None), None)
            if steered is None:
                if (ledger.unbound or now != good) and self._hold(scenes, good, 0, free, late=late) is not None:
                    return WAIT
                continue
            chance = 1.0
            if sampled:
                chance, steered = self._widen(new, first, useful, steered, free & ~ledger.promised)
            if chance < _LEAST_CHANCE:
                if ledger.tainted & ~ledger.steered:
                    return self.steer(new, scenes, useful, goal, replace(ledger, tainted=0), late=late)
                return WAIT if ledger.steered else Refusal(Reason.WOULD_LAND_ELSEWHERE, why_sampling_misses(chance))
            node = first.winner(now, steered)
            opening = self._opening(new, scenes[-1].feasible)
            exposed = {each.name for each in self.snapshot.nodes.among(opening & ~free)}
            if exposed and any(move.pod.node in exposed for move in ledger.unsettled):
                return WAIT
            opening &= free & ~steered
            if (steered | opening).bit_count() > MAX_STEERED:
                opening = 0
            return Placement(node.name, useful, steered | opening, late, sampled, chance, opening=opening)
        return Refusal(Reason.WOULD_LAND_ELSEWHERE, self._why_elsewhere(scenes[-1], useful, ledger))

    def _opening(self, new: Pod, feasible: NodeSet) -> NodeSet:
        """The nodes that cannot take it now, but can as soon as their terminating pods are gone."""
        closed = self._terminating().at_least(1) & ~feasible
        return closed and self.scheduler.feasible_after_terminations(new, closed)

    def _free(self, ranking: Ranking, ledger: Ledger) -> NodeSet:
        """The nodes that may be steered. Karpenter takes a soft taint for a hard one, and might launch a node."""
        if ledger.cannot_steer or not ranking.steerable:
            return 0
        nodes = self.snapshot.nodes
        return self.scheduler.filters.remember("steerable", lambda: nodes.where(lambda n: not n.karpenter))

    def _hold(
        self, scenes: list[Ranking], good: NodeSet, steered: NodeSet, free: NodeSet, *, late: bool
    ) -> NodeSet | None:
        """Add free nodes to the steered ones until only good nodes score best. None if that cannot be reached."""
        if not good & ~steered:
            return None
        # Much can change before a late pod is scheduled.
        margins = [_EVERY_RIVAL, _MARGIN, 0] if late else [_MARGIN, 0]
        while True:
            tops = [scene.best(good, steered)[0] for scene in scenes]
            close = self._rivals(scenes, tops, good, steered, margins[0])
            if not close:
                return steered
            wider = steered | (close & free)
            if wider.bit_count() > MAX_STEERED and len(margins) > 1:
                del margins[0]
            elif wider != steered and wider.bit_count() <= MAX_STEERED:
                steered = wider
            else:
                return None if self._rivals(scenes, tops, good, steered, 0) else steered

    def _rivals(
        self, scenes: list[Ranking], tops: list[float], good: NodeSet, steered: NodeSet, margin: int
    ) -> NodeSet:
        rivals = 0
        for scene, top in zip(scenes, tops, strict=True):
            rivals |= scene.reaching(~good, top - margin, steered)
        return rivals

    def _widen(
        self, new: Pod, ranking: Ranking, useful: NodeSet, steered: NodeSet, free: NodeSet
    ) -> tuple[float, NodeSet]:
        """A sample may lack the best useful nodes, so steer the useless ones that would beat the lesser ones too."""
        chance, strong = self._chance(new, ranking, useful, steered)
        if chance < 1 and (weak := useful & ~strong & ~steered):
            rivals = ranking.reaching(~useful, ranking.best(weak, steered)[0] - _MARGIN, steered)
            wider = steered | (rivals & free)
            if wider.bit_count() <= MAX_STEERED and (better := self._chance(new, ranking, useful, wider)[0]) > chance:
                return better, wider
        return chance, steered

    def _chance(self, new: Pod, ranking: Ranking, useful: NodeSet, steered: NodeSet) -> tuple[float, NodeSet]:
        if not ranking.feasible & ~useful:
            return 1.0, useful
        strong = ranking.reaching(useful, ranking.best(~useful, steered)[0] + 1, steered)
        return self.scheduler.chance_to_see(new, strong, ranking.feasible), strong

    def _why_elsewhere(self, ranking: Ranking, useful: NodeSet, ledger: Ledger) -> str:
        rivals = ranking.reaching(~useful, ranking.best(useful)[0], 0) or ranking.feasible & ~useful
        if ledger.cannot_steer:
            cause = ledger.cannot_steer
        elif not ranking.steerable:
            cause = "it tolerates our steering taint"
        elif rivals & ~self._free(ranking, ledger):
            cause = "we do not steer on Karpenter's nodes"
        elif rivals.bit_count() > MAX_STEERED:
            cause = f"we steer at most {MAX_STEERED} nodes at a time"
        else:
            cause = "our steering taint does not outweigh that"
        return (
            f"the scheduler would favour {self.snapshot.nodes.describe(rivals)}, where it would not help, and {cause}"
        )


def why_sampling_misses(chance: float) -> str:
    return (
        f"only {chance:.0%} of the samples of nodes that the scheduler scores hold a useful one; "
        "percentageOfNodesToScore: 100 would change that"
    )
