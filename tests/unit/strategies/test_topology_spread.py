from collections import Counter

import pytest

from tests.builder import HOSTNAME, Cluster, spread
from tests.policies import policy
from tests.unit.planner_runs import moved, plan, snapshot_of, why_not

NAME = "RemovePodsViolatingTopologySpreadConstraint"
SPREAD = policy(**{NAME: {}})


def zones(**third):
    c = Cluster()
    c.node("a", zone="a")
    c.node("b", zone="b")
    c.node("c", zone="c", **third)
    return c


@pytest.mark.parametrize(
    ("on", "skew", "moves"), [((6, 0, 0), 1, 4), ((4, 4, 1), 1, 2), ((6, 0, 0), 3, 2), ((2, 2, 1), 1, 0)]
)
def test_it_takes_the_fewest_moves(on, skew, moves):
    c = zones()
    c.deployment("web", on=dict(zip("abc", on, strict=True)), spec=spread("web", skew=skew))
    c.budget("web", max_unavailable=1)
    result = plan(c, SPREAD)
    assert (len(result.moves), result.unresolved) == (moves, [])


def test_under_one_constraint_of_many_apps_the_least_important_pods_go_from_every_full_node():
    c = Cluster()
    c.nodes("a", "b", "c", "empty", cpu="64")
    shared = spread("", HOSTNAME, 2, labelSelector={"matchLabels": {"tier": "shared"}})
    for number in range(8):
        priority = 100 if number < 5 else None
        c.deployment(f"app{number}", dict.fromkeys("abc", 1), spec=shared, labels={"tier": "shared"}, priority=priority)

    result = plan(c, SPREAD)

    assert (len(result.moves), result.unresolved) == (5, [])
    assert sorted(Counter(move.pod.node for move in result.moves).values()) == [1, 2, 2]
    assert {move.pod.spec.priority for move in result.moves} == {0}


def test_a_full_zone_stops_it():
    c = zones(cpu="100m")
    c.deployment("web", on={"a": 4, "b": 4, "c": 1}, spec=spread("web"))
    result = plan(c, SPREAD)
    assert not result.moves
    assert "c short of cpu" in result.unresolved[0].reason


def test_pods_that_may_not_be_moved_still_count():
    c = zones()
    c.deployment("web", on={"a": 2, "b": 2}, spec=spread("web"))
    c.pod("pinned", on="c", labels={"app": "web"})
    assert plan(c, SPREAD).unresolved == []


@pytest.mark.parametrize(
    ("fields", "problems"),
    [({}, 1), ({"nodeTaintsPolicy": "Honor"}, 0), ({"nodeTaintsPolicy": "Honor", "minDomains": 3}, 1)],
)
def test_domains_count_as_they_do_for_the_scheduler(fields, problems):
    c = zones(taints=["special:NoSchedule"])
    c.deployment("web", on={"a": 2, "b": 2}, spec=spread("web", **fields))
    result = plan(c, SPREAD)
    assert (result.moves, len(result.unresolved)) == ([], problems)


def test_soft_constraints_count_only_if_asked_for():
    c = zones()
    c.deployment("web", on={"a": 3}, spec=spread("web", hard=False))
    assert "every spread constraint is met" in why_not(plan(c, SPREAD))
    assert moved(plan(c, policy(**{NAME: {"constraints": ["ScheduleAnyway"]}}))) == {
        ("web", "a", "b"): 1,
        ("web", "a", "c"): 1,
    }


def test_a_pods_constraints_are_judged_together():
    c = Cluster()
    c.nodes("a1", "a2", zone="a")
    c.nodes("b1", "b2", zone="b")
    both = spread("web")["topologySpreadConstraints"] + spread("web", HOSTNAME)["topologySpreadConstraints"]
    c.deployment("web", on={"a1": 1, "a2": 3}, spec={"topologySpreadConstraints": both})
    snapshot = snapshot_of(c)
    assert len(plan(snapshot, SPREAD).moves) == 2
    assert Counter(pod.node for pod in snapshot.pods.values()) == dict.fromkeys(("a1", "a2", "b1", "b2"), 1)
