import json

import pytest
import yaml

from plugins.module_utils._engine.cluster.constraints import PREFERRED, REQUIRED, Spread
from plugins.module_utils._engine.cluster.selectors import EVERYTHING
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.scheduler.profile import DEFAULT_PROFILES, DEFAULT_WEIGHTS, SYSTEM_SPREAD
from tests.unit.policies import refusal

HEAD = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
ZONES = {"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
FIT = "NodeResourcesFit"


def config(plugins=None, **args):
    return HEAD | {
        "profiles": [{"plugins": plugins, "pluginConfig": [{"name": n, "args": a} for n, a in args.items()]}]
    }


def profile(plugins=None, **args):
    return read_scheduler_config(config(plugins, **args))["default-scheduler"]


def on(name, weight=None):
    return {"enabled": [{"name": name, "weight": weight}]}


def off(name):
    return {"disabled": [{"name": name}]}


def ratio(*points):
    shape = [{"utilization": utilization, "score": score} for utilization, score in points]
    return {"scoringStrategy": {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}}


def test_none_and_a_daemons_settings_give_the_defaults():
    assert read_scheduler_config(None) is DEFAULT_PROFILES
    profiles = read_scheduler_config(HEAD | {"leaderElection": {"leaderElect": False}, "parallelism": 8})
    assert repr(profiles) == repr(DEFAULT_PROFILES)


def test_every_form_reads_alike(tmp_path):
    source = HEAD | {"percentageOfNodesToScore": "100"}
    text = yaml.safe_dump(source)
    (path := tmp_path / "my scheduler").write_text(text, encoding="utf-16")
    for form in (source, text, json.dumps(source), str(path), {"kind": "ConfigMap", "data": {"config": text}}):
        assert read_scheduler_config(form)["default-scheduler"].percentage_of_nodes == 100


def test_a_profiles_percentage_overrides_the_top_even_with_zero():
    profiles = [{"schedulerName": "a"}, {"schedulerName": "b", "percentageOfNodesToScore": 0}]
    read = read_scheduler_config(HEAD | {"percentageOfNodesToScore": 70, "profiles": profiles})
    assert {name: found.percentage_of_nodes for name, found in read.items()} == {"a": 70, "b": 0}


@pytest.mark.parametrize(
    ("plugins", "changed"),
    [
        ({"multiPoint": on(FIT, 4)}, {FIT: 4}),
        ({"multiPoint": on(FIT, 4), "score": on(FIT, 7)}, {FIT: 7}),
        ({"multiPoint": on("TaintToleration")}, {"TaintToleration": 1}),
        ({"score": on("TaintToleration", 0)}, {"TaintToleration": 1}),
        ({"multiPoint": off("ImageLocality")}, {"ImageLocality": 0}),
        ({"multiPoint": off("ImageLocality"), "score": on("ImageLocality", 2)}, {"ImageLocality": 2}),
        ({"multiPoint": on(FIT, 4), "score": off(FIT)}, {FIT: 0}),
        ({"score": off(FIT) | on(FIT, 5)}, {FIT: 5}),
        ({"score": off("*") | on(FIT, 5)}, dict.fromkeys(DEFAULT_WEIGHTS, 0) | {FIT: 5}),
        ({"score": off("*"), "preScore": off("*")}, dict.fromkeys(DEFAULT_WEIGHTS, 0)),
        ({"postFilter": off("*"), "score": off("SelectorSpread")}, {}),
    ],
)
def test_weights_follow_the_schedulers_precedence(plugins, changed):
    assert profile(plugins).weights == DEFAULT_WEIGHTS | changed


def test_resource_scoring():
    resources = [{"name": "cpu"}, {"name": "example.com/gpu", "weight": 5}]
    read = profile(
        NodeResourcesFit={"scoringStrategy": {"type": "MostAllocated", "resources": resources}},
        NodeResourcesBalancedAllocation={"resources": [{"name": "cpu"}, {"name": "ephemeral-storage", "weight": 1}]},
        VolumeBinding={"bindTimeoutSeconds": 60},
    )
    assert (read.scoring, read.scored_resources) == ("MostAllocated", (("cpu", 1), ("example.com/gpu", 5)))
    assert read.balanced_resources == ("cpu", "ephemeral-storage")
    assert profile(NodeResourcesFit=ratio((0, 10), (100, 0))).shape == ((0, 10), (100, 0))


def test_default_spread():
    assert profile(PodTopologySpread={"defaultingType": "System"}).default_spread is SYSTEM_SPREAD
    assert profile(PodTopologySpread={"defaultingType": "List"}).default_spread == ()
    listed = {"defaultingType": "List", "defaultConstraints": [ZONES | {"nodeTaintsPolicy": "Honor"}]}
    assert profile(PodTopologySpread=listed).default_spread == (Spread(EVERYTHING, "zone", 2, True, honor_taints=True),)


def test_affinities():
    term = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": [8]}]}
    added = {REQUIRED: {"nodeSelectorTerms": [term]}, PREFERRED: [{"weight": 9, "preference": term}]}
    read = profile(
        NodeAffinity={"addedAffinity": added},
        InterPodAffinity={"hardPodAffinityWeight": 0, "ignorePreferredTermsOfExistingPods": True},
    )
    (required,) = read.added_required_nodes
    assert (str(required), read.added_preferred_nodes) == ("cores>8", ((9, required),))
    assert (read.hard_pod_affinity_weight, read.ignore_existing_preferences) == (0, True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "scheduler_config is empty"),
        ("no-such-file.yaml", "no-such-file.yaml"),
        (HEAD | {"apiVersion": "kubescheduler.config.k8s.io/v1beta1"}, "apiVersion"),
        (HEAD | {"extenders": [{"urlPrefix": "https://extender.example"}]}, "extenders: evenkeel cannot predict"),
        (HEAD | {"percentageOfNodeToScore": 5}, "did you mean percentageOfNodesToScore?"),
        (HEAD | {"profiles": [{"schedulerName": "a"}, {}]}, "profiles[1]: needs schedulerName"),
        (HEAD | {"profiles": [{"schedulerName": "a"}] * 2}, "another profile is called a"),
        (
            config({"multiPoint": on("Coscheduling")}),
            "enabled[0].name: evenkeel cannot predict the plugin 'Coscheduling'",
        ),
        (
            config({"filter": off("NodePorts")}),
            "filter.disabled: evenkeel cannot predict a scheduler that runs no filter step for NodePorts",
        ),
        (config({"multiPoint": off("TaintToleration")}), "multiPoint.disabled"),
        (config({"preFilter": off("*")}), "preFilter.disabled"),
        (config({"preScore": off("*")}), "preScore.disabled"),
        (config(NodeResourcesFit={"ignoredResources": ["example.com/gpu"]}), "ignores example.com/gpu"),
        (config(NodeResourcesFit={"scoringStrategy": {"type": "mostAllocated"}}), "did you mean MostAllocated?"),
        (config(NodeResourcesFit=ratio()), "needs requestedToCapacityRatio.shape"),
        (config(NodeResourcesFit=ratio((50, 1), (50, 2))), "shape[1].utilization: must be greater"),
        (config(PodTopologySpread={"defaultConstraints": [ZONES]}), "needs defaultingType: List"),
    ],
)
def test_what_cannot_be_predicted_is_refused_by_name(source, message):
    assert message in refusal(source, read_scheduler_config)
