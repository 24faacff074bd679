"""RemoveFailedPods: clear away pods that have failed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from ..cluster.pod import Pod
from ..cluster.times import format_duration
from ..config.fields import Fields
from .renewal import Renewal


@dataclass(kw_only=True)
class RemoveFailedPods(Renewal):
    """Removes pods whose phase is Failed, once they are old enough."""

    name = "RemoveFailedPods"

    min_age: int = 3600
    excluded_owners: tuple[str, ...] = ()
    only_reasons: frozenset[str] = frozenset()
    only_exit_codes: frozenset[int] = frozenset()

    @classmethod
    def read(cls, args: Fields) -> Self:
        min_age = args.integer("minPodLifetimeSeconds")
        return cls(
            scope=args.scope(),
            with_init=args.flag("includingInitContainers"),
            min_age=cls.min_age if min_age is None else min_age,
            excluded_owners=args.texts("excludeOwnerKinds"),
            only_reasons=frozenset(args.texts("reasons")),
            only_exit_codes=args.integers("exitCodes"),
        )

    def diagnose(self, pod: Pod) -> str | None:
        if (
            pod.phase != "Failed"
            or self.age(pod) < self.min_age
            or pod.owned_by(self.excluded_owners)
            or (self.only_reasons and self.only_reasons.isdisjoint(self.reasons(pod)))
            or (self.only_exit_codes and self.only_exit_codes.isdisjoint(self.exit_codes(pod)))
        ):
            return None
        causes = ", ".join(sorted(filter(None, self.reasons(pod))))
        return f"it failed{f' ({causes})' if causes else ''}, and is {format_duration(self.age(pod))} old"

    def idle(self) -> str:
        return f"no failed pod that matches is {format_duration(self.min_age)} old"
