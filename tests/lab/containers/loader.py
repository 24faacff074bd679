"""Makes a builder's cluster real: the controllers create the pods, and each is bound where the builder has it."""

from collections import defaultdict
from pathlib import Path

from tests.builder.fields import copied, given

from ..pods import PODS, is_waiting, node_of, path_of, workload_of

MIRROR = "kubernetes.io/config.mirror"
LOCAL_VOLUMES = Path("/var/lib/volumes")
KEPT_METADATA = ("name", "namespace", "labels", "annotations")


class Loader:
    """Loads one cluster's objects. `places` holds, for each workload, the nodes that still lack one of its pods."""

    def __init__(self, api, nodes, objects):
        self._api, self._nodes, self._objects = api, nodes, objects
        self.places = defaultdict(list)

    def create(self):
        # A StatefulSet would make its claims itself, so it comes after them.
        for raw in sorted(self._objects, key=lambda raw: raw["kind"] == "StatefulSet"):
            metadata, kind = raw["metadata"], raw["kind"]
            if kind == "Node":
                raise ValueError(f"The nodes are real, and there already: {', '.join(self._nodes)}.")
            if kind == "Pod" and MIRROR in metadata.get("annotations", {}):
                self._add_static_pod(raw)
            elif "ownerReferences" not in metadata:
                self._add(raw)
            elif kind == "Pod" and node_of(raw) and metadata["ownerReferences"][0]["kind"] != "DaemonSet":
                self.places[workload_of(raw)].append(node_of(raw))

    def bind(self):
        """Bind the pods that the controllers have made by now. True once all are bound."""
        for pod in filter(is_waiting, self._api.list(PODS)):
            if nodes := self.places.get(workload_of(pod)):
                binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": nodes.pop(0)}}
                self._api.create(f"{path_of(pod)}/binding", binding)
        return not any(self.places.values())

    def _add(self, raw):
        raw = _as_new(raw)
        kind, spec = raw["kind"], raw.get("spec", {})
        if kind == "Namespace" and self._api.answers(f"/api/v1/namespaces/{raw['metadata']['name']}"):
            return
        if kind == "Service" and spec.get("clusterIP") == "None":
            del spec["clusterIP"]
        elif kind == "PersistentVolumeClaim":
            raw["metadata"].get("annotations", {}).pop("pv.kubernetes.io/bind-completed", None)
        elif kind == "PersistentVolume" and "local" in spec:
            spec.get("claimRef", {}).pop("uid", None)
            spec["local"]["path"] = path = str(LOCAL_VOLUMES / raw["metadata"]["name"])
            for node in self._nodes.values():
                node.machine.on_disk(path).mkdir(parents=True)
        self._api.add(raw)

    def _add_static_pod(self, mirror):
        pod = _as_new(mirror)
        node, metadata = pod["spec"].pop("nodeName"), pod["metadata"]
        metadata["name"] = metadata["name"].removesuffix(f"-{node}")
        del metadata["annotations"], pod["spec"]["priority"]
        self._nodes[node].add_static_pod(pod)


def _as_new(raw):
    """Without what the cluster works out for itself."""
    metadata = given(**{key: raw["metadata"].get(key) for key in KEPT_METADATA})
    return copied({key: value for key, value in raw.items() if key != "status"} | {"metadata": metadata})
