"""What is in the way of a pass, with each cause and its cure said once."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..wording import count, some
from .forecast import Cause, Forecast

_NAMED = 5  # details for each cause


def refusal_of(found: Forecast, allowed: Collection[str]) -> str:
    """For a batch that a real pass has come to."""
    first = f"{', '.join(found.nodes)} cannot be patched, and this batch was not drained."
    return "\n".join([first, *_cause_lines(found.causes), *_consent_lines(found.consent, allowed)])


def check_result(forecasts: Sequence[Forecast], alerts: Sequence[str], allowed: Collection[str]) -> dict[str, Any]:
    """For check mode: a row for each node, and the lines that follow the table."""
    general = [Cause("alerts", "Mend their cause, or leave them out of maintenance_alerts.", each) for each in alerts]
    rows = [_row(node, found, general) for found in forecasts for node in found.nodes]
    waiting: dict[str, list[str]] = {}
    for who, what in (wait for found in forecasts for wait in found.waits):
        waiting.setdefault(what, []).append(who)
    cure = "The pass waits for these, and fails if they outlast its timeouts."
    waits = [Cause("waits", cure, f"{some(who)}: for {what}") for what, who in waiting.items()]
    advice = [
        *_cause_lines([*general, *(cause for found in forecasts for cause in found.causes), *waits]),
        *_consent_lines({name for found in forecasts for name in found.consent}, allowed),
    ]
    result = {"changed": bool(rows), "outlook": rows, "advice": advice}
    if blocked := sum(bool(row["causes"]) for row in rows):
        msg = f"{blocked} of {count(len(rows), 'node')} cannot be patched. The causes and their cures are above."
        return result | {"failed": True, "msg": f"{msg} The options that they name go into maintenance_drain."}
    return result


def _row(node: str, found: Forecast, general: list[Cause]) -> dict[str, Any]:
    """What holds up one node holds up its batch."""
    own = [move for move in found.moves if move.pod.node == node]
    stops = sum(bool(move.method.remains(move)) for move in own)
    causes = list(dict.fromkeys(cause.label for cause in (*general, *found.causes)))
    return {"node": node, "causes": causes, "waits": bool(found.waits), "moves": len(own) - stops, "stops": stops}


def _cause_lines(causes: Iterable[Cause]) -> Iterator[str]:
    details: dict[tuple[str, str], dict[str, None]] = {}
    for label, cure, detail in causes:
        details.setdefault((label, cure), {})[detail] = None
    for (label, cure), alike in details.items():
        yield f"{label}: {cure}"
        yield from (f"  - {detail}" for detail in list(alike)[:_NAMED])
        if len(alike) > _NAMED:
            yield f"  - and {len(alike) - _NAMED} more"


def _consent_lines(lacking: Collection[str], allowed: Collection[str]) -> Iterator[str]:
    if lacking:
        yield "To allow just that downtime, set in maintenance_drain:"
        yield f"  allow_downtime_for: {json.dumps(sorted({*lacking, *allowed}))}"
