"""What an answer depends on, beyond what the simulation knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..cluster.constraints import HOSTNAME
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..wording import count, some
from .arrivals import Outcome
from .simulation import ENOUGH_ORDERS


def of_order(outcome: Outcome, subject: str = "The answer") -> Iterator[str]:
    counts = outcome.counts
    if len(set(counts)) > 1:
        yield (
            f"{subject} depends on the order in which the scheduler takes the pods: in {len(counts)} orders, "
            f"between {min(counts)} and {max(counts)} found no place."
        )
    elif outcome.order_matters and len(counts) < ENOUGH_ORDERS:
        yield f"{subject} rests on only {count(len(counts), 'order')} of the pods, since they are so many."


def of_doubts(outcomes: Iterable[Outcome]) -> Iterator[str]:
    doubts = {str(stuck.arrival.pod): stuck.reason for outcome in outcomes for stuck in outcome.uncertain}
    if doubts:
        examples = some((f"{pod} ({reason})" for pod, reason in doubts.items()), "; ")
        yield f"We cannot be sure of a place for {count(len(doubts), 'pod')}: {examples}."


def of_host_paths(snapshot: Snapshot, outcomes: Iterable[Outcome]) -> Iterator[str]:
    if writers := {snapshot.workload_ref(pod) for outcome in outcomes for pod in outcome.without_data}:
        yield (
            f"New pods of {_names(writers)} would start without the data that the lost ones wrote to a hostPath, so "
            "they do not count as back."
        )


def of_unread_volumes(snapshot: Snapshot) -> Iterator[str]:
    unread = any(claim.volume and claim.volume not in snapshot.volumes for claim in snapshot.claims.values())
    if unread or "PersistentVolume" in snapshot.denied:
        yield "We could not read every PersistentVolume, so a node that can go may hold the data of a local one."


def of_spread(snapshot: Snapshot, pods: Iterable[Pod], lost: set[str]) -> Iterator[str]:
    """`lost` are the labels of which a value vanishes with the lost nodes."""
    held = {
        snapshot.workload_ref(pod)
        for pod in pods
        if any(rule.hard and not rule.honor_taints and rule.topology_key in lost for rule in pod.spec.spread)
    }
    if held:
        yield (
            f"The failed nodes are taken to be deleted. Until they are, they count for the topology spread of "
            f"{_names(held)}, whose new pods may have to wait. nodeTaintsPolicy: Honor avoids that."
        )


def vanished_keys(snapshot: Snapshot, labels: Iterable[tuple[str, str]]) -> set[str]:
    """Of the labels of lost nodes, the keys whose value no node has any longer."""
    return {key for key, value in set(labels) if key == HOSTNAME or value not in snapshot.nodes.domains(key)}


def of_autoscalers(snapshot: Snapshot, scaled: Iterable[Ref]) -> Iterator[str]:
    if steered := {autoscaler.target for autoscaler in snapshot.autoscalers.values()}.intersection(scaled):
        yield f"A HorizontalPodAutoscaler sets the replica count of {_names(steered)}, and would change it again."


def _names(workloads: Iterable[Ref]) -> str:
    return some(sorted(f"{ref.namespace}/{ref.name}" for ref in workloads))
