import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.what_if.command import answer
from plugins.module_utils._engine.what_if.questions import SimulateOptions
from tests.builder import ZONE, Cluster, anti_affinity, pod_affinity, spread, tolerate
from tests.lab.operators import KruiseDaemonSet, Longhorn, Rook
from tests.unit.planner_runs import snapshot_of
from tests.unit.simulating import ask, attach_limit, counts, options


def three_zones(cpu="1"):
    c = Cluster()
    for zone in "abc":
        c.node(f"{zone}-1", zone=zone)
    c.deployment("web", on={"a-1": 2, "b-1": 2, "c-1": 2}, cpu=cpu)
    return c


def rows(result, name, *keys):
    return [tuple(row[key] for key in keys) for row in result[name]]


@pytest.mark.parametrize(("cpu", "expected"), [("1", (True, 0, 0)), ("1500m", (False, 2, 0))])
def test_the_pods_of_a_failed_node_need_room_on_the_others(cpu, expected):
    assert counts(ask(three_zones(cpu), remove_nodes=["a-1"])) == expected
    assert counts(ask(three_zones(cpu), remove_selector=f"{ZONE}=a")) == expected


def test_a_question_leaves_the_snapshot_as_it_was():
    snapshot = snapshot_of(three_zones())
    pods = dict(snapshot.pods)
    given = options(remove_nodes=["a-1"], add_nodes={"a-1": 2}, scale={"web": 9}, shrink=True, tolerate=["node"])
    read = SimulateOptions.read(given)
    assert answer(snapshot, read) == answer(snapshot, read)
    assert (snapshot.pods, sorted(node.name for node in snapshot.nodes)) == (pods, ["a-1", "b-1", "c-1"])


def test_which_workloads_go_down_and_which_come_back():
    c = three_zones("100m")
    c.deployment("huddled", on={"a-1": 2})
    c.statefulset("db", on={"a-1": 1}, claim="data")
    c.pod("bare", on="a-1")
    c.daemonset("agent", on={"a-1": 1})
    c.job("batch", on={"a-1": 1})
    result = ask(c, remove_nodes=["a-1"])
    expected = [("Pod/bare", False), ("StatefulSet/db", False), ("Deployment/huddled", True)]
    assert rows(result, "outages", "workload", "recovers") == expected
    assert rows(result, "unschedulable", "pod", "tied") == [("db-0", True)]
    assert "out of reach of volume" in result["unschedulable"][0]["reason"]


@pytest.mark.parametrize(("parallel", "expected"), [(False, (1, 1)), (True, (2, 0))])
def test_an_ordered_statefulset_creates_no_pod_behind_one_that_waits(parallel, expected):
    c = three_zones("100m")
    c.statefulset("db", on={"a-1": 2, "b-1": 1}, claim="data", parallel=parallel)
    assert counts(ask(c, remove_nodes=["a-1"]), "unschedulable", "not_created") == expected


def test_a_pod_waits_for_the_one_that_it_must_be_near():
    c = three_zones("100m")
    c.deployment("cache", on={"a-1": 1}, cpu="500m")
    c.deployment("client", on={"a-1": 1}, spec=pod_affinity("cache"))
    landings = dict(rows(ask(c, remove_nodes=["a-1"]), "moves", "workload", "to_node"))
    assert landings["Deployment/cache"] == landings["Deployment/client"]


def crowded(**spec):
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("vip", on={"a": 1}, cpu="2", priority=1000, spec=spec)
    c.deployment("middle", on={"b": 2}, cpu="2", priority=500)
    c.deployment("low", on={"c": 4}, cpu="1", priority=10)
    return c


def test_the_fewest_and_least_important_pods_are_preempted():
    result = ask(crowded(), remove_nodes=["a"])
    assert rows(result, "preempted", "workload", "node") == [("Deployment/low", "c")] * 2
    assert rows(result, "unschedulable", "workload") == [("Deployment/low",)] * 2


def test_preemption_spares_a_budget_and_then_goes_on_down():
    c = crowded()
    c.budget("low", max_unavailable=0)
    assert [row["workload"][11:] for row in ask(c, remove_nodes=["a"])["preempted"]] == ["middle", "low", "low"]


def test_a_class_that_never_preempts_waits():
    c = crowded()
    next(raw for raw in c.objects if raw.get("value") == 1000)["preemptionPolicy"] = "Never"
    assert rows(ask(c, remove_nodes=["a"]), "unschedulable", "workload") == [("Deployment/vip",)]


