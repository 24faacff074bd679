"""What the JSON and the YAML reader have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class Item(NamedTuple):
    """One entry of a document's list, handed over before the rest of the document is read."""

    value: object
    header: dict[str, Any]  # The list's own fields, as far as they came before its items.


class End(NamedTuple):
    """A finished document, without the items that were handed over."""

    value: object


def key_path(steps: Iterable[str | int]) -> str:
    """Spell the way to a value, such as profiles[0].name."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
