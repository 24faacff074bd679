"""The default policy on everyday clusters. Loads are worked out anew from the raw objects and the moves."""

from collections import Counter, defaultdict

import pytest

from tests.builder import amount
from tests.lab.everyday import after_an_upgrade, one_empty_node, three_pools
from tests.unit.planner_runs import plan, snapshot_of

CLUSTERS = [(build, seed) for build in (one_empty_node, after_an_upgrade, three_pools) for seed in range(3)]


def outside_the_band(c, moves):
    """The nodes that these moves leave more than 10 points from the nodes with the same taints."""
    landings, outside = {move.pod.uid: move.placement.node for move in moves}, set()
    pools = defaultdict(list)
    for raw in c.objects:
        if raw["kind"] == "Node":
            pools[str(raw["spec"].get("taints"))].append(raw)
    for resource in ("cpu", "memory"):
        load = Counter()
        for pod in (raw for raw in c.objects if raw["kind"] == "Pod"):
            requests = (amount(each["resources"]["requests"][resource]) for each in pod["spec"]["containers"])
            load[landings.get(pod["metadata"]["uid"], pod["spec"]["nodeName"])] += sum(requests)
        for nodes in pools.values():
            room = {node["metadata"]["name"]: amount(node["status"]["allocatable"][resource]) for node in nodes}
            mean = sum(load[name] for name in room) / sum(room.values())
            outside |= {name for name in room if abs(load[name] / room[name] - mean) > 0.1 + 1e-9}
    return outside


@pytest.mark.parametrize(("build", "seed"), CLUSTERS)
def test_with_no_setting_it_does_what_it_can_and_names_each_node_that_it_leaves(build, seed):
    c = build(seed)
    snapshot = snapshot_of(c)
    result = plan(snapshot, min_ready_seconds=None)
    left = outside_the_band(c, result.moves)
    assert len(left) < len(outside_the_band(c, []))
    assert {problem.node for problem in result.unresolved if problem.strategy == "LowNodeUtilization"} == left
    assert all(" stay" in problem.reason for problem in result.unresolved)
    assert not any(move.downtime for move in result.moves)
    assert (result.stopped, plan(snapshot, min_ready_seconds=None).moves) == (None, [])


@pytest.mark.parametrize(("build", "seed"), CLUSTERS)
def test_with_surge_every_node_ends_within_the_band_without_downtime(build, seed):
    c = build(seed)
    snapshot = snapshot_of(c)
    result = plan(snapshot, surge=True, min_ready_seconds=None)
    assert outside_the_band(c, result.moves) == set()
    assert not any(move.downtime for move in result.moves)
    assert (result.stopped, plan(snapshot, surge=True, min_ready_seconds=None).moves) == (None, [])
