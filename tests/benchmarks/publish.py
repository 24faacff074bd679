"""Rewrite the tables and the chart of docs/benchmarks.md. A part without results stays as it is."""

from . import CHECKOUT, chart, tables

PAGE = CHECKOUT / "docs" / "benchmarks.md"


def publish():
    text = PAGE.read_text(encoding="utf-8")
    for name, section in tables.SECTIONS.items():
        if table := section():
            opening, closing = f"<!-- {name} -->", f"<!-- end of {name} -->"
            text = f"{text[: text.index(opening)]}{opening}\n\n{table}\n\n{text[text.index(closing) :]}"
    PAGE.write_text(text, encoding="utf-8")
    if pairs := tables.pairs():
        PAGE.with_suffix(".svg").write_text(chart.draw(pairs), encoding="utf-8")
