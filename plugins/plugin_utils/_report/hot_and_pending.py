"""Hot nodes and Pending pods, which k8s_deschedule and k8s_node_utilization both return."""

from __future__ import annotations

from .results import Results, Row
from .table import TextTable
from .wording import count

_WHAT_TO_RUN = (
    "The scheduler goes by requests, and does not see real use. The playbook evenkeel.k8s.audit finds the requests "
    "that are too low. With -e rebalance_source=metrics, the default policy of evenkeel.k8s.rebalance "
    "balances by real use."
)


def sentences(results: Results) -> list[str]:
    result, said = results.before_moves, []
    summary = result.get("summary", {})
    start = "Before the moves, " if summary.get("moves") else ""

    def are(number: int, noun: str, *, cut: object) -> str:
        verbs = ("was", "were") if start else ("is", "are")
        return f"{start}{count(number, noun)}{' or more' if cut else ''} {verbs[number != 1]}"

    if hot := result.get("hot_nodes"):
        nodes = are(len({row["name"] for row in hot}), "node", cut=result["truncated"].get("hot_nodes"))
        worst = f"{hot[0]['name']} at {hot[0]['usage_percent']:.0f}% of its {hot[0]['resource']}"
        said.append(f"{nodes} hot by real use{', above all' if len(hot) > 1 else ':'} {worst}.")
        if not any(node["source"] == "metrics" for node in results.rebalance.get("nodes", ())):
            said.append(_WHAT_TO_RUN)
    if causes := result.get("pending"):
        pods = are(sum(cause["count"] for cause in causes), "pod", cut=result["truncated"].get("pending"))
        cause = f"The commonest cause, for {causes[0]['count']:,}" if len(causes) > 1 else "The cause"
        said.append(f"{pods} Pending. {cause}: {causes[0]['reason']}.")
    return said


def tables(results: Results) -> list[TextTable]:
    result = results.before_moves
    cut = result.get("truncated", {})
    hot = [
        [row["name"], row["resource"], f"{row['usage_percent']:.0f}%", f"{row['requests_percent']:.0f}%", causes(row)]
        for row in result.get("hot_nodes", ())
    ]
    pending = [[str(row["count"]), row["reason"], row["example"]] for row in result.get("pending", ())]
    columns = ["Node", "Resource", "Used", "Requested", "Pods that use most"]
    return [
        TextTable("Hot nodes", columns, hot, cut.get("hot_nodes", 0)).without_blank_columns(),
        TextTable("Pending pods", ["Pods", "Cause", "For example"], pending, cut.get("pending", 0)),
    ]


def causes(hot_node: Row) -> str:
    resource = hot_node["resource"]

    def amount(pod: Row, kind: str) -> str:
        value = pod[kind].get(resource, 0)
        return f"{value:,}m" if resource == "cpu" else f"{value / 2**20:,.0f}Mi"

    return "; ".join(
        f"{pod['pod']} uses {amount(pod, 'usage')} and requests {amount(pod, 'requests')}"
        for pod in hot_node["heaviest_pods"]
    )
