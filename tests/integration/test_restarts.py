"""The real scheduler follows the plans that save restarts."""

import pytest

from tests.benchmarks.restarts import cluster, instance, outcome
from tests.integration.rebalancing import assert_safe, pods_on, rebalance, run
from tests.unit.strategies.test_make_room import MAKE_ROOM, gpu_nodes


@pytest.mark.parametrize(("seed", "fewest"), [(1, 5), (2, 7), (3, 7)])
def test_a_real_run_takes_as_few_moves_as_an_exact_solver(lab, seed, fewest):
    case = instance(seed)
    lab.load(cluster(case))
    landings = rebalance(lab, surge=case.surge).seen.landings
    found = outcome(case, [(each.workload.rpartition("/")[2], each.from_node, each.to_node) for each in landings])
    assert (found["moves"], found["outside"]) == (fewest, 0)


def test_room_is_made_for_like_pods_that_each_need_a_whole_node(lab):
    lab.load(gpu_nodes(nodes=4, waiting=3))
    with lab.witness() as seen:
        result = run(lab, MAKE_ROOM)
    assert_safe(seen, result)
    assert (len(seen.evicted), result["unresolved"]) == (3, [])
    assert sorted(pods_on(lab).values()) == [1, 1, 1, 4]
