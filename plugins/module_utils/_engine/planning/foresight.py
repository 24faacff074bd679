"""Keeps a run from landing a pod where the next run would take it away again.

Moves are chosen one at a time, so a later one can spoil an earlier one's place: it frees a better node, or shifts a
mean. Since no pod moves twice in a run, that has to be seen beforehand. So the run is rehearsed together with the one
after it, and each landing that the second would undo is put off until all else is done.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from .plan import Plan

_REHEARSALS = 12
# On a larger cluster, rehearsals would cost more than the rare second move that they save.
_MOST_PODS = 10_000


@dataclass(frozen=True, slots=True)
class Hints:
    # By a pod's uid or its owner: the nodes that it may have only when nothing else is left to do.
    avoid: dict[Hashable, NodeSet] = field(default_factory=dict)
    # By a pod's uid: where it did well in rehearsal.
    prefer: dict[str, NodeSet] = field(default_factory=dict)

    def avoided(self, pod: Pod) -> NodeSet:
        return self.avoid.get(pod.uid, 0) | self.avoid.get(pod.owner, 0) if self.avoid else 0

    def preferred(self, pod: Pod) -> NodeSet:
        return self.prefer.get(pod.uid, ANY)


def foresee(snapshot: Snapshot, rehearse: Callable[[Hints], tuple[Plan, Plan]]) -> Hints:
    """`rehearse` gives the plans of two runs in a row, and leaves the snapshot as it was."""
    hints = best = Hints()
    fewest = None
    for attempt in range(_REHEARSALS if len(snapshot.pods) <= _MOST_PODS else 0):
        first, second = rehearse(hints)
        if fewest is None or len(second.moves) < fewest:
            # A real run follows the rehearsal that worked, and does not leave ties between nodes to chance.
            landings = {m.pod.uid: snapshot.nodes[m.landing.node].bit for m in first.moves if m.landing.node}
            best, fewest = replace(hints, prefer=landings if attempt else {}), len(second.moves)
        earlier = {move.new.uid: move for move in first.moves if move.new}
        regrets = [(earlier[move.pod.uid], move) for move in second.moves if move.pod.uid in earlier]
        if not regrets:
            break
        hints = Hints(dict(hints.avoid), dict(hints.prefer))
        for move, again in regrets:
            # If a replica only takes its sibling's place, the node is put off for them all.
            key = move.pod.owner if attempt % 3 == 2 else move.pod.uid
            hints.avoid[key] = hints.avoid.get(key, 0) | snapshot.nodes[move.landing.node].bit
            hints.prefer[move.pod.uid] = snapshot.nodes[again.landing.node].bit
    return best
