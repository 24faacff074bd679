import pytest

from plugins.module_utils._engine.cluster.constraints import REQUIRED
from tests.unit.policies import LOAD, TAINTS, THRESHOLDS, noted, read, refusal, v1alpha1, v1alpha2

SELECTOR = {"labelSelector": {"matchLabels": {"app": "web"}}}
SYSTEM = {"exclude": ["kube-system"]}
RESTARTS = {"podRestartThreshold": 5, "includingInitContainers": True}
FAILED = {"reasons": ["NodeLost"], "minPodLifetimeSeconds": 0}


@pytest.mark.parametrize(
    ("name", "params", "args"),
    [
        ("RemoveDuplicates", {"removeDuplicates": {"excludeOwnerKinds": ["Job"]}}, {"excludeOwnerKinds": ["Job"]}),
        (
            "LowNodeUtilization",
            {"nodeResourceUtilizationThresholds": THRESHOLDS, "namespaces": SYSTEM},
            THRESHOLDS | {"evictableNamespaces": SYSTEM},
        ),
        (
            "HighNodeUtilization",
            {"nodeResourceUtilizationThresholds": {"thresholds": {"pods": 9}}},
            {"thresholds": {"pods": 9}},
        ),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 60}, {"maxPodLifeTimeSeconds": 60}),
        (
            "PodLifeTime",
            {"podLifeTime": {"podStatusPhases": ["Pending"], "states": ["Running"]}},
            {"states": ["Pending", "Running"]},
        ),
        ("RemovePodsHavingTooManyRestarts", {"podsHavingTooManyRestarts": RESTARTS} | SELECTOR, RESTARTS | SELECTOR),
        ("RemoveFailedPods", {"failedPods": FAILED, "namespaces": SYSTEM}, FAILED | {"namespaces": SYSTEM}),
        ("RemovePodsViolatingNodeAffinity", {"nodeAffinityType": [REQUIRED]}, {"nodeAffinityType": [REQUIRED]}),
        (
            "RemovePodsViolatingTopologySpreadConstraint",
            {"includeSoftConstraints": True},
            {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        ),
        ("RemovePodsViolatingInterPodAntiAffinity", None, None),
        (TAINTS, {"includedTaints": ["old"]}, {"includedTaints": ["old"]}),
        ("LowNodeLoad", LOAD | {"namespaces": SYSTEM}, LOAD | {"evictableNamespaces": SYSTEM}),
        ("MakeRoomForPendingPods", {"maxMovesPerPod": 2}, {"maxMovesPerPod": 2}),
        ("RemovePodsViolatingPodAffinity", SELECTOR, SELECTOR),
    ],
)
def test_a_strategy_reads_as_in_v1alpha2(name, params, args):
    assert read(v1alpha1(**{name: params})).strategies == read(v1alpha2(**{name: args})).strategies


def test_each_strategy_has_its_own_evictor_with_the_shared_flags():
    top = {"ignorePvcPods": True, "maxNoOfPodsToEvictPerNode": 4, "nodeSelector": "pool=web"}
    policy = read(
        v1alpha1(
            top, RemoveDuplicates={"thresholdPriority": 10}, RemoveFailedPods={"thresholdPriorityClassName": "high"}
        )
    )
    assert [profile.evictor.priority_threshold for profile in policy.profiles] == [10, "high"]
    assert all("PodsWithPVC" in profile.evictor.protections for profile in policy.profiles)
    assert (policy.max_per_node, str(policy.nodes)) == (4, "pool=web")


def test_a_label_selector_that_upstream_drops_still_narrows():
    assert str(read(v1alpha1(RemoveDuplicates=SELECTOR)).profiles[0].evictor.scope.pods) == "app=web"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"podLifeTime": {"maxPodLifeTimeSeconds": "soon"}}, ".podLifeTime.maxPodLifeTimeSeconds: must be a number"),
        ({"maxPodLifeTimeSeconds": -1}, ".maxPodLifeTimeSeconds: must be at least 0"),
        ({"podLifeTime": {"maxPodLifetimeSecond": 1}}, ".podLifeTime.maxPodLifetimeSecond: unknown key; did you mean"),
        ({"podLifeTime": {"podStatusPhases": ["Runing"]}}, ".podLifeTime.podStatusPhases[0]: 'Runing' is unknown"),
        ({}, ".podLifeTime: needs maxPodLifeTimeSeconds"),
        (
            {"maxPodLifeTimeSeconds": 1, "podLifeTime": {"maxPodLifeTimeSeconds": 2}},
            ".podLifeTime.maxPodLifeTimeSeconds: repeats",
        ),
        ({"maxPodLifeTimeSeconds": 1, "namespaces": {"exlude": []}}, ".namespaces.exlude: unknown key"),
        ({"maxPodLifeTimeSeconds": 1, "thresholdPriority": "high"}, ".thresholdPriority: must be a number"),
        (
            {"maxPodLifeTimeSeconds": 1, "thresholdPriority": 1, "thresholdPriorityClassName": "a"},
            ".thresholdPriorityClassName: cannot be combined with strategies.PodLifeTime.params.thresholdPriority",
        ),
        ({"evictLocalStoragePods": True}, ".evictLocalStoragePods: does not belong here; it goes at the top"),
    ],
)
def test_an_error_names_the_path_that_the_user_wrote(params, message):
    assert f"policy: strategies.PodLifeTime.params{message}" in refusal(v1alpha1(PodLifeTime=params))


@pytest.mark.parametrize(
    ("strategies", "message"),
    [
        ({"RemoveDuplicate": {"enabled": False}}, "did you mean RemoveDuplicates?"),
        ({"RemoveDuplicates": {"enable": True}}, "did you mean enabled?"),
        ({"RemoveDuplicates": {"enabled": True, "namespaces": SYSTEM}}, "it goes directly under a strategy's params"),
        ({"nodeSelector": "a=b"}, "it goes at the top"),
    ],
)
def test_a_mistake_around_the_params_is_refused(strategies, message):
    assert message in refusal(v1alpha1({"strategies": strategies}))


def test_no_key_is_ignored_in_silence():
    strategies = {
        "RemoveDuplicates": {"enabled": True, "weight": 2, "params": {"nodeFit": False, "excludedTaints": ["a"]}},
        "PodLifeTime": {"enabled": False, "params": {"maxPodLifeTimeSeconds": 1}},
        "RemoveFailedPods": None,
        TAINTS: {"enabled": False},
    }
    assert sorted(noted(v1alpha1({"strategies": strategies}))) == [
        "strategies.PodLifeTime",
        "strategies.RemoveDuplicates.params.excludedTaints",
        "strategies.RemoveDuplicates.params.nodeFit",
        "strategies.RemoveDuplicates.weight",
        "strategies.RemoveFailedPods",
    ]
