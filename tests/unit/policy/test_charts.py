"""The descheduler's Helm chart: where people keep its values, and what its defaults and flags make of them."""

import json
from dataclasses import replace

import pytest
import yaml

from plugins.module_utils._engine.policy.upstream import to_upstream
from plugins.module_utils._engine.rebalance.command import deschedule
from tests.builder import Cluster
from tests.policies import options
from tests.unit.policies import TAINTS, read, refusal, v1alpha2

LNU, SPREAD = "LowNodeUtilization", "RemovePodsViolatingTopologySpreadConstraint"
SINCE_18 = {
    "RemoveDuplicates",
    TAINTS,
    "RemovePodsViolatingNodeAffinity",
    "RemovePodsViolatingInterPodAntiAffinity",
    LNU,
}
SINCE_25 = SINCE_18 | {SPREAD, "RemovePodsHavingTooManyRestarts"}
POLICY = v1alpha2({"maxNoOfPodsToEvictTotal": 7}, RemoveFailedPods={})
VALUES = {"deschedulerPolicy": {key: POLICY[key] for key in ("maxNoOfPodsToEvictTotal", "profiles")}}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": yaml.safe_dump(POLICY)}}
RENDERED = "kubectl get configmap --all-namespaces -l app.kubernetes.io/name=descheduler -o yaml"


def resource(kind, spec, **more):
    return {"apiVersion": "example.test/v1", "kind": kind, "metadata": {"name": "descheduler"}, "spec": spec} | more


def source(version, **helm):
    return {"chart": "descheduler", "targetRevision": version, "helm": helm}


def argo(version="0.36.0", **helm):
    return resource("Application", {"source": source(version, **helm)})


def flux(values, version="0.36.0", **spec):
    chart = {"spec": {"chart": "descheduler", "version": version}}
    return resource("HelmRelease", {"chart": chart, "values": values} | spec)


def flux_from_a_registry(values, version):
    registry = resource("OCIRepository", {"url": "oci://example.test/charts/descheduler", "ref": {"tag": version}})
    release = resource("HelmRelease", {"chartRef": {"kind": "OCIRepository", "name": "descheduler"}, "values": values})
    return yaml.safe_dump_all([registry, release])


def flux_with_its_config_map(values, version):
    kept = {"kind": "ConfigMap", "metadata": {"name": "kept"}, "data": {"values.yaml": yaml.safe_dump(values)}}
    return yaml.safe_dump_all([kept, flux(None, version, valuesFrom=[{"kind": "ConfigMap", "name": "kept"}])])


def argo_from_the_cluster(values, version):
    earlier = argo("0.20.0", values="deschedulerPolicy: {strategies: {}}")
    metadata = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(earlier)}}
    return argo(version, valuesObject=values) | {"metadata": metadata, "status": {"history": [earlier["spec"]]}}


