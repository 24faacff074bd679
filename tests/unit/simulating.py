"""Asks k8s_simulate about a built cluster, with no API server."""

from plugins.module_utils._engine.what_if.command import answer
from plugins.module_utils._engine.what_if.questions import SimulateOptions
from plugins.modules.k8s_simulate import ARGUMENT_SPEC
from tests.builder import Cluster
from tests.unit.planner_runs import snapshot_of


def options(**given):
    return {name: option.get("default") for name, option in ARGUMENT_SPEC.items()} | given


def ask(cluster, **given):
    return answer(snapshot_of(cluster), SimulateOptions.read(options(**given)))


def counts(result, *names):
    return tuple(result["summary"][name] for name in names or ("fits", "unschedulable", "outages"))


def removable(result):
    return sorted(row["name"] for row in result["removable"])


def needed(result):
    return {node["name"]: node["needed"] for node in result["nodes"]}


def attach_limit(node, volumes):
    """The CSINode of a node, for the driver of the builder's volumes."""
    driver = {"name": "disk.example.test", "nodeID": node, "allocatable": {"count": volumes}}
    metadata = {"name": node, "uid": f"csi-{node}"}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": {"drivers": [driver]}}


def shop():
    """The cluster of docs/simulate.md."""
    c = Cluster()
    names = [f"{zone}-{number}" for zone in "abc" for number in (1, 2)]
    for name in names:
        kind, cpu = ("large", "8") if name.endswith("1") else ("small", "4")
        c.node(name, cpu=cpu, zone=name[0], labels={"node.kubernetes.io/instance-type": kind})
    c.daemonset("agent", on=dict.fromkeys(names, 1), namespace="kube-system")
    c.deployment("web", on=dict.fromkeys(names, 1), namespace="shop", cpu="1500m", memory="2Gi")
    c.deployment("admin", on={"a-2": 1}, namespace="shop", cpu="500m", memory="1Gi")
    c.statefulset("db", on={"a-1": 1, "b-1": 1, "c-1": 1}, namespace="shop", claim="data", cpu="2", memory="4Gi")
    c.deployment("report", namespace="shop", cpu="5", memory="2Gi")
    return c
