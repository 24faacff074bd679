"""Seeded what-if questions, answered by k8s_simulate and then by the real scheduler.

Several share one cluster. Each has a namespace and a pool of nodes of its own, and is often close to full.
"""

import random
import re
import time
from collections import Counter
from functools import partial

from plugins.module_utils._engine.what_if.command import simulate
from tests.builder import HOSTNAME, ZONE, Cluster, anti_affinity, node_affinity, pod_affinity, spread
from tests.lab.pods import PODS, condition, controller_of, is_terminating, is_waiting, node_of, path_of
from tests.lab.usage import amount
from tests.lab.waiting import wait_until
from tests.unit.simulating import attach_limit, options

KINDS = ("node", "zone", "scale", "add and scale", "replace")
# The seeds from here on have a shape in which one more limit decides.
FIRST_SHAPED = 60
REPLICA_SETS = "/apis/apps/v1/replicasets"
CRITICAL = 2_000_001_000


class Case:
    kind = None
    rules = "......aassvn"  # each workload draws one

    def __init__(self, cluster, seed):
        self.name, self.kind = f"case-{seed}", self.kind or KINDS[seed % len(KINDS)]
        self._cluster, self._chance = cluster, random.Random(seed)
        self._nodes, self._free, self._deployments = {}, {}, {}
        self._disks = Counter()  # by node
        self._build()
        self.question = self._ask(self.kind) | {"namespaces": [self.name]}

    def _node(self, cluster, name, cores, zone):
        return cluster.node(name, cpu=str(cores), zone=zone, labels={"pool": self.name})

    def _build(self):
        c, chance = self._cluster, self._chance
        for index in range(chance.randint(4, 7)):
            name, cores = f"{self.name}-n{index}", chance.choice((2, 4, 4, 8))
            self._nodes[name], self._free[name] = (cores, "abc"[index % 3]), cores * 1000 - 200
            self._node(c, name, *self._nodes[name])
        on, here = dict.fromkeys(self._nodes, 1), node_affinity("pool", self.name)
        self._agents = c.daemonset("agent", on, namespace=self.name, cpu="200m", priority=CRITICAL, spec=here).pods
        left = sum(self._free.values()) * chance.uniform(0.1, 0.55)
        for number in range(12):
            if sum(self._free.values()) > left:
                self._add_workload(f"app{number}")

    def _add_workload(self, name):
        chance, on = self._chance, Counter()
        cpu, rule = chance.choice((250, 500, 500, 1000, 1500)), chance.choice(self.rules)
        for _ in range(chance.randint(2, 4)):
            if homes := [node for node, free in self._free.items() if free >= cpu and not (rule == "a" and on[node])]:
                on[node := chance.choice(homes)] += 1
                self._free[node] -= cpu
        rules = {
            "h": spread(name, HOSTNAME),
            "a": anti_affinity(name),
            "s": spread(name),
            "n": pod_affinity("app0", ZONE),
        }
        spec = rules.get(rule, {}) | {"nodeSelector": {"pool": self.name}}
        make = partial(self._cluster.statefulset, claim="data") if rule == "v" else self._cluster.deployment
        make(name, on, namespace=self.name, cpu=f"{cpu}m", priority=chance.choice((None, None, None, 100)), spec=spec)
        if rule != "v":
            self._deployments[name] = on.total()
        else:
            self._disks += on

    def _ask(self, kind):
        chance = self._chance
        node, app = chance.choice(list(self._nodes)), chance.choice(list(self._deployments))
        scale = {"scale": {f"{self.name}/{app}": self._deployments[app] + chance.randint(3, 14)}}
        return {
            "node": {"remove_nodes": [node]},
            "zone": {"remove_selector": f"pool={self.name},{ZONE}={self._nodes[node][1]}"},
            "scale": scale,
            "add and scale": scale | {"add_nodes": {node: chance.randint(1, 2)}},
            "replace": {"remove_nodes": [node], "add_nodes": {chance.choice(list(self._nodes)): 1}},
        }[kind]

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
            app = name.partition("/")[2]
            path = f"/apis/apps/v1/namespaces/{self.name}/{'statefulsets' if app == 'db' else 'deployments'}/{app}"
            lab.patch(path, {"spec": {"replicas": replicas}})
        return [pod for pod in pods if node_of(pod) in lost]


