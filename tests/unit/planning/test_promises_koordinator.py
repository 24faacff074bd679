"""The planner's promises once more, with one of Koordinator's strategies added to each random policy."""

import random
from collections import Counter

import pytest

from plugins.module_utils._engine.policy.upstream import to_upstream
from tests.builder import ZONE
from tests.policies import policy
from tests.unit.planner_runs import plan, snapshot_of
from tests.unit.planning import test_promises as promises
from tests.unit.policies import koordinator, read, refusal, v1alpha1

SEEDS = range(150)
NAMES = ("FragmentationAware", "CustomPriority", "ScaleDownBinPack")


def random_arguments(name, rng):
    some = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["w0", "w1"]}]}
    tiers = [{"name": zone, "nodeSelector": {"matchLabels": {ZONE: zone}}} for zone in "abc"]
    return {"podSelectors": rng.choice(([], [{"selector": some}]))} | {
        "FragmentationAware": {"imbalanceThreshold": rng.choice((0.03, 0.08, 0.15))},
        "CustomPriority": {
            "evictionOrder": rng.sample(tiers, rng.randint(2, 3)),
            "mode": rng.choice(("BestEffort", "DrainNode")),
        },
        "ScaleDownBinPack": {"strategy": "EvictDirectly", "maxPodsToEvict": 10_000},
    }[name]


@pytest.fixture(scope="module")
def runs():
    done = []
    for seed in SEEDS:
        (c, given), rng, name = promises.random_case(seed), random.Random(seed), NAMES[seed % len(NAMES)]
        others = given["profiles"][0]["pluginConfig"] if given else []
        chosen = {entry["name"]: entry["args"] for entry in others} | {name: random_arguments(name, rng)}
        snapshot, both = snapshot_of(c), policy(**chosen)
        first = plan(snapshot, both, **promises.UNLIMITED)
        done.append((seed, c, first, plan(snapshot, both, **promises.UNLIMITED) if first.moves else first))
    moves = Counter(move.strategy for _, _, first, _ in done for move in first.moves)
    assert min(moves[name] for name in NAMES) > 20, moves
    return done


@pytest.mark.parametrize(
    "promise",
    [
        promises.test_planning_again_after_a_plan_finds_nothing,
        promises.test_a_pod_moves_at_most_once_and_never_to_its_own_node,
        promises.test_every_landing_fits_before_the_old_pods_of_its_wave_are_gone,
        promises.test_no_workload_has_two_pods_down_or_loses_its_last,
        promises.test_protected_pods_stay_and_everything_has_a_reason,
    ],
)
def test_the_promise_holds(runs, promise):
    promise(runs)


@pytest.mark.parametrize("name", NAMES)
def test_each_is_read_in_every_dialect_and_refused_for_the_upstream_descheduler(name):
    args = random_arguments(name, random.Random(0))
    given = policy(**{name: args})
    assert read(given).strategies == read(koordinator(**{name: args})).strategies
    assert read(given).strategies == read(v1alpha1(**{name: args})).strategies
    assert f"{name}: the upstream descheduler does not have" in refusal(given, lambda raw: to_upstream(raw, None))
