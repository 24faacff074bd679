"""Checks of how a workload would fare in a drain, or if a node or a zone were lost."""

from __future__ import annotations

import math
from collections import Counter
from itertools import product
from operator import attrgetter

from ...cluster.budget import Budget
from ...cluster.constraints import HOSTNAME, ZONE
from ...cluster.node import Node
from ...cluster.nodeset import NodeSet
from ...cluster.pod import Pod
from ...cluster.snapshot import Snapshot
from ...planning.availability import services_without_probe
from ...rules.groups import Group
from ...sizing.subjects import STATIC_POD, Subject
from ...sources.kinds import VOLUME_KINDS
from ...wording import some
from ..findings import Problem, Severity

# Their pods don't stand in for one another, and the disruption controller finds no scale for them.
_UNSCALED = frozenset({"DaemonSet", "Job", "CronJob", "Pod", STATIC_POD})


def _is_unscaled(subject: Subject) -> bool:
    return subject.ref.kind in _UNSCALED or subject.newest.is_daemon


def missing_budget(subject: Subject) -> Problem | None:
    if _is_unscaled(subject) or subject.budgets or subject.workload.replicas < 2:
        return None
    replicas = subject.workload.replicas
    # The disruption controller can count the replicas of a custom kind only if that has a scale subresource.
    rule = f"minAvailable: {replicas - 1}" if subject.operator == subject.ref else "maxUnavailable: 1"
    remedy = f"Add one with {rule}, so that a drain cannot take them all at once."
    if subject.operator:
        remedy += f" First see whether {subject.operator} has a setting for it, since two budgets block every eviction."
    return Problem(Severity.warning, f"no PodDisruptionBudget covers its {replicas} replicas", remedy)


def ineffective_budget(subject: Subject) -> Problem | None:
    alone = [cover[0] for cover in subject.covers if len(cover) == 1 and subject.pods]
    return next(filter(None, (_ineffective(subject, budget) for budget in alone)), None)


def _ineffective(subject: Subject, budget: Budget) -> Problem | None:
    group = subject.groups.of_budget(budget)
    if group.needs or not (replicas := group.size):
        return None
    if budget.min_available is not None:
        rule = f"minAvailable {budget.min_available}"
    elif budget.max_unavailable is not None and replicas > 1:
        rule = f"maxUnavailable {budget.max_unavailable}, of {replicas} in all"
    else:
        return None
    evidence = f"PodDisruptionBudget {budget.name} has {rule}, so it protects nothing"
    if replicas < 2:
        return Problem(Severity.info, evidence, "Run a second replica, and give the budget minAvailable: 1 instead.")
    remedy = f"Give it minAvailable: {replicas - 1} instead, so that a drain cannot take all the pods at once."
    if subject.operator:
        remedy += f" If the operator made the budget, set that in {subject.operator}."
    return Problem(Severity.warning, evidence, remedy)


def unused_budget(snapshot: Snapshot, budget: Budget) -> Problem | None:
    if budget.expected or any(snapshot.placed.select(budget.namespace, budget.selector)):
        return None
    if any(budget in snapshot.budgets_of(pod) for pod in snapshot.pending.values()):
        return None
    return Problem(
        Severity.info,
        "its selector matches no pod, so it protects nothing",
        "Make the selector match the pods' labels, or delete the budget, unless its workload is scaled to zero.",
    )


def broken_budget(snapshot: Snapshot, budget: Budget) -> Problem | None:
    if not budget.fault:
        return None
    return Problem(
        Severity.critical,
        f"its controller cannot count its pods (SyncFailed), so it allows no eviction: {budget.fault}",
        "Give it a number in minAvailable, which works for pods of every owner, or narrow its selector so that it "
        "leaves out the pods of Jobs and of other owners that have no scale.",
    )


def overlapping_budgets(subject: Subject) -> Problem | None:
    if len(budgets := max(subject.covers, key=len)) < 2 or not subject.pods:
        return None
    return Problem(
        Severity.critical,
        f"{len(budgets)} PodDisruptionBudgets cover its pods: {some(sorted(budget.name for budget in budgets))}",
        "Keep one: the API refuses to evict a pod that has several, so drains hang.",
    )


