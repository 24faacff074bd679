"""Describe a cluster in a few lines, as the raw objects that `kubectl get -o json` prints and the lab loads."""

from .budgets import selects
from .cluster import IMAGE, Cluster, Workload
from .fields import amount, timestamp
from .operators import operated, owned
from .pod_status import is_ready, running_status
from .rules import HOSTNAME, PROBED, ZONE, anti_affinity, node_affinity, pod_affinity, spread, tolerate, writes_to

__all__ = [
    "HOSTNAME",
    "IMAGE",
    "PROBED",
    "ZONE",
    "Cluster",
    "Workload",
    "amount",
    "anti_affinity",
    "is_ready",
    "node_affinity",
    "operated",
    "owned",
    "pod_affinity",
    "running_status",
    "selects",
    "spread",
    "timestamp",
    "tolerate",
    "writes_to",
]
