"""PodLifeTime: replace pods by their age, state, conditions or exit codes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

from ..cluster.pod import Condition, Pod
from ..cluster.times import format_duration, parse_time
from ..config.fields import Fields
from .renewal import Renewal

_STATES = (
    *("Running", "Pending", "Succeeded", "Failed", "Unknown"),
    *("NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError"),
    *("PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError"),
    *("ErrImagePull", "CreateContainerError", "InvalidImageName"),
    *("OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun", "StartError"),
)


class ConditionFilter(NamedTuple):
    """An entry of the argument `conditions`: a test of one of a pod's conditions."""

    type: str
    status: str
    reason: str
    seconds: int | None

    def matches(self, condition: Condition, now: float) -> bool:
        if any(wanted and wanted != actual for wanted, actual in zip(self[:3], condition[:3], strict=True)):
            return False
        since = parse_time(condition[3])
        return self.seconds is None or (since is not None and now - since >= self.seconds)


@dataclass(kw_only=True)
class PodLifeTime(Renewal):
    """Replaces the pods that match all of its arguments."""

    name = "PodLifeTime"

    max_age: int | None = None
    states: frozenset[str] = frozenset()
    conditions: tuple[ConditionFilter, ...] = ()
    only_exit_codes: frozenset[int] = frozenset()
    owners: frozenset[str] = frozenset()
    excluded_owners: frozenset[str] = frozenset()

    @classmethod
    def read(cls, args: Fields) -> Self:
        owners, excluded_owners = args.include_exclude("ownerKinds")
        strategy = cls(
            scope=args.scope(),
            with_init=args.flag("includingInitContainers"),
            with_ephemeral=args.flag("includingEphemeralContainers"),
            max_age=args.integer("maxPodLifeTimeSeconds"),
            states=frozenset(args.texts("states", _STATES)),
            conditions=tuple(map(_condition, args.sections("conditions"))),
            only_exit_codes=args.integers("exitCodes"),
            owners=owners,
            excluded_owners=excluded_owners,
        )
        if strategy.max_age is None and not (strategy.states or strategy.conditions or strategy.only_exit_codes):
            args.missing("maxPodLifeTimeSeconds", "states", "conditions", "exitCodes")
        return strategy

    def diagnose(self, pod: Pod) -> str | None:
        if self.max_age is not None and self.age(pod) <= self.max_age:
            return None
        if pod.owned_by(self.excluded_owners) or (self.owners and not pod.owned_by(self.owners)):
            return None
        now = self.context.snapshot.now
        states = self.states & {pod.phase, *self.reasons(pod)}
        codes = self.only_exit_codes & self.exit_codes(pod)
        conditions = [c for c in pod.conditions if any(wanted.matches(c, now) for wanted in self.conditions)]
        if (self.states and not states) or (self.only_exit_codes and not codes) or (self.conditions and not conditions):
            return None
        facts = [f"it is {format_duration(self.age(pod))} old"]
        if self.max_age is not None:
            facts[0] += f" (the limit is {format_duration(self.max_age)})"
        facts += [f"is {state}" for state in sorted(states)]
        facts += [f"exited with {code}" for code in sorted(codes)]
        return " and ".join(facts + [f"has {kind}={status}" for kind, status, _, _ in conditions])

    def idle(self) -> str:
        return "no pod matches by age and state"


def _condition(args: Fields) -> ConditionFilter:
    status = args.text("status", ("True", "False", "Unknown"))
    wanted = ConditionFilter(
        args.text("type"), status, args.text("reason"), args.integer("minTimeSinceLastTransitionSeconds")
    )
    if wanted == ("", "", "", None):
        args.missing("type", "status", "reason", "minTimeSinceLastTransitionSeconds")
    return wanted
