"""Limits, order, and the room that a move may count on."""

from collections import Counter

import pytest

from plugins.module_utils._engine.errors import InputError
from tests.builder import HOSTNAME, ZONE, Cluster, anti_affinity, node_affinity, spread
from tests.policies import TAINTS, policy, targets
from tests.unit.planner_runs import kept, moved, names, plan, planner_for, simulate, why_not


def draining(workloads=10, room="64"):
    c = Cluster()
    c.node("old", cpu="64", taints=["retired:NoSchedule"])
    c.node("new", cpu=room)
    for number in range(workloads):
        c.deployment(f"app-{number}", on={"old": 2}, cpu="1", namespace=f"team-{number % 2}")
    return c


@pytest.mark.parametrize(
    ("top", "options", "moves"),
    [
        ({}, {"max_evictions": 3}, 3),
        ({}, {"max_evictions": "25%"}, 5),
        ({}, {"max_evictions": 0}, 0),
        ({"maxNoOfPodsToEvictTotal": 4}, {}, 4),
        ({"maxNoOfPodsToEvictTotal": 4}, {"max_evictions": 9}, 4),
        ({"maxNoOfPodsToEvictPerNode": 5}, {}, 5),
        ({"maxNoOfPodsToEvictPerNamespace": 3}, {}, 6),
        ({"maxNoOfPodsToEvictPerNamespace": 0}, {}, 0),
    ],
)
def test_a_limit_stops_the_run_and_the_rest_is_listed(top, options, moves):
    result = plan(draining(), policy(top=top, RemovePodsViolatingNodeTaints={}), **options)
    assert (len(result.moves), result.stopped, len(result.unresolved)) == (moves, "limit", 20 - moves)


def test_a_limit_that_is_just_enough_stops_nothing():
    assert plan(draining(), TAINTS, max_evictions=20).stopped is None


def test_without_a_limit_a_run_ends_at_a_hundred_evictions():
    assert len(plan(draining(52, room="200"), TAINTS).moves) == 100


@pytest.mark.parametrize(
    "bad",
    [{"max_evictions": -1}, {"max_evictions": "101%"}, {"max_in_flight": 0}, {"timeout": 0}, {"approved_plan": {}}],
)
def test_a_bad_guard_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        plan(draining(), TAINTS, **bad)


def test_after_a_first_move_to_each_namespace_and_node_waves_are_as_wide_as_max_in_flight():
    waves = Counter(move.wave for move in plan(draining(12), TAINTS, max_in_flight=4).moves)
    assert (list(waves.values())[:3], max(waves.values())) == ([1, 4, 4], 4)


def test_ten_candidates_and_room_for_one_is_one_move():
    assert len(plan(draining(5, room="1"), TAINTS).moves) == 1


def test_only_what_was_approved_moves():
    approved = {"moves": [{"namespace": "team-1", "workload": "Deployment/app-3"}]}
    result = plan(draining(), TAINTS, approved_plan=approved)
    assert (names(result), list(kept(result))) == (["app-3"], ["not approved"])


@pytest.mark.parametrize(("down", "nodes", "stopped"), [(1, 4, None), (2, 20, None), (2, 19, "unhealthy")])
def test_a_cluster_that_is_losing_nodes_is_left_alone(down, nodes, stopped):
    c = draining(1)
    for number in range(nodes - 2):
        c.node(f"extra-{number}", ready=number >= down)
    result = plan(c, TAINTS)
    assert (result.stopped, bool(result.moves)) == (stopped, not stopped)


@pytest.mark.parametrize(
    ("cordoned", "tenant", "stopped"), [(True, False, None), (False, False, "unhealthy"), (True, True, "unhealthy")]
)
def test_nodes_that_were_cordoned_and_emptied_may_be_down(cordoned, tenant, stopped):
    c = draining(1)
    c.nodes("off-1", "off-2", ready=False, cordoned=cordoned)
    c.daemonset("agent", on={"off-1": 1, "off-2": 1})
    if tenant:
        c.deployment("stranded", on={"off-1": 1, "off-2": 1})
    result = plan(c, TAINTS)
    assert (result.stopped, len(result.moves)) == (stopped, 0 if stopped else 2)


