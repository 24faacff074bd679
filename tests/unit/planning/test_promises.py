"""The planner's promises, over random clusters and random policies. Loads are worked out anew from the raw objects."""

import random
from collections import Counter

import pytest

from tests.builder import HOSTNAME, ZONE, Cluster, anti_affinity, is_ready, node_affinity, spread, tolerate
from tests.policies import PREFERRED, REQUIRED, policy, targets
from tests.unit.planner_runs import plan, snapshot_of

SEEDS = range(300)
UNLIMITED = {"max_evictions": 10_000}


def random_case(seed):
    rng, c = random.Random(seed), Cluster()
    room = {}
    for number in range(rng.randint(3, 9)):
        name, cores = f"n{number}", rng.choice((2, 4, 4, 8, 16))
        taints = rng.choices(([], ["retired:NoSchedule"], ["spot:PreferNoSchedule"]), (16, 3, 1))[0]
        labels = {"disk": rng.choice(("ssd", "hdd"))}
        c.node(
            name,
            cores,
            f"{cores * 4}Gi",
            zone=rng.choice("abc"),
            labels=labels,
            taints=taints,
            cordoned=rng.random() < 0.05,
        )
        room[name] = [cores * 1000, cores * 4096]
    busy = rng.sample(sorted(room), rng.randint(1, len(room)))
    for number in range(rng.randint(2, 14)):
        name, cpu, memory, on = (
            f"w{number}",
            rng.choice((50, 100, 250, 500, 1000)),
            rng.choice((128, 512, 1024, 2048)),
            Counter(),
        )
        for node in rng.choices(busy, k=rng.choice((1, 2, 2, 3, 4, 6, 9))):
            if room[node][0] >= cpu and room[node][1] >= memory:
                room[node] = [room[node][0] - cpu, room[node][1] - memory]
                on[node] += 1
        spec = rng.choice(
            [
                *[{}] * 8,
                anti_affinity(name),
                anti_affinity(name, ZONE),
                spread(name),
                spread(name, HOSTNAME, skew=2),
                spread(name, hard=False),
                node_affinity("disk", "ssd"),
                node_affinity("disk", "ssd", weight=20),
                tolerate("retired"),
                {"volumes": [{"name": "scratch", "emptyDir": {}}]},
            ]
        )
        make = rng.choice((c.deployment, c.deployment, c.replicaset, c.statefulset))
        make(
            name,
            on=on,
            cpu=f"{cpu}m",
            memory=f"{memory}Mi",
            spec=spec,
            unready=rng.random() < 0.1,
            priority=rng.choice((None, None, 10)),
        )
        if rng.random() < 0.25:
            c.budget(name, max_unavailable=rng.choice((0, 1, 1, 2)))
    return c, random_policy(rng)


def random_policy(rng):
    if rng.random() < 0.25:
        return None
    balance = rng.choice(
        [
            {"LowNodeUtilization": targets(rng.choice((20, 30)), rng.choice((40, 50, 70)))},
            {"LowNodeUtilization": targets(10, 10, useDeviationThresholds=True)},
            {"LowNodeUtilization": targets(5, 8, "pods")},
            {"HighNodeUtilization": {"thresholds": {"cpu": 30}}},
            {},
        ]
    )
    others = {
        "RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": rng.random() < 0.5},
        "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [REQUIRED, PREFERRED][: rng.randint(1, 2)]},
        "RemovePodsViolatingInterPodAntiAffinity": {},
        "RemovePodsViolatingTopologySpreadConstraint": {
            "constraints": ["DoNotSchedule", "ScheduleAnyway"][: rng.randint(1, 2)]
        },
        "RemoveDuplicates": {},
    }
    chosen = [*balance.items(), *rng.sample(sorted(others.items()), rng.randint(0 if balance else 1, 5))]
    return policy(**dict(rng.sample(chosen, len(chosen))))


@pytest.fixture(scope="module")
def runs():
    done = []
    for seed in SEEDS:
        c, given = random_case(seed)
        snapshot = snapshot_of(c)
        done.append((seed, c, plan(snapshot, given, **UNLIMITED), plan(snapshot, given, **UNLIMITED)))
    assert sum(len(first.moves) for _, _, first, _ in done) > 3 * len(SEEDS)
    return done


