import pytest

from plugins.module_utils._engine.cluster.scope import Scope
from plugins.module_utils._engine.cluster.selectors import parse_selector
from plugins.module_utils._engine.policy.model import DEFAULT_PROTECTIONS, Amount, Evictor, Migration, Rate
from tests.unit.policies import LOAD, koordinator, noted, read, refusal

WEB = {"matchLabels": {"pool": "web"}}
ONLY_DEFAULT = {"disabled": [{"name": "*"}], "enabled": [{"name": "DefaultEvictor"}]}
STRICT = {
    "ignorePvcPods": True,
    "namespaces": {"include": ["shop"]},
    "labelSelector": WEB,
    "priorityThreshold": {"value": 100},
    "maxMigratingGlobally": 9,
    "maxMigratingPerNode": 3,
    "maxMigratingPerNamespace": 4,
    "maxMigratingPerWorkload": "20%",
    "maxUnavailablePerWorkload": "2",
}


def migrating(**args):
    return read(koordinator(MigrationController=args)).profiles[0].evictor


def test_the_defaults_are_koordinators():
    assert read(koordinator(LowNodeLoad=LOAD)).profiles[0].evictor == Evictor(
        migration=Migration(per_node=2, check_replicas=True, rate=Rate(0.1, Amount(1)), workload_rate=Rate(300, None))
    )


def test_filters_limits_and_rates():
    limiters = {
        "workload": {"duration": "1m", "maxMigrating": "10%"},
        "namespace": {"duration": "10s", "maxMigrating": 5, "burst": 2},
    }
    assert migrating(
        **STRICT, evictQPS="0.5", evictBurst=3, objectLimiters=limiters, skipCheckExpectedReplicas=True
    ) == Evictor(
        protections=DEFAULT_PROTECTIONS | {"PodsWithPVC"},
        scope=Scope(frozenset({"shop"}), pods=parse_selector("pool=web")),
        priority_threshold=100,
        migration=Migration(
            overall=9,
            per_node=3,
            per_namespace=4,
            per_workload=Amount(20, percentage=True),
            unavailable_per_workload=Amount(2),
            rate=Rate(2, Amount(1), 3),
            workload_rate=Rate(60, Amount(10, percentage=True)),
            namespace_rate=Rate(10, Amount(5), 2),
        ),
    )


def test_what_zero_means():
    limits = migrating(
        maxMigratingPerNode=0, maxMigratingPerWorkload=0, objectLimiters={"workload": {"duration": "0s"}}
    ).migration
    assert (limits.per_node, limits.per_workload, limits.workload_rate) == (None, Amount(1), None)
    assert read(koordinator({"maxNoOfPodsToEvictPerNode": 0})).max_per_node == 0


def test_skipped_gates_switch_their_checks_off():
    gates = [key[0].upper() + key[1:] for key in STRICT if key != "ignorePvcPods"]
    evictor = migrating(
        **STRICT, skipEvictionGates=[*gates, "PVC", "LocalStorage", "SystemCritical", "ExpectedReplicas"]
    )
    assert evictor == Evictor(
        protections=frozenset({"DaemonSetPods", "FailedBarePods"}),
        migration=Migration(rate=Rate(0.1, Amount(1)), workload_rate=Rate(300, None)),
    )


def test_each_profile_has_its_own_nodes_evictor_and_dry_run():
    source = koordinator({"nodeSelector": WEB}, LowNodeLoad=LOAD, MigrationController={"dryRun": True})
    (other,) = koordinator(
        None, {"evict": ONLY_DEFAULT, "filter": ONLY_DEFAULT}, RemoveDuplicates=None, DefaultEvictor={"minReplicas": 2}
    )["profiles"]
    source["profiles"].append(other | {"name": "other", "nodeSelector": {"matchLabels": {"zone": "a"}}})
    policy = read(source)
    assert [str(selector) for selector in (policy.nodes, *(p.nodes for p in policy.profiles))] == [
        "pool=web",
        "",
        "zone=a",
    ]
    assert policy.profiles[1].evictor == Evictor(min_replicas=2)
    assert [strategy.dry_run for strategy in policy.strategies] == [True, False]
    assert [strategy.dry_run for strategy in read(source | {"dryRun": True}).strategies] == [True, True]