def test_pods_that_fit_in_only_some_orders_are_not_said_to_fit():
    c = Cluster()
    c.nodes("a", "b", "lost", cpu="4")
    c.pod("resident", on="b", cpu="2")
    c.deployment("small", on={"lost": 1}, cpu="1")
    c.deployment("large", on={"lost": 1}, cpu="3500m")
    result = ask(c, remove_nodes=["lost"])
    assert counts(result, "fits", "unschedulable") == (False, 1)
    assert "between 0 and 1 found no place" in result["caveats"][0]


def test_a_less_important_pod_may_be_created_first_and_take_the_room():
    c = Cluster()
    c.nodes("lost", "b")
    c.node("c", cpu="1")
    c.deployment("vip", on={"lost": 1}, cpu="3500m", priority=1000)
    c.deployment("low", on={"lost": 1}, cpu="1")
    next(raw for raw in c.objects if raw.get("value") == 1000)["preemptionPolicy"] = "Never"
    assert rows(ask(c, remove_nodes=["lost"]), "unschedulable", "workload") == [("Deployment/vip",)]


def test_pods_that_fit_only_if_their_leader_lands_in_the_right_zone_are_not_said_to_fit():
    c = Cluster()
    c.node("lost", zone="a")
    c.nodes("b-1", "b-2", zone="b", cpu="2")
    c.nodes(*(f"c-{number}" for number in range(6)), zone="c", cpu="2", labels={"fast": "yes"})
    c.deployment("cache", on={"lost": 1})
    c.deployment(
        "client", on={"lost": 1}, cpu="1", spec=pod_affinity("cache", ZONE) | {"nodeSelector": {"fast": "yes"}}
    )
    assert counts(ask(c, remove_nodes=["lost"]), "fits", "unschedulable") == (False, 1)


def test_a_constraint_that_we_cannot_evaluate_is_not_said_to_fit():
    c = three_zones()
    c.deployment("odd", on={"a-1": 1}, cpu="0", spec={"schedulerName": "volcano"})
    result = ask(c, remove_nodes=["a-1"])
    assert counts(result, "fits", "unschedulable", "uncertain") == (False, 0, 1)
    assert "volcano" in result["caveats"][0]


@pytest.mark.parametrize(("policy", "caveats"), [("Ignore", 1), ("Honor", 0)])
def test_a_failed_zone_may_hold_up_a_spread_until_its_nodes_are_deleted(policy, caveats):
    c = three_zones("100m")
    c.deployment("api", on={"a-1": 1, "b-1": 1, "c-1": 1}, spec=spread("api", nodeTaintsPolicy=policy))
    result = ask(c, remove_nodes=["a-1"])
    assert (result["summary"]["fits"], len(result["caveats"])) == (True, caveats)


@pytest.mark.parametrize(("agent", "unschedulable"), [("100m", 0), ("1100m", 1)])
def test_a_new_node_runs_the_daemonsets_of_its_model(agent, unschedulable):
    c = Cluster()
    c.node("a", cordoned=True)
    c.daemonset("agent", on={"a": 1}, cpu=agent)
    c.deployment("web", on={None: 3}, cpu="1")
    assert counts(ask(c), "unschedulable", "already_pending") == (3, 3)
    assert counts(ask(c, add_nodes={"a": 1}), "unschedulable", "nodes_after") == (unschedulable, 2)


@pytest.mark.parametrize(
    ("shape", "replicas", "expected"),
    [
        ({"cpu": "1"}, 4, (4, 2, "cpu")),
        ({"cpu": "1"}, 9, (6, 0, "cpu")),
        ({"memory": "6Gi"}, 0, (0, 6, "memory")),
        ({"spec": anti_affinity("api")}, 5, (3, 0, "nodes: all that are left are ruled out by pod anti-affinity")),
    ],
)
def test_scaling_says_what_fits_and_what_runs_out(shape, replicas, expected):
    c = three_zones()
    c.deployment("api", on={"a-1": 1}, namespace="shop", **shape)
    result = ask(c, scale={"shop/api": replicas})
    assert rows(result, "scaled", "placed", "room_for", "runs_out") == [expected]
    assert counts(result, "unschedulable", "outages") == (replicas - expected[0], 0)


