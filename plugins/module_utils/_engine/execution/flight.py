"""Follows one evicted pod to its successor, by uid, and judges where that landed."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.pod import ASSUMED, Pod
from ..cluster.snapshot import Snapshot
from ..planning.history import History
from ..planning.plan import Move
from ..planning.rehearsal import Rehearsal

# How long, in seconds, we wait to see where the successor of an unready pod lands.
_GLANCE = 10


class Flight:
    def __init__(self, move: Move, known: set[str], snapshot: Snapshot, history: History, rehearsal: Rehearsal) -> None:
        """`known` holds the uids of its siblings before the eviction."""
        self.move = move
        self._known = known
        self._snapshot = snapshot
        self._history = history
        self._rehearsal = rehearsal
        self._predicted = move.new
        self._uid: str | None = None
        self._gone_at: float | None = None

    def observe(self) -> None:
        move, snapshot = self.move, self._snapshot
        if self._gone_at is None and self.old_is_gone:
            self._gone_at = snapshot.now
        if not self._predicted or not move.pod.owner:
            return
        if not self.successor:
            siblings = (p for p in snapshot.siblings(move.pod.owner.ref) if p.active and p.uid not in self._known)
            fresh = next((p for p in siblings if p.uid not in self._history.arrived and self._could_follow(p)), None)
            if fresh:
                self._uid = fresh.uid
                self._history.arrived.add(fresh.uid)
                self._disown_prediction()
        if (new := self.successor) and new.node and new.phase != ASSUMED and move.landed_on != new.node:
            self.drop_prediction()
            self._rehearsal.shift_use(move.pod, move.landed_on or move.landing.node, -1)
            self._rehearsal.shift_use(move.pod, new.node, 1, new)
            move.new, move.landed_on = new, new.node

    def _could_follow(self, pod: Pod) -> bool:
        if pod.owner_kind == "DaemonSet":
            return bool(pod.node == self.move.pod.node)
        return pod.owner_kind != "StatefulSet" or pod.name == self.move.pod.name

    def _disown_prediction(self) -> None:
        """It goes on holding its room until the real pod has a node, but the workload has only one of the two."""
        if self._predicted and (booked := self._snapshot.pods.get(self._predicted.uid)):
            self._snapshot.put(replace(booked, owner=None))

    def drop_prediction(self) -> None:
        if self._predicted:
            self._snapshot.drop(self._predicted)

    @property
    def successor(self) -> Pod | None:
        pod = self._snapshot.pods.get(self._uid or "")
        return pod if pod and not pod.terminating and pod.phase != "Failed" else None

    @property
    def old_is_gone(self) -> bool:
        old = self._snapshot.pods.get(self.move.pod.uid)
        return old is None or (old.finished and not self.move.pod.finished)

    @property
    def needless(self) -> bool:
        """No successor is coming: none was expected, or the workload has since been scaled down or deleted."""
        pod, snapshot = self.move.pod, self._snapshot
        if not self._predicted:
            return True
        if self.successor or not pod.owner or pod.owner.ref.kind not in snapshot.kinds:
            return False
        controller = snapshot.controller_of(pod)
        if not controller or controller.deleting:
            return True
        left = [p for p in snapshot.siblings(pod.owner.ref) if p.active and p.phase != ASSUMED and p.uid != pod.uid]
        return controller.replicas is not None and len(left) >= controller.replicas

    @property
    def placed(self) -> bool:
        return self.needless or bool(self.successor and self.move.landed_on)

    @property
    def over(self) -> bool:
        new = self.successor
        return self.needless or bool(new and self.placed and (new.ready or new.finished or not self.move.pod.ready))

    def overdue(self, ready_timeout: float) -> bool:
        """A late successor's time starts when the old pod is gone, or should have been."""
        move = self.move
        start = move.evicted_at or 0
        if move.landing.late:
            start = min(self._gone_at or self._snapshot.now, start + move.pod.spec.grace_period)
        return self._snapshot.now - start > (ready_timeout if move.pod.ready else min(ready_timeout, _GLANCE))

    def conclude(self, *, waited: bool) -> None:
        move, new = self.move, self.successor
        self.drop_prediction()
        if self.over or waited:
            move.finished_at = self._snapshot.now
        if self.needless:
            move.outcome = "removed"
        elif self.over:
            useful = self._snapshot.nodes[move.landed_on].bit & move.landing.useful
            move.outcome = "moved" if useful else "misplaced"
        elif not waited:
            move.note = "the run ended before its successor was Ready"
        else:
            move.outcome = "not_ready" if move.pod.ready else "unknown"
            move.note = _hold_up(new)


def _hold_up(new: Pod | None) -> str:
    if not new:
        return "no successor was created; its owner's Events tell whether a quota or an admission webhook refuses it"
    if not new.node:
        return f"its successor {new.name} has not been scheduled"
    reasons = ", ".join(sorted({status.waiting for status in new.statuses if status.waiting}))
    return f"its successor {new.name} on {new.node} is not Ready{f' ({reasons})' if reasons else ''}"
