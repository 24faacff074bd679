"""Keeps the planner's snapshot true to the cluster, and waits on it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable

from ..cluster.pod import ASSUMED, Pod
from ..errors import ApiError, ClusterError
from ..planning.plan import Move, Wave
from ..planning.planner import Planner
from ..planning.rehearsal import Rehearsal
from ..sources.api import Api, Json
from ..sources.feed import Feed
from ..sources.load import Load
from ..sources.resources import RESOURCES
from .cancellation import Cancellation
from .flight import Flight

# In seconds: for a broken watch to come back, for a refusal to prove lasting, for a hung watch to end and catch up.
_OUTAGE = 90
_FORBIDDEN = 3
_DISAGREEMENT = 90


class Observer:
    def __init__(self, api: Api, planner: Planner, feed: Feed, load: Load, cancellation: Cancellation) -> None:
        self._api = api
        self._snapshot, self._history = planner.snapshot, planner.history
        self._feed = feed
        self._load = load
        self.cancellation = cancellation
        self.rehearsal = Rehearsal(planner.snapshot, planner.scheduler)
        self.flights: list[Flight] = []
        self._seated: list[Pod] = []

    def until(self, done: Callable[[], bool], timeout: float = math.inf) -> bool:
        deadline, wait = time.monotonic() + timeout, 0.0
        while True:
            self.cancellation.check()
            self._feed.drain(wait)
            for flight in self.flights:
                flight.observe()
            if done():
                return True
            if (wait := min(deadline - time.monotonic(), 0.1)) <= 0:
                return False

    def catch_up(self) -> None:
        """Nothing is decided while a watch is broken."""
        self._feed.start()
        self.unseat()
        started = time.monotonic()
        while not self.until(lambda: not self._feed.trouble(), 0.1):
            trouble = self._feed.trouble()
            forbidden = isinstance(trouble, ApiError) and trouble.status == 403
            if trouble and time.monotonic() - started > (_FORBIDDEN if forbidden else _OUTAGE):
                raise ClusterError(f"We cannot follow the cluster: {trouble}")
        self._feed.drain()
        self._seated = self.rehearsal.seat_waiting(self._history.arrived)

    def unseat(self) -> None:
        """Take back the room that we booked for waiting pods, where the scheduler has not bound them since."""
        for pod in self._seated:
            if (current := self._snapshot.pods.get(pod.uid)) and current.phase == ASSUMED:
                self._snapshot.put(pod)
        self._seated = []

    def take(self, kind: str, objects: Iterable[Json]) -> None:
        self._feed.drain()
        for raw in objects:
            self._feed.take(kind, raw)

    def confirm(self, move: Move) -> None:
        """A watch can hang without a sign, so the facts that the move rests on are read once more, directly."""
        deadline = time.monotonic() + _DISAGREEMENT
        while not self._owner_agrees(move):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The status of {move.workload} and its pods as we see them disagree on how many are Ready."
                )
            self.until(lambda: False, 0.2)
        node = self._read("Node", move.landing.node) if move.landing.node else None
        self.catch_up()
        if node:
            self._feed.take("Node", node)

    def _owner_agrees(self, move: Move) -> bool:
        pod, snapshot = move.pod, self._snapshot
        for ref in dict.fromkeys([move.workload, pod.owner.ref] if pod.owner else []):
            if ref.kind in snapshot.kinds and (raw := self._read(ref.kind, ref.name, ref.namespace)):
                self.take(ref.kind, [raw])
        controller = snapshot.controller_of(pod)
        if not controller or controller.replicas is None or not pod.ready:
            return True
        ready = sum(p.serving and p.uid not in self._history.evicted for p in snapshot.siblings(controller.ref))
        return ready <= controller.ready

    def _read(self, kind: str, name: str, namespace: str | None = None) -> Json | None:
        try:
            return self._api.get(RESOURCES[kind], name, namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    def track(self, flight: Flight) -> None:
        self.flights.append(flight)
        self.rehearsal.start(flight.move)
        flight.observe()

    def after_wave(self, wave: Wave) -> None:
        for move in wave.moves:
            self._load.moved(move.pod.node, move.landed_on)
        self._load.refresh()
        self.catch_up()
