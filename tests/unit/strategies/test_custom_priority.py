import pytest

from tests.builder import Cluster
from tests.policies import policy, targets
from tests.unit.planner_runs import moved, names, plan, why_not
from tests.unit.policies import noted, refusal

ORDER = [{"name": name, "nodeSelector": {"matchLabels": {"tier": name}}} for name in ("dear", "fair", "cheap")]


def tiered(**args):
    return policy(CustomPriority={"evictionOrder": ORDER} | args)


def cluster(**cpus):
    """One node for each tier that is named, and one in no tier, which the scheduler likes best."""
    c = Cluster()
    c.node("outside", cpu="64", memory="256Gi")
    for name, cpu in cpus.items():
        c.node(name, cpu=cpu, labels={"tier": name})
    return c


def test_pods_go_straight_to_the_latest_tier_that_has_room():
    c = cluster(dear="4", fair="16", cheap="2")
    c.deployment("web", on={"dear": 3}, cpu="1")
    assert moved(plan(c, tiered())) == {("web", "dear", "cheap"): 2, ("web", "dear", "fair"): 1}


def test_the_smallest_go_first_and_a_node_is_drained_only_if_all_fit():
    def build(room):
        c = cluster(dear="4", cheap=room)
        c.deployment("big", on={"dear": 2}, cpu="1")
        c.deployment("small", on={"dear": 2}, cpu="500m")
        c.daemonset("agent", on={"dear": 1}, cpu="10m")
        return c

    assert names(plan(build("1"), tiered())) == ["small", "small"]
    assert "cheap short of cpu" in why_not(plan(build("2900m"), tiered(mode="DrainNode")))
    assert len(plan(build("3"), tiered(mode="DrainNode")).moves) == 4


def test_a_protected_pod_keeps_a_node_from_being_drained_unless_it_is_not_selected():
    c = cluster(dear="4", cheap="4")
    c.deployment("web", on={"dear": 2})
    c.deployment("alone", on={"dear": 1})
    assert "single replica" in why_not(plan(c, tiered(mode="DrainNode")))
    web = [{"name": "web", "selector": {"matchLabels": {"app": "web"}}}]
    assert names(plan(c, tiered(mode="DrainNode", podSelectors=web))) == ["web", "web"]


def test_a_node_is_in_the_first_tier_that_selects_it():
    c = cluster(dear="4")
    c.deployment("web", on={"dear": 2})
    rest = {"name": "rest", "nodeSelector": {}}
    assert moved(plan(c, tiered(evictionOrder=[ORDER[0], rest]))) == {("web", "dear", "outside"): 2}
    assert "fewer than two tiers" in why_not(plan(c, tiered(evictionOrder=[rest, ORDER[0]])))
    assert "it is paused" in why_not(plan(c, tiered(evictionOrder=[ORDER[0], rest], paused=True)))


def test_balancing_sends_no_pod_back_to_an_earlier_tier():
    c = Cluster()
    for name in ("dear", "cheap"):
        c.node(name, labels={"tier": name})
    c.deployment("web", on={"cheap": 4}, cpu="1")
    balance = {"LowNodeUtilization": targets(20, 50)}
    assert len(plan(c, policy(**balance)).moves) == 2
    assert "move it on to a later tier" in why_not(plan(c, policy(**balance, CustomPriority={"evictionOrder": ORDER})))


def test_what_does_not_apply_is_listed():
    given = tiered(evictionOrder=[ORDER[0] | {"keepThreshold": {"cpu": 5}}, ORDER[1]], autoCordon=True, nodeFit=False)
    assert {path.rpartition(".")[2] for path in noted(given)} == {"keepThreshold", "autoCordon", "nodeFit"}
    assert noted(tiered(autoCordon=False, nodeFit=True)) == []


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"evictionOrder": None}, "needs evictionOrder"),
        ({"evictionOrder": ORDER[:1]}, "needs at least two tiers"),
        ({"evictionOrder": ORDER[:1] * 2}, "evictionOrder[1].name: another tier is called dear"),
        ({"evictionOrder": [*ORDER, {"name": "rest"}]}, "evictionOrder[3]: needs nodeSelector"),
        ({"mode": "Drain"}, "did you mean DrainNode?"),
    ],
)
def test_bad_arguments(args, message):
    assert message in refusal(tiered(**args))