def test_a_pod_must_pass_both_filters():
    default = {
        "evictLocalStoragePods": True,
        "priorityThreshold": {"value": 50},
        "labelSelector": {"matchLabels": {"a": "b"}},
    }
    source = koordinator(None, {"evict": ONLY_DEFAULT}, DefaultEvictor=default, MigrationController=STRICT)
    evictor = read(source).profiles[0].evictor
    assert evictor.protections == DEFAULT_PROTECTIONS | {"PodsWithPVC"}
    assert (evictor.priority_threshold, str(evictor.scope.pods), evictor.scope.namespaces) == (
        50,
        "a=b,pool=web",
        {"shop"},
    )
    assert evictor.migration.overall == 9


def test_the_grace_period_holds_where_the_profiles_agree():
    source = koordinator(RemoveDuplicates=None, MigrationController={"defaultDeleteOptions": {"gracePeriodSeconds": 5}})
    assert read(source).grace_period == 5
    source["profiles"].append({"name": "other"})
    assert (read(source).grace_period, noted(source)) == (None, ["profiles"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"evictionPolicy": "Delete"}, "evictionPolicy: Delete is refused"),
        ({"evictionPolicy": "SoftEviction"}, "evictionPolicy: SoftEviction is refused"),
        ({"evictAllBarePods": True}, "evictAllBarePods: is refused"),
        ({"skipEvictionGates": ["BarePods"]}, "skipEvictionGates[0]: BarePods means evictAllBarePods"),
        (
            {"skipEvictionGates": ["Namespace"]},
            "skipEvictionGates[0]: 'Namespace' is unknown; did you mean Namespaces?",
        ),
        ({"evictQPS": 0}, "evictQPS: must be greater than 0"),
        ({"maxMigratingPerWorkload": "1.5%"}, "maxMigratingPerWorkload: must be a count"),
        ({"objectLimiters": {"workloads": {}}}, "objectLimiters.workloads: unknown key; did you mean workload?"),
    ],
)
def test_the_controller_refuses(args, message):
    assert f"profiles[0].pluginConfig[0].args.{message}" in refusal(koordinator(MigrationController=args))


def test_a_plugin_that_we_lack_is_refused_only_when_enabled():
    name = "KubevirtMigrationAware"
    assert f"does not have the plugin {name}" in refusal(koordinator(None, {"balance": {"enabled": [{"name": name}]}}))
    assert noted(koordinator(**{name: {"paused": True}}, LowNodeLoad=LOAD)) == ["profiles[0].pluginConfig[0]"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (koordinator(None, {"evict": {"enabled": [{"name": "DefaultEvictor"}]}}), "needs exactly one evictor"),
        (koordinator(None, {"evict": {"disabled": [{"name": "*"}]}}), "needs exactly one evictor"),
        (koordinator({"profiles": [{"name": "a"}] * 2}), "profiles[1].name: another profile is called a"),
        (koordinator({"nodeSelector": "pool=web"}), "nodeSelector: must be a mapping"),
    ],
)
def test_a_mistake_is_refused(source, message):
    assert message in refusal(source)


def test_what_only_a_daemon_needs_is_listed():
    top = {"deschedulingInterval": "10s", "leaderElection": {"leaderElect": True}}
    args = {
        "defaultJobMode": "ReservationFirst",
        "schedulerNames": ["koord-scheduler"],
        "skipEvictionGates": ["NodeFit"],
    }
    assert [
        path.rpartition(".")[2] for path in noted(koordinator(top, LowNodeLoad=LOAD, MigrationController=args))
    ] == [
        *top,
        "skipEvictionGates[0]",
        "defaultJobMode",
        "schedulerNames",
    ]
