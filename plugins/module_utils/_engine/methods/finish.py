"""Finish: a pod that runs once is left to do its work. The cordon keeps new work away, and we wait."""

from __future__ import annotations

from ..cluster.pod import Pod
from ..live.patient_tracker import PatientTracker
from ..planning.ledger import Ledger
from ..planning.method import Method
from ..planning.moves import Turn
from ..rules.reasons import Reason, Refusal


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

    def waits_for(self, pod: Pod) -> str | None:
        return "its work to finish"


class FinishTracker(PatientTracker):
    """The finished pod is removed, as any other is, once its owner has had a moment to read its result."""

    _finished_at: float | None = None

    def _why_not_now(self, pod: Pod, now: float) -> Refusal | None:
        if not pod.finished:
            owner = pod.owner.ref if pod.owner else "it"
            return Refusal(Reason.RUNNING_JOB, f"{owner} has not finished, and would lose its work", passes=True)
        self._finished_at = self._finished_at or now
        is_read = now - self._finished_at >= min(self.move.min_ready, 10)
        return None if is_read else Refusal(Reason.RUNNING_JOB, "it has only just finished", passes=True)
