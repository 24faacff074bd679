"""Which pods keep a workload or a Service up, and how a run starts small."""

from collections import Counter

import pytest

from plugins.module_utils._engine.cluster.constraints import HOSTNAME
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.planning.availability import services_without_probe
from plugins.module_utils._engine.planning.look_ahead import simulate
from tests.builder import PROBED, Cluster, spread, timestamp
from tests.policies import TAINTS, policy, targets
from tests.unit.planner_runs import drained, kept, moved, names, plan, planner_for, snapshot_of


@pytest.fixture
def c():
    cluster = Cluster(1_900_000_000)
    cluster.node("old", cpu="64", taints=["retired:NoSchedule"])
    cluster.node("new", cpu="64")
    return cluster


def widths(result):
    return list(Counter(move.wave for move in result.moves).values())


@pytest.mark.parametrize(
    ("own", "floor", "moves"), [(None, 0, 2), (30, 0, 2), (900, 0, 0), (30, 900, 0), (900, 30, 0), (None, 30, 2)]
)
def test_a_sibling_counts_once_it_has_been_ready_for_min_ready_seconds(c, own, floor, moves):
    c.deployment("web", on={"old": 2}, age=60, min_ready_seconds=own)
    result = plan(c, TAINTS, min_ready_seconds=floor)
    assert (len(result.moves), list(kept(result))) == (moves, [] if moves else ["replicas unavailable"])


@pytest.mark.parametrize(("seconds", "moves"), [(30, 2), (900, 0)])
def test_under_an_owner_of_another_kind_the_replica_set_gives_min_ready_seconds(c, seconds, moves):
    owner = c.replicaset("web", on={"old": 2}, age=60).owner
    owner["spec"]["minReadySeconds"] = seconds
    owner["metadata"]["ownerReferences"] = [{"kind": "Rollout", "name": "web", "controller": True}]
    assert len(plan(c, TAINTS).moves) == moves


@pytest.mark.parametrize(
    ("spec", "own", "given", "seconds"),
    [(PROBED, None, None, 10), ({}, None, None, 30), ({}, None, 0, 0), ({}, None, 5, 5), (PROBED, 20, None, 20)],
)
def test_a_replacement_is_watched_for_10_s_and_for_30_without_a_probe_unless_told(c, spec, own, given, seconds):
    c.deployment("web", on={"old": 2}, spec=spec, min_ready_seconds=own)
    assert [move.min_ready for move in plan(c, TAINTS, min_ready_seconds=given).moves] == [seconds] * 2


def duration(c, **given):
    """The seconds that a run takes, or None if it moves nothing."""
    planner = planner_for(c, TAINTS, **{"min_ready_seconds": None} | given)
    return round(planner.ledger.now) if simulate(planner).moves else None


def ready_for(c, pod, seconds, restarts=0):
    pod["status"]["containerStatuses"][0]["restartCount"] = restarts
    pod["status"]["conditions"] = [
        {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(c.now - seconds)}
    ]


@pytest.mark.parametrize("surge", [False, True])
@pytest.mark.parametrize(
    ("seconds", "restarts", "waits"), [(10, 0, 0), (3, 0, 7), (-240, 0, 10), (60, 1, 120), (181, 5, 0), (60, 5, None)]
)
def test_a_sibling_that_has_only_just_become_ready_is_waited_for_unless_it_keeps_crashing(
    c, surge, seconds, restarts, waits
):
    ready_for(c, c.deployment("web", on={"new": 1, "old": 1}, spec=PROBED).pods[0], seconds, restarts)
    assert duration(c, surge=surge) == (None if waits is None else waits + 10)


def test_a_young_sibling_is_not_waited_for_where_another_is_down(c):
    ready_for(c, c.deployment("web", on={"new": 2, "old": 1}, unready=1).pods[1], 3)
    planner = planner_for(c, TAINTS, min_ready_seconds=None)
    assert (list(kept(simulate(planner))), planner.ledger.now) == (["replicas unavailable"], 0)


