"""Small pieces of sentences."""

from __future__ import annotations

from collections.abc import Iterable

_NAMED = 3


def some(parts: Iterable[str], separator: str = ", ") -> str:
    """The first few, so that a pod with fifty containers still gets a sentence."""
    listed = list(parts)
    rest = [f"and {len(listed) - _NAMED} more"] if len(listed) > _NAMED else []
    return separator.join(listed[:_NAMED] + rest)


def count(number: int, noun: str) -> str:
    """Such as "1 pod" or "3 pods"."""
    return f"{number} {noun}{'s' * (number != 1)}"


def printable(value: object) -> str:
    """One line, in which nothing can move a cursor or turn the text around."""
    text = "" if value is None else str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else ascii(char)[1:-1] for char in text)
