"""Other pods make way for one that has to leave and fits nowhere."""

import pytest

from plugins.module_utils._engine.cluster.nodeset import node_set
from plugins.module_utils._engine.strategies.chains import ChainSearch
from tests.builder import Cluster, anti_affinity, tolerate
from tests.policies import TAINTS
from tests.unit.planner_runs import drained, kept, names, plan, planner_for, snapshot_of
from tests.unit.tight_clusters import against_brute_force


def fragmented(**small):
    """`big` needs two cores, and a, b and c have one free each. Only `small` can be moved into that."""
    c = Cluster()
    c.node("old", taints=["retired=yes:NoSchedule"])
    c.nodes("a", "b", "c")
    c.deployment("big", on={"old": 1, "a": 1}, cpu="2")
    c.deployment("small", on={"a": 1, "b": 1}, cpu="1", **small)
    c.pod("fixed-b", on="b", cpu="2")
    c.pod("fixed-c", on="c", cpu="3")
    return c


def test_pods_make_way_only_with_make_room():
    assert plan(fragmented(), TAINTS).moves == []
    first, second = plan(fragmented(), TAINTS, make_room=True).moves
    assert (first.workload.name, second.workload.name) == ("small", "big")
    assert first.reason == f"it makes room for {second.pod}"
    assert second.placement.node == first.pod.node


def test_no_pod_makes_way_for_one_that_fits():
    c = fragmented()
    c.node("spare")
    assert names(plan(c, TAINTS, make_room=True)) == ["big"]


def test_a_protected_pod_is_named_and_does_not_make_way():
    result = plan(fragmented(spec={"volumes": [{"name": "cache", "emptyDir": {}}]}), TAINTS, make_room=True)
    assert result.moves == []
    assert "could make way: default/small" in kept(result)["no usable destination"]


def test_a_replica_does_not_make_way_for_its_twin_but_a_rival_of_another_app_does():
    c = Cluster()
    c.node("old", taints=["retired=yes:NoSchedule"])
    names_of_nodes = [f"node-{number}" for number in range(9)]
    c.nodes(*names_of_nodes)
    c.deployment("web", on=dict.fromkeys(["old", *names_of_nodes], 1), spec=anti_affinity("web"))
    detail = kept(plan(c, TAINTS, make_room=True))["no usable destination"]
    assert detail.endswith("moving other pods would make no room for it")

    c.node("last")
    c.node("reserved", taints=["odd:NoSchedule"], cpu="16")
    c.deployment("rival", on={"last": 1, "reserved": 1}, spec=anti_affinity("web") | tolerate("odd"))
    assert names(plan(c, TAINTS, make_room=True)) == ["rival", "web"]


@pytest.mark.parametrize(("empty_nodes", "is_searched"), [(2, False), (3, True)])
def test_twins_that_each_need_a_node_are_packed_only_where_there_are_enough(empty_nodes, is_searched):
    c = Cluster()
    c.nodes("old", "taken", *(f"empty-{number}" for number in range(empty_nodes)))
    c.deployment("web", on={"old": 3, "taken": 1}, spec=anti_affinity("web"))
    planner = planner_for(c)
    planner.validator.survey()
    nodes, search = planner.snapshot.nodes, ChainSearch(planner.strategies[0].strategy.context)
    bookings = len(nodes.touched)

    chain = search.pack(list(nodes["old"].pods.values()))

    assert (len(chain), len(nodes.touched) > bookings + 10) == (3 * is_searched, is_searched)


def test_no_chain_starts_that_a_limit_would_cut():
    result = plan(fragmented(), TAINTS, make_room=True, max_evictions=1)
    assert (result.moves, result.stopped) == ([], "limit")


def test_each_move_is_steered_to_its_own_destination():
    """The scheduler would put `first` on the emptier node, after which `second` and `third` would not both fit."""
    c = Cluster()
    c.node("old", cpu="7")
    c.node("roomy", cpu="4")
    c.node("snug", cpu="3")
    c.node("siblings", cpu="7", taints=["reserved=yes:NoSchedule"])
    for name, cpu in (("first", 3), ("second", 2), ("third", 2)):
        c.deployment(name, on={"old": 1, "siblings": 1}, cpu=cpu)
    snapshot = snapshot_of(c)
    result = drained(snapshot, "old")
    assert [move.placement.node for move in result.plan.moves] == ["snug", "roomy", "roomy"]
    assert result.plan.moves[0].placement.useful == node_set([snapshot.nodes["snug"]])
    assert drained(snapshot, "old", steer=False).blockers


def test_on_small_tight_clusters_it_solves_what_brute_force_does_in_as_few_moves():
    solved = [extra for extra in against_brute_force(seed=15, clusters=20) if extra is not None]
    assert len(solved) >= 0.95 * 20
    assert min(solved) >= 0
    assert sum(solved) <= len(solved)
