import copy

import pytest
import yaml

from plugins.module_utils._engine.policy.default import DEFAULT_POLICY
from plugins.module_utils._engine.policy.upstream import acts_on_steering, to_upstream
from plugins.module_utils._engine.strategies.table import UPSTREAM
from tests.unit.policies import TAINTS, THRESHOLDS, koordinator, read, refusal, v1alpha1, v1alpha2

STEER = "evenkeel/steer"
SOFT = {"includePreferNoSchedule": True}
BY_USE = THRESHOLDS | {"metricsUtilization": {"source": "KubernetesMetrics"}}
PROVIDER = {"metricsProviders": [{"source": "KubernetesMetrics"}]}


def render(source):
    return to_upstream(source, None)


def arguments(source):
    return {entry["name"]: entry["args"] for entry in render(source)["profiles"][0]["pluginConfig"]}


def test_v1alpha1_is_converted():
    params = {"maxPodLifeTimeSeconds": "60", "thresholdPriority": "5"}
    assert render(v1alpha1({"ignorePvcPods": "true", "maxNoOfPodsToEvictPerNode": "2"}, PodLifeTime=params)) == {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "maxNoOfPodsToEvictPerNode": 2,
        "profiles": [
            {
                "name": "strategy-PodLifeTime-profile",
                "pluginConfig": [
                    {"name": "DefaultEvictor", "args": {"ignorePvcPods": True, "priorityThreshold": {"value": 5}}},
                    {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 60}},
                ],
                "plugins": {"deschedule": {"enabled": ["PodLifeTime"]}},
            }
        ],
    }


def test_each_value_gets_the_type_that_upstream_decodes():
    given = {
        "exitCodes": ["1"],
        "states": None,
        "conditions": [{"status": True}],
        "namespaces": {"include": [2024]},
        "labelSelector": {"matchLabels": {"a": True, "b": 1, "c": None}},
    }
    use = {"thresholds": {"cpu": "20"}, "targetThresholds": {"cpu": "50.5"}, "metricsUtilization": {"source": ""}}
    assert arguments(v1alpha2(PodLifeTime=given, LowNodeUtilization=use, DefaultEvictor={"minPodAge": ""})) == {
        "DefaultEvictor": {},
        "PodLifeTime": {
            "exitCodes": [1],
            "conditions": [{"status": "True"}],
            "namespaces": {"include": ["2024"]},
            "labelSelector": {"matchLabels": {"a": "true", "b": "1", "c": ""}},
        },
        "LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50.5}},
    }


def test_exactly_the_enabled_plugins_have_entries():
    profile = {"pluginConfig": [{"name": "PodLifeTime"}], "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}
    assert arguments({"profiles": [profile]}) == {"DefaultEvictor": {}, "RemoveDuplicates": {}}


@pytest.mark.parametrize(
    ("given", "rendered"),
    [
        ({}, {}),
        (SOFT, SOFT | {"excludedTaints": [STEER]}),
        (SOFT | {"excludedTaints": ["a"]}, SOFT | {"excludedTaints": ["a", STEER]}),
        (SOFT | {"excludedTaints": [STEER]}, SOFT | {"excludedTaints": [STEER]}),
        (SOFT | {"includedTaints": ["a", STEER]}, SOFT | {"includedTaints": ["a"]}),
        (SOFT | {"includedTaints": [STEER]}, SOFT | {"includedTaints": []}),
    ],
)
def test_the_rendered_policy_never_acts_on_our_taint(given, rendered):
    source = v1alpha2(**{TAINTS: copy.deepcopy(given)})
    assert arguments(source)[TAINTS] == rendered
    assert source == v1alpha2(**{TAINTS: given})


def test_the_default_has_every_strategy_of_ours_that_upstream_has():
    policy = read(render(None))
    assert [s.name for s in policy.strategies] == [s.name for s in DEFAULT_POLICY.strategies if s.name in UPSTREAM]
    assert policy.profiles[0].evictor.protections == DEFAULT_POLICY.profiles[0].evictor.protections
    assert "node.kubernetes.io/unschedulable" in arguments(None)[TAINTS]["excludedTaints"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (koordinator(RemoveDuplicates=None), "is for Koordinator"),
        (v1alpha2(MakeRoomForPendingPods=None), "MakeRoomForPendingPods: the upstream descheduler does not have"),
        (
            v1alpha2(LowNodeUtilization=THRESHOLDS | {"evictableNamespaces": {"include": ["a"]}}),
            "evictableNamespaces.include",
        ),
        (v1alpha2(LowNodeUtilization=BY_USE), "needs an entry in metricsProviders"),
        (
            v1alpha2(
                PROVIDER,
                LowNodeUtilization=THRESHOLDS
                | {"metricsUtilization": {"source": "KubernetesMetrics", "metricsServer": True}},
            ),
            "takes nothing beside",
        ),
        ({"cmdOptions": {"dry-run": True}, "deschedulerPolicy": v1alpha2(RemoveDuplicates=None)}, "dry-run"),
    ],
)
def test_what_only_we_can_run_is_refused(source, message):
    assert read(source).strategies
    assert message in refusal(source, render)


@pytest.mark.parametrize("top", [PROVIDER, {"metricsCollector": {"enabled": True}}])
def test_real_load_is_rendered_with_its_provider(top):
    assert arguments(v1alpha2(top, LowNodeUtilization=BY_USE))["LowNodeUtilization"] == BY_USE


@pytest.mark.parametrize("dialect", [v1alpha1, v1alpha2, koordinator])
@pytest.mark.parametrize(
    ("args", "acts"),
    [
        (SOFT, True),
        (SOFT | {"excludedTaints": ["a"], "novel": 1}, True),
        (SOFT | {"excludedTaints": [STEER]}, False),
        (None, False),
    ],
)
def test_whether_a_neighbour_acts_on_steering(dialect, args, acts):
    assert acts_on_steering(yaml.safe_dump(dialect(**{TAINTS: args}, TheirOwnPlugin={}))) is acts


def test_included_taints_spare_ours_except_where_upstream_loses_them():
    args = {TAINTS: SOFT | {"includedTaints": ["a"]}}
    assert acts_on_steering(yaml.safe_dump(v1alpha2(**args))) is False
    assert acts_on_steering(yaml.safe_dump(v1alpha1(**args))) is True


def test_a_strategy_that_is_not_enabled_does_not_act():
    source = v1alpha2(**{TAINTS: SOFT})
    source["profiles"][0]["plugins"] = None
    assert acts_on_steering(yaml.safe_dump(source)) is False


@pytest.mark.parametrize("text", ["", "a: [", "level: debug", "just words"])
def test_other_text_is_no_answer(text):
    assert acts_on_steering(text) is None
