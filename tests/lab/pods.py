"""Questions about a raw pod."""

import itertools
import re
from collections import Counter
from ipaddress import ip_address

PODS = "/api/v1/pods"
# The end of a ReplicaSet's name, as the builder or the Deployment controller makes it.
REVISION = re.compile(r"-(r[0-9a-f]{8}|[4-9bcdf]{4,10})$")
_serials = itertools.count()


def workload_of(pod):
    """The top owner's name, or an ownerless pod's own; as `namespace/name` outside the default namespace."""
    metadata = pod["metadata"]
    owner = (metadata.get("ownerReferences") or [metadata])[0]
    name = owner["name"]
    if revision := metadata.get("labels", {}).get("pod-template-hash"):
        name = name.removesuffix(f"-{revision}")
    elif owner.get("kind") == "ReplicaSet" and is_released(pod):
        name = REVISION.sub("", name)
    return qualified(metadata["namespace"], name)


def qualified(namespace, name):
    return name if namespace == "default" else f"{namespace}/{name}"


def controller_of(raw):
    """The UID of the owner that controls it, if any."""
    return next((each["uid"] for each in raw["metadata"].get("ownerReferences", ()) if each.get("controller")), None)


def is_released(pod):
    """It has an owner, but no controller: a surge leaves the old pod so."""
    return bool(pod["metadata"].get("ownerReferences")) and not controller_of(pod)


def addresses():
    """The status fields for a new pod IP, from the range that is reserved for tests. Nothing connects to it."""
    address = str(ip_address("198.18.0.0") + next(_serials) % 2**17)
    return {"podIP": address, "podIPs": [{"ip": address}]}


def node_of(pod):
    return pod["spec"].get("nodeName")


def path_of(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


def condition(pod, kind):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_active(pod):
    return not is_terminating(pod) and pod["status"].get("phase") not in ("Succeeded", "Failed")


def is_waiting(pod):
    return is_active(pod) and not node_of(pod)


def placement(api):
    """For every node, how many unfinished pods of each workload it holds."""
    nodes = {node["metadata"]["name"]: Counter() for node in api.list("/api/v1/nodes")}
    for pod in api.list(PODS):
        if is_active(pod) and node_of(pod):
            nodes.setdefault(node_of(pod), Counter())[workload_of(pod)] += 1
    return nodes
