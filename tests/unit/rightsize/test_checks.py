"""What k8s_rightsize checks before it patches a workload."""

import pytest

from plugins.module_utils._engine.cluster.snapshot import Snapshot
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.planning.admission import Admission
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.planning.holds import Hold
from plugins.module_utils._engine.rightsize.obstacles import check_patch, out_of_hours, risk_of_loss, why_left_alone
from plugins.module_utils._engine.rightsize.record import ANNOTATION, PatchState, Record, decode_record
from plugins.module_utils._engine.rightsize.rollout_room import RolloutRoom
from plugins.module_utils._engine.sizing.patches import read_patches
from tests.builder import Cluster, anti_affinity
from tests.rightsizing import row, target
from tests.unit.auditing import limit_range
from tests.unit.planner_runs import snapshot_of

BOTH = {"a": 1, "b": 1}


@pytest.fixture
def c():
    cluster = Cluster()
    cluster.nodes("a", "b")
    return cluster


def patch(**given):
    return read_patches([row("web", **given)])[0]


def why_not(workload, cpu="1", allow_downtime=False):
    guards = Guards(allow_downtime=allow_downtime)
    return why_left_alone(target(workload), Snapshot(0), guards, patch(cpu=cpu).values) or ""


def room_in(c):
    snapshot = snapshot_of(c)
    return RolloutRoom(snapshot, Admission(snapshot))


def no_room(c, workload, **given):
    return room_in(c).book(target(workload), patch(**given).values) or ""


def risk(c, workload, holds=()):
    return risk_of_loss(target(workload), snapshot_of(c), holds, {}) or ""


def fail(workload, **applied):
    record = Record(PatchState.failed, dict.fromkeys(patch(**applied).values), patch(**applied).values)
    workload.owner["metadata"].setdefault("annotations", {})[ANNOTATION] = record.encode()


def rolling(workload, surge, unavailable):
    workload.owner["spec"]["strategy"]["rollingUpdate"] = {"maxSurge": surge, "maxUnavailable": unavailable}
    return workload


def test_a_patch_must_fit_its_workload(c):
    web = target(c.deployment("web", on=BOTH, limits={"cpu": "1"}))
    check_patch(patch(cpu="1000m"), web)

    with pytest.raises(InputError, match=r"no ap among its containers \(app\)"):
        check_patch(patch(container="ap", cpu="1"), web)
    with pytest.raises(InputError, match="above the limit of 1"):
        check_patch(patch(cpu="1001m"), web)


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"annotations": {"argocd.argoproj.io/tracking-id": "x"}}, "Argo CD manages it. Write the patch"),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "x"}}, "Flux"),
        ({"ownerReferences": [{"kind": "Prometheus", "name": "k8s"}]}, "Set the values in Prometheus/k8s"),
        ({"labels": {"app.kubernetes.io/instance": "x", "app.kubernetes.io/managed-by": "Helm"}}, None),
    ],
)
def test_what_another_controller_would_undo_is_left_alone(c, metadata, words):
    web = c.deployment("web", on=BOTH)
    web.owner["metadata"].update(metadata)

    assert words in why_not(web) if words else not why_not(web)
    assert target(web).controller.managers.helm_release == (None if words else "x")


def test_only_a_strategy_that_stops_every_pod_needs_allow_downtime(c):
    recreated = c.deployment("recreated", on=BOTH)
    recreated.owner["spec"]["strategy"] = {"type": "Recreate"}
    outages = [
        recreated,
        c.statefulset("db", on={"a": 1}),
        c.daemonset("lone", on={"a": 1}),
        rolling(c.deployment("all", on=BOTH), 1, "100%"),
        rolling(c.deployment("rounded", on={"a": 1}), 0, "25%"),
    ]
    safe = [c.deployment("one", on={"a": 1}), c.statefulset("pair", on=BOTH), c.daemonset("agent", on=BOTH)]

    assert all("allow_downtime" in why_not(each) for each in outages)
    assert not any(why_not(each, allow_downtime=True) for each in outages)
    assert not any(why_not(each) for each in safe)