@pytest.mark.parametrize("surge", [False, True])
def test_a_young_sibling_is_not_waited_for_where_a_budget_would_refuse_afterwards(c, surge):
    c.deployment("web", on={"old": 2}, age=1)
    c.budget("web", min_available=3)
    planner = planner_for(c, TAINTS, min_ready_seconds=None, surge=surge)
    assert (list(kept(simulate(planner))), planner.ledger.now) == (["disruption budget"], 0)


def test_a_drain_waits_for_young_pods_behind_the_same_service(c):
    c.deployment("stable", on={"old": 2}, labels={"tier": "web"})
    c.deployment("canary", on={"new": 1}, labels={"tier": "web"}, age=1)
    c.service("web", selector={"tier": "web"})
    assert drained(c, "old", min_ready_seconds=None).blockers == []


def test_a_run_says_when_a_young_sibling_takes_it_past_its_timeout(c):
    c.deployment("web", on={"old": 2}, age=1)
    assert "only just become Ready holds the next" in plan(c, TAINTS, min_ready_seconds=None, timeout=5).why_stopped


@pytest.mark.parametrize("young", [0, 1])
def test_a_young_pod_does_not_wait_for_itself(c, young):
    pods = c.deployment("web", on={"old": 2}, spec=PROBED).pods
    ready_for(c, pods[young], 10, restarts=1)
    result = plan(c, TAINTS, min_ready_seconds=None, timeout=60)
    assert [move.pod.name for move in result.moves] == [pods[n]["metadata"]["name"] for n in (young, 1 - young)]


def under_one_spread(*, young, steady):
    """Apps of two pods, all on one of two nodes. The young ones come first by name, and lack 170 s."""
    c = Cluster()
    c.nodes("full", "empty", cpu="64")
    spec = spread("", HOSTNAME, labelSelector={"matchLabels": {"tier": "shared"}}) | PROBED
    for number in range(young + steady):
        pods = c.deployment(f"app{number:02d}", on={"full": 2}, spec=spec, labels={"tier": "shared"}).pods
        for pod in pods if number < young else ():
            ready_for(c, pod, 10, restarts=1)
    return c


@pytest.mark.parametrize(("young", "steady", "timeout"), [(13, 13, 150), (60, 0, 300)])
def test_many_apps_that_wait_for_young_pods_do_so_side_by_side_and_hold_up_no_other(young, steady, timeout):
    options = {"strategies": ["RemovePodsViolatingTopologySpreadConstraint"], "max_evictions": 100}
    result = plan(under_one_spread(young=young, steady=steady), min_ready_seconds=None, timeout=timeout, **options)
    assert (len(result.moves), result.stopped) == (young + steady, None)


def test_check_mode_spends_min_ready_seconds(c):
    c.deployment("web", on={"old": 4}, min_ready_seconds=60)
    result = plan(c, TAINTS, timeout=100)
    assert (len(result.moves), result.stopped) == (2, "timeout")


def test_a_negative_floor_is_refused(c):
    with pytest.raises(InputError, match="min_ready_seconds must be 0 or more"):
        plan(c, TAINTS, min_ready_seconds=-1)


@pytest.mark.parametrize(
    ("node", "reasons"),
    [
        ({"cordoned": True}, ["replicas leaving"]),
        ({"taints": ["ToBeDeletedByClusterAutoscaler:NoSchedule"]}, ["replicas leaving"]),
        ({"taints": ["DeletionCandidateOfClusterAutoscaler:PreferNoSchedule"]}, ["replicas leaving"]),
        ({"taints": ["karpenter.sh/disrupted:NoSchedule"]}, ["replicas leaving"]),
        ({"taints": ["node.kubernetes.io/disk-pressure:NoSchedule"]}, ["replicas leaving"]),
        ({"taints": ["dedicated:NoSchedule"]}, []),
    ],
)
def test_a_sibling_on_a_node_that_others_may_empty_keeps_no_workload_up(c, node, reasons):
    c.node("other", **node)
    c.deployment("web", on={"old": 1, "other": 1})
    result = plan(c, policy(RemovePodsViolatingNodeTaints={"includedTaints": ["retired"]}))
    assert (len(result.moves), list(kept(result))) == (0 if reasons else 1, reasons)


