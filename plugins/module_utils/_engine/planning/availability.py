"""When a pod counts as available, and how many such pods keep a workload, or a Service, up while one is away."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..cluster.objects import Service
from ..cluster.pod import NEW_NODE, STEADY_SECONDS, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.workload import Workload
from ..rules.health import min_ready, min_ready_unwatched
from .guards import Guards
from .history import History
from .ledger import Ledger


def services_without_probe(snapshot: Snapshot, pod: Pod) -> list[Service]:
    """Those that send requests to a new pod like this one before it can answer. No wait of ours cures that."""
    spec = pod.spec
    if spec.runs_once or (spec.probed and not spec.unprobed_ports):
        return []
    services = snapshot.services_of(pod)
    # A sidecar's probe says nothing of the container that takes the requests.
    is_missed = all(service.target_ports and service.target_ports <= spec.unprobed_ports for service in services)
    return services if not spec.probed or is_missed else []


class Count(NamedTuple):
    """The pods of one or more workloads, seen from one pod that is to leave."""

    replicas: int  # how many there should be
    available: int  # of the others
    staying: bool  # whether one of those is on a node that nobody is about to empty
    young: int  # how many more are Ready, and will be available soon enough to wait for


class _Judged(NamedTuple):
    """A workload's pods that were too new, by the snapshot's time and the run's, with the seconds that each lacked."""

    now: float
    elapsed: float
    too_new: dict[Pod, float]


class Availability:
    """Counts the available pods of workloads, beside the moves of one run."""

    def __init__(self, snapshot: Snapshot, guards: Guards, history: History, *, in_rollout: bool = False) -> None:
        self._snapshot = snapshot
        self._being_emptied = frozenset() if in_rollout else guards.draining  # by this very run
        self._guards = guards
        self._history = history
        self._judged: dict[Ref, _Judged] = {}

    def min_ready(self, workload: Workload) -> float:
        return min_ready(workload, self._guards.min_ready_seconds)

    def count(self, pod: Pod, workload: Workload, ledger: Ledger) -> Count:
        pods, serving = self._snapshot.pods, workload.serving
        # Our own moves: a pod that we have evicted may still look Ready, and its replacement may not be available yet.
        moves = ledger.unsettled_of(workload.ref)
        absent = {pod.uid, *(move.pod.uid for move in moves)}
        absent.update(new.uid for move in moves if move in ledger.in_flight and (new := ledger.unsettled[move]))
        young = 0
        for other, left in self._waits(workload, ledger, absent):
            absent.add(other.uid)
            young += left < math.inf
        staying = any(uid not in absent and self._stays(pods[uid], pod) for uid in serving)
        return Count(workload.replicas, len(serving) - len(absent & serving), staying, young)

    def _waits(self, workload: Workload, ledger: Ledger, absent: set[str]) -> list[tuple[Pod, float]]:
        """The other Ready pods that are not available yet, each with the seconds that it still needs.

        We have watched our own replacements, which is surer than comparing two machines' clocks. In a simulation the
        snapshot's time stands still and no other pod changes, so only those that were too new are looked at again.
        """
        now, pods, serving = self._snapshot.now, self._snapshot.pods, workload.serving
        judged = self._judged.get(workload.ref)
        # A remedy is played through on a copy of the ledger, whose time may run ahead.
        if not judged or judged.now != now or judged.elapsed > ledger.now:
            seconds = self.min_ready(workload)
            unwatched = (pods[uid] for uid in serving - self._history.arrived)
            judged = _Judged(now, ledger.now, {pod: left for pod in unwatched if (left := self._left(pod, seconds))})
            self._judged[workload.ref] = judged
        others = (pod for pod in judged.too_new if pod.uid in serving and pod.uid not in absent)
        waits = {pod: ledger.wait_for(pod, judged.too_new[pod]) for pod in others}
        if not all(waits.values()):
            too_new = {pod: seconds for pod, seconds in judged.too_new.items() if waits.get(pod, seconds)}
            self._judged[workload.ref] = _Judged(now, ledger.now, too_new)
        return [(pod, left) for pod, left in waits.items() if left]

    def _left(self, pod: Pod, seconds: float) -> float:
        """Infinite where waiting would not help, or would take too long."""
        now, needed = self._snapshot.now, min_ready_unwatched(pod, seconds)
        if self._snapshot.nodes[pod.node].in_maintenance and pod.node not in self._being_emptied:
            return math.inf
        if pod.is_available(now, needed):
            return 0
        # The clock of its node may be ahead.
        left = needed - max(now - (pod.ready_changed or now), 0)
        return math.inf if pod.is_flapping(now) or left > max(self._guards.ready_timeout, STEADY_SECONDS) else left

    def _stays(self, sibling: Pod, pod: Pod) -> bool:
        """Whoever empties the pod's own node would take both, so there the move can only help."""
        node = self._snapshot.nodes[sibling.node]
        return not node.doom or node.name in (pod.node, NEW_NODE) or node.name in self._being_emptied
