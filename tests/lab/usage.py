"""What the lab's pods pretend to use."""

import re

from .pods import node_of, workload_of

RESOURCES = ("cpu", "memory")
SCALES = {"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
SCALES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def amount(quantity):
    number, suffix = re.fullmatch(r"(.*?)([A-Za-z]*)", str(quantity)).groups()
    return float(number) * SCALES[suffix]


class Usage:
    """`use` is for each pod, by workload, and defaults to its requests. `base` is by node. Both may be edited."""

    def __init__(self, api, pods, use=None, base=None):
        self.use, self.base = use or {}, base or {}
        self._api, self._pods = api, pods

    def measure(self):
        """Running pods and all nodes, each beside what it uses, in cores and bytes."""
        pods = [(pod, self._of(pod)) for pod in self._pods.values() if pod["status"].get("phase") == "Running"]
        nodes = {}
        for node in self._api.list("/api/v1/nodes"):
            base = self.base.get(node["metadata"]["name"], {})
            nodes[node["metadata"]["name"]] = (node, {name: amount(base.get(name, 0)) for name in RESOURCES})
        for pod, used in pods:
            if node_of(pod) in nodes:
                for name in RESOURCES:
                    nodes[node_of(pod)][1][name] += used[name]
        return pods, list(nodes.values())

    def _of(self, pod):
        given = self.use.get(workload_of(pod), {})
        requests = [container["resources"].get("requests", {}) for container in pod["spec"]["containers"]]
        return {
            name: amount(given[name]) if name in given else sum(amount(each.get(name, 0)) for each in requests)
            for name in RESOURCES
        }
