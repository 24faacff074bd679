"""Questions about a raw pod."""

PODS = "/api/v1/pods"


def workload_of(pod):
    """The top owner's name, or an ownerless pod's own; as `namespace/name` outside the default namespace."""
    metadata = pod["metadata"]
    name = (metadata.get("ownerReferences") or [metadata])[0]["name"]
    if revision := metadata.get("labels", {}).get("pod-template-hash"):
        name = name.removesuffix(f"-{revision}")
    return name if metadata["namespace"] == "default" else f"{metadata['namespace']}/{name}"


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
