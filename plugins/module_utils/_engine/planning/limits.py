"""The counted limits of a run, and Koordinator's limits on what is in flight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator

from ..cluster.pod import IN_PROGRESS, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..policy.model import Migration, Policy
from ..strategies.base import Strategy
from .guards import DEFAULT_MAX_EVICTIONS, Guards
from .plan import Move, Pace, Wave
from .refusal import LIMIT, WAIT, Refusal

_ALL = "all"


class Limits:
    def __init__(self, snapshot: Snapshot, policy: Policy, guards: Guards) -> None:
        self._snapshot = snapshot
        self._policy = policy
        self._approved = guards.approved
        unfinished = [pod for pod in snapshot.pods.values() if not pod.finished]
        asked = guards.max_evictions.of(len(unfinished)) if guards.max_evictions else None
        totals = {"max_evictions": asked, "maxNoOfPodsToEvictTotal": policy.max_total}
        self._total = min(
            ((n, name) for name, n in totals.items() if n is not None), default=(DEFAULT_MAX_EVICTIONS, "max_evictions")
        )
        self._in_flight = guards.max_in_flight.of(len(unfinished))
        self.spent: Counter[Hashable] = Counter()
        # Evictions that somebody started earlier, and that still run in the background.
        self._background = [pod for pod in unfinished if IN_PROGRESS in pod.annotations]
        for pod in self._background:
            self.spent.update((_ALL, ("node", pod.node), ("namespace", pod.namespace)))

    def tallies(self, pod: Pod, workload: Ref, strategy: Strategy) -> tuple[Hashable, ...]:
        return _ALL, workload, ("node", pod.node), ("namespace", pod.namespace), (id(strategy), pod.node)

    def count(self, move: Move, sign: int = 1) -> None:
        for tally in move.tallies:
            self.spent[tally] += sign

    @property
    def exhausted(self) -> bool:
        return self.spent[_ALL] >= self._total[0]

    def room_in(self, wave: Wave) -> int:
        running = sum(pod.uid in self._snapshot.pods for pod in self._background)
        return 0 if wave.closed else self._in_flight - running - wave.in_flight

    def approval(self, workload: Ref) -> Refusal | None:
        if self._approved is None or self.spent[workload] < self._approved[workload.namespace, str(workload)]:
            return None
        return Refusal("not approved", f"approved_plan allows {self.spent[workload]} moves of {workload}")

    def check(self, pod: Pod, strategy: Strategy) -> Refusal | None:
        for tally, limit, name in (
            (_ALL, *self._total),
            (("node", pod.node), self._policy.max_per_node, "maxNoOfPodsToEvictPerNode"),
            (("namespace", pod.namespace), self._policy.max_per_namespace, "maxNoOfPodsToEvictPerNamespace"),
            ((id(strategy), pod.node), strategy.node_limit, "evictionLimits.node"),
        ):
            if limit is not None and self.spent[tally] >= limit:
                return Refusal(LIMIT, f"{name} allows {limit}")
        return None

    def crowding(self, pod: Pod, workload: Ref, migration: Migration | None, wave: Wave) -> Refusal | None:
        if self.room_in(wave) <= 0:
            return WAIT if wave.moves else Refusal(LIMIT, "evictions that run in the background fill max_in_flight")
        if not migration:
            return None
        at_once: list[tuple[Hashable, int | None]] = [
            (_ALL, migration.overall),
            (("node", pod.node), migration.per_node),
            (("namespace", pod.namespace), migration.per_namespace),
            # A wave does not sit out a long pause with its nodes steered.
            *((pace.key, pace.burst) for pace in self.paces(pod, workload, migration) if pace.key != _ALL),
        ]
        return WAIT if any(limit and wave.held[tally] >= limit for tally, limit in at_once) else None

    def paces(self, pod: Pod, workload: Ref, migration: Migration) -> Iterator[Pace]:
        replicas = self._snapshot.workload(pod).replicas
        for key, rate, default in (
            (_ALL, migration.rate, None),
            (workload, migration.workload_rate, migration.per_workload),
            (("namespace", pod.namespace), migration.namespace_rate, None),
        ):
            if rate and rate.seconds:
                amount = rate.evictions or default
                yield Pace(key, rate.seconds / max(amount.of(replicas) if amount else _usual(replicas), 1), rate.burst)


def _usual(replicas: int) -> int:
    """How many of a workload's pods Koordinator migrates at once by default."""
    return replicas // 10 if replicas > 10 else 2 if replicas > 3 else 1
