"""Which pods depend on each other, and how many of them each group needs."""

import pytest

from plugins.module_utils._engine.rules.groups import Groups
from tests.builder import Cluster
from tests.unit.planner_runs import snapshot_of

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def cluster(**node):
    c = Cluster()
    c.nodes("a", "b", "c", **node)
    return c


def groups_on(c, node):
    snapshot = snapshot_of(c)
    found = Groups(snapshot).of(snapshot.nodes[node].pods.values())
    return {str(group): (group.size, group.needs, group.may_be_down) for group in found}


def test_a_pod_is_in_the_group_of_its_workload_of_each_service_and_of_its_budget():
    c = cluster()
    c.statefulset("kafka", on={"a": 1, "b": 1, "c": 1}, labels={"tier": "bus"})
    c.deployment("bridge", on={"b": 2}, labels={"tier": "bus"})
    c.service("bus", selector={"tier": "bus"})
    c.budget("kafka", min_available=2)

    assert groups_on(c, "a") == {
        "the StatefulSet default/kafka": (3, 1, 1),
        "the Service default/bus": (5, 1, 1),
        "the PodDisruptionBudget default/kafka": (3, 2, 1),
    }


def test_a_service_that_selects_only_the_primary_has_one_member():
    c = cluster()
    c.statefulset("db", on={"a": 1, "b": 1, "c": 1}).pods[0]["metadata"]["labels"]["role"] = "primary"
    c.service("db-rw", selector={"role": "primary"})

    assert groups_on(c, "a")["the Service default/db-rw"] == (1, 1, 1)
    assert "the Service default/db-rw" not in groups_on(c, "b")


@pytest.mark.parametrize(
    ("budget", "needs"),
    [({"min_available": "50%"}, 2), ({"max_unavailable": "50%"}, 1), ({"max_unavailable": 0}, 3)],
)
def test_a_budget_needs_what_its_spec_says_of_all_the_replicas(budget, needs):
    c = cluster()
    c.statefulset("db", on={"a": 1, "b": 1}, replicas=3)
    c.budget("db", **budget)

    assert groups_on(c, "a")["the PodDisruptionBudget default/db"] == (3, needs, 3 - needs)


def test_the_copies_of_a_static_pod_are_a_group_and_etcd_needs_a_majority():
    c = cluster(labels=CONTROL_PLANE)
    c.static_pod("etcd", on=["a", "b", "c"])
    c.static_pod("kube-apiserver", on=["a", "b", "c"])

    assert groups_on(c, "a") == {
        "the static pod kube-system/etcd": (3, 2, 1),
        "the static pod kube-system/kube-apiserver": (3, 1, 1),
    }
    assert Groups(snapshot_of(c)).control_plane_needs == 1


def test_a_control_plane_that_is_no_pods_needs_a_majority_of_its_nodes():
    assert Groups(snapshot_of(cluster(labels=CONTROL_PLANE))).control_plane_needs == 2
    assert Groups(snapshot_of(cluster())).control_plane_needs == 0
