"""What a pass would meet on a batch of nodes: in its drain, and then at the gate. This needs no cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..cluster.pod import Pod
from ..drain.plan import ask_for_consent, assume_cordoned, check_drain, drain_guards, drain_policy
from ..methods.stop import Stop
from ..planning.guards import Guards
from ..planning.moves import Move
from ..planning.planner import Planner
from ..rules.reasons import Reason, Refusal
from ..strategies.drain import DrainRules
from ..wording import some
from .gate import Gate


class Cause(NamedTuple):
    """One thing that keeps a batch from being patched."""

    label: str
    cure: str
    detail: str

    @classmethod
    def of(cls, refusal: Refusal, prefix: str = "") -> Cause:
        return cls(refusal.reason.label, refusal.reason.cure, prefix + refusal.detail)


@dataclass(frozen=True, slots=True)
class Forecast:
    """The outlook for one batch, in the cluster as it is now."""

    nodes: list[str]
    moves: list[Move]
    stays: Callable[[Pod], bool]  # whether a pod will still be on its node after the drain
    blockers: list[Cause]  # of the drain
    obstacles: list[Refusal]  # at the gate
    consent: set[str]  # the entries that allow_downtime_for lacks

    @property
    def causes(self) -> list[Cause]:
        return self.blockers + [Cause.of(each) for each in self.obstacles if not _ends_by_itself(each)]

    @property
    def is_hopeless(self) -> bool:
        """Whether waiting cannot help. A member that is down counts among the causes, but may come back."""
        return bool(self.blockers) or not all(each.passes for each in self.obstacles)

    @property
    def waits(self) -> list[tuple[str, str]]:
        """Who waits, and for what."""
        moving = [(str(move.pod), move.waits_for) for move in self.moves if move.waits_for]
        passing = (each.detail for each in self.obstacles if _ends_by_itself(each))
        return moving + [(some(self.nodes), f"this to pass: {detail}") for detail in passing]


def _ends_by_itself(obstacle: Refusal) -> bool:
    return obstacle.passes and obstacle.reason in (Reason.RUNNING_JOB, Reason.OPERATOR, Reason.OUTSIDE_WINDOW)


def forecast(planner: Planner, rules: DrainRules, guards: Guards, nodes: list[str], patience: float = 0) -> Forecast:
    """`planner` lends what it knows of the cluster, and is left as it was. `patience` is the gate's."""
    rules = replace(rules, nodes=frozenset(nodes))
    planner = _draining(planner, rules, guards)
    plan, found = check_drain(planner, rules)
    consent, found = ask_for_consent(planner, rules, found, lambda: None)
    blockers = [Cause.of(refusal, f"{pod} on {pod.node}: ") for pod, refusal in found]
    in_place = {move.pod.uid for move in plan.moves if move.stays}

    def stays(pod: Pod) -> bool:
        return pod.uid in in_place or stays_in_any_drain(rules, pod)

    gate = Gate(planner.snapshot, guards, stays, patience)
    needed = {*consent, *gate.lacking_consent(nodes)} - guards.allow_downtime_for
    return Forecast(nodes, plan.moves, stays, blockers, gate.obstacles(nodes), needed)


def without_another_place(planner: Planner, rules: DrainRules, guards: Guards, nodes: Iterable[str]) -> set[str]:
    """The uids of the pods that would be down for as long as their node, even if that were drained alone."""
    snapshot, found = planner.snapshot, set[str]()
    for name in nodes:
        with snapshot.transaction():
            assume_cordoned(snapshot, [name])
            alone = _draining(planner, replace(rules, nodes=frozenset([name])), guards)
            stop = Stop(alone.strategies[0].disruption)
            found.update(pod.uid for pod in list(snapshot.nodes[name].pods.values()) if not stop.obstacle(pod))
    return found


def _draining(planner: Planner, rules: DrainRules, guards: Guards) -> Planner:
    draining = drain_guards(rules, guards)
    return planner.fresh(drain_policy(rules, draining), draining)


def stays_in_any_drain(rules: DrainRules, pod: Pod) -> bool:
    return bool(rules.why_left_out(pod)) or pod.is_daemon
