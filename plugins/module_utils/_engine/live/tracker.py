"""Follows one pod that leaves its node to its replacement, by uid, and tells each step as an Event."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

from ..cluster.pod import ASSUMED, Pod
from ..cluster.snapshot import Snapshot
from ..planning.moves import Event, Happened, Move
from ..rules.health import Health, describe
from ..rules.placeholders import is_placeholder
from ..scheduler.model import Scheduler
from .access import ClusterAccess
from .endpoints import Endpoints
from .eviction import Answer
from .rejections import Rejections

# In seconds.
_GLANCE = 10.0  # to see where the replacement of an unready pod lands
_LINGERING = 35.0  # after a move is over, for its old pod to go
_RECOVERY = 10.0  # after a move is over, for its budget's status to show the new pod
_LONGEST_BACK_OFF = 1000.0  # of a controller whose pod is refused


@dataclass(slots=True)
class Scene:
    """What all the trackers of a run look at."""

    snapshot: Snapshot
    scheduler: Scheduler
    ready_timeout: float
    preempted: Mapping[str, Pod]  # by uid
    has_stopped: Callable[[], bool] = lambda: False  # whether the run starts no further move
    # The uids of the replacements that trackers predict or have found, so that no two follow one pod.
    claimed: set[str] = field(default_factory=set)
    dismissed: set[str] = field(default_factory=set)  # those that a surge has sent back to the scheduler
    relapsed: bool = False  # a replacement has failed after it had counted as available
    endpoints: Endpoints = field(default_factory=Endpoints)


class MoveTracker(ABC):
    """Carries out one move. Each method has its own, which takes the first step and may end the move in its own way."""

    def __init__(self, move: Move, scene: Scene, cluster: ClusterAccess) -> None:
        self.move = move
        self.asked_at = 0.0  # when the first step was last asked for
        self.in_background = False  # somebody else removes the pod, in their own time
        self.landed_on: str | None = None
        self.settled = False
        self._scene, self._cluster = scene, cluster
        self._snapshot, self._claimed = scene.snapshot, scene.claimed
        self._claimed.update([move.new.uid] if move.new else [])
        self._health = Health(move.min_ready, can_undo=not move.costs_a_pod)
        self._available = False
        self._is_watched = False
        self._was_alone = scene.snapshot.workload(move.pod).replicas <= 1
        self._is_endpoint = bool(scene.snapshot.services_of(move.pod))
        self._loaded = move.placement.node  # where its real use is booked
        self._found: Pod | None = None
        self._lost = 0
        self._rejections = Rejections(cluster)
        # On the monotonic clock.
        self._started: float | None = None
        self._gone_at: float | None = None
        self._found_at = 0.0
        self._ended: float | None = None
        self._note_what_exists()

    @abstractmethod
    def start(self, version: str, time_left: float) -> float | None:
        """Asks for the first step, on this resourceVersion of the pod. Returns the seconds until it may ask again."""

    @abstractmethod
    def answer(self) -> Answer | None:
        """What has come of asking for the first step. None if we never got as far as an answer."""

    @property
    def can_be_undone(self) -> bool:
        """Whether the pod can still stay, should the run have to end."""
        return False

    def _note_what_exists(self) -> None:
        """A pod that exists before the first step is not the replacement."""
        self._known = {pod.uid for pod in self._successors()}
        self._victims = set(self._scene.preempted)  # those that are not this move's, or that it has told of

    def observe(self, now: float) -> Iterator[Event]:
        """What has happened since it last looked."""
        self._started = self._started or now
        if self._is_endpoint and not self.settled:
            for each in filter(None, (self.move.pod, self._found)):
                self._scene.endpoints.observe(each.uid, self._snapshot.pods.get(each.uid), now)
        if self._ended is None:
            yield from self._follow(now)
        elif self._available and (pod := self._followed) and self._health.has_failed(pod, now):
            yield self._relapse(pod)
        if self._ended is not None and not self.settled:
            since_end = now - self._ended
            if self._rejections.latest:
                self._clear_rejections(now)
            if self._rejections.have_ceased(now) or since_end >= _LINGERING:
                yield from self._let_settle(since_end)

    def is_overdue(self, now: float) -> bool:
        """The time starts when the replacement can be made, which a full quota allows once the old pod is gone."""
        move = self.move
        start = started = self._started or now
        if move.placement.late or self.in_background or not self._found:
            start = min(self._gone_at or now, started + move.pod.spec.grace_period + _LINGERING)
        if self._gone_at and not self._found_at:
            # An owner doubles its pause after each refusal, so its next try may be as far off as its first.
            start += min(start - started, _LONGEST_BACK_OFF)
        start = max(start, self._found_at)
        patience = self._scene.ready_timeout + move.min_ready
        if not (move.costs_a_pod or self.landed_on or self.in_background):
            patience = min(patience, _GLANCE)
        return self._ended is None and now - start > patience

    def give_up(self, now: float) -> Iterator[Event]:
        if self.move.costs_a_pod or self.landed_on or self._migrating:
            yield from self._fail(now, f"after {self._scene.ready_timeout:g}s {self._hold_up()}")
        else:
            yield self._end(Happened.UNKNOWN, now, self._hold_up())
            yield from self._settle()

    def _fail(self, now: float, note: str) -> Iterator[Event]:
        harmless = not self.move.costs_a_pod and not self._migrating
        yield self._end(Happened.STILL_BROKEN if harmless else Happened.FAILED, now, note)
        yield from self._settle()

    def _clear_rejections(self, now: float) -> None:
        self._rejections.clear(filter(self._is_new, self._siblings()), now)

    def _fail_for_rejections(self, now: float) -> Iterator[Event]:
        """The events name the rejected pod, so that its node is among the suspects."""
        pod = cast(Pod, self._rejections.latest)
        note = f"its replacements are rejected by their kubelet, the last on {pod.node} ({pod.reason})"
        yield from (event._replace(replacement=pod) for event in self._fail(now, note))

    def _settle(self) -> Iterator[Event]:
        self.settled = True
        yield self._event(Happened.SETTLED)

    def abandon(self) -> Iterator[Event]:
        self._drop_prediction()
        if self._ended is None:
            yield Event(Happened.UNKNOWN, self.move, note="the run ended before its replacement was available")
        elif self._available and (pod := self._followed) and not (pod.ready or pod.phase == "Succeeded"):
            yield self._relapse(pod)

    @property
    def is_placed(self) -> bool:
        return self._ended is not None or bool(self.landed_on)

    @property
    def unbound_replacement(self) -> Pod | None:
        """A pending pod whose room is held already, by the prediction."""
        return self._replacement if self._prediction else None

    def _follow(self, now: float) -> Iterator[Event]:
        move = self.move
        if self._gone_at is None and self._old_is_gone:
            self._gone_at = now
        if self._found and not self._replacement:
            self._found, self.landed_on = None, None
            self._lost += 1
            self._health = Health(move.min_ready, can_undo=not move.costs_a_pod)
        if move.new and not ((new := self._replacement) and new.has_started):
            self._clear_rejections(now)
            if self._rejections.are_too_many:
                yield from self._fail_for_rejections(now)
                return
        if move.new and not self._found and self._find_replacement():
            self._found_at = self._found_at or now
            yield self._event(Happened.REPLACED)
        if new := self._replacement:
            yield from self._preemptions(new)
        if new and new.node and new.phase != ASSUMED and not self.landed_on:
            yield from self._bind(new, now)
        if self._ended is None and not self._migrating:
            yield from self._judge(now)
        if self._ended is None and self.move.min_ready and not self._is_watched and new and new.ready:
            self._is_watched = True
            yield self._event(Happened.WATCHED)

    def _bind(self, new: Pod, now: float) -> Iterator[Event]:
        self._drop_prediction()
        self._snapshot.shift_use(self.move.pod, self._loaded, -1, new)
        self._snapshot.shift_use(self.move.pod, new.node, 1, new)
        self.landed_on = self._loaded = new.node
        yield self._event(Happened.BOUND)

    def _judge(self, now: float) -> Iterator[Event]:
        new = self._replacement
        if self._needless:
            yield self._end(Happened.REMOVED, now)
        elif new and self.landed_on:
            if self._health.has_failed(new, now):
                yield from self._fail(now, f"its replacement {new.name} on {new.node} {describe(new)}")
            elif self._health.is_available(new, now):
                self._available = True
                yield self._end(Happened.AVAILABLE, now)

    def _let_settle(self, since_end: float) -> Iterator[Event]:
        lingering = _LINGERING + (self.move.pod.spec.grace_period if self.move.frees_room else 0)
        if (since_end < lingering and not self._surplus_is_gone) or (
            since_end < _RECOVERY and not self._budget_is_back
        ):
            return
        if (awaited := self.move.awaited) and not self._room_is_taken(awaited):
            if since_end < self._scene.ready_timeout:
                return
            note = f"room was made for {awaited} on {self.move.pod.node}, but it has not started"
            yield self._event(Happened.ROOM_UNUSED, note)
        yield from self._settle()

    def _relapse(self, pod: Pod) -> Event:
        self._available, self._scene.relapsed = False, True
        what = Happened.RELAPSED
        return Event(
            what, self.move, pod, f"its replacement {pod.name} on {pod.node} {describe(pod)}", self._snapshot.now
        )

    def _preemptions(self, new: Pod) -> Iterator[Event]:
        if len(self._scene.preempted) == len(self._victims):
            return
        fresh = (pod for uid, pod in self._scene.preempted.items() if uid not in self._victims)
        if self.move.placement.displaced:
            fresh = (pod for pod in fresh if not is_placeholder(self._snapshot, pod))
        if victims := [p for p in fresh if p.node in (new.nominated, new.node) and p.spec.priority < new.spec.priority]:
            self._victims.update(pod.uid for pod in victims)
            names = ", ".join(map(str, victims))
            yield self._event(Happened.PREEMPTED, f"its replacement {new.name} preempted {names} on {victims[0].node}")

    def _event(self, what: Happened, note: str | None = None) -> Event:
        return Event(what, self.move, self._replacement, note, self._snapshot.now)

    def _end(self, what: Happened, now: float, note: str | None = None) -> Event:
        self._ended = now
        self._drop_prediction()
        return self._event(what, note)

    def _siblings(self) -> list[Pod]:
        return self._snapshot.siblings(self.move.pod.owner.ref) if self.move.pod.owner else []

    def _successors(self) -> list[Pod]:
        """The pods among which its replacement will be."""
        return self._siblings()

    def _find_replacement(self) -> bool:
        self._found = next(filter(self._could_follow, self._successors()), None)
        if self._found:
            self._claimed.add(self._found.uid)
            # The prediction holds its room until the real pod has a node, but the workload has only one of the two.
            if predicted := self._prediction:
                self._snapshot.put(replace(predicted, owner=None))
        return bool(self._found)

    def _could_follow(self, pod: Pod) -> bool:
        return pod.uid not in self._claimed and _is_viable(pod) and self._is_new(pod)

    def _is_new(self, pod: Pod) -> bool:
        """Whether its owner may have made this sibling in the old pod's place."""
        if pod.uid in self._known:
            return False
        if pod.owner_kind == "DaemonSet":
            return bool(pod.node == self.move.pod.node)
        return pod.owner_kind != "StatefulSet" or pod.name == self.move.pod.name

    @property
    def _prediction(self) -> Pod | None:
        return self._snapshot.pods.get(self.move.new.uid) if self.move.new else None

    def _drop_prediction(self) -> None:
        if predicted := self._prediction:
            self._snapshot.drop(predicted)

    @property
    def _replacement(self) -> Pod | None:
        pod = self._snapshot.pods.get(self._found.uid) if self._found else None
        return pod if pod and _is_viable(pod) else None

    @property
    def _followed(self) -> Pod | None:
        """The replacement, even if it has failed. One that somebody removes is no longer ours to answer for."""
        pod = self._snapshot.pods.get(self._found.uid) if self._found else None
        return pod if pod and not pod.terminating else None

    @property
    def _old_is_gone(self) -> bool:
        old = self._snapshot.pods.get(self.move.pod.uid)
        return old is None or (old.finished and not self.move.pod.finished)

    @property
    def _surplus_is_gone(self) -> bool:
        return self._old_is_gone

    @property
    def _migrating(self) -> bool:
        return self.in_background and not self._old_is_gone

    @property
    def _needless(self) -> bool:
        """No replacement is coming: none was expected, or the workload has since been scaled down or deleted."""
        pod, snapshot = self.move.pod, self._snapshot
        if not self.move.new:
            return True
        if self._replacement or not pod.owner or pod.owner.ref.kind not in snapshot.kinds:
            return False
        controller = snapshot.controller_of(pod)
        if not controller or controller.deleting:
            return True
        gone = {pod.uid, *self._scene.dismissed}
        left = [p for p in self._siblings() if p.active and p.phase != ASSUMED and p.uid not in gone]
        return controller.replicas is not None and len(left) >= controller.replicas

    @property
    def _budget_is_back(self) -> bool:
        before = self.move.budget
        budget = self._snapshot.budgets.get(before.key) if before and self._replacement else None
        return not (before and budget) or budget.allowed >= before.allowed

    def _room_is_taken(self, awaited: Pod) -> bool:
        """The pending pod, or one like it, must start where room was made for it."""
        pod, node = self._snapshot.pods.get(awaited.uid), self._snapshot.nodes[self.move.pod.node]
        if pod and not pod.node:
            return not node.leaving.get("pods") and not self._scene.scheduler.feasible(awaited) & node.bit
        return not pod or pod.phase in ("Running", "Succeeded")

    def _hold_up(self) -> str:
        new = self._replacement
        if self._migrating:
            return "its eviction is still running in the background"
        if not new and self._lost:
            return "each of its replacements has failed or been deleted"
        if not new:
            return (
                "no replacement was created; its owner's Events tell whether a quota or an admission webhook refuses it"
            )
        if not self.landed_on:
            return f"its replacement {new.name} has not been scheduled"
        return f"its replacement {new.name} on {new.node} {describe(new)}"


def _is_viable(pod: Pod) -> bool:
    return not pod.terminating and pod.phase != "Failed"
