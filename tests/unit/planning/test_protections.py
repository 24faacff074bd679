"""Each test has two pods on a tainted node and room elsewhere, so they move unless something protects them."""

import pytest

from plugins.module_utils._engine.errors import InputError
from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import kept, moved, plan

EVICT = "descheduler.alpha.kubernetes.io/evict"
SCRATCH = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def tainted():
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.volume("data", access="ReadWriteMany", storage_class="fast")
    return c


def attempt(shape, evictor=None, **options):
    c = tainted()
    c.deployment("web", on={"old": 2}, **shape)
    return plan(c, policy(evictor, RemovePodsViolatingNodeTaints={}), **options)


def protect(*names, **more):
    return {"podProtections": {"extraEnabled": list(names), **more}}


def classes(name):
    return protect("PodsWithPVC", config={"PodsWithPVC": {"protectedStorageClasses": [{"name": name}]}})


@pytest.mark.parametrize(
    ("shape", "evictor", "reason"),
    [
        ({"priority": 2_000_000_000}, None, "critical pod"),
        ({"annotations": {"scheduler.alpha.kubernetes.io/critical-pod": ""}}, None, "critical pod"),
        ({"annotations": {"kubernetes.io/config.mirror": "x", EVICT: "true"}}, None, "static pod"),
        ({"annotations": {"kubernetes.io/config.source": "file"}}, None, "static pod"),
        ({"spec": SCRATCH}, None, "local storage"),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}, None, "marked to stay"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, None, "marked to stay"),
        ({"annotations": {"scheduling.koordinator.sh/eviction-cost": "2147483647"}}, None, "marked to stay"),
        ({"annotations": {EVICT: "false"}}, None, "marked to stay"),
        (
            {"annotations": {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}},
            {"noEvictionPolicy": "Mandatory"},
            "marked to stay",
        ),
        ({"priority": 100}, {"priorityThreshold": {"value": 100}}, "high priority"),
        ({"priority": 100}, {"priorityThreshold": {"name": "priority-100"}}, "high priority"),
        ({"spec": CLAIM}, {"ignorePvcPods": True}, "persistent volume"),
        ({"spec": CLAIM}, classes("fast"), "persistent volume"),
        ({}, protect("PodsWithoutPDB"), "no budget"),
        ({}, {"minReplicas": 3}, "too few replicas"),
        ({"age": 60}, {"minPodAge": "5m"}, "too young"),
        ({}, {"labelSelector": {"matchLabels": {"app": "other"}}}, "out of scope"),
        ({"annotations": {EVICT: ""}}, {"namespaceLabelSelector": {"matchLabels": {"a": "b"}}}, "out of scope"),
        ({}, {"nodeSelector": "pool=none"}, "no usable destination"),
        ({"spec": {"schedulerName": "volcano"}, "annotations": {EVICT: ""}}, None, "cannot predict"),
        ({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}}, None, "cannot predict"),
        (
            {"spec": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "lost"}}]}},
            None,
            "cannot predict",
        ),
        ({"spec": {"volumes": [{"name": "v", "futureDisk": {}}]}}, None, "cannot predict"),
    ],
)
def test_a_protected_pod_stays_and_says_why(shape, evictor, reason):
    result = attempt(shape, evictor)
    assert (result.moves, list(kept(result))) == ([], [reason])


