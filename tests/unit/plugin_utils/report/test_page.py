"""The HTML report as text. tests/integration/test_playbook_page.py looks at it in a browser."""

import html
import re

from plugins.plugin_utils._report.page import page
from plugins.plugin_utils._report.report import Report
from plugins.plugin_utils._report.table import TextTable
from tests.reporting import HOSTILE


def test_whatever_a_report_says_stays_text_and_is_no_template():
    def saying(text):
        load = {"state": text, "pods": text, "requests_percent": {"cpu": 50}, "usage_percent": None}
        bounds = {"thresholds": None, "target_thresholds": {"cpu": 60, text: 60}}
        nodes = [{"name": text, "pool": text, "source": text, "before": load, "after": load, **bounds}] * 30
        table = TextTable(text, ["Severity", text], [[text, text]] * 30)
        return page(Report(text, text, [text], {text: text}, [text], {text: text}, nodes, 1, [table]))

    plain, hostile = saying("plain"), saying(f"\"'>{HOSTILE}")

    assert re.findall("[<>\"'{]", hostile) == re.findall("[<>\"'{]", plain)
    assert "\x1b" not in hostile
    assert r"""<h1>"'>=1+1 {{ 7 * 191 }} <img src=x> [a](http://b) a|b \x1b[2J \u202e</h1>""" in html.unescape(hostile)