def test_a_quota_holds_replicas_back():
    c = three_zones()
    c.quota({"pods": 8})
    result = ask(c, scale={"web": 11})
    assert counts(result, "fits", "unschedulable", "not_created") == (False, 0, 3)
    assert rows(result, "scaled", "placed", "runs_out") == [(8, "quota")]


def test_a_workload_is_scaled_from_zero_by_its_template():
    c = three_zones()
    c.deployment("idle", cpu="2")
    assert rows(ask(c, scale={"idle": 4}), "scaled", "before", "placed") == [(0, 3)]


@pytest.mark.parametrize("on", [{"a-1": 1}, {}])
def test_a_new_replica_needs_a_volume_that_we_cannot_see(on):
    c = three_zones()
    c.statefulset("db", on=on, claim="data")
    result = ask(c, scale={"db": len(on) + 1})
    assert counts(result, "fits", "uncertain") == (False, 1)
    assert f"data-db-{len(on)}" in result["caveats"][0]


def test_the_worst_loss_comes_first():
    c = three_zones()
    c.node("b-2", zone="b", cpu="3")
    c.deployment("big", on={"b-2": 1, "b-1": 1}, cpu="2")
    result = ask(c, tolerate=["zone"])
    assert [row["name"] for row in result["losses"]] == ["b", "a", "c"]
    assert [row["survives"] for row in result["losses"]] == [False, True, True]
    assert counts(result, "fits", "survives", "outages") == (False, False, 1)
    assert counts(ask(c, tolerate=["node"], node_selector=f"{ZONE}!=b"), "fits", "survives") == (True, True)


@pytest.mark.parametrize(("on", "survives"), [({"a-1": 1, "b-1": 1}, True), ({"a-1": 2}, False)])
def test_a_pod_that_is_tied_to_its_zone_may_wait_if_its_workload_stays_up(on, survives):
    c = three_zones("100m")
    c.statefulset("db", on=on, claim="data", namespace="data")
    assert counts(ask(c, tolerate=[ZONE]), "fits", "survives") == (False, survives)
    assert counts(ask(c, tolerate=[ZONE], exclude_namespaces=["data"]), "fits", "survives") == (True, True)


def waiting(cpu="3", **spec):
    c = three_zones()
    c.node("gpu", taints=["gpu=yes:NoSchedule"])
    c.pod("filler", on="b-1", cpu="1")
    c.pod("waiting", cpu=cpu, spec=spec)
    return c


def test_the_cure_for_a_pending_pod_works():
    result = ask(waiting(), explain="waiting")
    cures = dict(rows(result, "explanation", "node", "cure"))
    assert list(cures) == ["a-1", "c-1", "b-1", "gpu"]
    assert cures["a-1"] == "free 1 of cpu on a-1 or lower its cpu request to 2"
    assert cures["gpu"] == "tolerate the taint gpu=yes:NoSchedule"
    assert rows(ask(waiting(cpu="2"), explain="waiting"), "explanation", "fits")[0] == (True,)
    assert rows(ask(waiting(**tolerate("gpu")), explain="waiting"), "explanation", "node", "fits")[0] == ("gpu", True)


def test_a_workload_is_explained_by_one_more_replica():
    c = three_zones()
    c.deployment("api", on={"a-1": 1, "b-1": 1}, spec=anti_affinity("api"))
    best, second, _ = ask(c, explain="default/Deployment/api")["explanation"]
    assert (best["node"], best["scores"]["TaintToleration"]) == ("c-1", 300)
    assert second["cure"].startswith("move default/api-")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"remove_nodes": ["a1"]}, "remove_nodes: there is no node a1; did you mean a-1?"),
        ({"remove_selector": "topology.kubernetes.io/zome=a"}, f"did you mean {ZONE}?"),
        ({"remove_selector": " "}, "remove_selector is empty"),
        ({"remove_selector": "a b"}, "remove_selector: .* is not a label selector"),
        ({"add_nodes": {"c-2": 1}}, "did you mean c-1?"),
        ({"add_nodes": {"c-1": -1}}, "add_nodes.c-1: must be at least 0"),
        ({"scale": {"default/wbe": 1}}, "did you mean default/web?"),
        ({"scale": {"web": None}}, "scale.web: needs a number"),
        ({"scale": {"web": 1, "default/web": 2}}, "named twice"),
        ({"scale": {"agent": 1}}, "ambiguous; write one of one/DaemonSet/agent, two/DaemonSet/agent"),
        ({"scale": {"one/agent": 1}}, "has no replica count"),
        ({"tolerate": ["topology.kubernetes.io/zones"]}, f"did you mean {ZONE}?"),
        ({"max_utilization": 0}, "max_utilization must be a percentage from 1 to 100, not 0"),
        ({"max_utilization": 101}, "max_utilization must be a percentage from 1 to 100, not 101"),
        ({"allow_downtime_for": ["default/Deployment/wbe"]}, "did you mean default/Deployment/web?"),
        ({"explain": "wbe"}, "no pod or workload wbe; did you mean web?"),
    ],
)
def test_a_bad_question_is_an_error_that_names_the_cause(given, message):
    c = three_zones()
    c.daemonset("agent", namespace="one")
    c.daemonset("agent", namespace="two")
    with pytest.raises(InputError, match=message):
        ask(c, **given)


