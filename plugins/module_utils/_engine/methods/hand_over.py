"""Hand over: the cordon, or the request for an eviction, tells a pod's operator, and we wait until that lets it go."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.pod import IN_PROGRESS, Pod
from ..live.patient_tracker import PatientTracker
from ..planning.admission import Admission
from ..planning.disruption import first_refusal
from ..planning.ledger import Ledger
from ..planning.moves import Event, Happened, Placement, Turn
from ..planning.placement import Goal, PlacementPredictor
from ..rules.operators import (
    acts_on_request,
    answers_for,
    awaited_operator,
    holds_back,
    is_guarded,
    migrates,
    operators_budgets,
    peers_of,
)
from ..rules.reasons import Reason, Refusal
from .evict import Evict

# The seconds for which an operator gets to replace a pod that it may not need to replace.
_GLANCE = 15.0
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
        return Turn.WAITS if holds_back(self._snapshot, pod) and not acts_on_request(pod) else Turn.FIRST

    def is_replaced(self, pod: Pod) -> bool:
        return migrates(pod) or not pod.spec.runs_once

    def causes_downtime(self, pod: Pod) -> bool:
        """An operator that holds a primary back will hand its role to another pod first."""
        rules, snapshot = self._disruption, self._snapshot
        if rules.mark_in_a_drain(pod):
            return True
        if migrates(pod) or rules.is_down(pod):
            return False
        if snapshot.workload(pod).replicas <= 1:
            return not answers_for(snapshot, pod) or (pod.spec.runs_once and bool(snapshot.services_of(pod)))
        return not holds_back(snapshot, pod) and bool(snapshot.service_relying_on(pod))

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        rules, workload = self._disruption, self._snapshot.workload(pod)
        if IN_PROGRESS in pod.annotations:
            return _MIGRATING._replace(passes=rules.drains(pod))
        # An operator that lets such a pod go has seen to what it kept on the node.
        refusal = rules.check_data(pod, on_the_host=self.is_replaced(pod)) or rules.check_mark(pod)
        if refusal := refusal or rules.check_replacement(pod, workload):
            return refusal
        if self.causes_downtime(pod) and (refusal := rules.check_downtime(pod, workload, ledger)):
            return refusal
        if rules.is_down(pod):
            return rules.check_broken(pod, workload, ledger)
        return first_refusal(
            lambda: rules.check_workload(pod, workload, ledger),
            lambda: rules.check_holds(pod, workload),
            lambda: rules.check_services(pod, ledger),
            lambda: None if operators_budgets(self._snapshot, pod) else rules.check_budget(pod, ledger),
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
            return Refusal(Reason.OTHER_METHOD, "its eviction would start no migration")
        return None if answer.starts_a_migration else Refusal(Reason.EVICTION_REFUSED, answer.message)

    def waits_for(self, pod: Pod) -> str | None:
        return "its migration" if migrates(pod) else awaited_operator(self._snapshot, pod)


class HandOverTracker(PatientTracker):
    """The move has ended when the pod is gone and its group is whole again."""

    def _siblings(self) -> list[Pod]:
        """A workload's only pod may come back under another owner."""
        own = super()._siblings()
        return own + peers_of(self._snapshot, self.move.pod) if self._was_alone else own

    def _judge(self, now: float) -> Iterator[Event]:
        if self._gone_at is None:
            return
        is_spare = self._was_alone and not self.move.downtime and not self._snapshot.controller_of(self.move.pod)
        if is_spare and not self._found_at and not migrates(self.move.pod) and now - self._gone_at > _GLANCE:
            yield self._end(Happened.REMOVED, now, "its operator has not replaced it")
        else:
            yield from super()._judge(now)
