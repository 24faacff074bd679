"""What a pass has done on each node of a batch, for its summary."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..cluster.times import parse_time

Row = Mapping[str, Any]


def node_record(name: str, moves: Sequence[Row], notes: Row, waited: float, back: float, now: float) -> Row:
    """`moves` are the drain's, and `notes` is what the steps `cordon` and `gate` have handed on.

    `back` is when all that had gone down was seen to be available again.
    """
    own = [move for move in moves if move["from_node"] == name]
    downtime: dict[str, float] = {}
    for workload, seconds in _downtimes(own, notes["down"].get(name, {}), notes["gated"], back):
        downtime[workload] = max(downtime.get(workload, 0), math.ceil(seconds))
    stopped = sum(move["outcome"] == "stopped" for move in own)
    return {
        "node": name,
        "moved": len(own) - stopped,
        "stopped": stopped,
        "downtime": downtime,
        "waited_for": notes["waits"].get(name, []),
        "waited": round(notes["waited"] + waited),
        "seconds": round(now - notes["began"]),
    }


def _downtimes(moves: Sequence[Row], down_since: Row, gated: float, now: float) -> Iterator[tuple[str, float]]:
    """Each is an upper bound: it ends when the pass has seen the pod available."""
    yield from ((workload, now - since) for workload, since in down_since.items())
    for move in moves:
        if move["downtime"]:
            back = now if move["outcome"] == "stopped" else parse_time(move["finished_at"]) or now
            yield f"{move['namespace']}/{move['workload']}", back - (parse_time(move["evicted_at"]) or gated)
