"""Replacements that no wait will start. tests/containers has the same on real kubelets."""

import pytest

from tests.builder import PROBED, Cluster, is_ready
from tests.integration.rebalancing import run
from tests.lab.pods import PODS, controller_of, workload_of
from tests.policies import TAINTS

TROUBLES = {
    "SysctlForbidden": lambda kubelet: kubelet.reject("SysctlForbidden"),
    "ErrImageNeverPull": lambda kubelet: kubelet.fail_starts("ErrImageNeverPull"),
    "OOMKilled": lambda kubelet: kubelet.crash(reason="OOMKilled"),
}


def load(lab, replicas):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("resident", on={"new": 1})
    c.deployment("web", on={"old": replicas}, spec=PROBED)
    lab.load(c)
    return {pod["metadata"]["name"] for pod in web(lab)}


def web(lab):
    return [pod for pod in lab.list(PODS) if workload_of(pod) == "web"]


@pytest.mark.parametrize("cause", TROUBLES)
def test_a_surge_is_rolled_back_without_waiting_names_the_cause_and_leaves_no_pod(lab, cause):
    old = load(lab, 1)
    TROUBLES[cause](lab.kubelet)

    (move,) = run(lab, TAINTS, surge=True, ready_timeout=60)["moves"]

    assert move["outcome"] == "rolled_back"
    assert cause in move["note"]
    assert "after 60s" not in move["note"]
    lab.settle()
    assert {pod["metadata"]["name"] for pod in web(lab) if is_ready(pod) and controller_of(pod)} == old
    assert len(web(lab)) == 1


@pytest.mark.parametrize(
    ("cause", "held"),
    [("SysctlForbidden", {"workload"}), ("ErrImageNeverPull", {"workload", "node"}), ("OOMKilled", {"workload"})],
)
def test_an_eviction_fails_without_waiting_costs_one_pod_and_holds_the_cause(lab, cause, held):
    old = load(lab, 2)
    TROUBLES[cause](lab.kubelet)

    result = run(lab, TAINTS, ready_timeout=60)

    assert result["failed"]
    assert cause in result["msg"]
    assert "after 60s" not in result["msg"]
    assert {hold["scope"] for hold in result["holds"]} == held
    assert len(old & {pod["metadata"]["name"] for pod in web(lab) if is_ready(pod)}) == 1


@pytest.mark.parametrize("surge", [False, True])
def test_a_move_outlasts_one_rejection_and_removes_that_pod(lab, surge):
    load(lab, 2)
    first = {}
    lab.kubelet.reject("OutOfcpu", when=lambda pod: first.setdefault("uid", uid := pod["metadata"]["uid"]) == uid)

    result = run(lab, TAINTS, surge=surge)

    assert [move["outcome"] for move in result["moves"]] == ["moved"] * 2
    lab.settle()
    assert first
    assert [(pod["spec"]["nodeName"], is_ready(pod)) for pod in web(lab)] == [("new", True)] * 2
