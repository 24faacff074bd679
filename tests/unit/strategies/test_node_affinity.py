from tests.builder import Cluster, node_affinity
from tests.policies import PREFERRED, REQUIRED, policy, targets
from tests.unit.planner_runs import moved, plan, why_not


def affinity(*kinds, **others):
    return policy(RemovePodsViolatingNodeAffinity={"nodeAffinityType": list(kinds)}, **others)


def tiers():
    c = Cluster()
    c.node("poor", cpu="64")
    c.node("fair", cpu="64", labels={"disk": "ssd"})
    c.node("best", cpu="1", labels={"disk": "ssd", "net": "fast"})
    spec = node_affinity("disk", "ssd", weight=50)
    spec["affinity"]["nodeAffinity"][PREFERRED] += node_affinity("net", "fast", weight=1)["affinity"]["nodeAffinity"][
        PREFERRED
    ]
    c.deployment("db", on={"poor": 2}, cpu="1", spec=spec)
    return c


def test_a_pod_goes_straight_to_the_best_node_with_room_so_that_it_moves_only_once():
    assert moved(plan(tiers(), affinity(PREFERRED))) == {("db", "poor", "best"): 1, ("db", "poor", "fair"): 1}


def test_each_kind_is_acted_on_only_if_asked_for():
    assert "every pod's node meets its node affinity" in why_not(plan(tiers(), affinity(REQUIRED)))


def test_a_pod_stays_where_no_node_meets_its_requirement():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("db", on={"a": 2}, spec=node_affinity("disk", "ssd"))
    result = plan(c, affinity(REQUIRED))
    assert not result.moves
    assert "b outside its node selector or affinity" in result.unresolved[0].reason


def test_balancing_moves_no_pod_that_this_strategy_would_bring_back():
    c = Cluster()
    c.node("hot", labels={"disk": "ssd"})
    c.node("idle")
    c.deployment("db", on={"hot": 6}, cpu="500m", spec=node_affinity("disk", "ssd", weight=1))
    assert "on idle it would still prefer another node" in why_not(
        plan(c, affinity(PREFERRED, LowNodeUtilization=targets(20, 50)))
    )
