"""What set_stats publishes. AWX keeps only the statistics of a whole run, so each is keyed by host."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._report.results import Results, Row

_APPROVED = ("namespace", "workload", "method", "downtime")


def stats(results: Results) -> dict[str, Any]:
    planned = results.rebalance and results.rebalance["summary"]["dry_run"] and not results.errors
    found = {
        "evenkeel_summary": results.rebalance.get("summary"),
        "evenkeel_plan": _approvable(results.rebalance) if planned else None,
        "evenkeel_utilization": (results.utilization_after or results.utilization).get("summary"),
        "evenkeel_audit": results.audit.get("summary"),
        "evenkeel_rightsize": results.rightsize.get("summary"),
        "evenkeel_failures": results.failures,
    }
    return {name: {results.host: without_templates(value)} for name, value in found.items() if value}


def _approvable(plan: Row) -> Row:
    """No more than approved_plan reads."""
    moves = [{field: move[field] for field in _APPROVED} for move in plan["moves"]]
    return {"cluster": plan["cluster"], "moves": moves, "truncated": plan["truncated"]}


def without_templates(value: Any) -> Any:
    """Once a value is in a variable, such as a later job's, Ansible would evaluate a template in a name."""
    if isinstance(value, str):
        return re.sub(r"\{(?=[{%#])|^#(?=jinja2:)", r"\g<0> ", value)
    if isinstance(value, Mapping):
        return {without_templates(key): without_templates(item) for key, item in value.items()}
    return [without_templates(item) for item in value] if isinstance(value, list) else value
