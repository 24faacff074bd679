"""Hand over: the cordon, or the request for an eviction, tells a pod's operator, and we wait until that lets it go."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.pod import IN_PROGRESS, Pod
from ..cluster.workload import is_custom
from ..live.patient_tracker import PatientTracker
from ..planning.admission import Admission
from ..planning.disruption import first_refusal
from ..planning.ledger import Ledger
from ..planning.moves import Event, Placement, Turn
from ..planning.placement import Goal, PlacementPredictor
from ..rules.operators import (
    answers_for,
    awaited_operator,
    holds_back,
    is_agent,
    is_guarded,
    migrates,
    peers_of,
    switches_over,
)
from ..rules.reasons import Reason, Refusal
from .evict import Evict

_PAIR = Refusal(
    Reason.ONLY_ENDPOINT,
    "after the switchover it is the only replica, which a Service relies on; a third instance or allow_downtime lets "
    "it move",
)
_WOULD_BE_KILLED = Refusal(Reason.OTHER_METHOD, "its eviction would start no migration")
_MIGRATING = Refusal(Reason.ALREADY_MOVING, "an eviction of it is running in the background")


class HandOver(Evict):
    """For a pod that an operator guards. Without a cordon, that works only for one that migrates."""

    name, manner, event = "hand_over", "by hand-over to its operator", "Handed over to its operator on"

    def obstacle(self, pod: Pod) -> str | None:
        is_told = migrates(pod) or (self._disruption.drains(pod) and is_guarded(self._snapshot, pod))
        return None if is_told and pod.active and pod.has_started and not pod.is_daemon else "no operator guards it"

    def turn(self, pod: Pod) -> Turn:
        """A storage agent is let go only after the pods that use its volumes, and a primary after its replicas."""
        if not self.is_replaced(pod):
            return Turn.LAST
        return Turn.WAITS if self._disruption.drains(pod) and self.waits_for(pod) else Turn.FIRST

    def is_replaced(self, pod: Pod) -> bool:
        return migrates(pod) or not (pod.spec.runs_once or is_agent(self._snapshot, pod))

    def causes_downtime(self, pod: Pod) -> bool:
        """An operator that holds a primary back will hand its role to another pod first."""
        rules, snapshot = self._disruption, self._snapshot
        if rules.mark_in_a_drain(pod):
            return True
        if migrates(pod) or rules.is_down(pod):
            return False
        if pod.spec.runs_once:
            # Its own budget has let it go, unless that has come to cover other pods too.
            return bool(snapshot.services_of(pod) or (snapshot.budgets_of(pod) and not is_guarded(snapshot, pod)))
        if snapshot.workload(pod).replicas <= 1:
            return not answers_for(snapshot, pod)
        return bool(snapshot.service_relying_on(pod)) and not switches_over(snapshot, pod)

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        rules, workload = self._disruption, self._snapshot.workload(pod)
        if IN_PROGRESS in pod.annotations:
            return _MIGRATING._replace(passes=rules.drains(pod))
        # An operator that lets such a pod go has seen to what it kept on the node.
        refusal = rules.check_data(pod, on_the_host=self.is_replaced(pod)) or rules.check_mark(pod)
        if refusal := refusal or rules.check_replacement(pod, workload):
            return refusal
        if self.causes_downtime(pod) and (refusal := rules.check_downtime(pod, workload, ledger)):
            is_a_pair = refusal.reason is Reason.ONLY_ENDPOINT and holds_back(self._snapshot, pod)
            return _PAIR if is_a_pair else refusal
        if rules.is_down(pod):
            return rules.check_broken(pod, workload, ledger)
        return first_refusal(
            lambda: rules.check_workload(pod, workload, ledger),
            lambda: rules.check_holds(pod, workload),
            lambda: rules.check_services(pod, ledger),
            lambda: rules.check_budget_beside_its_operator(pod, ledger),
        )

    def predict(
        self, predictor: PlacementPredictor, old: Pod, new: Pod, goal: Goal, ledger: Ledger
    ) -> Placement | Refusal:
        goal.late = True
        return super().predict(predictor, old, new, goal, ledger)

    def rehearse(self, admission: Admission, pod: Pod) -> Refusal | None:
        """Every launcher of KubeVirt says that it migrates. Only a dry run tells whether its eviction would kill it."""
        if not migrates(pod) or holds_back(self._snapshot, pod) or not (answer := admission.eviction_answer(pod)):
            return None
        if answer.granted:
            return _WOULD_BE_KILLED
        return None if answer.starts_a_migration else Refusal(Reason.EVICTION_REFUSED, answer.message)

    def explain(self, own: Refusal, later: Refusal) -> Refusal:
        if own is _WOULD_BE_KILLED:
            return later._replace(detail=f"{own.detail}, so {later.detail}")
        return super().explain(own, later)

    def waits_for(self, pod: Pod) -> str | None:
        return "its migration" if migrates(pod) else awaited_operator(self._snapshot, pod)


class HandOverTracker(PatientTracker):
    """The move has ended when the pod is gone and its group is whole again."""

    def _successors(self) -> list[Pod]:
        """A workload's only pod may come back under another owner."""
        old, own = self.move.pod, super()._successors()
        if not self._was_alone or not is_custom(old.owner_kind):
            return own
        return own + [pod for pod in peers_of(self._snapshot, old) if pod.name == old.name or pod.labels == old.labels]

    def _judge(self, now: float) -> Iterator[Event]:
        if self._gone_at is not None:
            yield from super()._judge(now)
