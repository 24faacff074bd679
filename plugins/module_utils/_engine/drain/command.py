"""What k8s_drain returns."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..api.connection import connect
from ..cluster.pod import Pod
from ..planning.moves import Move
from ..planning.plan import Plan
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
        "changed": bool(_has_acted(plan) or run.steered_nodes or run.released_pods) or job.after != job.before,
        "msg": message,
        "result": message.partition("\n")[0],
        "summary": {
            "moves": len(plan.departures),
            "stopped": plan.stopped,
            "dry_run": run.dry,
            "outcomes": dict(Counter(result.outcome for result in plan.results.values())),
            "blockers": len({blocker.pod.uid for blocker in job.blockers}),
            "holds": len(list(run.state.history.holds)),
            "waits": sum(bool(move.waits_for) for move in plan.moves),
            "allow_downtime_for": job.consent,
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


def _has_acted(plan: Plan) -> bool:
    return any(not move.stays for move in plan.moves)


def _not_available(run: Run) -> list[str]:
    """A pod that had been broken for minutes leaves its workload no worse off, so it only gets a warning."""
    unsure = (move for move, result in run.plan.results.items() if result.outcome in ("unknown", "not_ready"))
    return [str(move.pod) for move in unsure if move.costs_a_pod]


def _left_behind(job: NodeJob) -> list[Row]:
    why = _why_left(job)
    return [
        {"namespace": pod.namespace, "pod": pod.name, "node": pod.node, "reason": why(pod)} for pod in job.left_behind
    ]


def _why_left(job: NodeJob) -> Callable[[Pod], str]:
    causes = {pod.uid: refusal.detail for pod, refusal in reversed(job.blockers)}
    causes |= {move.pod.uid: "it has no other place" for move in job.run.plan.moves if move.stays}
    return lambda pod: job.rules.why_left_out(pod) or causes.get(pod.uid, "the drain stopped before it had left")


def _what_stays(job: NodeJob) -> str:
    """The next task may reboot the nodes. Static pods come last, since those are expected to stay."""
    pods, why = sorted(job.left_behind, key=lambda pod: pod.static), _why_left(job)
    named = some(f"{pod} ({why(pod)})" for pod in pods)
    return f" {count(len(pods), 'pod')} {'would stay' if job.run.dry else 'stayed'} behind: {named}." if pods else ""


def _beyond_moving(job: NodeJob) -> Iterator[str]:
    """What it would wait for, and what is down until the nodes are back."""
    moves, dry = job.run.plan.departures, job.run.dry
    if dry and (waits := [f"{move.pod} waits for {move.waits_for}" for move in moves if move.waits_for]):
        yield f" {some(waits, '; ')}."
    if stopped := [str(move.pod) for move in moves if move.method.remains(move)]:
        yield f" Down until the uncordon: {some(stopped)}."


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
        if not _has_acted(plan) and job.after == job.before:
            return f"Nothing to do: {nodes} {_are(job.after)} already cordoned and drained.{_what_stays(job)}"
        how = f" by moving {moved}" if plan.departures else ""
        rest = "".join(_beyond_moving(job)) + _what_stays(job)
        return f"{'Would drain' if job.run.dry else 'Drained'} {nodes}{how}.{rest}"
    text = f"Could not drain {nodes} ({plan.stopped}): {plan.why_stopped.rstrip('.')}."
    if plan.departures:
        text += (
            f" {'Would move' if job.run.dry else 'Moved'} {moved}: {some(str(move.pod) for move in plan.departures)}."
        )
    else:
        text += " Nothing was evicted."
    if cordoned := _cordoned(job):
        text += f" {'Would stay' if job.run.dry else 'Still'} cordoned: {', '.join(cordoned)}."
    elif not plan.results:
        text += " Nothing was cordoned."
    lines = [text, *blocker_lines(job.blockers if plan.stopped in ("blocked", "timeout") else ())]
    if job.consent:
        lines.append(f"To allow just that downtime, set allow_downtime_for: {json.dumps(job.consent)}")
    return "\n".join(lines)


def _how_many(moves: list[Move]) -> str:
    kinds = {
        "with downtime": sum(move.downtime and bool(move.new or move.method.remains(move)) for move in moves),
        "removed for good": sum(not (move.new or move.waits_for or move.method.remains(move)) for move in moves),
        "from other nodes, to make room": sum(move.frees_room for move in moves),
    }
    details = "; ".join(f"{number} {kind}" for kind, number in kinds.items() if number)
    return count(len(moves), "pod") + (f" ({details})" if details else "")


def _are(nodes: Mapping[str, bool]) -> str:
    return "is" if len(nodes) == 1 else "are"


def _node_line(name: str, cordoned: bool) -> str:
    return f"node {name}: {'cordoned' if cordoned else 'schedulable'}"
