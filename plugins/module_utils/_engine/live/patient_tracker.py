"""Carries out a move whose pod goes in somebody else's time, while other moves go on beside it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..cluster.pod import Pod
from ..errors import ClusterError
from ..planning.ledger import Ledger
from ..planning.moves import Event, Happened, Move
from ..rules.operators import acts_on_request
from ..rules.reasons import Reason, Refusal
from .access import ClusterAccess
from .eviction import Answer, Eviction
from .tracker import MoveTracker, Scene

# In seconds: between two looks, and between two requests that each set an operator to work.
_LOOK = 1.0
_REMINDER = 30.0
_LONGEST_ANSWER = 300


class PatientTracker(MoveTracker):
    """Asks for the eviction again and again, each time only if its method would still start the move.

    Until the pod has gone, the move can be called off, and has then cost nothing.
    """

    def __init__(self, move: Move, scene: Scene, cluster: ClusterAccess) -> None:
        super().__init__(move, scene, cluster)
        self._eviction: Eviction | None = None
        self._has_left = False
        self._time_left = math.inf
        self._look_at = self._ask_at = 0.0
        self._obstacle = Refusal(Reason.RUN_WOULD_STOP, "the run ended before its eviction was asked for")
        self._stuck_since: float | None = None

    def start(self, version: str, time_left: float) -> None:
        self.asked_at, self._time_left = self._cluster.session.clock.now(), time_left

    def answer(self) -> Answer:
        return Answer("begun")

    @property
    def can_be_undone(self) -> bool:
        return not self._has_left

    def is_overdue(self, now: float) -> bool:
        if self._has_left:
            return super().is_overdue(now)
        return self._ended is None and now - (self._started or now) > self._time_left

    def give_up(self, now: float) -> Iterator[Event]:
        yield from super().give_up(now) if self._has_left else self._call_off(now, self._obstacle._replace(passes=True))

    def abandon(self) -> Iterator[Event]:
        if self._has_left or self._ended is not None:
            yield from super().abandon()
        else:
            yield from self._call_off(0, self._obstacle._replace(passes=False))

    def _follow(self, now: float) -> Iterator[Event]:
        if not self._has_left and now >= self._look_at:
            self._look_at = now + _LOOK
            yield from self._look(now)
        if self._has_left and self._ended is None:
            yield from super()._follow(now)

    def _look(self, now: float) -> Iterator[Event]:
        self._cluster.session.lease.check_holder()
        if not (pod := self._cluster.check.current(self.move.pod)) or pod.terminating:
            self._note_its_leaving(now)
        elif self._scene.has_stopped():
            yield from self._call_off(now, self._obstacle._replace(passes=False))
        elif refusal := self._why_not_now(pod, now) or self._ask(pod, now):
            yield from self._wait_for(refusal, now)

    def _why_not_now(self, pod: Pod, now: float) -> Refusal | None:
        """The snapshot has the move booked as begun, so that is taken back for the question."""
        if pod.finished:
            return None
        with self._snapshot.transaction():
            self._drop_prediction()
            self._snapshot.put(pod)
            return next(self.move.method.refusals(pod, Ledger()), None)

    def _ask(self, pod: Pod, now: float) -> Refusal | None:
        """Returns what stands in the way, unless the pod is now going."""
        if now < self._ask_at and not pod.finished:
            return self._obstacle
        self._cluster.session.lease.insist_on_holding()
        # A watch can hang without a sign, so the siblings that are to keep the workload up are read directly.
        siblings = [other for other in self._siblings() if other.serving and other.uid != pod.uid][:3]
        if not all(map(self._cluster.check.still_serves, siblings)):
            return Refusal(Reason.REPLICAS_UNAVAILABLE, "a sibling has just stopped serving", passes=True)
        self._eviction = self._eviction or self._cluster.eviction(pod)
        self._eviction.attempt("")
        answer = self._eviction.conclude() or Answer("refused")
        if answer.verdict == "forbidden":
            raise ClusterError(answer.message)
        if answer.verdict in ("evicted", "gone"):
            self._note_its_leaving(now)
            return None
        self._ask_at = now + (_REMINDER if acts_on_request(pod) else 2 * _LOOK)
        return self.move.method.put_off(pod, answer.message[:_LONGEST_ANSWER])

    def _wait_for(self, refusal: Refusal, now: float) -> Iterator[Event]:
        """A refusal that nobody is known to be at work on gets as long as a pod would to start."""
        is_underway = self._eviction and acts_on_request(self.move.pod)
        self._stuck_since = None if refusal.passes or refusal.wait or is_underway else self._stuck_since or now
        if refusal.detail != self._obstacle.detail:
            yield self._event(Happened.WAITING, refusal.detail)
        self._obstacle = refusal
        if self._stuck_since and now - self._stuck_since > self._scene.ready_timeout:
            yield from self._call_off(now, refusal)

    @property
    def _budget_is_back(self) -> bool:
        """An operator's budget need not come back as it was."""
        return True

    def _note_its_leaving(self, now: float) -> None:
        """The time for its replacement starts only now."""
        self._has_left, self._started = True, now

    def _call_off(self, now: float, refusal: Refusal) -> Iterator[Event]:
        if self._eviction and (doubt := self._eviction.doubt):
            yield self._end(Happened.IN_DOUBT, now, doubt.message)
        else:
            if self._eviction and acts_on_request(self.move.pod):
                refusal = refusal._replace(detail=f"{refusal.detail}; its operator was asked, and may yet remove it")
                self._cluster.session.warn(f"The operator of {self.move.pod} was asked, and may yet remove it.")
            # The booking stands only where no watch has shown the pod since.
            if (booked := self._snapshot.pods.get(self.move.pod.uid)) and booked.terminating and not booked.deleted:
                self._snapshot.put(self.move.pod)
            yield self._end(Happened.CALLED_OFF, now, refusal.detail)._replace(refusal=refusal)
        yield from self._settle()
