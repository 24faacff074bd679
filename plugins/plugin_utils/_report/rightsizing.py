"""The audit's suggestions, and what k8s_rightsize did with them, as tables."""

from __future__ import annotations

from .results import Results, Row
from .table import TextTable
from .wording import change, subject

_NEXT_STEP = "To act on these, set rightsize_output_dir for patch files, or rightsize_apply for the cluster."


def sentences(results: Results) -> list[str]:
    said = [results.audit["summary"]["sizing"]["message"]] if results.audit else []
    if results.rightsize:
        return [*said, results.rightsize["summary"]["message"]]
    return said + [_NEXT_STEP] * bool(results.audit and results.audit["summary"]["patches"] and not results.acts)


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


def outcomes(result: Row) -> TextTable:
    rows = [[subject(each), each["outcome"], each["reason"] or each["file"] or ""] for each in result["workloads"]]
    return TextTable("Workloads", ["Workload", "Outcome", "Note"], rows).without_blank_columns()
