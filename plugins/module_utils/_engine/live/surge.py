"""Sees a surge through, from the release of the old pod to its eviction or its return."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..api.client import Api
from ..cluster.pod import Owner, Pod
from ..errors import ApiError, EvenkeelError
from ..planning.moves import Event, Happened, Move
from ..planning.plan import Halt
from ..rules.health import describe
from .eviction import Answer, Eviction
from .lease import Lease
from .leftovers import is_last_to_serve
from .pod_release import release, restore
from .pre_eviction import PreEvictionCheck
from .tracker import MoveTracker, Scene

# How often a replacement that is bound to a useless node is sent back to the scheduler.
_RETRIES = 10
# The most seconds for which the old pod's eviction waits for other moves to leave kube-proxy alone.
_TURN = 15.0
_RELAPSED = "its replacement did not stay available"


@dataclass(slots=True)
class ClusterAccess:
    """What a surge acts on the cluster with."""

    api: Api
    lease: Lease
    check: PreEvictionCheck
    eviction: Callable[[Pod], Eviction]


class SurgeTracker(MoveTracker):
    """A move whose old pod serves until the end, so that whatever goes wrong before then costs no pod."""

    def __init__(self, move: Move, owner: Owner, scene: Scene, cluster: ClusterAccess) -> None:
        super().__init__(move, scene)
        self._owner = owner
        self._cluster = cluster
        self._replicas = scene.snapshot.workload(move.pod).replicas
        self._retries = 0
        self._eviction: Eviction | None = None  # of the old pod
        self._attempt_at = 0.0
        self._due_at: float | None = None  # when the old pod was first no longer needed
        self._rolled_back = False

    def release(self) -> Answer:
        """A ClusterError leaves open whether it was released."""
        try:
            raw = release(self._cluster.api, self.move.pod, self._owner)
        except ApiError as error:
            if error.status >= 500 or error.status in (401, 408):
                raise
            # What was refused may have been the repetition of a request whose answer was lost.
            if self._cluster.check.is_released(self.move.pod):
                return Answer("released")
            return Answer("gone" if self._cluster.check.is_going(self.move.pod) else "refused", str(error))
        return Answer("gone" if "deletionTimestamp" in raw["metadata"] else "released")

    def is_overdue(self, now: float) -> bool:
        """The replacement need not wait for the old pod to go. That pod's eviction has a time limit of its own."""
        patience = self._scene.ready_timeout + self.move.min_ready + (_TURN if self._due_at else 0)
        return self._ended is None and not self._eviction and now - (self._started or now) > patience

    def abandon(self) -> Iterator[Event]:
        if self._ended is not None:
            yield from super().abandon()
            return
        try:
            events = list(self._conclude(0) if self._eviction else self._fail(0, "the run had to end"))
        except (EvenkeelError, Halt) as error:
            note = f"it may still be released, and serves until the next run clears it: {error}"
            events = [self._end(Happened.UNKNOWN, 0, note)]
        yield from map(_blameless, events)

    def _bind(self, new: Pod, now: float) -> Iterator[Event]:
        """An init container may be migrating data, so a pod that has one is never sent back.

        Nor is one whose old pod has stopped serving, since the app is waiting for it.
        """
        useful = self._snapshot.nodes[new.node].bit & self.move.placement.useful
        if useful or new.spec.has_init_containers or not self._old_serves:
            yield from super()._bind(new, now)
        elif self._retries < _RETRIES and not new.ready and self._send_back(new):
            yield self._event(Happened.RETRIED)
            self._retries, self._found = self._retries + 1, None
        else:
            yield from self._fail(now, f"its replacement landed on {new.node}, where it does not help")

    def _send_back(self, new: Pod) -> bool:
        self._cluster.lease.check_holder()
        self._scene.dismissed.add(new.uid)
        eviction = self._cluster.eviction(new)
        eviction.attempt("")
        return (eviction.conclude() or Answer("refused")).verdict in ("evicted", "gone")

    def _judge(self, now: float) -> Iterator[Event]:
        new = self._replacement if self.landed_on else None
        if self._old_is_leaving and not self._eviction:
            # Somebody else has removed the old pod, so all that is left is to see the new one start.
            yield from super()._judge(now)
        elif self._eviction and self._old_is_leaving:
            yield from self._conclude(now)
        elif new and self._health.has_failed(new, now):
            yield from self._give_way(now, f"its replacement {new.name} on {new.node} {describe(new)}")
        elif new and (doom := self._snapshot.nodes[new.node].doom):
            yield from self._give_way(now, f"the node of its replacement, {new.node}, is {doom}")
        elif self._scene.relapsed and not self._eviction and self._old_serves:
            # The same cause may strike this replacement too, just as late.
            yield from map(_blameless, self._fail(now, "another replacement has failed after it was available"))
        elif now >= self._attempt_at and (stand_ins := self._stand_ins(new, now)) is not None:
            if self._has_its_turn(now):
                yield from self._evict_old(stand_ins, now)
        elif self._eviction and now >= self._attempt_at:
            yield from self._give_way(now, _RELAPSED)

    def _stand_ins(self, new: Pod | None, now: float) -> list[Pod] | None:
        """The pods that take over from the old one, or None while it is still needed."""
        if new:
            return [new] if self._health.is_available(new, now) else None
        if not self._needless:
            return None
        # A rollout or a scale-down has taken the replacement's place.
        workload = self._snapshot.workload_named(self.move.workload)
        pods = [p for p in workload.pods if p.uid in workload.serving] if workload else []
        gone = {self.move.pod.uid, *self._scene.dismissed}
        available = [p for p in pods if p.uid not in gone and p.is_available(self._snapshot.now, self.move.min_ready)]
        return available[:1] if len(available) >= min(workload.replicas if workload else 0, self._replicas) else None

    def _has_its_turn(self, now: float) -> bool:
        if not (self._is_endpoint and self.move.min_ready):
            return True
        self._due_at = self._due_at or now
        return self._scene.endpoints.are_quiet(now) or now - self._due_at >= _TURN

    def _evict_old(self, stand_ins: list[Pod], now: float) -> Iterator[Event]:
        # Renewing may take long, so the last look at the stand-ins comes after it.
        self._cluster.lease.insist_on_holding()
        if not all(map(self._cluster.check.still_serves, stand_ins)):
            self._attempt_at = now + 1
            if self._eviction:
                yield from self._conclude(now, _RELAPSED)
            return
        self._cluster.lease.check_holder()
        self._eviction = self._eviction or self._cluster.eviction(self.move.pod)
        if (wait := self._eviction.attempt("")) is None:
            if self._is_endpoint:
                self._scene.endpoints.changed(now)
            yield from self._conclude(now)
        else:
            self._attempt_at = now + wait

    def _give_way(self, now: float, note: str) -> Iterator[Event]:
        yield from self._conclude(now, note) if self._eviction else self._fail(now, note)

    def _conclude(self, now: float, note: str | None = None) -> Iterator[Event]:
        """After asking for the old pod's eviction. While that may yet take effect, both pods have to stay."""
        answer = (self._eviction.conclude() if self._eviction else None) or Answer("refused", "it was cut short")
        if answer.verdict == "unclear":
            yield self._end(Happened.IN_DOUBT, now, answer.message)
        elif answer.verdict not in ("evicted", "background", "gone"):
            yield from self._fail(now, note or f"its eviction was refused: {answer.message}")
        elif note:
            yield from super()._fail(now, note)
        else:
            self._available = bool(self._replacement)
            yield self._end(Happened.AVAILABLE if self._available else Happened.REMOVED, now)

    def _fail(self, now: float, note: str) -> Iterator[Event]:
        """Roll back, if there is still an old pod to go back to."""
        move, snapshot, new = self.move, self._snapshot, self._replacement
        if self._old_is_leaving:
            yield from super()._fail(now, note)
            return
        if self._cluster.check.has_stopped_serving(move.pod):
            # Given back, it might make its ReplicaSet delete the replacement, which is all the hope that the app has.
            yield from super()._fail(now, f"{note}; it was not rolled back, since the old pod no longer serves")
            return
        if is_last_to_serve(snapshot, self._cluster.check, self._owner, move.min_ready):
            note += "; it stays released, since a rollout has scaled its ReplicaSet to zero and no other is available"
        elif not self._give_back([new] if new else []):
            yield from super()._fail(now, note)
            return
        snapshot.shift_use(move.pod, self._loaded, -1, move.new)
        snapshot.shift_use(move.pod, move.pod.node, 1)
        self._rolled_back = True
        yield self._end(Happened.ROLLED_BACK, now, note)

    def _give_back(self, spare: list[Pod]) -> bool:
        """False if somebody has removed the old pod, which the watch has yet to show."""
        self._cluster.lease.insist_on_holding()
        raw = restore(self._cluster.api, self.move.pod, self._owner, spare)
        # The ReplicaSet may drop another surge's replacement in its place, and that surge must not count on this one.
        self._scene.dismissed.update(pod.uid for pod in spare)
        return raw is not None and "deletionTimestamp" not in raw["metadata"]

    @property
    def _old_serves(self) -> bool:
        old, snapshot = self.move.pod, self._snapshot
        return not self._old_is_leaving and snapshot.pods[old.uid].ready and snapshot.nodes[old.node].ready

    @property
    def _old_is_leaving(self) -> bool:
        old = self._snapshot.pods.get(self.move.pod.uid)
        return not old or old.finished or (old.terminating and not old.released)

    @property
    def _surplus_is_gone(self) -> bool:
        if not self._rolled_back:
            return self._old_is_gone
        old = self._snapshot.pods.get(self.move.pod.uid)
        return not (old and old.released) and not (self._found and self._found.uid in self._snapshot.pods)


def _blameless(event: Event) -> Event:
    """Nothing is held against a workload whose surge was cut short."""
    what = Happened.UNKNOWN if event.what is Happened.FAILED else event.what
    return event if what is Happened.AVAILABLE else event._replace(what=what, time=None)
