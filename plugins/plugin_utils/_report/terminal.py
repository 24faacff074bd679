"""What the playbooks print."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable

from ...module_utils._engine.wording import printable
from . import auditing, hot_and_pending, rebalancing, rightsizing
from .results import Results, Row
from .table import TextTable
from .wording import subject

_ROWS = 12
_PREVIEWED_MOVES = 50


def result_lines(results: Results) -> list[str]:
    blocks = [_prose(f"Failed: {error}" for error in results.errors)]
    if measured := results.utilization_after or results.utilization:
        if results.rebalance:
            blocks.append(_prose(auditing.capacity(measured)))
        else:
            blocks.append(_prose([auditing.states(measured), *auditing.capacity(measured)]))
            tables = auditing.nodes(measured, _ROWS), *auditing.groups(measured)
            blocks += [table_lines(table.first(_ROWS)) for table in tables]
    if results.role == "rightsize":
        blocks += _rightsizing(results)
    elif results.audit:
        blocks += [_prose(auditing.totals(results.audit)), table_lines(auditing.checks(results.audit))]
        blocks.append(table_lines(rightsizing.what_matters_most(results.audit)))
    if result := results.rebalance:
        moves = rebalancing.moves(result)
        blocks += [
            _prose([*result["summary"]["lines"], *rebalancing.balance(result), *rebalancing.freed(result)]),
            table_lines(rebalancing.nodes(results, _ROWS)),
            table_lines(moves),
            table_lines(rebalancing.kept(result, examples=1)),
            _problems(result),
            table_lines(rebalancing.holds(result).first(_ROWS)),
            table_lines(rebalancing.notes(result)),
        ]
    blocks += [
        *(table_lines(table.first(_ROWS)) for table in hot_and_pending.tables(results)),
        _prose(hot_and_pending.sentences(results)),
    ]
    blocks.append(_prose(_advice(results.rebalance)))
    return _join(blocks) or ["There is no result to show."]


def sentences_and_tables(sentences: Iterable[str], tables: Iterable[TextTable]) -> list[str]:
    return _join([_prose(sentences), *(table_lines(table.first(_ROWS)) for table in tables)])


def preview_lines(plan: Row) -> list[str]:
    moves = rebalancing.moves(plan).first(_PREVIEWED_MOVES)
    return _join([_prose(plan["summary"]["lines"]), table_lines(moves), _prose(_advice(plan))])


def _rightsizing(results: Results) -> list[list[str]]:
    if not results.rightsize and (results.errors or not results.audit):
        return []
    tables, sentences = rightsizing.in_short(results)
    return [*map(table_lines, tables), _prose(sentences)]


def _problems(result: Row) -> list[str]:
    """A problem and its reason are both long, so a table of them would be wider than any terminal."""
    lines, shown = [], result["unresolved"][:_ROWS]
    for left in shown:
        # A node's problem names the node, and so does that of a pod that waits for room. Any other says "it".
        where = f"{subject(left)}: " if left["pod"] and left["strategy"] != "MakeRoomForPendingPods" else ""
        lines += [f"  {where}{left['problem']}", f"    {left['reason']}"]
    if more := result["summary"]["unresolved"] - len(shown):
        lines.append(f"  and {more:,} more")
    return _prose(["Problems left", *lines]) if lines else []


def _advice(result: Row) -> list[str]:
    """Each sentence is followed by its options as the playbook takes them."""
    lines = []
    for advice in result["summary"]["advice"] if result else ():
        arguments = " ".join(f"-e {_extra_var(name, value)}" for name, value in advice["options"].items())
        lines += [advice["message"], *([f"  Add to the command: {arguments}"] if arguments else [])]
    return lines


def _extra_var(option: str, value: object) -> str:
    """Ansible ends `name=value` at the first space, so a mapping goes as JSON."""
    if isinstance(value, int):
        return f"rebalance_{option}={json.dumps(value)}"
    return shlex.quote(json.dumps({f"rebalance_{option}": value}))


def _join(blocks: Iterable[list[str]]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def _prose(sentences: Iterable[str]) -> list[str]:
    return [printable(sentence) for sentence in sentences]


def table_lines(table: TextTable) -> list[str]:
    if not table.rows:
        return []
    rows = [[column.upper() for column in table.columns], *([printable(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [table.title, *(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)]
    return [*lines, f"  and {table.left_out:,} more"] if table.left_out else lines
