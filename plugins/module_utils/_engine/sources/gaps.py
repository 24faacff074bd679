"""What a dump seems to lack, and what follows from that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..cluster.snapshot import Snapshot
from ..cluster.usage import METRICS_API
from ..cluster.workload import KNOWN_OWNERS
from ..wording import some

# Every cluster has default, kube-node-lease, kube-public and kube-system.
_BUILT_IN_NAMESPACES = 4


def gaps(snapshot: Snapshot, nodes: set[str], lists: Counter[str]) -> Iterator[str]:
    """Warnings. `lists` counts the dump's typed lists by the kind that they hold."""
    pods = [pod for pod in snapshot.pods.values() if not pod.finished]
    owners = {pod.owner.ref.kind for pod in pods if pod.owner} & KNOWN_OWNERS
    above = {controller.owner.ref.kind for controller in snapshot.controllers.values() if controller.owner}
    if absent := (owners | (above & {"Deployment"})) - snapshot.kinds:
        yield (
            f"The snapshot has no {', '.join(sorted(absent))} objects, so pods are grouped by their owner references, "
            "a pod without its owner stands for its own template, and a rollout may go unseen."
        )
    if "PodDisruptionBudget" not in snapshot.kinds:
        yield "The snapshot has no PodDisruptionBudgets, so none is assumed."
    if strangers := {str(pod.node) for pod in pods if pod.node and pod.node not in nodes}:
        yield f"Some pods run on nodes that are not in the snapshot: {some(sorted(strangers))}."
    if sign := _sign_of_missing_pods(snapshot, lists):
        yield (
            f"The snapshot looks partial: {sign}. Without the pods of all namespaces, nodes look emptier than they "
            "are. Make it with --all-namespaces."
        )


def _sign_of_missing_pods(snapshot: Snapshot, lists: Counter[str]) -> str | None:
    seen = {pod.namespace for pod in snapshot.pods.values()}
    # 'kubectl cluster-info dump' prints one list of each of these for each namespace that it covers.
    if 0 < lists["Pod"] == lists["ReplicationController"] == lists["Event"] < _BUILT_IN_NAMESPACES:
        return f"it is a cluster-info dump of only {lists['Pod']} of the namespaces"
    expected = {ref.namespace for ref, controller in snapshot.controllers.items() if controller.replicas}
    if usage := snapshot.usage.get(METRICS_API):
        expected |= {str(namespace) for namespace, _ in usage.pods}
    if expected - seen:
        return f"it has workloads or metrics, but no pods, in {some(sorted(expected - seen))}"
    if len(seen) == 1 and lists["Pod"] <= 1 and snapshot.namespaces.keys() != seen:
        return f"all its pods are in the namespace {some(sorted(seen))}"
    return None
