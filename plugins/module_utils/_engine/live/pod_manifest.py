"""The pod that a controller would send to the API server in place of one of its own."""

from __future__ import annotations

from collections.abc import Container
from itertools import count

from ..api.client import Json
from ..api.resources import RESOURCES
from ..cluster.pod import Pod
from ..cluster.replacement import controller_labels
from ..cluster.workload import Controller

_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"


def pod_manifest(old: Pod, owner: Controller, owner_spec: Json, taken: Container[str]) -> Json:
    """`owner` controls the old pod, and `taken` holds the names of its pods."""
    kind, name, template = owner.ref.kind, owner.ref.name, owner_spec["template"]
    stated = template.get("metadata") or {}
    reference = {"apiVersion": RESOURCES[kind].group_version, "kind": kind, "name": name, "uid": owner.uid}
    metadata: Json = {
        "generateName": f"{name}-",
        "namespace": old.namespace,
        "labels": {**(stated.get("labels") or {}), **controller_labels(old)},
        "annotations": dict(stated.get("annotations") or {}),
        "finalizers": stated.get("finalizers") or [],
        # A controller also sets blockOwnerDeletion, which on some clusters needs a right to the owner's finalizers.
        "ownerReferences": [reference | {"controller": True}],
    }
    spec = dict(template["spec"])
    if _COMPLETION_INDEX in old.labels:
        metadata["annotations"][_COMPLETION_INDEX] = old.labels[_COMPLETION_INDEX]
    if kind == "StatefulSet":
        # Even a dry run fails on a name that is in use, and webhooks may read the ordinal from a name.
        metadata["name"] = next(free for number in count() if (free := f"{name}-{number}") not in taken)
        spec |= _identity(old, owner_spec)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _identity(old: Pod, stateful_set: Json) -> Json:
    """The host name and the claims that a StatefulSet gives to this one of its pods."""
    claims = [claim["metadata"]["name"] for claim in stateful_set.get("volumeClaimTemplates") or ()]
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{old.name}"}} for claim in claims]
    volumes += [v for v in stateful_set["template"]["spec"].get("volumes") or () if v["name"] not in claims]
    return {"hostname": old.name, "subdomain": stateful_set.get("serviceName") or "", "volumes": volumes}
