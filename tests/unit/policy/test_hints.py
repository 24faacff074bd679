"""Following the hint in a policy's error works. Where a hint names a key or a place, the test reads it from there."""

import copy
import re

import pytest

from plugins.module_utils._engine.cluster.constraints import REQUIRED
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy import v1alpha1 as old_dialect
from plugins.module_utils._engine.policy.evictor import OWN_ARGUMENTS
from plugins.module_utils._engine.policy.reading import read_policy, select
from plugins.module_utils._engine.policy.upstream import to_upstream
from plugins.module_utils._engine.strategies.table import STRATEGIES
from tests.unit.policies import BY_QUERY, LOAD, TAINTS, THRESHOLDS, koordinator, read, refusal, v1alpha1, v1alpha2

LNU, SPREAD = "LowNodeUtilization", "RemovePodsViolatingTopologySpreadConstraint"
KEEP = {"exclude": ["keep"]}
NEEDED = {name: {} for name in STRATEGIES} | {
    LNU: THRESHOLDS,
    "HighNodeUtilization": {"thresholds": {"cpu": 20}},
    "LowNodeLoad": LOAD,
    "CustomPriority": {"evictionOrder": [{"name": name, "nodeSelector": {}} for name in "ab"]},
    "PodLifeTime": {"maxPodLifeTimeSeconds": 60},
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 5},
    "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [REQUIRED]},
}
EVICTOR_VALUES = dict.fromkeys(OWN_ARGUMENTS, True) | {
    "podProtections": {"extraEnabled": ["PodsWithPVC"]},
    "priorityThreshold": {"value": 5},
    "minReplicas": 2,
    "minPodAge": "1m",
    "noEvictionPolicy": "Mandatory",
    "namespaceLabelSelector": {"matchLabels": {"a": "b"}},
}


def entry_of(policy, plugin):
    return next(entry for entry in policy["profiles"][0]["pluginConfig"] if entry["name"] == plugin)


def hint(policy, pattern, reader=read):
    message = refusal(policy, reader)
    match = re.search(pattern, message)
    assert match, message
    return match


def takes_effect(policy):
    """It is read, and no part of it is merely noted."""
    return read(policy).not_applying == ()


