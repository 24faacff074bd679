"""A result of k8s_simulate as an HTML page."""

from __future__ import annotations

from . import simulating
from .markup import Markup, tag
from .page import document, nodes_section, table_section
from .results import Row

_FULL = 90  # from this percentage of requests on, a node is drawn as nearly full


def simulation_page(result: Row, host: str) -> str:
    summary = result["summary"]
    worst = " after the worst loss" if result["losses"] else ""
    figures = {
        "every pod fits": "yes" if summary["fits"] else "no",
        f"pods without a place{worst}": summary["unschedulable"],
        f"workloads down{worst}": summary["outages"],
        "nodes": f"{summary['nodes_before']} → {summary['nodes_after']}",
    }
    if summary["survives"] is not None or result["shortfalls"]:
        figures = {"the cluster survives": "yes" if summary["survives"] else "no"} | figures
    if summary["savings"] is not None:
        figures["saved"] = f"{summary['savings']:,.10g}"
    legend = tag("p.legend", tag("span", tag("i.normal"), "requests"), tag("span", tag("i.full"), f"{_FULL}% or more"))
    sections: dict[str, list[Markup]] = {}
    if nodes := list(map(_drawn, result["nodes"])):
        sections["Nodes"] = nodes_section(nodes, result["truncated"], legend)
    sections |= {table.title: table_section(table) for table in simulating.tables(result)}
    return document(
        f"Simulation of {host}", result["server"], [], figures, [summary["message"], *result["caveats"]], sections
    )


def _drawn(node: Row) -> Row:
    """In the form in which the bars take a node."""

    def at(moment: str, absent: str) -> Row:
        state = node[moment] or {"pods": 0, "requests_percent": {}}
        word = "full" if max(state["requests_percent"].values(), default=0) >= _FULL else "normal"
        return {**state, "usage_percent": None, "state": word if node[moment] else absent}

    bounds = {"thresholds": None, "target_thresholds": None}
    return {
        "name": node["name"],
        "pool": node["zone"],
        **bounds,
        "before": at("before", "new"),
        "after": at("after", "gone"),
    }