def test_the_doomed_pod_may_move_and_then_its_sibling(c):
    c.node("doomed", cordoned=True)
    c.deployment("web", on={"old": 1, "doomed": 1})
    assert [move.pod.node for move in plan(c, TAINTS).moves] == ["doomed", "old"]


@pytest.mark.parametrize(("on", "moves"), [({"a": 2}, 2), ({"a": 1, "b": 1}, 0), ({"a": 1, "b": 1, "new": 1}, 2)])
def test_where_every_pod_is_doomed_one_moves_only_if_they_share_their_node(c, on, moves):
    c.nodes("a", "b", cordoned=True)
    c.deployment("web", on=on)
    assert len(plan(c, TAINTS).moves) == moves


def test_a_terminating_sibling_keeps_no_workload_up(c):
    c.deployment("web", on={"new": 1, "old": 1}).pods[0]["metadata"]["deletionTimestamp"] = timestamp(c.now)
    assert list(kept(plan(c, TAINTS))) == ["replicas unavailable"]


@pytest.mark.parametrize(("selected", "widest"), [("db", 1), ("nothing", 3)])
def test_the_workloads_behind_one_service_move_one_pod_at_a_time(c, selected, widest):
    for name in "abc":
        c.statefulset(name, on={"old": 2}, labels={"tier": "db"})
    c.service("db", selector={"tier": selected})
    result = plan(c, TAINTS)
    assert (len(result.moves), max(widths(result))) == (6, widest)


@pytest.mark.parametrize(("kind", "moves"), [("deployment", 0), ("job", 2)])
def test_a_pod_that_is_down_behind_a_service_keeps_the_others_unless_it_is_a_jobs(c, kind, moves):
    c.deployment("stable", on={"old": 2}, labels={"tier": "web"})
    getattr(c, kind)("other", on={"new": 1}, labels={"tier": "web"}, unready=1)
    c.service("web", selector={"tier": "web"})
    result = plan(c, TAINTS)
    assert len(result.moves) == moves
    assert moves or kept(result) == {"replicas unavailable": "1 of the 3 pods behind the Service web are not available"}


def with_a_primary(c, kind, selector, **state):
    """Only the first pod is on the node that has to be emptied."""
    primary, *others = getattr(c, kind)("db", on={"old": 1, "new": 2}, **state).pods
    primary["metadata"]["labels"] |= {"role": "primary", "serves": "reads"}
    others[0]["metadata"]["labels"] |= {"serves": "reads"}
    c.service("db", selector=selector)


@pytest.mark.parametrize("kind", ["statefulset", "deployment"])
@pytest.mark.parametrize("surge", [False, True])
def test_the_only_endpoint_of_a_service_stays(c, kind, surge):
    with_a_primary(c, kind, {"role": "primary"})
    result = plan(c, TAINTS, surge=surge)
    assert not result.moves
    assert kept(result)["only endpoint"].startswith("the Service db selects no other Ready pod")


@pytest.mark.parametrize(("seconds", "stays"), [(10, True), (600, False)])
def test_an_only_endpoint_that_is_unready_stays_for_minutes(c, seconds, stays):
    with_a_primary(c, "statefulset", {"role": "primary"}, unready=1, unready_for=seconds)
    assert bool(plan(c, TAINTS).moves) != stays


