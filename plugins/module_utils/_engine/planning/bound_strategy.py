"""One strategy, with all that its profile and the operator say about the pods that it may move."""

from __future__ import annotations

from collections.abc import Iterable

from ..cluster.pod import ASSUMED, Pod
from ..cluster.snapshot import Snapshot
from ..policy.model import Policy, Profile
from ..rules.reasons import Reason, Refusal
from ..scheduler.model import Scheduler
from ..scheduler.profile import ALWAYS_SCORED
from ..strategies.base import Rank, Strategy, StrategyContext
from .disruption import Disruption
from .guards import Guards
from .method import Method, Methods
from .moves import Turn
from .protections import PREFER_NO_EVICTION, Protections
from .state import RunState


class BoundStrategy:
    """A strategy as it takes part in one run: with its profile's evictor, its nodes and the operator's scope."""

    def __init__(
        self,
        strategy: Strategy,
        profile: Profile,
        policy: Policy,
        guards: Guards,
        snapshot: Snapshot,
        scheduler: Scheduler,
        methods: Iterable[type[Method]],
        state: RunState,
    ) -> None:
        self.name = strategy.name
        self.evictor = profile.evictor
        self.disruption = Disruption(
            snapshot, guards, state.history, profile.evictor, scheduler, for_balance=strategy.balances
        )
        self.methods = Methods(methods, self.disruption)
        self._protections = Protections(snapshot, profile.evictor)
        self._guards = guards
        self._snapshot = snapshot
        self._history = state.history
        self._ledger = state.ledger
        self._standings: dict[Pod, Rank] = {}
        self._ranks: dict[Rank, Rank] = {}  # one copy of each, for its thousands of pods
        self._context = StrategyContext(
            snapshot,
            scheduler,
            selector=guards.scope.nodes & policy.nodes & profile.nodes,
            spare_cordoned=policy.spare_cordoned,
            pool_label=guards.pool_label,
            usual_pools=policy.usual_pools,
            standing=self.standing,
            refusal=self.refusal,
            approved=self._approved,
            peers=profile.strategies,
        )
        self.strategy, self.pool = strategy.bind(self._context), self._context.pool

    def standing(self, pod: Pod) -> Rank:
        rank = self._standings.get(pod)
        if rank is None:
            controller = self._snapshot.controller_of(pod)
            replicas = controller.replicas if controller else self._snapshot.workload(pod).replicas
            reluctant = PREFER_NO_EVICTION in pod.annotations
            goes_down = (replicas or 0) <= 1 and not self._keeps_serving(pod)
            rank = (pod.spec.priority, pod.spec.qos, reluctant, goes_down)
            rank = self._standings[pod] = self._ranks.setdefault(rank, rank)
        return rank

    def _keeps_serving(self, pod: Pod) -> bool:
        """Without consent to downtime it surges or stays, which saves the costly question which of the two.

        A drain has to move its pods whatever their order. On a large cluster, so many more pods to choose from would
        double the time that planning takes. Both start with the pods that have a sibling.
        """
        if self.evictor.drain or len(self._snapshot.nodes) > ALWAYS_SCORED:
            return False
        methods = (method for method in self.methods.allowed if method.keeps_serving)
        return any(not self.disruption.has_consent(pod) or not method.obstacle(pod) for method in methods)

    def _approved(self, pod: Pod) -> int | None:
        approval, workload = self._guards.approval, self._snapshot.workload_ref(pod)
        return approval.pods_of(workload) - self._ledger.spent[workload] if approval else None

    def objection(self, pod: Pod) -> Refusal | None:
        """What keeps the pod in place, whatever else is in flight and wherever it might go."""
        if pod.uid == self._guards.own_pod:
            return Refusal(Reason.OWN_POD, "this run takes place in it, and would end with it")
        if not self._guards.scope.has_namespace(pod.namespace):
            return Refusal(Reason.OUT_OF_SCOPE, "namespaces or exclude_namespaces leaves it out")
        if not self.strategy.scope.has_pod(pod):
            return Refusal(Reason.OUT_OF_SCOPE, f"the arguments of {self.strategy.name} leave it out")
        if not self._snapshot.nodes[pod.node].bit & self._context.nodes():
            return self._why_out_of_reach(pod)
        if refusal := self._protections.check(pod) or self._history.objection(pod, self._snapshot.workload_ref(pod)):
            return refusal
        return Refusal(Reason.NOT_STARTED, "it is only now being scheduled") if pod.phase == ASSUMED else None

    def _why_out_of_reach(self, pod: Pod) -> Refusal:
        """For a pod that is on none of the nodes that pods may be taken from."""
        node = self._snapshot.nodes[pod.node]
        if not pod.node:
            return Refusal(Reason.NO_NODE, "it has not been scheduled, and a new pod would be no better off")
        if node.bit & self._context.left_out():
            return Refusal(Reason.OUT_OF_SCOPE, f"a node selector leaves out its node {pod.node}")
        if node.virtual:
            return Refusal(Reason.OUT_OF_SCOPE, f"its node {pod.node} is virtual")
        if node.ready:
            return Refusal(
                Reason.OUT_OF_SCOPE, f"its node {pod.node} is cordoned, and the default policy takes no pod off it"
            )
        if refusal := self._protections.check(pod):
            return refusal
        state = "is not Ready" if pod.node in self._snapshot.nodes else "no longer exists"
        return Refusal(
            Reason.NODE_NOT_READY, f"its node {pod.node} {state}, so nothing could confirm that it has stopped"
        )

    def refusal(self, pod: Pod, turn: Turn = Turn.FIRST) -> Refusal | None:
        """Why the pod cannot move to any node."""
        return self.objection(pod) or self.methods.refusal(pod, self._ledger, turn)
