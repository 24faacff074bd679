"""Small seeded clusters whose node `a` is to be drained. Each has one leading kind of pod, and up to two more."""

import random
from collections import Counter

from tests.builder import Cluster, anti_affinity, spread, timestamp, writes_to
from tests.lab import wait_until
from tests.lab.operators import (
    CloudNativePG,
    Elasticsearch,
    Job,
    Kafka,
    KruiseDaemonSet,
    Longhorn,
    Rook,
    Runners,
    UnknownOperator,
    VirtualMachine,
    Zalando,
)

NODE = "a"
HEALING = 5  # the seconds for which a cluster that heals keeps its budget at zero


class Scene:
    """One seed's cluster. Ordinary workloads are in `default`, and each operator's in a namespace of its own.

    `preparations` are called with the lab and the stand-ins' view, once the cluster is loaded.
    """

    def __init__(self, seed):
        self.rng, self.c = random.Random(seed), Cluster()
        self.operators, self.preparations, self.controllers = [], [], []
        self.kinds = [list(KINDS)[seed % len(KINDS)]]
        self.nodes = NODE if self.kinds == ["one node"] else self.rng.choice(["abc", "abcd"])
        for node in self.nodes:
            self.c.node(node, zone=node if self.kinds == ["spread that honours taints"] else None)
        for kind in self.rng.sample(list(USUAL), self.rng.randint(1, 2) if self.nodes != NODE else 0):
            if _family(kind) not in map(_family, self.kinds):
                self.kinds.append(kind)
        self.c.daemonset("network", Counter(self.nodes), namespace="kube-system")
        for kind in self.kinds:
            KINDS[kind](self)

    def apart(self, count=3):
        """That many nodes, of which the first is the one to drain."""
        return [NODE, *self.rng.sample(self.nodes[1:], count - 1)]

    def run(self, operator, *args, **options):
        self.operators.append(operator(self.c, *args, **options))
        return self.operators[-1]

    def app(self, name, on, make=Cluster.deployment, budget=None, **options):
        """A workload behind a Service."""
        self.c.service(name)
        if budget:
            self.c.budget(name, **budget)
        return make(self.c, name, Counter(on), **options)


def _family(kind):
    return kind.partition(",")[0]


def _longhorn_in_use(s):
    longhorn, on = s.run(Longhorn, s.nodes), s.apart(2)
    s.app("files", on, Cluster.statefulset, claim="data")
    for index in range(len(on)):
        longhorn.keep(f"data-files-{index}", s.apart(2))


def _healing(s, operator, labels, closed):
    """A member on another node has just restarted. It is Ready, and the budget named `closed` allows nothing yet."""

    def restart(lab, view):
        old = next(pod for pod in view.pods(operator.namespace, labels) if pod["spec"]["nodeName"] != NODE)
        view.delete(old)
        wait_until(lambda: not view.works(old), "the member to stop")
        lab.settle()
        wait_until(lambda: (view.budget(operator.namespace, closed) or {}).get("status"), "the budget")

    s.preparations.append(restart)


def _placeholders(s):
    s.app("bulk", s.nodes, memory="6Gi")
    s.c.deployment("spare", Counter(s.nodes[1:]), namespace="spare", memory="8Gi", priority=-10)


def _parked_update(s):
    s.app("keys", s.apart(), Cluster.statefulset).owner["spec"]["updateStrategy"] = {"type": "OnDelete"}
    s.preparations.append(lambda lab, _: lab.kubectl("set", "image", "statefulset/keys", "app=example.test/app:2"))


def _already_down(s):
    (pod,) = s.app("broken", NODE, unready=1).pods
    pod["status"]["phase"] = "Pending"
    pod["status"]["containerStatuses"][0] |= {"started": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    s.preparations.append(lambda lab, _: lab.kubelet.fail_starts("ImagePullBackOff", workload="broken"))


def _ephemeral_volume(s):
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": request}}}
    for pod in s.app("render", s.apart(2), spec={"volumes": [volume]}).pods:
        s.c.volume(f"{pod['metadata']['name']}-scratch")
    # These stand in for a provisioner.
    for index in range(3):
        disk = {"driver": "disk.example.test", "volumeHandle": f"free-{index}"}
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": disk}
        s.c.add({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"free-{index}"}, "spec": spec})
    s.controllers.append("ephemeral-volume-controller")


def _budget_sync_failed(s):
    s.app("till", s.apart(2), labels={"team": "shop"})
    s.c.job("stocktake", {"b": 1}, labels={"team": "shop"})
    s.c.budget("shop", max_unavailable=1, selector={"team": "shop"})


def _stuck_terminating(s):
    (pod,) = s.c.job("old", {NODE: 1}, age=5 * 86400, replicas=0).pods
    pod["status"] = {"phase": "Succeeded"}
    pod["metadata"] |= {"deletionTimestamp": timestamp(s.c.now - 4 * 86400), "deletionGracePeriodSeconds": 0}
    pod["metadata"]["finalizers"] = ["example.test/report"]


