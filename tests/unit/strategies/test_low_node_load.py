from collections import Counter

import pytest

from tests.builder import Cluster
from tests.policies import koordinator
from tests.unit.planner_runs import kept, measured, moved, names, plan, why_not

THRESHOLDS = {"lowThresholds": {"cpu": 30}, "highThresholds": {"cpu": 60}}
AT_ONCE = {"anomalyCondition": {"consecutiveAbnormalities": 1}}


def cluster(**workloads):
    c = Cluster()
    c.nodes("hot", "cool", cpu="10")
    c.node("twin", cpu="1000", labels={"type": "virtual-kubelet"})
    for name, shape in (workloads or {"a": {}, "b": {}}).items():
        c.deployment(name, on={"hot": 1, "twin": 2}, **shape)
    return c


def using(c, cpu="4", **more):
    return measured(c, {raw["metadata"]["name"]: {"cpu": cpu} for raw in c.objects}, **more)


def test_a_node_must_be_hot_in_enough_samples_in_a_row():
    assert (
        "not lasted for 5 samples in a row"
        in plan(using(cluster(), samples=4), koordinator(**THRESHOLDS)).unresolved[0].reason
    )
    assert len(plan(using(cluster(), samples=5), koordinator(**THRESHOLDS)).moves) == 1


def test_metrics_expire():
    snapshot = using(cluster(), age={"hot": 61})
    assert "no node is over the target" in why_not(
        plan(snapshot, koordinator(**THRESHOLDS, **AT_ONCE, nodeMetricExpirationSeconds=60))
    )


@pytest.mark.parametrize(
    "first",
    [
        {"priority": 5500},
        {"annotations": {"scheduling.koordinator.sh/eviction-cost": "-5"}},
        {"labels": {"koordinator.sh/qosClass": "BE"}},
    ],
)
def test_batch_pods_and_cheap_pods_go_first(first):
    assert names(plan(using(cluster(plain={}, first=first)), koordinator(**THRESHOLDS, **AT_ONCE))) == ["first"]


def test_prod_thresholds_count_and_move_prod_pods_alone():
    c = cluster(batch={"priority": 5500}, prod={}, second={})
    prod = {"prodLowThresholds": {"cpu": 10}, "prodHighThresholds": {"cpu": 30}}
    assert names(plan(using(c, "2"), koordinator(**THRESHOLDS, **prod, **AT_ONCE))) == ["prod"]


def test_a_pool_has_its_own_thresholds_and_keeps_its_pods():
    c = Cluster()
    c.nodes("strict-1", "strict-2", labels={"pool": "strict"}, cpu="10")
    c.nodes("lax-1", "lax-2", cpu="10")
    c.deployment("web", on={"strict-1": 2, "lax-1": 2})
    pool = {
        "nodeSelector": {"matchLabels": {"pool": "strict"}},
        "lowThresholds": {"cpu": 10},
        "highThresholds": {"cpu": 30},
    }
    assert moved(plan(using(c, "2"), koordinator(**THRESHOLDS, **AT_ONCE, nodePools=[pool]))) == {
        ("web", "strict-1", "strict-2"): 1
    }


def test_weights_decide_which_node_is_relieved_first():
    c = Cluster()
    c.nodes("by-cpu", "by-memory", "cool", cpu="10", memory="10Gi")
    c.deployment("cruncher", on={"by-cpu": 2})
    c.deployment("hoarder", on={"by-memory": 2})
    both = {"lowThresholds": {"cpu": 30, "memory": 30}, "highThresholds": {"cpu": 60, "memory": 60}}
    for resource, first in (("cpu", "cruncher"), ("memory", "hoarder")):
        snapshot = measured(c, {"cruncher": {"cpu": "4"}, "hoarder": {"memory": "4Gi"}})
        assert names(plan(snapshot, koordinator(**both, **AT_ONCE, resourceWeights={resource: 10})))[0] == first


def test_pod_selectors_narrow_the_choice_and_paused_moves_nothing():
    only_b = {"podSelectors": [{"name": "b", "selector": {"matchLabels": {"app": "b"}}}]}
    assert names(plan(using(cluster()), koordinator(**THRESHOLDS, **AT_ONCE, **only_b))) == ["b"]
    assert plan(using(cluster()), koordinator(**THRESHOLDS, **AT_ONCE, paused=True)).idle == {
        "LowNodeLoad": "it is paused"
    }


@pytest.mark.parametrize(
    ("migration", "width"), [({}, 2), ({"maxMigratingPerNode": 0}, 3), ({"maxMigratingPerNamespace": 1}, 1)]
)
def test_the_migration_limits_set_the_width_of_a_wave(migration, width):
    c = cluster(**{f"app-{number}": {} for number in range(10)})
    result = plan(using(c, "1"), koordinator(migration, **THRESHOLDS, **AT_ONCE))
    assert max(Counter(move.wave for move in result.moves).values()) == width


def test_a_workload_no_larger_than_its_migration_limit_stays():
    result = plan(using(cluster()), koordinator({"maxMigratingPerWorkload": 3}, **THRESHOLDS, **AT_ONCE))
    assert (result.moves, list(kept(result))) == ([], ["too few replicas"])
