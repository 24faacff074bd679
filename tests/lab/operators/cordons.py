"""The one job of the node lifecycle controller that a drain relies on. The real one would find every node dead."""

from ..api import ApiError
from .stand_in import name_of

UNSCHEDULABLE = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def taint_cordoned_nodes(view):
    for node in view.nodes.values():
        taints, cordoned = node["spec"].get("taints", []), node["spec"].get("unschedulable", False)
        others = [taint for taint in taints if taint["key"] != UNSCHEDULABLE["key"]]
        if cordoned == (others != taints):
            continue
        version = {"resourceVersion": node["metadata"]["resourceVersion"]}
        change = {"metadata": version, "spec": {"taints": others + [UNSCHEDULABLE] * cordoned}}
        try:
            view.api.patch(f"/api/v1/nodes/{name_of(node)}", change)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
