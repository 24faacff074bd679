import pytest

from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import moved, plan, why_not
from tests.unit.policies import read, refusal

WEB = [{"name": "web", "selector": {"matchLabels": {"app": "web"}}}]


def packing(**args):
    return policy(ScaleDownBinPack={"strategy": "EvictDirectly", "maxPodsToEvict": 10, "podSelectors": WEB} | args)


def cluster(**web):
    """The node `shared` holds a pod that is not selected, and the node `empty` holds none."""
    c = Cluster()
    c.nodes("a", "b", "empty", "shared")
    c.deployment("web", on={"shared": 1} | web, cpu="500m", memory="1Gi")
    c.pod("db", on="shared")
    return c


def test_nodes_that_hold_only_selected_pods_are_emptied_into_one_that_stays():
    result = plan(cluster(a=2, b=1), packing())
    assert moved(result) == {("web", "b", "shared"): 1, ("web", "a", "shared"): 2}
    assert result.moves[0].reason == "b would be free without its 1 selected pod"


def test_the_limit_never_leaves_a_node_half_emptied():
    result = plan(cluster(a=2, b=1), packing(maxPodsToEvict=2))
    assert moved(result) == {("web", "b", "shared"): 1}
    assert (result.stopped, result.why_stopped) == ("limit", "maxPodsToEvict allows 2")
    assert len(plan(cluster(a=2, b=1), packing(maxPodsToEvict=3)).moves) == 3


@pytest.mark.parametrize(("selected", "moves"), [("web", 0), ("other", 1)])
def test_balancing_puts_no_selected_pod_on_a_free_node(selected, moves):
    c = Cluster()
    c.nodes("shared", "empty")
    c.deployment("web", on={"shared": 2})
    c.pod("db", on="shared")
    selectors = [{"selector": {"matchLabels": {"app": selected}}}]
    args = {"strategy": "EvictDirectly", "maxPodsToEvict": 10, "podSelectors": selectors}
    assert len(plan(c, policy(RemoveDuplicates={}, ScaleDownBinPack=args)).moves) == moves


@pytest.mark.parametrize(("heavy", "first"), [("cpu", "b"), ("memory", "a")])
def test_the_node_whose_other_pods_weigh_least_goes_first(heavy, first):
    c = cluster(a=1, b=1)
    c.daemonset("busy", on={"a": 1}, cpu="1", memory="0")
    c.daemonset("large", on={"b": 1}, cpu="0", memory="4Gi")
    assert moved(plan(c, packing(maxPodsToEvict=1, resourceWeights={heavy: 2}))) == {("web", first, "shared"): 1}


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({"paused": True}, "it is paused"),
        ({"nodeSelector": {"matchLabels": {"pool": "other"}}}, "no node would be free"),
        ({"evictableNamespaces": {"include": ["shop"]}}, "no node would be free"),
    ],
)
def test_what_keeps_the_pods(args, why):
    assert why in why_not(plan(cluster(a=1), packing(**args)))


@pytest.mark.parametrize("strategy", [None, "CalculateOnly"])
def test_calculate_only_evicts_nothing_and_says_what_is_not_done(strategy):
    given = packing(strategy=strategy)
    assert "does not write controller.kubernetes.io/pod-deletion-cost" in why_not(plan(cluster(a=1), given))
    assert "does not write controller.kubernetes.io/pod-deletion-cost" in read(given).not_applying[0]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"maxPodsToEvict": None}, "needs maxPodsToEvict"),
        ({"maxPodsToEvict": 0}, "maxPodsToEvict: must be at least 1"),
        ({"resourceWeights": {"cpu": 0}}, "resourceWeights.cpu: must be above 0"),
        ({"strategy": "Evict"}, "strategy: 'Evict' is unknown"),
    ],
)
def test_bad_arguments(args, message):
    assert message in refusal(packing(**args))
