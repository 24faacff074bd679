"""What set_stats publishes. AWX keeps only the statistics of a whole run, so each is keyed by host."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ._results import Results, Row


def stats(results: Results) -> dict[str, Any]:
    found = {
        "evenkeel_summary": results.rebalance.get("summary"),
        "evenkeel_plan": _plan(results.rebalance) if results.rebalance and not results.errors else None,
        "evenkeel_utilization": (results.utilization_after or results.utilization).get("summary"),
        "evenkeel_audit": results.audit.get("summary"),
        "evenkeel_failures": results.failures,
    }
    return {name: {results.host: _inert(value)} for name, value in found.items() if value}


def _plan(result: Row) -> Row | None:
    """No more than approved_plan reads."""
    if not result["summary"]["dry_run"]:
        return None
    moves = [{"namespace": move["namespace"], "workload": move["workload"]} for move in result["moves"]]
    return {"cluster": result["cluster"], "moves": moves, "truncated": result["truncated"]}


def _inert(value: Any) -> Any:
    """A later job gets these as extra variables, where Ansible would evaluate a template in a name."""
    if isinstance(value, str):
        return re.sub(r"\{(?=[{%#])|^#(?=jinja2:)", r"\g<0> ", value)
    if isinstance(value, Mapping):
        return {_inert(key): _inert(item) for key, item in value.items()}
    return [_inert(item) for item in value] if isinstance(value, list) else value
