"""What the Markdown and the HTML report both say."""

from __future__ import annotations

from . import auditing, hot_and_pending, rebalancing, rightsizing
from .results import Results
from .table import TextTable

_EXAMPLES = 5


def title(results: Results) -> str:
    if results.role == "audit":
        return f"Audit of {results.host}"
    if results.role == "rightsize":
        return f"Right-sizing of {results.host}"
    dry = results.rebalance and results.rebalance["summary"]["dry_run"]
    return f"{'Rebalancing plan for' if dry else 'Rebalancing of'} {results.host}"


def origin(results: Results) -> str:
    """When and where, so that a report that is passed on still says what it is about."""
    cluster = f"cluster {results.cluster}" if results.cluster else ""
    return ", ".join(filter(None, (results.time.replace("T", " ").replace("Z", " UTC"), results.server, cluster)))


def sentences(results: Results) -> list[str]:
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


def tables(results: Results) -> list[TextTable]:
    """Those that follow the nodes."""
    found = hot_and_pending.tables(results)
    if result := results.rebalance:
        found += [rebalancing.moves(result), rebalancing.kept(result, _EXAMPLES), rebalancing.unresolved(result)]
        found += [rebalancing.holds(result), rebalancing.notes(result)]
    elif results.utilization:
        found += auditing.groups(results.utilization)
    if results.rightsize:
        found.append(rightsizing.outcomes(results.rightsize))
    if results.audit:
        found.append(rightsizing.suggestions(results.audit))
    if results.audit and results.role != "rightsize":
        found += [auditing.findings(results.audit)] + ([] if result else [auditing.workloads(results.audit)])
    return [table for table in found if table.rows]


def cut(left_out: int) -> str:
    return f"{left_out:,} more are left out. With max_rows set to 0, the report lists them all."
