"""The bounds of a real run, and the traces that it leaves."""

import json
import re

import pytest

from plugins.module_utils._engine.errors import InputError
from tests.builder import Cluster
from tests.clock import HurriedClock
from tests.integration.faults import DRAIN, EVICTION, attempt, finish_the_job, hot_cluster, load, taints
from tests.integration.rebalancing import reasons, run
from tests.policies import TAINTS, policy


def test_with_max_evictions_0_a_run_only_removes_what_a_killed_run_left(lab):
    c = hot_cluster()
    c.node("left", taints=["theirs:NoSchedule", "evenkeel/steer:PreferNoSchedule"])
    load(lab, c)

    planned = run(lab, DRAIN, check=True, max_evictions=0)
    done = attempt(lab, max_evictions=0)

    assert (planned["changed"], done.result["changed"], done.outcomes) == (True, True, [])
    assert "Removed the taint that an earlier run left on 1 node" in done.msg
    assert (done.seen.steered, taints(lab, "left")) == ({"left"}, ["theirs"])
    assert not run(lab, DRAIN, max_evictions=0)["changed"]


def test_the_limits_on_evictions_hold_and_each_move_leaves_an_event(lab):
    load(lab)

    done = attempt(lab, max_evictions=3, max_in_flight=1)

    assert (done.stopped, [move["wave"] for move in done.result["moves"]]) == ("limit", [1, 2, 3])
    events = lab.list("/api/v1/events?labelSelector=app.kubernetes.io/managed-by=evenkeel")
    on_pods = {event["involvedObject"]["uid"] for event in events if event["involvedObject"]["kind"] == "Pod"}
    assert on_pods == {pod.uid for pod in done.seen.evicted}
    for move in done.result["moves"]:
        (event,) = (event for event in events if event["involvedObject"]["name"] == move["pod"])
        assert (event["reason"], event["type"]) == ("LowNodeUtilization", "Normal")
        assert event["message"].startswith("Evicted from hot for idle")
        assert event["message"].endswith(f"moved, {move['replacement']} on idle.")
        assert f"Pod {move['pod']}: Evicted from hot for idle" in lab.kubectl("describe", move["workload"])


def test_after_the_timeout_the_moves_in_flight_end_and_no_other_starts(lab):
    proxy, clock = load(lab, hot_cluster("web")), HurriedClock()
    proxy.on(*EVICTION).after(lambda call: clock.sleep(601))

    done = attempt(lab, proxy, timeout=600, clock=clock)

    assert (done.stopped, done.result["failed"], done.outcomes) == ("timeout", False, ["moved"])
    finish_the_job(lab)


def test_a_slow_pod_holds_up_no_other_move_and_the_run_tells_what_it_is_doing(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    for name in ("a", "b-slow", "c", "d"):
        c.deployment(name, on={"old": 1, "new": 1})
    load(lab, c)
    lab.kubelet.never_ready.add("b-slow")
    clock = HurriedClock()

    class Lines(list):
        def append(self, line):
            super().append(re.sub(r"[\d.]+s\b", "Ns", line))
            if "3 ended" in line:
                clock.sleep(16)
            elif line.startswith("Waiting for Deployment/b-slow") and len(self) > 7:
                lab.kubelet.never_ready.clear()

    done = attempt(lab, policy=TAINTS, max_in_flight=2, clock=clock, lines=(lines := Lines()))

    assert [move["wave"] for move in done.result["moves"]] == [1, 2, 2, 3]
    assert lines[0] == "Move 1 started: Deployment/a in default, from old to new."
    assert lines[-3:] == [
        "Move 4 ended: Deployment/d in default moved from old to new after Ns (3 ended, 1 in flight).",
        "Waiting for Deployment/b-slow in default to start on new (Ns).",
        "Move 2 ended: Deployment/b-slow in default moved from old to new after Ns (4 ended, 0 in flight).",
    ]


def test_a_run_stops_when_nodes_fail_under_it_and_the_next_does_not_start(lab):
    c = hot_cluster("web")
    c.nodes("x", "y", taints=["reserved:NoSchedule"])
    proxy = load(lab, c)

    def fail_nodes(call):
        for name in ("x", "y"):
            lab.patch(
                f"/api/v1/nodes/{name}/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
            )

    proxy.on(*EVICTION).after(fail_nodes)

    done, again = attempt(lab, proxy), attempt(lab)

    assert (done.stopped, done.outcomes) == ("unhealthy", ["moved"])
    assert (again.stopped, again.outcomes, again.seen.steered) == ("unhealthy", [], set())
    assert "2 of the 4 nodes are not Ready" in again.msg


def test_on_another_cluster_than_expected_nothing_is_written(lab):
    load(lab, hot_cluster("web"))
    uid = lab.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]

    with lab.witness() as seen, pytest.raises(InputError, match=f"its uid is {uid}"):
        run(lab, DRAIN, expect_cluster="0000")

    assert not seen.writes
    assert attempt(lab, expect_cluster=uid, max_evictions=1).outcomes == ["moved"]


def add_descheduler(c, kind, arguments):
    data = {"policy.yaml": json.dumps(policy(RemovePodsViolatingNodeTaints=arguments))}
    metadata = {"name": "descheduler", "namespace": "default"}
    if arguments is not None:
        c.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": dict(metadata), "data": data})
    spec = {
        "containers": [{"name": "descheduler", "image": "example.test/descheduler:v0.34.0"}],
        "volumes": [{"name": "policy", "configMap": {"name": "descheduler"}}],
    }
    if kind == "Deployment":
        c.deployment("descheduler", on={"idle": 1}, spec=spec)
    else:
        job = {"spec": {"template": {"spec": spec | {"restartPolicy": "Never"}}}}
        cron = {"schedule": "0 * * * *", "jobTemplate": job}
        c.add({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": cron})
    return c


@pytest.mark.parametrize(
    ("kind", "arguments", "why"),
    [
        ("Deployment", {"includePreferNoSchedule": True}, "would act on our taint"),
        ("CronJob", {"includePreferNoSchedule": True}, "would act on our taint"),
        ("Deployment", None, "has a policy that we cannot read"),
    ],
)
def test_we_do_not_steer_beside_a_descheduler_that_may_act_on_it(lab, kind, arguments, why):
    load(lab, add_descheduler(hot_cluster("web"), kind, arguments))

    done = attempt(lab)

    assert (done.outcomes, done.seen.steered) == ([], set())
    assert f"Steering is off: {kind}/descheduler in default {why}" in done.warnings
    assert why in reasons(done.result)


def test_we_steer_beside_a_descheduler_that_excludes_our_taint(lab):
    arguments = {"includePreferNoSchedule": True, "excludedTaints": ["evenkeel/steer"]}
    load(lab, add_descheduler(hot_cluster("web"), "Deployment", arguments))

    done = attempt(lab, max_evictions=1)

    assert (done.outcomes, done.seen.steered) == (["moved"], {"hot"})
    assert "A descheduler is active" in done.warnings
