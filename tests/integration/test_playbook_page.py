"""The HTML report, as headless Firefox lays it out."""

import re

import pytest

from plugins.plugin_utils._report.page import page
from plugins.plugin_utils._report.report import role_report
from tests.lab import browser
from tests.reporting import HOSTILE, results, tainted, uneven


@pytest.fixture
def look(tmp_path):
    return lambda found, expression: browser.evaluate(page(role_report(found)), expression, tmp_path)


def test_a_thousand_nodes_fit_a_few_screens_and_their_bars_are_to_scale(look, tmp_path):
    found = results(uneven(1000), tmp_path)

    seen = look(
        found,
        """{
          height: page.documentElement.scrollHeight,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
          spill: Math.max(...all('figure').map(figure => box(figure.querySelector('svg')).right - box(figure).right)),
          nodes: all('tr.node').length,
          sections: all('h2').map(heading => heading.textContent),
          name: all('tr.node b')[0].textContent,
          cpu: all('.track', all('tr.node')[0]).slice(0, 2).map(track =>
            all('i', track).map(bar => 100 * (box(bar).right - box(track).left) / box(track).width)),
        }""",
    )

    assert seen["nodes"] == 1000
    assert seen["height"] < 4 * 900
    assert seen["overflow"] == 0
    assert seen["spill"] < 1
    assert {"Nodes", "Planned moves", "Problems left", "Findings"} <= set(seen["sections"])
    node = next(node for node in found.rebalance["nodes"] if node["name"] == seen["name"])
    target, before, after = node["target_thresholds"]["cpu"], node["before"], node["after"]
    assert before["requests_percent"] != after["requests_percent"]
    assert seen["cpu"] == [
        pytest.approx([target, before["requests_percent"]["cpu"], before["usage_percent"]["cpu"]], abs=0.5),
        pytest.approx([target, after["requests_percent"]["cpu"]], abs=0.5),
    ]


@pytest.mark.parametrize("role", ["rebalance", "audit"])
def test_names_stay_text_and_the_page_refers_to_nothing_outside_itself(look, tmp_path, role):
    name = f'"></td><script>alert(1)</script>{HOSTILE}'
    found = results(tainted(name, name), tmp_path, role)

    seen = look(
        found,
        """{
          names: all('tr.node b').map(name => name.textContent),
          foreign: all('script, img, link, [src], [href]:not([href^="#"])').length,
          broken: all('nav a').filter(link => !page.getElementById(link.hash.slice(1))).length,
          style: all('style')[0].textContent,
        }""",
    )

    assert any(shown.startswith(name.partition("\x1b")[0]) for shown in seen["names"])
    assert (seen["foreign"], seen["broken"]) == (0, 0)
    assert not re.search(r"url\(|@import", seen["style"])
