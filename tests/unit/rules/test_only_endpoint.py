"""Moving the only endpoint of a Service is downtime, also where no template shows which labels are a role."""

import pytest

from tests.builder import Cluster, operated
from tests.unit.planner_runs import drained

POD_NAME = "statefulset.kubernetes.io/pod-name"


@pytest.fixture
def c():
    c = Cluster()
    c.nodes("a", "b", "c", "d")
    return c


def verdict(c, *nodes, **options):
    result = drained(c, *nodes, **options)
    return [b.refusal.reason.label for b in result.blockers], [
        (move.pod.name, move.downtime) for move in result.plan.moves
    ]


def with_roles(c, on):
    operated(c, "db", on, roles=["primary", "replica", "replica"])
    c.service("db")
    c.service("db-rw", selector={"app": "db", "role": "primary"})
    c.service("db-ro", selector={"app": "db", "role": "replica"})


def test_an_operators_primary_moves_only_with_downtime(c):
    with_roles(c, "abc")
    assert verdict(c, "a") == (["only endpoint"], [])
    assert verdict(c, "a", allow_downtime=True) == ([], [("db-0", True)])


def test_its_replicas_move_in_turn_without_downtime(c):
    with_roles(c, "abb")
    assert verdict(c, "b") == ([], [("db-1", False), ("db-2", False)])


def brokers(c, kind):
    """Each has a Service of its own, and the first two are on a."""
    if kind == "operator":
        for pod in operated(c, "kafka", "aab"):
            pod["metadata"]["labels"][POD_NAME] = pod["metadata"]["name"]
    else:
        c.statefulset("kafka", on={"a": 2, "b": 1})
    for index in range(3):
        c.service(f"kafka-{index}", selector={POD_NAME: f"kafka-{index}"})


@pytest.mark.parametrize("kind", ["operator", "statefulset"])
def test_a_service_for_each_pod_is_only_its_address(c, kind):
    brokers(c, kind)
    assert verdict(c, "a") == ([], [("kafka-0", False), ("kafka-1", False)])


@pytest.mark.parametrize("kind", ["operator", "statefulset"])
def test_a_service_that_singles_one_pod_out_by_name_relies_on_it(c, kind):
    brokers(c, kind)
    c.service("leader", selector={POD_NAME: "kafka-0"})
    assert verdict(c, "a") == (["only endpoint"], [("kafka-1", False)])
