"""k8s_drain, judged by what the cluster saw."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from plugins.module_utils._engine.drain.run import NodeJob
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.live.observer import Observer
from tests.builder import Cluster
from tests.integration.draining import cordoned, run_drain
from tests.integration.faults import load
from tests.lab.pods import PODS, is_waiting
from tests.lab.waiting import wait_until
from tests.unit.planning.test_chains import fragmented


def cluster():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("web", on={"a": 2, "b": 1})
    return c


@pytest.mark.every_version
def test_what_hangs_or_goes_down_under_kubectl_is_drained(lab):
    c = cluster()
    c.deployment("guarded", on={"a": 1})
    c.budget("guarded", min_available=1)
    c.deployment("single", on={"b": 1})
    c.daemonset("agent", on={"a": 1})
    c.pod("bare", on="a")
    load(lab, c)
    lifted = {"ignore_daemonsets": True, "force": True}

    with lab.witness() as seen:
        refused = run_drain(lab, "a", "b")
        planned = run_drain(lab, "a", "b", delete=lifted, check=True)
    assert refused["failed"]
    assert [row["reason"] for row in refused["blockers"]] == ["DaemonSet", "no controller"]
    assert "delete_options.force: true" in refused["msg"]
    assert {request.resource for request in seen.writes} == {"leases"}

    with lab.witness() as seen:
        done = lab.module("k8s_drain", {"name": ["a", "b"], "delete_options": lifted}, diff=True)
    assert done.returncode == 0, done.output
    assert "+node a: cordoned" in done.output
    assert "Move 1 started" in done.output
    assert "[localhost] Drained a, b by moving 6 pods (1 removed for good)." in done.output
    assert lab.placement() == {"a": {"agent": 1}, "b": {}, "c": {"web": 3, "guarded": 1, "single": 1}}
    assert len(seen.evicted) == planned["summary"]["moves"] == 6
    assert (set(seen.downtime) - {"bare"}, seen.deleted, seen.strays) == (set(), [], [])
    assert not run_drain(lab, "a", "b", delete=lifted)["changed"]

    assert run_drain(lab, "a", state="uncordon")["changed"]
    assert cordoned(lab) == {"b"}
    for names, given, words in (
        (["aa"], {}, "did you mean a?"),
        ([], {"drain_selector": "kubernetes.io/hostnam=a"}, "did you mean kubernetes.io/hostname?"),
        ([], {"drain_selector": " "}, "either with name or with drain_selector"),
        (["a"], {"delete": {"disable_eviction": True}}, "bypasses its PodDisruptionBudget"),
    ):
        with pytest.raises(InputError) as error:
            run_drain(lab, *names, **given)
        assert words in str(error.value)


def test_a_chain_waits_for_the_room_that_it_makes(lab):
    load(lab, fragmented())
    lab.kubelet.slow_stop(1, workload="small")
    with lab.witness() as seen:
        result = run_drain(lab, "old")
    assert not result["failed"], result["msg"]
    first, second = seen.landings
    assert (first.workload, second.workload, second.to_node) == ("small", "big", first.from_node)
    assert not (seen.pending or seen.downtime or seen.steering_left)


def test_drains_take_turns_and_a_pod_that_lingers_is_a_failure(lab):
    load(lab, cluster())
    with lab.witness() as seen, ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda node: run_drain(lab, node, avoid_nodes=["a", "b"]), "ab"))
    assert [result["failed"] for result in results] == [False, False], results
    assert (lab.placement()["c"], seen.outages) == ({"web": 3}, set())

    run_drain(lab, "a", "b", state="uncordon")
    # Otherwise a replacement might land there, and be in the way for another reason.
    run_drain(lab, "c", state="cordon")
    lab.kubelet.slow_stop(600)
    for pod in lab.list("/api/v1/namespaces/default/pods"):
        lab.delete(f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}")
    late = run_drain(lab, "c", delete={"wait_timeout": 1}, pod_selectors=["app=web"])
    assert late["failed"]
    assert "still terminating" in {row["reason"] for row in late["blockers"]}


def test_without_require_destination_a_pod_waits_for_a_new_node(lab):
    c = Cluster()
    c.node("a")
    c.deployment("single", on={"a": 1})
    load(lab, c)
    (blocker,) = run_drain(lab, "a")["blockers"]
    assert "require_destination: false" in blocker["cure"]

    with lab.witness() as seen, ThreadPoolExecutor() as pool:
        draining = pool.submit(run_drain, lab, "a", require_destination=False)
        wait_until(lambda: draining.done() or any(map(is_waiting, lab.list(PODS))), "a pending pod")
        lab.add(c.node("new"))
        assert not draining.result()["failed"], draining.result()["msg"]
    assert (lab.placement(), seen.downtime) == ({"a": {}, "new": {"single": 1}}, {})


def test_the_pods_that_stay_are_named(lab):
    c = cluster()
    c.statefulset("db", on={"a": 1, "b": 1})
    c.static_pod("etcd", on=["a"])
    c.daemonset("agent", on={"a": 1})
    load(lab, c)
    given = {"pod_selectors": ["app!=db"], "delete": {"ignore_daemonsets": True}}

    planned, done = run_drain(lab, "a", check=True, **given), run_drain(lab, "a", **given)

    assert lab.placement()["a"] == {"db": 1, "kube-system/etcd-a": 1, "agent": 1}
    assert [(row["pod"], row["reason"]) for row in done["left_behind"]] == [
        ("db-0", "pod_selectors leaves it out"),
        ("etcd-a", "it is a static pod"),
    ]
    assert planned["left_behind"] == done["left_behind"]
    assert "2 pods stayed behind: default/db-0 (pod_selectors leaves it out)" in done["msg"]


@pytest.mark.parametrize("is_collected", [True, False])
def test_an_agent_whose_owner_is_deleted_during_the_drain_gets_time_to_follow(lab, monkeypatch, is_collected):
    """Rook removes its crash collector once the node has no other daemon, and the pod outlasts its owner a little."""
    c = cluster()
    c.daemonset("agent", on={"a": 1})
    load(lab, c)
    patience = NodeJob._patience

    def remove_the_owner(line):
        if line == "Cordoned a.":
            lab.delete("/apis/apps/v1/namespaces/default/daemonsets/agent")

    def collect_garbage(job, snapshot):
        if is_collected:
            lab.delete("/api/v1/namespaces/default/pods?labelSelector=app=agent")
        return patience(job, snapshot) if is_collected else 0

    monkeypatch.setattr(NodeJob, "_patience", collect_garbage)
    result = run_drain(lab, "a", delete={"ignore_daemonsets": True}, progress=remove_the_owner)

    assert [row["reason"] for row in result["blockers"]] == ([] if is_collected else ["no controller"]), result["msg"]
    assert result["failed"] is not is_collected


def test_so_does_one_whose_owner_is_deleted_during_the_last_look_at_the_node(lab, monkeypatch):
    c = cluster()
    c.daemonset("agent", on={"a": 1})
    load(lab, c)
    look, patience, owners = Observer.expect_pods_on, NodeJob._patience, "/apis/apps/v1/namespaces/default/daemonsets"

    def remove_the_owner(observer, api, node):
        if node == "a":
            lab.delete(owners)
            observer.pause(1)
        look(observer, api, node)

    def collect_garbage(job, snapshot):
        if not lab.list(owners):
            lab.delete("/api/v1/namespaces/default/pods?labelSelector=app=agent")
        return patience(job, snapshot)

    monkeypatch.setattr(Observer, "expect_pods_on", remove_the_owner)
    monkeypatch.setattr(NodeJob, "_patience", collect_garbage)
    result = run_drain(lab, "a", delete={"ignore_daemonsets": True})

    assert (result["failed"], lab.placement()["a"]) == (False, {}), result["msg"]