def pods_of(c):
    return {raw["metadata"]["uid"]: raw for raw in c.objects if raw["kind"] == "Pod"}


def test_planning_again_after_a_plan_finds_nothing(runs):
    assert [seed for seed, _, _, second in runs if second.moves] == []


def test_a_pod_moves_at_most_once_and_never_to_its_own_node(runs):
    for seed, c, first, _ in runs:
        uids = [move.pod.uid for move in first.moves]
        assert len(set(uids)) == len(uids), seed
        assert set(uids) <= pods_of(c).keys(), seed
        assert all(move.placement.node not in (None, move.pod.node) for move in first.moves), seed


def test_every_landing_fits_before_the_old_pods_of_its_wave_are_gone(runs):
    for seed, c, first, _ in runs:
        pods, nodes = pods_of(c), {raw["metadata"]["name"]: raw for raw in c.objects if raw["kind"] == "Node"}
        cpu = {uid: int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"][:-1]) for uid, pod in pods.items()}
        load = Counter()
        for uid, pod in pods.items():
            load[pod["spec"]["nodeName"]] += cpu[uid]
        for wave in range(1, first.waves + 1):
            moves = [move for move in first.moves if move.wave == wave]
            for move in moves:
                node = nodes[move.placement.node]
                load[move.placement.node] += cpu[move.pod.uid]
                assert load[move.placement.node] <= 1000 * int(node["status"]["allocatable"]["cpu"]), seed
                hard = [taint for taint in node["spec"].get("taints", ()) if taint["effect"] == "NoSchedule"]
                assert not hard or (
                    pods[move.pod.uid]["spec"].get("tolerations") and not node["spec"].get("unschedulable")
                ), seed
            for move in moves:
                load[move.pod.node] -= cpu[move.pod.uid]


def test_no_workload_has_two_pods_down_or_loses_its_last(runs):
    for seed, c, first, _ in runs:
        replicas = Counter(pod["metadata"]["labels"]["app"] for pod in pods_of(c).values())
        unready = {pod["metadata"]["labels"]["app"] for pod in pods_of(c).values() if not is_ready(pod)}
        frozen = {raw["metadata"]["name"] for raw in c.objects if raw.get("spec", {}).get("maxUnavailable") == 0}
        for (_, name), count in Counter(
            (move.wave, move.workload.name) for move in first.moves if move.pod.ready
        ).items():
            assert (count, replicas[name] > 1, name in unready | frozen) == (1, True, False), seed


def test_protected_pods_stay_and_everything_has_a_reason(runs):
    assert any(item.refusal.reason.label == "local storage" for _, _, first, _ in runs for item in first.kept.values())
    for seed, c, first, _ in runs:
        pods = pods_of(c)
        assert not any(pods[move.pod.uid]["spec"].get("volumes") for move in first.moves), seed
        assert all(move.reason for move in first.moves), seed
        assert all(left.problem and left.reason for left in first.unresolved), seed
        assert all(item.refusal.detail for item in first.kept.values()), seed


def test_every_pod_on_a_retired_node_moves_or_has_a_reason_of_its_own():
    stays = 0
    for seed in SEEDS[:100]:
        c, _ = random_case(seed)
        retired = {raw["metadata"]["name"] for raw in c.objects if "retired" in str(raw.get("spec", {}).get("taints"))}
        due = {
            uid
            for uid, pod in pods_of(c).items()
            if pod["spec"]["nodeName"] in retired and "tolerations" not in pod["spec"]
        }
        result = plan(c, policy(RemovePodsViolatingNodeTaints={"includedTaints": ["retired"]}), **UNLIMITED)
        explained = {
            left.pod.uid
            for left in result.unresolved
            if left.reason.startswith(result.kept[left.pod.uid].refusal.reason.label)
        }
        assert sorted([*explained, *(move.pod.uid for move in result.moves)]) == sorted(due), seed
        stays += len(explained)
    assert stays > 20
