"""What k8s_drain returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..api.connection import connect
from ..planning.moves import Move
from ..results.tables import Table, tabulate
from ..run.diff import diff_of
from ..run.options import RunOptions
from ..run.result import hold_rows, hold_warnings, move_row
from ..run.run import Run
from ..wording import count, some
from .blockers import blocker_lines, blocker_row
from .options import DrainOptions
from .run import NodeJob

Row = dict[str, Any]


def drain(
    options: Mapping[str, Any],
    *,
    check_mode: bool,
    with_diff: bool = False,
    progress: Callable[[str], None] = lambda line: None,
    clock: Clock | None = None,
    connect: Callable[[Mapping[str, Any]], Api] = connect,
) -> Row:
    own = DrainOptions.read(options)
    shared = RunOptions.read(options, check_mode=check_mode)
    run = Run(shared, dry=check_mode, progress=progress, clock=clock or Clock(), connect=connect)
    job, plan, drains = NodeJob(run, own), run.plan, own.state == "drain"
    job.drain() if drains else job.cordon()
    if not plan.stopped and (unsure := _not_available(run)):
        run.state.stop("not_ready", f"we have not seen the replacements of {some(unsure)} become available")
    message = _message(job) if drains else _cordon_message(job)
    if drains and not plan.stopped:
        progress(message)  # A playbook shows the message only of a task that fails.
    moves = [move_row(move, result) for move, result in plan.results.items()]
    result: Row = {
        "changed": bool(plan.moves or run.steered_nodes or run.released_pods) or job.after != job.before,
        "msg": message,
        "result": message.partition("\n")[0],
        "summary": {
            "moves": len(plan.departures),
            "stopped": plan.stopped,
            "dry_run": run.dry,
            "outcomes": dict(Counter(result.outcome for result in plan.results.values())),
            "blockers": len({blocker.pod.uid for blocker in job.blockers}),
        },
        "nodes": list(job.after),
        "cordoned": _cordoned(job),
        "holds": hold_rows(run),
        "server": run.server,
        "cluster": run.cluster,
        "moves": moves,
    }
    tables: dict[str, Table[Any]] = {
        "blockers": Table(job.blockers, blocker_row),
        "left_behind": Table(_left_behind(job), dict),
    }
    if run.dry:
        tables["moves"] = Table(result.pop("moves"), dict)
    result = tabulate(result, tables, shared.max_rows)
    if with_diff:
        before, after = ([_node_line(*node) for node in nodes.items()] for nodes in (job.before, job.after))
        result["diff"] = diff_of(before, after, moves)
    return result | {"failed": bool(plan.stopped), "warnings": own.warnings + plan.warnings + hold_warnings(run)}


def _not_available(run: Run) -> list[str]:
    """A pod that had been broken for minutes leaves its workload no worse off, so it only gets a warning."""
    unsure = (move for move, result in run.plan.results.items() if result.outcome in ("unknown", "not_ready"))
    return [str(move.pod) for move in unsure if move.costs_a_pod]


def _left_behind(job: NodeJob) -> list[Row]:
    in_the_way = {pod.uid: refusal.detail for pod, refusal in reversed(job.blockers)}
    return [
        {
            "namespace": pod.namespace,
            "pod": pod.name,
            "node": pod.node,
            "reason": job.rules.why_left_out(pod) or in_the_way.get(pod.uid, "the drain stopped before it had left"),
        }
        for pod in job.left_behind
    ]


def _what_stays(job: NodeJob) -> str:
    """The next task may reboot the nodes. Static pods come last, since those are expected to stay."""
    pods = sorted(job.left_behind, key=lambda pod: pod.static)
    named = some(f"{pod} ({job.rules.why_left_out(pod)})" for pod in pods)
    return f" {count(len(pods), 'pod')} {'would stay' if job.run.dry else 'stayed'} behind: {named}." if pods else ""


def _cordoned(job: NodeJob) -> list[str]:
    return [name for name, cordoned in job.after.items() if cordoned]


def _cordon_message(job: NodeJob) -> str:
    verb = job.options.state
    changed = [name for name, cordoned in job.after.items() if cordoned != job.before[name]]
    done = f"{f'Would {verb}' if job.run.dry else f'{verb.title()}ed'} {some(changed)}." if changed else ""
    if job.run.plan.stopped:
        return f"Stopped: {job.run.plan.why_stopped.rstrip('.')}. {done}".strip()
    return done or f"Nothing to do: {some(job.after)} {_are(job.after)} already {verb}ed."


def _message(job: NodeJob) -> str:
    plan, nodes = job.run.plan, some(job.after) or "the nodes"
    moved = _how_many(plan.departures)
    if not plan.stopped:
        if not plan.moves and job.after == job.before:
            return f"Nothing to do: {nodes} {_are(job.after)} already cordoned and drained.{_what_stays(job)}"
        return f"{'Would drain' if job.run.dry else 'Drained'} {nodes} by moving {moved}.{_what_stays(job)}"
    text = f"Could not drain {nodes} ({plan.stopped}): {plan.why_stopped.rstrip('.')}."
    if plan.departures:
        text += (
            f" {'Would move' if job.run.dry else 'Moved'} {moved}: {some(str(move.pod) for move in plan.departures)}."
        )
    else:
        text += " Nothing was evicted."
    if cordoned := _cordoned(job):
        text += f" {'Would stay' if job.run.dry else 'Still'} cordoned: {', '.join(cordoned)}."
    else:
        text += " Nothing was cordoned."
    return "\n".join([text, *blocker_lines(job.blockers if plan.stopped in ("blocked", "timeout") else ())])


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
