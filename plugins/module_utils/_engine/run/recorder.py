"""Records each move as a Kubernetes Event on its pod, which is completed when the move is over.

The pod is gone by then, so its workload gets one too.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from ..api.background import in_background
from ..api.resources import RESOURCES
from ..cluster.pod import Owner, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_time
from ..errors import ApiError, ClusterError
from ..live.session import Session
from ..planning.moves import ENDINGS, Event, Happened, Move
from ..planning.plan import MoveResult, Outcome, Plan

_EVENTS = RESOURCES["Event"]
_LAST_MOMENT = 5.0  # seconds
_RECORDED = (Happened.STARTED, *ENDINGS, Happened.RELAPSED)


class EventRecorder:
    """Writes the Events that `kubectl get events` shows, on a thread, so that no move waits for them.

    If it cannot, the run goes on after one warning.
    """

    def __init__(self, session: Session, snapshot: Snapshot, plan: Plan, *, with_refusals: bool) -> None:
        api = session.api
        self._api = replace(api, pauses=api.pauses[:1], timeout=min(api.timeout, 10))
        self._snapshot, self._plan = snapshot, plan
        self._clock, self._warn = session.clock, session.warn
        self._recorded = (*_RECORDED, Happened.REFUSED) if with_refusals else _RECORDED
        self._names: dict[tuple[Move, Ref], str] = {}
        self._failure: ClusterError | None = None
        self._due: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._writer = in_background(self._write_all)

    def hear(self, event: Event) -> None:
        if event.what not in self._recorded or not event.time:
            return
        move, pod, result = event.move, event.move.pod, self._plan.results[event.move]
        write, message = partial(self._write, move, result.outcome, self._clock.now()), _message(move, result)
        self._due.put(partial(write, Owner(Ref(pod.namespace, "Pod", pod.name), pod.uid), message))
        if event.what is not Happened.STARTED and (workload := self._workload(pod)):
            self._due.put(partial(write, workload, f"Pod {pod.name}: {message}"))

    def close(self) -> None:
        """Gives those that are still due a last moment."""
        self._due.put(None)
        cause: object = None
        try:
            self._writer.result(_LAST_MOMENT)
        except TimeoutError:
            cause = "the API server was too slow to take them."
        if cause := self._failure or cause:
            self._warn(f"Some moves were not recorded as Events: {cause}")

    def _write_all(self) -> None:
        while write := self._due.get():
            try:
                write()
            except ClusterError as error:
                self._failure = self._failure or error

    def _workload(self, pod: Pod) -> Owner | None:
        """With its uid, by which `kubectl describe` finds its Events."""
        ref, controller = self._snapshot.workload_ref(pod), self._snapshot.controller_of(pod)
        return next(
            (owner for owner in (pod.owner, controller and controller.owner) if owner and owner.ref == ref), None
        )

    def _write(self, move: Move, outcome: Outcome, time: float, about: Owner, message: str) -> None:
        (namespace, kind, subject), uid = about
        key, now = (move, about.ref), format_time(time)
        state = {
            "message": message[:1024],
            "type": "Normal" if outcome in ("unknown", "moved", "removed", "stopped") else "Warning",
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
            "reason": "EvictionFailed" if outcome == "refused" else move.strategy,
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
