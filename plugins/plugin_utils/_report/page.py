"""The report as one HTML page, which has no script and loads nothing."""

from __future__ import annotations

from collections.abc import Sequence

from . import bars, outline, rebalancing
from .extremes import extremes_first
from .markup import Markup, tag
from .results import Results, Row
from .skyline import skyline
from .style import STYLE
from .table import TextTable
from .wording import count

_OPEN_ROWS = 12
_SKYLINE_FROM = 8  # fewer nodes are taken in at a glance
_BADGES = {"Severity", "Outcome"}
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    f"<style>{STYLE}</style>"
)


def page(results: Results) -> str:
    sections = {table.title: table_section(table) for table in outline.tables(results)}
    if nodes := bars.nodes_of(results):
        truncated = (results.rebalance or results.utilization)["truncated"]
        sections = {"Nodes": nodes_section(extremes_first(nodes, _OPEN_ROWS), truncated, bars.legend(nodes))} | sections
    title, origin = outline.title(results), outline.origin(results)
    return document(title, origin, results.failures, _figures(results), outline.sentences(results), sections)


def document(
    title: str,
    origin: str,
    failures: Sequence[str],
    figures: Row,
    sentences: Sequence[str],
    sections: dict[str, list[Markup]],
) -> str:
    body = tag(
        "body",
        tag("header", tag("h1", title), tag("nav", *(tag("a", name, href=f"#{_anchor(name)}") for name in sections))),
        tag("p.server", origin),
        *(tag("p.failure", tag("b", "Failed: "), failure) for failure in failures),
        tag("div.tiles", *(tag("div", tag("b", figure), label) for label, figure in figures.items())),
        *(tag("p", sentence) for sentence in sentences),
        *(tag("section", tag("h2", name), *parts, id=_anchor(name)) for name, parts in sections.items()),
    )
    return f"<!DOCTYPE html>\n{tag('html', tag('head', _HEAD, tag('title', title)), body, lang='en')}\n"


def _anchor(title: str) -> str:
    return title.lower().replace(" ", "-")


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


def nodes_section(nodes: Sequence[Row], truncated: Row, legend: Markup) -> list[Markup]:
    resources = rebalancing.resources(nodes)
    charts = [skyline(nodes, name) for name in resources] if len(nodes) >= _SKYLINE_FROM else []
    rows = [bars.row(node, resources) for node in nodes]
    return [
        *_cut(truncated.get("nodes", 0)),
        tag("div.charts", *charts),
        legend,
        *_folded("table.nodes", bars.heading(resources), rows, "node"),
    ]


def table_section(table: TextTable) -> list[Markup]:
    def cell(column: str, text: str) -> Markup:
        return tag("td", tag("span.badge", text, title=text) if column in _BADGES else text)

    heading = tag("tr", *(tag("th", column) for column in table.columns))
    rows = [tag("tr", *map(cell, table.columns, row)) for row in table.rows]
    return [*_folded("table", heading, rows, "row"), *_cut(table.left_out)]


def _folded(table: str, heading: Markup, rows: Sequence[Markup], noun: str) -> list[Markup]:
    """The worst rows come first, and the others are a click away."""

    def part(some: Sequence[Markup]) -> Markup:
        return tag("div.scroll", tag(table, tag("thead", heading), tag("tbody", *some)))

    if len(rows) <= 2 * _OPEN_ROWS:
        return [part(rows)]
    rest = rows[_OPEN_ROWS:]
    return [part(rows[:_OPEN_ROWS]), tag("details", tag("summary", count(len(rest), f"more {noun}")), part(rest))]


def _cut(left_out: int) -> list[Markup]:
    return [tag("p.cut", outline.cut(left_out))] if left_out else []
