"""Why pods are Pending."""

from __future__ import annotations

from collections.abc import Hashable

from ..cluster.pod import Pod
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..scheduler.model import Scheduler

# A pod that has a node is taken to be starting as usual until it is this many seconds old.
_STARTING = 300


def pending_by_cause(snapshot: Snapshot, scope: Scope, scheduler: Scheduler) -> dict[str, list[Pod]]:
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
        if (likeness := (pod.namespace, pod.owner, pod.spec, pod.claims, bool(pod.nominated))) not in known:
            known[likeness] = _why_not_scheduled(snapshot, scheduler, pod)
        found.setdefault(known[likeness], []).append(pod)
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
    nodes = snapshot.nodes.all
    if not nodes:
        return "the cluster has no node"
    for fault, passing in scheduler.checks(snapshot.as_scheduled(pod)):
        nodes &= passing
        if not nodes:
            return f"no node fits it ({fault})"
    if pod.claims and "PersistentVolumeClaim" not in snapshot.kinds:
        return "a node has room for it, so look at its volume claims"
    return scheduler.doubt(pod) or "a node has room for it, but the scheduler has not bound it yet"
