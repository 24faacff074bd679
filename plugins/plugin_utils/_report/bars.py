"""Each node as a row of bars."""

from __future__ import annotations

from collections.abc import Sequence

from . import rebalancing
from .markup import Markup, tag
from .results import Results, Row
from .wording import percent


def nodes_of(results: Results) -> list[Row]:
    """Nodes as k8s_deschedule gives them. One that was only measured has no `after`."""
    if results.rebalance:
        return rebalancing.node_states(results)
    source = results.utilization.get("summary", {}).get("source")
    return [
        {**node, "source": source, "before": {**node, "pods": node["requests"].get("pods", 0)}}
        for node in results.utilization.get("nodes", ())
    ]


def moments(node: Row) -> list[str]:
    return [moment for moment in ("before", "after") if moment in node]


def legend(nodes: Sequence[Row]) -> Markup:
    keys = {"over": "requests: over target", "normal": "normal", "under": "under-used"}
    if any(node[moment]["usage_percent"] for node in nodes for moment in moments(node)):
        keys["use"] = "real use"
    keys["band"] = "between the thresholds"
    return tag("p.legend", *(tag("span", tag(f"i.{key}"), label) for key, label in keys.items()))


def heading(resources: Sequence[str]) -> Markup:
    return tag(
        "tr",
        tag("th.name", "Node"),
        tag("th.when"),
        tag("th.state", "State"),
        tag("th.pods", "Pods"),
        *(tag("th", name) for name in resources),
    )


def row(node: Row, resources: Sequence[str]) -> Markup:
    when = moments(node)
    about = ", ".join(filter(None, (node["pool"], node.get("refusal") or node.get("left_out"))))
    return tag(
        "tr.node",
        tag("td", tag("b", node["name"]), tag("small", about)),
        tag("td.when", *(tag("div", moment) for moment in when if len(when) > 1)),
        tag("td", *(tag(f"div.is-{node[moment]['state']}", node[moment]["state"]) for moment in when)),
        tag("td.pods", *(tag("div", node[moment]["pods"]) for moment in when)),
        *(tag("td", *(_bar(node, moment, name) for moment in when)) for name in resources),
    )


def _bar(node: Row, moment: str, resource: str) -> Markup:
    state = node[moment]
    requests, use = state["requests_percent"], state["usage_percent"] or {}
    low, high = ((node[bound] or {}).get(resource) for bound in ("thresholds", "target_thresholds"))
    parts, hint = [], "no thresholds"
    if high is not None:
        parts.append(tag("i.band", style=f"left:{_within(low):g}%;right:{100 - _within(high):g}%"))
        hint = f"thresholds {low or 0:g}% and {high:g}%, by {node['source']}"
    parts.append(tag(f"i.{state['state']}", style=f"width:{_within(requests.get(resource)):g}%"))
    figures = [tag("span.figure", percent(requests, resource))]
    if resource in use:
        parts.append(tag("i.use", style=f"width:{_within(use[resource]):g}%"))
    figures.append(tag("span.used", f"use {percent(use, resource)}" if resource in use else ""))
    return tag("div.bar", tag("span.track", *parts, title=hint), *figures)


def _within(share: float | None) -> float:
    return min(max(share or 0.0, 0.0), 100.0)
