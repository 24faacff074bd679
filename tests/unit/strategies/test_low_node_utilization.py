import pytest

from plugins.module_utils._engine.cluster.usage import METRICS_API
from tests.builder import Cluster
from tests.policies import policy, targets
from tests.unit.planner_runs import kept, measured, moved, names, plan, snapshot_of, why_not

BY_CPU = policy(LowNodeUtilization=targets(20, 50))
BY_USE = policy(LowNodeUtilization=targets(20, 50, metricsUtilization={"source": "KubernetesMetrics"}))


def pair(cpu="10"):
    c = Cluster()
    c.nodes("hot", "idle", cpu=cpu)
    c.node("twin", cpu="1000", taints=["full:NoSchedule"], labels={"type": "virtual-kubelet"})
    return c


def replica(c, name, **shape):
    """One pod on the hot node, with a second out of the way."""
    return c.deployment(name, on={"hot": 1, "twin": 1}, **shape)


def test_the_smallest_pod_that_covers_the_excess_goes_alone():
    c = pair()
    for name, cpu in {"huge": "4", "enough": "1", **{f"small-{n}": "100m" for n in range(8)}}.items():
        replica(c, name, cpu=cpu)
    assert names(plan(c, BY_CPU)) == ["enough"]


def test_the_order_is_priority_then_qos_then_replicated_before_single():
    c = Cluster()
    c.node("hot", pods=5)
    c.node("idle", pods=1000)
    c.node("twin", labels={"type": "virtual-kubelet"}, pods=1000)
    replica(c, "important", priority=10, cpu=None, memory=None)
    replica(c, "guaranteed", limits={"cpu": "100m", "memory": "64Mi"})
    c.deployment("single", on={"hot": 1})
    replica(c, "burstable")
    replica(c, "best-effort", cpu=None, memory=None)
    result = plan(c, policy(LowNodeUtilization=targets(1, 1, "pods")), allow_downtime=True)
    assert names(result) == ["best-effort", "burstable", "single", "guaranteed", "important"]


def test_a_pod_that_requests_none_of_what_is_over_stays():
    c = pair()
    replica(c, "best-effort", cpu=None)
    c.pod("hog", on="hot", cpu="6")
    assert "default/hog stays (no owner" in why_not(plan(c, BY_CPU))


def test_a_node_exactly_at_its_target_is_not_over():
    c = pair()
    replica(c, "web", cpu="2800m")
    assert plan(c, policy(LowNodeUtilization=targets(20, 28))).idle == {
        "LowNodeUtilization": "no node is over the target (cpu 28%)"
    }


