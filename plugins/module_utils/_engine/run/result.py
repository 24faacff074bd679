"""The moves and the holds of a run, as its result lists them."""

from __future__ import annotations

import shlex
from itertools import groupby
from typing import Any

from ..cluster.pod import Ref
from ..cluster.times import format_time
from ..live.lease import NAME
from ..live.stored_holds import annotation_of
from ..planning.holds import Hold, shown_holds
from ..planning.moves import Move
from ..planning.plan import MoveResult
from ..wording import count
from .run import Run

_MOST_ROWS = 100
_MOST_WARNINGS = 5


def move_row(move: Move, result: MoveResult) -> dict[str, Any]:
    row = {
        "namespace": move.pod.namespace,
        "pod": move.pod.name,
        "workload": str(move.workload),
        "method": move.method.name,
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


def hold_rows(run: Run) -> list[dict[str, Any]]:
    if not run.planner or not (holds := sorted(run.planner.history.holds, key=lambda hold: (hold.scope, hold.name))):
        return []
    # A pod that got stuck in this very run will show its hold to a later one.
    shown = shown_holds(run.planner.snapshot, 0)
    return [
        {
            "scope": hold.scope,
            "name": hold.name,
            "reason": hold.reason,
            "since": format_time(hold.since),
            "lift": _lift(hold, hold.shown_by | shown.evidence_for(hold), run.options.lock_namespace),
        }
        for hold in holds[:_MOST_ROWS]
    ]


def hold_warnings(run: Run) -> list[str]:
    rows = hold_rows(run)
    warnings = [
        f"The {row['scope']} {row['name']} is held, since {row['reason']}. "
        f"That ends by itself once the cause has gone, or at once with: {row['lift']}"
        for row in rows[:_MOST_WARNINGS]
    ]
    if more := rows[_MOST_WARNINGS:]:
        warnings.append(f"The result lists {count(len(more), 'more hold')} under holds.")
    return warnings


def _lift(hold: Hold, stuck: frozenset[Ref], lock_namespace: str) -> str:
    """A hold lasts while it is stored or any stuck pod shows it, so the command removes all of these."""
    commands = [[lock_namespace, "annotate", "lease", NAME, f"{annotation_of(hold)}-"]] if hold.stored else []
    for namespace, pods in groupby(sorted(stuck), key=lambda pod: pod.namespace):
        commands.append([namespace, "delete", "pod", "--ignore-not-found", *(pod.name for pod in pods)])
    return " && ".join(shlex.join(["kubectl", "-n", *command]) for command in commands)