def _crash_loop(s):
    s.app("dns", s.apart(2), budget={"min_available": 1}, unready=2)
    s.preparations.append(lambda lab, _: lab.kubelet.crash(workload="dns"))


def _on_disks(s, name, on, **options):
    s.app(name, on, Cluster.statefulset, claim="data", **options)


ONE_DOWN = {"max_unavailable": 1}
# The kinds that most clusters have. They also keep the leading kind company.
USUAL = {
    "replicas": lambda s: s.app("web", s.apart(2), budget=s.rng.choice([None, ONE_DOWN])),
    "StatefulSet, on local disks": lambda s: _on_disks(s, "redis", s.apart(), local=True, budget=ONE_DOWN),
    "replicas that must be apart": lambda s: s.app("quorum", s.nodes, budget=ONE_DOWN, spec=anti_affinity("quorum")),
    "CloudNativePG": lambda s: s.run(CloudNativePG, s.apart()),
    "CloudNativePG, on local disks": lambda s: s.run(CloudNativePG, s.apart(), local=True),
    "Zalando": lambda s: s.run(Zalando, s.apart(), local=s.rng.random() < 0.5),
    "Longhorn, in use": _longhorn_in_use,
    "Rook": lambda s: s.run(Rook, s.apart() + [NODE] * s.rng.randint(0, 1), monitors=s.apart()),
    "ECK": lambda s: s.run(Elasticsearch, s.apart(), local=s.rng.random() < 0.5),
    "Strimzi": lambda s: s.run(Kafka, s.apart()),
    "KubeVirt": lambda s: s.run(VirtualMachine, NODE),
    "an unknown operator": lambda s: s.run(UnknownOperator, s.apart(), local=s.rng.random() < 0.5),
    "OpenKruise's DaemonSet": lambda s: s.run(KruiseDaemonSet, s.nodes),
}
KINDS = USUAL | {
    "CloudNativePG, of two": lambda s: s.run(CloudNativePG, s.apart(2)),
    "CloudNativePG, with two on the node": lambda s: s.run(CloudNativePG, "aab"),
    "CloudNativePG, of one": lambda s: s.run(CloudNativePG, NODE),
    "Zalando, of one": lambda s: s.run(Zalando, NODE),
    "Longhorn, with the last copy": lambda s: s.run(Longhorn, s.nodes).volume("archive", replicas=NODE),
    "Rook, healing": lambda s: _healing(
        s, s.run(Rook, s.apart(), heal=HEALING), {"app": "rook-ceph-osd"}, f"rook-ceph-osd-host-{NODE}"
    ),
    "ECK, healing": lambda s: _healing(s, s.run(Elasticsearch, s.apart(), recover=HEALING), {}, "logs-es-default"),
    "Strimzi, on local disks": lambda s: s.run(Kafka, s.apart(), local=True),
    "Strimzi, in legacy mode": lambda s: s.run(Kafka, s.apart(), legacy=True),
    "KubeVirt, not migratable": lambda s: s.run(VirtualMachine, NODE, migratable=False),
    "KubeVirt, with no eviction strategy": lambda s: s.run(VirtualMachine, NODE, strategy=None),
    "runners, busy": lambda s: s.run(Runners, s.apart(2), listener="b"),
    "runners, idle": lambda s: s.run(Runners, "b", idle=NODE),
    "runners, their listener": lambda s: s.run(Runners, "b", listener=NODE),
    "a Job": lambda s: s.run(Job, s.apart(s.rng.randint(1, 2))),
    "a single replica": lambda s: s.app("single", NODE, budget=s.rng.choice([None, {"min_available": 1}])),
    "StatefulSet, of one on a local disk": lambda s: _on_disks(s, "metrics", NODE, local=True),
    "replicas that write to a hostPath": lambda s: s.app("store", s.apart(2), spec=writes_to("/srv/store")),
    "one node": lambda s: s.app("web", NODE * 2),
    "spread that honours taints": lambda s: s.app("zonal", s.nodes, spec=spread("zonal", nodeTaintsPolicy="Honor")),
    "placeholders": _placeholders,
    "a parked update": _parked_update,
    "one sick replica": lambda s: s.app("api", "bbbccca", budget={"max_unavailable": "50%"}, unready=1),
    "a pod that never started": _already_down,
    "an ephemeral volume": _ephemeral_volume,
    "a budget that cannot be counted": _budget_sync_failed,
    "a pod stuck terminating": _stuck_terminating,
    "a crash loop under a budget": _crash_loop,
    "a pod that tolerates everything": lambda s: s.app(
        "operator", NODE, spec={"tolerations": [{"operator": "Exists"}]}
    ),
}
