"""The terminal's tables, and the report as Markdown, CSV and JSON."""

import csv
import html
import io
import json
import re
from itertools import takewhile

import pytest

from plugins.plugin_utils._report.formats import FORMATS, content, file_names
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._report.terminal import result_lines
from tests.builder import Cluster
from tests.reporting import HOSTILE, registered, results, tainted, uneven


def sheet(found, name):
    return list(csv.DictReader(io.StringIO(content(found, f"{found.role}-{name}.csv"))))


def really(planned, **fields):
    """The plan as if it had been carried out."""
    moves = [move | {"outcome": "moved", "landed_on": "elsewhere"} | fields for move in planned["moves"]]
    return planned | {"moves": moves, "summary": planned["summary"] | {"dry_run": False}}


def test_the_terminal_stays_short_on_a_large_cluster_and_counts_what_it_leaves_out(tmp_path):
    lines = result_lines(results(uneven(300), tmp_path, max_rows=200))

    # Every planned move is shown, since approving the plan approves them all.
    planned = lines[lines.index("Planned moves") + 2 :]
    assert planned.index("") == 100
    assert len(lines) - 100 < 70
    nodes = lines[lines.index("Nodes, before -> after") + 2 :][:13]
    assert (nodes[0].split()[1], nodes[11].split()[1]) == ("over", "under")
    assert nodes[12] == "  and 288 more"


def test_every_real_eviction_is_printed_with_where_it_landed_and_what_went_wrong(tmp_path):
    steps = registered(uneven(300), tmp_path)
    steps["rebalanced"] = really(steps["planned"], note="it was slow", downtime=True)

    lines = result_lines(Results.read(steps))

    printed = [line for line in lines if re.search(r" elsewhere +moved +yes .*\(it was slow\)$", line)]
    assert len(printed) == steps["planned"]["summary"]["moves"] > 50


@pytest.mark.parametrize(("method", "shown"), [("evict", False), ("surge", True), ("hand_over", True)])
def test_the_moves_name_their_methods_unless_all_are_evictions(tmp_path, method, shown):
    steps = registered(tainted(), tmp_path)
    steps["planned"]["moves"][0]["method"] = method

    found = Results.read(steps)

    assert any(" METHOD " in line for line in result_lines(found)) == shown
    assert (f"| {method} |" in html.unescape(content(found, "rebalance.md"))) == shown
    assert (f"<td>{method}</td>" in content(found, "rebalance.html")) == shown


def test_a_real_run_that_fails_at_once_is_not_reported_as_its_plan(tmp_path):
    steps = registered(tainted(), tmp_path) | {"rebalanced": {"failed": True, "msg": "no right to the Lease"}}

    lines = result_lines(Results.read(steps))

    assert lines[0] == "Failed: no right to the Lease"
    assert not any("Would evict" in line for line in lines)


def test_use_after_the_moves_is_shown_only_where_it_is_known(tmp_path):
    steps = registered(uneven(10), tmp_path)
    assert not any(column.startswith("after.usage") for column in sheet(Results.read(steps), "nodes")[0])

    nodes = [node | {"usage_percent": {"cpu": 77.0}} for node in steps["measured"]["nodes"]]
    steps["remeasured"] = steps["measured"] | {"nodes": nodes}
    row = sheet(Results.read(steps), "nodes")[0]
    assert row["after.usage_percent.cpu"] == "77.0" != row["before.usage_percent.cpu"]


def test_nothing_to_do_has_a_line_for_each_reason(tmp_path):
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 1, "b": 1})

    found = results(c, tmp_path)
    lines = result_lines(found)

    reasons = list(takewhile(lambda line: line.startswith("  "), lines[lines.index("Nothing to do:") + 1 :]))
    assert len(reasons) >= 3
    assert f"Nothing to do: {'; '.join(map(str.strip, reasons))}." in str(found)
    assert not any(";" in reason for reason in reasons)


@pytest.mark.parametrize("role", ["rebalance", "audit"])
def test_no_name_controls_the_terminal_or_becomes_markdown(tmp_path, role):
    found = results(tainted(HOSTILE, HOSTILE), tmp_path, role)

    lines, markdown = result_lines(found), content(found, f"{role}.md")

    assert all(line.isprintable() for line in lines)
    assert any(r"a|b \x1b[2J \u202e" in line for line in lines)
    assert not re.search(r"<img|\[a\]|a\|b|\{\{|http://", markdown)
    assert "=1+1 {{ 7 * 191 }} <img src=x> [a](http://b) a|b" in html.unescape(markdown)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_no_cell_is_a_formula(tmp_path, name):
    (move, _) = sheet(results(tainted(node=name), tmp_path), "moves")

    assert move["from_node"].startswith("'")
    assert move["from_node"].endswith(name.strip())
    assert move["wave"] == "1"


@pytest.mark.parametrize("role", ["rebalance", "audit"])
def test_every_file_is_written_for_an_empty_cluster_and_for_none(tmp_path, role):
    c = Cluster()
    c.node("only", ready=False)
    c.pod("waiting")
    failed = Results.read({"role": role, "host": "prod", "measured": {"failed": True, "msg": "no route"}})

    for name in file_names(role, FORMATS):
        assert content(results(c, tmp_path, role), name)
        assert name.endswith((".csv", ".prom")) or "no route" in content(failed, name)


def test_the_json_report_leaves_out_the_arguments_of_the_modules(tmp_path):
    steps = registered(tainted(), tmp_path)
    steps["planned"]["invocation"] = {"module_args": {"kubeconfig": "hunter2"}}

    text = content(Results.read(steps), "rebalance.json")

    assert "hunter2" not in text
    assert json.loads(text)["rebalance"]["moves"] == steps["planned"]["moves"]