@pytest.mark.parametrize(
    ("selector", "options", "downtime"),
    [
        ({"role": "primary"}, {"allow_downtime": True}, True),
        ({"serves": "reads"}, {}, False),
    ],
)
def test_a_primary_moves_if_downtime_is_allowed_or_no_service_relies_on_it(c, selector, options, downtime):
    with_a_primary(c, "statefulset", selector)
    assert [(move.pod.name, move.downtime) for move in plan(c, TAINTS, **options).moves] == [("db-0", downtime)]


@pytest.mark.parametrize(("on", "expected"), [({"old": 1}, [1] * 5), ({"old": 1, "new": 1}, [1, 4])])
def test_moves_with_downtime_go_one_at_a_time_and_others_together(c, on, expected):
    for name in "abcde":
        c.deployment(name, on=on)
    assert widths(plan(c, TAINTS, allow_downtime=True)) == expected


@pytest.mark.parametrize(
    ("init", "reasons"),
    [
        ({"state": {"running": {}}}, ["running Job"]),
        ({"state": {"terminated": {"exitCode": 0}}}, ["running Job"]),
        ({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 1}, ["running Job"]),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, []),
    ],
)
def test_a_job_has_started_once_any_of_its_containers_has(c, init, reasons):
    (pod,) = c.job("batch", on={"old": 1}, unready=1, spec={"initContainers": [{"name": "fetch"}]}).pods
    queued = {"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}
    pod["status"].update(phase="Pending", initContainerStatuses=[{"name": "fetch"} | init], containerStatuses=[queued])
    result = plan(c, TAINTS)
    assert (len(result.moves), list(kept(result))) == (0 if reasons else 1, reasons)


@pytest.mark.parametrize(("seconds", "moves"), [(179, 0), (181, 3)])
def test_unready_pods_are_free_to_evict_only_after_minutes_and_then_one_by_one(c, seconds, moves):
    c.statefulset("db", on={"old": 3}, unready=3, unready_for=seconds, parallel=True)
    assert widths(plan(c, TAINTS)) == [1] * moves


@pytest.mark.parametrize(("restarts", "reasons"), [(4, ["single replica"]), (5, [])])
def test_a_long_crash_loop_counts_as_minutes_although_the_pod_was_just_ready(c, restarts, reasons):
    (pod,) = c.deployment("web", on={"old": 1}, unready=1, unready_for=2).pods
    pod["status"]["containerStatuses"][0].update(
        restartCount=restarts, state={"waiting": {"reason": "CrashLoopBackOff"}}
    )
    assert list(kept(plan(c, TAINTS))) == reasons


def test_started_jobs_move_one_at_a_time_even_if_they_have_long_been_unready(c):
    c.deployment("first", on={"old": 1, "new": 1}, priority=-1)
    for name in "abc":
        c.job(name, on={"old": 1}, unready=1)
    result = plan(c, TAINTS, allow_downtime=True)
    assert list(Counter(move.wave for move in result.moves if move.downtime).values()) == [1, 1, 1]


@pytest.mark.parametrize(("seconds", "moves"), [(5, 0), (600, 1)])
def test_a_pod_that_just_turned_unready_is_not_moved_for_balance(seconds, moves):
    c = Cluster()
    c.node("hot")
    c.node("idle", cpu="64")
    c.deployment("web", on={"hot": 1, "idle": 1}, cpu="3", unready=1, unready_for=seconds)
    result = plan(c, policy(LowNodeUtilization=targets(20, 50)))
    assert (len(result.moves), list(kept(result))) == (moves, [] if moves else ["not Ready"])


@pytest.mark.parametrize(("nodes", "lands_on"), [(["broken", "busy"], "busy"), (["broken"], "broken")])
def test_a_pod_that_keeps_crashing_gets_another_node_if_there_is_one(nodes, lands_on):
    c = Cluster()
    c.nodes(*nodes)
    c.deployment("resident", on=dict.fromkeys(nodes[1:], 2), cpu="1")
    c.deployment("web", on={"broken": 1}, unready=1).pods[0]["status"]["containerStatuses"][0]["restartCount"] = 20
    result = plan(c, policy(RemovePodsHavingTooManyRestarts={"podRestartThreshold": 10}))
    assert moved(result) == {("web", "broken", lands_on): 1}


def test_the_first_move_in_each_namespace_goes_alone_and_then_the_run_widens(c):
    for namespace in ("shop", "blog"):
        for name in "abc":
            c.deployment(name, on={"old": 1, "new": 1}, namespace=namespace)
    waves = Counter((move.wave, move.pod.namespace) for move in plan(c, TAINTS).moves)
    assert waves == {(1, "blog"): 1, (2, "blog"): 2, (2, "shop"): 1, (3, "shop"): 2}


def test_each_node_is_sent_one_pod_until_that_has_started(c):
    c.nodes("second", "third", cpu="64")
    for number in range(9):
        c.deployment("web", on={"old": 1, "new": 1}, namespace=f"team-{number}")
    result = plan(c, TAINTS)
    assert sorted(move.placement.node for move in result.moves if move.wave == 1) == ["new", "second", "third"]
    assert widths(result) == [3, 6]


@pytest.mark.parametrize(("cordoned", "begun", "moves"), [(True, True, 0), (True, False, 1), (False, True, 1)])
def test_a_sibling_on_a_node_that_a_pass_may_be_rebooting_is_not_available(c, cordoned, begun, moves):
    c.node("patched", cordoned=cordoned, annotations={"evenkeel/before-maintenance": "{}"} if begun else None)
    stays = {"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]}
    c.statefulset("quorum", on={"old": 1, "new": 1, "patched": 1}, spec=stays)
    result = plan(c, TAINTS)
    assert (len(result.moves), list(kept(result))) == (moves, [] if moves else ["replicas unavailable"])


def test_finished_pods_are_cleared_without_waiting_for_a_first_move(c):
    c.deployment("web", on={"old": 2})
    for name in "abc":
        c.job(name, on={"new": 1}, unready=1).pods[0]["status"]["phase"] = "Failed"
    result = plan(c, policy(RemovePodsViolatingNodeTaints={}, RemoveFailedPods={}))
    assert {"a", "b", "c"} <= set(names(result))
    assert len({move.wave for move in result.moves if move.pod.finished}) == 1


@pytest.mark.parametrize(("replicas", "surge", "seconds"), [(1, True, 10), (2, False, 30)])
def test_surges_are_watched_side_by_side_and_evictions_keep_their_slots(c, replicas, surge, seconds):
    for name in "abc":
        c.deployment(name, on={"old": 1, "new": replicas - 1}, spec=PROBED)
    assert duration(c, surge=surge, max_in_flight=1) == seconds


def test_a_surge_that_is_being_watched_proves_no_place_for_evictions(c):
    c.deployment("first", on={"old": 1}, priority=-1, spec=PROBED)
    for name in "abc":
        c.statefulset(name, on={"old": 1, "new": 1}, spec=PROBED)
    result = plan(c, TAINTS, surge=True, min_ready_seconds=None)
    assert [(move.method.name, move.wave) for move in result.moves] == [
        ("surge", 1),
        ("evict", 1),
        ("evict", 2),
        ("evict", 2),
    ]


@pytest.mark.parametrize(("target", "services"), [(80, ["web"]), ("http", ["web"]), (9100, [])])
def test_a_probe_counts_on_the_container_that_takes_the_requests(c, target, services):
    app = {"name": "app", "image": "example.test/app:1", "ports": [{"name": "http", "containerPort": 80}]}
    exporter = {"name": "exporter", "image": "example.test/exporter:1", "readinessProbe": {"tcpSocket": {"port": 9100}}}
    c.deployment("web", on={"old": 1}, spec={"containers": [app, exporter]})
    c.service("web")["spec"]["ports"] = [{"port": 80, "targetPort": target}]
    snapshot = snapshot_of(c)

    assert [service.name for service in services_without_probe(snapshot, *snapshot.pods.values())] == services
