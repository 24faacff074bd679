"""The answers of a simulation, as rows and sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import PODS
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..planning.moves import Move
from ..results.tables import Table, nested_limit, tabulate
from ..strategies.meters import Meter
from ..wording import count, some
from .arrivals import Outage, Outcome, Stuck
from .explanation import NodeFit
from .questions import instance_type
from .scaling import Headroom, Scaling
from .shortfalls import Shortfall
from .tolerance import Loss

Row = dict[str, Any]


@dataclass
class Answers:
    """All that the questions of one task have found."""

    before: dict[str, Row]  # the state of each node
    outcome: Outcome = field(default_factory=Outcome)
    scaled: list[tuple[Scaling, int, int, Headroom]] = field(default_factory=list)  # with its pods before and after
    removable: list[Node] | None = None
    moves: list[Move] = field(default_factory=list)  # of the drain
    prices: dict[str, float] | None = None  # by node
    why_needed: dict[str, str] = field(default_factory=dict)  # by node
    obstacles: Counter[str] = field(default_factory=Counter)  # on how many nodes each reason keeps a pod
    losses: list[tuple[str | None, Loss]] = field(default_factory=list)  # with the label
    explained: tuple[Pod, list[NodeFit]] | None = None
    caveats: list[str] = field(default_factory=list)


def node_state(node: Node) -> Row:
    return {"pods": node.load(PODS), "requests_percent": Meter().percentages(node)}


def result_of(snapshot: Snapshot, scope: Scope, found: Answers, max_rows: int) -> Row:
    outcome, prices = found.outcome, found.prices
    losses = sorted(found.losses, key=lambda case: case[1].rank)
    later = [loss.outcome for _, loss in losses] or [Outcome()]
    after = {node.name: node_state(node) for node in snapshot.nodes if scope.has_node(node)}
    removable = [
        {"name": node.name, "instance_type": instance_type(node), "price": prices[node.name] if prices else None}
        for node in found.removable or ()
    ]
    summary: Row = {
        "fits": not any(each.stuck for each in (outcome, *later)),
        **{
            name: len(getattr(outcome, name)) + max(len(getattr(each, name)) for each in later)
            for name in ("unschedulable", "not_created", "uncertain", "outages")
        },
        "already_pending": sum(stuck.arrival.already_pending for stuck in outcome.unschedulable),
        "preempted": len(outcome.victims) + max(len(each.victims) for each in later),
        "survives": all(each.survived for each in (outcome, *later)) if losses else None,
        "savings": None if prices is None else round(sum(prices[node.name] for node in found.removable or ()), 6),
        "nodes_before": len(found.before),
        "nodes_after": len(after),
    }
    summary["message"] = " ".join(_sentences(found, losses, summary))
    pod = partial(_pod, snapshot)
    moves: list[tuple[Pod, str | None, str | None]] = [(a.pod, a.from_node, node) for a, node in outcome.placed.items()]
    moves += [(move.pod, move.pod.node, move.placement.node) for move in found.moves]

    def node_row(name: str) -> Row:
        node, why = snapshot.nodes[name], found.why_needed.get(name) if name in after else None
        return {
            "name": name,
            "zone": node.zone or None,
            "before": found.before.get(name),
            "after": after.get(name),
            "needed": why,
        }

    def change(name: str) -> tuple[bool, int, str]:
        both = name in found.before and name in after
        return both, -abs(after[name]["pods"] - found.before[name]["pods"]) if both else 0, name

    tables: dict[str, Table[Any]] = {
        "unschedulable": Table(outcome.unschedulable, partial(_stuck, snapshot)),
        "not_created": Table(outcome.not_created, partial(_stuck, snapshot)),
        "outages": Table(outcome.outages, _outage),
        "shortfalls": Table(outcome.shortfalls, _shortfall),
        "preempted": Table(list(outcome.victims.items()), lambda v: pod(v[0]) | {"node": v[0].node, "by": str(v[1])}),
        "moves": Table(moves, lambda move: pod(move[0]) | {"from_node": move[1], "to_node": move[2]}),
        "scaled": Table(found.scaled, lambda scaled: _scaled(*scaled)),
        "losses": Table(losses, lambda case: _loss(snapshot, case[0], case[1], nested_limit(max_rows))),
        "explanation": Table(found.explained[1] if found.explained else [], _fit),
        "nodes": Table(sorted(found.before | after, key=change), node_row),
    }
    result = {"changed": False, "msg": summary["message"], "summary": summary, "removable": removable}
    return tabulate(result | {"caveats": list(dict.fromkeys(found.caveats))}, tables, max_rows)


def _sentences(found: Answers, losses: list[tuple[str | None, Loss]], summary: Row) -> Iterator[str]:
    outcome = found.outcome
    asks_more = losses or found.explained or found.removable is not None
    if outcome.shortfalls:
        yield f"The cluster does not survive that: {_short(outcome)}."
    elif not outcome.stuck and all(outage.recovers for outage in outcome.outages) and (outcome.placed or not asks_more):
        yield "Every pod has a place."
    if trouble := _trouble(outcome):
        old = summary["already_pending"]
        yield f"{trouble}." + f" Pending already: {count(old, 'pod')}." * bool(old)
    if found.removable is not None:
        saving = "" if summary["savings"] is None else f", which saves {summary['savings']:.10g}"
        can_go = f"{len(found.removable)} of {count(len(found.removable) + summary['nodes_after'], 'node')} can go"
        yield f"{can_go}, with {count(len(found.moves), 'move')}{saving}." if found.removable else "No node can go."
        if reasons := [f"{reason} on {count(nodes, 'node')}" for reason, nodes in found.obstacles.most_common()]:
            yield f"Pods that cannot move keep nodes in use: {', '.join(reasons)}."
    if losses:
        failed, worst = [loss.name for _, loss in losses if not loss.outcome.survived], losses[0][1]
        if failed:
            yield f"The cluster does not survive the loss of {some(failed)}."
        elif outcome.survived:
            yield "The cluster survives each loss."
        if trouble := "; ".join(filter(None, [_short(worst.outcome), _trouble(worst.outcome)])):
            yield f"Then {trouble}." if failed == [worst.name] else f"The worst is that of {worst.name}: {trouble}."
    if found.explained:
        pod, fits = found.explained
        if fitting := sum(not fit.faults for fit in fits):
            yield f"{pod} fits on {count(fitting, 'node')}, and scores best on {fits[0].node.name}."
        else:
            cure = "".join(f" To place it on {best.node.name}, {best.cure}." for best in fits[:1])
            yield f"{pod} fits on no node.{cure}"


def _short(outcome: Outcome) -> str:
    return some(map(str, outcome.shortfalls), "; ")


def _trouble(outcome: Outcome) -> str:
    clauses = (
        (outcome.unschedulable, "pod", "would find no place"),
        (outcome.not_created, "pod", "would not be created"),
        (outcome.uncertain, "pod", "might find no place"),
        (outcome.victims, "pod", "would be preempted"),
        ([outage for outage in outcome.outages if not outage.recovers], "workload", "would stay down"),
        ([outage for outage in outcome.outages if outage.recovers], "workload", "would be down for a while"),
    )
    return ", ".join(f"{count(len(items), noun)} {fate}" for items, noun, fate in clauses if items)


def _pod(snapshot: Snapshot, pod: Pod) -> Row:
    return {"namespace": pod.namespace, "pod": pod.name, "workload": str(snapshot.workload_ref(pod))}


def _stuck(snapshot: Snapshot, stuck: Stuck) -> Row:
    arrival = stuck.arrival
    facts = {"from_node": arrival.from_node, "already_pending": arrival.already_pending, "tied": stuck.tied}
    return _pod(snapshot, arrival.pod) | facts | {"reason": stuck.reason}


def _outage(outage: Outage) -> Row:
    ref = outage.workload
    return {"namespace": ref.namespace, "workload": str(ref), "pods": outage.pods, "recovers": outage.recovers}


def _shortfall(shortfall: Shortfall) -> Row:
    ref = shortfall.group
    names = {"namespace": ref.namespace if ref else None, "group": str(ref or "control plane")}
    return names | {"needs": shortfall.needs, "left": shortfall.left}


def _scaled(scaling: Scaling, before: int, placed: int, room: Headroom) -> Row:
    ref = scaling.top.ref
    counts = {"before": before, "replicas": scaling.replicas, "placed": placed, "room_for": room.replicas}
    return {"namespace": ref.namespace, "workload": str(ref), **counts, "runs_out": room.runs_out}


def _loss(snapshot: Snapshot, label: str | None, loss: Loss, most: int | None) -> Row:
    outcome = loss.outcome
    return {
        "name": loss.name,
        "label": label,
        "nodes": loss.nodes.bit_count(),
        "survives": outcome.survived,
        "unschedulable": len(outcome.unschedulable),
        "outages": len(outcome.outages),
        "pods": [_stuck(snapshot, stuck) for stuck in sorted(outcome.stuck, key=lambda stuck: stuck.tied)[:most]],
        "workloads": list(map(_outage, outcome.outages[:most])),
        "shortfalls": list(map(_shortfall, outcome.shortfalls[:most])),
    }


def _fit(fit: NodeFit) -> Row:
    return {
        "node": fit.node.name,
        "fits": not fit.faults,
        "score": None if fit.faults else sum(fit.scores.values()),
        "scores": fit.scores,
        "faults": [fault.what for fault in fit.faults],
        "cure": fit.cure or None,
    }
