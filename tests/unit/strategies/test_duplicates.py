import pytest

from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import moved, plan, why_not

DUPLICATES = policy(RemoveDuplicates={})


def test_each_node_keeps_its_share_rounded_up():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 5})
    assert moved(plan(c, DUPLICATES)) == {("web", "a", "b"): 2}


def test_nodes_that_the_pod_could_never_use_do_not_count():
    c = Cluster()
    c.nodes("a", "b", labels={"pool": "web"})
    c.node("other")
    c.deployment("web", on={"a": 2, "b": 2}, spec={"nodeSelector": {"pool": "web"}})
    result = plan(c, DUPLICATES)
    assert (result.moves, result.unresolved) == ([], [])


def test_a_full_third_node_stops_it_unless_no_destination_is_required():
    c = Cluster()
    c.nodes("a", "b", "full")
    c.deployment("web", on={"a": 3, "b": 3})
    c.pod("hog", on="full", cpu="4")
    assert "full short of cpu" in why_not(plan(c, DUPLICATES))
    assert len(plan(c, DUPLICATES, require_destination=False).moves) == 2


def test_owner_kinds_and_namespaces_can_be_left_out():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 2})
    c.statefulset("db", on={"a": 2})
    c.statefulset("dns", on={"a": 2}, namespace="system")
    narrowed = policy(RemoveDuplicates={"excludeOwnerKinds": ["ReplicaSet"], "namespaces": {"exclude": ["system"]}})
    assert moved(plan(c, narrowed)) == {("db", "a", "b"): 1}


@pytest.mark.parametrize(
    ("label", "given", "options"),
    [
        ("pool", DUPLICATES, {"pool_label": "pool"}),
        ("eks.amazonaws.com/nodegroup", None, {}),
    ],
)
def test_shares_and_destinations_are_taken_within_the_pool(label, given, options):
    c = Cluster()
    c.nodes("a", "b")
    c.nodes("gpu-1", "gpu-2", "gpu-3", "gpu-4", labels={label: "gpu"})
    c.deployment("web", on={"a": 6})
    result = plan(c, given, **options)
    assert (moved(result), result.unresolved) == ({("web", "a", "b"): 3}, [])


def test_the_default_policy_sends_no_duplicate_to_karpenter():
    c = Cluster()
    c.node("managed")
    c.nodes("a", "b", labels={"karpenter.sh/nodepool": "general"})
    c.deployment("web", on={"managed": 3})
    assert "no node holds more than its share" in why_not(plan(c))