def test_room_that_a_waiting_pod_will_take_is_not_counted_on():
    c = draining(1, room="2")
    c.pod("waiting", cpu="1500m")
    assert "new short of cpu" in why_not(plan(c, TAINTS))


def test_room_that_a_nominated_pod_was_promised_is_not_counted_on():
    c = draining(1, room="2")
    c.pod("victim", on="new", cpu="1")
    c.pod("preemptor", cpu="2", priority=10)["status"]["nominatedNodeName"] = "new"
    assert "new short of cpu" in why_not(plan(c, TAINTS))


def test_no_move_relies_on_preemption():
    c = draining(0, room="2")
    c.deployment("important", on={"old": 2}, cpu="1", priority=1000)
    c.deployment("humble", on={"new": 2}, cpu="1")
    assert "new short of cpu" in why_not(plan(c, TAINTS))


def test_a_pod_stays_if_its_replacement_would_preempt_while_it_terminates():
    c = Cluster()
    c.node("a1", zone="a", taints=["retired:NoSchedule"])
    c.node("a2", zone="a")
    c.node("b1", zone="b")
    c.node("c1", zone="c", cpu="1")
    c.deployment("web", on={"a1": 1, "b1": 1}, priority=1000, spec=anti_affinity("web", ZONE))
    c.pod("humble", on="c1", cpu="1")
    assert "preempting" in kept(plan(c, TAINTS))["no usable destination"]


def test_the_prediction_is_for_the_pod_that_the_owner_would_create():
    c = draining(0, room="2")
    c.replicaset("web", on={"old": 2}).template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "3"
    assert kept(plan(c, TAINTS)) == {
        "no usable destination": "new short of cpu; its replacement would be larger, and request 3 of cpu"
    }


def test_every_profile_mends_constraints_before_any_balances():
    c = draining(1)
    c.node("third")
    c.deployment("web", on={"new": 2})
    both = policy(RemoveDuplicates={})
    both["profiles"] += [TAINTS["profiles"][0] | {"name": "second"}]
    assert [move.strategy for move in plan(c, both).moves] == [
        *["RemovePodsViolatingNodeTaints"] * 2,
        "RemoveDuplicates",
    ]


def test_balancing_makes_no_work_for_another_strategy():
    c = Cluster()
    c.node("hot")
    c.node("idle", taints=["spot:PreferNoSchedule"])
    c.deployment("web", on={"hot": 6}, cpu="500m")
    both = policy(LowNodeUtilization=targets(20, 50), RemovePodsViolatingNodeTaints={"includePreferNoSchedule": True})
    assert kept(plan(c, both)) == {"no usable destination": "on idle it would not tolerate spot:PreferNoSchedule"}


def test_without_the_destination_test_a_pod_goes_although_no_node_can_take_it():
    c = draining(1, room="100m")
    assert moved(plan(c, TAINTS, require_destination=False)) == {("app-0", "old", None): 2}


def test_a_preference_that_outweighs_the_taint_keeps_the_pod():
    c = Cluster()
    c.node("hot", labels={"favourite": "yes"})
    c.node("idle")
    spec = node_affinity("favourite", "yes", weight=100)
    term = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "kubernetes.io/hostname"}
    spec["affinity"]["podAffinity"] = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]
    }
    c.pod("cache", on="hot", cpu=None)
    for name in ("web", "api", "shop"):
        c.deployment(name, on={"hot": 1, "idle": 1}, cpu="1", memory=None, spec=spec)
    c.node("spare")
    result = plan(c, policy(LowNodeUtilization=targets(20, 50)), node_selector="kubernetes.io/hostname!=idle")
    assert not result.moves
    assert "does not outweigh" in kept(result)["would land elsewhere"]


