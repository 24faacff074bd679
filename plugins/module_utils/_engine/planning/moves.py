"""The values in which the planner and an executor meet: Commands go one way, and Events come back."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from ..cluster.budget import Budget
from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import Pod, Ref
from ..rules.reasons import Refusal

if TYPE_CHECKING:
    from .method import Method

# What a move means where a plan names no method.
DEFAULT_METHOD = "evict"


class Turn(IntEnum):
    """The stages of a drain. Each begins when nothing is left to do in those before it."""

    FIRST = 0  # pods that move elsewhere
    WAITS = 1  # pods that end by themselves
    LAST = 2  # pods that go down, and those that had to outlast the others


class Placement(NamedTuple):
    """Where a replacement is expected to land, and what that takes."""

    node: str | None = None  # the prediction
    useful: NodeSet = ANY  # wherever it would mend the problem and make none
    steered: NodeSet = 0  # the nodes that have our taint while it is scheduled
    # The replacement is scheduled only when the old pod is gone, so later moves may overtake it.
    late: bool = False
    sampled: bool = False  # the scheduler scores only a sample of the feasible nodes
    chance: float = 1.0  # of a useful landing
    displaced: tuple[Pod, ...] = ()  # the placeholders that the scheduler will preempt for it
    opening: NodeSet = 0  # the steered nodes that are full, in case a terminating pod makes room in time


class Pace(NamedTuple):
    """A rate limit: evictions under one key are `interval` seconds apart, after the first `burst`."""

    key: Hashable
    interval: float
    burst: int


@dataclass(frozen=True, slots=True, eq=False)
class Move:
    """The intention to take one pod off its node."""

    pod: Pod
    new: Pod | None  # its replacement as we predict it, or None where there will be none
    method: Method
    workload: Ref
    strategy: str
    reason: str
    placement: Placement
    downtime: bool
    costs_a_pod: bool  # False where the pod has finished or has been broken for minutes
    min_ready: float  # the seconds for which the replacement must be Ready to count as available
    budget: Budget | None
    tallies: tuple[Hashable, ...]  # the limits that it counts toward
    paces: tuple[Pace, ...]
    awaited: Pod | None  # the pending pod that should start once this one has left
    wave: int  # one more than the highest wave that had a finished move when this one started
    frees_room: bool = False  # a later move of its chain needs the old pod to be gone
    stays: bool = False  # the pod is left on its node
    waits_for: str | None = None  # what is known beforehand to take its time


class Command(NamedTuple):
    """Moves that belong together, in their order. No other move starts until the last of them has."""

    moves: tuple[Move, ...]


class Wait(Enum):
    """What the planner gives out in place of a Command when it needs time to pass."""

    FOR_A_SLOT = auto()  # until any move in flight gives something back, or time alone changes something
    FOR_ALL = auto()  # until every move has settled
    FOR_THE_CLUSTER = auto()  # for a moment, in which others may mend what keeps a pod


class Happened(Enum):
    """The steps of a move's life."""

    # It never started.
    REFUSED = auto()  # the cluster would not evict the pod
    VANISHED = auto()  # somebody else removed the pod first
    # It is in flight.
    STARTED = auto()  # its method has taken the first step, such as the eviction
    WAITING = auto()  # the pod may not go yet
    RETRIED = auto()  # a surge's replacement was bound to a useless node, and was sent back to the scheduler
    DELEGATED = auto()  # an operator has taken the eviction over, and finishes it in the background
    REPLACED = auto()  # its replacement exists
    BOUND = auto()  # its replacement has a node
    WATCHED = auto()  # its replacement is Ready, and has yet to stay so for long enough
    # It is over.
    AVAILABLE = auto()
    REMOVED = auto()  # no replacement was due
    STOPPED = auto()  # it is down until its node is back, or will be
    CALLED_OFF = auto()  # the pod was never let go
    FAILED = auto()  # its replacement did not start in time
    ROLLED_BACK = auto()  # a surge has failed, and the old pod stays
    STILL_BROKEN = auto()  # the pod had not been working, and neither does its replacement
    UNKNOWN = auto()  # the run could not see how it ended
    IN_DOUBT = auto()  # the API server never said whether it evicted the pod
    # At any time afterwards.
    RELAPSED = auto()  # its replacement was available, and has failed since
    PREEMPTED = auto()  # the scheduler made room for its replacement by removing another pod
    SETTLED = auto()  # the old pod is gone, and its budget has recovered
    ROOM_UNUSED = auto()  # the pending pod that it made room for did not start


# The steps with which a move is over.
ENDINGS = (
    Happened.AVAILABLE,
    Happened.REMOVED,
    Happened.STOPPED,
    Happened.CALLED_OFF,
    Happened.FAILED,
    Happened.ROLLED_BACK,
    Happened.STILL_BROKEN,
    Happened.UNKNOWN,
)


class Event(NamedTuple):
    """One thing that happened to a move."""

    what: Happened
    move: Move
    replacement: Pod | None = None
    note: str | None = None
    time: float | None = None  # of day, where it was seen in a live cluster
    refusal: Refusal | None = None  # for a move that is called off
