"""Harm happens once: what a failure is blamed on, what a hold keeps, how it ends, and how it is stored."""

import json
import shlex
from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.pod import Ref
from plugins.module_utils._engine.live.stored_holds import (
    annotation_of,
    from_annotations,
    moved_from_text,
    moved_to_text,
    to_annotations,
)
from plugins.module_utils._engine.planning.holds import (
    Hold,
    Holds,
    holds_in_force,
    on_probation,
    suspects,
    with_unfinished,
)
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.planning.moves import Event, Happened
from plugins.module_utils._engine.rebalance.command import deschedule
from tests.builder import ZONE, Cluster, spread, timestamp
from tests.policies import TAINTS, options, policy
from tests.unit.planner_runs import kept, moved, names, plan, planner_for, snapshot_of

NOW = 1_900_000_000
SECRET = {"volumes": [{"name": "key", "secret": {"secretName": "key"}}]}


@pytest.fixture
def c():
    cluster = Cluster(NOW)
    cluster.node("old", cpu="64", taints=["retired:NoSchedule"])
    cluster.node("new", cpu="64")
    return cluster


def hold(scope, workload="shop/web", node="new", ago=600, **more):
    namespace, name = workload.split("/")
    return Hold(scope, Ref(namespace, "Deployment", name), node, "it failed", NOW - ago, **more)


def held(holds):
    return sorted(f"{each.scope} {each.name}" for each in holds)


def began(pod, ago, ready_for=None):
    pod["metadata"]["creationTimestamp"] = pod["status"]["startTime"] = timestamp(NOW - ago)
    for condition in pod["status"]["conditions"]:
        condition["lastTransitionTime"] = timestamp(NOW - (ago if ready_for is None else ready_for))


def waits(pod, reason, ago=600, restarts=0):
    """A pod with restarts has run, and one without has never started."""
    began(pod, ago)
    pod["status"].update(
        phase="Running" if restarts else "Pending",
        conditions=[{"type": "Ready", "status": "False", "lastTransitionTime": timestamp(NOW - ago)}],
        containerStatuses=[{"name": "app", "restartCount": restarts, "state": {"waiting": {"reason": reason}}}],
    )


def plan_with(c, *holds, rules=TAINTS, **given):
    planner = planner_for(c, rules, **given)
    planner.history.holds = Holds(holds)
    return simulate(planner)


def after_failure(c, reason, *, restarts=0, proven=(), what=Happened.FAILED, **shape):
    """The planner, once a pod of shop/web has been moved and its replacement on `new` has failed."""
    web = c.deployment("web", on={"old": 2}, namespace="shop", **shape)
    move = plan(c, TAINTS).moves[0]
    failed = web.pods[0]
    failed["spec"]["nodeName"] = "new"
    waits(failed, reason, ago=20, restarts=restarts)
    planner = planner_for(c, TAINTS)
    planner.ledger.proven |= set(proven)
    books = planner.state
    books.apply(Event(Happened.STARTED, move, time=NOW - 20))
    books.apply(Event(what, move, reason and planner.snapshot.pods[failed["metadata"]["uid"]], "it failed", NOW))
    return planner


@pytest.mark.parametrize(
    ("reason", "given", "also"),
    [
        ("CrashLoopBackOff", {"restarts": 1}, ["node new"]),
        (None, {}, ["namespace shop"]),
        ("CreateContainerConfigError", {}, ["namespace shop"]),
        ("ContainerCreating", {}, ["node new"]),
        ("ContainerCreating", {"spec": SECRET}, ["namespace shop", "node new"]),
        ("ImagePullBackOff", {}, ["namespace shop", "node new"]),
        ("ImagePullBackOff", {"proven": [("namespace", "shop")]}, ["node new"]),
        ("ImagePullBackOff", {"proven": [("node", "new")]}, ["namespace shop"]),
        ("ImagePullBackOff", {"proven": [("node", "new"), ("namespace", "shop")]}, []),
    ],
)
def test_a_failure_holds_its_workload_and_what_else_its_symptom_points_to(c, reason, given, also):
    planner = after_failure(c, reason, **given)
    assert held(planner.history.holds) == [*also, "workload shop/Deployment/web"]
    assert planner.plan.failed