OTHER_CHART = {"chart": "other", "version": "0.19.0", "values": ["other.yaml", {"profiles": ["a"], "cmdOptions": {}}]}
WRAPPERS = {
    "Argo CD, as text": lambda values, version: argo(version, values=yaml.safe_dump(values)),
    "Argo CD, as JSON text": lambda values, version: argo(version, values=json.dumps(values)),
    "Argo CD, as a mapping": lambda values, version: argo(version, valuesObject=values, valueFiles=[]),
    "Argo CD, from the cluster": argo_from_the_cluster,
    "Argo CD, among sources": lambda values, version: resource(
        "Application", {"sources": [{"path": "a", "targetRevision": "HEAD"}, source(version, valuesObject=values)]}
    ),
    "ApplicationSet": lambda values, version: resource(
        "ApplicationSet", {"template": argo(version, valuesObject=values)}
    ),
    "Flux": flux,
    "Flux, from a registry": flux_from_a_registry,
    "Flux, with its ConfigMap": flux_with_its_config_map,
    "a parent chart": lambda values, version: flux({"descheduler": values}, version),
    "k3s": lambda values, version: resource(
        "HelmChart", {"chart": "descheduler", "version": version, "valuesContent": yaml.safe_dump(values)}
    ),
    "Fleet": lambda values, version: {"helm": {"chart": "descheduler", "version": version, "values": values}},
    "Crossplane": lambda values, version: resource(
        "Release", {"forProvider": {"chart": {"name": "descheduler", "version": version}, "values": values}}
    ),
    "Kustomize": lambda values, version: {
        "kind": "Kustomization",
        "helmCharts": [{"name": "descheduler", "version": version, "valuesInline": values}],
    },
    "helmfile": lambda values, version: {
        "releases": [OTHER_CHART, {"chart": "sigs/descheduler", "version": version, "values": [values]}]
    },
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def names(policy):
    return {strategy.name for strategy in policy.strategies}


def only(policy, name):
    (strategy,) = (strategy for strategy in policy.strategies if strategy.name == name)
    return strategy


def strategies(**entries):
    return {"deschedulerPolicy": {"strategies": entries}}


def thresholds(**given):
    return {"params": {"nodeResourceUtilizationThresholds": given}}


@each_wrapper
def test_the_policy_is_found_in_every_wrapper(wrap):
    assert read(wrap(VALUES, "0.36.0")) == read(POLICY)


@each_wrapper
def test_the_version_and_the_flags_are_found_in_every_wrapper(wrap):
    policy = read(wrap({"cmdOptions": {"max-pods-to-evict-per-node": 1}}, "0.22.1"))
    assert (names(policy), policy.max_per_node, policy.warnings) == (SINCE_18, 1, ())


@pytest.mark.parametrize(
    "values",
    [
        {"kind": "Deployment", "replicas": 2},
        {"schedule": "@hourly", "podLabels": {}},
        {"descheduler": {"enabled": True, "resources": {}}, "other": {"a": 1}},
        {"cmdOptions": {"v": 3}},
        flux({"kind": "Deployment"}),
        argo(),
    ],
)
def test_values_without_a_policy_run_the_charts_default_and_say_so(values):
    policy = read(values)
    assert names(policy) == SINCE_25
    assert only(policy, LNU).thresholds.high == {"cpu": 50, "memory": 50, "pods": 50}
    assert policy.profiles[0].evictor.protections == {
        "DaemonSetPods",
        "SystemCriticalPods",
        "FailedBarePods",
        "PodsWithPVC",
    }
    assert any("the default policy of chart 0.36 runs" in note for note in policy.not_applying)
    assert read(to_upstream(values, None)).profiles == policy.profiles


def test_a_limit_alone_holds_for_the_charts_default():
    policy = read({"deschedulerPolicy": {"maxNoOfPodsToEvictPerNode": 2}})
    assert (names(policy), policy.max_per_node) == (SINCE_25, 2)
    assert "which is not evenkeel's own default" in policy.warnings[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"replicas": 2, "image": {"tag": "a"}}, "unknown key"),
        ({"kind": "Deployment", "ingress": {}}, "Deployment is not a policy"),
        ({"apiVersion": "apps/v1", "kind": "Deployment"}, "Deployment is not a policy"),
        ({"descheduler": {"name": "koord-descheduler"}}, "unknown key"),
        (resource("Application", {"source": {"chart": "other", "helm": {"valuesObject": {"a": 1}}}}), "holds none"),
        ({"cmdOptions": {}, "deschedulerPolcy": {}}, "deschedulerPolcy: unknown key; did you mean deschedulerPolicy?"),
        (flux(VALUES["deschedulerPolicy"]), "does not belong here; it goes under deschedulerPolicy"),
        (argo(values="profiles: []"), "profiles: does not belong here; it goes under deschedulerPolicy"),
        (flux({"deschedulerPolicy": None}), "If the policy is in a ConfigMap of your own, give that"),
        (argo(values="kind: [Deployment"), "policy, spec.source.helm.values"),
    ],
)
def test_the_charts_default_never_runs_on_a_guess(given, message):
    assert message in refusal(given)


@pytest.mark.parametrize(
    ("version", "added"),
    [("0.24.1", SINCE_18), ("v0.25.0", SINCE_25), ("~0.26", SINCE_25), ("0.29.x", SINCE_25), (0.26, SINCE_25)],
)
def test_strategies_merge_with_those_of_the_version_that_is_named(version, added):
    values = strategies(
        RemoveDuplicates={"enabled": False}, LowNodeUtilization=None, RemoveFailedPods={"enabled": True}
    )
    policy = read(flux(values, version))
    assert names(policy) == added - {"RemoveDuplicates", LNU} | {"RemoveFailedPods"}
    assert any(f"the chart's defaults supply {TAINTS}" in note or f", {TAINTS}" in note for note in policy.not_applying)
    (warning,) = policy.warnings
    assert {name for name in SINCE_25 if name in warning} == added - {"RemoveDuplicates", LNU}


@pytest.mark.parametrize("version", [None, "*", ">=0.25.0", "0.x", "HEAD", "1.2.3"])
def test_without_a_version_only_what_is_written_runs_and_a_warning_names_the_rest(version):
    values = strategies(
        RemoveDuplicates={"enabled": False}, LowNodeUtilization={"enabled": False}, **{SPREAD: {"enabled": True}}
    )
    policy = read(flux(values, version))
    assert names(policy) == {SPREAD}
    (warning,) = policy.warnings
    assert {name for name in SINCE_25 if name in warning} == SINCE_25 - {"RemoveDuplicates", LNU, SPREAD}


