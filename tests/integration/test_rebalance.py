"""The main job, on clusters that have drifted in the usual ways."""

import re
from collections import Counter
from statistics import fmean

import pytest

from tests.builder import Cluster, amount, anti_affinity, node_affinity, tolerate
from tests.integration.rebalancing import pods_on, reasons, rebalance, run
from tests.lab.everyday import one_empty_node
from tests.policies import PREFERRED, REQUIRED, TAINTS, policy, targets

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
BY_CPU = policy(LowNodeUtilization=targets(20, 50))


@pytest.mark.every_version
def test_empty_nodes_join_a_busy_cluster_without_budgets(lab):
    c = Cluster()
    c.nodes("old-1", "old-2", "old-3", "new-1", "new-2", "new-3")
    for number in range(4):
        c.deployment(f"app-{number}", on={"old-1": 2, "old-2": 2, "old-3": 2}, cpu="400m", memory="1Gi")
    lab.load(c)

    done = rebalance(lab, BY_CPU)

    assert len(done.seen.evicted) == 9
    assert max(pods_on(lab).values()) == 5
    assert max(done.seen.most_down.values()) == 1
    assert done.result["summary"]["after"]["imbalance"] < done.result["summary"]["before"]["imbalance"]


def test_balancing_by_pod_count_when_the_fullest_node_has_the_most_free_cpu(lab):
    c = Cluster()
    c.node("crowded", cpu="64", memory="256Gi", pods=40)
    c.nodes("b", "c", pods=40)
    for number in range(12):
        c.deployment(f"small-{number}", on={"crowded": 1, "b" if number % 2 else "c": 1}, cpu="10m")
        c.deployment(f"tiny-{number}", on={"crowded": 2}, cpu="10m")
    c.deployment("large", on={"b": 1, "c": 1}, cpu="2500m", memory="10Gi")
    lab.load(c)

    done = rebalance(lab, policy(LowNodeUtilization=targets(20, 50, "pods")))

    assert pods_on(lab)["crowded"] == 20
    assert "crowded" in done.seen.steered


def test_all_replicas_of_several_workloads_leave_a_node_that_was_tainted_later(lab):
    c = Cluster()
    c.node("old", taints=["retired=yes:NoSchedule"])
    c.nodes("b", "c")
    c.deployment("web", on={"old": 3})
    c.replicaset("api", on={"old": 2})
    c.statefulset("db", on={"old": 3})
    c.deployment("stays", on={"old": 2}, spec=tolerate("retired"))
    lab.load(c)

    done = rebalance(lab, TAINTS)

    assert lab.placement()["old"] == {"stays": 2}
    assert set(done.seen.most_down.values()) <= {0, 1}
    assert {(m["replacement"], m["landed_on"]) for m in done.result["moves"]} <= {
        (pod["metadata"]["name"], pod["spec"]["nodeName"]) for pod in lab.list("/api/v1/pods")
    }


def test_eight_pods_must_leave_and_there_is_room_for_two(lab):
    c = Cluster()
    c.node("old", cpu="8", taints=["retired:NoSchedule"])
    c.node("small", cpu="2")
    for number in range(4):
        c.deployment(f"app-{number}", on={"old": 2}, cpu="1")
    lab.load(c)

    done = rebalance(lab, TAINTS)

    assert pods_on(lab) == {"old": 6, "small": 2}
    assert len(done.result["unresolved"]) == 6
    assert "small short of cpu" in reasons(done.result)


def control_plane_and_workers():
    c = Cluster()
    for name, count in (("master-1", 9), ("master-2", 6), ("master-3", 6)):
        c.node(name, taints=[f"{CONTROL_PLANE}:NoSchedule"])
        c.deployment(f"system-{name}", on={name: count}, cpu="10m", spec=tolerate(CONTROL_PLANE))
    for name, count in (("worker-1", 30), ("worker-2", 25), ("worker-3", 27)):
        c.node(name)
        c.deployment(f"app-{name}", on={name: count}, cpu="10m")
    return c


def test_exactly_two_pods_move_from_the_first_worker_to_the_second(lab):
    lab.load(control_plane_and_workers())

    done = rebalance(lab, policy(LowNodeUtilization=targets(24, 25, "pods")))

    assert [(landing.from_node, landing.to_node) for landing in done.seen.landings] == [("worker-1", "worker-2")] * 2


