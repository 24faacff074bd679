"""The default policy's band, which has two sides."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.usage import METRICS_API
from tests.builder import Cluster, tolerate
from tests.policies import policy, targets
from tests.unit.planner_runs import measured, moved, names, plan, planner_for, snapshot_of, why_not

BAND = {"strategies": ["LowNodeUtilization"]}


def loaded(*percentages, spec=None, **node):
    """Nodes n0, n1 and so on, filled to these percentages of their cpu with pods of 5% that ask for no memory."""
    c, on = Cluster(), {f"n{number}": share // 5 for number, share in enumerate(percentages)}
    c.nodes(*on, cpu="10", **node)
    c.deployment("web", on=on, cpu="500m", memory=None, spec=spec)
    return c


def loads(snapshot, resource="cpu"):
    return [100 * node.load(resource) // node.allocatable[resource] for node in snapshot.nodes]


def test_a_node_below_the_band_is_filled_although_none_is_above_it():
    snapshot = snapshot_of(loaded(*[85] * 9, 30))
    result = plan(snapshot, **BAND)
    assert (len(result.moves), loads(snapshot)[-1]) == (8, 70)
    assert result.moves[0].reason == "n9 has only cpu 30.0% requested (the band starts at 69.5%)"
    assert why_not(plan(snapshot, **BAND)) == "every node is within the band (cpu 70 to 90%, memory 0 to 10% requested)"


def test_a_node_above_the_band_is_relieved_although_none_is_below_it():
    snapshot = snapshot_of(loaded(80, *[50] * 9))
    assert len(plan(snapshot, **BAND).moves) == 4
    assert loads(snapshot)[0] == 60


def test_an_explicit_policy_still_needs_a_node_on_each_side():
    deviations = policy(LowNodeUtilization=targets(10, 10, useDeviationThresholds=True))
    assert "no node is over the target" in why_not(plan(loaded(*[85] * 9, 30), deviations))
    assert "no node is under every threshold" in why_not(plan(loaded(80, *[50] * 9), deviations))


def test_a_node_on_the_edge_is_within_the_band():
    assert "every node is within the band" in why_not(plan(loaded(40, 60), **BAND))


def test_memory_is_evened_out_although_hardly_any_cpu_is_requested():
    c = Cluster()
    full, empty = [f"full-{n}" for n in range(6)], [f"empty-{n}" for n in range(4)]
    c.nodes(*full, *empty, memory="25Gi")
    c.deployment("cache", on=dict.fromkeys(full, 23), cpu="25m", memory="1Gi")
    c.daemonset("agent", on=dict.fromkeys(full + empty, 1), cpu="20m", memory=None)
    snapshot = snapshot_of(c)
    plan(snapshot, **BAND)
    assert 45.2 <= min(loads(snapshot, "memory")) <= max(loads(snapshot, "memory")) <= 65.2


def test_nodes_that_are_high_in_one_resource_and_low_in_the_other_exchange_pods():
    c = Cluster()
    c.nodes("a", "b", cpu="10", memory="10Gi")
    c.deployment("cruncher", on={"a": 8}, cpu="1", memory=None)
    c.deployment("hoarder", on={"b": 8}, cpu=None, memory="1Gi")
    assert moved(plan(c, **BAND)) == {("cruncher", "a", "b"): 3, ("hoarder", "b", "a"): 3}


def test_one_pod_that_fills_the_gap_goes_in_place_of_many_small_ones():
    c = loaded(35, 35, *[60] * 7, 35)
    c.deployment("large", on={"n0": 1, "n1": 1}, cpu="1500m", memory=None)
    c.deployment("ballast", on={"n0": 3, "n1": 3}, cpu="500m", memory=None)
    assert names(plan(c, **BAND)) == ["large"]


def test_a_less_important_pod_goes_first_whichever_node_it_is_on():
    c = loaded(*[60] * 8, 50, 45)
    c.deployment("humble", on={"n7": 1, "n8": 1}, cpu="400m", memory=None, priority=-5)
    assert names(plan(c, **BAND)) == ["humble"]


def test_no_node_is_taken_out_of_the_band_to_fill_another():
    c = loaded(*[0] * 10)
    c.deployment("large", on={f"n{number}": 2 for number in range(9)}, cpu="3", memory=None)
    assert "leave its own node within the band" in why_not(plan(c, **BAND))


def test_a_node_that_stays_below_the_band_says_what_holds_the_pods_back():
    c = loaded(*[0] * 10)
    for number in range(27):
        c.deployment(f"app-{number}", on={f"n{number % 9}": 1}, cpu="500m")
    (left,) = plan(c, **BAND).unresolved
    assert (left.node, left.reason[:28]) == ("n9", "27 pods stay (single replica")


@pytest.mark.parametrize(("band", "moves"), [(5, 5), (10, 4), (20, 2), (30, 0)])
def test_band_sets_the_width(band, moves):
    assert len(plan(loaded(80, 20), band=band, **BAND).moves) == moves


@pytest.mark.parametrize(
    ("taint", "tolerated", "moves"),
    [
        ("batch", True, 4),
        ("batch", False, 0),
        ("node-role.kubernetes.io/control-plane", True, 0),
        ("node.kubernetes.io/disk-pressure", True, 0),
    ],
)
def test_nodes_that_a_taint_dedicates_are_balanced_among_themselves(taint, tolerated, moves):
    c = loaded(80, 20, taints=[taint], spec=tolerate(taint) if tolerated else None)
    c.nodes("plain-1", "plain-2")
    assert [(move.pod.node, move.placement.node) for move in plan(c, **BAND).moves] == [("n0", "n1")] * moves


def even_requests_uneven_use():
    c = loaded(*[0] * 10)
    c.deployment("busy", on={f"n{number}": 10 for number in range(9)})
    c.deployment("calm", on={"n9": 10})
    return measured(c, {"busy": {"cpu": "500m"}}, samples=3)


def test_source_metrics_balances_real_use():
    assert "every node is within the band" in why_not(plan(even_requests_uneven_use(), **BAND))
    assert [move.placement.node for move in plan(even_requests_uneven_use(), source="metrics", **BAND).moves] == (
        ["n9"] * 6
    )


def test_a_node_is_filled_only_if_its_real_use_stays_low():
    snapshot = even_requests_uneven_use()
    usage = snapshot.usage[METRICS_API]
    usage.earlier["n9"] = []
    assert planner_for(snapshot, source="metrics").wants_samples()
    assert "has not lasted for 3 samples" in why_not(plan(snapshot, source="metrics", **BAND))
    usage.earlier["n9"] = [replace(usage.nodes["n0"])]
    assert not planner_for(snapshot, source="metrics").wants_samples()
    assert "every node is within the band" in why_not(plan(snapshot, source="metrics", **BAND))
