"""When nodes may go down with the pods that stay on them. Each refusal stands beside its nearest healthy case."""

from datetime import datetime

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.maintenance.gate import Gate
from plugins.module_utils._engine.maintenance.node_state import BEFORE, DONE, NodeState, Pass
from plugins.module_utils._engine.planning.guards import Guards
from tests.builder import Cluster, timestamp
from tests.lab.operators import Longhorn
from tests.unit.planner_runs import snapshot_of

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
EACH = {"a": 1, "b": 1, "c": 1}


def cluster(**node):
    c = Cluster()
    c.nodes("a", "b", "c", **node)
    c.node("d")
    return c


def gate(c, **guards):
    return Gate(snapshot_of(c), Guards(**guards), lambda pod: True)


def waits(c, *nodes, **guards):
    obstacles = gate(c, **guards).obstacles(nodes)
    assert all(obstacle.passes for obstacle in obstacles)
    return [obstacle.detail for obstacle in obstacles]


def refusals(c, *nodes, **guards):
    return [obstacle.detail for obstacle in gate(c, **guards).obstacles(nodes) if not obstacle.passes]


def test_a_broken_group_keeps_only_the_nodes_that_hold_a_member_at_work():
    c = cluster()
    c.statefulset("redis", on=EACH, unready=1)

    assert waits(c, "b") == ["the StatefulSet default/redis cannot spare redis-1 on b while redis-0 is not available"]
    assert waits(c, "b", allow_downtime=True) == waits(c, "b")
    assert waits(c, "a") == waits(c, "d") == []


def test_a_member_that_is_missing_counts_as_down():
    c = cluster()
    c.statefulset("redis", on={"a": 1, "b": 1}, replicas=3)

    assert waits(c, "b") == ["the StatefulSet default/redis cannot spare redis-1 on b while it lacks 1 pod"]


def test_a_member_counts_once_it_has_been_ready_for_long_enough():
    c = cluster()
    c.static_pod("etcd", on=["a"], age=20)
    c.static_pod("etcd", on=["b", "c"])

    assert waits(c, "b") == ["the static pod kube-system/etcd cannot spare etcd-b on b while etcd-a is not available"]
    assert waits(c, "b", min_ready_seconds=10) == []


def test_a_member_on_a_node_that_is_down_does_not_count_however_ready_it_looks():
    c = Cluster()
    c.node("a", ready=False)
    c.nodes("b", "c")
    c.static_pod("etcd", on=["a", "b", "c"])

    assert "etcd-a is not available" in waits(c, "b")[0]


def test_the_only_pod_of_a_workload_goes_down_only_with_consent():
    c = cluster()
    c.statefulset("db", on={"a": 1})
    c.static_pod("vendor-agent", on=["b"])

    assert refusals(c, "a") == [
        "the StatefulSet default/db cannot spare db-0 on a: it has no other pod; "
        "allow_downtime or allow_downtime_for lets it go down"
    ]
    assert waits(c, "a", allow_downtime=True) == waits(c, "b") == []


def test_the_only_endpoint_of_a_service_goes_down_only_with_consent():
    c = cluster()
    c.statefulset("db", on=EACH).pods[0]["metadata"]["labels"]["role"] = "primary"
    c.service("db-rw", selector={"role": "primary"})

    assert "the Service default/db-rw cannot spare db-0 on a" in refusals(c, "a")[0]
    assert waits(c, "b") == []


def test_a_service_that_is_only_the_address_of_a_pod_holds_up_nothing():
    c = cluster()
    for pod in c.statefulset("kafka", on=EACH).pods:
        name = pod["metadata"]["name"]
        c.service(name, selector={"statefulset.kubernetes.io/pod-name": name})
    c.daemonset("exporter", on={"d": 1})
    service = c.service("exporter")
    assert waits(c, "a") == waits(c, "d") == []

    service["spec"]["type"] = "LoadBalancer"
    assert "the Service default/exporter cannot spare" in refusals(c, "d")[0]


@pytest.mark.parametrize(("min_available", "refused"), [(3, False), (4, True)])
def test_a_budget_says_how_many_members_may_go_together_and_consent_does_not_lift_it(min_available, refused):
    c = cluster()
    c.statefulset("store", on={"a": 2, "b": 2, "c": 1})
    assert refusals(c, "a")
    c.budget("store", min_available=min_available)

    assert bool(gate(c).obstacles(["a"])) is bool(refusals(c, "a", allow_downtime=True)) is refused


@pytest.mark.parametrize(
    "add",
    [
        lambda c: c.job("train", on={"a": 1}),
        lambda c: c.deployment("train", on=EACH, annotations={"karpenter.sh/do-not-disrupt": "true"}),
    ],
)
def test_work_that_stays_is_waited_for(add):
    c = cluster()
    add(c)
    c.daemonset("agent", on={"d": 1}, annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})

    assert "default/train-" in waits(c, "a")[0]
    assert waits(c, "a", allow_downtime=True) == waits(c, "d") == []


