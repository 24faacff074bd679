"""What a report says, before a format draws it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import auditing, hot_and_pending, rebalancing, rightsizing
from .nodes import extremes_first, node_states
from .results import Results, Row
from .runs import RunFigures, history_table
from .table import TextTable
from .wording import utc

OPEN_ROWS = 12  # of a long table, those that are shown at first
_EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class Report:
    """The parts of a role's report, or of a simulation's, in their order."""

    title: str
    origin: str  # when and where, so that a report that is passed on still says what it is about
    failures: Sequence[str]
    figures: Mapping[str, object]  # by their labels
    sentences: Sequence[str]
    legend: Mapping[str, str]  # the label for each kind of bar
    nodes: Sequence[Row]  # as node_states gives them
    nodes_left_out: int
    tables: Sequence[TextTable]
    trend: Sequence[RunFigures] = ()  # the oldest run first, and this one last


def role_report(results: Results, earlier: Sequence[RunFigures] = ()) -> Report:
    trend = [*earlier, RunFigures.of(results)] if earlier else []
    cluster = f"cluster {results.cluster}" if results.cluster else ""
    nodes = node_states(results)
    measured = any(node.get(moment, {}).get("usage_percent") for node in nodes for moment in ("before", "after"))
    legend = {"over": "requests: over target", "normal": "normal", "under": "under-used"}
    return Report(
        title=_title(results),
        origin=", ".join(filter(None, (utc(results.time), results.server, cluster))),
        failures=results.failures,
        figures=_figures(results),
        sentences=_sentences(results),
        legend=legend | ({"use": "real use"} if measured else {}) | {"band": "between the thresholds"},
        nodes=extremes_first(nodes, OPEN_ROWS),
        nodes_left_out=results.before_moves.get("truncated", {}).get("nodes", 0),
        tables=[table for table in (*_tables(results), history_table(trend)) if table.rows],
        trend=trend,
    )


def left_out_note(rows: int) -> str:
    return f"{rows:,} more are left out. With max_rows set to 0, the report lists them all."


def _title(results: Results) -> str:
    dry = results.rebalance and results.rebalance["summary"]["dry_run"]
    rebalance = "Rebalancing plan for" if dry else "Rebalancing of"
    starts = {"audit": "Audit of", "rightsize": "Right-sizing of", "rebalance": rebalance}
    return f"{starts[results.role]} {results.host}"


def _figures(results: Results) -> dict[str, object]:
    figures: dict[str, object] = {}
    balance = {"imbalance": "imbalance, in points", "over": "nodes over target", "under": "nodes under-used"}
    if summary := results.rebalance.get("summary"):
        figures["planned moves" if summary["dry_run"] else "pods moved"] = summary["moves"]
        if summary["before"]:
            figures |= {label: f"{summary['before'][key]} → {summary['after'][key]}" for key, label in balance.items()}
        figures["problems left"] = summary["unresolved"]
    elif summary := results.utilization.get("summary"):
        measured = {"imbalance": summary["imbalance"], **summary["states"]}
        figures = {"nodes": summary["nodes"]} | {label: measured.get(key, 0) for key, label in balance.items()}
    if results.audit:
        figures["findings"] = results.audit["summary"]["findings"]
    return figures


def _sentences(results: Results) -> list[str]:
    if results.role == "rightsize":
        return rightsizing.sentences(results)
    said = []
    if result := results.rebalance:
        said += [result["summary"]["message"], *rebalancing.freed(result)]
    if measured := results.utilization_after or results.utilization:
        said += [] if result else [auditing.states(measured)]
        said += auditing.capacity(measured)
    said += hot_and_pending.sentences(results)
    return said + (auditing.totals(results.audit) if results.audit else [])


def _tables(results: Results) -> list[TextTable]:
    found = hot_and_pending.tables(results)
    if result := results.rebalance:
        found += [rebalancing.moves(result), rebalancing.kept(result, _EXAMPLES), rebalancing.unresolved(result)]
        found += [rebalancing.holds(result), rebalancing.notes(result)]
    elif results.utilization:
        found += auditing.groups(results.utilization)
    if results.rightsize:
        found.append(rightsizing.outcomes(results.rightsize))
    if results.audit:
        found += [rightsizing.suggestions(results.audit), rightsizing.places(results.audit)]
    if results.audit and results.role != "rightsize":
        found += [auditing.findings(results.audit)] + ([] if result else [auditing.workloads(results.audit)])
    return found
