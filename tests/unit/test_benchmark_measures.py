"""The benchmark's own arithmetic, which judges both tools."""

import pytest

from tests.benchmarks.failed_requests import misses
from tests.benchmarks.measures import Fault, Placement, beyond_the_band, judge
from tests.builder import Cluster, anti_affinity, spread
from tests.policies import policy, targets

BALANCE = policy(LowNodeUtilization=targets(20, 50))


def placement(c):
    return Placement(*([raw for raw in c.objects if raw["kind"] == kind] for kind in ("Node", "Pod")))


def lopsided():
    c = Cluster()
    c.nodes("hot", "full", "idle")
    c.deployment("large", on={"hot": 2, "full": 2}, cpu="1")
    c.deployment("small", on={"hot": 4}, cpu="250m")
    return placement(c)


def test_a_hot_node_counts_the_fewest_pods_that_would_cool_it_and_one_at_its_target_none():
    assert lopsided().faults(BALANCE) == {("LowNodeUtilization", "hot"): Fault(pods=1, points=25)}


@pytest.mark.parametrize(
    ("destinations", "verdicts"),
    [
        (["idle"], {"useful": 1}),
        ([None], {"pending": 1}),
        (["hot"], {"returned": 1}),
        (["full"], {"new problem": 1}),
        (["idle", "idle"], {"useful": 1, "mends nothing": 1}),
    ],
)
def test_each_eviction_gets_a_verdict(destinations, verdicts):
    moves = [("large", "hot", node) for node in destinations]

    assert judge(lopsided(), BALANCE, moves) == verdicts


def test_a_later_eviction_does_not_excuse_a_landing_that_made_a_problem():
    moves = [("large", "hot", "full"), ("large", "full", "idle")]

    assert judge(lopsided(), BALANCE, moves) == {"new problem": 1, "useful": 1}


@pytest.mark.parametrize(
    ("strategy", "args", "pods"),
    [
        ("RemovePodsViolatingNodeTaints", {}, 1),
        ("RemoveDuplicates", {}, 3),
        ("RemovePodsViolatingInterPodAntiAffinity", {}, 1),
        ("RemovePodsViolatingTopologySpreadConstraint", {}, 2),
        ("HighNodeUtilization", {"thresholds": {"cpu": 10}}, 1),
    ],
)
def test_each_strategy_counts_the_pods_that_must_move(strategy, args, pods):
    c = Cluster()
    c.node("a", zone="a")
    c.node("b", zone="b")
    c.node("retired", zone="a", taints=["retired"])
    c.deployment("web", on={"a": 4}, spec=spread("web"))
    c.deployment("db", on={"a": 2}, spec=anti_affinity("db"))
    c.deployment("old", on={"retired": 1})

    assert sum(fault.pods for fault in placement(c).faults(policy(**{strategy: args})).values()) == pods


@pytest.mark.parametrize(
    ("size", "beyond"),
    [
        ({"cpu": "1200m", "memory": "1Gi"}, {}),
        ({"cpu": "1600m", "memory": "1Gi"}, {"a": 5, "b": 5}),
        ({"cpu": "1600m", "memory": "5Gi"}, {"a": 10, "b": 10}),
    ],
)
def test_the_band_has_two_sides_for_each_resource_and_a_tainted_pool_has_its_own(size, beyond):
    c = Cluster()
    c.nodes("a", "b", cpu="4", memory="10Gi")
    c.node("batch", taints=["pool=batch"])
    c.deployment("large", on={"a": 1}, **size)
    c.deployment("small", on={"b": 1}, cpu="400m", memory="1Gi")

    assert beyond_the_band(placement(c)) == beyond


def test_a_sidecar_counts_towards_its_pod():
    c = Cluster()
    c.node("a")
    containers = [{"name": name, "resources": {"requests": {"cpu": "250m"}}} for name in ("app", "proxy")]
    c.deployment("web", on={"a": 2}, spec={"containers": containers})

    assert (placement(c).requested("a", "cpu"), placement(c).requested("a", "pods")) == (1000, 2)


@pytest.mark.parametrize(
    ("ours", "has_probe", "missed"),
    [((1, 3), True, 0), ((2, 3), True, 1), ((2, 3), False, 0), ((4, 5), False, 1), ((4, 5), True, 2)],
)
def test_failed_requests_are_held_against_the_rollout_and_with_a_probe_against_kubectl_drain(ours, has_probe, missed):
    counts = {"evenkeel": ours, "rollout": (4, 4), "kubectl": (30, 50)}
    found = {
        tool: {"runs": [{"failed": {"web": {"new": count - 1, "kept": 1}}} for count in runs]}
        for tool, runs in counts.items()
    }

    assert len(misses(found, "web", has_probe)) == missed
