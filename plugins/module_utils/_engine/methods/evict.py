"""Evict: the pod goes first, and its owner replaces it. It is for a pod that its groups can spare."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.pod import Pod
from ..cluster.workload import is_custom
from ..live.eviction import Answer, Eviction
from ..live.tracker import MoveTracker
from ..planning.disruption import Disruption, first_refusal
from ..planning.ledger import Ledger
from ..planning.method import Method
from ..planning.moves import DEFAULT_METHOD, Event, Placement, Turn
from ..planning.placement import Goal, PlacementPredictor
from ..rules.health import describe
from ..rules.operators import acts_on_request
from ..rules.reasons import Reason, Refusal
from ..strategies.base import Binds, Veto
from .surge import Surge


class Evict(Method):
    """The ordinary way off a node."""

    name = DEFAULT_METHOD

    def __init__(self, disruption: Disruption) -> None:
        super().__init__(disruption)
        self._surge = Surge(disruption)

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        rules = self._disruption
        if pod.finished:
            return None
        if refusal := rules.check_data(pod) or rules.check_mark(pod):
            return refusal
        if rules.drains(pod) and acts_on_request(pod) and rules.turn is Turn.FIRST:
            return Refusal(Reason.OTHER_METHOD, "it is handed over to its operator in the next turn")
        if rules.is_discarded(pod):
            return rules.check_budget(pod, ledger)
        workload = self._snapshot.workload(pod)
        refusal = rules.check_replacement(pod, workload)
        if refusal := refusal or rules.check_downtime(pod, workload, ledger, self._could_surge):
            return refusal
        if rules.is_down(pod):
            return rules.check_broken(pod, workload, ledger) or rules.check_budget(pod, ledger)
        if rules.for_balance and not pod.ready:
            return Refusal(Reason.NOT_READY, "it has been unready for only a moment, and may be starting or recovering")
        return first_refusal(
            lambda: rules.check_workload(pod, workload, ledger),
            lambda: rules.check_holds(pod, workload),
            lambda: rules.check_services(pod, ledger),
            lambda: rules.check_budget(pod, ledger),
        )

    def is_replaced(self, pod: Pod) -> bool:
        """An operator makes a pod that runs once for one piece of work, and not again under the same owner."""
        return super().is_replaced(pod) and not (pod.spec.runs_once and is_custom(pod.owner_kind))

    def _could_surge(self, pod: Pod) -> bool:
        """If the operator allowed it."""
        return not self._surge.is_allowed and not self._surge.obstacle(pod)

    def predict(
        self, predictor: PlacementPredictor, old: Pod, new: Pod, goal: Goal, ledger: Ledger
    ) -> Placement | Refusal:
        """It must hold whether or not the old pod is still terminating when the new one is scheduled."""
        snapshot, scheduler = self._snapshot, predictor.scheduler
        source = snapshot.nodes[old.node].bit
        late = goal.late or old.owner_kind == "StatefulSet"
        scenes = []
        try:
            if not late and (goal.wanted & source or self._entangled(new)):
                snapshot.put(old.leaving())
                if feasible := scheduler.feasible(new):
                    scenes.append(scheduler.rank(new, feasible))
                elif predictor.would_preempt(new):
                    return Refusal(
                        Reason.NO_DESTINATION,
                        "until it is gone, its replacement could only start by preempting other pods",
                    )
                late = not feasible
            snapshot.drop(old)
            feasible = scheduler.feasible(new)
            if goal.wanted & source and any(scheduler.feasible(pod) & source for pod in snapshot.pending.values()):
                goal.vetoes.append(Veto(source, Binds.ALL, "a pending pod would take the room first"))
            useful = goal.useful(feasible & (scenes[0].feasible if scenes else feasible))
            if not useful & goal.needed:
                return Refusal(Reason.NO_DESTINATION, predictor.explain(new, goal, feasible, scenes))
            scenes.append(scheduler.rank(new, feasible))
            return predictor.steer(new, scenes, useful, goal, ledger, late=late)
        finally:
            snapshot.put(old)

    def _entangled(self, new: Pod) -> bool:
        """Whether the old pod, while it terminates, bears on more than the load of its node."""
        spec = new.spec
        return bool(
            spec.affinity
            or spec.anti_affinity
            or spec.preferences
            or new.claims
            or any(self._snapshot.stances_toward(new))
        )


class EvictionTracker(MoveTracker):
    """Asks for the eviction until the answer is clear. The move has ended when the replacement is available."""

    _eviction: Eviction | None = None

    def start(self, version: str, time_left: float) -> float | None:
        self._eviction = self._eviction or self._cluster.eviction(self.move.pod, time_left)
        if not self._eviction.doubt:
            self._note_what_exists()
        try:
            return self._eviction.attempt(version)
        finally:
            self.asked_at = self._eviction.asked_at

    def answer(self) -> Answer | None:
        return self._eviction.conclude() if self._eviction else None

    def _judge(self, now: float) -> Iterator[Event]:
        """A pod that could not start has cost nothing, so there is no wait for a replacement with the same trouble."""
        old, new = self.move.pod, self._replacement
        if new and not self.move.costs_a_pod and _cannot_start(old) & _cannot_start(new):
            yield from self._fail(now, f"its replacement {new.name} on {new.node} {describe(new)}")
        else:
            yield from super()._judge(now)


def _cannot_start(pod: Pod) -> set[str | None]:
    return {status.waiting for status in pod.statuses} - {None, "ContainerCreating", "PodInitializing"}
