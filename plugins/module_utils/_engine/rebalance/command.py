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
from ..planning.look_ahead import look_ahead, simulate
from ..planning.moves import Move
from ..planning.plan import Kept, Unresolved
from ..planning.planner import Planner
from ..planning.state import Simulated
from ..policy.model import Policy
from ..policy.reading import read_policy, select
from ..policy.tuning import tune
from ..results.misspellings import check_label, check_scope, unmatched_selectors
from ..results.tables import Table, both_ends, nested_limit, tabulate
from ..rules.reasons import Reason
from ..run.diff import diff
from ..run.options import RunOptions
from ..run.result import hold_rows, hold_warnings, move_row
from ..run.run import Run
from ..strategies.high_node_utilization import HighNodeUtilization, drainable_pods
from ..utilization.troubles import troubles
from ..wording import count, some
from .advice import Adviser
from .balance_summary import BalanceSummary, Row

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
    policy = tune(select(read_policy(options["policy"], options["policy_file"]), options["strategies"]), options)
    # A policy can make a run dry too.
    dry = check_mode or (bool(policy.strategies) and all(strategy.dry_run for strategy in policy.strategies))
    run = Run(
        RunOptions.read(options, check_mode=check_mode),
        dry=dry,
        progress=progress,
        clock=clock or Clock(),
        connect=connect,
    )
    rebalancing = _Rebalancing(run, policy, check_mode)
    # This holds what a dry run does to the snapshot. Advice is planned once that has been taken back.
    with ExitStack() as simulation:
        rebalancing.carry_out(simulation)
        result = rebalancing.result()
    if run.planner and (after := rebalancing.after):
        summary, repeated = result["summary"], run.plan.moves if dry else []
        summary["advice"] = Adviser(run.planner, options, after.balance["imbalance"], repeated).advice()
        result["msg"] = summary["message"] = " ".join([result["msg"], *(row["message"] for row in summary["advice"])])
    if with_diff:
        result["diff"] = diff(result)
    return result | {"failed": run.plan.failed, "warnings": _warnings(run, policy, rebalancing.before)}


class _Rebalancing:
    """One run of a policy, and the nodes as they were before and after it."""

    def __init__(self, run: Run, policy: Policy, check_mode: bool) -> None:
        self._run, self._policy, self._check_mode = run, policy, check_mode
        self.before: BalanceSummary | None = None
        self.after: BalanceSummary | None = None
        self._troubles: dict[str, Table[Any]] = dict.fromkeys(("hot_nodes", "pending"), Table([], dict))

    def carry_out(self, simulation: ExitStack) -> None:
        run, guards = self._run, self._run.options.guards
        with run.guarded():
            snapshot = run.read()
            planner = run.plan_with(self._policy, guards)
            check_label(snapshot, "pool_label", guards.pool_label)
            for warning in (*check_scope(snapshot, guards.scope), *unmatched_selectors(snapshot, self._policy)):
                run.state.warn(warning)
            self._troubles.update(troubles(snapshot, guards.scope, planner.scheduler))
            self.before = BalanceSummary(planner, guards.scope, guards.pool_label)
            if run.dry:
                simulation.enter_context(snapshot.transaction())
            run.get_ready(planner)
            run.ask_ahead(planner)
            if run.session and not run.dry:
                look_ahead(planner, run.session.interrupt)
            run.move(planner)
            if self._check_mode:
                run.foresee_rights(snapshot)
        if run.planner:
            self._add_dry_moves(run.planner)
            self.after = BalanceSummary(run.planner, guards.scope, guards.pool_label)

    def _add_dry_moves(self, planner: Planner) -> None:
        """In a real run, the strategies that the policy marks `dryRun` plan on what the others have left."""
        run, policy = self._run, self._policy.only(lambda strategy: strategy.dry_run)
        if policy.strategies and not run.dry and not run.plan.stopped:
            with run.guarded():
                simulate(dry := planner.fresh(policy))
                run.state.apply(Simulated(dry.state, follows=True))

    def result(self) -> Row:
        run, plan, max_rows = self._run, self._run.plan, self._run.options.max_rows
        done = {move: result for move, result in plan.results.items() if result.outcome != "planned"}
        counted = [move for move in plan.departures if run.dry or move in done]
        changed = run.steered_nodes or run.released_pods or any(run.dry or move in done for move in plan.moves)
        opening, idle = _opening(run, counted)
        closing = _closing(run, counted)
        whole = " ".join([f"{opening} {'; '.join(idle)}." if idle else opening, *closing])
        summary: Row = {
            "moves": len(counted),
            "stopped": plan.stopped,
            "message": whole,
            "lines": [opening, *(f"  {reason}" for reason in idle), *closing] if len(idle) > 1 else [whole],
            "advice": [],
            "dry_run": run.dry,
            "waves": plan.waves,
            "outcomes": dict(Counter(result.outcome for result in plan.results.values())),
            "kept": len(plan.kept),
            "holds": len(list(run.state.history.holds)),
            "unresolved": len(plan.unresolved),
            "before": self.before.balance if self.before else None,
            "after": self.after.balance if self.after else None,
            "freed": _freed(run.planner),
        }
        result: Row = {
            "changed": bool(changed) and (self._check_mode or not run.dry),
            "msg": summary["message"],
            "summary": summary,
            "kept": _kept(list(plan.kept.values()), max_rows),
            "holds": hold_rows(run),
            "not_applying": list(self._policy.not_applying),
            "server": run.server,
            "cluster": run.cluster,
            "moves": [move_row(move, result) for move, result in done.items()],
        }
        tables: dict[str, Table[Any]] = {
            "planned": Table([m for m in plan.moves if m not in done], lambda move: move_row(move, plan.results[move])),
            "unresolved": Table(plan.unresolved, _unresolved),
            "nodes": _nodes(run, self.before, self.after),
            **self._troubles,
        }
        result = tabulate(result, tables, max_rows)
        result["moves"] += result.pop("planned")
        result["truncated"] = {"moves" if name == "planned" else name: cut for name, cut in result["truncated"].items()}
        return result


