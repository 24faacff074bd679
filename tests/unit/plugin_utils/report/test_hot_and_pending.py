"""What an operator must not miss: hot nodes, Pending pods, both extremes, holds, and how each move went."""

import csv
import html
import io
import json
import re

import pytest

from plugins.plugin_utils._report.formats import content
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._report.terminal import result_lines
from tests.builder import Cluster
from tests.reporting import registered, results, tainted
from tests.unit.auditing import measure

ROLES = pytest.mark.parametrize("role", ["rebalance", "audit"])


def printed(cluster, folder, role="rebalance", **given):
    """A plain run of rebalance.yml neither measures nor audits."""
    steps = registered(cluster, folder, **given)
    left_out = {"planned": {}} if role == "audit" else {"measured": {}, "audited": {}}
    return "\n".join(result_lines(Results.read(steps | left_out | {"role": role})))


def everywhere(found, sheet):
    """The terminal and each report, as text."""
    files = [f"{found.role}.html", f"{found.role}.md", f"{found.role}.json", f"{found.role}-{sheet}.csv"]
    return ["\n".join(result_lines(found)), *(html.unescape(content(found, name)) for name in files)]


def one_hot_node(use="3520m"):
    """Five nodes with 45% of their cpu requested. On one, a pod that requests 100m uses 2,800m."""
    c = Cluster()
    for name in "abcde":
        measure(c, c.node(name), cpu=use if name == "a" else "700m", memory="2Gi")
        for pod in c.deployment(f"web-{name}", on=dict.fromkeys("abcde".replace(name, ""), 1), cpu="425m").pods:
            measure(c, pod, cpu="150m", memory="100Mi")
        measure(c, c.deployment(f"hog-{name}", on={name: 1}, cpu="100m").pods[0], cpu="2800m" if name == "a" else "50m")
    return c


@ROLES
def test_a_hot_node_is_named_with_its_cause_and_what_to_run(tmp_path, role):
    text = printed(one_hot_node(), tmp_path, role)

    assert re.search(r"\n  a +cpu +88% +45% +default/hog-a-\S+ uses 2,800m and requests 100m; ", text)
    assert "1 node is hot by real use: a at 88% of its cpu." in text
    assert "-e rebalance_source=metrics" in text
    assert all("hog-a" in report for report in everywhere(results(one_hot_node(), tmp_path, role), "hot-nodes"))


def test_the_advice_for_a_hot_node_works_and_is_not_repeated(tmp_path):
    before, after = (results(one_hot_node(), tmp_path, **given) for given in ({}, {"source": "metrics"}))

    assert before.rebalance["moves"] == []
    assert {move["from_node"] for move in after.rebalance["moves"]} == {"a"}
    assert after.rebalance["nodes"][0]["after"]["usage_percent"]["cpu"] <= 80
    assert "rebalance_source" not in "\n".join(result_lines(after))
    assert any(f["check"] == "use-above-request" and "hog-a" in f["workload"] for f in before.audit["findings"])


def test_the_heaviest_pods_include_one_that_is_heavy_only_by_use(tmp_path):
    node = next(node for node in results(one_hot_node(), tmp_path).utilization["nodes"] if node["name"] == "a")

    assert node["heaviest_pods"][0]["usage"] == {"cpu": 2800}


def test_a_node_at_the_limit_is_not_hot(tmp_path):
    assert "hot" not in printed(one_hot_node("3200m"), tmp_path).lower()


def waiting():
    c = Cluster()
    c.nodes("a", "b")
    c.node("control", "64", taints=["control=yes:NoSchedule"])
    c.deployment("large", on={None: 3}, cpu="5")
    c.pod("picky", spec={"nodeSelector": {"disk": "ssd"}})
    return c


@ROLES
def test_pending_pods_are_counted_with_their_commonest_cause(tmp_path, role):
    text = printed(waiting(), tmp_path, role)

    assert "4 pods are Pending. The commonest cause, for 3: no node fits it (short of cpu)." in text
    assert re.search(r"\n  1 +no node fits it \(outside its node selector or affinity\) +default/picky", text)
    assert all("default/picky" in report for report in everywhere(results(waiting(), tmp_path, role), "pending"))


def test_each_kind_of_pending_pod_has_its_own_cause(tmp_path):
    c = Cluster()
    c.node("a")
    c.pod("gated", spec={"schedulingGates": [{"name": "later"}]})
    c.pod("fits")
    c.pod("elsewhere", namespace="other", cpu="5")
    for name, age in (("stuck", 600), ("starting", 20)):
        status = c.pod(name, "a", age=age, unready=1)["status"]
        status["phase"], status["containerStatuses"][0]["state"] = "Pending", {"waiting": {"reason": "ErrImagePull"}}

    rows = results(c, tmp_path, exclude_namespaces=["other"]).rebalance["pending"]

    assert {row["example"]: (row["count"], row["reason"]) for row in rows} == {
        "default/gated": (1, "it waits behind a scheduling gate"),
        "default/fits": (1, "a node has room for it, but the scheduler has not bound it yet"),
        "default/stuck": (1, "it has a node, but has not started (ErrImagePull)"),
    }


