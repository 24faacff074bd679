"""Finish: a pod that runs once is left to do its work. The cordon keeps new work away, and we wait."""

from __future__ import annotations

from typing import cast

from ..api.client import Resource
from ..cluster.pod import Pod
from ..errors import ApiError
from ..live.patient_tracker import PatientTracker
from ..planning.ledger import Ledger
from ..planning.method import Method
from ..planning.moves import Turn
from ..rules.reasons import Reason, Refusal

# An idle runner never ends, and only its owner tells whether it has work. By the owner's kind: where that is served,
# and the fields of its status that name the work. GitHub's runner controller: ephemeralrunner_types.go.
_RUNNERS = {
    "EphemeralRunner": (
        Resource("EphemeralRunner", "actions.github.com/v1alpha1", "ephemeralrunners"),
        ("jobId", "jobRequestId"),
    )
}


class Finish(Method):
    """It takes nothing away, so it needs no consent, and nothing can refuse it."""

    name, manner, event = "finish", "by waiting for its end", "Left to finish on"
    disturbs = False

    def obstacle(self, pod: Pod) -> str | None:
        return None if self._disruption.will_finish(pod) else "it does not end by itself"

    def turn(self, pod: Pod) -> Turn:
        """It runs meanwhile in any case, and the other moves need not wait for it."""
        return Turn.WAITS

    def is_replaced(self, pod: Pod) -> bool:
        return False

    def causes_downtime(self, pod: Pod) -> bool:
        return False

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        return None

    def may_interrupt_idling(self, pod: Pod) -> bool:
        return not (self._disruption.check_wishes(pod, Ledger()) or self._disruption.check_mark(pod))

    def waits_for(self, pod: Pod) -> str | None:
        return "its work to finish"


class FinishTracker(PatientTracker):
    """The finished pod is removed, as any other is, once its owner has had a moment to read its result."""

    _finished_at: float | None = None

    def _why_not_now(self, pod: Pod, now: float) -> Refusal | None:
        if not pod.finished:
            if self._is_idle(pod) and cast(Finish, self.move.method).may_interrupt_idling(pod):
                return None
            owner = pod.owner.ref if pod.owner else "it"
            return Refusal(Reason.RUNNING_JOB, f"{owner} has not finished, and would lose its work", passes=True)
        self._finished_at = self._finished_at or now
        is_read = now - self._finished_at >= min(self.move.min_ready, 10)
        return None if is_read else Refusal(Reason.RUNNING_JOB, "it has only just finished", passes=True)

    def _is_idle(self, pod: Pod) -> bool:
        """Where we may not ask, it counts as busy."""
        if not pod.owner or pod.owner_kind not in _RUNNERS:
            return False
        (resource, work), session = _RUNNERS[pod.owner_kind], self._cluster.session
        try:
            status = (session.api.get(resource, pod.owner.ref.name, pod.namespace) or {}).get("status")
        except ApiError as error:
            if error.status != 403:
                raise
            session.warn(f"We may not get {resource.plural}, so we wait for idle runners too, which never end.")
            return False
        return status is not None and not any(map(status.get, work))
