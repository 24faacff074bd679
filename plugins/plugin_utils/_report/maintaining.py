"""The tables of a pass of maintenance: that of its check, and its summary."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._engine.cluster.times import format_duration
from ...module_utils._engine.wording import some
from .results import Row
from .table import TextTable
from .terminal import table_lines

_MOST_ROWS = 40


def check_lines(outlook: Sequence[Row], advice: Sequence[str]) -> list[str]:
    """The nodes in the order of the pass. Where they are too many, those that are blocked come first."""
    if len(outlook) > _MOST_ROWS:
        outlook = sorted(outlook, key=lambda row: (not row["causes"], not row["waits"]))
    rows = [
        [
            row["node"],
            "no" if row["causes"] else "after a wait" if row["waits"] else "yes",
            "-" if row["causes"] else str(row["moves"]),
            "-" if row["causes"] else str(row["stops"]),
            some(row["causes"]) or "-",
        ]
        for row in outlook
    ]
    table = TextTable("The check of the pass:", ["node", "can be patched", "moves", "stops", "in the way"], rows)
    return [*table_lines(table.without_blank_columns().first(_MOST_ROWS)), *([""] if advice else []), *advice]


def summary_lines(records: Sequence[Row]) -> list[str]:
    rows = [
        [
            record["node"],
            str(record["moved"]),
            str(record["stopped"]),
            format_duration(record["seconds"]),
            format_duration(record["waited"]),
            ", ".join(f"{name} {format_duration(down)}" for name, down in record["downtime"].items()) or "none",
            _first(record["waited_for"]),
        ]
        for record in records
    ]
    columns = ["node", "moves", "stops", "time", "waits", "downtime, at most", "not free to go at once"]
    return table_lines(TextTable("The nodes that this run has finished:", columns, rows).without_blank_columns())


def _first(pods: Sequence[str]) -> str:
    return f"{pods[0]} and {len(pods) - 1} more" if len(pods) > 1 else "".join(pods) or "-"
