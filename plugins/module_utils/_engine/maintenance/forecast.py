"""What a pass would meet on a batch of nodes: in its drain, and then at the gate. This needs no cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..cluster.pod import Pod
from ..drain.plan import ask_for_consent, check_drain, drain_guards, drain_policy
from ..planning.guards import Guards, full_name
from ..planning.moves import Move
from ..planning.planner import Planner
from ..rules.reasons import Reason, Refusal
from ..strategies.drain import DrainRules
from .gate import Gate

# What holds up the gate, and ends without anybody's help.
_ENDS_BY_ITSELF = (Reason.RUNNING_JOB, Reason.OPERATOR)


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
        return self.blockers + [Cause.of(each) for each in self.obstacles if each.reason not in _ENDS_BY_ITSELF]

    @property
    def waits(self) -> list[str]:
        moving = [f"{move.pod} waits for {move.waits_for}" for move in self.moves if move.waits_for]
        return moving + [each.detail for each in self.obstacles if each.reason in _ENDS_BY_ITSELF]


def forecast(planner: Planner, rules: DrainRules, guards: Guards, nodes: list[str]) -> Forecast:
    """`planner` lends what it knows of the cluster, and is left as it was."""
    rules = replace(rules, nodes=frozenset(nodes))
    draining = drain_guards(rules, guards)
    planner = planner.fresh(drain_policy(rules, draining), draining)
    plan, found = check_drain(planner, rules)
    consent, found = ask_for_consent(planner, rules, found, lambda: None)
    blockers = [Cause.of(refusal, f"{pod} on {pod.node}: ") for pod, refusal in found]
    in_place = {move.pod.uid for move in plan.moves if move.stays}

    def stays(pod: Pod) -> bool:
        return pod.uid in in_place or stays_in_any_drain(rules, pod)

    obstacles = Gate(planner.snapshot, guards, stays).obstacles(nodes)
    needed = {*consent, *_consent_at_the_gate(planner, guards, stays, nodes, obstacles)} - guards.allow_downtime_for
    return Forecast(nodes, plan.moves, stays, blockers, obstacles, needed)


def stays_in_any_drain(rules: DrainRules, pod: Pod) -> bool:
    return bool(rules.why_left_out(pod)) or pod.is_daemon


def _consent_at_the_gate(
    planner: Planner, guards: Guards, stays: Callable[[Pod], bool], nodes: list[str], obstacles: list[Refusal]
) -> set[str]:
    """The workloads that stay, and that the gate would not let go down even if all the others might."""

    def lacks_consent(found: Collection[Refusal]) -> bool:
        return any(each.reason.needs_consent and each.reason not in _ENDS_BY_ITSELF for each in found)

    def is_needed(name: str) -> bool:
        others = replace(guards, allow_downtime_for=guards.allow_downtime_for | (names - {name}))
        return lacks_consent(Gate(snapshot, others, stays).obstacles(nodes))

    if not lacks_consent(obstacles):
        return set()
    snapshot = planner.snapshot
    pods = (pod for name in nodes for pod in snapshot.nodes[name].pods.values())
    names = {full_name(snapshot.workload_ref(pod)) for pod in pods if stays(pod)}
    return set(filter(is_needed, names))
