"""Decides whether one pod may go now, and where to."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from ..cluster.nodeset import ANY, NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY
from ..cluster.snapshot import Snapshot
from ..cluster.taints import CORDON, tolerates
from ..cluster.usage import METRICS_API
from ..rules.data import is_tied_to_its_node
from ..rules.reasons import CHANGED, WAIT, Reason, Refusal
from ..scheduler.model import Scheduler
from ..strategies.base import Binds, Destinations, Problem, Remedy, Veto
from ..strategies.meters import UseMeter
from ..strategies.utilization import Survey, Thresholds
from .admission import Admission
from .bound_strategy import BoundStrategy
from .guards import Guards
from .history import History
from .ledger import Ledger
from .limits import Limits
from .method import Method
from .moves import Move, Placement, Turn
from .placement import Goal, PlacementPredictor
from .platforms import platform_vetoes
from .spread import spread_wishes

# Above this percentage of real use a node is hot, unless the policy's own target is higher.
HOT = 80.0
_LIKENESS = attrgetter("spec", "owner", "node", "labels", "claims", "phase", "ready")


class Proposal(NamedTuple):
    """A remedy, with the problem that it is for and the strategy that proposes it."""

    strategy: BoundStrategy
    problem: Problem
    remedy: Remedy

    def makes_room_for(self, pod: Pod) -> Pod | None:
        hop = self.remedy.hops.get(pod.uid)
        return hop.makes_room_for if hop else None

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        """In a chain, each pod keeps off the room that the later ones need."""
        if self.makes_room_for(old):
            mending = Destinations(self.strategy.strategy.allowed(old, new), "can take it", overrides_balance=True)
        else:
            mending = self.problem.destinations(old, new)
        hop = self.remedy.hops.get(old.uid)
        return mending._replace(nodes=mending.nodes & hop.nodes) if hop else mending


class MoveValidator:
    """Holds a proposed move against the protections, the promises, the scheduler's model and the limits."""

    def __init__(
        self,
        snapshot: Snapshot,
        scheduler: Scheduler,
        strategies: list[BoundStrategy],
        guards: Guards,
        limits: Limits,
        history: History,
        admission: Admission,
    ) -> None:
        self._snapshot = snapshot
        self._scheduler = scheduler
        self._strategies = [bound.strategy for bound in strategies]
        self._guards = guards
        self._limits = limits
        self._history = history
        self._admission = admission
        self._heat: Survey | None = None
        self._predictor = PlacementPredictor(snapshot, scheduler)

    def survey(self) -> None:
        for strategy in self._strategies:
            strategy.survey()
        if METRICS_API in self._snapshot.usage:
            hot = {
                name: max([HOT, *(s.tolerated_use().get(name, 0) for s in self._strategies)]) for name in (CPU, MEMORY)
            }
            nodes = self._snapshot.nodes
            self._heat = Survey(nodes, list(nodes), Thresholds(hot, hot), UseMeter(self._snapshot))

    def validate(self, proposal: Proposal, proposed: Pod, ledger: Ledger) -> Move | Refusal:
        bound = proposal.strategy
        if not (pod := self._snapshot.pods.get(proposed.uid)):
            return CHANGED
        if refusal := bound.objection(pod) or self._limits.approval(self._snapshot.workload_ref(pod), ledger):
            return refusal
        return self._by_first_that_works(proposal, pod, bound.methods.due(pod, self._history.turn), ledger)

    def _by_first_that_works(
        self, proposal: Proposal, pod: Pod, methods: Sequence[Method], ledger: Ledger
    ) -> Move | Refusal:
        """A method that only has to wait is waited for."""
        method, *others = methods
        if obstacle := method.obstacle(pod):
            answer: Move | Refusal = Refusal(Reason.OTHER_METHOD, obstacle)
        else:
            answer = self._validate(proposal, pod, method, ledger)
        if isinstance(answer, Move) or answer.wait or answer.passes or answer.reason is Reason.LIMIT or not others:
            return answer
        later = self._by_first_that_works(proposal, pod, others, ledger)
        return later if isinstance(later, Move) else method.explain(answer, later)

    def _validate(self, proposal: Proposal, pod: Pod, method: Method, ledger: Ledger) -> Move | Refusal:
        """The run's limits come last, so that a run is said to stop at one only if it had more to do."""
        (bound, problem, remedy), limits = proposal, self._limits
        workload, migration = self._snapshot.workload_ref(pod), bound.evictor.migration
        waits_for, turn = method.waits_for(pod), method.turn(pod)
        for cause in method.refusals(pod, ledger):
            if not cause.passes or self._guards.waits:
                return cause
            waits_for = f"this to pass: {cause.detail}"
        new, placement = self._place_admitted(proposal, pod, method, ledger)
        if isinstance(placement, Refusal):
            # The room that a chain makes is there only once the pods that make way are gone.
            return WAIT if remedy.hops and ledger.unsettled else placement
        paces = tuple(limits.paces(pod, workload, migration)) if migration else ()
        if refusal := limits.check(pod, bound.strategy, ledger) or limits.crowding(pod, migration, paces, ledger):
            return refusal
        if not (reason := problem.describe()):
            return CHANGED
        if (other := proposal.makes_room_for(pod)) and other.node:
            reason = f"it makes room for {other}"
        if refusal := method.rehearse(self._admission, pod):
            return refusal
        is_possible = not new or bound.disruption.has_consent(pod)
        downtime = is_possible and method.causes_downtime(pod)
        if downtime and (approval := self._guards.approval) and not approval.allows_downtime(workload):
            return Refusal(
                Reason.NOT_APPROVED, f"it would now have downtime, and approved_plan showed none for {workload}"
            )
        return Move(
            pod=pod,
            new=new,
            method=method,
            workload=workload,
            strategy=bound.name,
            reason=reason,
            placement=placement,
            downtime=downtime,
            costs_a_pod=(bool(new) or turn is Turn.FIRST) and not pod.finished and not bound.disruption.is_down(pod),
            min_ready=bound.disruption.availability.min_ready(self._snapshot.workload(pod)),
            budget=next(iter(self._snapshot.budgets_of(pod)), None) if pod.serving else None,
            tallies=(
                *limits.tallies(pod, workload, bound.strategy, turn),
                *bound.disruption.tallies(pod, downtime=downtime),
            ),
            paces=paces,
            awaited=remedy.awaited if pod.uid == remedy.pods[-1].uid else None,
            wave=ledger.wave,
            frees_room=bool(other),
            stays=method.stays(pod),
            waits_for=waits_for,
        )

    def has_same_destinations(self, proposal: Proposal, other: Remedy) -> bool:
        """Whether it has the same destinations as another remedy of its problem, as replicas on one node mostly do."""
        remedy, hints = proposal.remedy, self._history.hints
        if remedy.all_or_nothing or other.all_or_nothing or remedy.within != other.within:
            return False
        pod, twin = remedy.pods[0], other.pods[0]
        return (
            _LIKENESS(pod) == _LIKENESS(twin)
            and hints.avoided(pod) == hints.avoided(twin)
            and hints.preferred(pod) == hints.preferred(twin)
            and all(usage.of_pod(pod) == usage.of_pod(twin) for usage in self._snapshot.usage.values())
            and not proposal.strategy.objection(pod)
        )

    def homes(self, bound: BoundStrategy, old: Pod) -> NodeSet:
        """The nodes to which a pod that has to move could be sent, if they had room."""
        nodes, goal = self._snapshot.nodes, Goal(ANY, ANY, [], [])
        self._gather_vetoes(
            bound, Destinations(ANY, overrides_balance=True), old, self._admission.replacement(old), goal
        )
        homes = self._scheduler.filters.open & nodes.select(bound.evictor.scope.nodes) & ~nodes[old.node].bit
        for veto in goal.vetoes:
            homes &= ~veto.nodes
        return homes

    def _place_admitted(
        self, proposal: Proposal, old: Pod, method: Method, ledger: Ledger
    ) -> tuple[Pod | None, Placement | Refusal]:
        """Admission is asked only about a pod that would move, which is then placed again with the answer."""
        admission = self._admission
        new, placement = self._place(proposal, old, method, ledger)
        if new and (isinstance(placement, Placement) or admission.may_lift(old, new, placement)) and admission.ask(old):
            new, placement = self._place(proposal, old, method, ledger)
        if not new:
            return new, placement
        if isinstance(placement, Refusal):
            return new, admission.explain(old, new, placement)
        return new, admission.objection(old, new) or placement

    def _place(
        self, proposal: Proposal, old: Pod, method: Method, ledger: Ledger
    ) -> tuple[Pod | None, Placement | Refusal]:
        """The replacement, if there will be one, and where it will land."""
        if not method.is_replaced(old):
            return None, Placement(steered=ledger.steered)
        new = self._admission.replacement(old)
        if old.owner_kind == "DaemonSet":
            return self._place_daemon(proposal.problem, old, new, ledger)
        if doubt := self._scheduler.doubt(new):
            if old.node in self._guards.draining and not self._guards.require_destination:
                return new, Placement(steered=ledger.steered, late=True)
            return new, Refusal(Reason.CANNOT_PREDICT, doubt)
        return new, method.check_quota(self._admission, old, new, ledger) or self._predict(
            proposal, old, new, method, ledger
        )

    def _place_daemon(
        self, problem: Problem, old: Pod, new: Pod, ledger: Ledger
    ) -> tuple[Pod | None, Placement | Refusal]:
        """Its replacement can only be on the same node, and there is none once the node no longer suits it."""
        filters, node = self._scheduler.filters, self._snapshot.nodes[old.node]
        if not node.bit & filters.affinity(new.spec) & filters.tolerated(old.spec):
            if problem.pod and problem.pod.uid == old.uid:
                return None, Placement(steered=ledger.steered)
        elif problem.destinations(old, new).in_place:
            if (hold := self._history.holds.on_node(node.name)) and not old.is_broken(self._snapshot.now):
                return None, Refusal(Reason.HELD, str(hold))
            return new, Placement(node.name, steered=ledger.steered, late=True)
        return None, Refusal(Reason.DAEMONSET_POD, "it would come back on the same node")

    def _predict(self, proposal: Proposal, old: Pod, new: Pod, method: Method, ledger: Ledger) -> Placement | Refusal:
        nodes, mending = self._snapshot.nodes, proposal.destinations(old, new)
        wanted = mending.nodes & proposal.remedy.within & self._scheduler.filters.open
        wanted &= nodes.select(proposal.strategy.evictor.scope.nodes)
        wanted &= ANY if mending.in_place else ~nodes[old.node].bit
        needed = mending.target if mending.requires_target else ANY
        goal = Goal(wanted, needed, [self._history.hints.preferred(old), mending.target], [], on_trial=ledger.on_trial)
        placement: Placement | Refusal
        if wanted & needed:
            if mending.avoided:
                goal.wishes += [*spread_wishes(self._snapshot, self._scheduler, old, new), ~mending.avoided]
            goal.late = not self._admission.has_room_for_extra(old, new)
            goal.vetoes += platform_vetoes(self._snapshot, old, any_architecture=method.keeps_serving)
            self._gather_vetoes(proposal.strategy, mending, old, new, goal)
            placement = method.predict(self._predictor, old, new, goal, ledger)
        else:
            placement = Refusal(Reason.NO_DESTINATION, f"no node {mending.described}")
        if isinstance(placement, Refusal) and proposal.strategy.disruption.drains(old):
            placement = self._in_a_drain(placement, new, goal, ledger)
        homeless = isinstance(placement, Refusal) and placement.reason is Reason.NO_DESTINATION
        may_wait = not self._guards.require_destination and not proposal.remedy.all_or_nothing
        # A pod that stops until its node is back also waits for any new one, and costs no hold if none comes.
        if (drain := proposal.strategy.disruption.drain) and drain.node_returns and not method.keeps_serving:
            may_wait = False
        # A surge that finds only useless nodes would be retried, and no autoscaler would see it wait.
        mending = mending._replace(even_if_full=False) if method.keeps_serving else mending
        if homeless and may_wait and self._is_worth_a_new_node(mending, old, new, goal):
            return Placement(useful=wanted | ~nodes.all, steered=ledger.steered, late=True)
        return placement

    def _in_a_drain(self, refusal: Refusal, new: Pod, goal: Goal, ledger: Ledger) -> Placement | Refusal:
        if refusal.reason is Reason.NO_DESTINATION:
            return self._predictor.displace(new, goal, ledger) or refusal
        if refusal.reason is Reason.WOULD_LAND_ELSEWHERE and tolerates(new.spec.tolerations, CORDON):
            return refusal._replace(reason=Reason.TOLERATES_CORDON)
        return refusal

    def _is_worth_a_new_node(self, mending: Destinations, old: Pod, new: Pod, goal: Goal) -> bool:
        """A veto still holds, and so does the rule against preemption. No new node helps a pod tied to its own."""
        if is_tied_to_its_node(self._snapshot, old):
            return False
        if self._predictor.would_wait(old, new):
            return True
        held = sum(self._snapshot.nodes[hold.node].bit for hold in self._history.holds.nodes)
        return mending.even_if_full and not (goal.wanted | held) & self._scheduler.feasible(new)

    def _gather_vetoes(self, bound: BoundStrategy, mending: Destinations, old: Pod, new: Pod, goal: Goal) -> None:
        mover, source = bound.strategy, self._snapshot.nodes[old.node]
        vetoes = [*mover.own_vetoes(old, new)]
        for strategy in self._strategies:
            if strategy is not mover:
                vetoes += strategy.vetoes(old, new)
        if avoided := self._history.hints.avoided(old):
            vetoes.append(Veto(avoided, Binds.ALL, "the next run would move it again"))
        vetoes += [
            Veto(self._snapshot.nodes[hold.node].bit, Binds.ALL, str(hold)) for hold in self._history.holds.nodes
        ]
        if heat := self._heat:
            hot = heat.nodes & ~heat.room_for(heat.meter.arriving(old, new))
            vetoes.append(Veto(hot, Binds.ALL, "the node would be hot by real use"))
        vetoes.append(Veto(self._snapshot.nodes.all & ~bound.pool(source), Binds.BALANCE, "it would leave its pool"))
        # A pod that comes back to its own node changes nothing there, unless no pod starts there.
        is_held = self._history.holds.on_node(source.name)
        others: NodeSet = ~source.bit if mending.in_place and not is_held else ANY
        for nodes, binds, why in sorted(vetoes, key=lambda veto: veto.binds is Binds.NONE):
            if binds is Binds.ALL or (binds is Binds.BALANCE and not mending.overrides_balance):
                goal.vetoes.append(Veto(nodes & others, binds, why))
            elif nodes:
                goal.wishes.append(~(nodes & others))