@pytest.mark.parametrize("dialect", [v1alpha2, koordinator])
@pytest.mark.parametrize("key", ["namespaces", "evictableNamespaces"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_namespaces_beside_args_are_sent_to_the_key_that_the_strategy_takes(dialect, key, name):
    policy = dialect(**{name: dict(NEEDED[name])})
    without, entry = read(policy), entry_of(policy, name)
    entry[key] = KEEP
    called = hint(policy, r"it goes under args(?:, as (\w+))?$")[1]
    entry["args"][called or key] = entry.pop(key)
    assert read(policy) != without


@pytest.mark.parametrize(
    ("name", "key"), [(LNU, "namespaces"), ("LowNodeLoad", "namespaces"), (TAINTS, "evictableNamespaces")]
)
def test_the_other_strategies_word_for_namespaces_is_corrected(name, key):
    called = hint(v1alpha2(**{name: NEEDED[name] | {key: KEEP}}), r"call it (\w+)$")[1]
    assert read(v1alpha2(**{name: NEEDED[name] | {called: KEEP}})).strategies[0].scope.excluded == {"keep"}


@pytest.mark.parametrize(("name", "key"), [(name, key) for name, args in NEEDED.items() for key in args])
def test_a_required_argument_beside_args_is_sent_there_and_not_called_missing(name, key):
    policy = v1alpha2(**{name: dict(NEEDED[name])})
    entry = entry_of(policy, name)
    entry[key] = entry["args"].pop(key)
    hint(policy, rf"\]\.{key}: does not belong here; it goes under args$")


@pytest.mark.parametrize("written", ["params", "arg", "Args"])
def test_another_word_for_args_is_corrected(written):
    policy = v1alpha2(LowNodeUtilization=THRESHOLDS)
    entry = entry_of(policy, LNU)
    entry[written] = entry.pop("args")
    called = hint(policy, r"(?:call it|did you mean) (\w+)")[1]
    entry[called] = entry.pop(written)
    assert takes_effect(policy)


@pytest.mark.parametrize("where", ["at the top", "beside args", "in args"])
@pytest.mark.parametrize(
    ("key", "value"), [*EVICTOR_VALUES.items(), ("thresholdPriority", 5), ("thresholdPriorityClassName", "a")]
)
def test_an_argument_of_the_evictor_is_sent_to_the_evictor(where, key, value):
    policy = v1alpha2(RemoveDuplicates={})
    entry = entry_of(policy, "RemoveDuplicates")
    {"at the top": policy, "beside args": entry, "in args": entry["args"]}[where][key] = value
    plugin, outer, inner = hint(
        policy, r"under the args of (\w+), in a profile's pluginConfig(?:, as (\w+)\.(\w+))?$"
    ).groups()
    assert takes_effect(v1alpha2(RemoveDuplicates={}, **{plugin: {outer: {inner: value}} if outer else {key: value}}))


@pytest.mark.parametrize(("key", "value"), EVICTOR_VALUES.items())
def test_koordinator_sends_an_argument_to_an_evictor_that_has_it_and_runs(key, value):
    plugin, point = hint(
        koordinator({key: value}, LowNodeLoad=LOAD), r"args of .*?([A-Z]\w+)(?:, enabled under plugins\.(\w+))?"
    ).groups()
    points = {point: {"enabled": [{"name": plugin}]}} if point else {}
    assert takes_effect(koordinator(None, points, LowNodeLoad=LOAD, **{plugin: {key: value}}))


OLD_VALUES = {
    "nodeAffinityType": [REQUIRED],
    "maxPodLifeTimeSeconds": 60,
    "includePreferNoSchedule": True,
    "includeSoftConstraints": True,
    "excludedTaints": ["a"],
    "includedTaints": ["a"],
    "podsHavingTooManyRestarts": {"podRestartThreshold": 5},
    "podLifeTime": {"maxPodLifeTimeSeconds": 60},
    "failedPods": {"reasons": ["Evicted"]},
    "removeDuplicates": {"excludeOwnerKinds": ["Job"]},
    "nodeResourceUtilizationThresholds": THRESHOLDS,
    "podRestartThreshold": 5,
    "numberOfNodes": 1,
    "useDeviationThresholds": True,
    **THRESHOLDS,
}


@pytest.mark.parametrize("key", [key for key, home in old_dialect.HOMES.items() if re.search(" of [A-Z]", home)])
def test_v1alpha1_sends_an_argument_to_a_strategy_that_uses_it(key):
    given = {key: OLD_VALUES[key]}
    group, name = hint(v1alpha1(given), r"params(?:\.(\w+))? of (\w+)").groups()
    assert takes_effect(v1alpha1(**{name: {group: NEEDED[name] | given} if group else given}))


def mappings(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from mappings(item)


@pytest.mark.parametrize(
    "policy",
    [
        v1alpha2({"maxNoOfPodsToEvictTotal": 1}, DefaultEvictor={"minPodAge": "1m"}, **NEEDED),
        v1alpha1({"ignorePvcPods": True}, PodLifeTime={"podLifeTime": NEEDED["PodLifeTime"], "namespaces": KEEP}),
        koordinator({"dryRun": True}, LowNodeLoad=LOAD, MigrationController={"maxMigratingPerNode": 1}),
    ],
)
def test_a_misspelt_key_is_corrected_to_the_key_that_was_meant(policy):
    policy, tried = copy.deepcopy(policy), 0
    for mapping in list(mappings(policy)):
        for key in [key for key in mapping if key not in ("kind", "apiVersion")]:
            mapping[key + "z"] = mapping.pop(key)
            assert hint(policy, r"did you mean (\w+)\?$")[1] == key
            mapping[key] = mapping.pop(key + "z")
            tried += 1
    assert tried > 5


def enabling(point, name):
    return {"profiles": [{"plugins": {point: {"enabled": [name]}}}]}


@pytest.mark.parametrize(
    ("point", "name"), [("balance", TAINTS), ("deschedule", SPREAD), ("balance", "DefaultEvictor")]
)
def test_a_plugin_is_sent_to_its_extension_point(point, name):
    right = hint(enabling(point, name), r"enable it under plugins\.(\w+)$")[1]
    assert len(read(enabling(right, name)).strategies) == (name in STRATEGIES)


def test_a_misspelt_plugin_or_value_is_corrected():
    name = hint(enabling("balance", "RemoveDuplicate"), r"did you mean (\w+)\?$")[1]
    assert takes_effect(enabling("balance", name))
    for value in hint(v1alpha2(DefaultEvictor={"noEvictionPolicy": "x"}), "use one of: (.*)$")[1].split(", "):
        assert takes_effect(v1alpha2(DefaultEvictor={"noEvictionPolicy": value}, RemoveDuplicates={}))


DUPLICATES, OLD = v1alpha2(RemoveDuplicates={}), v1alpha1(RemoveDuplicates=None)
PROVIDER = {"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "http://127.0.0.1:9090"}}]}
AS_EVICTOR = {"enabled": [{"name": "DefaultEvictor"}]}
BY_METRICS = THRESHOLDS | {"metricsUtilization": {"source": "KubernetesMetrics"}}


def two_thresholds(of_the_evictor):
    return koordinator(
        None,
        {"filter": AS_EVICTOR},
        LowNodeLoad=LOAD,
        DefaultEvictor={"priorityThreshold": of_the_evictor},
        MigrationController={"priorityThreshold": {"value": 5}},
    )


@pytest.mark.parametrize(
    ("faulty", "advice", "followed"),
    [
        (
            v1alpha2(RemoveDuplicates={"maxNoOfPodsToEvictTotal": 1}),
            "it goes at the top of the policy",
            DUPLICATES | {"maxNoOfPodsToEvictTotal": 1},
        ),
        (v1alpha1(RemoveDuplicates={"ignorePvcPods": True}), "it goes at the top", OLD | {"ignorePvcPods": True}),
        (
            OLD | {"namespaces": KEEP},
            "directly under a strategy's params$",
            v1alpha1(RemoveDuplicates={"namespaces": KEEP}),
        ),
        (OLD | {"evictableNamespaces": KEEP}, "params, as namespaces", v1alpha1(RemoveDuplicates={"namespaces": KEEP})),
        (v1alpha1({"RemoveDuplicates": {"enabled": True}}), "it goes under strategies", OLD),
        (DUPLICATES | {"namespaces": KEEP}, "under a strategy's args", v1alpha2(RemoveDuplicates={"namespaces": KEEP})),
        (
            v1alpha2(RemoveDuplicates={"labelSelector": {}}),
            "under the args of DefaultEvictor, or",
            v1alpha2(RemoveDuplicates={}, DefaultEvictor={"labelSelector": {}}),
        ),
        (
            v1alpha2(**{SPREAD: {"includeSoftConstraints": True}}),
            r"put constraints: \[DoNotSchedule, ScheduleAnyway\] under",
            v1alpha2(**{SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}}),
        ),
        (
            v1alpha2(PodLifeTime={"maxPodLifeTimeSeconds": 1, "podStatusPhases": ["Pending"]}),
            "under the args of PodLifeTime, as states",
            v1alpha2(PodLifeTime={"maxPodLifeTimeSeconds": 1, "states": ["Pending"]}),
        ),
        ({"profiles": [{"balance": {}}]}, "under a profile's plugins", enabling("balance", SPREAD)),
        ({"profiles": [], "plugins": {}}, "in an entry of profiles", enabling("balance", SPREAD)),
        (OLD | {"apiVersion": "descheduler/v1alpha2"}, "descheduler/v1alpha1; state that version", OLD),
        (DUPLICATES | {"apiVersion": "descheduler/v1alpha1"}, "descheduler/v1alpha2; state that version", DUPLICATES),
        (DUPLICATES | {"dryRun": True}, "remove it, and run the task in check mode", DUPLICATES),
        (DUPLICATES | {"kind": "DeschedulerPolcy"}, "did you mean DeschedulerPolicy", DUPLICATES),
        (v1alpha2(RemoveDuplicates={}, KubevirtMigrationAware={}), "remove it from the policy", DUPLICATES),
        (
            v1alpha2(LowNodeUtilization=BY_QUERY),
            "an entry with source: Prometheus",
            v1alpha2(PROVIDER, LowNodeUtilization=BY_QUERY),
        ),
        (
            v1alpha2(DefaultEvictor={"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}),
            "list PodsWithPVC there instead",
            v1alpha2(
                RemoveDuplicates={},
                DefaultEvictor={"podProtections": {"extraEnabled": ["PodsWithoutPDB", "PodsWithPVC"]}},
            ),
        ),
        (
            koordinator(None, {"evict": AS_EVICTOR}, LowNodeLoad=LOAD),
            "to use DefaultEvictor, disable MigrationController",
            koordinator(
                None, {"evict": AS_EVICTOR | {"disabled": [{"name": "MigrationController"}]}}, LowNodeLoad=LOAD
            ),
        ),
        (two_thresholds({"name": "low"}), "give both as values, or only one", two_thresholds({"value": 7})),
        (
            koordinator(MigrationController={"evictionPolicy": "Delete"}),
            "use Eviction$",
            koordinator(LowNodeLoad=LOAD, MigrationController={"evictionPolicy": "Eviction"}),
        ),
    ],
)
def test_a_hint_in_words_works(faulty, advice, followed):
    hint(faulty, advice)
    assert takes_effect(followed)


@pytest.mark.parametrize(
    ("faulty", "advice", "followed"),
    [
        (
            v1alpha2(LowNodeUtilization=BY_METRICS),
            "needs an entry in metricsProviders with source: KubernetesMetrics",
            v1alpha2({"metricsProviders": [{"source": "KubernetesMetrics"}]}, LowNodeUtilization=BY_METRICS),
        ),
        (
            v1alpha2(LowNodeUtilization=THRESHOLDS | {"evictableNamespaces": {"include": ["a"]}}),
            "use exclude in place of",
            v1alpha2(LowNodeUtilization=THRESHOLDS | {"evictableNamespaces": KEEP}),
        ),
        ({"cmdOptions": {"dry-run": True}}, r"remove cmdOptions\.dry-run", {"cmdOptions": {}}),
    ],
)
def test_a_hint_about_the_upstream_descheduler_works(faulty, advice, followed):
    hint(faulty, advice, lambda policy: to_upstream(policy, None))
    assert LNU in to_upstream(followed, None)["profiles"][0]["plugins"]["balance"]["enabled"]


def test_a_strategy_that_needs_arguments_is_sent_to_a_policy():
    with pytest.raises(InputError, match=r"give a policy with its arguments \(PodLifeTime.*maxPodLifeTimeSeconds"):
        select(read_policy(None, None), ["PodLifeTime"])
    assert len(select(read(v1alpha2(PodLifeTime=NEEDED["PodLifeTime"])), ["PodLifeTime"]).strategies) == 1


def test_a_path_is_sent_to_policy_file(tmp_path):
    (path := tmp_path / "policy.yaml").write_text("strategies: {RemoveDuplicates: {enabled: true}}")
    hint(str(path), "use policy_file")
    assert read_policy(None, str(path)) == read(OLD)
