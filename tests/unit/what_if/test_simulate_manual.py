"""What docs/simulate.md shows is what its examples print."""

import re

import pytest
import yaml

from plugins.plugin_utils._report.simulating import answer_lines
from tests.lab.binaries import CHECKOUT
from tests.reporting import simulation_page
from tests.unit.simulating import ask, shop

PAGE = (CHECKOUT / "docs/simulate.md").read_text()
EXAMPLES = re.findall(r"```yaml\n([^`]*)```\n\n```text\n([^`]*)```", PAGE)


def question(text):
    [task] = yaml.safe_load(text)
    given = task["evenkeel.k8s.k8s_simulate"]
    return given | ({"tolerate": [given["tolerate"]]} if "tolerate" in given else {})


@pytest.mark.parametrize(("task", "printed"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_what_the_page_starts_to_show(task, printed):
    assert ("\n".join(answer_lines(ask(shop(), **question(task)))) + "\n").startswith(printed)


def test_every_question_has_an_example():
    asked = {name for task, _ in EXAMPLES for name in question(task)}
    assert asked >= {"remove_selector", "add_nodes", "scale", "tolerate", "shrink", "prices", "explain"}


def test_the_report_draws_new_and_removed_nodes_and_keeps_names_as_text():
    c = shop()
    c.node("<script>")
    result = ask(c, remove_nodes=["<script>"], add_nodes={"a-1": 1}) | {"server": "lab"}
    page = simulation_page(result, "prod")
    assert "<script>" not in page
    assert re.search(r"&lt;script&gt;.*?>normal<.*?>gone<.*?a-1-new-1.*?>new<.*?>normal<", page)