@pytest.mark.parametrize(
    "node",
    [
        {"taints": ["DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule"]},
        {"taints": ["ToBeDeletedByClusterAutoscaler=1:NoSchedule"]},
        {"taints": ["karpenter.sh/disrupted:NoSchedule"]},
        {"labels": {"type": "virtual-kubelet"}},
        {"labels": {"eks.amazonaws.com/compute-type": "fargate"}},
        {"cordoned": True},
        {"ready": False},
    ],
)
def test_no_pod_is_sent_to_a_node_that_is_going_or_is_not_real_whatever_it_tolerates(node):
    c = Cluster()
    c.node("a")
    c.node("b", **node)
    c.deployment("web", on={"a": 6}, cpu="500m", spec={"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]})
    reasons = why_not(plan(c, policy(LowNodeUtilization=targets(20, 50), RemoveDuplicates={})))
    assert "no node that is under-used has room" in reasons or "no node is under every threshold" in reasons


def test_karpenter_nodes_are_never_steered():
    c = Cluster()
    c.node("hot", labels={"karpenter.sh/nodepool": "x", "favourite": "yes"})
    c.node("idle")
    for name in ("web", "api", "shop"):
        c.deployment(name, on={"hot": 2}, cpu="500m", spec=node_affinity("favourite", "yes", weight=100))
    assert "Karpenter" in kept(plan(c, policy(LowNodeUtilization=targets(20, 50))))["would land elsewhere"]


def large(busy, idle):
    c = Cluster()
    for number in range(busy + idle):
        c.node(f"node-{number:04d}")
    for number in range(busy):
        c.deployment(f"app-{number}", on={f"node-{number:04d}": 2}, cpu="1100m")
    return c


def test_where_the_scheduler_samples_a_move_knows_its_chance():
    (move,) = plan(large(270, 30), policy(LowNodeUtilization=targets(20, 50)), max_evictions=1).moves
    assert move.placement.chance == pytest.approx((144 + 30) / 300, abs=0.03)


def test_a_move_with_a_poor_chance_is_not_made_unless_the_scheduler_scores_every_node():
    c, by_cpu = large(599, 1), policy(LowNodeUtilization=targets(20, 50))
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    assert (
        "percentageOfNodesToScore"
        in kept(plan(c, by_cpu, scheduler_config=config | {"percentageOfNodesToScore": 5}))["would land elsewhere"]
    )
    assert len(plan(c, by_cpu, scheduler_config=config | {"percentageOfNodesToScore": 100}).moves) == 1


@pytest.mark.parametrize(
    ("given", "shape", "why"),
    [
        (policy(HighNodeUtilization={"thresholds": {"cpu": 90}}), {}, "b short of cpu"),
        (policy(LowNodeUtilization=targets(60, 70)), {}, "no node that is under-used has room"),
        (TAINTS, {"taints": ["retired:NoSchedule"]}, "b short of cpu"),
    ],
    ids=["it would free nothing", "it would come straight back", "it would preempt"],
)
def test_without_the_destination_test_a_pod_still_goes_only_if_it_would_wait_for_a_new_node(given, shape, why):
    c = Cluster()
    c.node("a", **shape)
    c.node("b", cpu="1")
    c.deployment("web", on={"a": 3}, cpu="1", priority=100)
    c.pod("humble", on="b", cpu="500m")
    assert why in why_not(plan(c, given, require_destination=False))


def test_a_replacement_must_not_preempt_for_a_host_port_either():
    c = Cluster()
    c.nodes("a", "b", "c")
    port = {"containers": [{"ports": [{"containerPort": 80, "hostPort": 80}]}]}
    c.deployment("ingress", on={"a": 1, "b": 1}, priority=100, spec=port)
    c.pod("humble", on="c", age=1, spec=port)
    assert "preempting" in kept(plan(c, policy(PodLifeTime={"maxPodLifeTimeSeconds": 60})))["no usable destination"]


def test_a_hard_spread_outranks_balance_and_pools():
    c = Cluster()
    c.nodes("a1", "a2", "a3", "a4", zone="a", labels={"pool": "a"})
    c.node("b1", zone="b", labels={"pool": "b"})
    c.deployment("web", on={"a1": 1, "a2": 1, "a3": 1, "a4": 1}, cpu="1", spec=spread("web"))
    assert [move.placement.node for move in plan(c, pool_label="pool").moves] == ["b1", "b1"]


def test_problems_in_other_namespaces_are_not_reported():
    result = plan(draining(2, room="1m"), namespaces=["team-0"])
    assert {left.pod.namespace for left in result.unresolved} == {"team-0"}


@pytest.mark.parametrize(
    ("options", "together", "steered"),
    [({}, True, True), ({"steer": False}, False, False), ({"max_in_flight": 1}, False, False)],
)
def test_a_replacement_is_kept_off_a_full_node_that_an_earlier_move_is_leaving(options, together, steered):
    c = Cluster()
    c.node("large", cpu="64")
    for name in "abc":
        c.node(name, cpu="2")
        c.deployment(name, on={name: 2}, cpu="1")
    planner = planner_for(c, policy(RemoveDuplicates={}), **options)

    # The first move goes alone, to prove its namespace.
    _, earlier, later = simulate(planner).moves

    assert (later.wave == earlier.wave) == together
    assert bool(later.placement.steered & planner.snapshot.nodes[earlier.pod.node].bit) == steered


def test_without_steering_a_move_does_not_wait_for_a_node_that_stays_too_full():
    c = Cluster()
    c.node("large", cpu="64")
    # Each has the size that keeps it off the other nodes, whichever pod leaves them.
    for name, cpu, memory in (("a", 3, 1), ("b", 2, 2), ("c", 1, 3)):
        c.node(name, cpu=str(2 * cpu), memory=f"{2 * memory}Gi")
        c.deployment(name, on={name: 2}, cpu=str(cpu), memory=f"{memory}Gi")

    _, earlier, later = plan(c, policy(RemoveDuplicates={}), steer=False).moves

    assert later.wave == earlier.wave


@pytest.mark.parametrize(("cpu", "steered"), [("1", True), ("1100m", False)])
def test_a_full_node_is_steered_if_its_terminating_pod_will_leave_enough_room(cpu, steered):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("full", cpu="2")
    c.node("large", cpu="64")
    c.deployment("web", on={"old": 1, "large": 1}, cpu=cpu)
    c.pod("staying", on="full", cpu="1")
    c.pod("slow", on="full", cpu="1")["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"

    [move] = plan(c, TAINTS).moves

    assert bool(move.placement.steered) == steered


def test_terminating_pods_are_taken_away_only_where_spread_would_let_the_pod_in():
    c = Cluster()
    for zone in "ab":
        c.node(zone, cpu="2", zone=zone)
        c.pod(f"slow-{zone}", on=zone, cpu="1500m")["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    c.deployment("web", on={"a": 1}, cpu="100m", spec=spread("web"))
    arriving = c.pod("arriving", cpu="1", labels={"app": "web"}, spec=spread("web"))
    planner = planner_for(c)
    nodes, pod = planner.snapshot.nodes, planner.snapshot.pods[arriving["metadata"]["uid"]]
    before = len(nodes.touched)

    assert planner.scheduler.feasible_after_terminations(pod, nodes.all) == nodes["b"].bit
    assert set(nodes.touched[before:]) == {nodes["b"].index}


@pytest.mark.parametrize(("terminating", "opens"), [(True, True), (False, False)])
def test_a_zone_opens_if_the_pod_that_repels_is_terminating_on_a_node_that_spread_bars(terminating, opens):
    c = Cluster()
    for name in ("a1", "a2"):
        c.node(name, zone="a")
    rules = spread("web", key=HOSTNAME) | anti_affinity("batch", ZONE)
    c.deployment("web", on={"a1": 1}, spec=rules)
    batch = c.pod("batch", on="a1", labels={"app": "batch"})
    if terminating:
        batch["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    arriving = c.pod("arriving", labels={"app": "web"}, spec=rules)
    planner = planner_for(c)
    nodes, pod = planner.snapshot.nodes, planner.snapshot.pods[arriving["metadata"]["uid"]]

    assert planner.scheduler.feasible_after_terminations(pod, nodes.all) == (nodes["a2"].bit if opens else 0)
