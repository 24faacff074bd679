"""Works through the strategies' problems, round after round, until a whole round finds nothing to do."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Generator, Iterable, Iterator
from functools import partial

from ..cluster.node import Node
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..policy.model import Policy
from ..rules.reasons import WAIT, Reason, Refusal
from ..scheduler.model import Scheduler
from ..scheduler.profile import DEFAULT_PROFILES, Profiles
from ..strategies.base import Problem, Rank, Remedy
from ..strategies.high_node_utilization import HighNodeUtilization
from .admission import Admission
from .bound_strategy import BoundStrategy
from .guards import Guards
from .history import Hints
from .limits import Limits
from .method import Method
from .moves import Command, Move, Turn, Wait
from .plan import Halt, Kept, Unresolved
from .play_through import play_through
from .room_maker import find_chain, lacks_room
from .state import Idle, RoundBegan, RunState, Simulated, SteeringOff
from .validator import MoveValidator, Proposal

Step = Command | Wait

# A pod that stays for one of these reasons is where it is meant to be, so its problem does not count as unresolved.
_BY_DESIGN = (Reason.OUT_OF_SCOPE, Reason.STATIC_POD, Reason.DAEMONSET_POD)
# Once so many equal remedies wait for a move, the others most likely wait for it too. There may be thousands.
# A wait for time alone does not count, since it says nothing of other workloads and may outlast the run.
_MOST_WAITING = 12
_NOT_ITS_TURN = Refusal(Reason.RUN_WOULD_STOP, "its turn comes after that of pods which have not left")


class Planner:
    """Gives out one Command at a time, each planned on the snapshot and the ledger as they are at that moment."""

    def __init__(
        self,
        snapshot: Snapshot,
        policy: Policy,
        guards: Guards,
        methods: Collection[type[Method]],
        profiles: Profiles = DEFAULT_PROFILES,
        state: RunState | None = None,
        admission: Admission | None = None,
    ) -> None:
        self.snapshot, self.policy, self.guards, self.profiles = snapshot, policy, guards, profiles
        self.admission = admission or Admission(snapshot)
        self.scheduler = Scheduler(snapshot, profiles)
        self.state = state = state or RunState.of(snapshot)
        self.plan, self.history, self.ledger = state.plan, state.history, state.ledger
        self._methods = methods
        if not guards.steer:
            state.apply(SteeringOff("steer is off"))
        strategies = [
            BoundStrategy(strategy, profile, policy, guards, snapshot, self.scheduler, methods, state)
            for profile in policy.profiles
            for strategy in profile.strategies
        ]
        # Nodes are emptied last, when no other strategy has a use for them.
        self.strategies = sorted(
            strategies, key=lambda s: (s.strategy.balances, isinstance(s.strategy, HighNodeUtilization))
        )
        self._limits = Limits(snapshot, policy, guards)
        self.validator = MoveValidator(
            snapshot, self.scheduler, self.strategies, guards, self._limits, self.history, self.admission
        )
        for bound in self.strategies:
            context = bound.strategy.context
            context.replacement = self.admission.replacement
            context.homes = partial(self.validator.homes, bound)
        self._refused: list[Kept] = []  # in this round
        # These two save asking again and again about pods that wait for a sibling, since a workload may have thousands.
        self._held_up: set[Ref] = set()  # the workloads of which no Ready pod may move until the next step is done
        self._waits_for: dict[Problem, set[Ref]] = {}  # where such workloads are all that a problem waits for
        # By a problem's family and a uid, the pods that would land elsewhere. That too holds until the next step.
        self._strays: dict[tuple[object, str], Kept] = {}
        self._proposal: Proposal  # that of the Command given out last
        self._dropped: Kept | None = None  # the pod at which that Command ended early

    def fresh(
        self, policy: Policy | None = None, guards: Guards | None = None, admission: Admission | None = None
    ) -> Planner:
        """A planner for another run on the same snapshot, which knows what this one knew at its start."""
        policy, guards, state = policy or self.policy, guards or self.guards, self.state.fresh()
        return Planner(self.snapshot, policy, guards, self._methods, self.profiles, state, admission or self.admission)

    def adopt(self, other: Planner) -> None:
        """Take the finished run of a `fresh` planner as this one's own."""
        self.history, self.ledger, self._limits = other.history, other.ledger, other._limits
        self.strategies, self.validator = other.strategies, other.validator
        self.state.apply(Simulated(other.state))

    def steps(self) -> Iterator[Step]:
        """The caller does each step before it asks for the next."""
        self._check_health()
        for step in self._rounds():
            yield step
            self._held_up.clear()
            self._strays.clear()

    def _rounds(self) -> Iterator[Step]:
        while (yield from self._round()) or self._stop_putting_off() or (yield from self._go_on_draining()):
            pass

    def _go_on_draining(self) -> Generator[Step, None, bool]:
        """A drain waits for what will pass, and then begins its next turn. Returns False when neither would help."""
        left = list({kept.pod.uid: kept for kept in self._refused if kept.pod.node in self.guards.draining}.values())
        if not left or self.reopened:
            return False
        turn, methods = self.history.turn, self.strategies[0].methods
        later = [kept for kept in left if methods.comes_later(kept.pod, turn)]
        if any(kept.refusal.passes for kept in left):
            yield Wait.FOR_THE_CLUSTER
            return True
        # The check goes on, to find all that is in the way. A real drain that has failed takes down no further pod.
        undone = (move for move, result in self.plan.results.items() if result.outcome in ("rolled_back", "refused"))
        has_failed = len(later) < len(left) or any(move.pod.uid in self.snapshot.pods for move in undone)
        if later and not (has_failed and self.guards.waits):
            self._put_off_until_their_turn()
            self.state.apply(Turn(turn + 1))
            return True
        return False

    @property
    def reopened(self) -> list[str]:
        """The nodes that somebody has uncordoned while this run drains them."""
        nodes = self.snapshot.nodes
        return [name for name in sorted(self.guards.draining) if name in nodes and not nodes[name].cordoned]

    @property
    def max_evictions(self) -> int:
        """The limit on the whole run, whether the options set it or the policy does."""
        return self._limits.total

    def wants_samples(self) -> bool:
        """Whether a strategy must see more samples of real load before it can judge."""
        sampling = [bound.strategy for bound in self.strategies if bound.strategy.usage_source]
        for strategy in sampling:
            strategy.survey()
        return any(strategy.wants_samples() for strategy in sampling)

    def validate(self, move: Move) -> Move | Refusal:
        """Judge a move of the current Command again, since time has passed."""
        self._check_health()
        return self.validator.validate(self._proposal, move.pod, self.ledger)

    def drop(self, move: Move, refusal: Refusal) -> None:
        """The current Command has ended at this move, which did not start."""
        self._dropped = Kept(move.pod, move.strategy, refusal)

    def conclude(self) -> None:
        """Say what is left, for a run that has not finished its job."""
        self._put_off_until_their_turn()
        if self.plan.stopped:
            self._list_the_rest()
        elif limit := next((kept.refusal for kept in self._refused if kept.refusal.reason is Reason.LIMIT), None):
            self.state.stop("limit", limit.detail)
        elif slow := next((kept for kept in self._refused if kept.refusal.reason is Reason.TOO_SLOW), None):
            self.state.stop("timeout", f"{slow.pod} stays, since {slow.refusal.detail}")

    def _put_off_until_their_turn(self) -> None:
        """What the methods of an earlier turn have said of such a pod is not why it stays."""
        for kept in list(self.plan.kept.values()) if self.guards.draining else ():
            if self.strategies[0].methods.comes_later(kept.pod, self.history.turn):
                self._keep(kept._replace(refusal=_NOT_ITS_TURN))

    def _round(self) -> Generator[Step, None, bool]:
        """Returns whether it moved anything. The round that moves nothing is what the next run would find."""
        before = surveyed = len(self.history.evicted)
        self.state.apply(RoundBegan())
        self._refused = []
        self.validator.survey()
        for bound in self.strategies:
            if surveyed != len(self.history.evicted):
                surveyed = len(self.history.evicted)
                bound.strategy.survey()
            problems = deque(self._problems(bound))
            if not problems:
                self.state.apply(Idle(bound.name, bound.strategy.idle()))
            yield from self._work_through(bound, problems)
        yield Wait.FOR_ALL
        return len(self.history.evicted) > before

    def _problems(self, bound: BoundStrategy) -> Iterator[Problem]:
        scope = self.guards.scope
        return (p for p in bound.strategy.problems() if not p.namespace or scope.has_namespace(p.namespace))

    def _stop_putting_off(self) -> bool:
        hints = self.history.hints
        self.state.apply(Hints(prefer=hints.prefer))
        return bool(hints.avoid)

    def _work_through(self, bound: BoundStrategy, problems: deque[Problem]) -> Iterator[Step]:
        """A problem that has to wait lets the others pass, and is first in line again when a slot comes free."""
        waiting: list[Problem] = []
        tried: dict[Problem, dict[str, Refusal]] = {}
        while problems:
            if not waiting:
                moved = len(self.history.evicted)
            problem = problems.popleft()
            if (yield from self._mend(bound, problem, tried.setdefault(problem, {}))):
                waiting.append(problem)
                while problems and self._is_held_up(problems[0]):
                    waiting.append(problems.popleft())
            if waiting and (not problems or self._is_full()):
                # While other moves were being started, what the first in line waits for may have come already.
                if self._is_full() or moved == len(self.history.evicted):
                    yield Wait.FOR_A_SLOT
                problems.extendleft(reversed(waiting))
                waiting = []

    def _is_held_up(self, problem: Problem) -> bool:
        workloads = self._waits_for.get(problem)
        return workloads <= self._held_up if workloads else False

    def _is_full(self) -> bool:
        return bool(self.ledger.in_flight) and self._limits.free_slots(self.ledger) <= 0

    def _mend(
        self, bound: BoundStrategy, problem: Problem, refusals: dict[str, Refusal]
    ) -> Generator[Step, None, bool]:
        """Move pods until the problem is gone or nothing helps. Returns True if it has to wait and go on later."""
        if self._is_held_up(problem):
            return True
        while description := problem.describe():
            if obstacle := problem.obstacle():
                self._give_up(bound, problem, description, obstacle)
                break
            result = WAIT if self._is_full() else (yield from self._try_remedies(bound, problem, refusals))
            if result is WAIT:
                return True
            if not result:
                own = refusals.get(problem.pod.uid) if problem.pod else None
                if not (own and own.reason in _BY_DESIGN):
                    why = _summarize(refusals.values()) or problem.obstacle() or problem.no_remedy()
                    if len(refusals) == 1 and not own and (pod := self.snapshot.pods.get(next(iter(refusals)))):
                        why = f"{pod} stays ({why})"
                    self._give_up(bound, problem, description, why)
                break
        return False

    def _try_remedies(
        self, bound: BoundStrategy, problem: Problem, refusals: dict[str, Refusal]
    ) -> Generator[Step, None, Refusal | bool]:
        """Start the best remedy that passes validation. Returns WAIT, or whether there was one."""
        waits: Rank | None = None
        waiting_pods: list[Pod] = []
        patience = _MOST_WAITING
        homeless: tuple[Remedy, Kept] | None = None  # the last remedy that was tried, if its pod had nowhere to land
        self._waits_for.pop(problem, None)
        for remedy in problem.remedies():
            if waits is not None and remedy.rank != waits:
                break
            if not remedy.all_or_nothing and remedy.pods[0].uid in refusals:
                continue
            if not remedy.all_or_nothing and self._must_wait(bound, remedy.pods[0]):
                waits = remedy.rank
                waiting_pods.append(remedy.pods[0])
                continue
            proposal = Proposal(bound, problem, remedy)
            if homeless and self.validator.has_same_destinations(proposal, homeless[0]):
                kept: Kept | None = homeless[1]._replace(pod=remedy.pods[0])
            else:
                kept = yield from self._try_once_a_family(proposal)
            if kept is None:
                return True
            homeless = (
                (remedy, kept) if kept.refusal.reason in (Reason.NO_DESTINATION, Reason.WOULD_LAND_ELSEWHERE) else None
            )
            if kept.refusal.reason is Reason.LIMIT and self._limits.is_exhausted(self.ledger):
                raise Halt("limit", kept.refusal.detail)
            if kept.refusal.wait and self.ledger.busy:
                waits = remedy.rank
                waiting_pods.append(kept.pod)
                lacks_siblings = kept.refusal.reason is Reason.REPLICAS_UNAVAILABLE
                if lacks_siblings and bound.methods.all_siblings_wait(kept.pod, self.ledger):
                    self._held_up.add(self.snapshot.workload_ref(kept.pod))
                if kept.refusal is WAIT and self.ledger.unsettled and (patience := patience - 1) == 0:
                    break
            else:
                refusals[kept.pod.uid] = kept.refusal
                self._keep(kept)
        self._waits_for[problem] = set(map(self.snapshot.workload_ref, waiting_pods))
        return False if waits is None else WAIT

    def _must_wait(self, bound: BoundStrategy, pod: Pod) -> bool:
        """A quick answer for the commonest cases, which saves predicting a placement."""
        workload = self.snapshot.workload_ref(pod)
        if workload not in self._held_up and bound.methods.is_busy(pod, self.ledger):
            self._held_up.add(workload)
        return (pod.ready and workload in self._held_up) or self._limits.awaits_first_move(pod, self.ledger)

    def _try_once_a_family(self, proposal: Proposal) -> Generator[Step, None, Kept | None]:
        """Hundreds of nodes below the band may each ask for the same pods, and would each get the same answer."""
        family, uid = proposal.problem.family, proposal.remedy.pods[0].uid
        kept = self._strays.get((family, uid)) or (yield from self._try_with_room(proposal))
        if family and kept and kept.refusal.reason is Reason.WOULD_LAND_ELSEWHERE:
            self._strays[family, uid] = kept
        return kept

    def _try_with_room(self, proposal: Proposal) -> Generator[Step, None, Kept | None]:
        kept = yield from self._try(proposal)
        if kept and self.guards.make_room and lacks_room(proposal, kept.refusal):
            return (yield from self._make_room(proposal, kept))
        return kept

    def _try(self, proposal: Proposal) -> Generator[Step, None, Kept | None]:
        """Give out the remedy as a Command. Returns the pod that has to stay, if there is one."""
        remedy = proposal.remedy
        if remedy.awaited and self.ledger.unsettled:
            yield Wait.FOR_ALL
        self._check_health()
        if remedy.all_or_nothing:
            command = self._play_through(proposal)
        else:
            move = self.validator.validate(proposal, remedy.pods[0], self.ledger)
            command = Command((move,)) if isinstance(move, Move) else Kept(remedy.pods[0], proposal.strategy.name, move)
        if isinstance(command, Kept):
            return command
        proposal.strategy.strategy.commit(remedy)
        self._proposal, self._dropped = proposal, None
        yield command
        if remedy.awaited:
            yield Wait.FOR_ALL
        return self._dropped

    def _make_room(self, proposal: Proposal, kept: Kept) -> Generator[Step, None, Kept | None]:
        """The moves in flight may free room by themselves, so no other pod makes way before they have settled."""
        if self.ledger.unsettled:
            return kept._replace(refusal=WAIT)
        chain = find_chain(proposal, kept.refusal, self._play_through)
        if isinstance(chain, Refusal):
            return kept._replace(refusal=chain)
        if not (dropped := (yield from self._try(proposal._replace(remedy=chain)))) or dropped.pod.uid == kept.pod.uid:
            return dropped
        detail = f"{dropped.pod} was to make way for it, and stays ({dropped.refusal})"
        return kept._replace(refusal=kept.refusal._replace(detail=detail))

    def _play_through(self, proposal: Proposal) -> Command | Kept:
        return play_through(proposal, self.validator, self.snapshot, self.scheduler, self.ledger)

    def _check_health(self) -> None:
        nodes = self.snapshot.nodes
        unready = self.scheduler.filters.remember("not ready", lambda: nodes.where(lambda n: not n.ready))
        retired = sum(map(_is_retired, nodes.among(unready)))
        down, in_service = unready.bit_count() - retired, len(nodes) - retired
        if down > 1 and down * 10 > in_service:
            raise Halt("unhealthy", f"{down} of the {in_service} nodes are not Ready")

    def _keep(self, kept: Kept) -> None:
        """A pod whose move has started is answered for by that move."""
        if kept.pod.uid not in self.history.evicted:
            self._refused.append(kept)
            self.state.apply(kept)

    def _give_up(self, bound: BoundStrategy, problem: Problem, description: str, reason: str) -> None:
        node = problem.node.name if problem.node else None
        self.state.apply(Unresolved(bound.name, description, reason, node, problem.pod, problem.is_passing()))

    def _list_the_rest(self) -> None:
        self.state.apply(RoundBegan())
        self.validator.survey()
        for bound in self.strategies:
            for problem in self._problems(bound):
                if not (description := problem.describe()):
                    continue
                why = problem.obstacle()
                if not why and problem.pod and (objection := bound.objection(problem.pod)):
                    self._keep(Kept(problem.pod, bound.name, objection))
                    if objection.reason in _BY_DESIGN:
                        continue
                    why = _summarize([objection]) if problem.pod.node else None
                self._give_up(bound, problem, description, why or f"the run stopped: {self.plan.why_stopped}")


def _is_retired(node: Node) -> bool:
    """Somebody has cordoned and emptied it, so it is no sign of trouble that it is switched off."""
    return node.cordoned and all(pod.belongs_to_node for pod in node.pods.values())


def _summarize(refusals: Iterable[Refusal]) -> str:
    """The commonest reasons, each with one example."""
    examples = list(refusals)
    counts = Counter(refusal.reason for refusal in examples)
    if len(examples) == 1:
        return str(examples[0])
    details = {refusal.reason: refusal.detail for refusal in reversed(examples)}
    return "; ".join(
        f"{count} pod{'s stay' if count > 1 else ' stays'} ({reason}: {details[reason]})"
        for reason, count in counts.most_common(3)
    )
