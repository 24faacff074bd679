"""Values as people read them."""

from __future__ import annotations

from .results import Row


def utc(time: str) -> str:
    return time.replace("T", " ").replace("Z", " UTC")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(shares: Row | None, resource: str) -> str:
    share = (shares or {}).get(resource)
    return "-" if share is None else f"{share:.0f}%"


def change(before: object, after: object) -> str:
    return str(before) if before == after else f"{before} -> {after}"


def tally(counts: Row) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def subject(row: Row) -> str:
    """The pod, workload or node that a row is about."""
    name = row.get("pod") or row.get("workload")
    return f"{row['namespace']}/{name}" if name else row.get("node") or "-"


def amount(resource: str, value: int) -> str:
    return f"{value / 1000:,.1f} cpu" if resource == "cpu" else f"{value / 2**30:,.1f} GiB"