def unscheduled(pod, *conditions):
    del pod["spec"]["nodeName"]
    pod["metadata"]["creationTimestamp"] = timestamp(NOW - 20)
    pod["status"] = {"phase": "Pending", "conditions": list(conditions)}


def test_a_first_replacement_that_finds_no_node_holds_its_namespace_since_admission_may_have_changed_it(c):
    unscheduled(c.deployment("web", on={"old": 2}, namespace="shop").pods[0])
    snapshot = snapshot_of(c)
    (new,) = snapshot.pending.values()
    assert (suspects(snapshot, new), suspects(snapshot, new, {("namespace", "shop")})) == (["namespace"], [])


@pytest.mark.parametrize(
    ("conditions", "served"),
    [([], set()), ([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}], {"blog"})],
)
def test_no_pod_moves_while_the_scheduler_has_not_even_looked_at_a_failed_replacement(c, conditions, served):
    unscheduled(c.deployment("web", on={"old": 2}, namespace="shop").pods[0], *conditions)
    c.deployment("blog", on={"old": 2}, namespace="press")
    result = plan_with(c, *holds_in_force(snapshot_of(c), [hold("workload", node=None)]))
    assert set(names(result)) == served
    assert served or kept(result)["held"].startswith("default-scheduler seems to be down: the workload shop/")


@pytest.mark.parametrize(
    ("earlier", "later"), [({"until_renewed": True}, {}), ({}, {"expires": NOW + 60})], ids=["preempted", "rolled back"]
)
def test_a_later_failure_does_not_make_a_hold_easier_to_end(earlier, later):
    strict, lenient = hold("workload", **earlier), hold("workload", **later)
    for first, second in ((strict, lenient), (lenient, strict)):
        holds = Holds([first])
        holds.blame(second, [])
        assert list(holds) == [strict]


def stored_after(c, *endings, **given):
    """What the next run reads from the Lease, when a run has moved a pod of shop/web and heard only this of it."""
    move = plan(c, TAINTS, **given).moves[0]
    planner = planner_for(c, TAINTS, **given)
    books = planner.state
    for what in (Happened.STARTED, *endings):
        books.apply(Event(what, move, time=None if what is Happened.UNKNOWN else NOW - 20))
    history = planner.history
    return list(from_annotations(to_annotations(with_unfinished(history.holds, history.unfinished.values()))))


@pytest.mark.parametrize("endings", [[], [Happened.UNKNOWN]], ids=["killed", "cancelled"])
@pytest.mark.parametrize(
    ("node", "change", "also"),
    [
        ("new", lambda web: began(web.pods[0], 20), None),
        ("new", lambda web: (began(web.pods[0], 20), waits(web.pods[1], "CrashLoopBackOff", restarts=1)), None),
        ("new", lambda web: web.pods[0]["metadata"].update(deletionTimestamp=timestamp(NOW)), ["namespace shop"]),
        ("new", lambda web: waits(web.pods[0], "ImagePullBackOff", 20), ["namespace shop", "node new"]),
        ("old", lambda web: waits(web.pods[0], "ImagePullBackOff", 20), ["namespace shop"]),
        ("new", lambda web: waits(web.pods[0], "ContainerCreating", 20), ["node new"]),
        ("new", lambda web: waits(web.pods[0], "CrashLoopBackOff", 20, restarts=1), ["node new"]),
    ],
    ids=["started", "an older pod is down", "never made", "no image", "landed elsewhere", "not created", "crashed"],
)
def test_the_next_run_judges_a_move_whose_end_nobody_saw(c, endings, node, change, also):
    web = c.deployment("web", on={"old": 2}, namespace="shop")
    stored = stored_after(c, *endings)
    web.pods[0]["spec"]["nodeName"] = node
    change(web)

    holds = holds_in_force(snapshot_of(c), stored)

    assert held(holds) == ([] if also is None else [*also, "workload shop/Deployment/web"])
    # The command that lifts each of them works already, and from now on they are holds like any other.
    assert to_annotations(holds).keys() <= to_annotations(stored).keys()
    assert not any(each.unfinished for each in holds)


