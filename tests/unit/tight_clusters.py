"""Small clusters with little room, and the fewest moves that drain them, by brute force."""

import random
from collections import deque

from tests.builder import Cluster
from tests.unit.planner_runs import drained

SIZE = 16  # of a node, in cores and in Gi


def against_brute_force(seed, clusters):
    """Our moves beyond the fewest, or None for a failure, on so many clusters that need a chain to be drained."""
    rng, extra = random.Random(seed), []
    while len(extra) < clusters:
        c, pods = tight_cluster(rng)
        if (best := fewest_moves(pods)) and best > sum(node == "old" for node, _, _ in pods):
            result = drained(c, "old")
            extra.append(None if result.blockers else len(result.plan.moves) - best)
    return extra


def tight_cluster(rng):
    """A cluster whose node `old` is to be drained, and its pods as (node, cpu, memory)."""
    c, pods = Cluster(), []
    # Each pod has a sibling here, so that it may move without downtime.
    c.node("siblings", cpu="1000", memory="1000Gi", taints=["reserved=yes:NoSchedule"])
    for node in ["old", *"abcd"[: rng.randint(3, 4)]]:
        c.node(node, cpu=SIZE, memory=f"{SIZE}Gi")
        cpu_left, memory_left, spare = SIZE, SIZE, rng.randint(5, 10) if node == "old" else rng.randint(3, 6)
        while cpu_left > spare and memory_left > 3 and sum(pod[0] == node for pod in pods) < 4:
            cpu = rng.randint(3, min(7, cpu_left)) if node == "old" else rng.randint(1, min(6, cpu_left - 1))
            memory = rng.randint(1, min(5, memory_left))
            c.deployment(f"app-{len(pods)}", on={node: 1, "siblings": 1}, cpu=cpu, memory=f"{memory}Gi")
            pods.append((node, cpu, memory))
            cpu_left, memory_left = cpu_left - cpu, memory_left - memory
    return c, pods


def fewest_moves(pods):
    """Tries every order of moves in which each pod moves at most once, onto room that is free. None if none works."""
    start = tuple(node for node, _, _ in pods)
    nodes = sorted(set(start) - {"old"})
    if any(sum(pod[axis] for pod in pods) > SIZE * len(nodes) for axis in (1, 2)):
        return None
    queue, seen = deque([(start, 0)]), {start}
    while queue:
        places, moves = queue.popleft()
        if "old" not in places:
            return moves
        for node in nodes:
            here = [pod for pod, place in zip(pods, places, strict=True) if place == node]
            free_cpu, free_memory = (SIZE - sum(pod[axis] for pod in here) for axis in (1, 2))
            for index, (home, cpu, memory) in enumerate(pods):
                after = (*places[:index], node, *places[index + 1 :])
                if places[index] == home and cpu <= free_cpu and memory <= free_memory and after not in seen:
                    seen.add(after)
                    queue.append((after, moves + 1))
    return None
