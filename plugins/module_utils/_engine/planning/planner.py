"""Works through the strategies' problems, wave by wave, until a whole round finds nothing to do.

Check mode and a real run differ only in the World that they give it.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..policy.model import Policy
from ..scheduler.model import Scheduler
from ..scheduler.profile import DEFAULT_PROFILES, Profiles
from ..strategies.base import Problem, Rank, Remedy
from ..strategies.high_node_utilization import HighNodeUtilization
from .admission import Admission
from .foresight import Hints, foresee
from .guards import Guards
from .history import History
from .limits import Limits
from .mandate import Mandate
from .plan import Halt, Kept, Move, Plan, Unresolved, Wave
from .refusal import DAEMON, LIMIT, OUT_OF_SCOPE, STATIC, WAIT, Refusal
from .rehearsal import Rehearsal
from .world import DryRun, World

_CHANGED = Refusal("cluster changed", "the cluster changed while its move was being prepared")
# How often a move is prepared and admitted again before it is put off.
_ATTEMPTS = 4
# A pod that stays for one of these reasons is where it is meant to be, so its problem does not count as unresolved.
_BY_DESIGN = (OUT_OF_SCOPE, STATIC, DAEMON)


class Planner:
    def __init__(
        self, snapshot: Snapshot, policy: Policy, guards: Guards, profiles: Profiles = DEFAULT_PROFILES
    ) -> None:
        self.snapshot = snapshot
        self.scheduler = Scheduler(snapshot, profiles)
        self._settings = (policy, guards, profiles)
        self.plan = Plan()
        self.history = History()
        mandates = [
            Mandate(strategy, profile, policy, guards, snapshot, self.scheduler, self.history)
            for profile in policy.profiles
            for strategy in profile.strategies
        ]
        # Nodes are emptied last, when no other strategy has a use for them.
        self.mandates = sorted(
            mandates, key=lambda m: (m.strategy.balances, isinstance(m.strategy, HighNodeUtilization))
        )
        self._limits = Limits(snapshot, policy, guards)
        self.admission = Admission(snapshot, self.scheduler, self.mandates, guards, self._limits, self.history)
        self._world: World
        self._refused: list[Kept] = []  # in this round

    def run(self, world: World | None = None) -> Plan:
        self.history.hints = foresee(self.snapshot, self._rehearse_two_runs)
        return self._run(world or DryRun(self.snapshot, self.scheduler))

    def _rehearse_two_runs(self, hints: Hints) -> tuple[Plan, Plan]:
        world = DryRun(self.snapshot, self.scheduler)
        try:
            first = self._understudy(hints)._run(world)
            done = first.stopped or not (first.moves and first.unresolved)
            return first, Plan() if done else self._understudy(Hints())._run(world)
        finally:
            world.undo()

    def _understudy(self, hints: Hints) -> Planner:
        planner = Planner(self.snapshot, *self._settings)
        planner.history.hints = hints
        planner.admission.lander.no_steering = self.admission.lander.no_steering
        return planner

    def _run(self, world: World) -> Plan:
        self._world = world
        try:
            try:
                self._check_health()
                while self._round() or self._stop_putting_off():
                    pass
            except Halt as halt:
                self.plan.stop(halt.stopped, str(halt))
                if halt.stopped != "error":
                    self._end_wave()
                raise
        except Halt as halt:
            self.plan.stop(halt.stopped, str(halt))
            self._list_the_rest()
        limit = next((kept.refusal for kept in self._refused if kept.refusal.reason == LIMIT), None)
        if limit and not self.plan.stopped:
            self.plan.stop("limit", limit.detail)
        return self.plan

    def _round(self) -> bool:
        """Whether it moved anything. The round that moves nothing is what the next run would find."""
        before = len(self.history.evicted)
        self.plan.unresolved, self._refused = [], []
        self._world.refresh()
        self.admission.survey()
        surveyed = before
        for mandate in self.mandates:
            if surveyed != len(self.history.evicted):
                surveyed = len(self.history.evicted)
                mandate.strategy.survey()
            problems = deque(mandate.strategy.problems())
            if not problems:
                self.plan.idle[mandate.strategy.name] = mandate.strategy.idle()
            self._work_through(mandate, problems)
        self._end_wave()
        return len(self.history.evicted) > before

    def _stop_putting_off(self) -> bool:
        hints = self.history.hints
        self.history.hints = Hints(prefer=hints.prefer)
        return bool(hints.avoid)

    def _work_through(self, mandate: Mandate, problems: deque[Problem]) -> None:
        waiting: list[Problem] = []
        tried: dict[Problem, dict[str, Refusal]] = {}
        while problems:
            problem = problems.popleft()
            if self._mend(mandate, problem, tried.setdefault(problem, {})):
                waiting.append(problem)
            if waiting and (not problems or self._limits.room_in(self.history.wave) <= 0):
                self._end_wave()
                problems.extendleft(reversed(waiting))
                waiting = []

    def _mend(self, mandate: Mandate, problem: Problem, refusals: dict[str, Refusal]) -> bool:
        """Move pods until the problem is gone or nothing helps. True if it is to go on in a later wave."""
        while description := problem.describe():
            if obstacle := problem.obstacle():
                self._give_up(mandate, problem, description, obstacle)
                break
            if self.history.wave.moves and self._limits.room_in(self.history.wave) <= 0:
                return True
            result = self._try_remedies(mandate, problem, refusals)
            if result is WAIT:
                return True
            if not result:
                own = refusals.get(problem.pod.uid) if problem.pod else None
                if not (own and own.reason in _BY_DESIGN):
                    self._give_up(mandate, problem, description, _summarize(refusals.values()) or problem.dead_end())
                break
        return False

    def _try_remedies(self, mandate: Mandate, problem: Problem, refusals: dict[str, Refusal]) -> Refusal | bool:
        """Carry out the best remedy that can be admitted. WAIT, or whether there was one."""
        waits: Rank | None = None
        for remedy in problem.remedies():
            if waits is not None and remedy.rank != waits:
                break
            if problem.whole:
                verdict = self._carry_out_whole(mandate, problem, remedy)
            elif remedy.pods[0].uid in refusals:
                continue
            else:
                verdict = self._carry_out(mandate, problem, remedy, remedy.pods[0])
            if verdict is None:
                return True
            if verdict.refusal.wait:
                waits = remedy.rank
            else:
                refusals[verdict.pod.uid] = verdict.refusal
                self._keep(verdict)
        return False if waits is None else WAIT

    def _carry_out_whole(self, mandate: Mandate, problem: Problem, remedy: Remedy) -> Kept | None:
        if problem.awaited():
            self._end_wave()
        if verdict := self._rehearse(mandate, problem, remedy):
            return verdict
        problem.begun(remedy)
        for pod in remedy.pods:
            verdict = self._carry_out(mandate, problem, remedy, pod)
            if verdict and verdict.refusal.wait:
                self._end_wave()
                verdict = self._carry_out(mandate, problem, remedy, pod)
            if verdict:
                return verdict
        if problem.awaited():
            self._end_wave()
        return None

    def _rehearse(self, mandate: Mandate, problem: Problem, remedy: Remedy) -> Kept | None:
        """Play the whole remedy through, in as many waves as it takes, and then take it back."""
        rehearsal, wave, moves = Rehearsal(self.snapshot, self.scheduler), self.history.wave.copy(), []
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
            return Kept(remedy.pods[0], mandate.strategy.name, futile) if problem.describe() else None
        finally:
            rehearsal.undo()
            for move in moves:
                self._limits.count(move, -1)

    def _consider(self, mandate: Mandate, problem: Problem, remedy: Remedy, pod: Pod, wave: Wave) -> Move | Refusal:
        current = self.snapshot.pods.get(pod.uid)
        return self.admission.consider(mandate, problem, remedy, current, wave) if current else _CHANGED

    def _carry_out(self, mandate: Mandate, problem: Problem, remedy: Remedy, pod: Pod) -> Kept | None:
        wave, name = self.history.wave, mandate.strategy.name

        def admit() -> Move | Refusal:
            self._check_health()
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
        move.wave = self.plan.waves + 1
        if refusal := self._world.evict(move, still_holds):
            return Kept(pod, name, refusal)
        self._record(move)
        self._world.follow(move, wave)
        return None

    def _record(self, move: Move) -> None:
        self.plan.moves.append(move)
        self.plan.kept.pop(move.pod.uid, None)
        self.history.evicted.add(move.pod.uid)
        if move.new:
            self.history.arrived.add(move.new.uid)
        self.history.wave.add(move, self._destination(move))
        self._limits.count(move)

    def _destination(self, move: Move) -> int:
        return self.snapshot.nodes[move.landing.node].bit if move.landing.node else 0

    def _end_wave(self) -> None:
        wave, self.history.wave = self.history.wave, Wave()
        if wave.moves or wave.steered:
            self.plan.waves += bool(wave.moves)
            self._world.finish(wave)

    def _check_health(self) -> None:
        nodes = self.snapshot.nodes
        down = self.scheduler.filters.remember(
            "not ready", lambda: nodes.where(lambda node: not node.ready)
        ).bit_count()
        if down > 1 and down * 10 > len(nodes):
            raise Halt("unhealthy", f"{down} of the {len(nodes)} nodes are not Ready")

    def _keep(self, kept: Kept) -> None:
        self._refused.append(kept)
        if kept.pod.uid not in self.history.arrived:
            self.plan.kept[kept.pod.uid] = kept

    def _give_up(self, mandate: Mandate, problem: Problem, description: str, reason: str) -> None:
        node = problem.node.name if problem.node else None
        self.plan.unresolved.append(Unresolved(mandate.strategy.name, description, reason, node, problem.pod))

    def _list_the_rest(self) -> None:
        self.plan.unresolved = []
        self.admission.survey()
        for mandate in self.mandates:
            for problem in mandate.strategy.problems():
                objection = mandate.objection(problem.pod) if problem.pod and problem.pod.node else None
                if (description := problem.describe()) and not (objection and objection.reason in _BY_DESIGN):
                    self._give_up(
                        mandate, problem, description, problem.obstacle() or f"the run stopped: {self.plan.why_stopped}"
                    )


def _summarize(refusals: Iterable[Refusal]) -> str:
    """The commonest reasons, each with one example."""
    examples = list(refusals)
    counts = Counter(refusal.reason for refusal in examples)
    details = {refusal.reason: refusal.detail for refusal in reversed(examples)}
    return "; ".join(
        f"{count} pod{'s stay' if count > 1 else ' stays'} ({reason}: {details[reason]})"
        for reason, count in counts.most_common(3)
    )
