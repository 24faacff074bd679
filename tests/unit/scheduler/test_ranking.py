"""Above 100 nodes, the model takes short cuts, and the scheduler samples. Both are held against brute force."""

from dataclasses import replace
from random import Random

import pytest

from plugins.module_utils._engine.cluster.nodeset import node_set
from plugins.module_utils._engine.cluster.version import Version
from plugins.module_utils._engine.scheduler.model import Scheduler
from plugins.module_utils._engine.scheduler.profile import DEFAULT_WEIGHTS, SchedulerProfile
from plugins.module_utils._engine.scheduler.sampling import chance_to_see, orders
from tests.builder import Cluster, node_affinity, timestamp
from tests.unit.planner_runs import snapshot_of


def amounts(random):
    return {"cpu": f"{random.choice((0, 50, 400, 1100))}m", "memory": f"{random.choice((0, 100, 900, 2500))}Mi"}


def uneven_cluster(random):
    """Pods without requests fill some nodes for scoring, though not for filtering. Some pods are terminating."""
    c = Cluster()
    for index in range(130):
        name, taints = f"n{index}", ["spot:PreferNoSchedule"] * (index % 9 == 0)
        c.node(
            name, cpu=random.choice("248"), memory=random.choice(("4Gi", "8Gi")), zone="abc"[index % 3], taints=taints
        )
        pods = [c.pod(f"{name}-{n}", on=name, **amounts(random)) for n in range(random.randint(0, 3))]
        pods += c.replicaset(name, on={name: random.choice((0, 0, 3, 19))}, cpu=None, memory=None).pods
        for pod in pods[random.choice((0, 2, 99, 99)) :]:
            pod["metadata"]["deletionTimestamp"] = timestamp(c.now)
    for index in range(6):
        c.pod(f"plain-{index}", **amounts(random))
    c.pod("modest", cpu=None, memory=None)
    c.pod("choosy", spec=node_affinity("topology.kubernetes.io/zone", "a", weight=10))
    c.pod("pod-level", cpu=None, memory=None, spec={"resources": {"requests": {"cpu": "1500m"}}})
    return c


def exact_scores(snapshot, profiles, pod, feasible, steered):
    ranking = replace(Scheduler(snapshot, profiles).rank(pod, feasible), bound=None)
    return {node.name: ranking.best(node.bit, steered)[0] for node in snapshot.nodes.among(feasible)}


@pytest.mark.parametrize("minor", [34, 36])
@pytest.mark.parametrize(("seed", "fit", "balance"), [(0, 1, 1), (1, 1, 1), (2, 5, 2), (3, 2, 2), (4, 1, 0), (5, 1, 3)])
def test_the_bound_hides_no_rival_now_or_once_terminating_pods_are_gone(seed, fit, balance, minor):
    random = Random(seed)
    weights = DEFAULT_WEIGHTS | {"NodeResourcesFit": fit, "NodeResourcesBalancedAllocation": balance}
    profiles = {"default-scheduler": SchedulerProfile(weights)}
    cluster = uneven_cluster(random)
    now, later = (snapshot_of(cluster, Version(1, minor)) for _ in range(2))
    for pod in [pod for pod in later.pods.values() if pod.terminating]:
        later.drop(pod)
    model = Scheduler(now, profiles)
    assert len(now.pending) == 9
    assert len(later.pods) < len(now.pods)
    bounded = 0
    for pod in now.pending.values():
        feasible, steered = model.feasible(pod), node_set(random.sample(list(now.nodes), 20))
        ranking = model.rank(pod, feasible)
        bounded += ranking.bound is not None
        present, future = (exact_scores(snapshot, profiles, pod, feasible, steered) for snapshot in (now, later))
        highest = {name: max(score, future[name]) for name, score in present.items()}

        for score in set(highest.values()):
            found = {node.name for node in now.nodes.among(ranking.reaching(feasible, score, steered))}
            assert {name for name in highest if highest[name] >= score} <= found, pod
        assert not ranking.reaching(feasible, max(highest.values()) + 100 * (fit + balance), steered)
        top, winners = ranking.best(feasible, steered)
        assert {present[node.name] for node in now.nodes.among(winners)} == {top}
    # There is no bound where balance outweighs fit, and that case tests the ranking without one.
    assert bool(bounded) == (balance <= fit)


def test_the_bound_finds_the_one_idle_node_and_rules_out_the_rest():
    c = Cluster()
    c.nodes(*(f"n{index}" for index in range(150)))
    c.replicaset("busy", on={f"n{index}": 1 for index in range(150) if index != 77}, cpu="2")
    c.pod("new")
    snapshot = snapshot_of(c)
    (pod,) = snapshot.pending.values()
    ranking = Scheduler(snapshot).rank(pod, snapshot.nodes.all)

    top, winners = ranking.best(snapshot.nodes.all)

    assert ranking.bound is not None
    assert winners == ranking.reaching(snapshot.nodes.all, top, 0) == snapshot.nodes["n77"].bit


def by_rotation(ring, wanted, sample):
    return sum(any(node.bit & wanted for node in (ring * 2)[i : i + sample]) for i in range(len(ring))) / len(ring)


@pytest.mark.parametrize("seed", range(10))
def test_the_chance_to_see_a_node_is_the_share_of_samples_that_hold_it(seed):
    random, c = Random(seed), Cluster()
    c.nodes(*(f"n{index:03d}" for index in range(400)))
    nodes = snapshot_of(c).nodes
    ring = [node for node in nodes if random.random() < 0.9]
    groups = random.sample(range(len(ring)), 1 + seed % 3)
    wanted = node_set(node for start in groups for node in ring[start : start + random.randint(1, 30)])
    feasible, [parts] = node_set(ring), orders(nodes)
    exact = by_rotation(ring, wanted, 100)

    assert chance_to_see(wanted, feasible, [node.bit for node in nodes], 100) == pytest.approx(exact)
    # Each end of each group is known only to within one part.
    error = chance_to_see(wanted, feasible, parts, 100) - exact
    assert -1e-9 <= error <= 2 * len(groups) * parts[0].bit_count() / len(ring)
    assert chance_to_see(0, feasible, parts, 100) == 0


def test_the_scheduler_takes_the_zones_in_turn():
    c = Cluster()
    c.nodes("a1", "a2", "a3", zone="a")
    c.nodes("b1", "b2", zone="b")
    nodes = snapshot_of(c).nodes

    assert [nodes.describe(part) for part in orders(nodes)[0]] == ["a1", "b1", "a2", "b2", "a3"]


@pytest.mark.parametrize(("together", "chance"), [("by name", 0.5), ("by age", 0.5), ("neither", 1)])
def test_a_sample_may_follow_the_names_of_the_nodes_or_the_order_of_their_joining(together, chance):
    c = Cluster()
    # Every tenth node by name joined on the same day.
    for index, raw in enumerate(c.nodes(*(f"n{index:03d}" for index in range(400)))):
        raw["metadata"]["creationTimestamp"] = timestamp(index % 10 * 86400 + index)
    c.pod("new")
    snapshot = snapshot_of(c)
    (pod,), nodes = snapshot.pending.values(), list(snapshot.nodes)
    wanted = {"by name": nodes[:10], "by age": nodes[::10], "neither": nodes[::41]}[together]

    found = Scheduler(snapshot).chance_to_see(pod, node_set(wanted), snapshot.nodes.all)

    assert found == pytest.approx(chance, abs=0.07)