def test_with_a_target_that_leaves_no_room_nothing_moves_and_the_result_says_why(lab):
    lab.load(control_plane_and_workers())

    done = rebalance(lab, policy(LowNodeUtilization=targets(23, 23, "pods")))

    assert not done.seen.evicted
    assert "worker-1 has pods 27.3% requested (target 23%)" in done.result["msg"]
    assert "no usable destination: 3 nodes with a taint that it does not tolerate" in done.result["msg"]


def test_the_default_policy_drains_no_cordoned_node_and_moves_no_single_replica(lab):
    c = Cluster()
    c.node("small", cpu="2", memory="8Gi")
    c.node("medium")
    c.node("large", cpu="16", memory="64Gi")
    c.node("cordoned", cordoned=True)
    c.deployment("web", on={"small": 3, "medium": 4, "cordoned": 4}, cpu="400m", memory="1Gi")
    c.deployment("api", on={"medium": 3, "cordoned": 3}, cpu="400m", memory="1Gi")
    c.deployment("lonely", on={"small": 1}, cpu="700m", memory="2Gi")
    lab.load(c)

    done = rebalance(lab)

    assert done.seen.evicted
    assert lab.placement()["cordoned"] == {"web": 4, "api": 3}
    assert lab.placement()["small"]["lonely"] == 1


def test_duplicates_are_parted(lab):
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("web", on={"a": 5, "b": 1})
    lab.load(c)

    done = rebalance(lab, policy(RemoveDuplicates={}))

    assert len(done.seen.evicted) == 3
    assert pods_on(lab) == {"a": 2, "b": 2, "c": 2}


def test_a_broken_anti_affinity_is_mended_with_one_move_for_each_pod_too_many(lab):
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("web", on={"a": 3}, spec=anti_affinity("web"))
    lab.load(c)

    done = rebalance(lab, policy(RemovePodsViolatingInterPodAntiAffinity={}))

    assert len(done.seen.evicted) == 2
    assert pods_on(lab) == {"a": 1, "b": 1, "c": 1}


def test_a_pod_moves_within_its_zone_once_its_predecessor_no_longer_blocks_it(lab):
    c = Cluster()
    c.node("a1", zone="a", taints=["retired:NoSchedule"])
    c.node("a2", zone="a")
    c.node("b1", zone="b")
    c.deployment("web", on={"a1": 1, "b1": 1}, spec=anti_affinity("web", "topology.kubernetes.io/zone"))
    lab.load(c)

    rebalance(lab, TAINTS)

    assert pods_on(lab) == {"a1": 0, "a2": 1, "b1": 1}


@pytest.mark.parametrize(("kind", "weight"), [(REQUIRED, None), (PREFERRED, 50)])
def test_pods_go_to_the_nodes_that_their_affinity_names(lab, kind, weight):
    c = Cluster()
    c.node("slow", labels={"disk": "hdd"})
    c.node("fast", labels={"disk": "ssd"})
    c.deployment("db", on={"slow": 2}, spec=node_affinity("disk", "ssd", weight=weight))
    lab.load(c)

    rebalance(lab, policy(RemovePodsViolatingNodeAffinity={"nodeAffinityType": [kind]}))

    assert pods_on(lab) == {"slow": 0, "fast": 2}


def preferring_the_hot_node(**spec):
    c = Cluster()
    c.node("hot", labels={"favourite": "yes"})
    c.node("idle")
    for name in ("web", "api", "shop"):
        c.deployment(name, on={"hot": 2}, cpu="500m", spec=node_affinity("favourite", "yes", weight=100) | spec)
    return c


def test_pods_that_prefer_the_hot_node_are_steered_away(lab):
    lab.load(preferring_the_hot_node())

    rebalance(lab, BY_CPU)

    assert pods_on(lab) == {"hot": 4, "idle": 2}


@pytest.mark.parametrize(
    ("spec", "guards", "why"),
    [({}, {"steer": False}, "steer is off"), (tolerate("evenkeel/steer"), {}, "it tolerates our steering taint")],
)
def test_pods_that_would_bounce_stay(lab, spec, guards, why):
    lab.load(preferring_the_hot_node(**spec))

    done = rebalance(lab, BY_CPU, **guards)

    assert not done.seen.evicted
    assert f"the scheduler would favour hot, where it would not help, and {why}" in reasons(done.result)


