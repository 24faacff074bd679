"""The HTML report, as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from plugins.plugin_utils._report.page import page
from tests.reporting import HOSTILE, results, tainted, uneven

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The report allows no script, so a page around it takes the measurements.
FRAME = """<iframe src="report.html" width="1280" height="900"></iframe><script>
onload = () => {
  const page = frames[0].document, all = (css, within = page) => [...within.querySelectorAll(css)];
  const box = element => element.getBoundingClientRect();
  document.body.textContent = JSON.stringify(%s);
}</script>"""


@pytest.fixture
def look(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.fail("The report's tests need chromium on PATH. On Debian: apt-get install chromium")

    def evaluate(found, expression):
        (tmp_path / "report.html").write_text(page(found), encoding="utf-8")
        (tmp_path / "frame.html").write_text(FRAME % expression)
        command = [browser, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
        command += ["--no-sandbox"] * (os.geteuid() == 0) + [(tmp_path / "frame.html").as_uri()]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
        body = re.search(r"<body>(\{.*\})\s*</body>", done.stdout, re.DOTALL)
        assert body, done.stdout + done.stderr
        return json.loads(html.unescape(body[1]))

    return evaluate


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
