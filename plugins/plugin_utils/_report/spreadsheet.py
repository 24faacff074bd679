"""The report as CSV: one file for each list, with the modules' own fields."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ...module_utils._engine.wording import printable
from .hot_and_pending import causes
from .nodes import node_states
from .results import Results, Row

_FORMULA = ("=", "+", "-", "@")


def _kept(results: Results) -> list[Row]:
    groups = results.rebalance.get("kept", ())
    return [{"reason": g["reason"], "count": g["count"], **example} for g in groups for example in g["examples"]]


def _without(rows: Iterable[Row], *fields: str) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in fields} for row in rows]


def _hot_nodes(results: Results) -> list[Row]:
    return [{**row, "heaviest_pods": causes(row)} for row in results.before_moves.get("hot_nodes", ())]


_HOT_AND_PENDING = {
    "hot-nodes": (("name", "resource"), _hot_nodes),
    "pending": (("reason", "count"), lambda r: r.before_moves.get("pending", ())),
}

# By role and name: the columns that even an empty sheet has, and the rows.
SHEETS: dict[str, dict[str, tuple[tuple[str, ...], Callable[[Results], Iterable[Row]]]]] = {
    "rebalance": {
        "nodes": (("name",), lambda r: node_states(r) if r.rebalance else ()),
        "moves": (("namespace", "pod"), lambda r: r.rebalance.get("moves", ())),
        "kept": (("reason", "count"), _kept),
        "unresolved": (("problem", "reason"), lambda r: r.rebalance.get("unresolved", ())),
        "holds": (("scope", "name"), lambda r: r.rebalance.get("holds", ())),
        **_HOT_AND_PENDING,
        "findings": (("id", "severity"), lambda r: r.audit.get("findings", ())),
    },
    "audit": {
        "nodes": (("name",), lambda r: _without(r.utilization.get("nodes", ()), "heaviest_pods", "immovable")),
        **_HOT_AND_PENDING,
        "workloads": (
            ("namespace", "workload"),
            lambda r: _without(r.audit.get("workloads", ()), "containers", "patch"),
        ),
        "findings": (("id", "severity"), lambda r: r.audit.get("findings", ())),
        "suggestions": (("namespace", "workload"), lambda r: r.audit.get("suggestions", ())),
    },
    "rightsize": {
        "suggestions": (("namespace", "workload"), lambda r: r.audit.get("suggestions", ())),
        "workloads": (("namespace", "workload"), lambda r: _without(r.rightsize.get("workloads", ()), "changes")),
    },
}


def sheet(results: Results, name: str) -> str:
    leading, source = SHEETS[results.role][name]
    rows = [dict(_flatten(row)) for row in source(results)]
    columns = dict.fromkeys((*leading, *(column for row in rows for column in row)))
    text = io.StringIO()
    # With every text in quotes, a spreadsheet that splits at semicolons finds no new cell inside one.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _flatten(row: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, "; ".join(value) if isinstance(value, list) else value


def _cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