def test_terminating_pods_cause_no_eviction():
    c = pair()
    replica(c, "web", cpu="3")
    c.pod("leaving", on="hot", cpu="3")["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    assert "no node is over the target" in why_not(plan(c, BY_CPU))


def test_filling_the_idle_node_does_not_switch_the_strategy_off():
    c = pair()
    c.deployment("web", on={"hot": 10}, cpu="1")
    assert moved(plan(c, BY_CPU)) == {("web", "hot", "idle"): 5}


def test_with_no_under_used_node_the_nearest_is_named():
    c = pair()
    c.deployment("web", on={"hot": 6, "idle": 1}, cpu="1", memory="4Gi")
    both = policy(
        LowNodeUtilization={"thresholds": {"cpu": 20, "memory": 20}, "targetThresholds": {"cpu": 50, "memory": 50}}
    )
    (left,) = plan(c, both).unresolved
    assert left.reason == "no node is under every threshold; the nearest is idle, with memory at 25.0% against 20%"


def test_number_of_nodes_and_the_limit_for_a_node_hold():
    c = pair()
    c.deployment("web", on={"hot": 10}, cpu="1")
    assert "numberOfNodes" in plan(c, policy(LowNodeUtilization=targets(20, 50, numberOfNodes=1))).unresolved[0].reason
    limited = plan(c, policy(LowNodeUtilization=targets(20, 50, evictionLimits={"node": 2})))
    assert (len(limited.moves), limited.stopped) == (2, "limit")


def test_pods_of_an_excluded_namespace_count_but_stay():
    c = pair()
    c.deployment("system", on={"hot": 5}, cpu="1", namespace="kube-system")
    replica(c, "web", cpu="500m")
    assert names(
        plan(c, policy(LowNodeUtilization=targets(20, 50, evictableNamespaces={"exclude": ["kube-system"]})))
    ) == ["web"]


def test_deviations_are_planned_until_the_mean_is_stable():
    c = Cluster()
    c.nodes("small-1", "small-2", cpu="4")
    c.nodes("large-1", "large-2", cpu="64")
    for number in range(8):
        c.deployment(f"app-{number}", on={"small-1": 2, "small-2": 2}, cpu="200m")
    deviation, snapshot = policy(LowNodeUtilization=targets(3, 5, useDeviationThresholds=True)), snapshot_of(c)
    # Against the first mean of 40%, 14 moves would do.
    assert len(plan(snapshot, deviation).moves) > 20
    assert "no node is over the target" in why_not(plan(snapshot, deviation))


@pytest.mark.parametrize(
    ("label", "given", "options"),
    [
        ("pool", BY_CPU, {"pool_label": "pool"}),
        ("eks.amazonaws.com/nodegroup", None, {"strategies": ["LowNodeUtilization"]}),
    ],
)
def test_each_pool_is_balanced_by_itself(label, given, options):
    c = Cluster()
    c.nodes("web-1", "web-2", labels={label: "web"})
    c.nodes("gpu-1", "gpu-2", labels={label: "gpu"}, cpu="64")
    c.node("fargate", labels={label: "web", "eks.amazonaws.com/compute-type": "fargate"}, cpu="64")
    c.deployment("web", on={"web-1": 6}, cpu="500m")
    assert set(moved(plan(c, given, **options))) == {("web", "web-1", "web-2")}


def test_the_default_policy_spreads_no_load_on_karpenter_nodes():
    c = Cluster()
    c.nodes("a", "b", labels={"karpenter.sh/nodepool": "general"})
    c.deployment("web", on={"a": 6}, cpu="500m")
    assert "leaves out Karpenter's nodes" in why_not(plan(c))


def even_requests():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("busy", on={"a": 4})
    c.deployment("calm", on={"b": 4, "c": 4})
    return c


def test_by_real_use_each_moved_pod_takes_its_load_along():
    result = plan(measured(even_requests(), {"busy": {"cpu": "900m"}}), BY_USE)
    assert moved(result) == {("busy", "a", "b"): 1, ("busy", "a", "c"): 1}


def test_a_stale_sample_is_not_acted_on_and_a_node_without_one_takes_nothing():
    use = {"busy": {"cpu": "900m"}}
    assert "no node is over the target" in why_not(plan(measured(even_requests(), use, age={"a": 1200}), BY_USE))
    assert moved(plan(measured(even_requests(), use, age={"b": None}), BY_USE)) == {("busy", "a", "c"): 1}


def test_under_a_policy_by_requests_no_pod_goes_to_a_node_that_is_hot_by_use():
    c = pair()
    c.deployment("web", on={"hot": 6}, cpu="1")
    c.pod("greedy", on="idle")
    assert "by real use" in kept(plan(measured(c, {"greedy": {"cpu": "6"}}), BY_CPU))["no usable destination"]


def test_the_use_of_a_terminating_pod_causes_no_eviction():
    c = even_requests()
    c.pod("leaving", on="a")["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    assert "no node is over the target" in why_not(plan(measured(c, {"leaving": {"cpu": "3"}}), BY_USE))


def test_replicas_on_one_node_stay_each_for_its_own_reason():
    c = Cluster()
    c.node("hot", cpu="10")
    c.node("small", cpu="3")
    web = c.deployment("web", on={"hot": 3}, cpu="2")
    last = max(web.pods, key=lambda pod: pod["metadata"]["name"])
    last["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    reasons = [item.refusal.reason.label for item in plan(c, BY_CPU).kept.values()]
    assert reasons == ["no usable destination", "no usable destination", "marked to stay"]


def test_a_replica_that_uses_less_moves_although_its_sibling_cannot():
    c = pair()
    c.deployment("web", on={"hot": 2}, cpu="3")
    snapshot = measured(c, {"web": {"cpu": "6"}})
    light = max(snapshot.pods.values(), key=lambda pod: pod.name)
    snapshot.usage[METRICS_API].pods[light.namespace, light.name].use["cpu"] = 1000
    assert [move.pod.name for move in plan(snapshot, BY_CPU).moves] == [light.name]
