import pytest

from plugins.module_utils._engine.cluster.scope import Scope
from plugins.module_utils._engine.cluster.selectors import parse_selector
from plugins.module_utils._engine.policy.model import DEFAULT_PROTECTIONS, Evictor
from tests.unit.policies import BY_QUERY, LOAD, THRESHOLDS, koordinator, noted, read, refusal, v1alpha2

URL = "https://prometheus.example"


def evictor(**args):
    return read(v1alpha2(DefaultEvictor=args)).profiles[0].evictor


def with_profile(**keys):
    return {"profiles": [keys]}


def provider(**prometheus):
    return {"metricsProviders": [{"source": "Prometheus", "prometheus": prometheus}]}


def test_the_top_level_settings():
    top = {
        "nodeSelector": "role!=",
        "maxNoOfPodsToEvictTotal": 0,
        "maxNoOfPodsToEvictPerNode": "2",
        "maxNoOfPodsToEvictPerNamespace": 3,
        "gracePeriodSeconds": 0,
        "evictionFailureEventNotification": True,
    }
    policy = read(v1alpha2(top, RemoveDuplicates=None))
    assert (policy.max_total, policy.max_per_node, policy.max_per_namespace, policy.grace_period) == (0, 2, 3, 0)
    assert policy.report_failures
    assert policy.nodes.matches({"role": "web"})
    assert not policy.nodes.matches({"role": ""})
    assert policy.not_applying == ()


def test_a_plugin_without_an_entry_has_its_defaults():
    (profile,) = read(
        with_profile(plugins={"deschedule": {"enabled": ["RemoveFailedPods"], "disabled": None}})
    ).profiles
    assert profile.strategies[0].min_age == 3600
    assert profile.evictor == Evictor()


@pytest.mark.parametrize("dialect", [v1alpha2, koordinator])
def test_our_own_strategies_can_be_enabled(dialect):
    plugins = {"RemovePodsViolatingPodAffinity": None, "MakeRoomForPendingPods": None, "LowNodeLoad": LOAD}
    assert [strategy.name for strategy in read(dialect(**plugins)).strategies] == list(plugins)


def test_every_argument_of_the_evictor():
    assert evictor(
        apiVersion="descheduler/v1alpha2",
        kind="DefaultEvictorArgs",
        nodeSelector="pool=web",
        labelSelector={"matchLabels": {"movable": True}},
        namespaceLabelSelector={"matchExpressions": [{"key": "team", "operator": "Exists"}]},
        priorityThreshold={"value": 0},
        nodeFit=True,
        minReplicas=3,
        minPodAge="1h30m",
        noEvictionPolicy="Mandatory",
        podProtections={
            "defaultDisabled": ["DaemonSetPods", "FailedBarePods"],
            "extraEnabled": ["PodsWithPVC"],
            "config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "ssd"}]}},
        },
    ) == Evictor(
        protections=frozenset({"PodsWithLocalStorage", "SystemCriticalPods", "PodsWithPVC"}),
        protected_storage_classes=frozenset({"ssd"}),
        scope=Scope(pods=parse_selector("movable=true"), nodes=parse_selector("pool=web")),
        namespace_selector=parse_selector("team"),
        priority_threshold=0,
        min_replicas=3,
        min_age=5400,
        honor_no_eviction=True,
    )


