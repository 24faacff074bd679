"""RemovePodsViolatingNodeAffinity: move pods to nodes that meet their node affinity, or meet it better."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.constraints import PREFERRED, REQUIRED
from ..cluster.pod import Pod
from ..config.fields import Fields
from ..scheduler.tiers import Tiers, tally
from .affinity import AffinityStrategy, UnmetPreference
from .base import PodProblem, Problem, Veto


@dataclass(kw_only=True)
class RemovePodsViolatingNodeAffinity(AffinityStrategy):
    """Moves pods whose node no longer meets their node affinity, or meets it worse than another."""

    name = "RemovePodsViolatingNodeAffinity"
    rule = "node affinity"

    @classmethod
    def read(cls, args: Fields) -> Self:
        scope, types = args.scope(), args.texts("nodeAffinityType", (REQUIRED, PREFERRED))
        if not types:
            args.missing("nodeAffinityType")
        return cls(scope=scope, required=REQUIRED in types, preferred=PREFERRED in types)

    def problems(self) -> Iterator[Problem]:
        pods = [pod for pod in self.pods() if pod.spec.required_nodes or pod.spec.preferred_nodes]
        for pod in self.in_order(pods):
            if self._broken(pod):
                yield PodProblem(self, pod, self._broken)
            elif self.unmet_preference(pod):
                yield UnmetPreference(self, pod, self.unmet_preference)

    def _broken(self, pod: Pod) -> str | None:
        here = self.context.snapshot.nodes[pod.node].bit
        if self.required and pod.spec.required_nodes and not here & self.context.scheduler.filters.affinity(pod.spec):
            return f"{pod.node} no longer meets its node affinity ({' or '.join(map(str, pod.spec.required_nodes))})"
        return None

    def weights(self, old: Pod, new: Pod) -> Tiers:
        nodes, matching = self.context.snapshot.nodes, self.context.scheduler.filters.matching
        return tally(nodes.all, ((weight, matching((term,))) for weight, term in new.spec.preferred_nodes))

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        if self.preferred and new.spec.preferred_nodes and self.scope.has_pod(new):
            yield self.veto_worse(old, new, self.weights(old, new), "it would still prefer another node")

    def idle(self) -> str:
        return "every pod's node meets its node affinity"