def test_a_rollout_must_be_able_to_start_and_no_other_be_under_way(c):
    paused, changing = c.deployment("paused", on=BOTH), c.deployment("changing", on=BOTH)
    paused.owner["spec"]["paused"] = True
    changing.owner["status"]["updatedReplicas"] = 1
    manual = c.statefulset("manual", on=BOTH)
    manual.owner["spec"]["updateStrategy"] = {"type": "OnDelete"}

    assert "rollout resume" in why_not(paused)
    assert "under way" in why_not(changing)
    assert "OnDelete" in why_not(manual)
    assert "Only 1 of its 2 pods" in why_not(c.statefulset("db", on=BOTH, unready=1))
    assert not why_not(c.deployment("starved", on=BOTH, unready=1))


def test_values_that_cost_a_pod_are_not_tried_again(c):
    web = c.deployment("web", on=BOTH)
    fail(web, cpu="1")

    assert why_not(web, cpu="1050m").endswith(f"kubectl -n default annotate deployment/web {ANNOTATION}-")
    assert not why_not(web, cpu="1500m")
    assert why_left_alone(target(web), Snapshot(0), Guards(), patch(cpu="1", memory="1Gi").values)
    assert not why_left_alone(target(web), Snapshot(0), Guards(), patch(memory="1Gi").values)


@pytest.mark.parametrize("unready", [0, 1])
def test_while_a_failed_patch_keeps_a_pod_down_no_other_in_its_namespace_is_risked(c, unready):
    fail(c.statefulset("broken", on=BOTH, unready=unready), cpu="1")

    assert ("StatefulSet/broken in this namespace" in risk(c, c.statefulset("db", on=BOTH))) == bool(unready)
    assert not risk(c, c.deployment("surging", on=BOTH))
    assert not risk(c, c.statefulset("db", on=BOTH, namespace="other"))


def test_a_hold_from_a_rebalance_keeps_a_rollout_from_stopping_a_pod(c):
    broken = target(c.deployment("broken", on=BOTH, unready=1)).ref
    holds = [Hold("namespace", broken, None, "a Secret is gone", since=c.now)]

    assert "the namespace default is held, since a Secret is gone" in risk(c, c.statefulset("db", on=BOTH), holds)
    assert not risk(c, c.deployment("surging", on=BOTH), holds)


