"""The nodes of a report, and which to show where there is room for only a few."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from .results import Results, Row

_RANKS = {"under": 0, "normal": 1, "over": 2}


def node_states(results: Results) -> list[Row]:
    """The nodes as k8s_deschedule gives them, with the real use that was measured.

    Those that gained or lost pods come first. Nodes that were only measured have no `after`.
    """
    if not results.rebalance:
        source = results.utilization.get("summary", {}).get("source")
        return [
            {**node, "source": source, "before": {**node, "pods": node["requests"].get("pods", 0)}}
            for node in results.utilization.get("nodes", ())
        ]
    use = {
        moment: {node["name"]: node["usage_percent"] for node in measured.get("nodes", ())}
        for moment, measured in (("before", results.utilization), ("after", results.utilization_after))
    }

    def at(node: Row, moment: str) -> Row:
        # Only a policy that goes by metrics follows use through the moves. For any other, `after` repeats `before`.
        own = node[moment]["usage_percent"] if moment == "before" or node["source"] == "metrics" else None
        return {**node[moment], "usage_percent": use[moment].get(node["name"]) or own}

    ordered = sorted(results.rebalance["nodes"], key=lambda node: node["before"]["pods"] == node["after"]["pods"])
    return [{**node, "before": at(node, "before"), "after": at(node, "after")} for node in ordered]


def resources(nodes: Sequence[Row]) -> list[str]:
    judged = (name for node in nodes for name in node["target_thresholds"] or ())
    return list(dict.fromkeys(("cpu", "memory", *judged)))


def extremes_first(nodes: Sequence[Row], most: int) -> list[Row]:
    """Starts with `most` nodes from both ends, the fullest of them first. The rest keep their order.

    Of a run, those are the ends before it and after it, and the nodes that it changed most.
    """

    def load(index: int, moment: str = "before") -> tuple[int, float]:
        node = nodes[index]
        state = node.get(moment) or node.get("before") or node
        shares = (node.get("source") == "metrics" and state["usage_percent"]) or state["requests_percent"]
        return _RANKS[state["state"]], max(shares.get("cpu", 0), shares.get("memory", 0))

    def change(index: int) -> int:
        return abs(nodes[index]["after"]["pods"] - nodes[index]["before"]["pods"]) if "after" in nodes[index] else 0

    before = sorted(range(len(nodes)), key=load, reverse=True)
    after = sorted(before, key=lambda index: load(index, "after"), reverse=True)
    changed = sorted(filter(change, before), key=change, reverse=True)
    turns = zip_longest(before, reversed(before), changed, after, reversed(after))
    chosen = set(list(dict.fromkeys(index for turn in turns for index in turn if index is not None))[:most])
    return [nodes[i] for i in before if i in chosen] + [node for i, node in enumerate(nodes) if i not in chosen]
