"""Whatever goes into a parser, only a result or our own error comes out."""

import copy
import datetime
import json
import random
from collections import Counter

import pytest
import yaml

from plugins.module_utils._engine.cluster.constraints import PREFERRED, REQUIRED
from plugins.module_utils._engine.cluster.quantity import parse_quantity
from plugins.module_utils._engine.cluster.selectors import parse_selector
from plugins.module_utils._engine.cluster.times import parse_duration
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.upstream import acts_on_steering, to_upstream
from tests.unit.policies import BY_QUERY, LOAD, TAINTS, THRESHOLDS, koordinator, read, v1alpha1, v1alpha2

ROUNDS = 1500
PIECES = [*"019.+-eEimhsKMG=!,()<>/ \n\t\0a%_\u0663\u00b5\ud800", "in", " in (", "notin", "Mi", "999", "9" * 5000]
ODD = [
    *(None, True, False, 0, -1, 7, 1.5, 10**400, 16**5000, float("nan"), float("inf")),
    *("", " ", "x", "5", "5m", "10%", "*", "true", "\0", "1e999", "http://[", "DefaultEvictor", "PodLifeTime", "List"),
    *([], [None], [[]], ["x"], [{}], [16**5000], {}, {None: 1}, {1: 2}, {"name": "x"}, {16**5000: 1}),
    *(b"x", datetime.date(2020, 1, 1)),
]
EXPRESSION = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}
SCOPE = {"namespaces": {"exclude": ["a"]}, "labelSelector": {"matchLabels": {"a": "b"}} | EXPRESSION}
SECRET = {"secretReference": {"namespace": "a", "name": "b"}}
CURRENT = v1alpha2(
    {
        "nodeSelector": "a=b",
        "maxNoOfPodsToEvictTotal": 1,
        "metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "https://a.example", "authToken": SECRET}}],
    },
    DefaultEvictor={
        "minPodAge": "1m",
        "priorityThreshold": {"value": 1},
        "podProtections": {"extraEnabled": ["PodsWithPVC"]},
    },
    LowNodeUtilization=BY_QUERY,
    PodLifeTime={"conditions": [{"status": "True"}], "exitCodes": [1]} | SCOPE,
    **{TAINTS: {"includePreferNoSchedule": True, "includedTaints": ["a"]}},
)
POLICIES = [
    CURRENT,
    {"kind": "List", "items": [{"kind": "ConfigMap", "data": {"policy": json.dumps(CURRENT)}}]},
    {
        "cmdOptions": {"dry-run": False},
        "deschedulerPolicyAPIVersion": "descheduler/v1alpha2",
        "deschedulerPolicy": CURRENT,
    },
    v1alpha1(
        {"ignorePvcPods": True},
        LowNodeUtilization={"nodeResourceUtilizationThresholds": THRESHOLDS, "thresholdPriority": 1} | SCOPE,
        PodLifeTime={"podLifeTime": {"podStatusPhases": ["Running"]}},
        **{TAINTS: {"includePreferNoSchedule": True}},
    ),
    koordinator(
        {"dryRun": True, "nodeSelector": EXPRESSION},
        {"filter": {"enabled": [{"name": "DefaultEvictor"}], "disabled": []}},
        LowNodeLoad=LOAD | {"nodePools": [{"name": "a", "resourceWeights": {"cpu": 2}} | LOAD]},
        MigrationController={
            "evictQPS": "2",
            "maxMigratingPerWorkload": "10%",
            "skipEvictionGates": ["PVC"],
            "objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 1}},
        },
    ),
]
SCHEDULER_ARGS = {
    "NodeResourcesFit": {
        "scoringStrategy": {
            "type": "RequestedToCapacityRatio",
            "resources": [{"name": "cpu", "weight": 2}],
            "requestedToCapacityRatio": {"shape": [{"utilization": 0, "score": 1}]},
        }
    },
    "PodTopologySpread": {
        "defaultingType": "List",
        "defaultConstraints": [{"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule"}],
    },
    "NodeAffinity": {
        "addedAffinity": {
            REQUIRED: {"nodeSelectorTerms": [EXPRESSION]},
            PREFERRED: [{"weight": 1, "preference": EXPRESSION}],
        }
    },
}
SCHEDULER = {
    "kind": "KubeSchedulerConfiguration",
    "profiles": [
        {
            "plugins": {"score": {"enabled": [{"name": "NodeAffinity", "weight": 2}], "disabled": [{"name": "*"}]}},
            "pluginConfig": [{"name": name, "args": args} for name, args in SCHEDULER_ARGS.items()],
        }
    ],
}


def check(parse, inputs):
    """Both outcomes must be common, or the inputs test little."""
    outcomes = Counter()
    for given in inputs:
        try:
            parse(given)
            outcomes["read"] += 1
        except InputError as error:
            outcomes["refused" if str(error).strip() else "refused without a cause"] += 1
    assert outcomes.keys() == {"read", "refused"}
    assert min(outcomes.values()) >= outcomes.total() / 50, outcomes


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutants(documents):
    rng = random.Random(1)
    for _ in range(ROUNDS):
        document = json.loads(json.dumps(rng.choice(documents)))
        everywhere = list(places(document))
        (holder, key), (other, other_key) = rng.sample(everywhere, 2)
        match rng.randrange(5):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[other_key] = copy.deepcopy(other[other_key])
            case _:
                holder[key] = copy.deepcopy(rng.choice(ODD))
        yield document


def garbled(documents):
    rng, texts = random.Random(2), [yaml.safe_dump(document) for document in documents]
    for _ in range(ROUNDS // 5):
        text = rng.choice(texts)
        at, piece = rng.randrange(len(text)), rng.choice([*PIECES, *"[]{}&*!|'\":#?"])
        if rng.random() < 0.2:  # at the end of a line it is often harmless, as in a name or a comment
            at, piece = text.index("\n", at), rng.choice(["", " #"]) + piece
            yield text[:at] + piece + text[at:]
        else:
            yield text[:at] + piece + text[at + rng.randrange(9) :]


@pytest.mark.parametrize("parse", [lambda text: parse_quantity("cpu", text), parse_selector, parse_duration])
def test_the_grammars(parse):
    rng = random.Random(3)
    pieces = [*PIECES, "5m", "30s", "1.5h", "250ms", "2h45m"]
    check(parse, ("".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(4 * ROUNDS)))


@pytest.mark.parametrize("inputs", [mutants, garbled])
def test_policies(inputs):
    check(read, inputs(POLICIES))


def test_whatever_is_rendered_for_upstream_is_plain_data_that_renders_as_itself():
    def render(source):
        text = json.dumps(to_upstream(source, None), allow_nan=False)
        assert acts_on_steering(text) is False
        try:
            assert to_upstream(text, None) == json.loads(text)
        except InputError as error:
            pytest.fail(f"{error} in {text}")

    check(render, mutants(POLICIES))


def test_a_neighbours_policy_never_raises():
    assert set(map(acts_on_steering, garbled(POLICIES))) == {True, False, None}


@pytest.mark.parametrize("inputs", [mutants, garbled])
def test_scheduler_configurations(inputs):
    check(read_scheduler_config, inputs([SCHEDULER]))