@pytest.mark.parametrize(
    ("on", "rule", "kept"),
    [
        (BOTH, {"max_unavailable": 1}, False),
        (BOTH, {"min_available": 2}, True),
        ({"a": 1}, {"max_unavailable": 1}, True),
    ],
)
def test_a_budget_must_let_the_broken_pod_of_a_stateful_set_go(c, on, rule, kept):
    db, budget = c.statefulset("db", on=on), c.budget("db", **rule)
    assert ("AlwaysAllow" in risk(c, db)) == kept

    budget["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    assert not risk(c, db)

    c.budget("another", max_unavailable=1, selector={"app": "db"})
    assert "several PodDisruptionBudgets" in risk(c, db)


def test_no_pod_is_stopped_whose_room_a_pending_pod_would_take(c):
    db = c.statefulset("db", on=BOTH, cpu="3")
    c.pod("too-large", cpu="5")
    assert not no_room(c, db, cpu="2500m")

    c.pod("waiting", cpu="2")
    assert "once the pending pod default/waiting has taken" in no_room(c, db, cpu="2500m")
    assert not no_room(c, db, cpu="2")


def test_no_pod_is_stopped_if_we_cannot_tell_where_the_next_would_run(c):
    custom = {"schedulerName": "volcano"}

    assert "its scheduler is volcano. Write" in no_room(c, c.statefulset("db", on=BOTH, spec=custom), cpu="1")
    assert not no_room(c, c.deployment("web", on=BOTH, spec=custom), cpu="1")


def test_a_quota_that_requires_limits_refuses_the_new_pods_and_the_old_ones_too(c):
    web, db = c.deployment("web", on=BOTH), c.statefulset("db", on=BOTH)
    c.quota({"limits.cpu": "10"})

    assert "requires limits.cpu" in no_room(c, web, cpu="1")
    assert not no_room(c, web, cpu="1", limits={"cpu": "1"})
    assert "stops a pod first" in no_room(c, db, cpu="1", limits={"cpu": "1"})


@pytest.mark.parametrize("text", ["", "[]", '{"state": "done", "previous": {"a/b/c/d": "1"}, "applied": {}}'])
def test_an_annotation_that_is_not_ours_is_no_record(text):
    assert decode_record(text) is None


def test_room_is_judged_through_the_whole_rollout(c):
    web = c.deployment("web", on=BOTH, cpu="2")

    assert not no_room(c, web, cpu="2")
    assert "a and b short of cpu" in no_room(c, web, cpu="2500m")
    assert not no_room(c, rolling(web, 0, 1), cpu="4")
    c.pod("neighbour", "b", cpu="1")
    assert "No node has room" in no_room(c, web, cpu="4")


def test_a_surge_that_anti_affinity_blocks_has_no_room(c):
    web = c.deployment("web", on=BOTH, spec=anti_affinity("web"))

    assert "anti-affinity" in no_room(c, web, cpu="200m")
    assert not no_room(c, rolling(web, 1, 1), cpu="200m")


def test_a_daemon_needs_room_on_each_of_its_nodes(c):
    agent = c.daemonset("agent", on=BOTH)
    c.pod("neighbour", "b", cpu="3")

    assert not no_room(c, agent, cpu="1")
    assert "b short of cpu" in no_room(c, agent, cpu="1100m")


def test_a_rollout_must_not_preempt(c):
    web = rolling(c.deployment("web", on=BOTH, priority=1000), 1, 1)
    c.deployment("batch", on=BOTH, cpu="3")

    assert "preempting" in no_room(c, web, cpu="2")

    next(raw for raw in c.objects if raw.get("value") == 1000)["preemptionPolicy"] = "Never"
    assert "No node has room" in no_room(c, web, cpu="2")


def test_the_quota_must_hold_the_extra_pod_too(c):
    web = c.deployment("web", on=BOTH, cpu="500m")
    c.quota({"requests.cpu": "2"})

    assert not no_room(c, web, cpu="750m")
    assert "to 2, other pods take 1300m, and it needs 800m" in no_room(c, web, cpu="800m")


def test_a_limit_range_must_admit_the_new_pods(c):
    web = c.deployment("web", on=BOTH)
    limit_range(c, default={"cpu": "1"}, min={"cpu": "50m"})

    assert not no_room(c, web, cpu="1")
    assert "by the LimitRange bounds" in no_room(c, web, cpu="10m")
    assert "gets a limit of 1 of cpu, below its request" in no_room(c, web, cpu="2")


def test_a_planned_rollout_spends_room_and_a_refused_one_does_not(c):
    first, second, third = (target(c.deployment(name, on={"a": 1})) for name in ("first", "second", "third"))
    pair = target(c.deployment("pair", on={"a": 3}))
    room, large = room_in(c), patch(cpu="3").values

    assert [bool(room.book(each, large)) for each in (pair, first, second, third)] == [True, False, False, True]


@pytest.mark.parametrize("where", ["namespace", "workload", "template", "pod"])
def test_a_team_excludes_a_workload_wherever_it_says_so(c, where):
    web = c.deployment("web", on=BOTH if where == "pod" else {})
    holders = {"namespace": c.namespace("default"), "workload": web.owner, "template": web.owner["spec"]["template"]}
    annotations = (holders.get(where) or web.pods[1])["metadata"].setdefault("annotations", {})

    def reason(value, new):
        annotations["evenkeel/exclude"] = value
        return why_left_alone(target(web), snapshot_of(c), Guards(allow_downtime=True), new) or ""

    for new in (patch(cpu="1").values, None):
        assert 'is annotated evenkeel/exclude: "true"' in reason("true", new)
        assert 'neither "true" nor "false"' in reason("yes", new)
        assert not reason("false", new)


@pytest.mark.parametrize(("replicas", "fits"), [(10, True), (11, False)])
def test_a_whole_rollout_must_fit_into_the_window(c, replicas, fits):
    """Each pod may take 300 s to start, 30 s to prove itself, and its predecessor 30 s to stop."""
    db = c.statefulset("db", on={"a": replicas}, annotations={"evenkeel/window": "00:00-02:00 UTC"})
    snapshot = snapshot_of(c)
    snapshot.now = 1000 * 86400 + 3600

    reason = out_of_hours(target(db), snapshot, Guards())

    assert not reason if fits else "closes within the 3960s that this may take" in reason
