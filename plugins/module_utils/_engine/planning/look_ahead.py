"""Keeps a run from landing a pod where the next run would take it away again.

Moves are chosen one at a time, so a later one can spoil an earlier one's place: it frees a better node, or shifts a
mean. Since no pod moves twice in a run, that has to be seen beforehand. So the run is simulated together with the one
after it, and each landing that the second would undo is put off until all else is done.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .admission import Admission
from .history import Hints
from .loop import Loop
from .moves import Move
from .plan import Plan
from .planner import Planner
from .simulated import SimulatedExecutor

_SIMULATIONS = 12
# On a larger cluster, simulations would cost more than the rare second move that they save.
_MOST_PODS = 10_000
# No further simulation starts once this many moves have been simulated.
_MOST_MOVES = 600


def simulate(planner: Planner, interrupt: Callable[[], None] = lambda: None) -> Plan:
    """A whole run in the snapshot, which is left as the run would leave the cluster.

    As a rule the look-ahead has nothing to correct. Its first simulation is then the run, which is not planned again.
    """
    if _looks_ahead(planner):
        with planner.snapshot.transaction() as keep:
            first, second = _two_runs(planner, Hints(), interrupt)
            if not _regrets(first.plan, second):
                keep()
                planner.adopt(first)
                return planner.plan
        _find_hints(planner, first.plan, second, interrupt)
    return _run(planner, interrupt)


def look_ahead(planner: Planner, interrupt: Callable[[], None] = lambda: None) -> None:
    """Give the planner its hints. `interrupt` is called often, and raises Halt once the job is cancelled."""
    if _looks_ahead(planner):
        _find_hints(planner, *_try_out(planner, Hints(), interrupt), interrupt)


def draft(planner: Planner, interrupt: Callable[[], None]) -> Plan:
    """The run as it would go if admission had nothing to say. The snapshot is left as it was."""
    with planner.snapshot.transaction():
        return _run(planner.fresh(admission=Admission(planner.snapshot)), interrupt)


def _looks_ahead(planner: Planner) -> bool:
    return len(planner.snapshot.pods) <= _MOST_PODS


def _find_hints(planner: Planner, first: Plan, second: Plan, interrupt: Callable[[], None]) -> None:
    """`first` and `second` are the two runs as they go without hints."""
    nodes = planner.snapshot.nodes
    hints, fewest, simulated = Hints(), None, 0
    for attempt in range(_SIMULATIONS):
        if attempt:
            first, second = _try_out(planner, hints, interrupt)
        if fewest is None or len(second.moves) < fewest:
            # A real run follows the simulation that worked, and does not leave ties between nodes to chance.
            landings = {m.pod.uid: nodes[m.placement.node].bit for m in first.moves if m.placement.node}
            planner.state.apply(replace(hints, prefer=landings if attempt else {}))
            fewest = len(second.moves)
        regrets = _regrets(first, second)
        simulated += len(first.moves) + len(second.moves)
        if not regrets or (attempt and simulated > _MOST_MOVES):
            break
        hints = Hints(dict(hints.avoid), dict(hints.prefer))
        for move, again in regrets:
            # If a replica only takes its sibling's place, the node is put off for them all.
            key = move.pod.owner if attempt % 3 == 2 else move.pod.uid
            hints.avoid[key] = hints.avoid.get(key, 0) | nodes[move.placement.node].bit
            hints.prefer[move.pod.uid] = nodes[again.placement.node].bit


def _regrets(first: Plan, second: Plan) -> list[tuple[Move, Move]]:
    """Each move of the first run whose replacement the second run moves, with that second move."""
    earlier = {move.new.uid: move for move in first.moves if move.new}
    return [(earlier[move.pod.uid], move) for move in second.moves if move.pod.uid in earlier]


def _try_out(real: Planner, hints: Hints, interrupt: Callable[[], None]) -> tuple[Plan, Plan]:
    with real.snapshot.transaction():
        first, second = _two_runs(real, hints, interrupt)
    interrupt()
    return first.plan, second


def _two_runs(real: Planner, hints: Hints, interrupt: Callable[[], None]) -> tuple[Planner, Plan]:
    """The first run's planner and the second run's plan. The snapshot is left as the first run leaves it."""
    first = real.fresh()
    first.state.apply(hints)
    plan = _run(first, interrupt)
    done = plan.stopped or not (plan.moves and plan.unresolved)
    with real.snapshot.transaction():
        second = Plan() if done else _run(real.fresh(), interrupt)
    return first, second


def _run(planner: Planner, interrupt: Callable[[], None]) -> Plan:
    return Loop(planner, SimulatedExecutor(planner.snapshot, planner.scheduler, interrupt)).run()
