"""What the planner asks of a way off a node. The ways themselves are in `methods/`, and are passed in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from ..cluster.pod import Pod
from ..rules.operators import acts_on_request, holds_back, is_guarded, operator_of
from ..rules.reasons import Reason, Refusal
from .admission import Admission
from .disruption import Disruption
from .ledger import Ledger
from .moves import Move, Placement, Turn
from .placement import Goal, PlacementPredictor


class Method(ABC):
    """One way off a node, under the rules of one strategy."""

    name: ClassVar[str]  # as a result shows it
    manner: ClassVar[str] = ""  # follows "moved", unless it is the ordinary way
    event: ClassVar[str] = "Evicted from"  # opens the message of its Kubernetes Event, before the name of the node
    # Whether the old pod serves until its replacement has proved itself, so that a move which fails costs no pod.
    keeps_serving: ClassVar[bool] = False
    disturbs: ClassVar[bool] = True  # False for one that leaves the pod to its work, so that no team's wish applies

    def __init__(self, disruption: Disruption) -> None:
        self._disruption, self._snapshot, self._guards = disruption, disruption.snapshot, disruption.guards

    @property
    def is_allowed(self) -> bool:
        """By the run's options."""
        return True

    def obstacle(self, pod: Pod) -> str | None:
        """Why it is no way for this pod, whatever else is in flight."""
        return None

    def turn(self, pod: Pod) -> Turn:
        return Turn.FIRST

    def is_replaced(self, pod: Pod) -> bool:
        """Whether a new pod is to start elsewhere. Only then is its place predicted, and its start awaited."""
        return not pod.finished and not self._disruption.is_discarded(pod)

    def causes_downtime(self, pod: Pod) -> bool:
        return not self.keeps_serving and self._disruption.causes_downtime(pod)

    def stays(self, pod: Pod) -> bool:
        """Whether the pod is left on its node."""
        return False

    def waits_for(self, pod: Pod) -> str | None:
        """What will take its time before the pod can go."""
        return None

    @abstractmethod
    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """Why the pod's groups cannot bear this move now."""

    def refusals(self, pod: Pod, ledger: Ledger) -> Iterator[Refusal]:
        """All that keeps the pod now. What comes after a refusal that does not pass is of no interest."""
        rules = self._disruption
        if self.disturbs and (wish := rules.check_wishes(pod, ledger)):
            yield wish
        if refusal := self.check(pod, ledger):
            if refusal.wait or not (refusal.passes or rules.will_pass(pod, refusal)):
                yield refusal
            elif self.causes_downtime(pod) and not rules.has_consent(pod):
                yield rules.check_downtime(pod, self._snapshot.workload(pod), ledger) or refusal
            else:
                yield refusal._replace(passes=True)

    def check_quota(self, admission: Admission, old: Pod, new: Pod, ledger: Ledger) -> Refusal | None:
        """Why the replacement could not be created at the moment at which this method needs it."""
        return None

    def predict(
        self, predictor: PlacementPredictor, old: Pod, new: Pod, goal: Goal, ledger: Ledger
    ) -> Placement | Refusal:
        """Where the replacement would land, with the cluster as it is when that is scheduled."""
        raise NotImplementedError(f"the method {self.name} replaces no pod")

    def rehearse(self, admission: Admission, pod: Pod) -> Refusal | None:
        """The last check, which may cost a request."""
        return None

    def leaving(self, old: Pod) -> Pod:
        """The old pod as it is booked once the move has started."""
        return old.leaving()

    def remains(self, move: Move) -> Pod | None:
        """What is booked once the move has ended, beside a replacement that runs."""
        return None

    def put_off(self, pod: Pod, answer: str) -> Refusal:
        """What it means that the Eviction API has not let the pod go, for a method that goes on asking."""
        if not is_guarded(self._snapshot, pod):
            return Refusal(Reason.EVICTION_REFUSED, answer)
        owner = operator_of(self._snapshot, pod) or self._snapshot.workload_ref(pod)
        budget = holds_back(self._snapshot, pod)
        how = f"its budget {budget.name} allows no disruption" if budget and not acts_on_request(pod) else answer
        return Refusal(Reason.OPERATOR, f"the operator of {owner} has not let it go: {how}", passes=True)

    def explain(self, own: Refusal, later: Refusal) -> Refusal:
        """What the operator is told when both this method and a later one have refused."""
        return later if own.reason is Reason.OTHER_METHOD else own


class Methods:
    """The methods that a run allows, in the order in which they are tried."""

    def __init__(self, every: Iterable[type[Method]], disruption: Disruption) -> None:
        self.allowed = [method for method in (each(disruption) for each in every) if method.is_allowed]
        self._disruption, self._snapshot = disruption, disruption.snapshot

    def due(self, pod: Pod, turn: Turn) -> list[Method]:
        return [method for method in self.allowed if method.turn(pod) <= turn]

    def comes_later(self, pod: Pod, turn: Turn) -> bool:
        """Whether a method suits the pod whose turn is still to come."""
        return any(method.turn(pod) > turn and not method.obstacle(pod) for method in self.allowed)

    def refusal(self, pod: Pod, ledger: Ledger, turn: Turn = Turn.FIRST) -> Refusal | None:
        """Why no method can take the pod off its node, wherever it might go. What has only to wait does not count."""
        method, refusal = self._check(pod, ledger, turn)
        if method.is_replaced(pod) and (doubt := self._disruption.scheduler.doubt(self._snapshot.replacement(pod))):
            return Refusal(Reason.CANNOT_PREDICT, doubt)
        return refusal if refusal and not (refusal.wait or refusal.passes) else None

    def is_busy(self, pod: Pod, ledger: Ledger) -> bool:
        """Whether its workload has as many moves in flight as it may."""
        workload = self._snapshot.workload_ref(pod)
        if not ledger.held.get(workload) or not pod.ready:
            return False
        top = self._snapshot.controllers.get(workload)
        if top and top.replicas and self._disruption.allowance(top.replicas) <= 1:
            return True
        _, refusal = self._check(pod, ledger, Turn.LAST)
        return bool(refusal and refusal.wait)

    def all_siblings_wait(self, pod: Pod, ledger: Ledger) -> bool:
        """For a pod that waits until more of them are available. A young one does not wait for itself."""
        young = next(filter(ledger.is_young, self._snapshot.workload(pod).pods), pod)
        _, refusal = self._check(young, ledger, Turn.LAST)
        return bool(refusal and refusal.wait)

    def _check(self, pod: Pod, ledger: Ledger, turn: Turn) -> tuple[Method, Refusal | None]:
        """A method that passes, or else the first that suits the pod, with its refusal."""
        for method in reversed(self.due(pod, turn)):
            if not method.obstacle(pod):
                answer = method, next(method.refusals(pod, ledger), None)
                if not answer[1]:
                    break
        return answer