@ROLES
@pytest.mark.parametrize("old", [17, 60])
def test_three_new_nodes_are_shown_beside_the_fullest(tmp_path, role, old):
    c = Cluster()
    loads = {f"old-{index}": 3400 + index for index in range(old)} | {"new-1": 1000, "new-2": 1200, "new-3": 2900}
    for name, millicores in (loads | {"old-7": 3960}).items():
        c.node(name)
        c.pod(name, name, cpu=f"{millicores}m")

    names = re.findall(r"^  ((?:old|new)-\d+) +(?:over|under|normal) ", printed(c, tmp_path, role), re.MULTILINE)
    unfolded = content(results(c, tmp_path, role), f"{role}.html").partition("<details>")[0]

    assert (len(names), names[0], names[-3:]) == (12, "old-7", ["new-3", "new-2", "new-1"])
    assert all(f"<b>{name}</b>" in unfolded for name in names)


@ROLES
def test_a_list_of_nodes_that_is_cut_keeps_both_extremes(tmp_path, role):
    c = Cluster()
    loads = {f"old-{index}": 3600 for index in range(9)} | {f"new-{index}": 900 for index in range(6)}
    for name, millicores in loads.items():
        c.node(name)
        c.pod(name, name, cpu=f"{millicores}m")

    names = re.findall(r"^  (\w+)-\d+ +(?:over|under) ", printed(c, tmp_path, role, max_rows=4), re.MULTILINE)

    assert names == ["old", "old", "new", "new"]


def test_a_problem_is_printed_above_its_reason_and_the_advice_comes_last(tmp_path):
    text = printed(tainted(), tmp_path)

    assert re.search(r"\nProblems left\n  default/admin-\S+: .*retired.*\n    single replica: ", text)
    assert text.count("With surge: true") == 1
    assert text.endswith("and no problem is left.\n  Add to the command: -e rebalance_surge=true")


def test_a_cluster_that_is_losing_nodes_is_a_warning(tmp_path):
    c = tainted()
    c.nodes("down-1", "down-2", ready=False)

    assert "The run stopped: 2 of the 5 nodes are not Ready." in results(c, tmp_path).rebalance["warnings"]


def test_holds_methods_and_rollbacks_are_in_every_format(tmp_path):
    steps = registered(tainted(), tmp_path)
    plan = steps["planned"]
    first, second = plan["moves"]
    hold = {
        "scope": "node",
        "name": "new-1",
        "reason": "no start",
        "since": "2026-01-02T03:04:05Z",
        "lift": "kubectl x",
    }
    steps["rebalanced"] = plan | {
        "summary": plan["summary"] | {"dry_run": False},
        "moves": [
            first | {"method": "surge", "outcome": "rolled_back"},
            second | {"method": "evict", "outcome": "moved"},
        ],
        "holds": [hold],
    }
    found = Results.read(steps)

    for report in everywhere(found, "holds"):
        assert [value for value in hold.values() if value not in report] == []
    for report in everywhere(found, "moves"):
        assert "rolled_back" in report
    assert re.search(r" surge +rolled_back .*\n.* evict +moved ", "\n".join(result_lines(found)))
    assert "<td>surge</td>" in content(found, "rebalance.html")
    assert "| surge |" in content(found, "rebalance.md")
    rows = csv.DictReader(io.StringIO(content(found, "rebalance-moves.csv")))
    assert [row["method"] for row in rows] == ["surge", "evict"]


@ROLES
def test_a_report_carries_its_date_and_cluster(tmp_path, role):
    c = tainted()
    c.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": "f00d"}})
    found = results(c, tmp_path, role)

    for suffix in ("html", "md"):
        assert re.search(
            r"\d{4}-\d\d-\d\d [\d:]{8} UTC, snapshot:\S+, cluster f00d", content(found, f"{role}.{suffix}")
        )
    assert json.loads(content(found, f"{role}.json"))["time"] == found.time


def test_the_operator_is_told_that_a_charts_default_policy_runs(tmp_path):
    found = results(tainted(), tmp_path, policy={"kind": "CronJob", "schedule": "*/2 * * * *"})

    for report in everywhere(found, "moves")[:-1]:
        assert "so the default policy of chart" in report
