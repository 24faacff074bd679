"""A result of k8s_deschedule in sentences and tables."""

from __future__ import annotations

from ...module_utils._engine.planning.moves import DEFAULT_METHOD
from .nodes import extremes_first, node_states, resources
from .results import Results, Row
from .table import TextTable
from .wording import change, percent, subject


def balance(result: Row) -> list[str]:
    before, after = result["summary"]["before"], result["summary"]["after"]
    if not before:
        return []
    imbalance, over, under = (change(before[key], after[key]) for key in ("imbalance", "over", "under"))
    return [f"Imbalance {imbalance} points; nodes over target {over}; under-used {under}."]


def freed(result: Row) -> list[str]:
    names = result["summary"]["freed"]["nodes"]
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return [f"Emptied: {', '.join(names[:10])}{more}."] if names else []


def nodes(results: Results, most: int | None = None) -> TextTable:
    states = node_states(results)
    if most:
        states = extremes_first(states, most)[:most]
    requested, used = resources(states), ("cpu", "memory")

    def row(node: Row) -> list[str]:
        before, after = node["before"], node["after"]

        def share(kind: str, resource: str) -> str:
            return change(percent(before[kind], resource), percent(after[kind] or before[kind], resource))

        return [
            node["name"],
            change(before["state"], after["state"]),
            change(before["pods"], after["pods"]),
            *(share("requests_percent", name) for name in requested),
            *(share("usage_percent", name) for name in used),
        ]

    columns = ["Node", "State", "Pods", *(f"{name} requests" for name in requested), *(f"{name} use" for name in used)]
    left_out = results.rebalance["truncated"].get("nodes", 0) + len(results.rebalance["nodes"]) - len(states)
    return TextTable(
        "Nodes, before -> after", columns, [row(node) for node in states], left_out
    ).without_blank_columns()


def moves(result: Row) -> TextTable:
    dry = result["summary"]["dry_run"]
    show_method = any(move["method"] != DEFAULT_METHOD for move in result["moves"])
    rows = [
        [
            subject(move),
            move["from_node"] or "-",
            (move["to_node"] if move["outcome"] == "planned" else move["landed_on"]) or "-",
            move["method"] if show_method else "",
            "" if dry else move["outcome"],
            "yes" if move["downtime"] else "",
            move["reason"] + (f" ({move['note']})" if move.get("note") else ""),
        ]
        for move in result["moves"]
    ]
    columns = ["Pod", "From", "To", "Method", "Outcome", "Downtime", "Reason"]
    return _table(result, "moves", "Planned moves" if dry else "Moves", columns, rows)


def kept(result: Row, examples: int) -> TextTable:
    rows = [
        [
            *(("", "") if index else (str(group["count"]), group["reason"])),
            subject(example),
            example["detail"] or "",
        ]
        for group in result["kept"]
        for index, example in enumerate(group["examples"][:examples])
    ]
    return TextTable("Why pods stayed", ["Pods", "Reason", "For example", "Detail"], rows).without_blank_columns()


def unresolved(result: Row) -> TextTable:
    rows = [[subject(left), left["problem"], left["reason"]] for left in result["unresolved"]]
    return _table(result, "unresolved", "Problems left", ["Where", "Problem", "Why it is left"], rows)


def holds(result: Row) -> TextTable:
    rows = [
        [f"{hold['scope']} {hold['name']}", hold["since"], hold["reason"], hold["lift"]] for hold in result["holds"]
    ]
    return _table(result, "holds", "Held after a failure", ["Held", "Since", "Failure", "To lift it at once"], rows)


def notes(result: Row) -> TextTable:
    """Such as that a chart's default policy runs, or that a key has no bearing on a single run."""
    return TextTable("Notes on the policy", ["Note"], [[note] for note in result["not_applying"]])


def _table(result: Row, name: str, title: str, columns: list[str], rows: list[list[str]]) -> TextTable:
    return TextTable(title, columns, rows, result["truncated"].get(name, 0)).without_blank_columns()
