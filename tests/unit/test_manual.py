"""The manual's examples work, and its links lead somewhere."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from plugins.module_utils._engine import strategies
from plugins.module_utils._engine.policy.reading import read_policy
from plugins.module_utils._engine.rebalance.switches import SWITCHES
from plugins.module_utils._engine.rules.reasons import Reason
from plugins.module_utils._engine.strategies.table import STRATEGIES
from tests.builder import Cluster
from tests.manual import EXAMPLE, PAGES, refreshed
from tests.policies import policy
from tests.unit.planner_runs import moved, plan

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if "\n<!-- example" in page.read_text()], ids=lambda p: p.name)
def test_the_output_on_a_page_is_real(page):
    text = page.read_text()

    assert len(EXAMPLE.findall(text)) == len(re.findall(r"^<!-- example", text, re.M))
    assert text == refreshed(text), "Run python -m tests.manual"


def test_the_policies_among_the_strategies_are_read():
    enabled = [read_policy(text, None).strategies[0].name for text in examples("strategies.md", "yaml")]
    assert enabled == ["LowNodeUtilization", "MakeRoomForPendingPods", "CustomPriority"]


def test_the_tables_of_reasons_have_each_reason_once_and_name_its_switches():
    section = (ROOT / "docs/why-nothing-moved.md").read_text().partition("## A pod was kept")[2].partition("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if re.match(r"\| (?!Reason )", line)]
    cures = [(label, cure) for labels, _, cure in rows for label in labels.strip().split(", ")]
    shown = set(Reason) - {Reason.WAITING, Reason.OTHER_METHOD}

    assert sorted(label for label, _ in cures) == sorted(reason.label for reason in shown)
    assert [(r, switch) for r in shown for switch in r.switches if switch not in dict(cures)[r.label]] == []


def test_the_advice_knows_every_switch_that_a_reason_names():
    assert {switch.name for switch in SWITCHES} == {name for reason in Reason for name in reason.switches}


def test_every_strategy_is_described():
    text = (ROOT / "docs/strategies.md").read_text()
    assert [name for name in STRATEGIES if name not in text] == []


def test_the_strategy_that_the_manual_adds_works(monkeypatch):
    module = ModuleType(f"{strategies.__name__}.example")
    module.__package__ = strategies.__name__
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(examples("architecture.md", "python")[0], vars(module))
    monkeypatch.setitem(STRATEGIES, "LeaveLabelledNodes", module.LeaveLabelledNodes)
    c = Cluster()
    c.nodes("a", "b", labels={"retired": ""})
    c.node("c")
    c.deployment("web", on={"a": 2})
    assert moved(plan(c, policy(LeaveLabelledNodes={"label": "retired"}))) == {("web", "a", "c"): 2}


def test_links_lead_somewhere():
    link = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
    links = [(page, path, anchor) for page in PAGES for path, anchor in link.findall(page.read_text())]
    assert {bool(anchor) for _, _, anchor in links} == {True, False}
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, path)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
