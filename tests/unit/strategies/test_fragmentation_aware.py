import pytest

from tests.builder import Cluster
from tests.policies import policy, targets
from tests.unit.planner_runs import moved, names, plan, why_not
from tests.unit.policies import refusal


def aware(**args):
    return policy(FragmentationAware=args)


def lopsided(**b):
    """Node a has 75% of its cpu and 25% of its memory requested, which is an imbalance of 0.25."""
    c = Cluster()
    c.node("a", labels={"pool": "web"})
    c.node("b", **b)
    c.deployment("crunch", on={"a": 2}, cpu="1", memory="0")
    c.deployment("even", on={"a": 2}, cpu="500m", memory="2Gi")
    return c


def test_the_pod_that_lowers_the_imbalance_moves_and_no_more_than_it_takes():
    result = plan(lopsided(), aware())
    assert moved(result) == {("crunch", "a", "b"): 1}
    assert result.moves[0].reason == "a has an imbalance of 0.250 (cpu 75.0%, memory 25.0%), above 0.15"


def test_a_node_is_mended_in_one_run_and_no_destination_goes_above_the_threshold():
    c = lopsided()
    c.node("c")
    assert moved(plan(c, aware(imbalanceThreshold=0.125))) == {("crunch", "a", "b"): 1}
    c.deployment("more", on={"a": 2}, cpu="400m", memory="0")
    result = plan(c, aware())
    assert moved(result) == {("crunch", "a", "b"): 1, ("crunch", "a", "c"): 1}
    assert not result.unresolved


@pytest.mark.parametrize(
    ("args", "why"),
    [
        ({"imbalanceThreshold": 0.25}, "no node's imbalance is above 0.25"),
        ({"minImprovementThreshold": 0.125}, "no selected pod would lower it by more than 0.125"),
        ({"podSelectors": [{"selector": {"matchLabels": {"app": "even"}}}]}, "no selected pod"),
        ({"evictableNamespaces": {"exclude": ["default"]}}, "no selected pod"),
        ({"nodeSelector": {"matchLabels": {"pool": "web"}}}, "no node can take it"),
        ({"resources": ["cpu", "example.test/gpu"]}, "no node's imbalance"),
        ({"paused": True}, "it is paused"),
    ],
)
def test_what_keeps_the_pod(args, why):
    assert why in why_not(plan(lopsided(), aware(**args)))


@pytest.mark.parametrize("args", [{"imbalanceThreshold": 0.249}, {"minImprovementThreshold": 0.124}])
def test_just_beyond_each_threshold_it_moves(args):
    assert names(plan(lopsided(), aware(**args))) == ["crunch"]


def test_the_imbalance_is_not_handed_on_but_a_node_that_leans_the_other_way_takes_the_pod():
    assert "without a rise in its own imbalance" in why_not(plan(lopsided(cpu="2"), aware()))
    c = lopsided()
    c.pod("cache", on="b", cpu="0", memory="15Gi")
    assert moved(plan(c, aware())) == {("crunch", "a", "b"): 1}


def test_balancing_load_does_not_fragment_a_node():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("crunch", on={"a": 2}, cpu="1500m", memory="0")
    c.pod("cache", on="a", cpu="0", memory="12Gi")
    balance = {"LowNodeUtilization": targets(20, 50)}
    assert names(plan(c, policy(**balance))) == ["crunch"]
    assert "raise the imbalance" in why_not(plan(c, policy(**balance, FragmentationAware={})))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"resources": ["cpu", "memroy"]}, "resources[1]: unknown resource; did you mean memory?"),
        ({"resources": ["cpu", "cpu"]}, "resources[1]: cpu is listed twice"),
        ({"imbalanceThreshold": -1}, "imbalanceThreshold: must be at least 0"),
    ],
)
def test_bad_arguments(args, message):
    assert message in refusal(aware(**args))
