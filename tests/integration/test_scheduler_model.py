"""Our model against the real scheduler: the same random pods, one after another, on the same random clusters."""

from collections import Counter
from dataclasses import dataclass, field, replace

import pytest

from plugins.module_utils._engine.cluster.decoding import Decoder
from plugins.module_utils._engine.cluster.version import decode_version
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.scheduler.model import Scheduler
from plugins.module_utils._engine.sources.kinds import TO_SIMULATE
from plugins.module_utils._engine.sources.listing import open_cluster
from tests.builder import HOSTNAME, ZONE, Cluster, timestamp
from tests.integration.random_placements import RandomPlacements
from tests.integration.random_pods import GPU, HUGEPAGES, PREFERRED, REQUIRED, STORAGE
from tests.policies import options

pytestmark = pytest.mark.every_version

FILTERS = (
    *("cordoned", "with a taint", "outside its node selector", "with host port"),
    *(f"short of {resource}" for resource in ("cpu", "memory", "pods", STORAGE, HUGEPAGES, GPU)),
    *("out of reach of volume", "claim", "at the attach limit"),
    *(f"against its spread by {key}" for key in (HOSTNAME, ZONE, "rack")),
    *("outside its pod affinity", "ruled out by pod anti-affinity"),
)


@dataclass
class Comparison:
    outcomes: Counter = field(default_factory=Counter)
    deciding_filters: Counter = field(default_factory=Counter)  # each was the only one that some node failed
    deciding_scores: Counter = field(default_factory=Counter)  # each told some feasible nodes apart
    mismatches: list = field(default_factory=list)

    def run(self, lab, seed, count, config=None):
        profiles = read_scheduler_config(config)
        case = RandomPlacements(seed, count, tuple(profiles), decode_version(lab.get("/version")))
        real = lab.question_scheduler(case.cluster, config)
        snapshot = open_cluster(options(kubeconfig=str(lab.kubeconfig)), TO_SIMULATE).snapshot
        model = Scheduler(snapshot, profiles)
        for raw in case.newcomers:
            verdict = real.place(raw)
            pod = Decoder().decode("Pod", verdict.pod)
            expected = snapshot.replacement(pod) if pod.owner else snapshot.as_scheduled(pod)
            if mismatch := self._compare(model, snapshot.nodes, expected, verdict):
                self.mismatches.append(f"seed {seed}, {pod}: {mismatch}")
            if verdict.node:
                snapshot.put(replace(pod, node=verdict.node))

    def _compare(self, model, nodes, pod, verdict):
        self.outcomes["placements"] += 1
        feasible = model.feasible(pod)
        if disputed := {node.name for node in nodes.among(feasible)} ^ verdict.feasible:
            why = model.explain(pod, sum(nodes[name].bit for name in disputed))
            return f"feasibility of {sorted(disputed)}: we say {why or 'they fit'}. {verdict.refusal}"
        checks = list(model.checks(pod))
        for node in nodes:
            faults = [str(fault) for fault, passing in checks if not passing & node.bit]
            self.deciding_filters.update(name for name in FILTERS if len(faults) == 1 and faults[0].startswith(name))
        if not verdict.scores:
            self.outcomes["one node" if feasible else "no node"] += 1
            return None
        return self._compare_scores(model.rank(pod, feasible), nodes, verdict)

    def _compare_scores(self, ranking, nodes, verdict):
        steered = nodes.where(lambda node: node.steered)
        _, best = ranking.best(ranking.feasible, steered)
        self.outcomes.update({"scored": 1, "one best": best.bit_count() == 1})
        by_node = verdict.scores.values()
        self.deciding_scores.update(p for p in verdict.scores[verdict.node] if len({s[p] for s in by_node}) > 1)
        # A plugin that has nothing to say may give every node 0 or 100, so the totals may differ by a constant.
        gaps = {
            name: sum(scores.values()) - ranking.best(nodes[name].bit, steered)[0]
            for name, scores in verdict.scores.items()
        }
        if len(set(gaps.values())) > 1:
            return f"its scores exceed ours by {gaps}"
        return None if best & nodes[verdict.node].bit else f"it chose {verdict.node}, and we {nodes.describe(best)}"


