"""A result of k8s_simulate as a report, and in the terminal."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .report import Report
from .results import Row
from .table import TextTable
from .terminal import sentences_and_tables
from .wording import change, percent, subject

_FULL = 90  # from this percentage of requests on, a node is drawn as nearly full
_STUCK = ["Pod", "From", "Reason"]


def answer_lines(result: Row) -> list[str]:
    return sentences_and_tables([result["summary"]["message"], *result["caveats"]], [*_tables(result), _nodes(result)])


def simulation_report(result: Row, host: str) -> Report:
    return Report(
        title=f"Simulation of {host}",
        origin=result["server"],
        failures=[],
        figures=_figures(result),
        sentences=[result["summary"]["message"], *result["caveats"]],
        legend={"normal": "requests", "full": f"{_FULL}% or more"},
        nodes=[_node_state(node) for node in result["nodes"]],
        nodes_left_out=result["truncated"].get("nodes", 0),
        tables=_tables(result),
    )


def _figures(result: Row) -> dict[str, object]:
    summary = result["summary"]
    worst = " after the worst loss" if result["losses"] else ""
    figures = {
        "every pod fits": _yes(summary["fits"]),
        f"pods without a place{worst}": summary["unschedulable"],
        f"workloads down{worst}": summary["outages"],
        "nodes": f"{summary['nodes_before']} → {summary['nodes_after']}",
    }
    if summary["survives"] is not None or result["shortfalls"]:
        figures = {"the cluster survives": _yes(summary["survives"])} | figures
    if summary["savings"] is not None:
        figures["saved"] = f"{summary['savings']:,.10g}"
    return figures


def _node_state(node: Row) -> Row:
    def at(moment: str, absent: str) -> Row:
        state = node[moment] or {"pods": 0, "requests_percent": {}}
        word = "full" if max(state["requests_percent"].values(), default=0) >= _FULL else "normal"
        return {**state, "usage_percent": None, "state": word if node[moment] else absent}

    states = {"before": at("before", "new"), "after": at("after", "gone")}
    return {"name": node["name"], "pool": node["zone"], "thresholds": None, "target_thresholds": None, **states}


def _tables(result: Row) -> list[TextTable]:
    def table(name: str, title: str, columns: list[str], cells: Callable[[Row], Sequence[object]]) -> TextTable:
        rows = [["-" if cell is None else str(cell) for cell in cells(row)] for row in result[name]]
        return TextTable(title, columns, rows, result["truncated"].get(name, 0)).without_blank_columns()

    needed = [[node["name"], node["needed"]] for node in result["nodes"] if node["needed"]]
    found = [
        table("scaled", "Scaled workloads", ["Workload", "Replicas", "Placed", "Room for", "Runs out"], _scaled),
        table("shortfalls", "Groups that fall below what they need", ["Group", "Needs", "Left"], _shortfall),
        table("unschedulable", "Pods without a place", _STUCK, _stuck),
        table("not_created", "Pods that are not created", _STUCK, _stuck),
        table("outages", "Workloads that go down", ["Workload", "Pods", "Comes back"], _outage),
        table("preempted", "Preempted pods", ["Pod", "Node", "For"], lambda r: [subject(r), r["node"], r["by"]]),
        table("removable", "Nodes that can go", ["Node", "Type", "Price"], _removable),
        TextTable("Nodes that stay", ["Node", "Reason"], needed),
        table("losses", "Losses", ["Loss", "Nodes", "Survives", "No place", "Down", "For example"], _loss),
        table("explanation", "Verdicts", ["Node", "Score", "Verdict", "Cure"], _verdict),
    ]
    return [table for table in found if table.rows]


def _nodes(result: Row) -> TextTable:
    def row(node: Row) -> list[str]:
        states = (_cells(node["before"], "new"), _cells(node["after"], "gone"))
        return [node["name"], *map(change, *states)]

    changed = [node for node in result["nodes"] if node["before"] != node["after"]]
    return TextTable(
        "Nodes, before -> after", ["Node", "Pods", "cpu requests", "memory requests"], list(map(row, changed))
    )


def _cells(state: Row | None, absent: str) -> list[str]:
    if not state:
        return [absent, "-", "-"]
    return [str(state["pods"]), *(percent(state["requests_percent"], name) for name in ("cpu", "memory"))]


def _scaled(row: Row) -> list[object]:
    room = f"{row['room_for']} more" if row["runs_out"] else f"{row['room_for']} or more"
    return [subject(row), change(row["before"], row["replicas"]), row["placed"], room, row["runs_out"]]


def _stuck(row: Row) -> list[object]:
    return [subject(row), row["from_node"], row["reason"]]


def _outage(row: Row) -> list[object]:
    return [subject(row), row["pods"], _yes(row["recovers"])]


def _shortfall(row: Row) -> list[object]:
    return [_group(row), row["needs"], row["left"]]


def _group(row: Row) -> str:
    return "/".join(filter(None, [row["namespace"], row["group"]]))


def _removable(row: Row) -> list[object]:
    return [row["name"], row["instance_type"], None if row["price"] is None else f"{row['price']:.10g}"]


def _loss(row: Row) -> list[object]:
    examples = [f"{_group(short)} has {short['left']}, and needs {short['needs']}" for short in row["shortfalls"]]
    examples += [f"{subject(workload)} stays down" for workload in row["workloads"] if not workload["recovers"]]
    examples += [f"{subject(pod)}: {pod['reason']}" for pod in row["pods"]]
    examples += [f"{subject(workload)} goes down" for workload in row["workloads"]]
    figures = [row["nodes"], _yes(row["survives"]), row["unschedulable"], row["outages"]]
    return [row["name"], *figures, next(iter(examples), None)]


def _verdict(row: Row) -> list[object]:
    scores = ", ".join(f"{plugin} {score}" for plugin, score in row["scores"].items())
    return [row["node"], row["score"], "; ".join(row["faults"]) or scores, row["cure"]]


def _yes(value: bool) -> str:
    return "yes" if value else "no"
