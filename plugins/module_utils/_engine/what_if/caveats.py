"""What an answer depends on, beyond what the simulation knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..cluster.constraints import HOSTNAME
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..planning.moves import Move
from ..wording import count, some
from .arrivals import Arrival, Outcome, ends_with_its_node
from .simulation import ENOUGH_ORDERS


def of_order(outcome: Outcome, subject: str = "The answer") -> Iterator[str]:
    counts = outcome.counts
    if len(set(counts)) > 1:
        fates = zip(zip(*counts, strict=True), ("found no place", "were not created"), strict=True)
        ranges = (f"between {min(pods)} and {max(pods)} {fate}" for pods, fate in fates if min(pods) < max(pods))
        yield (
            f"{subject} depends on the order in which the pods are created and scheduled: in {len(counts)} orders, "
            f"{', and '.join(ranges)}."
        )
    elif outcome.order_matters and len(counts) < ENOUGH_ORDERS:
        yield f"{subject} rests on only {count(len(counts), 'order')} of the pods, since they are so many."


def of_doubts(outcomes: Iterable[Outcome]) -> Iterator[str]:
    doubts = {str(stuck.arrival.pod): stuck.reason for outcome in outcomes for stuck in outcome.uncertain}
    if doubts:
        examples = some((f"{pod} ({reason})" for pod, reason in doubts.items()), "; ")
        yield f"We cannot be sure of a place for {count(len(doubts), 'pod')}: {examples}."


def of_missing_replicas(arrivals: Iterable[Arrival], snapshot: Snapshot) -> Iterator[str]:
    """A StatefulSet often has to wait before it creates a pod. Of any other owner, it is news."""
    pods = (arrival.pod for arrival in arrivals if arrival.overdue and arrival.pod.owner_kind != "StatefulSet")
    if lacking := set(map(snapshot.workload_ref, pods)):
        yield f"Replicas of {_names(lacking)} are missing today. They need a place too."


def of_survivors(snapshot: Snapshot, missing: Iterable[Pod]) -> Iterator[str]:
    if lacking := {snapshot.workload_ref(pod) for pod in missing if pod.node}:
        yield f"The missing replicas of {_names(lacking)} do not count as survivors of a loss."


def of_headroom(workload: Ref, doubt: str | None) -> Iterator[str]:
    if doubt:
        yield f"There may be room for fewer replicas of {_names([workload])}, as we cannot be sure of each ({doubt})."


def of_unlabelled(snapshot: Snapshot, label: str | None, scope: Scope) -> Iterator[str]:
    if label and (names := [node.name for node in snapshot.nodes if scope.has_node(node) and label not in node.labels]):
        yield f"No loss takes {some(names)}, for lack of the label {label}."


def of_fatal_losses(names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"The cluster does not survive the loss of {some(names)} with all its nodes either, so that keeps none."


def of_waits(snapshot: Snapshot, moves: Sequence[Move]) -> Iterator[str]:
    """For the moves of a drain whose nodes are still there."""
    if waits := [f"{move.pod} waits for {move.waits_for}" for move in moves if move.waits_for]:
        yield f"The drain takes as long as others let it: {some(waits, '; ')}."
    agents = [move.pod for move in moves if move.pod.active and ends_with_its_node(snapshot, move.pod)]
    if agents:
        yield (
            f"The operator of {some(map(str, agents))} may keep data on those nodes that we cannot see, such as the "
            "replicas of volumes. Have it move that data away before you delete a node."
        )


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


def of_cordoned_spread(workloads: Iterable[Ref]) -> Iterator[str]:
    if names := _names(workloads):
        yield (
            f"More nodes might go but for the topology spread of {names}, for which a drained node counts until it is "
            "deleted. nodeTaintsPolicy: Honor avoids that."
        )


def vanished_keys(snapshot: Snapshot, labels: Iterable[tuple[str, str]]) -> set[str]:
    """Of the labels of lost nodes, the keys whose value no node has any longer."""
    return {key for key, value in set(labels) if key == HOSTNAME or value not in snapshot.nodes.domains(key)}


def of_autoscalers(snapshot: Snapshot, scaled: Iterable[Ref]) -> Iterator[str]:
    if steered := {autoscaler.target for autoscaler in snapshot.autoscalers.values()}.intersection(scaled):
        yield f"A HorizontalPodAutoscaler sets the replica count of {_names(steered)}, and would change it again."


def _names(workloads: Iterable[Ref]) -> str:
    return some(sorted(f"{ref.namespace}/{ref.name}" for ref in workloads))
