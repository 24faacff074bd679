"""RemovePodsViolatingPodAffinity: bring pods back to the pods that they need, or would like, beside them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.constraints import PREFERRED, REQUIRED, PodTerm
from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import Pod
from ..config.fields import Fields
from ..scheduler.tiers import Tiers, tally
from .affinity import AffinityStrategy, UnmetPreference
from .base import Binds, Destinations, PodProblem, Problem, Veto


@dataclass(kw_only=True)
class RemovePodsViolatingPodAffinity(AffinityStrategy):
    """Moves pods that have been parted from the pods which their affinity names."""

    name = "RemovePodsViolatingPodAffinity"
    rule = "pod affinity"

    @classmethod
    def read(cls, args: Fields) -> Self:
        types = args.texts("podAffinityType", (REQUIRED, PREFERRED)) or (REQUIRED,)
        return cls(scope=args.scope(), required=REQUIRED in types, preferred=PREFERRED in types)

    def problems(self) -> Iterator[Problem]:
        pods = [pod for pod in self.pods() if pod.spec.affinity or (self.preferred and pod.spec.preferences)]
        for pod in self.in_order(pods):
            if self._broken(pod):
                yield _Broken(self, pod, self._broken)
            elif self.unmet_preference(pod):
                yield UnmetPreference(self, pod, self.unmet_preference)

    def _broken(self, pod: Pod) -> str | None:
        if self.required and not self.context.snapshot.nodes[pod.node].bit & self.meeting(pod, pod):
            return f"{pod.node} no longer meets its affinity to {' and '.join(map(str, pod.spec.affinity))}"
        return None

    def meeting(self, old: Pod, new: Pod) -> NodeSet:
        if not new.spec.affinity:
            return ANY
        affinity = self.context.scheduler.affinity
        return affinity.attracted(new, [p for p in affinity.companions(new) if p is not old and not p.terminating])

    def weights(self, old: Pod, new: Pod) -> Tiers:
        wishes = ((weight, self._near(term, old)) for weight, term in new.spec.preferences if weight > 0)
        return tally(self.context.snapshot.nodes.all, wishes)

    def _near(self, term: PodTerm, *without: Pod) -> NodeSet:
        pods = (p for p in self.context.snapshot.pods_matching(term) if not p.terminating and p not in without)
        return self.context.scheduler.affinity.near(pods, term.topology_key)

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        snapshot, scheduler = self.context.snapshot, self.context.scheduler
        for holder, stance, term in snapshot.stances_toward(old):
            watched = self.required if stance == "requires" else self.preferred and stance != "forbids" and stance > 0
            if watched and holder is not old and holder.active and self.scope.has_pod(holder):
                domain = scheduler.filters.around(holder.node, term.topology_key)
                if domain & snapshot.nodes[old.node].bit and not domain & self._near(term, old, holder):
                    yield Veto(
                        ~domain, Binds.BALANCE, f"it would leave {holder.name} without the pod that it needs nearby"
                    )
        if self.preferred and new.spec.preferences and self.scope.has_pod(new):
            yield self.veto_worse(old, new, self.weights(old, new), "it would still prefer to be near other pods")

    def idle(self) -> str:
        return "every pod is near the pods that it needs"


class _Broken(PodProblem):
    strategy: RemovePodsViolatingPodAffinity

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return Destinations(self.strategy.meeting(old, new), "meets its pod affinity", overrides_balance=True)
