"""The options band, source and evictor."""

import re

import pytest
import yaml

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.model import DEFAULT_PROTECTIONS
from tests.builder import Cluster
from tests.policies import TAINTS, koordinator, policy, targets
from tests.unit.planner_runs import names, plan, planner_for


def tuned(given=None, **options):
    return planner_for(Cluster(), given, **options).policy


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (None, {"band": 0}, "band: must be at least 1, not 0"),
        (None, {"band": 101}, "band: must be at most 100, not 101"),
        (None, {"band": float("nan")}, "band: must be a number"),
        (TAINTS, {"band": 10}, "band: tunes only the default policy"),
        (TAINTS, {"source": "requests"}, "source: tunes only the default policy"),
        (None, {"band": 5, "strategies": ["RemoveDuplicates"]}, "band: .* strategies leaves out LowNodeUtilization"),
        (None, {"evictor": {"evictLocalStoragePod": True}}, "did you mean evictLocalStoragePods"),
        (None, {"evictor": {"minReplicas": -1}}, "evictor.minReplicas: must be at least 0"),
        (None, {"evictor": {"podProtections": {"defaultDisabled": ["PodsWithPVC"]}}}, "ignorePvcPods: false"),
    ],
)
def test_an_option_without_meaning_or_out_of_range_is_an_error(given, options, message):
    with pytest.raises(InputError, match=message):
        tuned(given, **options)


def hint(pattern, given=None, **options):
    with pytest.raises(InputError) as refused:
        tuned(given, **options)
    return yaml.safe_load(re.search(pattern, str(refused.value))[1])


def test_the_hint_for_source_makes_a_policy_go_by_real_use():
    own = policy(LowNodeUtilization=targets(20, 60))
    arguments = hint(r"set (.*) in its LowNodeUtilization", own, source="metrics")

    assert tuned(policy(LowNodeUtilization=targets(20, 60, **arguments))).strategies[0].usage_source


def test_thresholds_are_advised_only_to_a_policy_that_has_them():
    assert hint(r"set the (\w+) of its", policy(LowNodeUtilization=targets(20, 60)), band=5) == "thresholds"
    assert hint(r"leave out either the policy or (\w+)", TAINTS, band=5) == "band"


def test_the_hint_for_pods_with_a_claim_lets_them_move():
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.statefulset("db", on={"old": 1, "new": 1}, claim="data")
    evictor = hint(r"; (.*) lifts it", evictor={"podProtections": {"defaultDisabled": ["PodsWithPVC"]}})

    assert (names(plan(c)), names(plan(c, evictor=evictor))) == ([], ["db"])


@pytest.mark.parametrize(
    ("evictor", "changed"),
    [
        ({}, {"PodsWithPVC"}),
        ({"evictLocalStoragePods": True}, {"PodsWithPVC", "PodsWithLocalStorage"}),
        ({"ignorePvcPods": False}, set()),
        ({"podProtections": {"defaultDisabled": ["PodsWithLocalStorage"]}}, {"PodsWithPVC", "PodsWithLocalStorage"}),
        ({"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}, {"PodsWithPVC", "PodsWithoutPDB"}),
        ({"podProtections": {"extraEnabled": []}}, set()),
    ],
)
def test_evictor_changes_only_the_protections_that_it_names(evictor, changed):
    assert tuned(evictor=evictor).profiles[0].evictor.protections ^ DEFAULT_PROTECTIONS == changed


def test_evictor_is_laid_over_every_profile_and_leaves_its_other_arguments():
    given = policy({"minReplicas": 3, "minPodAge": "5m", "evictLocalStoragePods": True}, RemoveDuplicates={})
    given["profiles"].append(TAINTS["profiles"][0] | {"name": "second"})
    first, second = (
        p.evictor for p in tuned(given, evictor={"minReplicas": 2, "evictLocalStoragePods": False}).profiles
    )
    assert (first.min_replicas, first.min_age, first.protections) == (2, 300, DEFAULT_PROTECTIONS)
    assert (second.min_replicas, second.min_age) == (2, 0)


def test_evictor_keeps_the_namespaces_and_limits_of_a_migration_controller():
    given = koordinator({"namespaces": {"exclude": ["pay"]}}, lowThresholds={"cpu": 30}, highThresholds={"cpu": 60})
    before, after = (tuned(given, evictor=e).profiles[0].evictor for e in (None, {"ignorePvcPods": True}))
    assert (after.scope, after.migration) == (before.scope, before.migration)
    assert after.protections - before.protections == {"PodsWithPVC"}
