"""Random clusters with something of everything wrong, and random policies for them."""

from collections import Counter

from tests.builder import ZONE, Cluster, anti_affinity, node_affinity, tolerate
from tests.policies import PREFERRED, REQUIRED

TAINTS = ("retired=yes:NoSchedule", "gpu=yes:NoSchedule", "spot=yes:PreferNoSchedule")


def cluster(chance):
    c = Cluster()
    names = [f"node-{index:02d}" for index in range(chance.randint(6, 14))]
    for index, name in enumerate(names):
        c.node(
            name,
            cpu=chance.choice(("4", "8", "15500m")),
            memory=chance.choice(("8Gi", "32Gi")),
            pods=chance.choice((40, 110)),
            zone=chance.choice("abc"),
            labels={"disk": chance.choice(("fast", "slow"))},
            taints=[taint for taint in TAINTS if chance.random() < 0.1],
            cordoned=chance.random() < 0.08,
            ready=index > 0 or chance.random() < 0.8,
        )
    popularity = [chance.choice((0.1, 1, 3)) for _ in names]
    c.daemonset("agent", dict.fromkeys(names, 1), cpu="50m", spec={"tolerations": [{"operator": "Exists"}]})
    for index in range(2 * len(names)):
        name, on = f"app-{index}", Counter(chance.choices(names, popularity, k=chance.randint(1, 6)))
        make = chance.choice((c.deployment, c.deployment, c.replicaset, c.statefulset))
        for pod in make(name, on, **_shape(name, chance)).pods:
            pod["status"]["containerStatuses"][0]["restartCount"] = chance.choice((0,) * 12 + (4, 5, 9))
    for index in range(4):
        pod = c.pod(f"bare-{index}", chance.choice(names), **_shape("bare", chance))
        if index:
            _fail(pod, chance)
    return c


def deschedule_strategies(chance):
    taints = chance.choice(({}, {"excludedTaints": ["gpu"]}, {"includedTaints": ["retired=yes", "spot"]}))
    strategies = {
        "RemovePodsViolatingInterPodAntiAffinity": {},
        "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": chance.choice(([REQUIRED], [REQUIRED, PREFERRED]))},
        "RemoveFailedPods": chance.choice(({}, {"reasons": ["OOMKilled"]}, {"exitCodes": [1]})),
        "RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": chance.random() < 0.5, **taints},
        "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 5},
        "PodLifeTime": {"maxPodLifeTimeSeconds": 86400, **chance.choice(({}, {"states": ["Running"]}))},
    }
    for args in strategies.values():
        if chance.random() < 0.2:
            args["namespaces"] = {chance.choice(("include", "exclude")): ["shop"]}
    return strategies


def low_node_utilization(chance):
    resources = chance.sample(("cpu", "memory", "pods"), chance.randint(1, 3))
    relative = chance.random() < 0.5
    low, high = (chance.choice((5, 10)),) * 2 if relative else (chance.choice((10, 20, 30)), chance.choice((35, 50)))
    return {
        "useDeviationThresholds": relative,
        "thresholds": dict.fromkeys(resources, low),
        "targetThresholds": dict.fromkeys(resources, high),
    }


def high_node_utilization(chance):
    return {"thresholds": dict.fromkeys(chance.sample(("cpu", "memory"), chance.randint(1, 2)), 20)}


def _shape(name, chance):
    rules = (
        anti_affinity(name),
        anti_affinity(name, ZONE),
        node_affinity("disk", "fast"),
        node_affinity("disk", "slow", weight=10),
        tolerate("retired"),
        {"initContainers": [{"resources": {"requests": {"cpu": "700m"}}}]},
        {"volumes": [{"name": "scratch", "emptyDir": {}}]},
    )
    return {
        "namespace": chance.choice(("default", "shop")),
        "cpu": chance.choice((None, "100m", "250m", "500m")),
        "memory": chance.choice((None, "128Mi", "1Gi")),
        "age": chance.choice((600, 7200, 7200, 7200, 7200, 200_000)),
        "priority": chance.choice((None,) * 10 + (1000, 2_000_000_000)),
        "spec": chance.choice((*rules, {}, {}, {})),
    }


def _fail(pod, chance):
    reason, code = chance.choice((("Error", 1), ("OOMKilled", 137)))
    status = pod["status"]
    status.update(phase="Failed", conditions=[])
    status["containerStatuses"][0].update(ready=False, state={"terminated": {"reason": reason, "exitCode": code}})
