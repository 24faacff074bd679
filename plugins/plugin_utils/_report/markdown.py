"""The report as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ...module_utils._engine.wording import printable
from . import auditing, rebalancing
from .report import left_out_note, role_report
from .results import Results
from .runs import RunFigures
from .table import TextTable

# Markup, and what GitHub would turn into a link or a mention.
_ACTIVE = re.compile(r"[\\`*_{}\[\]<|&~#$@]|:(?=//)|(?<=www)\.|^[->+=]", re.IGNORECASE)


def markdown(results: Results, earlier: Sequence[RunFigures] = ()) -> str:
    report = role_report(results, earlier)
    sentences, tables = list(report.sentences), list(report.tables)
    if results.rebalance:
        sentences[1:1] = rebalancing.balance(results.rebalance)
        tables.insert(0, rebalancing.nodes(results))
    elif results.utilization:
        tables.insert(0, auditing.nodes(results.utilization))
    blocks = [
        f"# {_text(report.title)}",
        _text(report.origin),
        *(f"**Failed:** {_text(failure)}" for failure in report.failures),
        *map(_text, sentences),
        *(block for table in tables if table.rows for block in _table(table)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: TextTable) -> list[str]:
    lines = [_row(table.columns), "|" + "---|" * len(table.columns), *map(_row, table.rows)]
    return [f"## {table.title}", "\n".join(lines), _text(left_out_note(table.left_out)) if table.left_out else ""]


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(value: str) -> str:
    """Character references, because the dialects differ on what a backslash escapes."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", printable(value).strip())
