"""RemovePodsHavingTooManyRestarts: replace pods whose containers keep restarting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from ..cluster.pod import Pod
from ..config.fields import Fields
from .renewal import Renewal


@dataclass(kw_only=True)
class RemovePodsHavingTooManyRestarts(Renewal):
    """Replaces pods whose restarts add up to a threshold."""

    name = "RemovePodsHavingTooManyRestarts"

    threshold: int
    states: frozenset[str] = frozenset()

    @classmethod
    def read(cls, args: Fields) -> Self:
        return cls(
            scope=args.scope(),
            with_init=args.flag("includingInitContainers"),
            states=frozenset(args.texts("states", ("Running", "CrashLoopBackOff"))),
            threshold=args.integer("podRestartThreshold", 1, 2**31 - 1) or args.missing("podRestartThreshold"),
        )

    def urgency(self, pod: Pod) -> int:
        return sum(status.restarts for status in self.statuses(pod))

    def diagnose(self, pod: Pod) -> str | None:
        if not pod.statuses or self.urgency(pod) < self.threshold:
            return None
        if self.states and self.states.isdisjoint({pod.phase, *(status.waiting for status in self.statuses(pod))}):
            return None
        return f"it has restarted {self.urgency(pod)} times (the threshold is {self.threshold})"

    def idle(self) -> str:
        return f"no pod has restarted {self.threshold} times"
