"""Records each move as a Kubernetes Event on its pod, which is completed when the move is over.

The pod is gone by then, so its workload gets one too.
"""

from __future__ import annotations

from dataclasses import replace

from ..api.resources import RESOURCES
from ..cluster.pod import Owner, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_time
from ..errors import ApiError, ClusterError
from ..live.session import Session
from ..planning.moves import ENDINGS, Event, Happened, Move
from ..planning.plan import MoveResult, Plan

_EVENTS = RESOURCES["Event"]


_RECORDED = (Happened.STARTED, *ENDINGS, Happened.RELAPSED)


class EventRecorder:
    """Writes the Events that `kubectl get events` shows. If it cannot, the run goes on after one warning."""

    def __init__(self, session: Session, snapshot: Snapshot, plan: Plan, *, with_refusals: bool) -> None:
        api = session.api
        self._api = replace(api, pauses=api.pauses[:1], timeout=min(api.timeout, 10))
        self._snapshot, self._plan = snapshot, plan
        self._clock, self._warn = session.clock, session.warn
        self._recorded = (*_RECORDED, Happened.REFUSED) if with_refusals else _RECORDED
        self._names: dict[tuple[Move, Ref], str] = {}
        self._warned = False
        self._resume_at = 0.0

    def hear(self, event: Event) -> None:
        if event.what not in self._recorded or not event.time or (started := self._clock.monotonic()) < self._resume_at:
            return
        move, pod = event.move, event.move.pod
        message = _message(move, self._plan.results[move])
        try:
            self._write(move, Owner(Ref(pod.namespace, "Pod", pod.name), pod.uid), message)
            if event.what is not Happened.STARTED and (workload := self._workload(pod)):
                self._write(move, workload, f"Pod {pod.name}: {message}")
        except ClusterError as error:
            # Waiting for Events that fail takes at most a fifth of the run's time.
            self._resume_at = started + 5 * (self._clock.monotonic() - started)
            if not self._warned:
                self._warned = True
                self._warn(f"Some moves were not recorded as Events: {error}")

    def _workload(self, pod: Pod) -> Owner | None:
        """With its uid, by which `kubectl describe` finds its Events."""
        ref, controller = self._snapshot.workload_ref(pod), self._snapshot.controller_of(pod)
        return next(
            (owner for owner in (pod.owner, controller and controller.owner) if owner and owner.ref == ref), None
        )

    def _write(self, move: Move, about: Owner, message: str) -> None:
        (namespace, kind, subject), uid = about
        result, key, now = self._plan.results[move], (move, about.ref), format_time(self._clock.now())
        state = {
            "message": message[:1024],
            "type": "Normal" if result.outcome in ("unknown", "moved", "removed", "stopped") else "Warning",
            "lastTimestamp": now,
        }
        if key in self._names:
            path = _EVENTS.path(namespace, self._names[key])
            self._api.request("PATCH", path, state, content_type="application/merge-patch+json")
            return
        name = f"{subject[:200].rstrip('.-')}.{int(self._clock.now() * 1e9):x}"
        event = {
            "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "evenkeel"}},
            "involvedObject": {
                "apiVersion": RESOURCES[kind].group_version if kind in RESOURCES else None,
                "kind": kind.partition(".")[0],
                "namespace": namespace,
                "name": subject,
                "uid": uid,
            },
            "reason": "EvictionFailed" if result.outcome == "refused" else move.strategy,
            "action": "Descheduled",
            "source": {"component": "evenkeel"},
            "reportingComponent": "evenkeel",
            "firstTimestamp": now,
            "count": 1,
        }
        try:
            self._api.request("POST", _EVENTS.path(namespace), event | state)
        except ApiError as error:
            # The name can only be taken by an attempt of ours whose answer was lost.
            if error.status != 409:
                raise
        self._names[key] = name


def _message(move: Move, result: MoveResult) -> str:
    if result.outcome == "refused":
        return f"Could not evict it from {move.pod.node}: {result.note}"
    heading = f" for {move.placement.node}" if move.placement.node else ""
    text = f"{move.method.event} {move.pod.node}{heading}: {move.reason}."
    if result.finished_at is None or result.evicted_at is None:
        return text
    landing = f", {result.replacement} on {result.landed_on}" if result.landed_on else ""
    return f"{text} After {result.finished_at - result.evicted_at:.1f}s: {result.outcome}{landing}."
