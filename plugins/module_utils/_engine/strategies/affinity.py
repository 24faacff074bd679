"""What the strategies share that look after node affinity, pod affinity and pod anti-affinity."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..scheduler.tiers import Tiers
from .base import Binds, Destinations, PodProblem, Strategy, Veto


@dataclass(kw_only=True)
class AffinityStrategy(Strategy):
    """Moves pods whose required terms are broken, and those whose preferred terms another node meets better."""

    rule: ClassVar[str]  # as messages name it

    required: bool = True
    preferred: bool = False

    @abstractmethod
    def weights(self, old: Pod, new: Pod) -> Tiers:
        """How well each node meets the preferred terms of the pod that replaces `old`. More is better."""

    def better(self, old: Pod, new: Pod) -> NodeSet:
        """The nodes that the new pod prefers to the old one's."""
        weights, here = self.weights(old, new), self.context.snapshot.nodes[old.node].bit
        current = next((weight for weight, nodes in weights.items() if nodes & here), 0)
        return sum(nodes for weight, nodes in weights.items() if weight > current)

    def unmet_preference(self, pod: Pod) -> str | None:
        if self.preferred and self.better(pod, pod) & self.context.scheduler.filters.eligible(pod.spec):
            return f"other nodes meet its preferred {self.rule} better than {pod.node} does"
        return None

    def veto_worse(self, old: Pod, new: Pod, weights: Tiers, why: str) -> Veto:
        """Names the nodes that the new pod likes less than the best that it could have."""
        scheduler, here = self.context.scheduler, self.context.snapshot.nodes[old.node].bit
        # The node that it leaves will have room for it again.
        within_reach = (scheduler.feasible(new) | here) & scheduler.filters.eligible(new.spec)
        best = max((weight for weight, nodes in weights.items() if nodes & within_reach), default=-math.inf)
        return Veto(sum(nodes for weight, nodes in weights.items() if weight < best), Binds.BALANCE, why)


class UnmetPreference(PodProblem):
    """A pod whose preferred terms another node meets better."""

    strategy: AffinityStrategy

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        better = self.strategy.allowed(old, new) & self.strategy.better(old, new)
        return Destinations(better, "that it prefers can take it", overrides_balance=True)
