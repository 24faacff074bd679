"""The checks of groups that one loss takes below their need, and of budgets that cannot count their pods."""

import pytest

from tests.builder import ZONE
from tests.unit.auditing import Audited


def zoned(folder, zones="abc"):
    c = Audited(folder)
    for raw in [raw for raw in c.objects if raw["kind"] == "Node"]:
        c.remove(raw)
    for zone in zones:
        c.nodes(f"{zone}-1", f"{zone}-2", f"{zone}-3", zone=zone)
    return c


def brokers(c, *nodes):
    c.statefulset("brokers", on=dict.fromkeys(nodes, 1), claim="data")
    c.budget("brokers", min_available=2)
    return c.found("fragile-group")


def test_two_of_three_brokers_in_one_zone_are_found_until_they_are_spread(tmp_path):
    finding = brokers(zoned(tmp_path), "a-1", "a-2", "b-1")["brokers"]
    assert (finding["severity"], finding["evidence"]) == (
        "warning",
        "the PodDisruptionBudget default/brokers needs 2 of its 3 pods, and the loss of the zone a would leave 1",
    )
    assert f"by {ZONE}, so that all run and no zone holds more than 1" in finding["remedy"]
    assert brokers(zoned(tmp_path), "a-1", "b-1", "c-1") == {}


def test_a_quorum_in_two_zones_needs_a_third_and_one_zone_is_no_finding(tmp_path):
    assert "at least 3 zones; there are 2" in brokers(zoned(tmp_path, "ab"), "a-1", "a-2", "b-1")["brokers"]["remedy"]
    assert brokers(zoned(tmp_path, "a"), "a-1", "a-2", "a-3") == {}


def test_two_of_three_members_of_etcd_in_one_zone(tmp_path):
    c = zoned(tmp_path)
    c.static_pod("etcd", ["a-1", "a-2", "b-1"])
    c.static_pod("kube-scheduler", ["a-1", "a-2", "b-1"])
    c.static_pod("kube-proxy", ["a-1", "a-2"])
    assert list(c.found("fragile-group")) == ["etcd"]


def test_all_of_dns_on_one_node_is_found_once(tmp_path):
    c = zoned(tmp_path)
    for name in ("dns-blue", "dns-green"):
        c.deployment(name, on={"a-1": 1}, labels={"role": "dns"})
    c.service("dns", selector={"role": "dns"})
    c.deployment("huddled", on={"a-1": 2})
    [finding] = c.found("fragile-group").values()
    assert finding["evidence"].endswith(
        "default/dns needs 1 of its 2 pods, and the loss of the node a-1 would leave none"
    )
    assert list(c.found("replicas-on-one-node")) == ["huddled"]


@pytest.mark.parametrize(
    ("on", "severities"),
    [({"a-1": 2, "b-1": 1}, ["info"]), ({f"{zone}-{n}": 1 for zone in "abc" for n in "123"}, [])],
    ids=["uneven", "as even as can be"],
)
def test_stateless_pods_are_found_only_where_a_spread_would_keep_their_budget(tmp_path, on, severities):
    c = zoned(tmp_path)
    c.deployment("web", on=on)
    c.budget("web", max_unavailable=1)
    c.daemonset("agent", on={"a-1": 1, "a-2": 1})
    assert [finding["severity"] for finding in c.found("fragile-group").values()] == severities


def test_a_budget_that_cannot_count_its_pods_is_found(tmp_path):
    c = zoned(tmp_path)
    c.deployment("web", on={"a-1": 1, "b-1": 1})
    budget = c.budget("web", max_unavailable=1)
    assert c.found("broken-budget") == {}
    failed = {"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed", "message": "jobs have no scale"}
    budget["status"] = {**budget["status"], "disruptionsAllowed": 0, "conditions": [failed]}
    finding = c.found("broken-budget")["web"]
    assert (finding["severity"], finding["evidence"].endswith(": jobs have no scale")) == ("critical", True)
