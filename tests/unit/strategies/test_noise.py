"""Load that does not last is no reason to move a pod."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.usage import METRICS_API
from tests.builder import Cluster
from tests.policies import policy, targets
from tests.unit.planner_runs import kept, measured, moved, plan, planner_for

BY_USE = policy(LowNodeUtilization=targets(20, 50, metricsUtilization={"source": "KubernetesMetrics"}))


def sampled(**earlier):
    """The node a now uses 80% of its cpu, and b none. `earlier` has each node's percentages before that."""
    c = Cluster()
    c.nodes("a", "b", cpu="10")
    c.deployment("web", on={"a": 8})
    snapshot = measured(c, {"web": {"cpu": "1"}}, samples=3)
    usage = snapshot.usage[METRICS_API]
    for node, percentages in earlier.items():
        usage.earlier[node] = [replace(usage.nodes[node], use={"cpu": 100 * share}) for share in percentages]
    return snapshot


@pytest.mark.parametrize("earlier", [[], [80], [80, 40], [40, 80]])
def test_a_spike_moves_no_pod(earlier):
    result = plan(sampled(a=earlier), BY_USE)
    assert (result.moves, result.unresolved[0].reason) == ([], "its load has not lasted for 3 samples in a row")


@pytest.mark.parametrize(("earlier", "moves"), [([80, 80], 3), ([40, 80, 90], 3), ([60, 80], 1)])
def test_only_the_part_of_the_load_that_lasts_is_moved(earlier, moves):
    assert moved(plan(sampled(a=earlier), BY_USE)) == {("web", "a", "b"): moves}


@pytest.mark.parametrize(("earlier", "wanted"), [([], True), ([80], True), ([40], False), ([80, 80], False)])
def test_samples_are_taken_only_until_they_settle_the_matter(earlier, wanted):
    planner = planner_for(sampled(a=earlier), BY_USE)
    assert planner.wants_samples() == wanted


def test_a_node_that_is_idle_for_a_moment_takes_nothing():
    result = plan(sampled(b=[45, 45]), BY_USE)
    assert result.moves == []
    assert result.unresolved[0].reason.startswith("no node is under every threshold")


def test_the_one_sample_of_a_snapshot_file_is_taken_to_last():
    snapshot = sampled(a=[], b=[])
    snapshot.usage[METRICS_API].live = False
    assert len(plan(snapshot, BY_USE).moves) == 3


def even_with_jobs(age):
    c = Cluster()
    c.nodes("a", "b", "c", cpu="10")
    c.deployment("web", on={"a": 8, "b": 8, "c": 8}, cpu="500m", memory=None)
    c.job("report", on={"a": 5}, cpu="1", memory=None, age=age)
    return c


@pytest.mark.parametrize("given", [None, policy(LowNodeUtilization=targets(45, 65))])
def test_job_pods_move_others_only_once_they_have_run_for_ten_minutes(given):
    result = plan(even_with_jobs(age=590), given, strategies=["LowNodeUtilization"])
    assert result.moves == []
    assert [left.reason for left in result.unresolved] == [
        "only Job pods that have run for less than 10m put it over the target"
    ]
    assert plan(even_with_jobs(age=610), given, strategies=["LowNodeUtilization"]).moves


def test_short_lived_pods_still_take_room():
    c = Cluster()
    c.nodes("hot", "busy", cpu="10")
    c.deployment("web", on={"hot": 2}, cpu="4")
    c.job("report", on={"busy": 1}, cpu="2", age=5)
    result = plan(c, policy(LowNodeUtilization=targets(30, 50)))
    assert kept(result) == {"no usable destination": "no node that is under-used has room for it within the target"}
