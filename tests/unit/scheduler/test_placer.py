"""The one Placer: its choice of node, the order of the queue, and preemption."""

from random import Random

import pytest

from plugins.module_utils._engine.scheduler.faults import Fault, FaultKind
from plugins.module_utils._engine.scheduler.model import Scheduler
from plugins.module_utils._engine.scheduler.placer import Placer
from tests.builder import ZONE, Cluster, anti_affinity
from tests.policies import policy
from tests.unit.planner_runs import kept, moved, plan, snapshot_of


def placing(cluster):
    """The snapshot, a placer for it, and its pending pods."""
    snapshot = snapshot_of(cluster)
    return snapshot, Placer(snapshot, Scheduler(snapshot)), *snapshot.pending.values()


def with_policy(cluster, preemption_policy):
    next(raw for raw in cluster.objects if raw.get("value") == 1000)["preemptionPolicy"] = preemption_policy
    return cluster


def test_a_pod_is_booked_on_the_best_of_the_nodes_that_it_may_take():
    c = Cluster()
    c.nodes("busy", "idle", "full", cpu="4")
    c.pod("resident", on="busy", cpu="2")
    c.pod("hog", on="full", cpu="4")
    c.pod("new", cpu="1")
    snapshot, placer, pod = placing(c)
    assert placer.place(pod, snapshot.nodes["full"].bit) is None
    assert pod.uid in snapshot.pending
    assert placer.place(pod, choose=placer.first).name == snapshot.pods[pod.uid].node == "busy"
    assert placer.place(pod).name == snapshot.pods[pod.uid].node == "idle"


def test_chance_decides_only_between_the_best_nodes():
    c = Cluster()
    c.nodes("a", "b", "busy", cpu="4")
    c.pod("resident", on="busy", cpu="2")
    c.pod("new", cpu="1")
    snapshot, placer, pod = placing(c)
    assert {placer.best(pod, snapshot.nodes.all, Random(seed)).name for seed in range(20)} == {"a", "b"}


def test_pending_pods_take_the_room_by_priority_and_then_the_smaller_first():
    c = Cluster()
    c.node("a", cpu="4")
    c.pod("large", cpu="2")
    c.pod("small", cpu="1")
    c.pod("important", cpu="2", priority=1000)
    _, placer, *_ = placing(c)
    assert [pod.name for pod in placer.seat_pending()] == ["important", "small"]


def test_each_node_has_the_first_fault_that_it_fails():
    c = Cluster()
    c.node("closed", cpu="1", cordoned=True)
    c.node("small", cpu="1")
    c.node("large", cpu="4")
    c.pod("new", cpu="2")
    snapshot, _, pod = placing(c)
    assert dict(Scheduler(snapshot).faults(pod, snapshot.nodes.all)) == {
        Fault(FaultKind.CORDON): snapshot.nodes["closed"].bit,
        Fault(FaultKind.RESOURCE, "cpu"): snapshot.nodes["small"].bit,
    }


@pytest.mark.parametrize("classes_are_listed", [True, False])
@pytest.mark.parametrize(("preemption_policy", "preempts"), [("Never", False), ("PreemptLowerPriority", True)])
def test_both_questions_about_preemption_honour_the_policy(classes_are_listed, preemption_policy, preempts):
    c = Cluster()
    c.node("a", cpu="1")
    c.pod("humble", on="a", cpu="1")
    c.pod("important", cpu="1", priority=1000, spec={"preemptionPolicy": preemption_policy})
    snapshot, placer, pod = placing(with_policy(c, preemption_policy))
    if not classes_are_listed:
        snapshot.priority_classes.clear()
    assert placer.preemption.is_possible(pod) == bool(placer.preemption.candidates(pod, 1)) == preempts


def test_a_pod_whose_replacement_waits_and_never_preempts_may_move():
    def planned(preemption_policy):
        c = Cluster()
        c.node("a1", zone="a", taints=["retired:NoSchedule"])
        c.node("a2", zone="a")
        c.node("b1", zone="b")
        c.node("c1", zone="c", cpu="1")
        c.deployment("web", on={"a1": 1, "b1": 1}, priority=1000, spec=anti_affinity("web", ZONE))
        c.pod("humble", on="c1", cpu="1")
        return plan(with_policy(c, preemption_policy), policy(RemovePodsViolatingNodeTaints={}))

    assert moved(planned("Never")) == {("web", "a1", "a2"): 1}
    assert "preempting" in str(kept(planned("PreemptLowerPriority")))
