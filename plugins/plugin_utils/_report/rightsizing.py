"""The audit's suggestions, and what k8s_rightsize did with them, as tables."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from ...module_utils._engine.cluster.quantity import parse_quantity
from .results import Results, Row
from .table import TextTable
from .wording import change, subject

_NEXT_STEP = "To act on these, set rightsize_output_dir for patch files, or rightsize_apply for the cluster."
_ALL_ROWS = "A report has all the rows: set rightsize_report_dir."
_ROWS, _SAVINGS = 20, 8  # of a table in the terminal, and how many of those are kept for the largest savings
_UNEVENTFUL = {"skipped": 1, "patched": 2, "planned": 2, "written": 2, "not_started": 3, "unchanged": 4}


def sentences(results: Results) -> list[str]:
    said = [results.audit["summary"]["sizing"]["message"]] if results.audit else []
    if results.rightsize:
        return [*said, results.rightsize["summary"]["message"]]
    return said + [_NEXT_STEP] * bool(results.audit and results.audit["summary"]["patches"] and not results.acts)


def in_short(results: Results) -> tuple[list[TextTable], list[str]]:
    """For the terminal. The suggestions were shown before they were acted on, so the outcomes take their place."""
    if results.rightsize:
        tables, said = [outcomes(results.rightsize).first(_ROWS)], [results.rightsize["summary"]["message"]]
    else:
        tables, said = [what_matters_most(results.audit), places(results.audit).first(_ROWS)], sentences(results)
    return tables, said + [_ALL_ROWS] * any(table.left_out for table in tables)


def what_matters_most(audit: Row) -> TextTable:
    """The audit lists savings last, so the first rows of a long table would show none."""
    lines, table = audit["suggestions"], suggestions(audit)
    savings = [index for index, line in enumerate(lines) if _saves(line)][:_SAVINGS]
    shown = sorted(list(dict.fromkeys([*savings, *range(len(lines))]))[:_ROWS])
    return replace(
        table, rows=[table.rows[index] for index in shown], left_out=table.left_out + len(lines) - len(shown)
    )


def _saves(line: Row) -> bool:
    today, suggested = (
        line[key] and parse_quantity(line["resource"], line[key]) for key in ("request", "suggested_request")
    )
    return bool(today and suggested and suggested < today)


def suggestions(audit: Row) -> TextTable:
    def cell(line: Row, side: str) -> str:
        today = line[side] or "none"
        return change(today, line[f"suggested_{side}"] or today)

    rows = [
        [
            subject(line),
            line["container"],
            str(line["pods"]),
            line["resource"],
            cell(line, "request"),
            cell(line, "limit"),
            line["evidence"],
        ]
        for line in audit["suggestions"]
    ]
    columns = ["Workload", "Container", "Pods", "Resource", "Request", "Limit", "Evidence"]
    return TextTable("Sizes", columns, rows, audit["truncated"].get("suggestions", 0))


def places(audit: Row) -> TextTable:
    """Each block is YAML on one line, which a table's cell can hold and a values file takes as it is."""
    order = {name: index for index, name in enumerate(dict.fromkeys(map(subject, audit["suggestions"])))}
    elsewhere = (workload for workload in audit["workloads"] if workload.get("set_in"))
    rows = [
        [subject(workload), container["name"], workload["set_in"], _block(container["suggested_resources"])]
        for workload in sorted(elsewhere, key=lambda workload: order.get(subject(workload), len(order)))
        for container in workload["containers"]
        if "suggested_resources" in container
    ]
    return TextTable(
        "Where a patch is impossible, or would be undone", ["Workload", "Container", "Set in", "Values"], rows
    )


def _block(resources: Row) -> str:
    """A bare number keeps its quotes, since Helm would write a large one with an exponent."""
    return "resources: " + re.sub(r'"([a-z][-\w./]*|[0-9]+(?:m|Mi))"', r"\1", json.dumps(resources))


def outcomes(result: Row) -> TextTable:
    """What needs a look comes first."""
    ranked = sorted(result["workloads"], key=lambda each: _UNEVENTFUL.get(each["outcome"], 0))
    rows = [[subject(each), each["outcome"], " ".join(filter(None, (each["reason"], each["file"])))] for each in ranked]
    return TextTable("Workloads", ["Workload", "Outcome", "Note"], rows).without_blank_columns()
