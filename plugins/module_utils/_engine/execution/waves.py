"""The real cluster as the planner's World: steer, evict, wait and verify."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..errors import ApiError, ClusterError
from ..planning.guards import Guards
from ..planning.plan import Halt, Move, Wave
from ..planning.planner import Planner
from ..planning.refusal import Refusal
from ..policy.model import Policy
from ..sources.api import Api
from .events import Events
from .eviction import is_going, request_eviction
from .flight import Flight
from .lock import PAUSED, Lock
from .observer import Observer
from .pacing import Pacing
from .steering import Steering

# In seconds: for a successor to be bound before the wave goes on, for a refusal to pass, for old pods to go.
_BINDING = 5
_REFUSAL = 30
_LINGERING = 35
_CATCHING_UP = 10


class Waves:
    def __init__(
        self,
        api: Api,
        planner: Planner,
        policy: Policy,
        guards: Guards,
        observer: Observer,
        lock: Lock,
        steering: Steering,
    ) -> None:
        self._api = api
        self._planner = planner
        self._snapshot, self._plan, self._history = planner.snapshot, planner.plan, planner.history
        self._policy = policy
        self._guards = guards
        self._observer = observer
        self._lock = lock
        self._steering = steering
        self._events = Events(api, planner.plan.warn)
        self._pacing = Pacing()
        self._deadline = time.monotonic() + guards.timeout
        self._known: set[str] = set()

    def refresh(self) -> None:
        self._observer.catch_up()

    def prepare(self, move: Move) -> bool:
        wave, delay = self._history.wave, self._pacing.delay(move.paces)
        if (not wave.moves or delay) and time.monotonic() + delay > self._deadline:
            cause = "a rate limit holds the next move beyond" if delay else "the run has reached"
            raise Halt("timeout", f"{cause} its timeout of {self._guards.timeout:g}s")
        if delay > _BINDING:
            self._observer.until(lambda: all(flight.placed for flight in self._observer.flights), delay)
            if all(flight.placed for flight in self._observer.flights):
                self._unsteer(wave)
        self._observer.until(lambda: False, self._pacing.delay(move.paces))
        self._hold_lock(f"evicting {move.pod}")
        self._steer(move, wave)
        self._observer.confirm(move)
        return True

    def _hold_lock(self, doing: str) -> None:
        self._lock.renew(f"wave {self._plan.waves + 1}, {len(self._history.evicted)} evicted so far: {doing}")
        if self._lock.paused:
            raise Halt("paused", f"{self._lock} has the annotation {PAUSED}")

    def _steer(self, move: Move, wave: Wave) -> None:
        wanted = move.landing.steered | wave.steered
        names = [
            node.name for node in self._snapshot.nodes.among(wanted) if not node.steered or not node.bit & wave.steered
        ]
        try:
            wave.steered = wanted
            self._observer.take("Node", self._steering.add(names))
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            self._planner.admission.lander.no_steering = "we may not taint nodes"
            self._plan.warn(f"Going on without steering, and only with moves that need none: {error}")
            self._unsteer(wave)

    def _unsteer(self, wave: Wave) -> None:
        self._observer.take("Node", self._steering.clear())
        wave.steered = 0

    def evict(self, move: Move, still_holds: Callable[[], bool]) -> Refusal | None:
        pod = move.pod
        self._known = {sibling.uid for sibling in self._snapshot.siblings(pod.owner.ref)} if pod.owner else set()
        deadline, pause, doubtful = time.monotonic() + min(_REFUSAL, self._guards.ready_timeout), 0.25, False
        try:
            while True:
                self._observer.cancellation.check()
                move.evicted_at = time.time()
                verdict, message = request_eviction(self._api, pod, self._policy.grace_period)
                doubtful |= verdict == "unclear"
                if verdict in ("evicted", "background") or (
                    doubtful and (verdict == "gone" or is_going(self._api, pod))
                ):
                    break
                if verdict == "gone":
                    return Refusal("cluster changed", "it went away by itself")
                if verdict == "refused" or time.monotonic() > deadline:
                    return self._refused(move, message, doubtful=doubtful)
                self._observer.until(lambda: False, pause)
                pause = min(2 * pause, 4) if verdict == "unclear" else max(min(2 * pause, 4), 1)
                self._hold_lock(f"waiting to evict {pod}")
                self._observer.confirm(move)
                if doubtful and is_going(self._api, pod):
                    break
                if not still_holds():
                    return self._refused(move, message, doubtful=doubtful)
        except (Halt, ClusterError):
            if doubtful and move.outcome == "planned":
                self._list_as_unknown(move, "the API server never said whether it evicted the pod")
            raise
        if verdict == "background":
            move.landing, move.note = move.landing._replace(late=True), "evicted in the background"
        move.outcome = "unknown"
        return None

    def _refused(self, move: Move, message: str, *, doubtful: bool) -> Refusal:
        move.outcome, move.note, move.evicted_at = "refused", message, None
        self._plan.moves.append(move)
        if self._policy.report_failures:
            self._events.record(move)
        if doubtful:
            raise Halt("error", f"the eviction of {move.pod} keeps failing: {message}")
        refusal = self._history.shelved[move.workload] = Refusal("eviction refused", message)
        return refusal

    def _list_as_unknown(self, move: Move, note: str) -> None:
        move.outcome, move.note = "unknown", note
        self._plan.moves.append(move)

    def follow(self, move: Move, wave: Wave) -> None:
        """The next move is judged on where this one really landed. If that takes long, something is amiss."""
        flight = Flight(move, self._known, self._snapshot, self._history, self._observer.rehearsal)
        self._observer.track(flight)
        self._pacing.spend(move.paces)
        self._events.record(move)
        if not move.landing.late:
            wave.closed = not self._observer.until(lambda: flight.placed, _BINDING)
            if flight.move.landed_on and not self._snapshot.nodes[move.landed_on].bit & move.landing.useful:
                self._misplaced(move)
        self.refresh()

    def _misplaced(self, move: Move) -> None:
        detail = f"a pod of {move.workload} landed on {move.landed_on}, where it does not help"
        self._history.shelved[move.workload] = Refusal("useless landing", detail)
        landed = [m for m in self._plan.moves if m.landed_on]
        useless = sum(not self._snapshot.nodes[m.landed_on].bit & m.landing.useful for m in landed)
        foreseen = sum(1 - m.landing.chance for m in landed)
        if useless > 2 + 0.1 * len(landed) + 1.5 * foreseen and self._plan.stopped is None:
            raise Halt(
                "misplaced",
                f"{useless} of {len(landed)} pods landed where they do not help; "
                "if the scheduler has a configuration of its own, give it as scheduler_config",
            )

    def finish(self, wave: Wave) -> None:
        observer, timeout = self._observer, self._guards.ready_timeout
        flights = list(observer.flights)
        self._lock.renew(
            f"wave {self._plan.waves}, {len(self._history.evicted)} evicted so far: waiting for Ready",
            moved=bool(flights),
        )
        # Taking the taint off before a successor is bound would let it bounce.
        observer.until(lambda: all(flight.placed or flight.overdue(timeout) for flight in flights))
        self._unsteer(wave)
        observer.until(lambda: all(flight.over or flight.overdue(timeout) for flight in flights))
        self.conclude(waited=True)
        if late := [flight.move for flight in flights if flight.move.outcome == "not_ready"]:
            raise Halt("not_ready", f"{late[0].pod} was evicted, and after {timeout:g}s {late[0].note}")
        observer.until(lambda: all(flight.old_is_gone for flight in flights), _LINGERING)
        observer.until(lambda: all(map(self._budget_is_back, wave.moves)), _CATCHING_UP)
        self._await_room_taken(wave)
        if flights:
            self._lock.renew(moved=True)
        observer.after_wave(wave)
        for move in wave.moves:
            if move.outcome == "misplaced":
                self._misplaced(move)

    def conclude(self, *, waited: bool) -> None:
        while self._observer.flights:
            flight = self._observer.flights.pop(0)
            flight.conclude(waited=waited)
            if flight.move.finished_at:
                self._events.record(flight.move)

    def _budget_is_back(self, move: Move) -> bool:
        budget = move.budget and self._snapshot.budgets.get((move.budget.namespace, move.budget.name))
        return not budget or not move.budget or move.outcome == "removed" or budget.allowed >= move.budget.allowed

    def _await_room_taken(self, wave: Wave) -> None:
        """After the last move of a remedy that makes room, the waiting pod, or one like it, must start there."""
        move = wave.moves[-1] if wave.moves else None
        if not move or not (awaited := move.awaited):
            return
        node = self._snapshot.nodes[move.pod.node]
        current = self._snapshot.pods.get(awaited.uid)
        if current and not current.node and not self._planner.scheduler.feasible(awaited) & node.bit:
            return

        def started() -> bool:
            pod = self._snapshot.pods.get(awaited.uid)
            if pod and not pod.node:
                return not self._planner.scheduler.feasible(awaited) & node.bit
            return not pod or pod.phase in ("Running", "Succeeded")

        self._observer.unseat()
        if not self._observer.until(started, self._guards.ready_timeout):
            raise Halt("not_ready", f"room was made for {awaited} on {node.name}, but it has not started")
