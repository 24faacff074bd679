"""What a plan costs on clusters of one size but of awkward shapes, beside a plain one."""

import json
import random
import resource
import signal
import sys
from collections import Counter
from dataclasses import dataclass, field

from tests.builder import HOSTNAME, Cluster, anti_affinity, spread, tolerate
from tests.lab.process import Process
from tests.policies import policy
from tests.reporting import uneven

from . import CHECKOUT, store
from .fleet import MEBIBYTES, MILLICORES, PODS_A_NODE, POLICIES, ZONES, plain_rule, seats_on
from .realism import container, flesh_out_node, flesh_out_pod
from .stopwatch import watch

SIZES = (100, 200, 1000)
# The most that a shape should cost: beside the plain one, and at ten times its size.
BESIDE_PLAIN, TENFOLD = 3, 13
# A plan is stopped after this many seconds of CPU time.
PATIENCE = 120
HEADER = (
    "Shape",
    "Cluster",
    "Policy",
    "Moves at 1,000 nodes",
    "CPU seconds at 100, 200 and 1,000",
    "÷ plain at 200 and 1,000",
    "Tenfold: time and memory",
    "Targets",
)
SHARED = {"labelSelector": {"matchLabels": {"tier": "shared"}}}
APART = {"weight": 50, "podAffinityTerm": {**SHARED, "topologyKey": HOSTNAME}}
BOTH = {"five": {"policy": POLICIES["five"]}, "default": {}}
CRITICAL = {"priorityClassName": "system-cluster-critical"}


@dataclass(frozen=True)
class Shape:
    """How a cluster differs from the plain one. `rule` gives a workload's constraints from its index and name."""

    about: str
    replicas: int | None = 10  # None for one Deployment with all the pods
    rule: object = plain_rule
    apps_a_namespace: int = 50
    budgets: int = 4  # one for every so many workloads
    services: bool = False
    pools: bool = False
    pending: bool = False
    build: object = None  # makes a cluster of its own from the number of nodes
    runs: dict = field(default_factory=lambda: BOTH)  # the options of each


SHAPES = {
    "plain": Shape("Ten replicas an app; a fifth with spread, and a tenth with anti-affinity"),
    "one-app": Shape("One Deployment with all the pods", replicas=None, rule=lambda *_: {}),
    "shared-spread": Shape(
        "All apps under one spread constraint", 5, lambda *_: spread("", HOSTNAME, 40, hard=False, **SHARED)
    ),
    "broken-spread": Shape(
        "All apps in one namespace, under one hostname spread that the empty nodes break",
        5,
        lambda *_: spread("", HOSTNAME, 5, **SHARED),
        apps_a_namespace=10**6,
    ),
    "shared-anti": Shape(
        "All apps under one preferred anti-affinity",
        5,
        lambda *_: {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [APART]}}},
    ),
    "own-anti": Shape("Every app with its own anti-affinity", rule=lambda index, name: anti_affinity(name)),
    "pending": Shape(
        "Full, with a Pending pod of its own size for each node",
        pending=True,
        runs={"MakeRoomForPendingPods": {"policy": policy(MakeRoomForPendingPods={})}, "default": {}},
    ),
    "namespaces": Shape("A namespace and a budget for each app", apps_a_namespace=1, budgets=1),
    "services": Shape("A Service for each app, and one for each whole namespace", services=True),
    "pools": Shape("A tainted pool for every ten nodes", pools=True),
    "immovable": Shape("Only critical pods, which stay", rule=lambda *_: CRITICAL),
    "singles": Shape(
        "Only single replicas", 1, lambda *_: {}, runs={"default, with surge": {"surge": True}, "default": {}}
    ),
    "uneven": Shape("Two to four large pods on a node", build=uneven),
}


