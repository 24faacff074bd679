"""The pods that keep a node from being emptied, each with its cause and its cure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..rules.reasons import Reason
from .plan import Blocker

_NAMED = 20  # pods for each cause, in a message


def blocker_row(blocker: Blocker) -> dict[str, Any]:
    pod, refusal = blocker
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "node": pod.node,
        "reason": refusal.reason.label,
        "detail": refusal.detail,
        "cure": refusal.reason.cure,
    }


def blocker_lines(blockers: Iterable[Blocker]) -> Iterator[str]:
    """The pods by cause, with each cure said once."""
    by_reason: dict[Reason, list[Blocker]] = {}
    for blocker in blockers:
        by_reason.setdefault(blocker.refusal.reason, []).append(blocker)
    for reason, alike in by_reason.items():
        yield f"{reason}: {reason.cure}"
        yield from (f"  - {pod} on {pod.node}: {refusal.detail}" for pod, refusal in alike[:_NAMED])
        if len(alike) > _NAMED:
            yield f"  - and {len(alike) - _NAMED} more, which the result lists under blockers"
