"""What k8s_deschedule returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..api.connection import connect
from ..cluster.quantity import total
from ..cluster.times import format_time
from ..config.scheduler_config import read_scheduler_config
from ..live.run import Run
from ..planning.guards import Guards
from ..planning.moves import Move
from ..planning.plan import Kept, MoveResult, Unresolved
from ..planning.planner import Planner
from ..policy.reading import read_policy, select
from ..policy.tuning import tune
from ..results.misspellings import check_label, check_scope
from ..results.tables import Table, both_ends, nested_limit, read_max_rows, tabulate
from ..rules.reasons import Reason
from ..strategies.high_node_utilization import HighNodeUtilization, drainable_pods
from ..utilization.troubles import troubles
from ..wording import count, some
from .advice import Adviser
from .balance_summary import BalanceSummary, Row
from .diff import diff
from .holds import hold_rows, hold_warnings

_SAMPLING = (
    "The scheduler scores only a sample of this cluster's nodes, so landings are less certain{}. "
    "To end that, set percentageOfNodesToScore: 100 in its configuration, and give that as scheduler_config."
)


def deschedule(
    options: Mapping[str, Any],
    *,
    check_mode: bool,
    with_diff: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    clock: Clock | None = None,
    connect: Callable[[Mapping[str, Any]], Api] = connect,
) -> Row:
    max_rows = read_max_rows(options)
    summaries: list[BalanceSummary] = []
    at_start: dict[str, Table[Any]] = dict.fromkeys(("hot_nodes", "pending"), Table([], dict))
    # Holds what a dry run does to the snapshot. Advice is planned once that has been taken back.
    simulation = ExitStack()

    def summarize(planner: Planner) -> None:
        summaries.append(BalanceSummary(planner, run.guards.scope, run.guards.pool_label))

    def start(planner: Planner) -> None:
        check_label(planner.snapshot, "pool_label", run.guards.pool_label)
        planner.plan.warnings += check_scope(planner.snapshot, run.guards.scope)
        at_start.update(troubles(planner.snapshot, run.guards.scope, planner.scheduler))
        summarize(planner)
        if run.dry:
            simulation.enter_context(planner.snapshot.transaction())

    policy = select(read_policy(options["policy"], options["policy_file"]), options["strategies"])
    policy = tune(policy, options)
    guards, profiles = Guards.from_options(options), read_scheduler_config(options["scheduler_config"])
    run = Run(options, policy, guards, profiles, check_mode, start, progress, clock or Clock())
    run.on_dump(options["snapshot"]) if options["snapshot"] else run.on_cluster(connect(options))
    if run.planner:
        summarize(run.planner)
    plan = run.plan
    done = {move: result for move, result in plan.results.items() if result.outcome != "planned"}
    counted = [move for move in plan.moves if run.dry or (move in done and done[move].outcome != "rolled_back")]
    rolled_back = any(result.outcome == "rolled_back" for result in done.values())
    summary: Row = {
        "moves": len(counted),
        "stopped": plan.stopped,
        "message": _message(run, counted),
        "advice": [],
        "dry_run": run.dry,
        "waves": plan.waves,
        "outcomes": dict(Counter(result.outcome for result in plan.results.values())),
        "kept": len(plan.kept),
        "unresolved": len(plan.unresolved),
        "before": summaries[0].balance if summaries else None,
        "after": summaries[-1].balance if summaries else None,
        "freed": _freed(run.planner),
    }
    result: Row = {
        "changed": bool(counted or rolled_back or run.cleaned or run.cleared) and (check_mode or not run.dry),
        "msg": summary["message"],
        "summary": summary,
        "kept": _kept(list(plan.kept.values()), max_rows),
        "holds": hold_rows(run),
        "not_applying": list(run.policy.not_applying),
        "server": run.server,
        "cluster": run.cluster,
        "moves": [move_row(move, result) for move, result in done.items()],
    }
    tables: dict[str, Table[Any]] = {
        "planned": Table([m for m in plan.moves if m not in done], lambda move: move_row(move, plan.results[move])),
        "unresolved": Table(plan.unresolved, _unresolved),
        "nodes": _nodes(run, summaries, max_rows),
        **at_start,
    }
    result = tabulate(result, tables, max_rows)
    result["moves"] += result.pop("planned")
    result["truncated"] = {"moves" if name == "planned" else name: cut for name, cut in result["truncated"].items()}
    simulation.close()
    if run.planner:
        adviser = Adviser(run.planner, options, summaries[-1].balance["imbalance"], plan.moves if run.dry else [])
        summary["advice"] = adviser.advice()
        result["msg"] = summary["message"] = " ".join([result["msg"], *(row["message"] for row in summary["advice"])])
    if with_diff:
        result["diff"] = diff(result)
    return result | {"failed": plan.failed, "warnings": _warnings(run, summaries)}


def _message(run: Run, moves: list[Move]) -> str:
    plan = run.plan
    if moves:
        verb = "Would evict" if run.dry else "Evicted"
        text = f"{verb} {count(len(moves), 'pod')}."
        if surges := sum(move.method == "surge" for move in moves):
            text = f"{'Would move' if run.dry else 'Moved'} {count(len(moves), 'pod')}, {surges} by surge."
        if useless := sum(plan.results[move].outcome == "misplaced" for move in moves):
            text += f" {useless} landed where it does not help."
    elif plan.stopped or plan.moves:
        text = "Nothing was evicted."
    elif plan.unresolved:
        first = plan.unresolved[0]
        subject = f"For {first.pod}, " if first.pod and first.pod.name not in first.problem else ""
        text = f"Nothing can be moved. {subject}{first.problem}: {first.reason}."
    elif plan.kept:
        kept = next(iter(plan.kept.values()))
        text = f"Nothing to do: the pods in question stay by design, such as {kept.pod} ({kept.refusal.reason})."
    else:
        text = f"Nothing to do: {'; '.join(plan.idle.values()) or 'the policy enables no strategy'}."
    if rolled_back := sum(result.outcome == "rolled_back" for result in plan.results.values()):
        text += f" Rolled back {count(rolled_back, 'surge')}, which cost no pod."
    if run.cleared:
        text += (
            f" {'Would clear' if run.dry else 'Cleared'} {count(run.cleared, 'pod')} that an earlier run left released."
        )
    if run.cleaned:
        verb = "Would remove" if run.dry else "Removed"
        text += f" {verb} the taint that an earlier run left on {count(run.cleaned, 'node')}."
    if plan.stopped:
        text += f" Stopped ({plan.stopped}): {plan.why_stopped.rstrip('.')}."
    if plan.unresolved and (moves or len(plan.unresolved) > 1):
        text += f" {count(len(plan.unresolved), 'problem')} left."
    return text


def move_row(move: Move, result: MoveResult) -> Row:
    row = {
        "namespace": move.pod.namespace,
        "pod": move.pod.name,
        "workload": str(move.workload),
        "method": move.method,
        "strategy": move.strategy,
        "reason": move.reason,
        "from_node": move.pod.node,
        "to_node": move.placement.node,
        "landed_on": result.landed_on,
        "outcome": result.outcome,
        "downtime": move.downtime,
        "wave": move.wave,
    }
    if result.outcome == "planned":
        return row | ({"note": result.note} if result.note else {})
    return row | {
        "replacement": result.replacement,
        "evicted_at": result.evicted_at and format_time(result.evicted_at),
        "finished_at": result.finished_at and format_time(result.finished_at),
        "note": result.note,
        "retries": result.retries,
    }


def _unresolved(problem: Unresolved) -> Row:
    pod = problem.pod
    return {
        "strategy": problem.strategy,
        "node": problem.node,
        "namespace": pod.namespace if pod else None,
        "pod": pod.name if pod else None,
        "problem": problem.problem,
        "reason": problem.reason,
    }


def _kept(kept: list[Kept], max_rows: int) -> list[Row]:
    by_reason: dict[Reason, list[Kept]] = {}
    for item in kept:
        by_reason.setdefault(item.refusal.reason, []).append(item)
    return [
        {
            "reason": reason.label,
            "count": len(items),
            "examples": [
                {
                    "namespace": k.pod.namespace,
                    "pod": k.pod.name,
                    "node": k.pod.node,
                    "strategy": k.strategy,
                    "detail": k.refusal.detail,
                }
                for k in _varied(items)[: nested_limit(max_rows)]
            ],
        }
        for reason, items in sorted(by_reason.items(), key=lambda entry: -len(entry[1]))
    ]


def _varied(items: list[Kept]) -> list[Kept]:
    """One pod of each owner, before any owner's second."""
    seen: Counter[object] = Counter()

    def turn(item: Kept) -> int:
        seen[item.pod.owner] += 1
        return seen[item.pod.owner]

    return sorted(items, key=turn)


