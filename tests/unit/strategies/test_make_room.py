import random
from itertools import combinations, product

import pytest

from tests.builder import Cluster, anti_affinity
from tests.policies import policy
from tests.unit.planner_runs import names, plan, snapshot_of

MAKE_ROOM = policy(MakeRoomForPendingPods={})


def fragmented(**tenant):
    """A core is free on each of three nodes."""
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("small", on={"a": 6}, cpu="500m", **tenant)
    c.deployment("medium", on={"b": 3, "c": 3}, cpu="1", **tenant)
    return c


def test_the_node_that_takes_the_fewest_moves_is_cleared():
    c = fragmented()
    c.pod("big", cpu="2")
    snapshot = snapshot_of(c)
    assert names(plan(snapshot, MAKE_ROOM)) == ["medium"]
    assert not snapshot.pending


def test_nothing_is_evicted_for_a_pod_that_still_would_not_fit():
    c = fragmented()
    c.pod("big", cpu="3")
    c.pod("crumb-a", on="a", cpu="1m")
    c.pod("crumb-b", on="b", cpu="1m")
    c.node("tiny", cpu="100m")
    result = plan(c, MAKE_ROOM)
    assert (result.moves, len(result.unresolved)) == ([], 1)


@pytest.mark.parametrize(("cpu", "why"), [("5", "even if that were empty"), ("3500m", "together have 3 cpu free")])
def test_it_says_when_only_a_new_node_can_help(cpu, why):
    c = fragmented()
    c.pod("big", cpu=cpu)
    (left,) = plan(c, MAKE_ROOM).unresolved
    assert left.reason.startswith("only a new node can help")
    assert why in left.reason


def test_a_higher_priority_is_never_displaced():
    c = fragmented(priority=10)
    c.pod("big", cpu="2")
    result = plan(c, MAKE_ROOM)
    assert result.moves == []
    assert "(higher priority: its priority of 10 is above" in result.unresolved[0].reason


def test_it_names_the_protections_that_are_in_the_way():
    c = fragmented(spec={"volumes": [{"name": "cache", "emptyDir": {}}]})
    c.pod("big", cpu="2")
    (left,) = plan(c, MAKE_ROOM).unresolved
    assert "if these pods could make way: default/medium" in left.reason
    assert "(PodsWithLocalStorage)" in left.reason
    lifted = policy(evictor={"evictLocalStoragePods": True}, MakeRoomForPendingPods={})
    assert names(plan(c, lifted)) == ["medium"]


def test_it_says_when_the_bound_was_the_cause():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("small", on={"a": 6, "b": 6, "c": 6}, cpu="500m")
    c.pod("big", cpu="2")
    (left,) = plan(c, policy(MakeRoomForPendingPods={"maxMovesPerPod": 1})).unresolved
    assert "stopped at its bound" in left.reason
    assert names(plan(c, policy(MakeRoomForPendingPods={"maxMovesPerPod": 2}))) == ["small", "small"]


def test_the_higher_priority_is_served_first():
    c = fragmented()
    c.pod("humble", cpu="2")
    c.pod("important", cpu="2", priority=10)
    assert {move.awaited.name for move in plan(c, MAKE_ROOM).moves} == {"important"}


def test_gated_and_nominated_pods_are_left_alone():
    c = fragmented()
    c.pod("gated", cpu="2", spec={"schedulingGates": [{"name": "wait"}]})
    c.pod("nominated", cpu="2")["status"]["nominatedNodeName"] = "a"
    result = plan(c, MAKE_ROOM)
    assert (result.moves, result.unresolved) == ([], [])


def test_a_pod_that_its_anti_affinity_forbids_is_moved_out_of_the_way():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("noisy", on={"a": 1, "b": 2})
    c.pod("quiet", spec=anti_affinity("noisy"))
    assert [move.pod.node for move in plan(c, MAKE_ROOM).moves] == ["a"]


def fewest_moves(free, tenants, need):
    """By brute force: every set of pods on one node, in every assignment to the other nodes."""

    def fits(sizes, room):
        return all(sum(size[axis] for size in sizes) <= room[axis] for axis in (0, 1))

    for count in range(1, 7):
        for node, pods in tenants.items():
            others = [name for name in free if name != node]
            for leaving in combinations(pods, count):
                if fits([need], [free[node][axis] + sum(size[axis] for size in leaving) for axis in (0, 1)]):
                    for homes in product(others, repeat=count):
                        if all(
                            fits([s for s, home in zip(leaving, homes, strict=True) if home == n], free[n])
                            for n in others
                        ):
                            return count
    return 0


def test_on_small_random_clusters_it_needs_as_few_moves_as_a_brute_force_search():
    rng, agreed, solvable, cases = random.Random(6), 0, 0, 100
    for _ in range(cases):
        c, free, tenants = Cluster(), {}, {}
        c.node("twin", cpu="1000", memory="1000Gi", taints=["full:NoSchedule"])
        for node in "abcde"[: rng.randint(3, 5)]:
            c.node(node, cpu="16", memory="16Gi")
            free[node], tenants[node] = [16, 16], []
            while len(tenants[node]) < 6 and min(free[node]) > 6:
                size = (rng.randint(1, 5), rng.randint(1, 4))
                c.deployment(
                    f"{node}-{len(tenants[node])}", on={node: 1, "twin": 1}, cpu=size[0], memory=f"{size[1]}Gi"
                )
                tenants[node].append(size)
                free[node] = [room - taken for room, taken in zip(free[node], size, strict=True)]
        need = (min(max(cpu for cpu, _ in free.values()) + rng.randint(1, 8), 16), rng.randint(2, 12))
        c.pod("big", cpu=need[0], memory=f"{need[1]}Gi")
        best, snapshot = fewest_moves(free, tenants, need), snapshot_of(c)
        moves = len(plan(snapshot, MAKE_ROOM).moves)
        assert bool(moves) == (not snapshot.pending)
        solvable += bool(best)
        agreed += bool(best) and 0 < moves <= best
    assert solvable > cases / 2
    assert agreed >= 0.95 * solvable


def gpu_nodes(nodes, waiting):
    """Each node has one of its eight GPUs in use. Pods that were made in the same second each wait for all eight."""
    c, gpu = Cluster(), "nvidia.com/gpu"
    names = [f"n{number:03d}" for number in range(nodes)]
    c.nodes(*names, cpu="64", memory="256Gi", resources={gpu: "8"})
    c.deployment("infer", on=dict.fromkeys(names, 1), requests={gpu: "1"}, limits={gpu: "1"})
    for number in range(waiting):
        c.pod(f"train-{number}", requests={gpu: "8"}, limits={gpu: "8"})
    return c


@pytest.mark.parametrize(("nodes", "waiting", "served"), [(2, 3, 1), (12, 10, 10), (16, 20, 14), (150, 10, 10)])
def test_room_is_made_for_like_pods_whichever_of_them_the_scheduler_takes_first(nodes, waiting, served):
    snapshot = snapshot_of(gpu_nodes(nodes, waiting))
    result = plan(snapshot, MAKE_ROOM)
    assert (len(result.moves), len(snapshot.pending)) == (served, waiting - served)
    assert sorted(left.pod.uid for left in result.unresolved) == sorted(snapshot.pending)
    assert plan(snapshot, MAKE_ROOM).moves == []
