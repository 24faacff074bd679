"""Takes one remedy through admission and into the World, and keeps the books on it."""

from __future__ import annotations

from dataclasses import dataclass

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..scheduler.model import Scheduler
from ..strategies.base import Problem, Remedy
from .admission import Admission
from .history import History
from .limits import Limits
from .mandate import Mandate
from .plan import Halt, Kept, Move, Plan, Wave
from .refusal import LIMIT, Refusal
from .rehearsal import Rehearsal
from .world import World

_CHANGED = Refusal("cluster changed", "the cluster changed while its move was being prepared")
# How often a move is prepared and admitted again before it is put off.
_ATTEMPTS = 4


@dataclass(slots=True)
class Mover:
    """Carrying out gives None, or the pod that has to stay."""

    _snapshot: Snapshot
    _scheduler: Scheduler
    _admission: Admission
    _limits: Limits
    _history: History
    _plan: Plan
    _world: World

    def carry_out_whole(self, mandate: Mandate, problem: Problem, remedy: Remedy) -> Kept | None:
        if problem.awaited():
            self.end_wave()
        if verdict := self._rehearse(mandate, problem, remedy):
            return verdict
        problem.begun(remedy)
        for pod in remedy.pods:
            verdict = self.carry_out(mandate, problem, remedy, pod)
            if verdict and verdict.refusal.wait:
                self.end_wave()
                verdict = self.carry_out(mandate, problem, remedy, pod)
            if verdict:
                return verdict
        if problem.awaited():
            self.end_wave()
        return None

    def _rehearse(self, mandate: Mandate, problem: Problem, remedy: Remedy) -> Kept | None:
        """Play the whole remedy through, in as many waves as it takes, and then take it back."""
        rehearsal, wave, moves = Rehearsal(self._snapshot, self._scheduler), self._history.wave.copy(), []
        try:
            for pod in remedy.pods:
                move = self._consider(mandate, problem, remedy, pod, wave)
                if isinstance(move, Refusal) and move.wait:
                    rehearsal.finish(wave)
                    wave = Wave()
                    move = self._consider(mandate, problem, remedy, pod, wave)
                if isinstance(move, Refusal):
                    return Kept(pod, mandate.strategy.name, move._replace(wait=False))
                moves.append(move)
                self._limits.count(move)
                wave.add(move, self._destination(move))
                rehearsal.start(move)
            rehearsal.finish(wave)
            futile = Refusal("would not help", "the problem would remain even with these pods gone")
            return None if problem.achieved() else Kept(remedy.pods[0], mandate.strategy.name, futile)
        finally:
            rehearsal.undo()
            for move in moves:
                self._limits.count(move, -1)

    def _consider(self, mandate: Mandate, problem: Problem, remedy: Remedy, pod: Pod, wave: Wave) -> Move | Refusal:
        current = self._snapshot.pods.get(pod.uid)
        return self._admission.consider(mandate, problem, remedy, current, wave) if current else _CHANGED

    def carry_out(self, mandate: Mandate, problem: Problem, remedy: Remedy, pod: Pod) -> Kept | None:
        wave, name = self._history.wave, mandate.strategy.name

        def admit() -> Move | Refusal:
            self.check_health()
            move = self._consider(mandate, problem, remedy, pod, wave)
            return move if isinstance(move, Refusal) or move.reason else _CHANGED

        def still_holds() -> bool:
            again = admit()
            return isinstance(again, Move) and not again.landing.steered & ~wave.steered

        move = admit()
        for _ in range(_ATTEMPTS):
            if isinstance(move, Refusal) or not self._world.prepare(move):
                break
            move = admit()
            if isinstance(move, Move) and not move.landing.steered & ~wave.steered:
                break
        else:
            move = _CHANGED
        if isinstance(move, Refusal):
            if move.reason == LIMIT and self._limits.exhausted:
                raise Halt("limit", move.detail)
            return Kept(pod, name, move)
        move.wave = self._plan.waves + 1
        if refusal := self._world.evict(move, still_holds):
            return Kept(pod, name, refusal)
        self._record(move)
        self._world.follow(move, wave)
        return None

    def _record(self, move: Move) -> None:
        self._plan.moves.append(move)
        self._plan.kept.pop(move.pod.uid, None)
        self._history.evicted.add(move.pod.uid)
        if move.new:
            self._history.arrived.add(move.new.uid)
        self._history.wave.add(move, self._destination(move))
        self._limits.count(move)

    def _destination(self, move: Move) -> int:
        return self._snapshot.nodes[move.landing.node].bit if move.landing.node else 0

    def end_wave(self) -> None:
        wave, self._history.wave = self._history.wave, Wave()
        if wave.moves or wave.steered:
            self._plan.waves += bool(wave.moves)
            self._world.finish(wave)

    def check_health(self) -> None:
        nodes = self._snapshot.nodes
        down = self._scheduler.filters.remember(
            "not ready", lambda: nodes.where(lambda node: not node.ready)
        ).bit_count()
        if down > 1 and down * 10 > len(nodes):
            raise Halt("unhealthy", f"{down} of the {len(nodes)} nodes are not Ready")
