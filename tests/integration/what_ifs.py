"""Seeded what-if questions, answered by k8s_simulate and then by the real scheduler.

Several share one cluster. Each has a namespace and a pool of nodes of its own, and is often close to full.
"""

import random
import re
from collections import Counter
from functools import partial

from plugins.module_utils._engine.what_if.command import simulate
from tests.builder import ZONE, Cluster, anti_affinity, node_affinity, pod_affinity, spread
from tests.lab.pods import PODS, is_terminating, is_waiting, node_of, path_of
from tests.lab.waiting import wait_until
from tests.unit.simulating import options

KINDS = ("node", "zone", "scale", "add and scale", "replace")
CRITICAL = 2_000_001_000


class Case:
    def __init__(self, cluster, seed):
        self.name, self.kind = f"case-{seed}", KINDS[seed % len(KINDS)]
        self._cluster, self._chance = cluster, random.Random(seed)
        self._nodes, self._free, self._deployments = {}, {}, {}
        self._build()
        self.question = self._ask() | {"namespaces": [self.name]}

    def _node(self, cluster, name, cores, zone):
        return cluster.node(name, cpu=str(cores), zone=zone, labels={"pool": self.name})

    def _build(self):
        c, chance = self._cluster, self._chance
        for index in range(chance.randint(4, 7)):
            name, cores = f"{self.name}-n{index}", chance.choice((2, 4, 4, 8))
            self._nodes[name], self._free[name] = (cores, "abc"[index % 3]), cores * 1000 - 200
            self._node(c, name, *self._nodes[name])
        on, here = dict.fromkeys(self._nodes, 1), node_affinity("pool", self.name)
        c.daemonset("agent", on, namespace=self.name, cpu="200m", priority=CRITICAL, spec=here)
        left = sum(self._free.values()) * chance.uniform(0.1, 0.55)
        for number in range(12):
            if sum(self._free.values()) > left:
                self._add_workload(f"app{number}")

    def _add_workload(self, name):
        chance, on = self._chance, Counter()
        cpu, rule = chance.choice((250, 500, 500, 1000, 1500)), chance.choice("......aassvn")
        for _ in range(chance.randint(2, 4)):
            if homes := [node for node, free in self._free.items() if free >= cpu and not (rule == "a" and on[node])]:
                on[node := chance.choice(homes)] += 1
                self._free[node] -= cpu
        rules = {"a": anti_affinity(name), "s": spread(name), "n": pod_affinity("app0", ZONE)}
        spec = rules.get(rule, {}) | {"nodeSelector": {"pool": self.name}}
        make = partial(self._cluster.statefulset, claim="data") if rule == "v" else self._cluster.deployment
        make(name, on, namespace=self.name, cpu=f"{cpu}m", priority=chance.choice((None, None, None, 100)), spec=spec)
        if rule != "v":
            self._deployments[name] = on.total()

    def _ask(self):
        chance = self._chance
        node, app = chance.choice(list(self._nodes)), chance.choice(list(self._deployments))
        scale = {"scale": {f"{self.name}/{app}": self._deployments[app] + chance.randint(3, 14)}}
        return {
            "node": {"remove_nodes": [node]},
            "zone": {"remove_selector": f"pool={self.name},{ZONE}={self._nodes[node][1]}"},
            "scale": scale,
            "add and scale": scale | {"add_nodes": {node: chance.randint(1, 2)}},
            "replace": {"remove_nodes": [node], "add_nodes": {chance.choice(list(self._nodes)): 1}},
        }[self.kind]

    def add_nodes(self, lab):
        for model, number in self.question.get("add_nodes", {}).items():
            for index in range(number):
                lab.add(self._node(Cluster(), f"{model}-new-{index + 1}", *self._nodes[model]))

    def change(self, lab, pods):
        zone = self.question.get("remove_selector", "").rpartition("=")[2]
        lost = self.question.get("remove_nodes") or [name for name, node in self._nodes.items() if node[1] == zone]
        for name in lost:
            lab.delete(f"/api/v1/nodes/{name}")
        for name, replicas in self.question.get("scale", {}).items():
            path = "/apis/apps/v1/namespaces/{}/deployments/{}".format(*name.split("/"))
            lab.patch(path, {"spec": {"replicas": replicas}})
        return [pod for pod in pods if node_of(pod) in lost]


def predict_and_change(lab, seeds):
    """Returns each case with its answer. The changes are then under way."""
    cluster = Cluster()
    cases = [Case(cluster, seed) for seed in seeds]
    lab.load(cluster)
    answers = {case: simulate(options(kubeconfig=str(lab.kubeconfig), **case.question)) for case in cases}
    for case in cases:
        case.add_nodes(lab)
    nodes = len(lab.list("/api/v1/nodes"))
    wait_until(
        lambda: sum("agent" in held for node in lab.placement().values() for held in node) == nodes, "DaemonSets"
    )
    pods = lab.list(PODS)
    for pod in [pod for case in cases for pod in case.change(lab, pods)]:
        lab.delete(path_of(pod), {"gracePeriodSeconds": 0})
    return answers


def pending_range(answer):
    """The fewest and the most Pending pods that it predicts. They differ where the scheduler's order decides."""
    told = re.search(r"between (\d+) and (\d+) found no place", " ".join(answer["caveats"]))
    return tuple(map(int, told.groups())) if told else (answer["summary"]["unschedulable"],) * 2


def pending(lab):
    """By namespace, once the cluster has settled. None while a preemption is under way."""
    lab.settle(180)
    pods = lab.list(PODS)
    if any(is_terminating(pod) or (is_waiting(pod) and pod["status"].get("nominatedNodeName")) for pod in pods):
        return None
    return Counter(pod["metadata"]["namespace"] for pod in pods if is_waiting(pod))
