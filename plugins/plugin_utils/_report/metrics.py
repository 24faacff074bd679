"""A run as Prometheus metrics. No label holds a name from the cluster, so the number of series is bounded."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._engine.planning.moves import DEFAULT_METHOD
from ...module_utils._engine.wording import printable
from .results import Results

# The node exporter drops a metric whose help differs between two files, so a text that was released stays as it is.
_HELP = {
    "last_run_timestamp_seconds": "When the last run ended.",
    "last_run_duration_seconds": "How long the last run took.",
    "last_run_outcome": "How the last run ended.",
    "last_run_success": "Whether the last run could do its work, and did not fail.",
    "last_success_timestamp_seconds": "When the last successful run ended.",
    "moves": "The moves of the last run.",
    "holds": "Workloads, namespaces and nodes that are left alone after a failure.",
    "problems_left": "Problems that rebalancing has not mended.",
    "imbalance_points": "The standard deviation of the loads of the nodes, in percentage points.",
    "findings": "The findings of the last audit.",
    "rightsized_workloads": "The workloads of the last right-sizing.",
    "cordoned_nodes": "Nodes that a maintenance pass has cordoned and not finished.",
    "batch_start_timestamp_seconds": "When a maintenance pass began its batch, or 0 if the pass has ended.",
}
_SEVERITIES = ("critical", "warning", "info")
_LINE = re.compile(r'evenkeel_(\w+)\{dry_run="(true|false)"(?:,\w+="(?:[^"\\]|\\[\\"])*")*\} \d+(?:\.\d+)?')


class Sample(NamedTuple):
    """One value of a metric, whose name is given without `evenkeel_`."""

    name: str
    value: float
    labels: Mapping[str, str] = {}


def identity(results: Results) -> dict[str, str]:
    """The labels of every series. A dry run has series of its own, so that it never hides how the real ones go."""
    return {"dry_run": str(results.dry).lower(), "cluster": printable(results.name), "role": results.role}


def exposition(results: Results, earlier: str = "") -> str:
    """The text format. A metric that this run could not tell keeps its `earlier` value, as on a Pushgateway.

    So a run that cannot reach the cluster neither clears a hold nor forgets the last success.
    """
    own = identity(results)
    series: dict[tuple[str, str], list[str]] = {}
    for name, value, labels in _samples(results):
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in {**own, **labels}.items())
        series.setdefault((name, own["dry_run"]), []).append(f"evenkeel_{name}{{{pairs}}} {round(value, 3)}")
    told, cluster = set(series), f',cluster="{_escaped(own["cluster"])}",'
    for line in dict.fromkeys(earlier.splitlines()):
        if (found := _LINE.fullmatch(line)) and cluster in line and (found[1], found[2]) not in told:
            series.setdefault((found[1], found[2]), []).append(line)
    lines = []
    for name, text in _HELP.items():
        if samples := [*series.get((name, "false"), ()), *series.get((name, "true"), ())]:
            lines += [f"# HELP evenkeel_{name} {text}", f"# TYPE evenkeel_{name} gauge", *samples]
    return "".join(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return re.sub(r'[\\"]', r"\\\g<0>", text)


def _samples(results: Results) -> Iterator[Sample]:
    if results.cordoned is not None:
        yield Sample("cordoned_nodes", len(results.cordoned))
        yield Sample("batch_start_timestamp_seconds", results.now if results.under_way else 0)
    if results.under_way:
        return
    yield Sample("last_run_timestamp_seconds", results.now)
    yield Sample("last_run_duration_seconds", max(results.now - (results.started or results.now), 0))
    yield Sample("last_run_outcome", 1, {"outcome": results.outcome})
    yield Sample("last_run_success", int(results.succeeded))
    if results.succeeded:
        yield Sample("last_success_timestamp_seconds", results.now)
    yield from _work(results)
    if results.holds is not None:
        yield Sample("holds", results.holds)
        yield Sample("problems_left", results.rebalance["summary"]["unresolved"])
    for moment, points in results.imbalance.items():
        yield Sample("imbalance_points", points, {"moment": moment})
    if results.audit:
        found = results.audit["summary"]["by_severity"]
        yield from (Sample("findings", found.get(severity, 0), {"severity": severity}) for severity in _SEVERITIES)


def _work(results: Results) -> Iterator[Sample]:
    """Each has a sample even if nothing was done, which takes the place of the last run's."""
    if results.role in ("rebalance", "maintenance"):
        moves = Counter({(DEFAULT_METHOD, "planned" if results.dry else "moved"): 0})
        moves.update((move["method"], move["outcome"]) for move in (*results.drained, *results.own.get("moves", ())))
        if cut := results.own.get("truncated", {}).get("moves"):
            moves["unlisted", "planned"] = cut
        for (method, outcome), number in moves.items():
            yield Sample("moves", number, {"method": method, "outcome": outcome})
    if results.role == "rightsize":
        for outcome, number in {"patched": 0, **results.rightsize.get("summary", {}).get("outcomes", {})}.items():
            yield Sample("rightsized_workloads", number, {"outcome": outcome})