def test_nothing_is_stored_of_a_move_that_ended_well_or_of_a_surge(c):
    c.deployment("web", on={"old": 2}, namespace="shop")
    assert stored_after(c, Happened.AVAILABLE) == stored_after(c, surge=True) == []


@pytest.mark.parametrize(("age", "proven", "also"), [(3600, [], []), (5, [], ["node new"]), (5, [("node", "new")], [])])
def test_a_crash_is_not_blamed_on_a_node_where_another_pod_has_worked(c, age, proven, also):
    c.deployment("resident", on={"new": 1}, age=age)
    planner = after_failure(c, "CrashLoopBackOff", restarts=1, proven=proven)
    assert held(planner.history.holds) == [*also, "workload shop/Deployment/web"]


def moved_earlier(c, name="web", *, age, restarts, ready_for, **where):
    """Returns the pod's uid."""
    pod = c.deployment(name, on={"new": 1}, **where).pods[0]
    began(pod, age, ready_for)
    pod["status"]["containerStatuses"][0]["restartCount"] = restarts
    return pod["metadata"]["uid"]


@pytest.mark.parametrize(("restarts", "is_held"), [((1, 1, 1), False), ((3, 0, 0), True)])
def test_a_reboot_restarts_every_container_and_is_one_crash(c, restarts, is_held):
    containers = [{"name": name, "image": "example.test/app:1"} for name in ("app", "proxy", "logs")]
    pod = c.deployment("web", on={"new": 1}, spec={"containers": containers}).pods[0]
    began(pod, 20 * 86400, 2400)
    for status, times in zip(pod["status"]["containerStatuses"], restarts, strict=True):
        status["restartCount"] = times

    assert bool(list(holds_in_force(snapshot_of(c), (), {pod["metadata"]["uid"]: 0}))) is is_held


DAYS = 3 * 86400


@pytest.mark.parametrize(
    ("age", "before", "restarts", "ready_for", "is_held", "is_remembered"),
    [
        pytest.param(100, 0, 0, 100, False, True, id="healthy"),
        pytest.param(100, 2, 2, 90, False, True, id="restarted before it was watched"),
        pytest.param(100, 0, 1, 20, True, True, id="crashed soon"),
        pytest.param(900, 0, 1, 820, False, True, id="has recovered"),
        pytest.param(DAYS, 0, 1, 5, False, False, id="one restart days later"),
        pytest.param(DAYS, 0, 3, 5, True, True, id="keeps crashing days later"),
    ],
)
def test_a_pod_that_an_earlier_run_moved_holds_its_workload_once_it_crashes(
    c, age, before, restarts, ready_for, is_held, is_remembered
):
    c.deployment("resident", on={"new": 1})
    moved = {moved_earlier(c, age=age, restarts=restarts, ready_for=ready_for): before, "gone": 0}
    snapshot = snapshot_of(c)
    assert held(holds_in_force(snapshot, moved=moved)) == ["workload default/Deployment/web"] * is_held
    assert len(on_probation(snapshot, moved)) == is_remembered
    assert held(holds_in_force(snapshot)) == []


