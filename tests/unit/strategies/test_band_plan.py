"""The band chooses its moves for a pool as a whole."""

import pytest

from tests.benchmarks.restarts import cluster, instance, outcome, planned
from tests.builder import Cluster
from tests.unit.planner_runs import moved, names, plan

BAND = {"strategies": ["LowNodeUtilization"]}


def pool(**ballast):
    """Nodes of 100 cores, each with so many taken by a pod that cannot move."""
    c = Cluster()
    for node, cores in ballast.items():
        c.node(node, cpu="100")
        c.pod(f"ballast-{node}", on=node, cpu=str(cores), memory=None)
    return c


# The fewest moves, and how many of those are of a higher priority, as CP-SAT has proved them.
@pytest.mark.parametrize(("seed", "fewest", "important"), [(2, 7, 0), (3, 7, 0), (8, 3, 0), (9, 8, 1), (14, 3, 0)])
def test_it_needs_as_few_moves_as_an_exact_solver(seed, fewest, important):
    assert outcome(instance(seed), [])["outside"]
    found = planned(instance(seed))
    assert (found["moves"], found["important"], found["outside"], found["second_run"]) == (fewest, important, 0, 0)


def test_one_move_serves_a_full_node_and_an_empty_one():
    c = pool(full=41, empty=25, even=36, other=55)
    c.deployment("small", on={"full": 1, "even": 1}, cpu="3", memory=None)
    c.deployment("large", on={"full": 1, "even": 1}, cpu="18", memory=None)
    assert moved(plan(c, **BAND)) == {("large", "full", "empty"): 1}


@pytest.mark.parametrize(
    ("options", "expected"), [({"surge": True}, ["single"]), ({"allow_downtime": True}, ["web"] * 3), ({}, ["web"] * 3)]
)
def test_a_single_replica_comes_last_only_if_it_would_have_downtime(options, expected):
    c = pool(full=45, empty=25)
    c.deployment("web", on={"full": 3}, cpu="5", memory=None)
    c.deployment("single", on={"full": 1}, cpu="15", memory=None)
    assert names(plan(c, **BAND, **options)) == expected


@pytest.mark.parametrize(("strategy", "expected"), [("RollingUpdate", ["single"]), ("Recreate", ["web"] * 3)])
def test_where_downtime_is_allowed_only_a_single_replica_that_cannot_surge_comes_last(strategy, expected):
    c = pool(full=45, empty=25)
    c.deployment("web", on={"full": 3}, cpu="5", memory=None)
    c.deployment("single", on={"full": 1}, cpu="15", memory=None, strategy=strategy)
    assert names(plan(c, surge=True, allow_downtime=True, **BAND)) == expected


@pytest.mark.parametrize(("humble", "expected"), [(3, ["humble"] * 3), (2, ["important"])])
def test_an_important_pod_moves_only_if_it_must_and_then_spares_the_others(humble, expected):
    c = pool(full=60 - 5 * humble, empty=10)
    c.deployment("humble", on={"full": humble}, cpu="5", memory=None)
    c.deployment("important", on={"full": 1, "empty": 1}, cpu="15", memory=None, priority=100)
    assert names(plan(c, **BAND)) == expected


def test_other_pods_move_when_a_move_of_the_plan_is_refused():
    c = pool(full=45, empty=25)
    c.deployment("web", on={"full": 3}, cpu="5", memory=None)
    c.deployment("single", on={"full": 1}, cpu="15", memory=None, namespace="tight")
    c.quota({"pods": "1"}, namespace="tight")
    result = plan(c, surge=True, **BAND)
    assert (names(result), result.unresolved) == (["web"] * 3, [])


@pytest.mark.parametrize("seed", [2, 4, 11, 17])
def test_a_run_that_is_held_to_a_dry_runs_plan_finds_a_way_within_it(seed):
    case = instance(seed)
    dry = plan(cluster(case), surge=case.surge)
    entries = [{"namespace": "default", "workload": str(m.workload), "method": m.method.name} for m in dry.moves]
    result = plan(cluster(case), surge=case.surge, approved_plan={"moves": entries})
    assert (sorted(names(result)), result.unresolved) == (sorted(names(dry)), dry.unresolved)
