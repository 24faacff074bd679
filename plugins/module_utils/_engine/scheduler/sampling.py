"""Above 100 nodes, the scheduler scores only a run of feasible nodes, which starts where its last one ended."""

from __future__ import annotations

from itertools import zip_longest

from ..cluster.node import Node
from ..cluster.nodeset import Nodes, NodeSet, node_set

_STRETCHES = 40


def stretches(nodes: Nodes) -> list[NodeSet]:
    """The scheduler's list of nodes, in equal parts. It takes the zones in turn, and each in the order of joining."""
    zones: dict[str, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: (node.created, node.name)):
        zones.setdefault(node.zone, []).append(node)
    order = [node for turn in zip_longest(*zones.values()) for node in turn if node]
    size = -(-len(order) // _STRETCHES)
    return [node_set(order[start : start + size]) for start in range(0, len(order), size)]


def chance_to_see(wanted: NodeSet, feasible: NodeSet, parts: list[NodeSet], sample: int) -> float:
    """The share of the scheduler's possible samples that hold one of the wanted nodes."""
    gaps = [0]
    for part in parts:
        if part & wanted:
            gaps.append(0)
        else:
            gaps[-1] += (part & feasible).bit_count()
    if len(gaps) == 1:
        return 0.0
    gaps[0] += gaps.pop()  # the list is a ring
    return 1 - sum(gap - sample + 1 for gap in gaps if gap >= sample) / feasible.bit_count()
