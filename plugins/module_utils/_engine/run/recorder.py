"""Records each move as one Kubernetes Event, which is completed when the move is over."""

from __future__ import annotations

from dataclasses import replace

from ..api.resources import RESOURCES
from ..cluster.times import format_time
from ..errors import ApiError, ClusterError
from ..live.session import Session
from ..planning.moves import ENDINGS, Event, Happened, Move
from ..planning.plan import MoveResult, Plan

_EVENTS = RESOURCES["Event"]


_RECORDED = (Happened.STARTED, *ENDINGS, Happened.RELAPSED)


class EventRecorder:
    """Writes the Events that `kubectl get events` shows. If it cannot, the run goes on after one warning."""

    def __init__(self, session: Session, plan: Plan, *, with_refusals: bool) -> None:
        api = session.api
        self._api = replace(api, pauses=api.pauses[:1], timeout=min(api.timeout, 10))
        self._plan = plan
        self._clock, self._warn = session.clock, session.warn
        self._recorded = (*_RECORDED, Happened.REFUSED) if with_refusals else _RECORDED
        self._names: dict[Move, str] = {}
        self._warned = False
        self._resume_at = 0.0

    def hear(self, event: Event) -> None:
        if event.what not in self._recorded or not event.time or (started := self._clock.monotonic()) < self._resume_at:
            return
        try:
            self._write(event.move, self._plan.results[event.move])
        except ClusterError as error:
            # Waiting for Events that fail takes at most a fifth of the run's time.
            self._resume_at = started + 5 * (self._clock.monotonic() - started)
            if not self._warned:
                self._warned = True
                self._warn(f"Some moves were not recorded as Events: {error}")

    def _write(self, move: Move, result: MoveResult) -> None:
        pod, now = move.pod, format_time(self._clock.now())
        state = {
            "message": _message(move, result)[:1024],
            "type": "Normal" if result.outcome in ("unknown", "moved", "removed", "stopped") else "Warning",
            "lastTimestamp": now,
        }
        if move in self._names:
            path = _EVENTS.path(pod.namespace, self._names[move])
            self._api.request("PATCH", path, state, content_type="application/merge-patch+json")
            return
        name = f"{pod.name[:200].rstrip('.-')}.{int(self._clock.now() * 1e9):x}"
        event = {
            "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "evenkeel"}},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": pod.namespace,
                "name": pod.name,
                "uid": pod.uid,
            },
            "reason": "EvictionFailed" if result.outcome == "refused" else move.strategy,
            "action": "Descheduled",
            "source": {"component": "evenkeel"},
            "reportingComponent": "evenkeel",
            "firstTimestamp": now,
            "count": 1,
        }
        try:
            self._api.request("POST", _EVENTS.path(pod.namespace), event | state)
        except ApiError as error:
            # The name can only be taken by an attempt of ours whose answer was lost.
            if error.status != 409:
                raise
        self._names[move] = name


def _message(move: Move, result: MoveResult) -> str:
    if result.outcome == "refused":
        return f"Could not evict it from {move.pod.node}: {result.note}"
    heading = f" for {move.placement.node}" if move.placement.node else ""
    text = f"{move.method.event} {move.pod.node}{heading}: {move.reason}."
    if result.finished_at is None or result.evicted_at is None:
        return text
    landing = f", {result.replacement} on {result.landed_on}" if result.landed_on else ""
    return f"{text} After {result.finished_at - result.evicted_at:.1f}s: {result.outcome}{landing}."
