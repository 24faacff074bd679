"""The one list of the kinds that a snapshot holds, and which of them each job reads."""

from __future__ import annotations

from typing import NamedTuple

# Each kind, with a name that kubectl knows it by. Pods come after the kinds that own or select them.
_GROUPS = {
    "Node": "nodes",
    "Deployment": "deploy",
    "ReplicaSet": "rs",
    "ReplicationController": "rc",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "Job": "jobs",
    "PodDisruptionBudget": "pdb",
    "Service": "svc",
    "Pod": "pods",
}
_VOLUMES = {"PersistentVolume": "pv", "PersistentVolumeClaim": "pvc"}
_SCHEDULING = {"Namespace": "ns", "CSINode": "csinodes", "PriorityClass": "pc"}
_ADMISSION = {"LimitRange": "limits", "ResourceQuota": "quota"}
_ALL = _GROUPS | _VOLUMES | _SCHEDULING | _ADMISSION | {"HorizontalPodAutoscaler": "hpa", "NetworkPolicy": "netpol"}

KINDS = frozenset(_ALL)
GROUP_KINDS, VOLUME_KINDS = tuple(_GROUPS), tuple(_VOLUMES)
METRICS_KINDS = ("NodeMetrics", "PodMetrics")
DUMP_COMMAND = f"kubectl get {','.join(_ALL.values())} -A -o json"


class Needs(NamedTuple):
    """What a job reads of a live cluster.

    Each job starts from all the kinds, and leaves out only those that cannot change its answer. So it answers as it
    would from a dump, and asks for no right that it has no use for.
    """

    listed: frozenset[str]
    required: frozenset[str] = frozenset({"Node", "Pod"})  # It fails without these, and warns of any other.
    unwatched: frozenset[str] = frozenset()  # A run lists these once, and warns of them only where they matter.


# Without these, we could not keep a workload whole, or would overlook what its team has asked for.
_WORKLOADS = frozenset({"Node", "Pod", "Deployment", "ReplicaSet", "StatefulSet", "Namespace"})

TO_SIMULATE = Needs(KINDS)
TO_AUDIT = Needs(KINDS - {"NetworkPolicy"})
TO_MEASURE = Needs(KINDS - {"NetworkPolicy", "HorizontalPodAutoscaler", *_ADMISSION})
TO_RESIZE = Needs(KINDS, _WORKLOADS | {"DaemonSet", *_ADMISSION})
TO_EVICT = Needs(
    KINDS - {"NetworkPolicy", "HorizontalPodAutoscaler"}, _WORKLOADS | {"PodDisruptionBudget"}, frozenset(_ADMISSION)
)
# A surge takes a label off a pod, so it has to know all that selects pods.
TO_SURGE = Needs(
    TO_EVICT.listed | {"NetworkPolicy"},
    TO_EVICT.required | {"NetworkPolicy", "Service"},
    TO_EVICT.unwatched | {"NetworkPolicy"},
)