def _nodes(run: Run, summaries: list[BalanceSummary], max_rows: int) -> Table[str]:
    if not run.planner:
        return Table([], lambda name: {})
    before, after, nodes = summaries[0], summaries[-1], run.planner.snapshot.nodes
    blank = dict.fromkeys(("source", "thresholds", "target_thresholds"))

    def urgency(name: str) -> tuple[bool, bool, bool, float, str]:
        was, now = before.nodes[name], after.nodes[name]
        fullness = max(was["requests_percent"].values())
        quiet = was["pods"] == now["pods"] and now["state"] == "normal"
        return now["state"] != "over", was["state"] != "over", quiet, -fullness, name

    def row(name: str) -> Row:
        pool = nodes[name].pool(run.guards.pool_label) or None
        return {
            "name": name,
            "pool": pool,
            **before.bounds.get(name, blank),
            "before": before.nodes[name],
            "after": after.nodes[name],
        }

    names = sorted(before.nodes.keys() & after.nodes.keys(), key=urgency)
    under = [name for name in names if before.nodes[name]["state"] == "under"]
    under.sort(key=lambda name: max(before.nodes[name]["requests_percent"].values()))
    return Table(both_ends(names, under, max_rows), row)


def _freed(planner: Planner | None) -> Row:
    """The nodes that consolidation emptied."""
    freed = {
        node.name: node
        for bound in (planner.strategies if planner else ())
        if isinstance(strategy := bound.strategy, HighNodeUtilization)
        for node in strategy.context.snapshot.nodes.among(strategy.emptying)
        if not drainable_pods(node)
    }
    return {"nodes": sorted(freed), "allocatable": total(node.allocatable for node in freed.values())}


