"""Works through the strategies' problems, wave by wave, until a whole round finds nothing to do.

Check mode and a real run differ only in the World that they give it.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from ..cluster.snapshot import Snapshot
from ..policy.model import Policy
from ..scheduler.model import Scheduler
from ..scheduler.profile import DEFAULT_PROFILES, Profiles
from ..strategies.base import Problem, Rank
from ..strategies.high_node_utilization import HighNodeUtilization
from .admission import Admission
from .foresight import Hints, foresee
from .guards import Guards
from .history import History
from .limits import Limits
from .mandate import Mandate
from .mover import Mover
from .plan import Halt, Kept, Plan, Unresolved
from .refusal import DAEMON, LIMIT, OUT_OF_SCOPE, STATIC, WAIT, Refusal
from .world import DryRun, World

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
        self._mover: Mover
        self._scope = guards.scope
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
        self._mover = Mover(self.snapshot, self.scheduler, self.admission, self._limits, self.history, self.plan, world)
        try:
            try:
                self._mover.check_health()
                while self._round(world) or self._stop_putting_off():
                    pass
            except Halt as halt:
                self.plan.stop(halt.stopped, str(halt))
                if halt.stopped != "error":
                    self._mover.end_wave()
                raise
        except Halt as halt:
            self.plan.stop(halt.stopped, str(halt))
            self._list_the_rest()
        limit = next((kept.refusal for kept in self._refused if kept.refusal.reason == LIMIT), None)
        if limit and not self.plan.stopped:
            self.plan.stop("limit", limit.detail)
        return self.plan

    def _round(self, world: World) -> bool:
        """Whether it moved anything. The round that moves nothing is what the next run would find."""
        before = len(self.history.evicted)
        self.plan.unresolved, self._refused = [], []
        world.refresh()
        self.admission.survey()
        surveyed = before
        for mandate in self.mandates:
            if surveyed != len(self.history.evicted):
                surveyed = len(self.history.evicted)
                mandate.strategy.survey()
            problems = deque(self._problems(mandate))
            if not problems:
                self.plan.idle[mandate.strategy.name] = mandate.strategy.idle()
            self._work_through(mandate, problems)
        self._mover.end_wave()
        return len(self.history.evicted) > before

    def _problems(self, mandate: Mandate) -> Iterator[Problem]:
        return (p for p in mandate.strategy.problems() if not p.namespace or self._scope.has_namespace(p.namespace))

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
                self._mover.end_wave()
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
                verdict = self._mover.carry_out_whole(mandate, problem, remedy)
            elif remedy.pods[0].uid in refusals:
                continue
            elif mandate.disruption.is_busy(remedy.pods[0], self.history.wave):
                waits = remedy.rank
                continue
            else:
                verdict = self._mover.carry_out(mandate, problem, remedy, remedy.pods[0])
            if verdict is None:
                return True
            if verdict.refusal.wait and (self.history.wave.moves or self.history.wave.steered):
                waits = remedy.rank
            else:
                refusals[verdict.pod.uid] = verdict.refusal
                self._keep(verdict)
        return False if waits is None else WAIT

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
            for problem in self._problems(mandate):
                objection = mandate.objection(problem.pod) if problem.pod and problem.pod.node else None
                if (description := problem.describe()) and not (objection and objection.reason in _BY_DESIGN):
                    self._give_up(
                        mandate, problem, description, problem.obstacle() or f"the run stopped: {self.plan.why_stopped}"
                    )


def _summarize(refusals: Iterable[Refusal]) -> str:
    """The commonest reasons, each with one example."""
    examples = list(refusals)
    counts = Counter(refusal.reason for refusal in examples)
    if len(examples) == 1:
        return f"{examples[0].reason}: {examples[0].detail}"
    details = {refusal.reason: refusal.detail for refusal in reversed(examples)}
    return "; ".join(
        f"{count} pod{'s stay' if count > 1 else ' stays'} ({reason}: {details[reason]})"
        for reason, count in counts.most_common(3)
    )
