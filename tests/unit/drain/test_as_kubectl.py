"""What kubectl drain empties without harm, we do too. Each case stands beside the nearest one that must be refused."""

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.rules.reasons import Reason
from tests.builder import spread, timestamp
from tests.integration.draining import run_drain
from tests.lab.operators import KruiseDaemonSet
from tests.unit.methods.drains import RULES, blockers, cluster, drain, ways

EACH = dict.fromkeys("abc", 1)


@pytest.fixture
def check(tmp_path):
    class Nowhere:
        kubeconfig = ""

    def run(c, **options):
        return run_drain(Nowhere, "a", check=True, delete=RULES, snapshot=str(c.dump(tmp_path / "c.json")), **options)

    return run


def waits(pod, reason, restarts=0):
    status = {"name": "app", "restartCount": restarts, "state": {"waiting": {"reason": reason}}}
    pod["status"] |= {"phase": "Running" if restarts else "Pending", "containerStatuses": [status]}


@pytest.mark.parametrize(("policy", "expected"), [("Honor", []), ("Ignore", ["no usable destination"])])
def test_a_spread_that_honors_taints_leaves_out_the_cordoned_node(policy, expected):
    c = cluster("")
    for name in "abc":
        c.node(name, zone=name)
    c.deployment("web", on=EACH, spec=spread("web", nodeTaintsPolicy=policy))
    assert blockers(c) == expected


def test_a_daemon_set_of_another_api_group_is_a_daemon_set():
    KruiseDaemonSet(c := cluster(), "abc")
    assert (ways(c), blockers(c, rules={})) == ([], ["DaemonSet"])


@pytest.mark.parametrize(
    ("priority", "service", "displaced"), [(-10, False, True), (-10, True, False), (0, False, False)]
)
def test_only_placeholders_are_displaced(priority, service, displaced):
    c = cluster("ab")
    c.deployment("web", on={"a": 1}, cpu="2", priority=5)
    c.deployment("spare", on={"b": 1}, cpu="3", priority=priority)
    if service:
        c.service("spare")
    result = drain(c)
    assert [len(move.placement.displaced) for move in result.plan.moves] == [1] * displaced
    assert bool(result.blockers) != displaced


def test_a_placeholder_on_the_node_needs_no_other_place():
    c = cluster("a")
    c.deployment("spare", on={"a": 2}, priority=-10)
    assert ways(c) == [("spare", "evict")] * 2
    c.node("b")
    assert ways(c) == [("spare", "surge")] * 2


def parked(strategy):
    c = cluster()
    owner = c.statefulset("keys", on=EACH).owner
    owner["spec"]["updateStrategy"], owner["status"]["updateRevision"] = strategy, "keys-next"
    owner["spec"]["template"]["spec"]["containers"][0]["image"] = "example.test/app:2"
    return c


def test_an_update_by_hand_is_set_off_only_with_consent():
    c = parked({"type": "OnDelete"})
    [blocker] = drain(c).blockers
    assert "would come back at another revision" in blocker.refusal.detail
    assert ways(c, allow_downtime=True) == [("keys", "evict!")]


@pytest.mark.parametrize(("partition", "expected"), [(3, []), (1, ["rollout"])])
def test_a_pod_below_the_partition_comes_back_as_it_was_once_the_rest_are_updated(partition, expected):
    assert blockers(parked({"type": "RollingUpdate", "rollingUpdate": {"partition": partition}})) == expected


def test_a_replica_that_has_long_been_sick_holds_up_no_surge_and_no_eviction_that_a_budget_allows():
    c = cluster()
    waits(c.deployment("web", on={"b": 3, "c": 3, "a": 1}, unready=1).pods[0], "CrashLoopBackOff", 40)
    assert (ways(c), blockers(c, surge=False)) == ([("web", "surge")], ["replicas unavailable"])
    c.budget("web", max_unavailable="50%")
    assert ways(c, surge=False) == [("web", "evict")]


@pytest.mark.parametrize(("restarts", "expected"), [(0, []), (1, ["single replica"])])
def test_a_single_pod_that_has_never_started_is_free_to_go(restarts, expected):
    c = cluster()
    waits(c.deployment("web", on={"a": 1}, unready=1, age=20).pods[0], "ImagePullBackOff", restarts)
    assert blockers(c) == expected