@pytest.mark.parametrize(("neighbour", "node_is_held"), [(3600, True), (200, False)])
def test_late_crashes_of_two_workloads_hold_their_node_until_a_newer_pod_works_there(c, neighbour, node_is_held):
    c.deployment("resident", on={"new": 1}, age=neighbour)
    moved = {moved_earlier(c, name, namespace=name, age=300, restarts=4, ready_for=5): 0 for name in "ab"}
    assert ("node new" in held(holds_in_force(snapshot_of(c), moved=moved))) == node_is_held


def test_the_newest_moved_pods_are_stored_and_a_list_that_cannot_be_read_is_empty():
    assert moved_from_text(moved_to_text({str(n): n for n in range(600)})) == {str(n): n for n in range(100, 600)}
    assert [moved_from_text(text) for text in (None, "[]", "{", '{"a": null}', '{"a": 1e999}')] == [{}] * 5


def test_a_node_that_runs_other_pods_is_not_blamed_alone(c):
    c.deployment("resident", on={"new": 1})
    assert held(after_failure(c, "ContainerCreating").history.holds)[:2] == ["namespace shop", "node new"]


@pytest.mark.parametrize(
    ("workload", "node", "symptom", "also"),
    [
        ("blog/api", "other", [], []),
        ("blog/api", "new", [], ["node new"]),
        ("shop/api", "other", [], ["namespace shop"]),
        ("shop/api", "new", [], ["namespace shop", "node new"]),
        ("shop/api", "other", ["node"], ["node other"]),
        ("blog/api", "new", ["namespace"], ["namespace blog"]),
        ("shop/web", "new", [], []),
    ],
)
def test_a_second_workload_that_fails_in_the_same_place_points_to_that_place(workload, node, symptom, also):
    holds = Holds([hold("workload")])
    holds.blame(hold("workload", workload, node), symptom)
    assert [name for name in held(holds) if not name.startswith("workload")] == also


@pytest.mark.parametrize(("scope", "served"), [("workload", {"api", "blog"}), ("namespace", {"blog"})])
def test_a_hold_keeps_its_own_pods_and_the_rest_of_the_cluster_is_served(c, scope, served):
    for namespace, name in (("shop", "web"), ("shop", "api"), ("press", "blog")):
        c.deployment(name, on={"old": 2}, namespace=namespace)
    result = plan_with(c, hold(scope))
    assert set(names(result)) == served
    assert kept(result)["held"].endswith("is held, since it failed")


def test_a_pod_that_has_long_been_broken_may_leave_a_held_workload(c):
    c.deployment("web", on={"old": 2}, namespace="shop", unready=1)
    assert [move.pod.ready for move in plan_with(c, hold("workload")).moves] == [False]


def test_pods_are_steered_away_from_a_held_node_and_stay_if_there_is_no_other(c):
    c.deployment("api", on={"old": 2})
    assert "the node new is held" in kept(plan_with(c, hold("node")))["no usable destination"]
    c.node("small", cpu="1")
    result = plan_with(c, hold("node"))
    assert moved(result) == {("api", "old", "small"): 2}
    assert all(move.placement.steered for move in result.moves)


@pytest.mark.parametrize("kind", ["deployment", "daemonset"])
def test_an_old_pod_on_a_held_node_is_not_renewed_in_place(c, kind):
    getattr(c, kind)("api", on={"new": 2})
    aged = policy({"evictDaemonSetPods": True}, PodLifeTime={"maxPodLifeTimeSeconds": 60})
    assert (len(plan_with(c, rules=aged).moves), plan_with(c, hold("node"), rules=aged).moves) == (2, [])


def test_a_pod_that_is_evicted_without_a_destination_is_not_left_to_land_on_a_held_node():
    c = Cluster(NOW)
    c.node("east", zone="east")
    c.node("new", zone="east")
    c.node("west", zone="west", cpu="1")
    c.deployment("filler", on={"west": 1}, cpu="1")
    c.deployment("api", on={"east": 4}, spec=spread("api", ZONE, hard=False))
    rules = policy(
        RemovePodsViolatingTopologySpreadConstraint={"constraints": ["ScheduleAnyway"]},
    )
    assert plan_with(c, rules=rules, require_destination=False).moves
    assert not plan_with(c, hold("node"), rules=rules, require_destination=False).moves


