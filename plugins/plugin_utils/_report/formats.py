"""The files of a report."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable

from .markdown import markdown
from .page import page
from .results import Results, Row
from .spreadsheet import SHEETS, sheet

FORMATS = ("html", "json", "csv", "markdown")

# Ansible adds more to a result, such as the module's arguments.
_FIELDS = (
    *("summary", "server", "cluster", "truncated", "nodes", "pools", "zones", "hot_nodes", "pending", "holds"),
    *("moves", "kept", "unresolved", "not_applying", "findings", "workloads", "suggestions"),
)


def file_names(role: str, formats: Iterable[str]) -> list[str]:
    names = {
        "html": [f"{role}.html"],
        "json": [f"{role}.json"],
        "csv": [f"{role}-{name}.csv" for name in SHEETS[role]],
        "markdown": [f"{role}.md"],
    }
    return [name for chosen in dict.fromkeys(formats) for name in names[chosen]]


def content(results: Results, file_name: str) -> str:
    stem, _, suffix = file_name.partition(".")
    if suffix == "csv":
        return sheet(results, stem.partition("-")[2])
    writers: dict[str, Callable[[Results], str]] = {"html": page, "json": _json, "md": markdown}
    return writers[suffix](results)


def _json(results: Results) -> str:
    def own(result: Row) -> Row | None:
        return {field: result[field] for field in _FIELDS if field in result} or None

    document = {
        "host": results.host,
        "time": results.time,
        "failures": results.failures,
        "rebalance": own(results.rebalance),
        "utilization": own(results.utilization),
        "utilization_after": own(results.utilization_after),
        "audit": own(results.audit),
        **({"rightsize": own(results.rightsize)} if results.role == "rightsize" else {}),
    }
    return json.dumps(document, indent=2) + "\n"
