"""What a pass has done on each node of a batch, for its summary."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..cluster.times import parse_time

Row = Mapping[str, Any]


def node_record(name: str, moves: Sequence[Row], notes: Row, waited: float, now: float) -> dict[str, Any]:
    """`moves` are the drain's, and `notes` is what the steps `cordon` and `gate` have handed on."""
    own = [move for move in moves if move["from_node"] == name]
    downtime: dict[str, float] = {}
    for workload, seconds in _downtimes(own, notes["down"].get(name, ()), notes["gated"], now):
        downtime[workload] = max(downtime.get(workload, 0), round(seconds))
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


def _downtimes(moves: Sequence[Row], stayed: Sequence[str], gated: float, now: float) -> Iterator[tuple[str, float]]:
    """Each is an upper bound: it ends when the pass has seen the pod available."""
    yield from ((workload, now - gated) for workload in stayed)
    for move in moves:
        if move["downtime"]:
            back = now if move["outcome"] == "stopped" else parse_time(move["finished_at"]) or now
            yield f"{move['namespace']}/{move['workload']}", back - (parse_time(move["evicted_at"]) or gated)
