"""Stop: a pod with no other place goes down for as long as its node does. It is for a node that will return."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.pod import Pod
from ..cluster.taints import CORDON, tolerates
from ..live.patient_tracker import PatientTracker
from ..planning.ledger import Ledger
from ..planning.method import Method
from ..planning.moves import Event, Happened, Move, Turn
from ..rules.data import host_path_losses
from ..rules.going_down import GoingDown
from ..rules.groups import Group
from ..rules.operators import awaited_operator, operators_budgets, switches_over
from ..rules.reasons import WAIT, Refusal
from ..scheduler.preemption import Preemption


class Stop(Method):
    """It is evicted if its replacement would wait for this node, which lets it shut down in good order.

    Otherwise it is left in place, and goes down with the node.
    """

    name, manner, event = "stop", "by stopping until its node is back", "Stopped until the return of"

    @property
    def is_allowed(self) -> bool:
        return bool(self._disruption.drain and self._disruption.drain.node_returns)

    def obstacle(self, pod: Pod) -> str | None:
        if not self._disruption.drains(pod) or pod.spec.runs_once or pod.is_daemon or self._snapshot.is_orphan(pod):
            return "it would not come back with its node"
        return None if self._is_tied(pod) or not self._has_a_place(pod) else "it has another place"

    def turn(self, pod: Pod) -> Turn:
        return Turn.LAST

    def is_replaced(self, pod: Pod) -> bool:
        return False

    def causes_downtime(self, pod: Pod) -> bool:
        return bool(self._disruption.mark_in_a_drain(pod) or self._cannot_be_spared(pod, with_consent=False))

    def stays(self, pod: Pod) -> bool:
        """Members of one group go down together, since the first would be missed for as long as the others took."""
        going, groups = self._going(pod), self._judge(with_consent=True).groups_of([pod])
        if self._is_tied(pod) or any(len(g.among(going)) > 1 for g in groups if not self._is_its_operators(g, pod)):
            return True
        return self._would_displace(pod)

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        rules, snapshot, workload = self._disruption, self._snapshot, self._snapshot.workload(pod)
        if refusal := rules.check_data(pod, on_the_host=False) or rules.check_mark(pod):
            return refusal
        if any(ledger.held[tally] for tally in (workload.ref, *snapshot.services_of(pod))):
            return WAIT
        stays = self.stays(pod)
        if not stays and (refusal := rules.check_replacement(pod, workload) or rules.check_holds(pod, workload)):
            return refusal
        if refusal := self._cannot_be_spared(pod, with_consent=True):
            # Whether waiting helps depends on the members that are down, which the validator looks at.
            return refusal._replace(passes=False)
        return rules.check_budget(pod, ledger) if stays else rules.check_budget_beside_its_operator(pod, ledger)

    def waits_for(self, pod: Pod) -> str | None:
        return awaited_operator(self._snapshot, pod)

    def remains(self, move: Move) -> Pod | None:
        if move.stays:
            return move.pod
        waiting = self._snapshot.replacement(move.pod)
        waiting.phase, waiting.ready = "Pending", False
        return waiting

    def _is_tied(self, pod: Pod) -> bool:
        """Its replacement would come straight back, or would start elsewhere without its data."""
        template = self._snapshot.template_of(pod)
        comes_back = tolerates(self._snapshot.replacement_spec(pod).tolerations, CORDON)
        return comes_back or bool((template and template.node_name) or host_path_losses(self._snapshot, pod))

    def _has_a_place(self, pod: Pod) -> bool:
        """Where we cannot tell, it may have one."""
        scheduler, new = self._disruption.scheduler, self._snapshot.replacement(pod)
        with self._snapshot.transaction():
            self._snapshot.drop(pod)
            return bool(scheduler.doubt(new) or scheduler.feasible(new))

    def _would_displace(self, pod: Pod) -> bool:
        new = self._snapshot.replacement(pod)
        with self._snapshot.transaction():
            self._snapshot.drop(pod)
            return Preemption(self._snapshot, self._disruption.scheduler).is_possible(new)

    def _cannot_be_spared(self, pod: Pod, *, with_consent: bool) -> Refusal | None:
        if self._disruption.is_down(pod):
            return None
        judge = self._judge(with_consent=with_consent)
        refusals = judge.refusals(self._groups(judge, pod), self._going(pod), self._guards.draining)
        lasting_first = sorted(refusals, key=lambda refusal: refusal.passes)
        return next((refusal for refusal in lasting_first if with_consent or refusal.reason.needs_consent), None)

    def _judge(self, *, with_consent: bool) -> GoingDown:
        consent = self._disruption.has_consent if with_consent else lambda pod: False
        return GoingDown(self._snapshot, self._guards.min_ready_seconds, consent)

    def _groups(self, judge: GoingDown, pod: Pod) -> list[Group]:
        """When we ask for the eviction, its operator answers for its budgets on one node, and for a primary's role."""
        groups, going = judge.groups_of([pod]), self._going(pod)
        if self.stays(pod):
            return groups
        has_a_successor = switches_over(self._snapshot, pod)
        return [
            group
            for group in groups
            if not (self._is_its_operators(group, pod) and len({each.node for each in group.among(going)}) <= 1)
            and not (group.is_service and group.size == 1 and has_a_successor)
        ]

    def _is_its_operators(self, group: Group, pod: Pod) -> bool:
        return group.is_budget and group.ref.name in {budget.name for budget in operators_budgets(self._snapshot, pod)}

    def _going(self, pod: Pod) -> list[Pod]:
        nodes, now = self._snapshot.nodes, self._snapshot.now
        pods = (other for name in self._guards.draining for other in nodes[name].pods.values())
        return [other for other in pods if other.uid == pod.uid or (other.active and not other.is_broken(now))]


class StopTracker(PatientTracker):
    """The move has ended when the pod is gone, or at once if it stays. Whoever uncordons the node sees it come back."""

    def _look(self, now: float) -> Iterator[Event]:
        if self.move.stays:
            yield self._end(Happened.STOPPED, now, "it is left in place, and goes down with the node")
            yield from self._settle()
        else:
            yield from super()._look(now)

    def _judge(self, now: float) -> Iterator[Event]:
        if self._gone_at is not None:
            yield self._end(Happened.STOPPED, now, "its replacement waits for the node")