def test_the_default_scheduler_filters_and_scores_as_we_predict(lab):
    seen = Comparison()
    for seed in range(8):
        lab.reset()
        seen.run(lab, seed, 80)
    print(seen.outcomes, seen.deciding_filters, seen.deciding_scores, sep="\n")

    assert not seen.mismatches, "\n".join(seen.mismatches)
    assert seen.outcomes["scored"] >= 300
    assert min(seen.outcomes["no node"], seen.outcomes["one node"]) >= 20
    assert seen.outcomes["one best"] >= 0.8 * seen.outcomes["scored"]
    assert [name for name in FILTERS if seen.deciding_filters[name] < 5] == []
    weights = read_scheduler_config(None)["default-scheduler"].weights
    assert [plugin for plugin in weights if seen.deciding_scores[plugin] < 30] == []


def arguments(**by_plugin):
    return {"pluginConfig": [{"name": name, "args": args} for name, args in by_plugin.items()]}


def scoring(kind, weights, **more):
    resources = [{"name": name, "weight": weight} for name, weight in weights.items()]
    return arguments(NodeResourcesFit={"scoringStrategy": {"type": kind, "resources": resources, **more}})


def node_term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


SHAPE = [{"utilization": used, "score": score} for used, score in ((10, 0), (45, 10), (90, 3))]
PROFILES = {
    "most allocated": [scoring("MostAllocated", {"cpu": 3, "memory": 1, GPU: 5, STORAGE: 1})],
    "ratio": [scoring("RequestedToCapacityRatio", {"cpu": 2, "memory": 1}, requestedToCapacityRatio={"shape": SHAPE})],
    "weights": [
        {
            "plugins": {
                "multiPoint": {"enabled": [{"name": "TaintToleration", "weight": 1}]},
                "score": {
                    "enabled": [{"name": "NodeResourcesFit", "weight": 5}, {"name": "ImageLocality", "weight": 4}],
                    "disabled": [{"name": "PodTopologySpread"}],
                },
            }
        }
        | arguments(
            InterPodAffinity={"hardPodAffinityWeight": 60},
            NodeResourcesBalancedAllocation={"resources": [{"name": name} for name in ("cpu", "memory", STORAGE, GPU)]},
        )
    ],
    "listed spread": [
        arguments(
            PodTopologySpread={
                "defaultingType": "List",
                "defaultConstraints": [
                    {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"},
                    {"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"},
                ],
            },
            InterPodAffinity={"ignorePreferredTermsOfExistingPods": True},
        )
    ],
    "second profile with added affinity": [
        {"schedulerName": "default-scheduler"},
        {"schedulerName": "fenced"}
        | arguments(
            NodeAffinity={
                "addedAffinity": {
                    REQUIRED: {"nodeSelectorTerms": [node_term(ZONE, "NotIn", "c")]},
                    PREFERRED: [{"weight": 40, "preference": node_term("disk", "In", "ssd")}],
                }
            }
        ),
    ],
}


@pytest.mark.parametrize("name", PROFILES)
def test_a_configured_scheduler_filters_and_scores_as_we_predict(lab, name):
    seen = Comparison()
    seen.run(lab, name, 70, {"profiles": PROFILES[name]})
    print(seen.outcomes)

    assert not seen.mismatches, "\n".join(seen.mismatches)
    assert seen.outcomes["scored"] >= 20


def test_a_scheduler_that_starts_takes_the_nodes_by_name_and_not_by_age(lab):
    c = Cluster()
    names = [f"n{index:03d}" for index in range(120)]
    for age, raw in enumerate(c.nodes(*names)):
        raw["metadata"]["creationTimestamp"] = timestamp(c.now - age)
    # On several threads, the edge of a sample would be ragged.
    real = lab.question_scheduler(c, {"parallelism": 1})

    sample = real.place(Cluster().pod("first")).feasible

    assert sample == set(names[:100])