@pytest.mark.parametrize(("unready_for", "waited_for"), [(20, True), (600, False)])
def test_a_daemon_that_is_starting_elsewhere_is_waited_for_and_one_that_has_long_been_broken_is_not(
    unready_for, waited_for
):
    c = cluster()
    c.daemonset("agent", on=EACH, unready=1, unready_for=unready_for)

    assert bool(waits(c, "b", "c")) is waited_for


def test_a_daemon_set_behind_a_service_keeps_one_pod():
    c = cluster()
    c.daemonset("ingress", on=EACH, unready=1)
    c.service("ingress")

    assert waits(c, "b") == []
    assert "the Service default/ingress cannot spare" in waits(c, "b", "c")[0]


def test_a_control_plane_node_waits_for_the_others_also_where_etcd_is_no_pod():
    c = Cluster()
    c.node("a", labels=CONTROL_PLANE, ready=False)
    c.nodes("b", "c", labels=CONTROL_PLANE)
    c.node("worker")

    assert waits(c, "b") == ["the control-plane node a is not Ready"]
    assert waits(c, "a") == waits(c, "worker") == []
    assert gate(c).relies_on(["b"]) == {"a", "c"}


def test_a_control_plane_node_waits_for_every_static_pod_of_the_others():
    c = cluster(labels=CONTROL_PLANE)
    c.static_pod("kube-apiserver", on=["a"], unready=1)

    assert waits(c, "b") == ["on the control-plane node a, kube-system/kube-apiserver-a is not available"]


def test_the_only_control_plane_node_may_go_down():
    c = Cluster()
    c.node("a", labels=CONTROL_PLANE)
    for name in ("etcd", "kube-apiserver"):
        c.static_pod(name, on=["a"])
    c.service("etcd", namespace="kube-system")

    assert waits(c, "a") == []


@pytest.mark.parametrize(
    ("node", "add", "batches"),
    [
        ({"labels": CONTROL_PLANE}, lambda c: None, ["ad", "b", "c"]),
        ({}, lambda c: c.static_pod("etcd", on="abc"), ["ad", "b", "c"]),
        ({}, lambda c: c.statefulset("redis", on={"a": 1, "b": 1}), ["acd", "b"]),
        ({}, lambda c: (c.daemonset("ingress", on=EACH), c.service("ingress")), ["abd", "c"]),
        ({}, lambda c: (c.daemonset("agent", on=EACH), c.static_pod("kube-proxy", on="abcd")), ["abc", "d"]),
    ],
)
def test_a_batch_holds_no_more_members_than_their_group_can_spare(node, add, batches):
    c = cluster(**node)
    add(c)

    assert ["".join(batch) for batch in gate(c).batches(list("abcd"), 3)] == batches


def test_a_broken_member_shares_no_batch_and_a_batch_that_has_gained_a_member_is_refused():
    c = cluster()
    c.static_pod("etcd", on="a", unready=1)
    c.static_pod("etcd", on="bc")
    assert gate(c).batches(list("abcd"), 2) == [["a", "d"], ["b"], ["c"]]

    assert "one after the other" in refusals(c, "b", "c", allow_downtime=True)[0]


@pytest.mark.parametrize(("name", "on", "kept"), [("etcd", "bc", True), ("etcd", "abc", False), ("vip", "bc", False)])
def test_etcd_keeps_its_quorum_though_the_pod_of_a_member_is_gone(name, on, kept):
    c = cluster(labels=CONTROL_PLANE)
    c.static_pod(name, on=on)

    assert ["its quorum needs 2 of the 2 that exist" in wait for wait in waits(c, "b")] == [True] * kept
    assert waits(c, "b", allow_downtime=True) == []


@pytest.mark.parametrize(
    ("labels", "add", "kept"),
    [
        ({}, lambda c: c.static_pod("etcd", on="abc"), True),
        (CONTROL_PLANE, lambda c: None, True),
        ({}, lambda c: c.daemonset("agent", on=EACH), False),
    ],
)
def test_a_node_at_which_another_pass_has_stopped_may_be_rebooting(labels, add, kept):
    c = Cluster()
    c.node("a", labels=labels, cordoned=True, annotations={BEFORE: "{}"})
    c.nodes("b", "c", labels=labels)
    add(c)

    assert ["may be rebooting" in wait for wait in waits(c, "b")] == [True] * kept
    assert waits(c, "a") == []