def test_a_pod_in_scope_that_loses_its_room_in_some_orders_is_not_said_to_fit():
    c = Cluster()
    c.node("lost", cpu="8")
    c.node("b")
    for name in ("one", "two"):
        c.deployment(name, on={"lost": 1}, cpu="3", namespace=name)
    for name in ("one", "two"):
        assert counts(ask(c, remove_nodes=["lost"], namespaces=[name]), "fits", "unschedulable") == (False, 1)


def test_a_tied_pod_does_not_hide_the_orders_in_which_a_loss_is_fatal():
    c = Cluster()
    c.node("lost", zone="a", cpu="16")
    c.node("b", zone="b")
    c.node("c", zone="c", cpu="2")
    c.statefulset("db", on={"lost": 1, "c": 1}, claim="data", cpu="0")
    c.deployment("small", on={"lost": 1}, cpu="1")
    c.deployment("large", on={"lost": 1}, cpu="3500m")
    c.nodes("spare-1", "spare-2", "spare-3", zone="b", cpu="3")
    assert counts(ask(c, tolerate=["zone"], node_selector=f"{ZONE}=a"), "survives") == (False,)


@pytest.mark.parametrize("state", [{"cordoned": True}, {"taints": ["node.kubernetes.io/disk-pressure"]}])
def test_a_pod_is_not_tied_to_a_zone_because_the_others_are_closed(state):
    c = Cluster()
    c.node("a", zone="a")
    c.node("b", zone="b", **state)
    c.deployment("web", on={"a": 1, "b": 1})
    assert rows(ask(c, tolerate=["zone"]), "losses", "name", "survives") == [("a", False), ("b", True)]


def test_replicas_that_share_a_disk_are_not_said_to_fit():
    c = three_zones()
    c.volume("data")
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    c.deployment("api", on={"a-1": 2}, spec={"volumes": volumes})
    result = ask(c, remove_nodes=["a-1"])
    assert counts(result, "fits", "uncertain") == (False, 1)
    assert "ReadWriteOnce" in result["caveats"][0]


def test_further_replicas_keep_to_the_node_that_their_template_names():
    c = three_zones()
    c.deployment("pinned", on={"a-1": 1}, cpu="1", spec={"nodeName": "a-1"})
    assert rows(ask(c, scale={"pinned": 3}), "scaled", "placed") == [(2,)]


def test_a_new_node_does_not_reach_the_local_disks_of_its_model():
    c = Cluster()
    c.node("a", labels={"topology.topolvm.io/node": "a"})
    c.statefulset("db", on={"a": 1}, claim="data")
    volume = next(raw for raw in c.objects if raw["kind"] == "PersistentVolume")
    local = {"key": "topology.topolvm.io/node", "operator": "In", "values": ["a"]}
    volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [local]}]}}
    assert counts(ask(c, remove_nodes=["a"], add_nodes={"a": 1}), "fits", "unschedulable") == (False, 1)


