"""A drain that cannot finish takes down no pod that had to wait, and none counts as moved that is not back."""

from tests.builder import Cluster, owned
from tests.clock import HurriedClock
from tests.integration.draining import run_drain
from tests.lab.operators import Runners, operate


def with_a_database():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.statefulset("db", on=dict.fromkeys("abc", 1), claim="data", local=True)
    return c


def reasons(result):
    return {row["pod"].partition("-")[0]: row["reason"] for row in result["blockers"]}


def test_no_pod_stops_after_a_surge_was_rolled_back(lab):
    c = with_a_database()
    c.deployment("web", on={"a": 1})
    lab.load(c)
    lab.kubelet.never_ready.add("web")

    result = run_drain(lab, "a", node_returns=True, ready_timeout=2)

    assert reasons(result) == {"web": "rolled back", "db": "run would stop"}
    assert lab.placement()["a"] == {"web": 1, "db": 1}


def test_no_pod_stops_after_a_job_has_outlasted_the_timeout(lab):
    c, clock = with_a_database(), HurriedClock()
    c.job("report", on={"a": 1})
    lab.load(c)

    result = run_drain(
        lab, "a", node_returns=True, clock=clock, progress=lambda line: "waits" in line and clock.sleep(1800)
    )

    assert (result["summary"]["stopped"], reasons(result)) == (
        "timeout",
        {"report": "running Job", "db": "run would stop"},
    )
    assert lab.placement()["a"] == {"report": 1, "db": 1}


def test_a_pod_that_is_handed_over_is_not_stood_in_for_by_another_apps(lab):
    c = Cluster()
    c.nodes("a", "b")
    for name, node in (("wiki", "a"), ("shop", "b")):
        owned(c.statefulset(name, on={node: 1}).owner, "example.test/v1", "App", name)
        owned(c.budget(name, max_unavailable=1), "example.test/v1", "App", name)
    lab.load(c)
    lab.kubelet.never_ready.add("wiki")

    result = run_drain(lab, "a", ready_timeout=2, allow_downtime_for=["default/StatefulSet/wiki"])

    assert [(move["method"], move["outcome"]) for move in result["moves"]] == [("hand_over", "not_ready")]
    assert result["failed"]


def test_neither_an_idle_runner_nor_a_pod_that_cannot_start_is_waited_for(lab):
    c = Cluster()
    c.nodes("a", "b")
    runners = Runners(c, "a", idle="a", delay=1)
    [pod] = c.deployment("typo", on={"a": 1}, unready=1, age=20).pods
    waiting = {"name": "app", "image": "x", "imageID": "", "ready": False, "restartCount": 0}
    pod["status"] |= {
        "phase": "Pending",
        "containerStatuses": [waiting | {"state": {"waiting": {"reason": "ImagePullBackOff"}}}],
    }
    with operate(lab, c, runners) as running:
        lab.kubelet.fail_starts("ImagePullBackOff", workload="typo")

        result = run_drain(lab, "a", delete={"delete_emptydir_data": True}, timeout=60)

        assert not result["failed"], result["msg"]
        assert lab.placement()["a"] == {}
    assert running.harm == []
    assert "after 300s" not in str(result["warnings"])
