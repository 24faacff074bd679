"""RemovePodsViolatingInterPodAntiAffinity: part pods that must not share a node or a zone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.constraints import PREFERRED, REQUIRED, PodTerm
from ..cluster.pod import Pod
from ..config.fields import Fields
from ..scheduler.tiers import Tiers
from .affinity import AffinityStrategy, UnmetPreference
from .base import PodProblem, Problem, Veto


@dataclass(kw_only=True)
class RemovePodsViolatingInterPodAntiAffinity(AffinityStrategy):
    """Moves pods that share a node or a zone against their anti-affinity."""

    name = "RemovePodsViolatingInterPodAntiAffinity"
    rule = "anti-affinity"

    @classmethod
    def read(cls, args: Fields) -> Self:
        types = args.texts("podAntiAffinityType", (REQUIRED, PREFERRED)) or (REQUIRED,)
        return cls(scope=args.scope(), required=REQUIRED in types, preferred=PREFERRED in types)

    def problems(self) -> list[Problem]:
        broken = self._broken() if self.required else []
        averse = (pod for pod in self.pods() if pod.spec.preferences) if self.preferred else ()
        crowded = [pod for pod in self.in_order(averse) if self.unmet_preference(pod) and pod not in broken]
        return [
            *(PodProblem(self, pod, self._diagnose) for pod in broken),
            *(UnmetPreference(self, pod, self.unmet_preference) for pod in crowded),
        ]

    def _broken(self) -> list[Pod]:
        snapshot = self.context.snapshot
        crowds: dict[PodTerm, Counter[str | None]] = {}
        clashes: Counter[Pod] = Counter()
        for pod in self.pods():
            for term in pod.spec.anti_affinity:
                if term not in crowds:
                    crowds[term] = Counter(
                        self._domain(p, term) for p in snapshot.pods_matching(term) if not p.terminating
                    )
                domain = self._domain(pod, term)
                if domain is not None and (others := crowds[term][domain] - snapshot.term_matches(term, pod)):
                    clashes[pod] += others
        # Where one pod clashes with several, moving that one mends them all.
        return sorted(self.in_order(clashes), key=lambda pod: (self.context.standing(pod), -clashes[pod]))

    def _domain(self, pod: Pod, term: PodTerm) -> str | None:
        return self.context.snapshot.nodes[pod.node].labels.get(term.topology_key)

    def _diagnose(self, pod: Pod) -> str | None:
        for term in pod.spec.anti_affinity:
            if (domain := self._domain(pod, term)) is not None:
                for other in self.context.snapshot.pods_matching(term):
                    if other is not pod and not other.terminating and self._domain(other, term) == domain:
                        return f"its anti-affinity forbids sharing {domain} with {other.name}"
        return None

    def weights(self, old: Pod, new: Pod) -> Tiers:
        return {-cost: nodes for cost, nodes in self.context.scheduler.affinity.aversions(old, new).items()}

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        # The scheduler itself keeps to a required anti-affinity.
        if self.preferred and len(weights := self.weights(old, new)) > 1:
            yield self.veto_worse(old, new, weights, "it would go against a preferred anti-affinity")

    def idle(self) -> str:
        return "no pod breaks its anti-affinity"
