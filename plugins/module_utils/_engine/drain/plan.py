"""Can these nodes be drained together? The drain is simulated in the snapshot, so this needs no cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.taints import CORDON
from ..methods.table import METHODS
from ..planning.drain_rules import broken_rules
from ..planning.guards import Guards, full_name
from ..planning.loop import Loop
from ..planning.plan import Plan
from ..planning.planner import Planner
from ..planning.simulated import SimulatedExecutor
from ..policy.model import Amount, Evictor, Policy, Profile
from ..rules.health import is_stuck
from ..rules.reasons import Reason, Refusal
from ..scheduler.profile import DEFAULT_PROFILES, Profiles
from ..strategies.drain import Drain, DrainRules
from ..wording import some

_ALL_PODS = Amount(10**9)


class Blocker(NamedTuple):
    """A pod that keeps its node from being emptied, and one reason why. A pod may have several."""

    pod: Pod
    refusal: Refusal


class DrainPlan(NamedTuple):
    """The moves of a simulated drain. The nodes can be emptied if there are no blockers."""

    plan: Plan
    blockers: list[Blocker]


def drain_policy(rules: DrainRules, guards: Guards, avoid: Iterable[str] = ()) -> Policy:
    """kubectl's rules hold on the drained nodes. The pods that make way on others have the usual protections."""
    drain = Drain(rules=rules, avoid=frozenset(avoid), make_room=guards.make_room)
    return Policy((Profile("drain", (drain,), Evictor(known_owners_only=True, only_real_losses=True, drain=rules)),))


def drain_guards(rules: DrainRules, guards: Guards) -> Guards:
    """Where nodes come on demand, a new one is better than moving pods that could have stayed."""
    return replace(
        guards,
        draining=rules.nodes,
        max_evictions=guards.max_evictions or _ALL_PODS,
        make_room=guards.make_room and guards.require_destination,
    )


def plan_drain(
    snapshot: Snapshot, rules: DrainRules, guards: Guards, profiles: Profiles = DEFAULT_PROFILES
) -> DrainPlan:
    """What k8s_drain would do. The snapshot is left as it was."""
    guards = drain_guards(rules, guards)
    return check_drain(Planner(snapshot, drain_policy(rules, guards), guards, METHODS, profiles), rules)


def check_drain(planner: Planner, rules: DrainRules, interrupt: Callable[[], None] = lambda: None) -> DrainPlan:
    """The same for the planner of a drain, which is left as it was too."""
    snapshot, guards = planner.snapshot, replace(planner.guards, waits=False)
    with snapshot.transaction():
        assume_cordoned(snapshot, rules.nodes)
        pods, will_finish = rules.pods_to_leave(snapshot), planner.strategies[0].disruption.will_finish
        judged = (pod for pod in pods if not pod.terminating and not will_finish(pod))
        blockers = [Blocker(pod, refusal) for pod in judged for refusal in broken_rules(snapshot, rules, pod)]
        # With those rules lifted, the simulation shows what else is in the way, so that one answer has it all.
        lifted = replace(rules, force=True, ignore_daemonsets=True, delete_emptydir_data=True)
        trial = planner.fresh(drain_policy(lifted, guards) if blockers else None, guards)
        plan = Loop(trial, SimulatedExecutor(snapshot, trial.scheduler, interrupt)).run()
        blockers += [Blocker(pod, why_left(plan, pod)) for pod in pods_in_the_way(snapshot, lifted, plan, dry=True)]
    return DrainPlan(plan, _in_order(blockers))


def ask_for_consent(
    planner: Planner, rules: DrainRules, blockers: list[Blocker], interrupt: Callable[[], None]
) -> tuple[list[str], list[Blocker]]:
    """The value of allow_downtime_for that lifts all that it can, and the blockers, with any that it uncovers."""
    named, found, latest = planner.guards.allow_downtime_for, dict(map(_keyed, blockers)), blockers
    while more := _lacking_consent(planner, latest) - named:
        named |= more
        latest = check_drain(planner.fresh(None, replace(planner.guards, allow_downtime_for=named)), rules, interrupt)[
            1
        ]
        found = dict(map(_keyed, latest)) | found
    return (sorted(named) if named != planner.guards.allow_downtime_for else []), _in_order(found.values())


def _lacking_consent(planner: Planner, blockers: list[Blocker]) -> set[str]:
    pods = (pod for pod, refusal in blockers if refusal.reason.needs_consent)
    return {full_name(planner.snapshot.workload_ref(pod)) for pod in pods}


def _keyed(blocker: Blocker) -> tuple[tuple[str, Reason], Blocker]:
    return (blocker.pod.uid, blocker.refusal.reason), blocker


def _in_order(blockers: Iterable[Blocker]) -> list[Blocker]:
    return sorted(blockers, key=lambda blocker: (blocker.pod.node, str(blocker.pod)))


def pods_in_the_way(snapshot: Snapshot, rules: DrainRules, plan: Plan, *, dry: bool) -> list[Pod]:
    """Those that have yet to leave. A simulation takes a terminating pod for gone, unless that is long overdue."""
    staying = {move.pod.uid for move in plan.moves if move.stays}
    pods = (pod for pod in rules.pods_to_leave(snapshot) if pod.uid not in staying)
    return [pod for pod in pods if not (dry and pod.terminating) or is_stuck(pod, snapshot.now)]


def assume_cordoned(snapshot: Snapshot, names: Iterable[str]) -> None:
    """With the taint that follows a cordon, by which a spread constraint may leave the node out."""
    for name in names:
        node = snapshot.nodes[name]
        snapshot.put(replace(node, cordoned=True, taints=tuple(dict.fromkeys((*node.taints, CORDON)))))


def why_left(plan: Plan, pod: Pod) -> Refusal:
    if pod.released:
        return Refusal(Reason.RELEASED, "a surge has started its replacement, and it serves until that takes over")
    if pod.terminating:
        held = f"; it has the finalizer {some(pod.finalizers)}" if pod.finalizers else ""
        return Refusal(Reason.STILL_TERMINATING, f"it has been told to stop, and is not gone yet{held}")
    for move, result in plan.results.items():
        if move.pod.uid == pod.uid and result.outcome == "rolled_back":
            return Refusal(Reason.ROLLED_BACK, f"its surge was undone, as {result.note}")
    if kept := plan.kept.get(pod.uid):
        return kept.refusal
    if plan.stopped:
        return Refusal(Reason.LIMIT if plan.stopped == "limit" else Reason.RUN_WOULD_STOP, plan.why_stopped)
    return Refusal(Reason.CLUSTER_CHANGED, "it came to the node during the drain")
