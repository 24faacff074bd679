"""The result of a run as two texts, for --diff."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..planning.moves import DEFAULT_METHOD

# So that a diff does not double the size of a large result.
_MOST_LINES = 100


def diff(result: Mapping[str, Any]) -> dict[str, str]:
    nodes = [node for node in result["nodes"] if node["before"] != node["after"]][:_MOST_LINES]
    before = [_node(node["name"], node["before"]) for node in nodes]
    after = [_node(node["name"], node["after"]) for node in nodes]
    return diff_of(before, after, result["moves"])


def diff_of(before: list[str], after: list[str], every_move: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Adds the moves to these lines about the nodes."""
    moves = [move for move in every_move if move["outcome"] != "refused"]
    for move in moves[:_MOST_LINES]:
        pod = f"pod {move['namespace']}/{move['pod']}"
        place = move["landed_on"] or move["to_node"]
        before.append(f"{pod} on {move['from_node']}")
        if move["outcome"] == "rolled_back":
            after.append(f"{pod} stays on {move['from_node']}  # its move was rolled back")
        else:
            after.append(f"{pod} {f'replaced on {place}' if place else _how(move)}  # {move['reason']}")
    if len(moves) > _MOST_LINES:
        after.append(f"and {len(moves) - _MOST_LINES} more; see moves")
    return {"before": _text(before), "after": _text(after)}


def _how(move: Mapping[str, Any]) -> str:
    return "evicted" if move["method"] == DEFAULT_METHOD else f"leaves by {move['method']}"


def _text(lines: list[str]) -> str:
    """A name from a dump must not steer the terminal."""
    return "".join("".join(c if c.isprintable() else "?" for c in line) + "\n" for line in lines)


def _node(name: str, state: Mapping[str, Any]) -> str:
    shares = ", ".join(
        f"{resource} {share:g}%" for resource, share in state["requests_percent"].items() if resource != "pods"
    )
    return f"node {name}: {state['pods']} pods, {shares} ({state['state']})"