def _opening(run: Run, moves: list[Move]) -> tuple[str, list[str]]:
    """How the message starts. If there was nothing to do, it goes on with each strategy's reason."""
    plan = run.plan
    if moves:
        verb = "Would evict" if run.dry else "Evicted"
        text = f"{verb} {count(len(moves), 'pod')}."
        if manners := Counter(move.method.manner for move in moves if move.method.manner):
            how = ", ".join(f"{number} {manner}" for manner, number in manners.items())
            text = f"{'Would move' if run.dry else 'Moved'} {count(len(moves), 'pod')}, {how}."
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
        return "Nothing to do:", list(plan.idle.values()) or ["the policy enables no strategy"]
    return text, []


def _closing(run: Run, moves: list[Move]) -> list[str]:
    plan, said = run.plan, []
    if rolled_back := sum(result.outcome == "rolled_back" for result in plan.results.values()):
        said.append(f"Rolled back {count(rolled_back, 'surge')}, which cost no pod.")
    if run.released_pods:
        verb = "Would clear" if run.dry else "Cleared"
        said.append(f"{verb} {count(run.released_pods, 'pod')} that an earlier run left released.")
    if run.steered_nodes:
        verb = "Would remove" if run.dry else "Removed"
        said.append(f"{verb} the taint that an earlier run left on {count(run.steered_nodes, 'node')}.")
    if plan.stopped:
        said.append(f"Stopped ({plan.stopped}): {plan.why_stopped.rstrip('.')}.")
    if plan.unresolved and (moves or len(plan.unresolved) > 1):
        said.append(f"{count(len(plan.unresolved), 'problem')} left.")
    return said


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


def _nodes(run: Run, before: BalanceSummary | None, after: BalanceSummary | None) -> Table[str]:
    if not (run.planner and before and after):
        return Table([], lambda name: {})
    nodes = run.planner.snapshot.nodes
    blank = dict.fromkeys(("source", "thresholds", "target_thresholds"))

    def urgency(name: str) -> tuple[bool, bool, bool, float, str]:
        was, now = before.nodes[name], after.nodes[name]
        fullness = max(was["requests_percent"].values())
        quiet = was["pods"] == now["pods"] and now["state"] == "normal"
        return now["state"] != "over", was["state"] != "over", quiet, -fullness, name

    def row(name: str) -> Row:
        pool = nodes[name].pool(run.options.guards.pool_label) or None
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
    return Table(both_ends(names, under, run.options.max_rows), row)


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


def _warnings(run: Run, policy: Policy, before: BalanceSummary | None) -> list[str]:
    plan = run.plan
    warnings = [*policy.warnings, *plan.warnings, *hold_warnings(run)]
    if before and (gaps := before.unmeasured):
        warnings.append(
            f"Left out of balancing by real use: {some([f'{name} ({gap})' for name, gap in gaps.items()])}."
        )
    if run.options.dump and any(strategy.usage_source for strategy in policy.strategies):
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
    approval = run.options.guards.approval
    if approval and "surge" in approval.methods and not run.options.guards.surge:
        warnings.append("approved_plan has moves by surge, but surge is off. Set surge: true to carry it out in full.")
    if approval and approval.cut:
        warnings.append("approved_plan was cut by max_rows, so only the moves that it lists count as approved.")
    return warnings