def test_a_replacement_that_turned_unready_later_must_prove_steady_too(c):
    assert {each.steady for each in after_failure(c, "ContainerCreating", what=Happened.RELAPSED).history.holds} == {40}


def lasts(c, stored):
    return bool(held(holds_in_force(snapshot_of(c), [stored])))


@pytest.mark.parametrize("scope", ["workload", "namespace"])
@pytest.mark.parametrize(
    ("change", "still_held"),
    [
        (lambda web: waits(web.pods[0], "ImagePullBackOff"), True),
        (lambda web: began(web.pods[0], 600, ready_for=5), False),
        (lambda web: None, True),
        (lambda web: (began(web.pods[0], 600), web.owner["spec"].update(replicas=3)), True),
        (lambda web: web.owner["spec"].update(replicas=0), False),
    ],
    ids=["still stuck", "started", "only old pods", "one is missing", "scaled to zero"],
)
def test_a_hold_ends_when_the_failed_workload_is_whole_with_a_new_pod(c, scope, change, still_held):
    change(c.deployment("web", on={"old": 2}, namespace="shop"))
    assert lasts(c, hold(scope)) == still_held


def test_a_hold_ends_with_its_workload_or_node_or_at_its_time(c):
    assert [lasts(c, each) for each in (hold("namespace"), hold("node", node="gone"), hold("node"))] == [0, 0, 1]
    assert [lasts(c, hold("node", expires=NOW + left)) for left in (0, 1)] == [False, True]
    c.node("reborn")["metadata"]["creationTimestamp"] = timestamp(NOW - 5)
    assert not lasts(c, hold("node", node="reborn"))


@pytest.mark.parametrize(("ready_for", "still_held"), [(39, True), (40, False)])
def test_after_a_crash_even_a_fresh_pod_must_stay_ready_for_twice_as_long_as_the_failure_took(ready_for, still_held):
    first, later = Cluster(NOW), Cluster(NOW)
    for c in (first, later):
        c.node("old", taints=["retired:NoSchedule"])
        c.node("new")
    first.deployment("resident", on={"new": 1})
    (stored,) = after_failure(first, "CrashLoopBackOff", restarts=1).history.holds
    began(later.deployment("web", on={"old": 2}, namespace="shop").pods[0], ready_for)
    assert lasts(later, replace(stored, since=NOW - 100)) == still_held


@pytest.mark.parametrize(("ages", "still_held"), [([600], True), ([10, 3600], True), ([10, 20], False)])
def test_after_a_preemption_every_pod_of_the_workload_must_be_newer(c, ages, still_held):
    for pod, age in zip(c.deployment("web", on={"old": len(ages)}, namespace="shop").pods, ages, strict=True):
        began(pod, age)
    assert lasts(c, hold("namespace", until_renewed=True)) == still_held


@pytest.mark.parametrize(
    ("kind", "age", "still_held"), [("deployment", 10, False), ("deployment", 601, True), ("daemonset", 10, True)]
)
def test_a_node_is_held_until_an_ordinary_pod_has_started_there(c, kind, age, still_held):
    getattr(c, kind)("other", on={"new": 1}, age=age)
    assert lasts(c, hold("node")) == still_held


@pytest.mark.parametrize(
    ("reason", "ago", "shape", "shown"),
    [
        ("ContainerCreating", 180, {}, ["node new"]),
        ("ContainerCreating", 179, {}, []),
        ("ContainerCreating", 600, {"spec": SECRET}, []),
        ("ImagePullBackOff", 600, {}, []),
        ("CreateContainerConfigError", 600, {}, ["namespace default"]),
        ("CreateContainerConfigError", 600, {"on": {"new": 1}}, []),
    ],
)
def test_a_pod_that_has_been_stuck_for_minutes_shows_a_hold_that_nobody_stored(c, reason, ago, shape, shown):
    waits(c.deployment("web", **{"on": {"new": 1, "old": 1}} | shape).pods[0], reason, ago)
    holds = holds_in_force(snapshot_of(c))
    assert (held(holds), to_annotations(holds)) == (shown, {})


