"""The results of k8s_node_utilization and k8s_qos_audit in sentences and tables."""

from __future__ import annotations

from .nodes import extremes_first
from .results import Row
from .table import TextTable
from .wording import amount, count, percent, subject, tally

_SHARES = {
    f"{resource} {label}": (f"{kind}_percent", resource)
    for resource in ("cpu", "memory")
    for kind, label in (("requests", "req"), ("limits", "lim"), ("usage", "use"))
}


def capacity(result: Row) -> list[str]:
    summary = result["summary"]
    if not summary["nodes"]:
        return ["No node is in scope."]

    def shares(kind: str) -> str:
        return f"{percent(summary[kind], 'cpu')} of cpu and {percent(summary[kind], 'memory')} of memory"

    def amounts(of: Row) -> str:
        return " and ".join(amount(resource, of.get(resource, 0)) for resource in ("cpu", "memory"))

    use = f"real use is {shares('usage_percent')}" if summary["usage_percent"] else "real use is unknown"
    stranded = f", of which {amounts(summary['stranded'])} are stranded" if any(summary["stranded"].values()) else ""
    room = f"Free: {amounts(summary['free'])}{stranded}."
    if largest := (summary["largest_pod"] or {}).get("cpu"):
        room += f" The largest pod that fits has {amounts(largest)}."
    return [f"Requests take {shares('requests_percent')}; {use}.", room]


def states(result: Row) -> str:
    summary = result["summary"]
    nodes = f"{count(summary['nodes'], 'node')}: {tally(summary['states']) or 'none'}"
    return f"{nodes}. Imbalance {summary['imbalance']} points."


def nodes(result: Row, most: int = 0) -> TextTable:
    """The first `most` rows show both the fullest and the emptiest."""
    judged = [{**node, "source": result["summary"]["source"]} for node in result["nodes"]]
    rows = [
        [node["name"], node["state"], *_load(node), node["refusal"] or node["left_out"] or ""]
        for node in extremes_first(judged, most)
    ]
    columns = ["Node", "State", "Pods", *_SHARES, "Note"]
    return TextTable("Nodes", columns, rows, result["truncated"].get("nodes", 0)).without_blank_columns()


def groups(result: Row) -> list[TextTable]:
    return [
        TextTable(
            f"{kind}s",
            [kind, "Nodes", "Imbalance", "Pods", *_SHARES],
            [
                [group["name"] or "(none)", str(group["nodes"]), str(group["imbalance"]), *_load(group)]
                for group in result[key]
            ],
            result["truncated"].get(key, 0),
        ).without_blank_columns()
        for kind, key in (("Pool", "pools"), ("Zone", "zones"))
    ]


def _load(row: Row) -> list[str]:
    return [str(row["requests"].get("pods", 0)), *(percent(row[kind], name) for kind, name in _SHARES.values())]


def totals(result: Row) -> list[str]:
    summary = result["summary"]
    findings = f"{count(summary['findings'], 'finding')}: {tally(summary['by_severity'])}"
    pods = f"{count(summary['pods'], 'pod')} in {count(summary['workloads'], 'workload')}"
    lines = [f"{pods}: {tally(summary['qos']) or 'none'}. {findings if summary['findings'] else 'No findings'}."]
    for reason in dict.fromkeys(summary["skipped"].values()):
        checks = (check for check, why in summary["skipped"].items() if why == reason)
        lines.append(f"Not checked ({reason}): {', '.join(checks)}.")
    if summary["usage"] != "unknown":
        next_step = " The playbook evenkeel.k8s.rightsize writes or applies them." if summary["patches"] else ""
        lines.append(summary["sizing"]["message"] + next_step)
    return lines + list(filter(None, [summary["patching"]]))


def checks(result: Row) -> TextTable:
    """One row for each check, with its worst finding."""
    worst = {finding["check"]: finding for finding in reversed(result["findings"])}
    rows = [
        [
            check,
            str(number),
            *((f["severity"], subject(f), f["evidence"]) if (f := worst.get(check)) else ("-", "-", "-")),
        ]
        for check, number in result["summary"]["by_check"].items()
    ]
    return TextTable("Findings", ["Check", "Found", "Severity", "For example", "Evidence"], rows)


def findings(result: Row) -> TextTable:
    rows = [[f["severity"], f["check"], subject(f), f["evidence"], f["remedy"]] for f in result["findings"]]
    columns = ["Severity", "Check", "Where", "Evidence", "Remedy"]
    return TextTable("Findings", columns, rows, result["truncated"].get("findings", 0))


def workloads(result: Row) -> TextTable:
    rows = [[subject(w), str(w["pods"]), w["qos"], w["held_back_by"] or ""] for w in result["workloads"]]
    columns = ["Workload", "Pods", "QoS", "Kept from the next class by"]
    return TextTable("Workloads", columns, rows, result["truncated"].get("workloads", 0)).without_blank_columns()