def cluster(nodes, shape):
    """The last fifth of the nodes are empty, unless the cluster is to be full."""
    if shape.build:
        return shape.build(nodes)
    c, chance = Cluster(), random.Random(nodes)
    names = [f"node-{index:05d}" for index in range(nodes)]
    for index, name in enumerate(names):
        pool = f"pool-{index % (nodes // 10)}"
        more = {"labels": {"agentpool": pool}, "taints": [f"{pool}:NoSchedule"]} if shape.pools else {}
        flesh_out_node(
            c.node(name, "9" if shape.pending else "16", "64Gi", zone=f"zone-{index % ZONES}", **more), index
        )
    busy = names if shape.pending else names[: nodes * 4 // 5]
    seats, replicas = seats_on(busy, chance), shape.replicas or nodes * PODS_A_NODE
    for index in range(nodes * PODS_A_NODE // replicas):
        name, namespace = f"app-{index:05d}", f"team-{index // shape.apps_a_namespace:04d}"
        size = (
            ("300m", "512Mi")
            if not shape.replicas
            else (f"{chance.choice(MILLICORES)}m", f"{chance.choice(MEBIBYTES)}Mi")
        )
        spec, on = (
            {"containers": [container(name, *size)], **shape.rule(index, name)},
            [next(seats) for _ in range(replicas)],
        )
        if shape.pools:
            number = index % (nodes // 10)
            on, spec = chance.choices(busy[number :: nodes // 10], k=replicas), spec | tolerate(f"pool-{number}")
        for pod in c.deployment(name, Counter(on), namespace=namespace, spec=spec, labels={"tier": "shared"}).pods:
            flesh_out_pod(pod, chance)
        if index % shape.budgets == 0:
            c.budget(name, max_unavailable=1, namespace=namespace)
        if shape.services:
            c.service(name, namespace)
            if index % shape.apps_a_namespace == 0:
                c.service("all", namespace, {"tier": "shared"})
    for index in range(nodes if shape.pending else 0):
        c.pod(f"pending-{index}", cpu=f"{2500 + index * 3000 // nodes}m", memory=f"{1024 + index}Mi")
    return c


def cost(dump, options):
    """The cpu time and the peak memory of the module alone, from reading the dump to printing the result."""
    arguments, output = dump.with_name("arguments.json"), dump.with_name("result.json")
    given = {"snapshot": str(dump), "max_evictions": "100%", "timeout": 10**6, "_ansible_check_mode": True, **options}
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": given}))
    process = Process([sys.executable, "-m", "plugins.modules.k8s_deschedule", arguments], output, cwd=CHECKOUT)
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
    used = watch(process, exit_codes=(0, -signal.SIGKILL))
    moves = None if process.wait() else json.loads(process.output)["summary"]["moves"]
    return {"seconds": used["cpu_seconds"], "mebibytes": used["mebibytes"], "moves": moves}


def run(folder, shapes=None):
    """The plain shape always runs, since all are measured against it."""
    dump = folder / "shape.json"
    for name in dict.fromkeys(["plain", *(shapes or SHAPES)]):
        runs = {words: {} for words in SHAPES[name].runs}
        for nodes in SIZES:
            cluster(nodes, SHAPES[name]).dump(dump)
            for words, options in SHAPES[name].runs.items():
                runs[words][str(nodes)] = cost(dump, options)
        store.announce("shapes", name, runs)


def rows():
    """A run with a policy of its own is held against the five strategies, and any other against the default."""
    found, table = store.load("shapes"), []
    for name in filter(found.__contains__, SHAPES):
        for number, (words, options) in enumerate(SHAPES[name].runs.items()):
            plain = found["plain"]["five" if "policy" in options else "default"]
            about = ("", "") if number else (f"`{name}`", SHAPES[name].about)
            table.append((*about, words, *_cells(found[name][words], plain)))
    return table


def _cells(runs, plain):
    small, *larger = map(str, SIZES)
    large = runs[larger[-1]]
    beside = [runs[size]["seconds"] / plain[size]["seconds"] for size in larger]
    tenfold = [large[measure] / runs[small][measure] for measure in ("seconds", "mebibytes")]
    faults = {
        f"stopped after {PATIENCE} s": any(each["moves"] is None for each in runs.values()),
        f"over {BESIDE_PLAIN} times plain": max(beside) > BESIDE_PLAIN,
        f"tenfold costs over {TENFOLD} times": max(tenfold) > TENFOLD,
    }
    misses = ", ".join(words for words, missed in faults.items() if missed)
    figures = ([each["seconds"] for each in runs.values()], beside, tenfold)
    cells = (", ".join(f"{figure:.1f}" for figure in group) for group in figures)
    return "-" if large["moves"] is None else large["moves"], *cells, f"**missed**: {misses}" if misses else "met"