@pytest.mark.parametrize(("cpu", "waiting"), [("1", "Deployment/web"), ("5", "DaemonSet/agent")])
def test_a_daemon_that_waits_for_a_node_runs_on_its_copies_and_goes_with_it(cpu, waiting):
    c = Cluster()
    c.node("a")
    c.deployment("web", on={"a": 4}, cpu="1")
    [pod] = c.daemonset("agent", on={None: 1}, cpu=cpu).pods
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    pod["spec"]["affinity"] = {"nodeAffinity": required}
    result = ask(c, remove_nodes=["a"], add_nodes={"a": 1})
    assert rows(result, "unschedulable", "workload", "already_pending") == [(waiting, False)]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda c: c.quota({"pods": 4}), "the quota quota limits pods to 4"),
        (lambda c: c.quota({"limits.cpu": 99}), "the quota quota requires limits.cpu"),
        (lambda c: c.limit_range(minimum={"cpu": "2"}), "cpu"),
    ],
)
def test_a_pod_that_admission_would_refuse_is_not_created(rule, cause):
    c = three_zones()
    rule(c)
    for question in ({"remove_nodes": ["a-1"]}, {"scale": {"web": 8}}):
        result = ask(c, **question)
        assert counts(result, "fits", "not_created") == (False, 2)
        assert cause in result["not_created"][0]["reason"]
    assert counts(ask(c, tolerate=["node"]), "survives") == (False,)


@pytest.mark.parametrize(("pods", "not_created"), [(6, 0), (5, 1)])
def test_lost_pods_give_their_share_of_a_quota_back(pods, not_created):
    c = three_zones()
    c.quota({"pods": pods})
    assert counts(ask(c, remove_nodes=["a-1"]), "not_created") == (not_created,)


def test_no_pod_is_created_with_a_priority_class_that_is_gone():
    c = three_zones()
    c.deployment("api", on={"a-1": 1}, spec={"priorityClassName": "gone"})
    assert counts(ask(c, remove_nodes=["a-1"]), "fits", "not_created") == (False, 1)
    assert rows(ask(c, scale={"api": 1}), "scaled", "room_for", "runs_out") == [(0, "admission")]


def test_a_preempted_pod_that_admission_would_refuse_does_not_come_back():
    c = Cluster()
    c.nodes("lost", "b")
    c.node("c", cpu="2")
    c.deployment("vip", on={"lost": 1}, cpu="3", priority=1000)
    c.deployment("low", on={"b": 1}, cpu="2", spec={"priorityClassName": "gone"})
    result = ask(c, remove_nodes=["lost"])
    assert counts(result, "fits", "preempted", "not_created") == (False, 1, 1)
    assert ("Deployment/low", False) in rows(result, "outages", "workload", "recovers")


def test_a_statefulset_goes_on_once_its_pending_pod_has_a_node():
    c = Cluster()
    c.node("a", cordoned=True)
    c.statefulset("db", on={None: 1}, replicas=3, cpu="3")
    assert counts(ask(c, add_nodes={"a": 1}), "fits", "unschedulable", "not_created") == (False, 1, 1)
    assert counts(ask(c, add_nodes={"a": 3}), "fits") == (True,)


def test_a_statefulset_pod_that_hangs_on_a_dead_node_comes_back_once_the_node_is_deleted():
    c = three_zones()
    c.node("dead", zone="d", ready=False)
    _, hanging = c.statefulset("db", on={"a-1": 1, "dead": 1}, claim="data").pods
    hanging["metadata"]["deletionTimestamp"] = hanging["metadata"]["creationTimestamp"]
    assert rows(ask(c, remove_nodes=["dead"]), "unschedulable", "pod", "tied") == [("db-1", True)]
    assert not ask(c)["unschedulable"]


def test_a_terminating_pod_of_a_statefulset_needs_its_room_again():
    c = Cluster()
    c.node("a")
    c.deployment("web", on={"a": 1}, cpu="1")
    [leaving] = c.statefulset("db", on={"a": 1}, cpu="3").pods
    leaving["metadata"]["deletionTimestamp"] = leaving["metadata"]["creationTimestamp"]
    assert counts(ask(c), "fits") == (True,)
    assert counts(ask(c, scale={"web": 2}), "fits", "unschedulable") == (False, 1)


def test_a_shared_spread_lets_one_pod_close_a_zone_to_another():
    c = Cluster()
    c.node("lost", zone="b")
    c.nodes("c-1", "c-2", "c-3", zone="c", cpu="2", memory="1Gi")
    c.nodes("b-1", "b-2", "b-3", zone="b", cpu="8")
    rule = spread("any")
    rule["topologySpreadConstraints"][0]["labelSelector"] = {"matchLabels": {"tier": "x"}}
    for name, cpu, memory in (("small", "1500m", "64Mi"), ("large", "1600m", "2Gi")):
        c.deployment(name, on={"lost": 1}, cpu=cpu, memory=memory, labels={"tier": "x"}, spec=rule)
    assert counts(ask(c, remove_nodes=["lost"]), "fits") == (False,)
    assert counts(ask(c, tolerate=["node"], node_selector="kubernetes.io/hostname=lost"), "survives") == (False,)


