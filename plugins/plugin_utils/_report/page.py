"""The report as one HTML page, which has no script and loads nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ...module_utils._engine.wording import printable
from .nodes import resources
from .report import OPEN_ROWS, Report, left_out_note
from .results import Row
from .runs import RunFigures
from .wording import count, percent, utc

_FOLDER = Path(__file__).parent


def page(report: Report) -> str:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, finalize=_printable_text)
    # Indentation would double the size of a page with thousands of nodes.
    lines = (_FOLDER / "page.html.j2").read_text(encoding="utf-8").splitlines()
    html = jinja.from_string("".join(map(str.strip, lines))).render(
        report=report,
        resources=resources(report.nodes),
        style=(_FOLDER / "page.css").read_text(encoding="utf-8"),
        open_rows=OPEN_ROWS,
        anchor=lambda title: title.lower().replace(" ", "-"),
        width=lambda share: f"{min(max(share or 0, 0), 100):g}%",
        curves=_curves,
        trends=_trends(report.trend),
        utc=utc,
        count=count,
        percent=percent,
        left_out_note=left_out_note,
    )
    return f"<!DOCTYPE html>\n{html}\n"


def _printable_text(value: object) -> str:
    return value if isinstance(value, Markup) else printable(value)


def _trends(runs: Sequence[RunFigures]) -> list[Row]:
    """A chart for each figure that some run has told, with the class and the height of each run's bars."""
    charts = {
        "imbalance": [{"was": run.imbalance_before, "area": run.imbalance_after} for run in runs],
        "moves": [{"area": run.moves} for run in runs],
    }
    return [
        {"title": title, "top": math.ceil(max(known)) or 1, "runs": list(zip(runs, bars, strict=True))}
        for title, bars in charts.items()
        if (known := [height for bar in bars for height in bar.values() if height is not None])
    ]


def _curves(nodes: Sequence[Row], resource: str) -> dict[tuple[str, str], str]:
    """The SVG paths of a chart of the nodes' loads, by their class and their label."""

    def path(moment: str, kind: str, *, closed: bool = False) -> str:
        shares = ((node[moment][kind] or {}).get(resource) for node in nodes)
        heights = sorted(100 - min(share, 100) for share in shares if share is not None)
        steps = "".join(f"V{y:.1f}H{1000 * place / len(heights):.1f}" for place, y in enumerate(heights, 1))
        return steps and (f"M0 100{steps}V100Z" if closed else f"M0 {heights[0]:.1f}{steps}")

    if "after" in nodes[0]:
        paths = {
            ("area", "requests after"): path("after", "requests_percent", closed=True),
            ("was", "requests before"): path("before", "requests_percent"),
            ("use", "use before"): path("before", "usage_percent"),
        }
    else:
        paths = {
            ("area", "requests"): path("before", "requests_percent", closed=True),
            ("use", "use"): path("before", "usage_percent"),
        }
    return {key: steps for key, steps in paths.items() if steps}
