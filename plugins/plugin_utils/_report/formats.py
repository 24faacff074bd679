"""The formats of a role's report, and the files of each."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from .markdown import markdown
from .metrics import exposition
from .page import page
from .report import role_report
from .results import Results, Row
from .runs import RunFigures
from .spreadsheet import SHEETS, sheet

_SUFFIXES = {"html": ".html", "json": ".json", "csv": ".csv", "markdown": ".md", "prometheus": ".prom"}
FORMATS = tuple(_SUFFIXES)

# Ansible adds more to a result, such as the module's arguments.
_FIELDS = (
    *("summary", "server", "cluster", "truncated", "nodes", "pools", "zones", "hot_nodes", "pending", "holds"),
    *("moves", "kept", "unresolved", "not_applying", "findings", "workloads", "suggestions"),
)


def file_names(role: str, formats: Iterable[str]) -> list[str]:
    stems = {"csv": [f"{role}-{name}" for name in SHEETS.get(role, ())]}
    return [stem + _SUFFIXES[chosen] for chosen in dict.fromkeys(formats) for stem in stems.get(chosen, [role])]


def content(results: Results, file_name: str, earlier: Sequence[RunFigures] = (), earlier_metrics: str = "") -> str:
    stem, _, suffix = file_name.partition(".")
    if suffix == "csv":
        return sheet(results, stem.partition("-")[2])
    if suffix == "prom":
        return exposition(results, earlier_metrics)
    if suffix == "html":
        return page(role_report(results, earlier))
    return markdown(results, earlier) if suffix == "md" else _json(results)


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