LEAVING = "ToBeDeletedByClusterAutoscaler=1:NoSchedule"


@pytest.mark.parametrize(
    ("taint", "agent", "pods"),
    [
        (LEAVING, lambda c: c.daemonset("agent", on={"b": 1}), 1),
        (LEAVING, lambda c: c.daemonset("agent"), 1),
        (LEAVING, lambda c: KruiseDaemonSet(c, ["b"]), 1),
        (None, lambda c: KruiseDaemonSet(c, ["a", "b"]), 1),
        (None, lambda c: Longhorn(c, ["a", "b"]), 1),
        (None, lambda c: KruiseDaemonSet(c, ["b"]), 0),
        (LEAVING, lambda c: c.daemonset("agent", on={"b": 1}, spec={"nodeSelector": {"gpu": "yes"}}), 0),
        ("dedicated=db:NoSchedule", lambda c: c.daemonset("agent", on={"a": 1, "b": 1}), 0),
    ],
)
def test_a_new_node_gets_the_agents_that_suit_it_whatever_its_model_runs(taint, agent, pods):
    c = Cluster()
    c.node("a", taints=[taint] if taint else [])
    c.node("b", labels={"gpu": "yes"})
    agent(c)
    assert dict(rows(ask(c, add_nodes={"a": 1}), "nodes", "name", "after"))["a-new-1"]["pods"] == pods


def test_a_daemon_that_the_model_lacks_takes_its_room_on_a_new_node():
    c = Cluster()
    c.node("a", taints=[LEAVING])
    c.node("b")
    c.daemonset("agent", on={"b": 1}, cpu="1500m")
    c.deployment("web", on={"b": 1}, cpu="2")
    assert counts(ask(c, add_nodes={"a": 1}, scale={"web": 3}), "fits", "unschedulable") == (False, 1)


def test_a_quota_holds_back_the_daemons_of_new_nodes():
    c = Cluster()
    c.node("a")
    c.daemonset("agent", on={"a": 1})
    c.quota({"pods": 2})
    assert counts(ask(c, add_nodes={"a": 3}), "fits", "not_created") == (False, 2)


def with_attach_limits(**limits):
    c = Cluster()
    for name, limit in limits.items():
        c.node(name)
        c.add(attach_limit(name, limit))
    return c


def test_the_volumes_of_further_replicas_count_against_the_attach_limits():
    c = with_attach_limits(a=2, b=2, c=2)
    c.statefulset("db", on={"a": 2, "b": 2, "c": 1}, claim="data")
    result = ask(c, scale={"db": 5})
    [(room, runs_out)] = rows(result, "scaled", "room_for", "runs_out")
    assert (room, "attach limit" in runs_out, "room for fewer" in result["caveats"][0]) == (1, True, True)
    assert counts(ask(c, scale={"db": 7}), "unschedulable", "uncertain") == (1, 1)


