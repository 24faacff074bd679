"""PodLifeTime, RemovePodsHavingTooManyRestarts and RemoveFailedPods."""

import pytest

from tests.builder import Cluster, timestamp
from tests.policies import policy
from tests.unit.planner_runs import kept, plan, why_not

CRASHING = {"name": "app", "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
KILLED = {"name": "app", "restartCount": 0, "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}
FAILED = {"phase": "Failed", "containerStatuses": [KILLED]}


def evicts(status, age=7200, **strategy):
    c = Cluster()
    c.node("a")
    first = c.deployment("web", on={"a": 2}, age=1).pods[0]
    first["metadata"]["creationTimestamp"] = timestamp(c.now - age)
    first["status"] |= status
    return [move.pod.name for move in plan(c, policy(**strategy)).moves] == [first["metadata"]["name"]]


@pytest.mark.parametrize(
    ("status", "arguments", "expected"),
    [
        ({}, {"maxPodLifeTimeSeconds": 7199}, True),
        ({}, {"maxPodLifeTimeSeconds": 7200}, False),
        ({}, {"maxPodLifeTimeSeconds": 60, "states": ["Pending"]}, False),
        ({}, {"maxPodLifeTimeSeconds": 60, "ownerKinds": {"exclude": ["ReplicaSet"]}}, False),
        ({}, {"maxPodLifeTimeSeconds": 60, "ownerKinds": {"include": ["ReplicaSet"]}}, True),
        ({"containerStatuses": [CRASHING]}, {"states": ["CrashLoopBackOff"]}, True),
        ({"initContainerStatuses": [CRASHING]}, {"states": ["CrashLoopBackOff"]}, False),
        (
            {"initContainerStatuses": [CRASHING]},
            {"states": ["CrashLoopBackOff"], "includingInitContainers": True},
            True,
        ),
        (
            {"ephemeralContainerStatuses": [KILLED]},
            {"states": ["OOMKilled"], "includingEphemeralContainers": True},
            True,
        ),
        (FAILED, {"exitCodes": [137]}, True),
        (FAILED, {"exitCodes": [1]}, False),
        (
            {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}]},
            {"conditions": [{"type": "Ready", "status": "False", "minTimeSinceLastTransitionSeconds": 60}]},
            True,
        ),
        ({}, {"conditions": [{"type": "Ready", "minTimeSinceLastTransitionSeconds": 60}]}, False),
    ],
)
def test_pod_life_time(status, arguments, expected):
    assert evicts(status, PodLifeTime=arguments) == expected


@pytest.mark.parametrize(
    ("status", "arguments", "expected"),
    [
        ({"containerStatuses": [CRASHING]}, {"podRestartThreshold": 5}, True),
        ({"containerStatuses": [CRASHING]}, {"podRestartThreshold": 6}, False),
        (
            {"containerStatuses": [CRASHING], "initContainerStatuses": [CRASHING]},
            {"podRestartThreshold": 10, "includingInitContainers": True},
            True,
        ),
        (
            {"containerStatuses": [CRASHING | {"state": {"running": {}}}]},
            {"podRestartThreshold": 5, "states": ["CrashLoopBackOff"]},
            False,
        ),
    ],
)
def test_too_many_restarts(status, arguments, expected):
    assert evicts(status, RemovePodsHavingTooManyRestarts=arguments) == expected


@pytest.mark.parametrize(
    ("age", "arguments", "expected"),
    [
        (3600, {}, True),
        (3599, {}, False),
        (5, {"minPodLifetimeSeconds": 0}, True),
        (3600, {"reasons": ["OOMKilled"], "exitCodes": [137]}, True),
        (3600, {"reasons": ["OOMKilled"], "exitCodes": [1]}, False),
        (3600, {"excludeOwnerKinds": ["ReplicaSet"]}, False),
    ],
)
def test_failed_pods(age, arguments, expected):
    assert evicts(FAILED, age, RemoveFailedPods=arguments) == expected


def test_a_failed_pod_without_an_owner_goes_only_if_the_evictor_allows():
    c = Cluster()
    c.node("a")
    c.pod("bare", on="a")["status"] = FAILED
    assert "does not lift FailedBarePods" in why_not(plan(c, policy(RemoveFailedPods={})))
    assert len(plan(c, policy({"evictFailedBarePods": True}, RemoveFailedPods={})).moves) == 1


def test_a_pod_may_renew_in_its_own_room_unless_a_waiting_pod_would_take_that():
    c = Cluster()
    c.node("a", cpu="2")
    c.deployment("web", on={"a": 2}, cpu="1")
    old = policy(PodLifeTime={"maxPodLifeTimeSeconds": 60})
    assert [move.placement.node for move in plan(c, old).moves] == ["a", "a"]
    c.pod("waiting", cpu="1")
    assert "a pending pod would take the room first" in why_not(plan(c, old))


STUCK = policy(PodLifeTime={"maxPodLifeTimeSeconds": 600, "states": ["Pending"]})


@pytest.mark.parametrize(
    ("node", "reason", "detail"),
    [
        ("down", "node not Ready", "its node down is not Ready"),
        ("gone", "node not Ready", "its node gone no longer exists"),
        ("fargate", "out of scope", "its node fargate is virtual"),
        (None, "no node", "it has not been scheduled"),
    ],
)
def test_a_pod_that_matches_is_reported_wherever_it_is(node, reason, detail):
    c = Cluster()
    c.node("a", cpu="1")
    c.node("down", ready=False)
    c.node("fargate", labels={"eks.amazonaws.com/compute-type": "fargate"}, cordoned=True)
    c.deployment("web", on={node: 1, "a": 1}, cpu="1").pods[0]["status"] = {"phase": "Pending"}
    result = plan(c, STUCK)
    assert (result.moves, result.idle) == ([], {})
    assert kept(result)[reason].startswith(detail)


@pytest.mark.parametrize("age", [3600, 60])
def test_an_unscheduled_pod_that_a_node_has_room_for_matches_the_state_pending(age):
    c = Cluster()
    c.node("a")
    c.deployment("web", on={None: 1}, age=age)
    result = plan(c, STUCK)
    assert why_not(result) == (
        "it has not been scheduled although a has room, and a new pod would be no better off"
        if age > 600
        else "no pod matches by age and state"
    )
    assert [(left.node, left.pod.phase) for left in result.unresolved] == [(None, "Pending")] * (age > 600)


def test_a_run_that_stops_early_still_reports_every_pod_that_matches():
    c = Cluster()
    c.node("a")
    c.node("down", ready=False)
    c.deployment("web", on={"a": 2}, age=9000)
    c.deployment("stranded", on={"down": 1})
    c.daemonset("agent", on={"a": 1})
    c.deployment("late", on={"a": 2})
    result = plan(c, policy(PodLifeTime={"maxPodLifeTimeSeconds": 600}), max_evictions=0)
    assert result.stopped == "limit"
    assert len({item.pod.uid for item in (*result.kept.values(), *result.unresolved)}) == 6
    assert {"DaemonSet pod", "node not Ready"} <= kept(result).keys()
