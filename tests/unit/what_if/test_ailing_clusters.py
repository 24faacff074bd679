"""Answers about clusters whose pods are missing, stuck or on a node that is down."""

import pytest

from plugins.module_utils._engine.what_if import queue
from plugins.module_utils._engine.what_if.arrivals import ordinal
from tests.builder import Cluster, timestamp
from tests.unit.planner_runs import drained
from tests.unit.simulating import ask, counts, needed, removable


def terminate(c, pod, ago):
    pod["metadata"].update(deletionTimestamp=timestamp(c.now - ago), finalizers=["example.test/hold"])


def zones(down=""):
    c = Cluster()
    for name in "abc":
        c.node(name, zone=name, ready=name not in down)
    return c


def fatal(c, **question):
    return {loss["name"] for loss in ask(c, tolerate=["zone"], **question)["losses"] if not loss["survives"]}


AILMENTS = {
    "missing": lambda c, pod: c.remove(pod),
    "stuck": lambda c, pod: terminate(c, pod, 86400),
}


@pytest.mark.parametrize("ailment", AILMENTS)
def test_a_replica_that_does_not_run_today_is_no_survivor(ailment):
    c = zones()
    db = c.statefulset("db", on={"a": 1, "b": 1}, claim="data", parallel=True)
    assert (fatal(c), ask(c, remove_nodes=["a"])["outages"]) == (set(), [])

    AILMENTS[ailment](c, db.pods[1])

    assert fatal(c) == {"a"}
    assert [outage["recovers"] for outage in ask(c, remove_nodes=["a"])["outages"]] == [False]
    assert "The missing replicas of default/db do not count" in " ".join(ask(c, tolerate=["zone"])["caveats"])


@pytest.mark.parametrize("ailment", AILMENTS)
def test_nor_does_it_make_up_a_quorum(ailment):
    c = zones()
    kafka = c.statefulset("kafka", on=dict.fromkeys("abc", 1), claim="data", parallel=True)
    c.budget("kafka", min_available=2)
    AILMENTS[ailment](c, kafka.pods[2])
    assert fatal(c) == {"a", "b"}


def test_a_single_replica_that_is_restarting_still_depends_on_its_zone():
    c = zones()
    terminate(c, c.statefulset("db", on={"a": 1}, claim="data").pods[0], -20)
    terminate(c, c.statefulset("cache", on={"b": 1}).pods[0], -20)
    assert fatal(c) == {"a"}


@pytest.mark.parametrize(("cpu", "fits"), [("1", True), ("3", False)])
def test_the_pods_of_a_node_that_is_down_need_room_elsewhere(cpu, fits):
    c = zones(down="c")
    c.deployment("web", on=dict.fromkeys("abc", 1), cpu=cpu)
    assert counts(ask(c), "fits") == (fits,)


@pytest.mark.parametrize(("cpu", "lost"), [("1", set()), ("3", {"a", "b"})])
def test_they_take_the_room_that_a_further_loss_would_need(cpu, lost):
    c = zones(down="c")
    c.deployment("web", on={"a": 1, "c": 1}, cpu=cpu)
    assert fatal(c) == lost


@pytest.mark.parametrize("evicted", [False, True])
def test_a_statefulset_has_no_replica_on_a_node_that_is_down(evicted):
    c = zones(down="b")
    db = c.statefulset("db", on={"a": 1, "b": 1}, claim="data", parallel=True)
    if evicted:
        terminate(c, db.pods[1], 600)
    assert (counts(ask(c), "fits", "not_created"), fatal(c)) == ((False, 1), {"a"})


def only_a_could_go():
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b")
    return c


def assert_as_the_drain_has_it(c, can_go):
    assert (removable(ask(c, shrink=True)), not drained(c, "a").blockers) == (["a"] * can_go, can_go)


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
@pytest.mark.parametrize(("ago", "can_go"), [(-20, True), (86400, False)])
def test_a_pod_that_is_stuck_terminating_keeps_its_node(phase, ago, can_go):
    c = only_a_could_go()
    pod = c.pod("old", on="a")
    pod["status"]["phase"] = phase
    terminate(c, pod, ago)
    assert_as_the_drain_has_it(c, can_go)


@pytest.mark.parametrize("ailment", AILMENTS)
def test_a_workload_that_lacks_a_replica_cannot_spare_another(ailment):
    c = only_a_could_go()
    db = c.statefulset("db", on={"a": 1, "b": 1}, parallel=True)
    assert_as_the_drain_has_it(c, can_go=True)

    AILMENTS[ailment](c, db.pods[1])

    assert_as_the_drain_has_it(c, can_go=False)
    assert "replicas unavailable" in needed(ask(c, shrink=True))["a"]


@pytest.mark.parametrize("replicas", [50, 200])
def test_the_work_for_an_ordered_statefulset_grows_only_with_its_pods(replicas, monkeypatch):
    looks = []
    monkeypatch.setattr(queue, "ordinal", lambda pod: looks.append(pod) or ordinal(pod))
    orders = []
    work_through = queue.Queue.work_through
    monkeypatch.setattr(queue.Queue, "work_through", lambda *given: orders.append(1) or work_through(*given))
    c = Cluster()
    c.nodes("a", "b")
    c.statefulset("db", on={"a": 1}, cpu="200m", memory="1Mi")

    result = ask(c, scale={"db": replicas})

    assert counts(result, "unschedulable", "not_created") == (1, replicas - 41)
    assert len(looks) < 12 * replicas * len(orders)