class LackingDaemon(Case):
    """The node that new ones are like is about to be removed, and has no pod of the DaemonSet."""

    kind = "a model without its daemon"

    def _ask(self, kind):
        question = super()._ask("add and scale")
        [model] = question["add_nodes"]
        self._cluster.remove(next(pod for pod in self._agents if node_of(pod) == model))
        node = next(raw for raw in self._cluster.objects if raw["kind"] == "Node" and raw["metadata"]["name"] == model)
        node["spec"]["taints"] = [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]
        return question


class AttachLimits(Case):
    kind, rules = "a node's volumes", "..avvv"

    def _ask(self, kind):
        for node in self._nodes:
            self._cluster.add(attach_limit(node, self._disks[node] + self._chance.choice((0, 0, 1, 2))))
        return {"remove_nodes": [max(self._nodes, key=self._disks.__getitem__)]}


class NewVolumes(Case):
    """A StatefulSet grows. Its class binds late, to volumes that stand ready in place of a provisioner."""

    kind, rules = "new volumes", "....a"

    def _ask(self, kind):
        c, name, first = self._cluster, self.name, next(iter(self._nodes))
        binding = {"provisioner": "disk.example.test", "volumeBindingMode": "WaitForFirstConsumer"}
        c.add(
            {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name, "uid": name}}
            | binding
        )
        spec = {"nodeSelector": {"pool": name}}
        db = c.statefulset("db", {first: 1}, True, "data", namespace=name, cpu="0", spec=spec)
        db.owner["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] = name
        more = self._chance.randint(3, 9)
        for number in range(more):
            scratch = Cluster()
            scratch.volume(f"spare-{number}", name, storage_class=name)
            volume = next(raw for raw in scratch.objects if raw["kind"] == "PersistentVolume")
            del volume["spec"]["claimRef"], volume["status"]
            volume["metadata"]["uid"] = f"{name}-{number}"
            c.add(volume)
        for node in self._nodes:
            c.add(attach_limit(node, self._chance.choice((1, 1, 2))))
        return {"scale": {f"{name}/db": 1 + more}}


class FullQuota(Case):
    """A Deployment lacks replicas for its quota, and they race with those of a lost node."""

    kind, rules = "a full quota", "....as"

    def _ask(self, kind):
        c, chance, spec = self._cluster, self._chance, {"nodeSelector": {"pool": self.name}}
        c.deployment("hungry", replicas=chance.randint(1, 4), namespace=self.name, cpu="500m", spec=spec)
        used = sum(cores * 1000 - self._free[node] for node, (cores, _) in self._nodes.items())
        c.quota({"requests.cpu": f"{used}m"}, namespace=self.name)
        return super()._ask("node")


class PreemptedQuota(Case):
    """Important pods preempt others, whose quota has been lowered since they started."""

    kind, rules = "a preempted pod's quota", "."

    def _ask(self, kind):
        c, name, spec = self._cluster, self.name, {"nodeSelector": {"pool": self.name}}
        pods = [raw for raw in c.objects if raw["kind"] == "Pod" and raw["metadata"]["namespace"] == name]
        low = sum("priorityClassName" not in pod["spec"] for pod in pods)
        quota = c.quota({"pods": max(low - self._chance.randint(1, 2), 0)}, namespace=name)
        classless = {"scopeName": "PriorityClass", "operator": "DoesNotExist"}
        quota["spec"]["scopeSelector"] = {"matchExpressions": [classless]}
        c.deployment("vip", namespace=name, cpu="1", priority=1000, spec=spec)
        self._deployments["vip"] = 0
        return {
            "scale": {f"{name}/vip": sum(free // 1000 for free in self._free.values()) + self._chance.randint(1, 3)}
        }


class SpreadByNode(Case):
    kind, rules = "a spread by node", "..hh"

    def _ask(self, kind):
        return super()._ask("node")


SHAPES = (LackingDaemon, AttachLimits, NewVolumes, FullQuota, PreemptedQuota, SpreadByNode)


def predict_and_change(lab, seeds):
    """Returns each case with its answer. The changes are then under way."""
    cluster = Cluster()
    cases = [(Case if seed < FIRST_SHAPED else SHAPES[seed % len(SHAPES)])(cluster, seed) for seed in seeds]
    lab.load(cluster)
    answers = {case: simulate(options(kubeconfig=str(lab.kubeconfig), **case.question)) for case in cases}
    for case in cases:
        case.add_nodes(lab)
    nodes = sum(not node["spec"].get("taints") for node in lab.list("/api/v1/nodes"))
    wait_until(
        lambda: sum("agent" in held for node in lab.placement().values() for held in node) == nodes, "DaemonSets"
    )
    pods = lab.list(PODS)
    for pod in [pod for case in cases for pod in case.change(lab, pods)]:
        lab.delete(path_of(pod), {"gracePeriodSeconds": 0})
    return answers


def ranges(answer):
    """The fewest and the most pods that it predicts to be Pending, and the same for those that are not created."""

    def of(fate, count):
        told = re.search(rf"between (\d+) and (\d+) {fate}", " ".join(answer["caveats"]))
        return tuple(map(int, told.groups())) if told else (answer["summary"][count],) * 2

    return of("found no place", "unschedulable"), of("were not created", "not_created")


def agrees(predicted, real):
    return all(fewest <= count <= most for (fewest, most), count in zip(predicted, real, strict=True))


def _mend_quota(lab, pods):
    """The quota controller can count from a stale cache, and so let in a pod too many or too few.

    Returns whether it has. Left alone, it would count again only after five minutes.
    """
    for quota in lab.list("/api/v1/resourcequotas"):
        own = [pod for pod in pods if pod["metadata"]["namespace"] == quota["metadata"]["namespace"]]
        if not (hard := quota["spec"]["hard"].get("requests.cpu")):
            continue
        used = sum(amount(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]) for pod in own)
        if used > amount(hard) + 1e-6:
            newest = max(own, key=lambda pod: pod["metadata"]["creationTimestamp"])
            print(f"{quota['metadata']['namespace']} is over its quota, with {used:g} of {hard}")
            lab.delete(path_of(newest), {"gracePeriodSeconds": 0})
            return True
        if abs(used - amount(quota["status"]["used"]["requests.cpu"])) > 1e-6:
            # Any change to the limits makes it count again.
            path = "/api/v1/namespaces/{namespace}/resourcequotas/{name}".format_map(quota["metadata"])
            lab.patch(path, {"spec": {"hard": {"secrets": quota["metadata"]["resourceVersion"]}}})
            return True
    return False


def waiting(lab):
    """By namespace, how many pods are Pending and how many are missing. None while a preemption is under way."""
    for raw in lab.list(REPLICA_SETS):
        # A ReplicaSet that a quota has refused backs off for minutes, unless it changes.
        if condition(raw, "ReplicaFailure"):
            path = "/apis/apps/v1/namespaces/{namespace}/replicasets/{name}".format_map(raw["metadata"])
            lab.patch(path, {"metadata": {"annotations": {"try-again": str(time.time())}}})
    lab.settle(180)
    pods = lab.list(PODS)
    if any(is_terminating(pod) or (is_waiting(pod) and pod["status"].get("nominatedNodeName")) for pod in pods):
        return None
    if _mend_quota(lab, pods):
        return None
    pending, missing = Counter(pod["metadata"]["namespace"] for pod in pods if is_waiting(pod)), Counter()
    owned = Counter(map(controller_of, pods))
    for raw in (*lab.list(REPLICA_SETS), *lab.list("/apis/apps/v1/statefulsets")):
        missing[raw["metadata"]["namespace"]] += raw["spec"]["replicas"] - owned[raw["metadata"]["uid"]]
    return {namespace: (pending[namespace], missing[namespace]) for namespace in missing}
