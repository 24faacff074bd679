"""The lists that a module returns, cut so that the whole result stays within what AWX keeps."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Generic, TypeVar

from ..errors import InputError

T = TypeVar("T")

# AWX blanks a result above 700,000 characters. The rest is for warnings and for what Ansible adds.
_CHARACTERS = 660_000
_DEFAULT_ROWS = 500
_NESTED_ROWS = 5


@dataclass(frozen=True, slots=True)
class Table(Generic[T]):
    """One list of a result, before it is cut to size."""

    items: Sequence[T]  # worst first
    row: Callable[[T], dict[str, Any]]  # called only for those that are shown


def read_max_rows(options: Mapping[str, Any]) -> int:
    max_rows: int | None = options["max_rows"]
    if max_rows is None or max_rows < 0:
        raise InputError(f"max_rows must be a number of rows, or 0 for all, not {max_rows}.")
    return max_rows


def nested_limit(max_rows: int) -> int | None:
    """For a list inside a row."""
    return _NESTED_ROWS if max_rows else None


def both_ends(nodes: Sequence[str], emptiest: Sequence[str], max_rows: int) -> Sequence[str]:
    """In a list that will be cut, the emptiest nodes take turns with the first ones, so that both extremes stay."""
    if not 0 < max_rows < len(nodes):
        return nodes
    return list(dict.fromkeys(name for pair in zip_longest(nodes, emptiest) for name in pair if name is not None))


def tabulate(result: dict[str, Any], tables: Mapping[str, Table[Any]], max_rows: int) -> dict[str, Any]:
    """Asking for more rows than the default lifts the bound on size."""
    rows = {name: [table.row(item) for item in table.items[: max_rows or None]] for name, table in tables.items()}
    if 0 < max_rows <= _DEFAULT_ROWS:
        sizes = {name: len(json.dumps(shown)) for name, shown in rows.items()}
        room = _CHARACTERS - len(json.dumps(result))
        while sum(sizes.values()) > room and rows[longest := max(sizes, key=sizes.__getitem__)]:
            sizes[longest] -= len(json.dumps(rows[longest].pop())) + len(", ")
    left_out = {name: len(table.items) - len(rows[name]) for name, table in tables.items()}
    return result | rows | {"truncated": {name: count for name, count in left_out.items() if count}}
