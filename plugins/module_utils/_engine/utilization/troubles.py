"""What requests and states do not show: nodes that are hot by real use, and pods that are Pending."""

from __future__ import annotations

from collections.abc import Hashable
from heapq import nlargest
from typing import Any

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, PODS, percent
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..cluster.usage import METRICS_API
from ..planning.validator import HOT
from ..results.tables import Table
from ..scheduler.model import Scheduler
from .load import current_use

Row = dict[str, Any]

HEAVIEST = 3
# A pod that has a node is taken to be starting as usual until it is this many seconds old.
_STARTING = 300


def troubles(snapshot: Snapshot, scope: Scope, scheduler: Scheduler) -> dict[str, Table[Any]]:
    """The rows are made at once, so they stay as they are when a run changes the snapshot."""
    pending = [
        {"reason": reason, "count": len(pods), "example": min(map(str, pods))}
        for reason, pods in _pending_by_cause(snapshot, scope, scheduler).items()
    ]
    return {"hot_nodes": Table(_hot_nodes(snapshot, scope), dict), "pending": Table(pending, dict)}


def pod_row(snapshot: Snapshot, pod: Pod) -> Row:
    requests = {name: amount for name, amount in pod.spec.requests.items() if name != PODS}
    use = current_use(snapshot, pod)
    return {"pod": str(pod), "requests": requests} | ({"usage": use} if use else {})


def _hot_nodes(snapshot: Snapshot, scope: Scope) -> list[Row]:
    """A node that is hot by both cpu and memory has a row for each. The hottest comes first."""
    if not (usage := snapshot.usage.get(METRICS_API)):
        return []
    rows = []
    for node in snapshot.nodes:
        if scope.has_node(node) and not node.virtual and (use := usage.of_node(node.name, snapshot.now)):
            shares = {name: percent(use.get(name, 0), node.allocatable.get(name, 0)) for name in (CPU, MEMORY)}
            rows += [_hot_node(snapshot, node, name, share) for name, share in shares.items() if share > HOT]
    return sorted(rows, key=lambda row: (-row["usage_percent"], row["name"]))


def _hot_node(snapshot: Snapshot, node: Node, resource: str, share: float) -> Row:
    """The cause is named even if it is in a namespace that is out of scope."""
    used = {pod: amount for pod in node.pods.values() if (amount := (current_use(snapshot, pod) or {}).get(resource))}
    return {
        "name": node.name,
        "resource": resource,
        "usage_percent": round(share, 1),
        "requests_percent": round(percent(node.load(resource), node.allocatable[resource]), 1),
        "heaviest_pods": [pod_row(snapshot, pod) for pod in nlargest(HEAVIEST, used, used.__getitem__)],
    }


def _pending_by_cause(snapshot: Snapshot, scope: Scope, scheduler: Scheduler) -> dict[str, list[Pod]]:
    """The commonest cause comes first."""
    known: dict[Hashable, str] = {}
    found: dict[str, list[Pod]] = {}
    for pod in snapshot.pods.values():
        if pod.phase != "Pending" or pod.terminating or not scope.has_pod(pod):
            continue
        if pod.node:
            if snapshot.now - (pod.created or 0) > _STARTING:
                found.setdefault(_why_not_started(pod), []).append(pod)
            continue
        if (signature := (pod.namespace, pod.owner, pod.spec, pod.claims, bool(pod.nominated))) not in known:
            known[signature] = _why_not_scheduled(snapshot, scheduler, pod)
        found.setdefault(known[signature], []).append(pod)
    return dict(sorted(found.items(), key=lambda entry: (-len(entry[1]), entry[0])))


def _why_not_started(pod: Pod) -> str:
    reasons = (status.waiting for status in pod.statuses if status.waiting not in (None, "PodInitializing"))
    return f"it has a node, but has not started ({next(reasons, 'still initializing')})"


def _why_not_scheduled(snapshot: Snapshot, scheduler: Scheduler, pod: Pod) -> str:
    """The filter that rules out the last of the nodes is the one to mend: they pass all those before it."""
    if pod.spec.gated:
        return "it waits behind a scheduling gate"
    if pod.nominated:
        return "it waits for preempted pods to end"
    if not snapshot.nodes.all:
        return "the cluster has no node"
    if not scheduler.feasible(scheduled := snapshot.as_scheduled(pod)):
        *_, (fault, _) = scheduler.faults(scheduled, snapshot.nodes.all)
        return f"no node fits it ({fault})"
    if pod.claims and "PersistentVolumeClaim" not in snapshot.kinds:
        return "a node has room for it, so look at its volume claims"
    return scheduler.doubt(pod) or "a node has room for it, but the scheduler has not bound it yet"
