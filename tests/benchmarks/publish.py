"""Rewrite the manual's tables of figures, and the chart. A part without results stays as it is."""

from . import CHECKOUT, chart, tables

PAGE = CHECKOUT / "docs" / "benchmarks.md"
README = CHECKOUT / "README.md"
OTHER_PAGES = {"sizing": CHECKOUT / "docs" / "rightsize.md", "headline": README, "requests-in-short": README}


def publish():
    for name, section in tables.SECTIONS.items():
        if table := section():
            page = OTHER_PAGES.get(name, PAGE)
            text = page.read_text(encoding="utf-8")
            opening, closing = f"<!-- {name} -->", f"<!-- end of {name} -->"
            text = f"{text[: text.index(opening)]}{opening}\n\n{table}\n\n{text[text.index(closing) :]}"
            page.write_text(text, encoding="utf-8")
    if pairs := tables.pairs():
        PAGE.with_suffix(".svg").write_text(chart.draw(pairs), encoding="utf-8")
