"""Which pods go down until their node is back. A method that ends in ! has downtime."""

import pytest

from tests.builder import HOSTNAME, anti_affinity, owned, writes_to
from tests.lab.operators import CloudNativePG, Rook
from tests.unit.methods.drains import blockers, cluster, drain, ways

EACH = dict.fromkeys("abc", 1)


def on_local_disks(c, on=EACH, **options):
    return c.statefulset("db", on=on, claim="data", local=True, **options)


@pytest.mark.parametrize(
    "make",
    [on_local_disks, lambda c: c.deployment("db", on=EACH, spec=anti_affinity("db"))],
    ids=["local disks", "apart"],
)
def test_a_replica_with_no_other_place_stops_last_if_its_node_returns(make):
    make(c := cluster("abc"))
    c.deployment("web", on={"a": 1})
    c.job("report", on={"a": 1})

    [blocker] = drain(c).blockers

    assert "node_returns: true" in blocker.refusal.reason.cure
    assert ways(c, returns=True) == [("web", "surge"), ("report", "finish"), ("db", "stop")]
    assert not drain(c, returns=True).plan.moves[-1].stays


def test_a_pod_that_has_another_place_moves_there():
    c = cluster()
    c.deployment("db", on=EACH, spec=anti_affinity("db"))
    assert ways(c, returns=True) == [("db", "surge")]


def test_a_single_replica_stops_only_with_consent():
    on_local_disks(c := cluster(), {"a": 1})
    assert blockers(c, returns=True) == ["goes down with its node"]
    assert blockers(c, returns=True, allow_downtime_for=["other"]) == ["goes down with its node"]
    assert ways(c, returns=True, allow_downtime_for=["default/StatefulSet/db"]) == [("db", "stop!")]


def test_on_a_cluster_of_one_node_the_members_go_down_together():
    c = cluster("a")
    c.statefulset("db", on={"a": 3})
    assert blockers(c, returns=True) == ["goes down with its node"] * 3
    moves = drain(c, returns=True, allow_downtime=True).plan.moves
    assert [(move.stays, move.downtime) for move in moves] == [(True, True)] * 3


def test_consent_lifts_no_budget():
    on_local_disks(c := cluster())
    c.budget("db", min_available=3)
    assert blockers(c, returns=True, allow_downtime=True) == ["disruption budget"]


def test_two_members_of_a_quorum_do_not_stop_together():
    on_local_disks(c := cluster())
    assert blockers(c, "ab", returns=True, allow_downtime=True) == ["too many nodes at once"] * 2


def test_a_member_that_is_starting_is_waited_for_and_one_that_is_broken_blocks():
    on_local_disks(c := cluster(), {"b": 1, "c": 1, "a": 1}, unready=1, unready_for=20)
    [move] = drain(c, returns=True).plan.moves
    assert "db-0 is not available" in move.waits_for

    on_local_disks(c := cluster(), {"b": 1, "c": 1, "a": 1}, unready=1, unready_for=600)
    assert blockers(c, returns=True) == ["replicas unavailable"]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (writes_to("/srv/db"), "hostPath"),
        ({"nodeName": "a"}, "pinned"),
        ({"tolerations": [{"operator": "Exists"}], "nodeSelector": {HOSTNAME: "a"}}, "no usable destination"),
    ],
)
def test_a_pod_is_left_in_place_where_its_replacement_would_not_wait(spec, reason):
    c = cluster()
    c.deployment("app", on={"a": 1}, spec=spec, strategy="Recreate")
    assert blockers(c, allow_downtime=True) == [reason]
    [move] = drain(c, returns=True, allow_downtime=True).plan.moves
    assert (move.method.name, move.stays) == ("stop", True)


def test_a_pod_whose_replacement_would_preempt_others_is_left_in_place():
    c = cluster("ab")
    c.deployment("db", on={"a": 1}, cpu="3", priority=10, strategy="Recreate")
    c.pod("other", on="b", cpu="3")
    assert [move.stays for move in drain(c, returns=True, allow_downtime=True).plan.moves] == [True]


def test_a_primary_on_a_local_disk_stops_once_its_operator_has_switched_over():
    CloudNativePG(c := cluster(), "abc", local=True)
    [move] = drain(c, returns=True).plan.moves
    assert (move.method.name, move.downtime, move.waits_for) == ("stop", False, "its operator to let it go")


def test_rooks_daemons_are_no_singletons_and_its_agents_stay():
    Rook(c := cluster(), "aabc", monitors="abc")
    assert sorted(ways(c, returns=True)) == [
        ("rook-ceph-mon-a", "stop"),
        ("rook-ceph-osd-0", "stop"),
        ("rook-ceph-osd-1", "stop"),
    ]


def test_singletons_under_their_teams_budget_still_need_consent():
    c = cluster()
    for name, node in zip(("wiki", "mail", "chat"), "abc", strict=True):
        c.statefulset(name, on={node: 1}, claim="data", local=True, labels={"team": "it"})
    c.budget("it", max_unavailable=1, selector={"team": "it"})
    assert blockers(c, returns=True) == ["goes down with its node"]


@pytest.mark.parametrize(("on", "nodes"), [("aabc", "a"), ("abcd", "ab")])
def test_pods_that_stay_are_held_against_their_operators_budget_since_no_eviction_is(on, nodes):
    c = cluster()
    for number, node in enumerate(on):
        made = c.deployment(f"store-{number}", on={node: 1}, spec=writes_to("/srv/data"), labels={"role": "store"})
        owned(made.owner, "example.test/v1", "Store", "store")
    owned(c.budget("store", max_unavailable=1, selector={"role": "store"}), "example.test/v1", "Store", "store")
    assert len(blockers(c, nodes, returns=True)) == 2
    assert [method for _, method in ways(c, "c", returns=True)] == ["stop"]


def test_rooks_daemons_on_two_nodes_are_refused_beforehand():
    Rook(c := cluster(), "abc")
    assert blockers(c, "ab", returns=True) == ["too many nodes at once"] * 2
