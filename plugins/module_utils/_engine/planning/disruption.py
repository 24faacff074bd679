"""No outage: whether a pod's workload, and its budget, can spare it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable

from ..cluster.pod import IN_PROGRESS, REVISION, Pod
from ..cluster.replacement import changes_image
from ..cluster.snapshot import Snapshot
from ..cluster.workload import KNOWN_OWNERS, Workload
from ..policy.model import Evictor, Migration
from ..rules.groups import Groups, may_be_down
from ..rules.health import is_settling, is_stuck
from ..rules.marks import mark_on
from ..rules.operators import is_guarded, never_lets_go, operators_budgets
from ..rules.placeholders import is_placeholder
from ..rules.reasons import WAIT, Reason, Refusal
from ..rules.wishes import keeps, outside_window, wishes_of
from ..scheduler.model import Scheduler
from .availability import Availability, Count
from .drain_rules import broken_rules, data_left_behind
from .guards import Guards
from .history import History
from .ledger import Ledger
from .moves import Turn

_DOWNTIME = "downtime"  # the tally of moves with downtime, which go one at a time


class Disruption:
    """Keeps the promise of no outage, beside the moves that are in flight. Each method picks the checks that it needs.

    `with_extra` says that the replacement is available before the pod goes.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        guards: Guards | None = None,
        history: History | None = None,
        evictor: Evictor | None = None,
        scheduler: Scheduler | None = None,
        *,
        for_balance: bool = False,
        in_rollout: bool = False,
    ) -> None:
        self.snapshot = snapshot
        self.guards, self._history = guards or Guards(), history or History()
        self._migration = (evictor and evictor.migration) or Migration()
        self.drain = evictor.drain if evictor else None
        self.scheduler = scheduler or Scheduler(snapshot)
        self.for_balance = for_balance
        self._in_rollout = in_rollout  # the pod is replaced, but need not leave its node
        self.availability = Availability(snapshot, self.guards, self._history, in_rollout=in_rollout)

    @property
    def turn(self) -> Turn:
        return self._history.turn

    def drains(self, pod: Pod) -> bool:
        return bool(self.drain and pod.node in self.drain.nodes)

    def has_consent(self, pod: Pod) -> bool:
        """To its downtime."""
        return self.guards.allows_downtime(self.snapshot, pod)

    def is_discarded(self, pod: Pod) -> bool:
        """Whether a drain removes it without a thought for a replacement: none will come, or none is needed."""
        if not self.drains(pod):
            return False
        return self.snapshot.is_orphan(pod) or self._has_lost_its_purpose(pod)

    def _has_lost_its_purpose(self, pod: Pod) -> bool:
        """A placeholder that fits elsewhere moves as any pod does, in case it has real work after all."""
        return is_placeholder(self.snapshot, pod) and not self.scheduler.feasible(self.snapshot.replacement(pod))

    def is_down(self, pod: Pod) -> bool:
        """Whether losing it costs nothing. One that has never started is worth a wait, but not a drain's."""
        return pod.is_broken(self.snapshot.now) or (self.drains(pod) and not pod.has_started)

    def will_finish(self, pod: Pod) -> bool:
        """Whether a drain only has to wait for it."""
        is_at_work = self.drains(pod) and pod.active and pod.has_started and pod.spec.runs_once
        return is_at_work and not pod.is_daemon and not is_guarded(self.snapshot, pod)

    def tallies(self, pod: Pod, *, downtime: bool) -> list[Hashable]:
        """What its move holds while it is in flight, beside its workload's place."""
        works = not pod.finished and not self.is_down(pod)
        return [*(self.snapshot.services_of(pod) if works else ()), *([_DOWNTIME] if downtime else [])]

    def causes_downtime(self, pod: Pod) -> bool:
        if self.mark_in_a_drain(pod) or self.changes_revision(pod):
            return True
        if _is_job(pod):
            return pod.has_started and not pod.finished
        if self.drains(pod) and self._has_lost_its_purpose(pod):
            return False
        alone = self.snapshot.workload(pod).replicas <= 1 or bool(self.snapshot.service_relying_on(pod))
        return pod.active and alone and not self.is_down(pod)

    def changes_revision(self, pod: Pod) -> bool:
        """Whether a drain would set off an update that the pod's team makes by hand, by deleting pods."""
        top = self.snapshot.workload(pod).top if self.drains(pod) else None
        return bool(top and top.partition == math.inf and pod.labels.get(REVISION, top.revision) != top.revision)

    def check_data(self, pod: Pod, *, on_the_host: bool = True) -> Refusal | None:
        """The rules of a drain. On any other node, the protections have their place."""
        if not (self.drain and self.drains(pod)):
            return None
        refusal = next(broken_rules(self.snapshot, self.drain, pod), None)
        return refusal or (data_left_behind(self.snapshot, pod) if on_the_host else None)

    def check_wishes(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """A move starts only if it can end within its team's window, even at its slowest."""
        snapshot, guards, drains = self.snapshot, self.guards, self.drains(pod)
        if not (wishes := wishes_of(snapshot, pod)) or (drains and pod.finished):
            return None
        seconds = guards.ready_timeout + self.availability.min_ready(snapshot.workload(pod)) + pod.spec.grace_period
        # The cordon alone sets an operator to work, so it must not come before the window.
        may_wait = drains and (guards.waits or not is_guarded(snapshot, pod))
        # The time of a snapshot stands still in a simulation.
        now, patience = max(snapshot.now, ledger.began + ledger.now), (guards.timeout - ledger.now) * may_wait
        refusal = keeps(wishes, is_named=drains and guards.names(snapshot, pod))
        return refusal or outside_window(wishes, now, seconds, patience)

    def check_mark(self, pod: Pod) -> Refusal | None:
        if (mark := self.mark_in_a_drain(pod)) and not self.guards.overrides_marks(self.snapshot, pod):
            return Refusal(Reason.MARKED, f"{mark}; allow_downtime lets it move")
        return None

    def mark_in_a_drain(self, pod: Pod) -> str | None:
        """On any other node, the protections keep a marked pod. One that has not started has no work to lose."""
        at_work = pod.node in self.guards.draining and pod.active and pod.has_started
        return mark_on(pod, self.snapshot.now) if at_work else None

    def check_replacement(self, pod: Pod, workload: Workload) -> Refusal | None:
        """Would the same pod come back?"""
        if IN_PROGRESS in pod.annotations:
            return Refusal(Reason.ALREADY_MOVING, "an eviction of it is running in the background")
        snapshot, controller = self.snapshot, self.snapshot.controller_of(pod)
        if not controller and pod.owner_kind in KNOWN_OWNERS & (snapshot.kinds | snapshot.denied):
            fate = "could not be read" if pod.owner_kind in snapshot.denied else "no longer exists"
            return Refusal(Reason.NO_OWNER, f"its {pod.owner_kind} {fate}")
        if any(owner.deleting for owner in (controller, workload.top) if owner):
            return Refusal(Reason.NO_OWNER, f"{workload.ref} is being deleted")
        is_parked = self.drains(pod) and workload.parked
        if self.changes_revision(pod) and not self.has_consent(pod):
            detail = f"it would come back at another revision, which {workload.ref} gives to each pod that is deleted"
            return Refusal(Reason.OTHER_REVISION, f"{detail}; allow_downtime lets it move")
        if workload.rolling and not is_parked:
            return Refusal(Reason.ROLLOUT, f"{workload.ref} is in the middle of a change")
        if name := snapshot.missing_priority_class(pod):
            return Refusal(
                Reason.NO_SUCCESSOR, f"its PriorityClass {name} no longer exists, so a new pod would be refused"
            )
        if not controller:
            return None
        if controller.replicas is not None and workload.active > workload.replicas:
            return Refusal(Reason.ROLLOUT, f"{workload.ref} is scaling down")
        if controller.template and not is_parked and changes_image(pod, controller.template):
            return Refusal(
                Reason.ROLLOUT, f"it would come back at another revision: {controller.ref} now has other images"
            )
        if controller.template and controller.template.node_name and not self._in_rollout:
            return Refusal(Reason.PINNED, f"its template names the node {controller.template.node_name}")
        return None

    def check_downtime(
        self, pod: Pod, workload: Workload, ledger: Ledger, could_surge: Callable[[Pod], bool] = lambda pod: False
    ) -> Refusal | None:
        job, interrupts = _is_job(pod), self.causes_downtime(pod)
        if interrupts and self.guards.draining and pod.node not in self.guards.draining:
            return Refusal(
                Reason.DOWNTIME, "it could move only with downtime, and is not on a node that is being drained"
            )
        if interrupts and not self.has_consent(pod):
            if job:
                return Refusal(Reason.RUNNING_JOB, "it would lose its work; allow_downtime lets it move")
            if workload.replicas > 1 and (service := self.snapshot.service_relying_on(pod)):
                detail = f"the Service {service.name} selects no other Ready pod; allow_downtime lets it move"
                return Refusal(Reason.ONLY_ENDPOINT, detail)
            switch = "surge or allow_downtime" if could_surge(pod) else "allow_downtime"
            return Refusal(Reason.SINGLE_REPLICA, f"it is the only pod of {workload.ref}; {switch} lets it move")
        if job and (controller := self.snapshot.controller_of(pod)) and controller.retries is not None:
            if ledger.held[workload.ref]:
                return WAIT
            if controller.retries <= 0:
                return Refusal(
                    Reason.RUNNING_JOB, "an eviction would count as a failure, and the Job has no retry left"
                )
        return self.check_size(workload) or (WAIT if interrupts and ledger.held[_DOWNTIME] else None)

    def check_size(self, workload: Workload) -> Refusal | None:
        migration, replicas = self._migration, workload.replicas
        limits = [limit.of(replicas) for limit in (migration.per_workload, migration.unavailable_per_workload) if limit]
        if migration.check_replicas and replicas <= max([1, *limits]):
            return Refusal(
                Reason.TOO_FEW_REPLICAS,
                f"MigrationController keeps a workload of {replicas}; see skipCheckExpectedReplicas",
            )
        return None

    def check_broken(self, pod: Pod, workload: Workload, ledger: Ledger) -> Refusal | None:
        """It costs nothing to lose. Still, its siblings wait to see whether a new pod does any better."""
        if ledger.held[workload.ref] >= max(self.allowance(workload.replicas), 1):
            return WAIT
        if workload.top and workload.top.ordered and _waits_for_another(pod, workload):
            return _unavailable(workload.replicas - len(workload.serving), workload.replicas, f"of {workload.ref}")
        return None

    def check_workload(
        self, pod: Pod, workload: Workload, ledger: Ledger, *, with_extra: bool = False
    ) -> Refusal | None:
        count, moving = self.availability.count(pod, workload, ledger), ledger.held[workload.ref]
        if (per_workload := self._migration.per_workload) and moving >= per_workload.of(count.replicas):
            return WAIT
        count = self._without_the_broken(pod, count, [workload], with_extra=with_extra)
        allowed = 1 if workload.top and workload.top.ordered else self.allowance(count.replicas)
        return _spare(pod, count._replace(staying=count.staying or with_extra), moving, allowed, f"of {workload.ref}")

    def check_services(self, pod: Pod, ledger: Ledger, *, with_extra: bool = False) -> Refusal | None:
        """The workloads behind one Service count together."""
        snapshot = self.snapshot
        for service in () if pod.spec.runs_once else snapshot.services_of(pod):
            workloads = [w for ref in snapshot.workloads_behind(service) if (w := snapshot.workload_named(ref))]
            if len(workloads) > 1 or ledger.held[service] > ledger.held[snapshot.workload_ref(pod)]:
                counts = [self.availability.count(pod, workload, ledger) for workload in workloads]
                replicas, available, staying, young = map(sum, zip(*counts, strict=True)) if counts else (0, 0, 0, 0)
                together, whose = (
                    Count(replicas, available, bool(staying) or with_extra, young),
                    f"behind the Service {service.name}",
                )
                together = self._without_the_broken(pod, together, workloads, with_extra=with_extra)
                if refusal := _spare(pod, together, ledger.held[service], may_be_down(replicas), whose):
                    return refusal
        return None

    def _without_the_broken(self, pod: Pod, count: Count, workloads: list[Workload], *, with_extra: bool) -> Count:
        """A drain cannot wait for pods that have been broken for minutes.

        It overlooks them if the move takes nothing away, or if the pods are alike and a budget says how many it needs.
        """
        are_alike = all(workload.ref.kind == "Deployment" for workload in workloads)
        if not (self.drains(pod) and (with_extra or (are_alike and count.staying and self.snapshot.budgets_of(pod)))):
            return count
        others = (other for each in workloads for other in each.pods if other.uid not in each.serving)
        broken = sum(other.active and not other.predicted and other.is_broken(self.snapshot.now) for other in others)
        return count._replace(replicas=max(count.replicas - broken, 1))

    def check_holds(self, pod: Pod, workload: Workload) -> Refusal | None:
        if hold := self._history.holds.on_scheduler(pod.spec.scheduler):
            return Refusal(Reason.HELD, f"{pod.spec.scheduler} seems to be down: {hold}")
        hold = self._history.holds.on(workload.ref)
        return Refusal(Reason.HELD, str(hold)) if hold else None

    def allowance(self, replicas: int) -> int:
        limit = self._migration.unavailable_per_workload or self._migration.per_workload
        return limit.of(replicas) if limit else may_be_down(replicas)

    def check_budget(self, pod: Pod, ledger: Ledger, *, with_extra: bool = False) -> Refusal | None:
        budgets = self.snapshot.budgets_of(pod)
        if not budgets or pod.phase == "Pending":
            return None
        if len(budgets) > 1:
            names = " and ".join(sorted(budget.name for budget in budgets))
            return Refusal(Reason.BUDGET, f"the budgets {names} all cover it, and the Eviction API refuses such a pod")
        budget = budgets[0]
        if not pod.ready and budget.lets_unready_go:
            return None
        if budget.fault:
            return Refusal(Reason.BROKEN_BUDGET, f"the budget {budget.name} cannot count its pods: {budget.fault}")
        if not budget.current:
            return Refusal(Reason.BUDGET, f"the budget {budget.name} has no up-to-date status")
        # With the extra pod, a budget that is just met allows one eviction.
        if budget.healthy >= budget.desired if with_extra else ledger.allowance(budget) > 0:
            return None
        if ledger.draws_on(budget):
            return WAIT
        if pod.is_broken(self.snapshot.now):
            detail = f"the budget {budget.name} is not met, and so keeps even a pod that is not Ready"
            return Refusal(Reason.UNHEALTHY_UNDER_BUDGET, detail)
        return Refusal(Reason.BUDGET, f"the budget {budget.name} allows no disruption")

    def check_budget_beside_its_operator(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """For a method that waits until an operator opens its budget."""
        is_theirs = operators_budgets(self.snapshot, pod)
        if is_theirs and not never_lets_go(self.snapshot, pod):
            return None
        refusal = self.check_budget(pod, ledger)
        if refusal and len(self.snapshot.budgets_of(pod)) == len(is_theirs) == 1:
            return refusal._replace(detail=f"{refusal.detail}, and its operator opens it only if there is a replica")
        return refusal

    def will_pass(self, pod: Pod, refusal: Refusal) -> bool:
        """Whether a drain waits for it: the pod's groups are on their way to health, and have no member that is not."""
        if not self.drains(pod) or refusal.reason not in (Reason.REPLICAS_UNAVAILABLE, Reason.BUDGET, Reason.ROLLOUT):
            return False
        now, groups = self.snapshot.now, Groups(self.snapshot).of([pod])
        if refusal.reason is Reason.BUDGET and [g.could_spare(1) for g in groups if g.is_budget] != [True]:
            return False
        members = {member for group in groups for member in group.members if not member.predicted}
        return any(is_settling(each, now) for each in members) and not any(is_stuck(each, now) for each in members)


def _is_job(pod: Pod) -> bool:
    return pod.owner_kind == "Job" or (pod.spec.runs_once and pod.owner_kind not in KNOWN_OWNERS)


def first_refusal(*checks: Callable[[], Refusal | None]) -> Refusal | None:
    """The first refusal. A young sibling is waited for only if nothing else would keep the pod afterwards."""
    passing = None
    for check in checks:
        if (refusal := check()) and (refusal is WAIT or not refusal.wait):
            return refusal
        passing = passing or refusal
    return passing


def _spare(pod: Pod, count: Count, moving: int, allowed: int, whose: str) -> Refusal | None:
    """Whatever a policy allows, one pod stays up. A pod that is unready or missing counts as in flight."""
    down = count.replicas - 1 - count.available
    if max(down, moving) >= (most := max(min(allowed, count.replicas - 1), 1)):
        refusal = _unavailable(down + (not pod.ready), count.replicas, whose)
        return WAIT if moving else refusal._replace(wait=down - count.young < most)
    if count.replicas > 1 and not count.staying:
        detail = f"the other pods {whose} are on nodes that are cordoned, failing or about to be removed"
        return WAIT if moving else Refusal(Reason.REPLICAS_LEAVING, detail, wait=bool(count.young))
    return None


def _unavailable(down: int, replicas: int, whose: str) -> Refusal:
    return Refusal(Reason.REPLICAS_UNAVAILABLE, f"{down} of the {replicas} pods {whose} are not available")


def _waits_for_another(pod: Pod, workload: Workload) -> bool:
    """An ordered StatefulSet would not create it again while a pod with a lower ordinal is down."""
    down = (other for other in workload.pods if other.uid not in workload.serving)
    return len(workload.pods) < workload.replicas or any(
        (len(p.name), p.name) < (len(pod.name), pod.name) for p in down
    )