def test_an_idle_node_of_another_pool_is_no_destination(lab):
    c = Cluster()
    c.nodes("web-1", "web-2", labels={"pool": "web"})
    c.node("gpu", labels={"pool": "gpu"})
    c.deployment("web", on={"web-1": 6, "web-2": 6}, cpu="500m", spec={"nodeSelector": {"pool": "web"}})
    lab.load(c)

    done = rebalance(lab, BY_CPU)

    assert not done.seen.evicted
    assert "no usable destination: gpu outside its node selector or affinity" in reasons(done.result)


def test_a_pod_that_a_volume_ties_to_its_zone_stays_and_others_move(lab):
    c = Cluster()
    c.node("hot", zone="a")
    c.node("idle", zone="b")
    c.volume("data", zone="a", access="ReadWriteMany")
    c.deployment(
        "db",
        on={"hot": 2},
        cpu="800m",
        spec={"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]},
    )
    c.deployment("web", on={"hot": 4}, cpu="400m")
    lab.load(c)

    done = rebalance(lab, BY_CPU)

    assert lab.placement() == {"hot": {"db": 2, "web": 1}, "idle": {"web": 3}}
    assert "idle out of reach of volume pv-default-data (claim data)" in reasons(done.result)


def test_the_default_policy_fills_a_new_node_with_pods_that_have_disks_if_the_evictor_allows(lab):
    c = Cluster()
    c.nodes("a", "b", "c", "d", "new", zone="one")
    c.statefulset("db", on=dict.fromkeys("abcd", 4) | {"new": 2}, cpu="400m", claim="data")
    lab.load(c)
    assert 'With evictor: {"ignorePvcPods": false}, 1 more pod can move' in rebalance(lab).result["msg"]

    done = rebalance(lab, evictor={"ignorePvcPods": False})

    assert [landing.to_node for landing in done.seen.landings] == ["new"]


def test_on_an_everyday_cluster_the_advice_to_surge_brings_every_node_within_the_band(lab):
    lab.load(one_empty_node())
    without = run(lab, check=True)["summary"]
    advice = r"With surge: true, a different set of (\d+) pods .* every node ends within the band"
    promise = re.search(advice, without["message"])

    with lab.witness() as seen:
        result = run(lab, surge=True)
        again = run(lab, surge=True)

    assert not result["failed"], result["msg"]
    assert abs(len(seen.landings) - int(promise[1])) <= 2
    assert len(seen.landings) < without["moves"]
    assert (seen.downtime, seen.service_downtime) == ({}, {})
    assert not (seen.strays or seen.pending or seen.steering_left or again["changed"])
    for resource in ("cpu", "memory"):
        shares = requested_shares(lab, resource)
        assert all(abs(share - fmean(shares)) <= 0.1 for share in shares)


def requested_shares(lab, resource):
    load = Counter()
    for pod in lab.list("/api/v1/pods"):
        for container in pod["spec"]["containers"]:
            load[pod["spec"]["nodeName"]] += amount(container["resources"]["requests"][resource])
    nodes = lab.list("/api/v1/nodes")
    return [load[node["metadata"]["name"]] / amount(node["status"]["allocatable"][resource]) for node in nodes]


def test_duplicates_stay_when_the_third_node_is_full(lab):
    c = Cluster()
    c.nodes("a", "b", "full")
    c.deployment("web", on={"a": 3, "b": 3}, cpu="500m")
    c.pod("hog", on="full", cpu="4")
    lab.load(c)

    done = rebalance(lab, policy(RemoveDuplicates={}))

    assert not done.seen.evicted
    assert "full short of cpu" in reasons(done.result)


def test_a_budget_sets_the_pace_and_one_that_allows_nothing_is_obeyed(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("web", on={"old": 4, "new": 26})
    c.deployment("frozen", on={"old": 2})
    c.budget("web", max_unavailable=1)
    c.budget("frozen", max_unavailable=0)
    lab.load(c)

    done = rebalance(lab, TAINTS)

    assert lab.placement()["old"] == {"frozen": 2}
    assert done.seen.most_down["web"] == 1
    assert "the budget frozen allows no disruption" in reasons(done.result)
