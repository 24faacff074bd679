"""The executor of a real run: it steers, evicts, and follows each move in the cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ..cluster.nodeset import NodeSet
from ..cluster.pod import ASSUMED
from ..cluster.snapshot import Snapshot
from ..errors import ClusterError, EvenkeelError
from ..planning.bookings import book_start
from ..planning.guards import Guards
from ..planning.method import Method
from ..planning.moves import Event, Happened, Move
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer
from ..sources.sampler import Sampler
from .access import ClusterAccess
from .eviction import Answer
from .heartbeats import Heartbeats
from .observer import Observer
from .pre_eviction import PreEvictionCheck
from .session import Session
from .steering import Steering
from .tracker import MoveTracker, Scene

# In seconds.
_LINGERING = 2.0  # for another move to need a taint, before it comes off
_LAST_BINDING = 2.0  # for replacements to be bound, in a run that has to end
_STEERINGS = 3
_MEANINGS = {
    "evicted": [Happened.STARTED],
    "begun": [Happened.STARTED],
    "released": [Happened.STARTED],
    "background": [Happened.STARTED, Happened.DELEGATED],
    "gone": [Happened.VANISHED],
    "unclear": [Happened.IN_DOUBT],
}


@dataclass(eq=False)
class LiveExecutor:
    """An Executor whose moves happen in the cluster. Watches keep the snapshot current."""

    session: Session
    snapshot: Snapshot
    scheduler: Scheduler
    guards: Guards
    trackers: Mapping[type[Method], type[MoveTracker]]
    grace_period: int | None
    observer: Observer
    steering: Steering
    sampler: Sampler
    announce: Callable[[Move], None]  # notes a move on the Lease, in time for the renewal that precedes it
    has_stopped: Callable[[], bool]
    tainted: NodeSet = field(default=0, init=False)
    cannot_steer: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        session = self.session
        self.clock, self.lease, self.warn = session.clock, session.lease, session.warn
        heartbeats = Heartbeats(session.api, self.clock, self.warn)
        self.check = PreEvictionCheck(session.api, self.snapshot, self.observer, heartbeats, self.warn)
        self.cluster = ClusterAccess(session, self.check, self.grace_period, self.guards.ready_timeout)
        self._began = self.clock.monotonic() - self.sampler.sampled_for
        self._trackers: list[MoveTracker] = []
        self._events: list[Event] = []
        self._evicted: set[str] = set()  # uids
        self._scene = Scene(
            self.snapshot, self.scheduler, self.guards.ready_timeout, self.observer.informer.preempted, self.has_stopped
        )
        self._watched: list[MoveTracker] = []  # those that have settled, whose replacements may still fail
        self._seated: list[str] = []  # the uids of the pending pods for which room is booked
        self._starting: MoveTracker | None = None
        self._version = ""  # of the pod that was prepared last
        self._steered_at = 0.0

    def elapsed(self) -> float:
        return self.clock.monotonic() - self._began

    def pause(self, seconds: float) -> None:
        self.observer.pause(seconds)

    def prepare(self, move: Move) -> bool:
        """Afterwards the Lease is ours, the nodes are steered, and the snapshot is true."""
        self.lease.check()
        self.announce(move)
        for _ in range(_STEERINGS):
            self._steer(move.placement.steered)
            self._version = self.check.confirm(move, self._evicted)
            # The steps above may take long, so the Lease comes after them.
            self.lease.renew()
            self.observer.insist()
            self.lease.check()
            if self.cannot_steer or all(node.steered for node in self.snapshot.nodes.among(self.tainted)):
                return True
        self._stop_steering("something removes our taint", "something keeps removing our taint from the nodes.")
        return True

    def start(self, move: Move) -> bool:
        self.observer.interrupt()
        self._starting = self._starting or self.trackers[type(move.method)](move, self._scene, self.cluster)
        if (wait := self._starting.start(self._version, self.guards.timeout - self.elapsed())) is not None:
            self.observer.pause(wait)
        return wait is None

    def withdraw(self, *, for_now: bool) -> bool:
        tracker, self._starting = self._starting, None
        if tracker and (answer := tracker.answer()):
            if for_now and answer.verdict == "later":
                return True
            self._account_for(answer, tracker)
        return False

    def poll(self, wait: float = 0) -> list[Event]:
        self._unseat()
        self.observer.until(self._has_news_while_idle if wait else self._has_news, wait)
        self.observer.insist()
        self._observe()
        self.sampler.refresh({node for t in self._trackers for node in (t.move.pod.node, t.landed_on) if node})
        followed = {pod.uid for tracker in self._trackers if (pod := tracker.unbound_replacement)}
        self._seated = [pod.uid for pod in Placer(self.snapshot, self.scheduler).seat_pending(followed)]
        events, self._events = self._events, []
        return events

    def abandon(self) -> list[Event]:
        """Each move is undone that still can be. The other replacements get a moment to be bound as steered."""
        self._unseat()
        undone = [tracker for tracker in self._trackers if tracker.can_be_undone]
        self._trackers = [tracker for tracker in self._trackers if tracker not in undone]
        with contextlib.suppress(EvenkeelError):
            self.check.heartbeats.listen(t.move.pod.node for t in undone if t.move.method.keeps_serving)
        self._events += [event for tracker in undone for event in tracker.abandon()]
        deadline = self.clock.monotonic() + _LAST_BINDING
        with contextlib.suppress(EvenkeelError):
            while not all(tracker.is_placed for tracker in self._trackers) and self.clock.monotonic() < deadline:
                self.observer.informer.drain(0.05)
                self._observe()
        return [*self._events, *(event for tracker in self._watched + self._trackers for event in tracker.abandon())]

    def _account_for(self, answer: Answer, tracker: MoveTracker) -> None:
        move, verdict = tracker.move, answer.verdict
        if verdict == "forbidden":
            if not self._evicted:
                raise ClusterError(answer.message)
            self.warn(f"We may not create pods/eviction in the namespace {move.pod.namespace}.")
        for what in _MEANINGS.get(verdict, [Happened.REFUSED]):
            self._events.append(Event(what, move, note=answer.message, time=tracker.asked_at))
        if Happened.STARTED in _MEANINGS.get(verdict, ()):
            tracker.in_background = verdict == "background"
            self._trackers.append(tracker)
            self._evicted.add(move.pod.uid)
            self.lease.note_move()
            book_start(self.snapshot, move)

    def _has_news_while_idle(self) -> bool:
        if self.tainted & ~self._needed and self.clock.monotonic() - self._steered_at > _LINGERING:
            self.lease.insist_on_holding()
            self._steer(0)
        return self._has_news()

    def _has_news(self) -> bool:
        self._observe()
        now = self.clock.monotonic()
        if any(tracker.is_overdue(now) for tracker in self._trackers):
            # Before we give up on a move, we rule out that the fault is with our watches.
            self.observer.informer.reopen()
            self.observer.insist()
            self._observe()
            for tracker in self._trackers:
                self._events += tracker.give_up(now) if tracker.is_overdue(now) else ()
        return bool(self._events)

    def _observe(self) -> None:
        now = self.clock.monotonic()
        for tracker in self._watched:
            self._events += tracker.observe(now)
        for tracker in self._trackers:
            self._events += tracker.observe(now)
            if tracker.settled:
                self._watched.append(tracker)
                self.lease.note_move()
                self.sampler.moved(tracker.move.pod.node, tracker.landed_on)
        self._trackers = [tracker for tracker in self._trackers if not tracker.settled]

    def _unseat(self) -> None:
        """Take back the room that we booked for pending pods, where the scheduler has not bound them since."""
        for uid in self._seated:
            if (pod := self.snapshot.pods.get(uid)) and pod.phase == ASSUMED:
                self.snapshot.put(replace(pod, node=None, phase="Pending"))
        self._seated = []

    @property
    def _needed(self) -> NodeSet:
        """Taking a taint off before the replacement that counts on it is bound would let that pod bounce."""
        needed = 0
        for tracker in self._trackers:
            needed |= 0 if tracker.is_placed else tracker.move.placement.steered
        return needed

    def _steer(self, nodes: NodeSet) -> None:
        """Taint these nodes, and those that earlier moves count on, and no others."""
        nodes = self._needed | (0 if self.cannot_steer else nodes)
        wanted = list(self.snapshot.nodes.among(nodes))
        written, refusal = self.steering.taint_only(
            {node.name for node in wanted}, {n.name for n in wanted if n.steered}
        )
        for raw in written:
            self.observer.informer.expect("Node", raw)
        self.tainted, self._steered_at = nodes, self.clock.monotonic()
        if refusal and not self.cannot_steer:
            self._stop_steering("we may not taint nodes", refusal)

    def _stop_steering(self, cause: str, detail: str) -> None:
        self.cannot_steer = cause
        self.warn(f"Going on without steering, and only with moves that need none: {detail}")
        self._steer(0)
