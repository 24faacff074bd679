import pytest

from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import moved, plan, snapshot_of, why_not

CONSOLIDATE = policy(HighNodeUtilization={"thresholds": {"cpu": 20}})


def test_when_all_nodes_are_little_used_the_least_used_are_emptied_into_the_others():
    c = Cluster()
    c.nodes("a", "b", "c", "d")
    c.deployment("web", on=dict.fromkeys("abcd", 1), cpu="400m")
    c.daemonset("agent", on=dict.fromkeys("abcd", 1), cpu="10m")
    snapshot = snapshot_of(c)
    assert moved(plan(snapshot, CONSOLIDATE)) == {("web", node, "d"): 1 for node in "abc"}
    assert "no node that holds pods is under the thresholds" in why_not(plan(snapshot, CONSOLIDATE))


def sparse(**node):
    c = Cluster()
    c.node("sparse", **node)
    c.node("busy")
    c.node("empty")
    c.deployment("web", on={"sparse": 2, "busy": 10}, cpu="300m")
    return c


def test_pods_go_to_a_node_in_use_and_never_to_an_empty_one():
    assert moved(plan(sparse(), CONSOLIDATE)) == {("web", "sparse", "busy"): 2}


@pytest.mark.parametrize(
    "hindrance",
    [lambda c: c.pod("bare", on="sparse"), lambda c: c.pod("hog", on="busy", cpu="600m")],
    ids=["one pod is protected", "there is room for only one"],
)
def test_a_node_that_cannot_be_emptied_is_left_alone(hindrance):
    c = sparse()
    hindrance(c)
    result = plan(c, CONSOLIDATE)
    assert (result.moves, [left.node for left in result.unresolved]) == ([], ["sparse"])


def test_a_limit_never_leaves_a_node_half_emptied():
    result = plan(sparse(), CONSOLIDATE, max_evictions=1)
    assert (result.moves, result.stopped) == ([], "limit")


@pytest.mark.parametrize(
    "mark", ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"]
)
def test_a_node_whose_scale_down_is_disabled_is_skipped(mark):
    result = plan(sparse(annotations={mark: "true"}), CONSOLIDATE)
    assert not result.moves
    assert "scale-down is disabled" in result.unresolved[0].reason


def test_number_of_nodes_holds():
    assert "numberOfNodes asks for more than 2" in why_not(
        plan(sparse(), policy(HighNodeUtilization={"thresholds": {"cpu": 20}, "numberOfNodes": 2}))
    )


def test_only_pods_that_request_a_listed_resource_go_if_so_asked():
    c = Cluster()
    c.nodes("a", "b", resources={"example.test/gpu": 8})
    c.deployment("train", on={"a": 1, "b": 4}, requests={"example.test/gpu": 1})
    c.deployment("web", on={"a": 2})
    arguments = {"thresholds": {"example.test/gpu": 20}, "evictionModes": ["OnlyThresholdingResources"]}
    assert moved(plan(c, policy(HighNodeUtilization=arguments))) == {("train", "a", "b"): 1}


def test_a_node_that_a_waiting_pod_would_refill_is_left_alone():
    c = sparse()
    c.pod("waiting", cpu="3800m", spec={"nodeSelector": {"kubernetes.io/hostname": "sparse"}})
    assert "would take the room that comes free: default/waiting" in why_not(plan(c, CONSOLIDATE))


@pytest.mark.parametrize(("cpu", "freed"), [("64", 3), ("3", 2), ("3800m", 0)])
def test_beside_pending_pods_it_frees_what_it_can_or_names_them(cpu, freed):
    c = Cluster()
    c.nodes("a", "b", "c", "d")
    c.deployment("web", on=dict.fromkeys("abcd", 1), cpu="400m")
    c.pod("first", cpu=cpu)
    c.pod("second", cpu=cpu)
    result = plan(c, CONSOLIDATE)
    assert len(result.moves) == freed
    assert freed or all(name in why_not(result) for name in ("default/first", "default/second"))


def test_two_nodes_are_emptied_where_the_least_used_one_would_take_the_room_of_both():
    c = Cluster()
    c.node("busy")
    c.nodes("b", "c", taints=["old=yes"])
    c.node("large", cpu="16", taints=["old=yes"])
    c.deployment("base", on={"busy": 2}, cpu="1400m")
    c.deployment("wide", on={"large": 2}, cpu="500m")
    c.deployment("web", on={"b": 1, "c": 1}, cpu="600m")
    assert moved(plan(c, CONSOLIDATE)) == {("web", "b", "busy"): 1, ("web", "c", "busy"): 1}
