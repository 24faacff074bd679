"""No outage, with or without a budget."""

from collections import Counter

import pytest

from tests.builder import Cluster, tolerate
from tests.policies import TAINTS, policy
from tests.unit.planner_runs import kept, plan


@pytest.fixture
def c():
    cluster = Cluster()
    cluster.node("old", cpu="64", taints=["retired:NoSchedule"])
    cluster.node("new", cpu="64")
    return cluster


def widths(result):
    return list(Counter(move.wave for move in result.moves).values())


@pytest.mark.parametrize(("replicas", "width"), [(3, 1), (19, 1), (21, 2), (51, 5)])
def test_one_pod_of_a_workload_is_in_flight_at_a_time_or_a_tenth(c, replicas, width):
    c.deployment("web", on={"old": replicas})
    assert widths(plan(c, TAINTS)) == [1, *[width] * ((replicas - 1) // width)]


def test_an_ordered_stateful_set_goes_one_by_one_however_large(c):
    c.statefulset("db", on={"old": 30})
    assert widths(plan(c, TAINTS)) == [1] * 30


@pytest.mark.parametrize("shape", [{"on": {"new": 1, "old": 2}, "unready": 1}, {"on": {"old": 2}, "replicas": 3}])
def test_an_unready_or_missing_replica_counts_as_in_flight(c, shape):
    c.deployment("web", **shape)
    result = plan(c, TAINTS)
    assert (result.moves, kept(result)) == (
        [],
        {"replicas unavailable": "1 of the 3 pods of Deployment/web are not available"},
    )


def test_an_unready_pod_costs_nothing_even_as_a_single_replica(c):
    c.deployment("web", on={"old": 1}, unready=1)
    assert [move.downtime for move in plan(c, TAINTS).moves] == [False]


@pytest.mark.parametrize(("kind", "reason"), [("deployment", "single replica"), ("job", "running Job")])
def test_downtime_needs_consent_and_is_marked(c, kind, reason):
    getattr(c, kind)("only", on={"old": 1})
    assert list(kept(plan(c, TAINTS))) == [reason]
    assert [move.downtime for move in plan(c, TAINTS, allow_downtime=True).moves] == [True]


def test_a_job_is_not_evicted_into_failure(c):
    c.job("batch", on={"old": 3}).owner["spec"]["backoffLimit"] = 1
    result = plan(c, TAINTS, allow_downtime=True)
    assert len(result.moves) == 1
    assert "no retry left" in kept(result)["running Job"]


def second_replica_set(c, web):
    newer = c.replicaset("web-newer", on={"new": 1}).owner
    newer["metadata"]["ownerReferences"] = web.replica_set["metadata"]["ownerReferences"]


def new_image(c, web):
    web.template["spec"]["containers"][0]["image"] = "example.test/app:2"


def unseen_edit(c, web):
    web.owner["metadata"]["generation"] = 2


def scaled_down(c, web):
    web.owner["spec"]["replicas"] = 2


@pytest.mark.parametrize("change", [second_replica_set, new_image, unseen_edit, scaled_down])
def test_a_workload_that_is_changing_is_left_alone(c, change):
    change(c, c.deployment("web", on={"old": 3}))
    result = plan(c, TAINTS)
    assert (result.moves, list(kept(result))) == ([], ["rollout"])


def test_a_stateful_pod_that_would_come_back_at_another_revision_stays(c):
    c.statefulset("db", on={"old": 3}).owner["status"]["updateRevision"] = "db-newer"
    assert list(kept(plan(c, TAINTS))) == ["rollout"]


def test_a_pod_whose_owner_is_gone_stays(c):
    c.replicaset("web", on={"old": 2}).owner["metadata"]["uid"] = "a-namesake"
    assert kept(plan(c, TAINTS)) == {"no owner": "its ReplicaSet no longer exists"}


def test_a_budget_is_spent_across_the_workloads_that_it_covers(c):
    for name in ("web", "api", "shop"):
        c.deployment(name, on={"old": 2}, labels={"team": "x"})
    c.budget("team", max_unavailable=2, selector={"team": "x"})
    result = plan(c, TAINTS)
    assert (len(result.moves), max(widths(result))) == (6, 2)


def test_two_budgets_keep_a_pod(c):
    c.deployment("web", on={"old": 2})
    c.budget("web", max_unavailable=1)
    c.budget("all", max_unavailable=1, selector={"matchLabels": {}})
    assert "all and web" in kept(plan(c, TAINTS))["disruption budget"]


def test_a_replica_on_a_node_that_is_down_does_not_count_although_it_still_says_ready(c):
    c.node("dead", ready=False)
    c.deployment("web", on={"old": 1, "dead": 1})
    assert list(kept(plan(c, TAINTS))) == ["replicas unavailable", "node not Ready"]


@pytest.mark.parametrize(
    ("owner", "reason"),
    [({"kind": "ConfigMap", "controller": False}, "no owner"), ({"kind": "Workflow"}, "running Job")],
)
def test_a_pod_that_nothing_would_start_again_stays(c, owner, reason):
    for pod in c.replicaset("step", on={"old": 2}, spec={"restartPolicy": "Never"}).pods:
        pod["metadata"]["ownerReferences"][0] |= owner
    result = plan(c, TAINTS)
    assert (result.moves, list(kept(result))) == ([], [reason])


def test_a_terminating_pod_of_an_unknown_owner_counts_as_down(c):
    pods = c.replicaset("kafka", on={"old": 3}).pods
    for pod in pods:
        pod["metadata"]["ownerReferences"][0]["kind"] = "StrimziPodSet"
    pods[0]["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    assert list(kept(plan(c, TAINTS))) == ["replicas unavailable"]


@pytest.mark.parametrize(
    ("status", "reason"),
    [({"updatedNumberScheduled": 0}, "rollout"), ({"desiredNumberScheduled": 3}, "replicas unavailable")],
)
def test_a_daemon_set_that_is_changing_or_short_is_left_alone(c, status, reason):
    c.daemonset("agent", on={"old": 1, "new": 1}, spec=tolerate("retired")).owner["status"] |= status
    result = plan(c, policy({"evictDaemonSetPods": True}, PodLifeTime={"maxPodLifeTimeSeconds": 1}))
    assert (result.moves, list(kept(result))) == ([], [reason])


def test_a_pod_whose_priority_class_is_gone_stays(c):
    c.deployment("web", on={"old": 2}, spec={"priorityClassName": "deleted"})
    assert "PriorityClass deleted no longer exists" in kept(plan(c, TAINTS))["no successor"]