def test_a_stuck_pod_says_nothing_of_a_node_on_which_another_has_started_since(c):
    waits(c.deployment("web", on={"new": 1}).pods[0], "ContainerCreating")
    c.deployment("api", on={"new": 1}, age=60)
    assert held(holds_in_force(snapshot_of(c))) == []


@pytest.mark.parametrize(("bound_for", "shown"), [(5, []), (200, ["node added"])])
def test_the_time_that_a_pod_waited_for_a_new_node_does_not_count(c, bound_for, shown):
    c.node("added")["metadata"]["creationTimestamp"] = timestamp(NOW - 300)
    (pod,) = c.deployment("web", on={"added": 1}).pods
    waits(pod, "ContainerCreating", bound_for)
    pod["metadata"]["creationTimestamp"] = timestamp(NOW - 3600)
    assert held(holds_in_force(snapshot_of(c))) == shown


def test_the_command_that_lifts_a_hold_removes_every_pod_that_shows_it(tmp_path):
    c = Cluster(NOW)
    c.nodes("broken", "sound")
    for namespace in ("shop", "blog"):
        for pod in c.statefulset("db", on={"broken": 2}, namespace=namespace).pods:
            waits(pod, "ContainerCreating")
    c.pod("newest", on="sound", age=0)  # a file is as old as its latest timestamp

    result = deschedule(options(snapshot=str(c.dump(tmp_path / "dump.json"))), check_mode=True)

    (row,) = result["holds"]
    assert [shlex.split(command) for command in row["lift"].split(" && ")] == [
        ["kubectl", "-n", namespace, "delete", "pod", "--ignore-not-found", "db-0", "db-1"]
        for namespace in ("blog", "shop")
    ]
    assert any(
        warning.startswith("The node broken is held") and row["lift"] in warning for warning in result["warnings"]
    )


def test_a_hold_is_stored_as_json_and_read_back():
    holds = [hold("node", steady=40), hold("namespace", node=None, until_renewed=True, expires=NOW)]
    annotations = to_annotations(holds)
    assert list(from_annotations(annotations | {"evenkeel/paused": "true"})) == holds
    assert json.loads(annotations["evenkeel/hold-node-11507a0e2f"]) == {
        "scope": "node",
        "workload": {"namespace": "shop", "kind": "Deployment", "name": "web"},
        "node": "new",
        "reason": "it failed",
        "since": "2030-03-17T17:36:40.000000Z",
        "steadySeconds": 40,
        "untilRenewed": False,
        "expires": None,
        "unfinished": False,
    }


@pytest.mark.parametrize(
    "edit", ["", "[]", "null", {"scope": "zone"}, {"since": "soon"}, {"since": 1e999}, {"workload": "web"}]
)
def test_an_annotation_that_cannot_be_read_counts_as_lifted(edit):
    ((key, text),) = to_annotations([hold("node")]).items()
    assert list(from_annotations({key: edit if isinstance(edit, str) else json.dumps(json.loads(text) | edit)})) == []


def test_the_stored_holds_fit_on_a_lease_and_the_oldest_on_workloads_go_first():
    many = [hold("workload", f"{'n' * 63}/{number:0253d}", "x" * 253, ago=number) for number in range(500)]
    wide = hold("node", ago=9999)
    annotations = to_annotations([*(replace(each, reason="r" * 9999) for each in many), wide])
    assert annotations.keys() == {annotation_of(each) for each in [wide, *many[:99]]}
    assert sum(len(key) + len(text) for key, text in annotations.items()) < 128 * 1024