def blocking_budget(subject: Subject) -> Problem | None:
    blocking = [(budget, why) for budget in subject.budgets if subject.pods and (why := _why_never(subject, budget))]
    if not blocking:
        return None
    blocks = [f"PodDisruptionBudget {budget.name} {why}" for budget, why in blocking]
    if subject.operator:
        return Problem(
            Severity.warning,
            f"{some(blocks, '; ')}; it guards the pods of an operator ({subject.operator})",
            "Leave an operator's budget as it is: many operators lift theirs once the node is cordoned and its work "
            "has moved. If a drain still hangs, use the operator's own procedure for node maintenance.",
        )
    return Problem(
        Severity.critical,
        some(blocks, "; "),
        f"{_how_to_unblock(subject, blocking[0][0])} It allows no eviction even when all are Ready, so drains hang.",
    )


def _how_to_unblock(subject: Subject, budget: Budget) -> str:
    """A number in minAvailable works for every kind of owner. More replicas alone get past no other rule."""
    replicas = subject.groups.of_budget(budget).size
    if replicas > 1:
        return f"Give the budget minAvailable: {replicas - 1} instead."
    if not all(budget in cover for cover in subject.covers):
        return "It guards one pod, such as a primary. Unless an operator does so, switch over before each drain."
    if _is_unscaled(subject):
        return "Delete the budget, since it has only one pod to guard."
    rule = "" if budget.min_available == 1 else " and give it minAvailable: 1 instead"
    return f"Delete the budget, or add a replica{rule}."


def missing_readiness_probe(subject: Subject) -> Problem | None:
    services = services_without_probe(subject.snapshot, subject.newest)
    if not services or not subject.pods or subject.newest.static:
        return None
    where = f" Set it in {subject.operator}." if subject.operator else ""
    return Problem(
        Severity.warning,
        f"it has no readiness probe, so the Service {min(service.name for service in services)} sends requests to a "
        "new pod before that can answer, and some may fail in each rollout and each move",
        f"Add a readinessProbe to the container that serves them.{where}",
    )


def released_pod(subject: Subject) -> Problem | None:
    """A released pod has no controller, so it is a subject of its own."""
    if not (owner := subject.newest.released):
        return None
    return Problem(
        Severity.warning,
        f"a surge released it from {owner.ref} and has not finished, so drains and rollouts do not remove it",
        "Unless a run is moving it now, run the rebalance with max_evictions: 0, which clears it and moves nothing "
        "else. docs/surge.md has the command that gives it back by hand.",
    )


def replicas_on_one_node(subject: Subject) -> Problem | None:
    hosts = _hosts(subject)
    if len(hosts) < 2 or any(node is not hosts[0] for node in hosts) or len(subject.snapshot.nodes) < 2:
        return None
    evidence = f"all {len(hosts)} replicas run on {hosts[0].name}"
    return Problem(Severity.warning, evidence, _how_to_spread(subject, "node", HOSTNAME, hosts[0].bit))


def replicas_in_one_zone(subject: Subject) -> Problem | None:
    hosts = _hosts(subject)
    if all(node is hosts[0] for node in hosts):
        return None
    zone = hosts[0].zone
    if not zone or any(node.zone != zone for node in hosts) or len(subject.zones) < 2:
        return None
    evidence = f"all {len(hosts)} replicas run in {zone}, one of {len(subject.zones)} zones"
    here = subject.snapshot.nodes.where(lambda node: node.zone == zone)
    return Problem(Severity.warning, evidence, _how_to_spread(subject, "zone", ZONE, here))


def fragile_group(subject: Subject) -> Problem | None:
    """At the moment of the loss, before any pod is back. A group of several workloads is reported on one of them."""
    nodes = subject.snapshot.nodes
    groups = [group for group in subject.groups.of(subject.pods) if _could_bear_a_loss(subject, group)]
    places = [("node", HOSTNAME, len(nodes), attrgetter("name"))]
    places += [("zone", ZONE, len(subject.zones), attrgetter("zone"))]
    # A budget says more than a Service, and that more than a workload.
    groups.sort(key=lambda group: (not group.is_budget, not group.is_service))
    for (place, key, domains, domain_of), group in product(places, groups):
        members = [pod for pod in group.members if pod.node and pod.active]
        held = Counter(filter(None, (domain_of(nodes[pod.node]) for pod in members)))
        if domains < 2 or not held or len(members) < group.needs:
            continue
        fullest = max(sorted(held), key=held.__getitem__)
        left, may_hold = len(members) - held[fullest], group.size - group.needs
        first = min((pod for pod in members if domain_of(nodes[pod.node]) == fullest), key=str)
        if left >= group.needs or first not in subject.pods or (not left and _is_found_huddled(subject, members)):
            continue
        # Pods that keep state are often a quorum, and slow to come back. Others fall short of a budget for minutes.
        is_grave = not left or any(pod.static or pod.lasting_claims for pod in members)
        if may_hold * domains >= group.size:
            remedy = f"Spread its pods by {key}, so that all run and no {place} holds more than {may_hold}."
            if any(pod.lasting_claims for pod in members):
                remedy += f" A pod that its volume ties to {fullest} needs a new volume elsewhere."
        elif is_grave:
            remedy = f"Spread its pods over at least {math.ceil(group.size / may_hold)} {place}s; there are {domains}."
        else:
            continue
        evidence = (
            f"{group} needs {group.needs} of its {group.size} pods, and the loss of the {place} {fullest} would leave "
            f"{left or 'none'}"
        )
        return Problem(Severity.warning if is_grave else Severity.info, evidence, remedy)
    return None