def test_an_ephemeral_volume_takes_an_attachment_too():
    c = with_attach_limits(a=1, b=1, c=1)
    scratch = {"volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]}
    for pod in c.deployment("build", on={"a": 1, "b": 1}, spec=scratch).pods:
        c.volume(f"{pod['metadata']['name']}-tmp")
    assert rows(ask(c, scale={"build": 2}), "scaled", "room_for") == [(1,)]
    assert counts(ask(c, remove_nodes=["a"]), "unschedulable") == (0,)
    assert counts(ask(c, remove_nodes=["a", "c"]), "unschedulable") == (1,)


def test_an_ordered_statefulset_has_no_room_behind_a_pod_that_waits():
    c = three_zones("100m")
    c.statefulset("db", on={"a-1": 1, "b-1": 1}, claim="data")
    assert rows(ask(c, remove_nodes=["a-1"], scale={"db": 2}), "scaled", "placed", "room_for") == [(1, 0)]


def test_a_replacement_that_waits_keeps_its_share_of_the_quota():
    c = three_zones("100m")
    c.statefulset("db", on={"a-1": 1}, claim="data")
    c.quota({"pods": 9})
    assert rows(ask(c, remove_nodes=["a-1"], scale={"web": 6}), "scaled", "room_for", "runs_out") == [(2, "quota")]


def test_the_replicas_that_a_deployment_lacks_need_room_too():
    c = Cluster()
    c.node("a")
    c.deployment("web", on={"a": 1}, replicas=3, cpu="1")
    c.deployment("api", on={"a": 1}, cpu="1")
    result = ask(c, scale={"api": 2})
    assert counts(result, "fits", "unschedulable") == (False, 1)
    assert "Replicas of default/web are missing today" in result["caveats"][0]


@pytest.mark.parametrize(("rival", "survives"), [(True, False), (False, True)])
def test_replicas_that_wait_for_a_quota_may_take_the_share_of_lost_pods(rival, survives):
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("hungry", on={"b": 1} if rival else {"a": 1, "b": 1}, replicas=4)
    c.deployment("admin", on={"a": 1}, namespace="default" if rival else "other")
    c.quota({"pods": 2})
    result = ask(c, tolerate=["node"], node_selector="kubernetes.io/hostname=a")
    assert counts(result, "fits", "survives") == (False, survives)
    assert rows(result, "not_created", "workload") == [("Deployment/hungry",)] * (3 if rival else 2)


def test_the_answer_gives_a_range_where_owners_race_for_a_quota():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("large", on={"a": 1}, cpu="2")
    c.deployment("small", replicas=4, cpu="500m")
    c.quota({"requests.cpu": 2})
    assert "between 1 and 4 were not created" in ask(c, remove_nodes=["a"])["caveats"][0]


@pytest.mark.parametrize(("pods", "not_created"), [(2, 0), (1, 1)])
def test_a_preempted_pod_comes_back_only_if_its_quota_has_room(pods, not_created):
    c = Cluster()
    c.nodes("lost", "b")
    c.node("c", cpu="2500m")
    c.deployment("vip", on={"lost": 1}, cpu="3", priority=1000)
    c.deployment("low", on={"b": 1}, cpu="2", namespace="ci")
    c.deployment("other", on={"c": 1}, namespace="ci")
    c.quota({"pods": pods}, namespace="ci")
    result = ask(c, remove_nodes=["lost"])
    assert counts(result, "fits", "preempted", "not_created") == (not not_created, 1, not_created)


@pytest.mark.parametrize(("replicas", "survives"), [(1, True), (2, False)])
def test_a_change_that_leaves_a_pod_without_a_place_is_not_survived(replicas, survives):
    c = three_zones("100m")
    c.deployment("api", on={"a-1": 1}, cpu="3900m" if replicas > 1 else "1")
    c.deployment("stuck", on={None: 1}, cpu="9")
    result = ask(c, scale={"api": replicas}, tolerate=["node"], node_selector=f"{ZONE}=c")
    assert (result["summary"]["survives"], "survives each loss" in result["msg"]) == (survives, survives)


@pytest.mark.parametrize(("zones", "survives"), [("abc", True), ("aab", False)])
def test_an_operators_members_with_a_workload_each_are_judged_by_their_budget(zones, survives):
    c = Cluster()
    for name, zone in zip("xyz", zones, strict=True):
        c.node(name, zone=zone)
    Rook(c, ("x", "y", "z"), monitors=("x", "y", "z"))
    assert counts(ask(c, tolerate=["zone"]), "survives") == (survives,)


def test_the_answer_names_the_nodes_that_no_loss_takes():
    c = three_zones()
    c.node("nowhere")
    assert ask(c, tolerate=["zone"])["caveats"] == [f"No loss takes nowhere, for lack of the label {ZONE}."]


@pytest.mark.parametrize(("message", "fits"), [("denied by policy", False), ("exceeded quota: gone", True)])
def test_the_pods_of_an_owner_that_is_refused_for_a_cause_that_we_cannot_see_are_not_said_to_fit(message, fits):
    c = three_zones("100m")
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
    c.deployment("api", on={"a-1": 1}, replicas=2).replica_set["status"]["conditions"] = [failure]
    result = ask(c, tolerate=["node"])
    assert counts(result, "fits", "survives") == (fits, fits)
    assert (message in " ".join(result["caveats"])) is not fits


def test_a_pod_of_a_statefulset_that_was_created_stays_pending_when_its_predecessor_is_preempted():
    c = Cluster()
    c.node("lost", cpu="16")
    c.node("b")
    c.statefulset("db", on={"lost": 2}, cpu="3")
    c.deployment("vip", on={"lost": 1}, cpu="3", priority=1000)
    [caveat] = ask(c, remove_nodes=["lost"])["caveats"]
    assert "between 1 and 2 found no place, and between 0 and 1 were not created" in caveat