@pytest.mark.parametrize(("unready", "kept"), [(1, True), (0, False)])
def test_a_member_that_may_be_rebooting_and_one_that_is_down_add_up(unready, kept):
    c = Cluster()
    c.node("patched", cordoned=True, annotations={BEFORE: "{}"})
    c.nodes("a", "b", "c", "d")
    c.statefulset("store", on=EACH | {"d": 1, "patched": 1}, unready=unready, parallel=True)
    c.budget("store", min_available=3)
    budget = [wait for wait in waits(c, "b") if "PodDisruptionBudget" in wait]

    assert ["store-0 is not available" in wait and "may be rebooting" in wait for wait in budget] == [True] * kept


@pytest.mark.parametrize(("first", "kept"), [(None, True), ("a", False)])
def test_an_unscheduled_member_behind_a_service_counts_as_down(first, kept):
    c = cluster()
    for index, node in enumerate((first, "b", "c")):
        c.statefulset(f"member-{index}", on={node: 1}, labels={"quorum": "q"})
    c.service("q", selector={"quorum": "q"})

    assert ["while it lacks 1 pod" in wait for wait in waits(c, "b", allow_downtime=True)] == [True] * kept


@pytest.mark.parametrize(("ago", "kept"), [(5, True), (40, False)])
def test_a_member_that_has_restarted_without_turning_unready_must_last_too(ago, kept):
    c = cluster()
    status = c.statefulset("redis", on=EACH).pods[0]["status"]["containerStatuses"][0]
    status["state"]["running"]["startedAt"] = timestamp(snapshot_of(c).now - ago)

    assert bool(waits(c, "b")) is kept


def test_only_the_same_pass_resumes():
    def finished(later, hours):
        nodes = {
            "a": NodeState({"annotations": {DONE: Pass("", "abc123").mark(now=0)}}),
            "b": NodeState({"annotations": {DONE: Pass("", "abc123").mark(now=20 * 3600)}}),
            "c": NodeState({"annotations": {DONE: Pass("ticket-7", "abc123").mark(now=0)}}),
            "d": NodeState({}),
        }
        return later.finished(nodes, now=hours * 3600)

    assert finished(Pass("", "abc123"), hours=30) == {"a", "b"}
    assert finished(Pass("", "abc123"), hours=50) == finished(Pass("", "def456"), hours=21) == set()
    assert finished(Pass("ticket-7", "def456"), hours=5000) == {"c"}


@pytest.mark.parametrize("text", ["", "[]", '{"bootID": "x"}', '{"awaited": [[1]]}'])
def test_a_record_that_was_edited_is_refused_with_its_cure(text):
    with pytest.raises(InputError, match=f"kubectl annotate node a {BEFORE}-"):
        _ = NodeState({"name": "a", "annotations": {BEFORE: text}}).before


def team(annotations, make="statefulset"):
    """It is noon on a Monday."""
    c = Cluster(datetime.fromisoformat("2030-01-07T12:00Z").timestamp())
    c.nodes("a", "b", "c", "d")
    c.namespace("default")["metadata"]["annotations"] = annotations
    getattr(c, make)("db", on={"a": 1, "b": 1})
    return c


def test_a_pod_that_its_team_excludes_stays_up_unless_it_is_named_or_is_an_agent():
    c = team({"evenkeel/exclude": "true"})

    assert "db-0 stays on a, and the namespace default is annotated" in refusals(c, "a", allow_downtime=True)[0]
    assert gate(c).lacking_consent(["a"]) == {"default/StatefulSet/db"}
    assert refusals(c, "a", allow_downtime_for=frozenset({"default"})) == []
    assert refusals(team({"evenkeel/exclude": "true"}, "daemonset"), "a") == []


@pytest.mark.parametrize(("hours", "passes"), [("11:00-13:00", []), ("12:05-13:00", [True]), ("22:00-23:00", [False])])
def test_a_teams_window_is_waited_for_if_it_opens_in_time(hours, passes):
    judge = Gate(snapshot_of(team({"evenkeel/window": f"{hours} UTC"})), Guards(), lambda pod: True, 600)

    assert [obstacle.passes for obstacle in judge.obstacles(["a"])] == passes
    assert judge.queue(["a", "d"], [], 1) == ([["d"], ["a"]] if passes else [["a"], ["d"]])


def test_a_teams_own_consent_does_not_lift_its_mark():
    c = cluster()
    marks = {"evenkeel/allow-downtime": "true", "karpenter.sh/do-not-disrupt": "true"}
    c.statefulset("db", on={"a": 1}, annotations=marks)

    assert (len(waits(c, "a")), waits(c, "a", allow_downtime=True)) == (1, [])


def test_a_job_puts_its_node_last_unless_that_is_begun_and_an_operator_does_not():
    c = cluster()
    c.job("backup", on={"a": 1})
    Longhorn(c, "abcd")

    assert gate(c).queue(list("abd"), [], 3) == [["b", "d"], ["a"]]
    assert gate(c).queue(list("dab"), ["a"], 3) == [["a"], ["d", "b"]]
    assert gate(c, allow_downtime=True).queue(list("abd"), [], 3) == [["a", "b", "d"]]
