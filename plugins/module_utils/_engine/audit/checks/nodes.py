"""Checks of a node."""

from __future__ import annotations

from ...cluster.quantity import MEMORY, percent
from ...utilization.load import NodeLoad
from ...wording import some
from ..findings import Problem, Severity

FAR_OVERCOMMITTED = 150


def overcommitted_node(load: NodeLoad) -> Problem | None:
    room = load.node.allocatable
    if beyond := sorted(name for name, amount in load.requests.items() if amount > room.get(name, amount)):
        return Problem(
            Severity.critical,
            f"its pods request more {some(beyond)} than it can allocate",
            "Move pods off it, and find what shrank the node or bypassed the scheduler.",
        )
    limits = percent(load.limits.get(MEMORY, 0), room.get(MEMORY, 0))
    if limits <= 100:
        return None
    return Problem(
        Severity.warning if limits > FAR_OVERCOMMITTED else Severity.info,
        f"memory limits add up to {limits:.0f}% of allocatable",
        "Bring memory requests and limits closer together: if its pods burst at once, some are killed.",
    )