def _warnings(run: Run, summaries: list[BalanceSummary]) -> list[str]:
    plan = run.plan
    warnings = [*run.policy.warnings, *plan.warnings, *hold_warnings(run)]
    if summaries and (gaps := summaries[0].unmeasured):
        warnings.append(
            f"Left out of balancing by real use: {some([f'{name} ({gap})' for name, gap in gaps.items()])}."
        )
    if run.options["snapshot"] and any(strategy.usage_source for strategy in run.policy.strategies):
        warnings.append(
            "The snapshot holds one sample of real use, so this plan takes that load to last. "
            "A run on the cluster first checks that it does, over several samples."
        )
    if (chances := [move.placement.chance for move in plan.moves]) and any(
        move.placement.sampled for move in plan.moves
    ):
        share = sum(chances) / len(chances)
        warnings.append(_SAMPLING.format(f": about {share:.0%} should be useful" if share < 0.99 else ""))
    if plan.stopped in ("busy", "paused", "unhealthy", "misplaced"):
        warnings.append(f"The run stopped: {plan.why_stopped}.")
    approval = run.guards.approval
    if approval and approval.has_surges and not run.guards.surge:
        warnings.append("approved_plan has moves by surge, but surge is off. Set surge: true to carry it out in full.")
    if approval and approval.cut:
        warnings.append("approved_plan was cut by max_rows, so only the moves that it lists count as approved.")
    return warnings