@pytest.mark.parametrize("version", [None, "0.26.0"])
def test_to_say_whether_each_strategy_is_enabled_ends_the_warning(version):
    policy = read(flux(strategies(**{name: {"enabled": name == LNU} for name in SINCE_25}), version))
    assert (names(policy), policy.warnings) == ({LNU}, ())


@pytest.mark.parametrize(
    ("entry", "high"),
    [
        ({"enabled": True}, {"cpu": 50, "memory": 50, "pods": 50}),
        (thresholds(targetThresholds={"cpu": 60}), {"cpu": 60, "memory": 50, "pods": 50}),
        (thresholds(thresholds={"pods": None}, targetThresholds={"pods": None}), {"cpu": 50, "memory": 50}),
    ],
)
def test_the_chart_supplies_the_arguments_that_are_left_out(entry, high):
    policy = read(strategies(LowNodeUtilization=entry))
    assert (names(policy), only(policy, LNU).thresholds.high) == ({LNU}, high)


@pytest.mark.parametrize(
    ("values", "version", "ignored"),
    [(strategies(RemoveFailedPods={"enabled": True}), "0.33.0", "strategies"), (VALUES, "0.28.0", "profiles")],
)
def test_a_dialect_that_the_chart_ignores_runs_with_a_warning(values, version, ignored):
    policy = read(flux(values, version))
    assert names(policy) == {"RemoveFailedPods"}
    assert f"ignores {ignored} and runs its default policy" in policy.warnings[0]


def test_profiles_on_an_old_chart_that_is_told_their_dialect():
    policy = VALUES["deschedulerPolicy"] | {"strategies": None}
    values = {"deschedulerPolicyAPIVersion": "descheduler/v1alpha2", "deschedulerPolicy": policy}
    assert read(flux(values, "0.28.0")) == read(POLICY)


FLAGS = {"max-pods-to-evict-per-node": 1, "node-selector": "pool=batch", "evict-local-storage-pods": None}
DUPLICATES = {"strategies": {"RemoveDuplicates": {"enabled": True}}}
AS_KEYS = {"maxNoOfPodsToEvictPerNode": 1, "nodeSelector": "pool=batch", "evictLocalStoragePods": True}


def effect(given):
    return replace(read(given), not_applying=(), warnings=())


def test_flags_count_as_the_keys_that_replaced_them():
    assert effect({"cmdOptions": FLAGS, "deschedulerPolicy": DUPLICATES}) == effect(DUPLICATES | AS_KEYS)
    assert effect(DUPLICATES | AS_KEYS) != effect(DUPLICATES)


def test_a_key_of_the_policy_overrides_its_flag():
    written = DUPLICATES | {"maxNoOfPodsToEvictPerNode": 3, "nodeSelector": "a=b", "evictLocalStoragePods": False}
    assert effect({"cmdOptions": FLAGS, "deschedulerPolicy": written}) == effect(written)


def test_with_profiles_flags_limit_and_lift_no_protection():
    policy = read({"cmdOptions": FLAGS} | VALUES)
    assert (policy.max_per_node, policy.profiles) == (1, read(POLICY).profiles)


def test_a_flag_of_zero_is_no_limit():
    assert read({"cmdOptions": {"max-pods-to-evict-per-node": 0}} | VALUES).max_per_node is None


def test_an_error_in_a_flag_names_the_flag():
    assert "spec.values.cmdOptions.node-selector: " in refusal(
        flux({"cmdOptions": {"node-selector": "a in b"}} | VALUES)
    )


def test_flags_hold_for_a_config_map_of_ones_own():
    values = {"cmdOptions": {"max-pods-to-evict-per-node": 1, "dry-run": True}, "deschedulerPolicy": {}}
    policy = read(yaml.safe_dump_all([flux(values), CONFIG_MAP]))
    assert (policy.max_per_node, policy.max_total, only(policy, "RemoveFailedPods").dry_run) == (1, 7, True)


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        (
            VALUES | {"maxNoOfPodsToEvictPerNode": 1},
            "is not applied: does not belong here; it goes under deschedulerPolicy",
        ),
        (VALUES | {"cmdOption": {"dry-run": True}}, "did you mean cmdOptions?"),
        (VALUES | {"cmdOptions": {"dryRun": True}}, "did you mean dry-run?"),
        (
            VALUES | {"command": ["/bin/descheduler", "--dry-run"]},
            "command[1]: the flag --dry-run is outside the policy",
        ),
        (
            yaml.safe_dump_all([CONFIG_MAP, resource("Job", {"args": ["--max-pods-to-evict-per-node=1"]})]),
            "Set maxNoOfPodsToEvictPerNode in the policy",
        ),
        (VALUES | {"command": ["sh", "-c", "descheduler --dry-run=True --v 3"]}, "the flag --dry-run is outside"),
        (flux(VALUES, postRenderers=[{"patch": "- op: add\n  value: --dry-run\n"}]), "the flag --dry-run is outside"),
        (
            flux(VALUES, patches=[{"patch": "- path: /spec/values/deschedulerPolicy/maxNoOfPodsToEvictTotal\n"}]),
            "the patch of /deschedulerPolicy/maxNoOfPodsToEvictTotal is not applied",
        ),
        (VALUES | {"dryRun": True}, "flags such as dry-run go under cmdOptions"),
        (VALUES | {"cmdOptions": {"policy-config-file": "/own/policy.yaml"}}, "If it holds the policy, give that file"),
        (
            argo(valuesObject=VALUES, cmdOptions={"dry-run": True}),
            "helm.cmdOptions is outside the chart's values, which are at spec.source.helm.valuesObject",
        ),
        (flux(strategies() | {"cmdOptions": {"dry-run": False}}, "0.26.0"), "turns even dry-run: false into a dry run"),
    ],
)
def test_no_limit_is_dropped_in_silence(given, warning):
    said = read(given).warnings[-1]
    assert warning in said


