"""Objects that an operator makes itself. Its pods have an owner and no template."""

import uuid
from itertools import zip_longest


def operated(c, name, on, roles=(), **shape):
    """One pod on each of the nodes in `on`. The first ones get a label `role`."""
    owner = {"apiVersion": "example.test/v1", "kind": "Cluster", "name": name, "uid": name, "controller": True}
    pods = []
    for index, (node, role) in enumerate(zip_longest(on, roles)):
        pods.append(c.pod(f"{name}-{index}", on=node, labels={"app": name} | ({"role": role} if role else {}), **shape))
        pods[-1]["metadata"]["ownerReferences"] = [owner]
    return pods


def owned(raw, api_version, kind, name, controller=True):
    """Make a custom resource the object's owner, and return the object. The resource itself is not added."""
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{api_version}/{kind}/{raw['metadata']['namespace']}/{name}"))
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": controller}
    raw["metadata"]["ownerReferences"] = [owner]
    return raw
