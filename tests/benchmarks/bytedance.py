"""A production placement: M3.json of https://github.com/bytedance/research-cluster-dataset (Apache-2.0)."""

import json
import math
import os
from collections import Counter, defaultdict
from pathlib import Path

from tests.builder import Cluster

NO_DATA = "BYTEDANCE_M3 does not name the file M3.json"
# The data gives each amount as a share of the whole cluster.
CORES, GIBIBYTES = 6400, 40_000


def path():
    return os.environ.get("BYTEDANCE_M3")


def cluster(whole_cores=True):
    """With `whole_cores`, each machine's cpu is rounded up."""
    data, c = json.loads(Path(path()).read_text()), Cluster()
    service_of = {name: service["Service"] for service in data["ServiceList"] for name in service["ContainerList"]}
    places = defaultdict(Counter)
    for index, machine in enumerate(data["MachineList"]):
        node = f"node-{index:03d}"
        size = _scaled(machine["TotalCPU"], machine["TotalMem"])
        if whole_cores:
            size["cpu"] = math.ceil(machine["TotalCPU"] * CORES)
        c.node(node, **size)
        for container in machine["InitialDeployingContainers"]:
            places[service_of[container]][node] += 1
    for service in data["ServiceList"]:
        name = service["Service"]
        c.replicaset(name.lower(), places[name], **_scaled(service["RequestCPU"], service["RequestMem"]))
    return c


def _scaled(cpu, memory):
    return {"cpu": f"{round(cpu * CORES * 1000)}m", "memory": f"{round(memory * GIBIBYTES * 1024)}Mi"}