def _could_bear_a_loss(subject: Subject, group: Group) -> bool:
    """A node's own agents are not missed once it is gone, unless they take the traffic from outside."""
    ref = group.ref
    if group.per_node and not (group.is_service and subject.snapshot.services[ref.namespace, ref.name].exposed):
        return False
    return 0 < group.needs < group.size and not all(pod.spec.runs_once for pod in group.members)


def _is_found_huddled(subject: Subject, members: list[Pod]) -> bool:
    """Whether replicas-on-one-node or replicas-in-one-zone says the same of the same pods."""
    is_own = set(subject.workload.pods).issuperset(members)
    return is_own and bool(replicas_on_one_node(subject) or replicas_in_one_zone(subject))


def _how_to_spread(subject: Subject, place: str, key: str, here: NodeSet) -> str:
    """By a rollout, which also replaces the pods that a rebalance would leave, such as critical ones."""
    scheduler, pods = subject.scheduler, [pod for pod in subject.workload.pods if pod.active]
    elsewhere = scheduler.filters.eligible(subject.snapshot.replacement_spec(subject.newest)) & ~here
    if not elsewhere:
        return f"No other {place} can take its pods. Add one that can, or widen its node selector or tolerations."
    if any(pod.claims for pod in pods) and subject.snapshot.denied.intersection(VOLUME_KINDS):
        return f"Its volumes could not be read, and may tie its pods to this {place}. Let the audit list them."
    if all(pod.claims and not scheduler.within_reach(pod) & elsewhere for pod in pods):
        return f"Its volumes tie every pod to this {place}. Give one replica a new volume in another {place}."
    settings = ["maxSkew: 1", "whenUnsatisfiable: DoNotSchedule", "nodeTaintsPolicy: Honor"]
    if subject.ref.kind == "Deployment":
        # Otherwise the old pods count during the rollout, and every new one avoids their place.
        settings.append("matchLabelKeys: [pod-template-hash]")
    constraint = f"a topology spread constraint on {key} ({', '.join(settings)}) with a labelSelector for its own pods"
    if subject.operator:
        return f"Set {constraint} in {subject.operator}: its operator would undo a change to the workload itself."
    if subject.ref.kind in ("ReplicaSet", "ReplicationController"):
        return f"Add {constraint} to its template, and then delete its pods one at a time."
    return f"Add {constraint} to its template. The rollout that follows spreads the pods."


def _hosts(subject: Subject) -> list[Node]:
    if _is_unscaled(subject):
        return []
    return [subject.snapshot.nodes[pod.node] for pod in subject.workload.pods if pod.node and pod.active]


def _why_never(subject: Subject, budget: Budget) -> str | None:
    """Judged by the replicas that should exist, so that a budget which is spent only for now is no finding."""
    if budget.allowed and budget.current:
        return None
    if budget.min_available is None and budget.max_unavailable is None:
        return "sets neither minAvailable nor maxUnavailable"
    needs_scale = budget.max_unavailable is not None or isinstance(budget.min_available, str)
    if needs_scale and _is_unscaled(subject) and not budget.expected:
        return f"needs a number in minAvailable, because a {subject.ref.kind} has no scale"
    group = subject.groups.of_budget(budget)
    if not group.size or group.could_spare(1):
        return None
    if budget.max_unavailable is not None:
        return f"has maxUnavailable {budget.max_unavailable}"
    return f"has minAvailable {budget.min_available}, of {group.size} in all"