def test_an_ephemeral_volume_is_scratch_data_and_ties_its_pod_to_no_node():
    c = cluster("ab")
    [pod] = c.deployment("web", on={"a": 1}, spec={"volumes": [{"name": "s", "ephemeral": {}}]}).pods
    c.volume(f"{pod['metadata']['name']}-s", node="a")
    assert blockers(c, rules={}) == ["emptyDir"]
    assert [(move.method.name, move.placement.node) for move in drain(c).plan.moves] == [("surge", "b")]


def test_a_budget_that_cannot_count_its_pods_blocks_a_surge_too():
    c = cluster()
    c.deployment("web", on={"a": 1, "b": 1})
    failed = {"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed", "message": "no scale"}
    counts = {"observedGeneration": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2}
    c.budget("web", max_unavailable=1)["status"] = counts | {"conditions": [failed]}
    assert blockers(c) == ["broken budget"]


@pytest.mark.parametrize(("since", "named"), [(3 * 86400, True), (20, False)])
def test_a_pod_that_a_finalizer_has_held_for_long_is_named_beforehand(since, named):
    c = cluster()
    held = {"deletionTimestamp": timestamp(c.now - since), "finalizers": ["example.test/report"]}
    c.pod("old", on="a")["metadata"] |= held
    assert ["example.test/report" in blocker.refusal.detail for blocker in drain(c).blockers] == [True] * named


def test_the_cure_for_a_crashing_pod_under_a_budget_works():
    c = cluster()
    for pod in c.deployment("dns", on={"a": 1, "b": 1}, unready=2).pods:
        waits(pod, "CrashLoopBackOff", 40)
    budget = c.budget("dns", min_available=1)
    [blocker] = drain(c).blockers
    assert "unhealthyPodEvictionPolicy: AlwaysAllow" in blocker.refusal.reason.cure
    budget["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    assert ways(c) == [("dns", "evict")]


def test_the_cure_for_a_pod_that_tolerates_everything_works():
    c = cluster("ab")
    c.deployment("operator", on={"a": 1}, spec={"tolerations": [{"operator": "Exists"}]})
    c.deployment("web", on={"b": 2}, cpu="1")
    assert blockers(c) == ["tolerates the cordon"]
    assert ways(c, returns=True, allow_downtime=True) == [("operator", "stop!")]


def test_no_cure_is_to_leave_a_pod_out():
    assert [reason for reason in Reason if "pod_selectors" in reason.cure] == []


def test_a_blocked_drain_prints_the_list_that_lets_it_through(check):
    c = cluster()
    c.deployment("wiki", on={"a": 1}, strategy="Recreate", namespace="tools")
    c.statefulset("metrics", on={"a": 1}, claim="data", local=True)
    c.job("build", on={"a": 1})

    blocked = check(c, node_returns=True, allow_downtime_for=["tools"])
    allowed = check(c, node_returns=True, allow_downtime_for=blocked["summary"]["allow_downtime_for"])

    assert blocked["msg"].endswith('allow_downtime_for: ["default/StatefulSet/metrics", "tools"]')
    assert [move["method"] for move in allowed["moves"]] == ["evict", "finish", "stop"]
    assert "default/build-00000 waits for its work to finish" in allowed["msg"]
    assert "Down until the uncordon: default/metrics-0" in allowed["msg"]


def test_one_answer_has_the_causes_that_consent_would_uncover(check):
    c = cluster()
    c.statefulset("metrics", on={"a": 1}, claim="data", local=True)
    assert {row["reason"] for row in check(c)["blockers"]} == {"single replica", "no usable destination"}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("tool", "no namespace 'tool'; did you mean tools?"),
        ("tools/deployment/wiki", "did you mean tools/Deployment/wiki?"),
        ("tools/wiki", "neither a NAMESPACE nor NAMESPACE/Kind/name"),
    ],
)
def test_an_entry_that_matches_nothing_is_an_error(check, entry, words):
    c = cluster()
    c.deployment("wiki", on={"a": 1}, namespace="tools")
    with pytest.raises(InputError) as error:
        check(c, allow_downtime_for=[entry])
    assert words in str(error.value)
