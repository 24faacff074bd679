"""RemovePodsViolatingNodeTaints: move pods off nodes whose taints they do not tolerate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.pod import Pod
from ..cluster.taints import NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, is_passing, tolerates
from ..config.fields import Fields
from .base import Binds, PodProblem, Problem, Strategy, Veto


@dataclass(kw_only=True)
class RemovePodsViolatingNodeTaints(Strategy):
    """Moves pods off nodes that were tainted after the pods were placed."""

    name = "RemovePodsViolatingNodeTaints"

    soft: bool = False
    included: tuple[str, ...] | None = None
    excluded: tuple[str, ...] = ()
    ignore_passing: bool = False

    @classmethod
    def read(cls, args: Fields) -> Self:
        included, excluded = args.texts("includedTaints"), args.texts("excludedTaints")
        if included and excluded:
            args.fail("", "takes includedTaints or excludedTaints, not both")
        return cls(
            scope=args.scope(),
            soft=args.flag("includePreferNoSchedule"),
            included=included if args.has("includedTaints") else None,
            excluded=excluded,
        )

    def acts_on(self, taint: Taint) -> bool:
        names = {taint.key, f"{taint.key}={taint.value}"} if taint.value else {taint.key}
        return (
            (taint.effect == NO_SCHEDULE or (self.soft and taint.effect == PREFER_NO_SCHEDULE))
            and (self.included is None or not names.isdisjoint(self.included))
            and names.isdisjoint(self.excluded)
            and not (self.ignore_passing and is_passing(taint))
        )

    def problems(self) -> list[Problem]:
        tainted = self.context.snapshot.nodes.where(lambda node: any(map(self.acts_on, node.taints)))
        pods = self.in_order(filter(self._diagnose, self.pods(tainted)))
        return [PodProblem(self, pod, self._diagnose) for pod in pods]

    def _diagnose(self, pod: Pod) -> str | None:
        for taint in self.context.snapshot.nodes[pod.node].taints:
            if self.acts_on(taint) and not tolerates(pod.spec.tolerations, taint):
                return f"it does not tolerate the taint {taint} on {pod.node}"
        return None

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        # The scheduler itself keeps pods away from NoSchedule taints.
        if self.soft and self.scope.has_pod(new):
            for taint, nodes in self.context.snapshot.nodes.taints.items():
                if self.acts_on(taint) and not tolerates(new.spec.tolerations, taint):
                    yield Veto(nodes & self.context.nodes(), Binds.ALL, f"it would not tolerate {taint}")

    def idle(self) -> str:
        return "no pod is on a node with a taint that should drive it off"
