"""What the planner asks of a way off a node. The ways themselves are in `methods/`, and are passed in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from ..cluster.pod import Pod
from ..rules.reasons import Reason, Refusal
from ..scheduler.model import Scheduler
from .admission import Admission
from .disruption import Disruption
from .ledger import Ledger
from .moves import Placement
from .placement import Goal, PlacementPredictor


class Method(ABC):
    """One way off a node, under the rules of one strategy."""

    name: ClassVar[str]  # as a result shows it
    manner: ClassVar[str] = ""  # follows "moved", unless it is the ordinary way
    # Whether the old pod serves until its replacement has proved itself, so that a move which fails costs no pod.
    keeps_serving: ClassVar[bool] = False

    def __init__(self, disruption: Disruption) -> None:
        self._disruption, self._snapshot, self._guards = disruption, disruption.snapshot, disruption.guards

    @property
    def is_allowed(self) -> bool:
        """By the run's options."""
        return True

    def obstacle(self, pod: Pod) -> str | None:
        """Why it is no way for this pod, whatever else is in flight."""
        return None

    @abstractmethod
    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """Why the pod's groups cannot bear this move now."""

    def check_quota(self, admission: Admission, old: Pod, new: Pod, ledger: Ledger) -> Refusal | None:
        """Why the replacement could not be created at the moment at which this method needs it."""
        return None

    @abstractmethod
    def predict(
        self, predictor: PlacementPredictor, old: Pod, new: Pod, goal: Goal, ledger: Ledger
    ) -> Placement | Refusal:
        """Where the replacement would land, with the cluster as it is when that is scheduled."""

    def rehearse(self, admission: Admission, pod: Pod) -> Refusal | None:
        """The last check, which may cost a request."""
        return None

    def leaving(self, old: Pod) -> Pod:
        """The old pod as it is booked once the move has started."""
        return old.leaving()

    def explain(self, own: Refusal, later: Refusal) -> Refusal:
        """What the operator is told when both this method and a later one have refused."""
        return later


class Methods:
    """The methods that a run allows, in the order in which they are tried."""

    def __init__(self, every: Iterable[type[Method]], disruption: Disruption) -> None:
        self.allowed = [method for method in (each(disruption) for each in every) if method.is_allowed]
        self._disruption, self._snapshot = disruption, disruption.snapshot

    def refusal(self, pod: Pod, scheduler: Scheduler, ledger: Ledger) -> Refusal | None:
        """Why no method can take the pod to any node. What our own moves hold up for a moment does not count."""
        if doubt := scheduler.doubt(self._snapshot.replacement(pod)):
            return Refusal(Reason.CANNOT_PREDICT, doubt)
        refusal = self._check(pod, ledger)
        return refusal if refusal and not refusal.wait else None

    def is_busy(self, pod: Pod, ledger: Ledger) -> bool:
        """Whether its workload has as many moves in flight as it may."""
        workload = self._snapshot.workload_ref(pod)
        if not ledger.held.get(workload) or not pod.ready:
            return False
        top = self._snapshot.controllers.get(workload)
        if top and top.replicas and self._disruption.allowance(top.replicas) <= 1:
            return True
        refusal = self._check(pod, ledger)
        return bool(refusal and refusal.wait)

    def _check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """The refusal is that of the first method which suits the pod."""
        refusal = None
        for method in reversed(self.allowed):
            if not method.obstacle(pod) and not (refusal := method.check(pod, ledger)):
                return None
        return refusal
