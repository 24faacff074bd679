"""What k8s_drain returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..api.connection import connect
from ..cluster.selectors import Selector, parse_selector
from ..cluster.snapshot import Snapshot
from ..config.scheduler_config import read_scheduler_config
from ..errors import InputError
from ..live.run import Run
from ..planning.guards import Guards
from ..planning.moves import Move
from ..policy.model import Policy
from ..rebalance.command import move_row
from ..rebalance.diff import diff_of
from ..rebalance.holds import hold_rows, hold_warnings
from ..results.misspellings import check_nodes, select_node_names
from ..results.tables import Table, read_max_rows, tabulate
from ..strategies.drain import DrainRules
from ..wording import count, some
from .blockers import blocker_lines, blocker_row
from .run import CordonRun, DrainRun, NodeRun

Row = dict[str, Any]

# The options of k8s_deschedule that a run reads, and that have no meaning for a drain.
_UNUSED = dict.fromkeys(("pool_label", "approved_plan"))


def drain(
    options: Mapping[str, Any],
    *,
    check_mode: bool,
    with_diff: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    clock: Clock | None = None,
    connect: Callable[[Mapping[str, Any]], Api] = connect,
) -> Row:
    max_rows = read_max_rows(options)
    run = _prepare({**options, **_UNUSED}, check_mode, progress, clock or Clock())
    run.on_dump(options["snapshot"]) if options["snapshot"] else run.on_cluster(connect(options))
    plan, blockers = run.plan, run.blockers if isinstance(run, DrainRun) else []
    if not plan.stopped and (unsure := _not_available(run)):
        plan.stop("not_ready", f"we have not seen the replacements of {some(unsure)} become available")
    message = _message(run) if isinstance(run, DrainRun) else _cordon_message(run)
    if isinstance(run, DrainRun) and not plan.stopped:
        progress(message)  # A playbook shows the message only of a task that fails.
    moves = [move_row(move, result) for move, result in plan.results.items()]
    result: Row = {
        "changed": bool(plan.moves or run.cleaned or run.cleared) or run.after != run.before,
        "msg": message,
        "result": message.partition("\n")[0],
        "summary": {
            "moves": len(_moved(run)),
            "stopped": plan.stopped,
            "dry_run": run.dry,
            "outcomes": dict(Counter(result.outcome for result in plan.results.values())),
            "blockers": len({blocker.pod.uid for blocker in blockers}),
        },
        "nodes": list(run.after),
        "cordoned": _cordoned(run),
        "holds": hold_rows(run),
        "server": run.server,
        "cluster": run.cluster,
        "moves": moves,
    }
    tables: dict[str, Table[Any]] = {
        "blockers": Table(blockers, blocker_row),
        "left_behind": Table(_left_behind(run) if isinstance(run, DrainRun) else [], dict),
    }
    if run.dry:
        tables["moves"] = Table(result.pop("moves"), dict)
    result = tabulate(result, tables, max_rows)
    if with_diff:
        before, after = ([_node_line(*node) for node in nodes.items()] for nodes in (run.before, run.after))
        result["diff"] = diff_of(before, after, moves)
    return result | {"failed": bool(plan.stopped), "warnings": plan.warnings + hold_warnings(run)}


def _prepare(options: Mapping[str, Any], check_mode: bool, progress: Callable[[str], None], clock: Clock) -> NodeRun:
    names, selector, delete = options["name"], (options["drain_selector"] or "").strip(), options["delete_options"]
    if bool(names) == bool(selector):
        raise InputError("Say which nodes are meant, either with name or with drain_selector.")

    def choose(snapshot: Snapshot) -> frozenset[str]:
        check_nodes(snapshot, "avoid_nodes", options["avoid_nodes"] or ())
        return (
            check_nodes(snapshot, "name", names) if names else select_node_names(snapshot, "drain_selector", selector)
        )

    grace = delete["terminate_grace_period"]
    policy = Policy((), grace_period=grace if grace and grace > 0 else None)
    guards, profiles = Guards.from_options(options), read_scheduler_config(options["scheduler_config"])
    shared = (options, policy, guards, profiles, check_mode, lambda planner: None, progress, clock)
    if options["state"] != "drain":
        return CordonRun(*shared, choose=choose, cordon=options["state"] == "cordon")
    if delete["disable_eviction"]:
        raise InputError(
            "delete_options.disable_eviction is not supported: deleting a pod bypasses its PodDisruptionBudget, so we "
            "remove pods only through the Eviction API. Without it, the task names any budget that is in the way."
        )
    if (delete["wait_timeout"] or 0) < 0:
        raise InputError(f"delete_options.wait_timeout must be 0 or more, not {delete['wait_timeout']}.")
    flags = {name: bool(delete[name]) for name in ("force", "ignore_daemonsets", "delete_emptydir_data")}
    rules = DrainRules(frozenset(), pod_selector(options["pod_selectors"] or []), **flags)
    avoid = frozenset(options["avoid_nodes"] or ())
    run = DrainRun(*shared, choose=choose, rules=rules, avoid=avoid, wait_timeout=delete["wait_timeout"])
    if grace == 0:
        run.plan.warn("A terminate_grace_period of 0 is ignored, as in kubernetes.core. The shortest is 1.")
    return run


def pod_selector(selectors: list[str]) -> Selector:
    try:
        return parse_selector(",".join(selectors))
    except InputError as error:
        raise InputError(f"pod_selectors: {error}") from None


def _not_available(run: Run) -> list[str]:
    """A pod that had been broken for minutes leaves its workload no worse off, so it only gets a warning."""
    unsure = (move for move, result in run.plan.results.items() if result.outcome in ("unknown", "not_ready"))
    return [str(move.pod) for move in unsure if move.costs_a_pod]


def _moved(run: Run) -> list[Move]:
    return [move for move in run.plan.moves if run.plan.results[move].outcome != "rolled_back"]


def _left_behind(run: DrainRun) -> list[Row]:
    in_the_way = {pod.uid: refusal.detail for pod, refusal in reversed(run.blockers)}
    return [
        {
            "namespace": pod.namespace,
            "pod": pod.name,
            "node": pod.node,
            "reason": run.rules.why_left_out(pod) or in_the_way.get(pod.uid, "the drain stopped before it had left"),
        }
        for pod in run.left_behind
    ]


def _what_stays(run: DrainRun) -> str:
    """The next task may reboot the nodes. Static pods come last, since those are expected to stay."""
    pods = sorted(run.left_behind, key=lambda pod: pod.static)
    named = some(f"{pod} ({run.rules.why_left_out(pod)})" for pod in pods)
    return f" {count(len(pods), 'pod')} {'would stay' if run.dry else 'stayed'} behind: {named}." if pods else ""


def _cordoned(run: NodeRun) -> list[str]:
    return [name for name, cordoned in run.after.items() if cordoned]


def _cordon_message(run: NodeRun) -> str:
    verb = "cordon" if run.cordon else "uncordon"
    changed = [name for name, cordoned in run.after.items() if cordoned != run.before[name]]
    done = f"{f'Would {verb}' if run.dry else f'{verb.title()}ed'} {some(changed)}." if changed else ""
    if run.plan.stopped:
        return f"Stopped: {run.plan.why_stopped.rstrip('.')}. {done}".strip()
    return done or f"Nothing to do: {some(run.after)} {_are(run.after)} already {verb}ed."


def _message(run: DrainRun) -> str:
    plan, nodes = run.plan, some(run.after) or "the nodes"
    moved = _how_many(_moved(run))
    if not plan.stopped:
        if not plan.moves and run.after == run.before:
            return f"Nothing to do: {nodes} {_are(run.after)} already cordoned and drained.{_what_stays(run)}"
        return f"{'Would drain' if run.dry else 'Drained'} {nodes} by moving {moved}.{_what_stays(run)}"
    text = f"Could not drain {nodes} ({plan.stopped}): {plan.why_stopped.rstrip('.')}."
    if _moved(run):
        text += f" {'Would move' if run.dry else 'Moved'} {moved}: {some(str(move.pod) for move in _moved(run))}."
    else:
        text += " Nothing was evicted."
    if cordoned := _cordoned(run):
        text += f" {'Would stay' if run.dry else 'Still'} cordoned: {', '.join(cordoned)}."
    else:
        text += " Nothing was cordoned."
    return "\n".join([text, *blocker_lines(run.blockers if plan.stopped in ("blocked", "timeout") else ())])


def _how_many(moves: list[Move]) -> str:
    kinds = {
        "with downtime": sum(bool(move.downtime and move.new) for move in moves),
        "removed for good": sum(not move.new for move in moves),
        "from other nodes, to make room": sum(move.frees_room for move in moves),
    }
    details = "; ".join(f"{number} {kind}" for kind, number in kinds.items() if number)
    return count(len(moves), "pod") + (f" ({details})" if details else "")


def _are(nodes: Mapping[str, bool]) -> str:
    return "is" if len(nodes) == 1 else "are"


def _node_line(name: str, cordoned: bool) -> str:
    return f"node {name}: {'cordoned' if cordoned else 'schedulable'}"