@pytest.mark.parametrize(
    ("shape", "evictor"),
    [
        ({}, None),
        ({"spec": SCRATCH}, {"evictLocalStoragePods": True}),
        ({"spec": SCRATCH}, {"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}}),
        ({"spec": SCRATCH, "annotations": {EVICT: "true"}}, None),
        ({"priority": 2_000_000_000}, {"evictSystemCriticalPods": True}),
        ({"priority": 99}, {"priorityThreshold": {"value": 100}}),
        ({"annotations": {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}}, None),
        ({"spec": CLAIM}, classes("slow")),
        ({}, {"minReplicas": 2, "minPodAge": "5m"}),
    ],
)
def test_any_other_pod_moves(shape, evictor):
    assert len(attempt(shape, evictor).moves) == 2


def test_the_evict_annotation_lifts_no_promise():
    c = tainted()
    c.pod("bare", on="old", annotations={EVICT: "true"})
    c.deployment("single", on={"old": 1}, annotations={EVICT: "true"})
    c.deployment("elsewhere", on={"old": 2}, namespace="other", annotations={EVICT: "true"})
    result = plan(c, policy(RemovePodsViolatingNodeTaints={}), exclude_namespaces=["other"])
    assert (result.moves, set(kept(result))) == ([], {"no owner", "single replica"})


def test_a_daemon_stays_without_counting_as_a_problem_and_goes_for_good_if_the_policy_allows():
    c = tainted()
    c.daemonset("agent", on={"old": 1, "new": 1})
    result = plan(c, policy(RemovePodsViolatingNodeTaints={}))
    assert (list(kept(result)), result.unresolved) == (["DaemonSet pod"], [])
    (move,) = plan(c, policy({"evictDaemonSetPods": True}, RemovePodsViolatingNodeTaints={})).moves
    assert (move.pod.node, move.new) == ("old", None)


def test_the_default_policy_keeps_pods_with_claims_or_unknown_owners():
    c = tainted()
    c.deployment("db", on={"old": 2}, spec=CLAIM)
    for pod in c.replicaset("game", on={"old": 2}).pods:
        pod["metadata"]["ownerReferences"][0].update(apiVersion="apps.kruise.io/v1", kind="StatefulSet")
    result = plan(c)
    assert (result.moves, set(kept(result))) == ([], {"persistent volume", "unknown owner"})


def test_a_shared_read_write_once_claim_keeps_its_pods_together():
    c = tainted()
    c.volume("disk")
    c.deployment(
        "web", on={"old": 2}, spec={"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "disk"}}]}
    )
    assert "ReadWriteOnce" in kept(plan(c, policy(RemovePodsViolatingNodeTaints={})))["cannot predict"]


def test_a_priority_class_that_does_not_exist_is_an_error():
    with pytest.raises(InputError, match="PriorityClass gold, which does not exist"):
        attempt({}, {"priorityThreshold": {"name": "gold"}})


SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SOCKET = {"name": "socket", "emptyDir": {"medium": "Memory"}}
LOGS = {"name": "logs", "hostPath": {"path": "/var/log"}}


@pytest.mark.parametrize(
    ("volumes", "annotations", "lost"),
    [
        ([SOCKET], {}, None),
        ([SOCKET, *SCRATCH["volumes"]], {}, "scratch"),
        ([LOGS, *SCRATCH["volumes"]], {SAFE: "true"}, None),
        ([LOGS, *SCRATCH["volumes"]], {f"{SAFE}-local-volumes": "scratch, logs"}, None),
        ([LOGS, *SCRATCH["volumes"]], {f"{SAFE}-local-volumes": "logs"}, "scratch"),
    ],
)
def test_only_the_default_policy_judges_local_storage_as_cluster_autoscaler_does(volumes, annotations, lost):
    shape, c = {"spec": {"volumes": volumes}, "annotations": annotations}, tainted()
    c.deployment("web", on={"old": 2}, **shape)
    result = plan(c)
    expected = {"local storage": f"its volume {lost} would be lost (PodsWithLocalStorage)"} if lost else {}
    assert (len(result.moves), kept(result)) == (0 if lost else 2, expected)
    assert list(kept(attempt(shape))) == ["local storage"]


def test_only_the_default_policy_clears_failed_pods_that_had_storage_or_were_critical():
    c = tainted()
    for number, shape in enumerate([{"spec": SCRATCH}, {"spec": CLAIM}, {"priority": 2_000_000_000}]):
        leftover = c.deployment(f"app-{number}", on={"new": 3}, replicas=2, age=7200, **shape).pods[0]
        leftover["status"] = {"phase": "Failed", "reason": "Evicted"}
    assert [move.pod.phase for move in plan(c, strategies=["RemoveFailedPods"]).moves] == ["Failed"] * 3
    assert set(kept(plan(c, policy(RemoveFailedPods={})))) == {"local storage", "critical pod"}


@pytest.mark.parametrize("access", ["ReadWriteOnce", "ReadWriteOncePod"])
def test_a_pod_with_a_claim_of_its_own_moves_where_the_policy_allows(access):
    c = tainted()
    c.statefulset("db", on={"old": 2}, claim="data")
    c.volume("disk", access=access)
    disk = {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "disk"}}]}
    c.deployment("store", on={"old": 1}, strategy="Recreate", spec=disk)
    everything = {("db", "old", "new"): 2, ("store", "old", "new"): 1}
    assert moved(plan(c, policy(RemovePodsViolatingNodeTaints={}), allow_downtime=True)) == everything
    assert moved(plan(c, evictor={"ignorePvcPods": False}, allow_downtime=True)) == everything
    assert list(kept(plan(c, allow_downtime=True))) == ["persistent volume"]
