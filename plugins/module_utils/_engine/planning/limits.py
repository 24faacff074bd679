"""The counted limits of a run, and Koordinator's limits on what is in flight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from ..cluster.pod import IN_PROGRESS, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..policy.model import Migration, Policy
from ..rules.reasons import WAIT, Reason, Refusal
from ..strategies.base import Strategy
from .guards import DEFAULT_MAX_EVICTIONS, Guards
from .ledger import Ledger
from .moves import Pace, Turn

_ALL = "all"
_SLOT = "slot"  # the tally of the moves that count toward max_in_flight


class Limits:
    """The limits of the options and of the policy, held against what the Ledger has counted."""

    def __init__(self, snapshot: Snapshot, policy: Policy, guards: Guards) -> None:
        self._snapshot = snapshot
        self._policy = policy
        self._approval = guards.approval
        unfinished = [pod for pod in snapshot.pods.values() if not pod.finished]
        asked = guards.max_evictions.of(len(unfinished)) if guards.max_evictions else None
        totals = {"max_evictions": asked, "maxNoOfPodsToEvictTotal": policy.max_total}
        self._total = min(
            ((n, name) for name, n in totals.items() if n is not None), default=(DEFAULT_MAX_EVICTIONS, "max_evictions")
        )
        self._in_flight = guards.max_in_flight.of(len(unfinished))
        # Evictions that somebody started earlier, and that still run in the background.
        self._background = [pod for pod in unfinished if IN_PROGRESS in pod.annotations]
        self._spent_before: Counter[Hashable] = Counter()
        for pod in self._background:
            self._spent_before.update((_ALL, ("node", pod.node), ("namespace", pod.namespace)))

    def tallies(self, pod: Pod, workload: Ref, strategy: Strategy, turn: Turn) -> tuple[Hashable, ...]:
        """A move of a later turn takes no slot, since it may be waiting for another that needs one."""
        own = id(strategy), (id(strategy), pod.node)
        slot = () if pod.finished or turn > Turn.FIRST else (_SLOT,)
        return _ALL, workload, ("node", pod.node), ("namespace", pod.namespace), *own, *slot

    @property
    def total(self) -> int:
        return self._total[0]

    def is_exhausted(self, ledger: Ledger) -> bool:
        return ledger.spent[_ALL] + self._spent_before[_ALL] >= self._total[0]

    def free_slots(self, ledger: Ledger) -> int:
        """How many more moves may start. Clearing away a finished pod takes no slot, nor does watching a surge."""
        running = sum(pod.uid in self._snapshot.pods for pod in self._background) if self._background else 0
        return self._in_flight - running - ledger.held[_SLOT] + len(ledger.watched)

    def approval(self, workload: Ref, ledger: Ledger) -> Refusal | None:
        if not self._approval or ledger.spent[workload] < self._approval.pods_of(workload):
            return None
        return Refusal(Reason.NOT_APPROVED, f"approved_plan allows {ledger.spent[workload]} moves of {workload}")

    def check(self, pod: Pod, strategy: Strategy, ledger: Ledger) -> Refusal | None:
        for tally, limit, name in (
            (_ALL, *self._total),
            (("node", pod.node), self._policy.max_per_node, "maxNoOfPodsToEvictPerNode"),
            (("namespace", pod.namespace), self._policy.max_per_namespace, "maxNoOfPodsToEvictPerNamespace"),
            ((id(strategy), pod.node), strategy.node_limit, "evictionLimits.node"),
            (id(strategy), *(strategy.run_limit or (None, ""))),
        ):
            if limit is not None and ledger.spent[tally] + self._spent_before[tally] >= limit:
                return Refusal(Reason.LIMIT, f"{name} allows {limit}")
        return None

    def crowding(self, pod: Pod, migration: Migration | None, paces: Iterable[Pace], ledger: Ledger) -> Refusal | None:
        if self.free_slots(ledger) <= 0:
            full = Refusal(Reason.LIMIT, "evictions that run in the background fill max_in_flight")
            return WAIT if ledger.in_flight else full
        if self.awaits_first_move(pod, ledger):
            return WAIT
        if not migration:
            return None
        at_once: list[tuple[Hashable, int | None]] = [
            (_ALL, migration.overall),
            (("node", pod.node), migration.per_node),
            (("namespace", pod.namespace), migration.per_namespace),
        ]
        # The rate limit on all evictions lets no other move pass, so the loop simply sits that one out.
        too_soon = ledger.delay(pace for pace in paces if pace.key != _ALL)
        return WAIT if too_soon or any(limit and ledger.held[tally] >= limit for tally, limit in at_once) else None

    def awaits_first_move(self, pod: Pod, ledger: Ledger) -> bool:
        """A cause that keeps pods from starting in a namespace is to cost one, so the first move there goes alone."""
        namespace = ("namespace", pod.namespace)
        if namespace in ledger.proven or not ledger.held[namespace] or pod.is_broken(self._snapshot.now):
            return False
        others = (move for move in ledger.in_flight if move not in ledger.watched)
        return any(move.costs_a_pod and move.pod.namespace == pod.namespace for move in others)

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
