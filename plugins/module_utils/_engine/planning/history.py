"""What a run has done and learnt so far, as far as it bears on its next move."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import Pod, Ref
from ..rules.reasons import Reason, Refusal
from .holds import Hold, Holds
from .moves import Move, Turn


@dataclass(frozen=True, slots=True)
class Hints:
    """What the look-ahead has found out about where pods should and should not land."""

    # By a pod's uid or its owner: the nodes that it may have only when nothing else is left to do.
    avoid: dict[Hashable, NodeSet] = field(default_factory=dict)
    # By a pod's uid: where it did well.
    prefer: dict[str, NodeSet] = field(default_factory=dict)

    def avoided(self, pod: Pod) -> NodeSet:
        return self.avoid.get(pod.uid, 0) | self.avoid.get(pod.owner, 0) if self.avoid else 0

    def preferred(self, pod: Pod) -> NodeSet:
        return self.prefer.get(pod.uid, ANY)


@dataclass(slots=True)
class History:
    """The pods and workloads that this run must not touch again."""

    hints: Hints = field(default_factory=Hints)
    turn: Turn = Turn.FIRST
    evicted: set[str] = field(default_factory=set)  # uids
    arrived: set[str] = field(default_factory=set)  # the uids of their replacements
    shelved: dict[Ref, Refusal] = field(default_factory=dict)  # workloads to leave alone from now on
    holds: Holds = field(default_factory=Holds)
    unfinished: dict[Move, Hold] = field(default_factory=dict)  # the evictions whose end we have not seen
    # The uids of the replacements that the next run is to look at, the oldest first, with their restarts so far.
    moved: dict[str, int] = field(default_factory=dict)

    def objection(self, pod: Pod, workload: Ref) -> Refusal | None:
        if pod.terminating or pod.uid in self.evicted:
            return Refusal(Reason.ALREADY_MOVING, "it is terminating")
        if pod.uid in self.arrived:
            return Refusal(Reason.MOVED_ONCE, "it took the place of an evicted pod, and no pod moves twice in a run")
        return self.shelved.get(workload)