@pytest.mark.parametrize(
    ("flag", "lifted", "added"),
    [
        ("evictLocalStoragePods", {"PodsWithLocalStorage"}, set()),
        ("evictDaemonSetPods", {"DaemonSetPods"}, set()),
        ("evictSystemCriticalPods", {"SystemCriticalPods"}, set()),
        ("evictFailedBarePods", {"FailedBarePods"}, set()),
        ("ignorePvcPods", set(), {"PodsWithPVC"}),
        ("ignorePodsWithoutPDB", set(), {"PodsWithoutPDB"}),
    ],
)
def test_the_older_flags(flag, lifted, added):
    assert evictor(**{flag: True}, podProtections={}).protections == DEFAULT_PROTECTIONS - lifted | added
    assert evictor(**{flag: "false"}).protections == DEFAULT_PROTECTIONS


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"priorityThreshold": {"name": "high", "value": 1}}, "priorityThreshold.name: cannot be combined"),
        ({"priorityThreshold": {"value": 2_000_000_001}}, "priorityThreshold.value: must be at most 2000000000"),
        ({"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}, "ignorePvcPods: cannot be"),
        ({"podProtections": {"extraEnabled": ["PodsWithPVC"] * 2}}, "podProtections.extraEnabled[1]: PodsWithPVC is"),
        ({"podProtections": {"defaultDisabled": ["PodsWithPVC"]}}, "podProtections.defaultDisabled[0]: 'PodsWithPVC'"),
        ({"noEvictionPolicy": "mandatory"}, "noEvictionPolicy: 'mandatory' is unknown; did you mean Mandatory?"),
        ({"minPodAge": 300}, "minPodAge: '300' is not a duration"),
        ({"ignorePVCPods": True}, "ignorePVCPods: unknown key; did you mean ignorePvcPods?"),
        ({"namespaces": {"exclude": ["a"]}}, "namespaces: does not belong here; it goes under a strategy's args"),
    ],
)
def test_the_evictors_checks(args, message):
    assert f"profiles[0].pluginConfig[0].args.{message}" in refusal(v1alpha2(DefaultEvictor=args))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            v1alpha2({"evictLocalStoragePods": True}),
            "evictLocalStoragePods: does not belong here; it goes under the args",
        ),
        (v1alpha2({"strategies": {}}), "strategies: does not belong here; it is part of descheduler/v1alpha1"),
        (v1alpha2({"maxNoOfPodsToEvictTotal": -1}), "maxNoOfPodsToEvictTotal: must be at least 0"),
        (v1alpha2({"nodeSelector": "a in b"}), "nodeSelector: 'a in b' is not a label selector"),
        (v1alpha2(RemoveDuplicates={"namespaces": {"exclude": ["kube-*"]}}), "exclude: 'kube-*' is not the name of"),
        (v1alpha2(RemoveDuplicates={"nodeFit": True}), "args.nodeFit: does not belong here"),
        (v1alpha2(LowNodeUtilization=THRESHOLDS | {"namespaces": {}}), "call it evictableNamespaces"),
        (
            v1alpha2(DefaultEvicter={}),
            "pluginConfig[0].name: evenkeel does not have the plugin DefaultEvicter; did you",
        ),
        (
            with_profile(pluginConfig=[{"name": "PodLifeTime", "namespaces": {}}]),
            "[0].namespaces: does not belong here; it goes under args",
        ),
        (with_profile(pluginConfig=[{"name": "PodLifeTime", "arg": {}}]), "did you mean args?"),
        (with_profile(pluginConfig=[{"name": "DefaultEvictor"}] * 2), "[1].name: DefaultEvictor is configured twice"),
        (with_profile(plugins={"balance": {"enabled": ["PodLifeTime"]}}), "enable it under plugins.deschedule"),
        (with_profile(plugins={"balance": {"enabled": ["DefaultEvictor"]}}), "enable it under plugins.filter"),
        (
            with_profile(plugins={"balance": {"enable": []}}),
            "plugins.balance.enable: unknown key; did you mean enabled?",
        ),
        (with_profile(plugins={"deschedule": {"enabled": ["PodLifeTime"]}}), "[PodLifeTime].args: needs maxPodLife"),
        (
            with_profile(plugins={"filter": {"enabled": ["KubevirtMigrationAware"]}}),
            "plugin KubevirtMigrationAware; remove",
        ),
        (v1alpha2(LowNodeUtilization=BY_QUERY), "metricsProviders: needs an entry with source: Prometheus"),
        (
            v1alpha2({"metricsProviders": [{"source": "KubernetesMetrics"}] * 2}),
            "[1].source: KubernetesMetrics is config",
        ),
        (
            v1alpha2({"metricsProviders": [{"source": "KubernetesMetrics"}], "metricsCollector": {"enabled": True}}),
            "metricsCollector.enabled: cannot be combined",
        ),
        (v1alpha2(provider()), "metricsProviders[0].prometheus: needs url"),
        (v1alpha2(provider(url=URL, authToken={"secretReference": {"name": "a"}})), "secretReference: needs namespace"),
    ],
)
def test_a_mistake_is_refused_with_its_path(source, message):
    assert message in refusal(source)


def test_the_prometheus_provider():
    top = provider(url=URL, authToken={"secretReference": {"namespace": "watch", "name": "token"}})
    policy = read(v1alpha2(top, LowNodeUtilization=BY_QUERY))
    assert policy.prometheus == (URL, ("watch", "token"))
    assert policy.not_applying == ()


@pytest.mark.parametrize(
    "top",
    [
        provider(url="ftp://me:hunter2@prometheus.example"),
        provider(url="https://me:hunter2@[prometheus"),
        provider(url=URL, authToken="hunter2"),
        provider(url=URL, authToken={"raw": "hunter2"}),
        provider(url=URL, authToken={"secretReference": "hunter2"}),
        {"metricsProviders": "https://me:hunter2@prometheus.example"},
        {"metricsProviders": [{"source": f"https://me:hunter2{'x' * 200}@prometheus.example"}]},
        {"metricsProviders": [{"source": "Prometheus", "prometheus": "me:hunter2@prometheus.example"}]},
    ],
)
def test_no_error_shows_a_secret(top):
    message = refusal(v1alpha2(top))

    assert "metricsProviders" in message
    assert "hunter2" not in message


def test_no_key_is_ignored_in_silence():
    classes = {"config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "ssd"}]}}}
    source = v1alpha2(provider(url=URL), DefaultEvictor={"nodeFit": False, "podProtections": classes}, PodLifeTime={})
    source["profiles"][0]["plugins"] = {
        "balance": {"enabled": ["RemoveDuplicates"] * 2, "disabled": ["*"]},
        "preEvictionFilter": {"enabled": ["DefaultEvictor"]},
        "presort": {"enabled": None},
        "sort": {"enabled": ["ByAge"]},
    }
    assert len(read(source).strategies) == 1
    assert sorted(noted(source)) == [
        "metricsProviders[0]",
        "profiles[0].pluginConfig[0].args.nodeFit",
        "profiles[0].pluginConfig[0].args.podProtections.config.PodsWithPVC",
        "profiles[0].pluginConfig[1]",
        "profiles[0].plugins.balance.disabled",
        "profiles[0].plugins.balance.enabled[1]",
        "profiles[0].plugins.sort.enabled",
    ]


def test_a_policy_that_enables_nothing_says_so():
    assert read(v1alpha2()).not_applying == ("the document: it enables no strategy",)
