"""The formats of a role's report, and the files of each."""

from __future__ import annotations

import json
from collections.abc import Iterable

from .markdown import markdown
from .page import page
from .report import role_report
from .results import Results, Row
from .spreadsheet import SHEETS, sheet

_SUFFIXES = {"html": ".html", "json": ".json", "csv": ".csv", "markdown": ".md"}
FORMATS = tuple(_SUFFIXES)

# Ansible adds more to a result, such as the module's arguments.
_FIELDS = (
    *("summary", "server", "cluster", "truncated", "nodes", "pools", "zones", "hot_nodes", "pending", "holds"),
    *("moves", "kept", "unresolved", "not_applying", "findings", "workloads", "suggestions"),
)


def file_names(role: str, formats: Iterable[str]) -> list[str]:
    stems = {"csv": [f"{role}-{name}" for name in SHEETS[role]]}
    return [stem + _SUFFIXES[chosen] for chosen in dict.fromkeys(formats) for stem in stems.get(chosen, [role])]


def content(results: Results, file_name: str) -> str:
    stem, _, suffix = file_name.partition(".")
    if suffix == "csv":
        return sheet(results, stem.partition("-")[2])
    if suffix == "html":
        return page(role_report(results))
    return markdown(results) if suffix == "md" else _json(results)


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