@pytest.mark.parametrize("command", ["descheduler --dry-run=false", "kubectl apply --dry-run=client", "x # --dry-run"])
def test_a_flag_that_is_off_or_in_a_comment_gives_no_warning(command):
    assert not read(VALUES | {"command": ["sh", "-c", command]}).warnings


@pytest.mark.parametrize("given", [{"descheduler": VALUES, "cmdOptions": {"v": 3}}, flux({"alias": VALUES})])
def test_the_charts_default_never_takes_the_place_of_a_policy_that_lies_deeper(given):
    assert "deschedulerPolicy is outside the chart's values" in refusal(given)


@pytest.mark.parametrize(
    "given",
    [
        flux(VALUES, postRenderers=[{"kustomize": {"patches": [{"patch": yaml.safe_dump(CONFIG_MAP)}]}}]),
        flux(VALUES, postRenderers=[{"patch": yaml.safe_dump([{"op": "replace", "value": yaml.safe_dump(POLICY)}])}]),
        argo(values=yaml.safe_dump(VALUES), valuesObject=VALUES),
        argo(values="cmdOptions: {dry-run: true}", valuesObject=VALUES),
        yaml.safe_dump_all([flux(VALUES), argo()]),
    ],
)
def test_two_policies_are_refused(given):
    message = refusal(given)
    assert "holds more than one policy (spec." in message
    assert message.endswith("Give only the one that is in force.")


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda values: flux(values, "0.26.0", valuesFrom=[{"kind": "Secret", "name": "a"}]), "spec.valuesFrom[0]"),
        (lambda values: argo("0.26.0", valuesObject=values, valueFiles=["$repo/a.yaml"]), "helm.valueFiles[0]"),
        (
            lambda values: argo(
                "0.26.0", valuesObject=values, parameters=[{"name": "cmdOptions.dry-run", "value": "1"}]
            ),
            "helm.parameters[0].name",
        ),
        (
            lambda values: flux(values, "0.26.0", set={"deschedulerPolicy.nodeSelector": "a"}),
            "spec.set.deschedulerPolicy",
        ),
        (
            lambda values: {"releases": [{"chart": "a/descheduler", "values": ["a.yaml", values]}]},
            "releases[0].values[0]",
        ),
    ],
)
def test_values_that_live_elsewhere_are_named_with_the_way_forward(wrap, path):
    error, policy = refusal(wrap({"kind": "Deployment"})), read(wrap({"deschedulerPolicy": DUPLICATES}))
    assert names(policy) == {"RemoveDuplicates"}
    for message in (error, policy.warnings[0]):
        assert path in message
        assert RENDERED in message
    assert read({"apiVersion": "v1", "kind": "List", "items": [CONFIG_MAP]}) == read(POLICY)


def test_openshifts_resource_points_to_the_config_map_that_its_operator_renders():
    given = {"kind": "KubeDescheduler", "metadata": {"name": "cluster"}, "spec": {"profiles": ["AffinityAndTaints"]}}
    assert "oc get configmap cluster -n openshift-kube-descheduler-operator -o yaml" in refusal(given)
    assert read(yaml.safe_dump_all([given, CONFIG_MAP])) == read(POLICY)


def test_a_run_keeps_to_the_limit_of_a_flag_and_shows_the_warnings(tmp_path):
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("web", on={"a": 6})
    c.dump(tmp_path / "cluster.json")

    def plan(flags):
        values = {"cmdOptions": flags, "deschedulerPolicy": DUPLICATES}
        return deschedule(options(policy=values, snapshot=str(tmp_path / "cluster.json")), check_mode=True)

    limited = plan({"max-pods-to-evict-per-node": 1})

    assert (len(plan({})["moves"]), len(limited["moves"])) == (4, 1)
    assert "only the strategies that are written run" in limited["warnings"][0]
