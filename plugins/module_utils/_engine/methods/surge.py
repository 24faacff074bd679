"""Surge: a Deployment's pod is released, its replacement starts, and it is evicted once that is available."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from ..cluster.constraints import PodTerm, Spread
from ..cluster.nodeset import ANY
from ..cluster.pod import TEMPLATE_HASH, Owner, Pod, Ref
from ..cluster.workload import Controller
from ..errors import ApiError, ClusterError, EvenkeelError
from ..live.access import ClusterAccess
from ..live.eviction import Answer, Eviction
from ..live.leftovers import is_last_to_serve
from ..live.pod_release import release, restore
from ..live.tracker import MoveTracker, Scene
from ..planning.admission import Admission
from ..planning.disruption import first_refusal
from ..planning.ledger import Ledger
from ..planning.method import Method
from ..planning.moves import Event, Happened, Move, Placement
from ..planning.placement import Goal, PlacementPredictor, why_sampling_misses
from ..planning.plan import Halt
from ..rules.data import host_path_data
from ..rules.health import describe
from ..rules.marks import mark_on
from ..rules.reasons import WAIT, Reason, Refusal
from ..rules.wishes import against_surge, wishes_of

_ONE_NODE = frozenset({"ReadWriteOnce", "ReadWriteOncePod"})
# A surge that cannot be retried needs this chance of a useful landing.
_SURE = 0.9
# How often a replacement that is bound to a useless node is sent back to the scheduler.
_RETRIES = 10
# The most seconds for which the old pod's eviction waits for other moves to leave kube-proxy alone.
_TURN = 15.0
_RELAPSED = "its replacement did not stay available"


class Surge(Method):
    """It suits an app that can bear an extra pod beside the old one."""

    name, manner, keeps_serving = "surge", "by surge", True
    event = "Moved by surge from"

    _adopters: dict[str, list[Controller]] | None = None  # by namespace

    @property
    def is_allowed(self) -> bool:
        return self._guards.surge

    def obstacle(self, pod: Pod) -> str | None:
        snapshot = self._snapshot
        deployment = snapshot.controllers.get(ref := snapshot.workload_ref(pod))
        if ref.kind != "Deployment" or not deployment or TEMPLATE_HASH not in pod.labels:
            return "only the pods of a Deployment can"
        if not deployment.max_surge:
            return f"the strategy of {ref} never runs an extra pod"
        if not pod.ready:
            return "it is not Ready"
        if pod.is_daemon or self._disruption.is_discarded(pod):
            return "it needs no replacement on another node"
        if overlap := self.against_overlap(pod):
            return overlap
        if (approval := self._guards.approval) and not approval.names(self.name, ref):
            return f"approved_plan has no surge of {ref}"
        return self.forbidding_budget(pod) or self._by_selectors(pod)

    def check(self, pod: Pod, ledger: Ledger) -> Refusal | None:
        """It takes no capacity away, so it needs no sibling and spends no budget."""
        rules, workload = self._disruption, self._snapshot.workload(pod)
        # A released pod is left out when we count a spread, but not when the scheduler does.
        at_once = workload.top.max_surge if workload.top and not pod.spec.spread else 1
        return first_refusal(
            lambda: rules.check_data(pod) or rules.check_replacement(pod, workload) or rules.check_size(workload),
            lambda: rules.check_workload(pod, workload, ledger, with_extra=True),
            lambda: WAIT if ledger.held[workload.ref] >= at_once else rules.check_holds(pod, workload),
            lambda: rules.check_services(pod, ledger, with_extra=True),
            lambda: rules.check_budget(pod, ledger, with_extra=True),
        )

    def check_quota(self, admission: Admission, old: Pod, new: Pod, ledger: Ledger) -> Refusal | None:
        if admission.has_room_for_extra(old, new):
            return None
        return WAIT if ledger.unsettled else Refusal(Reason.OTHER_METHOD, "its quota has no room for the extra pod")

    def predict(
        self, predictor: PlacementPredictor, old: Pod, new: Pod, goal: Goal, ledger: Ledger
    ) -> Placement | Refusal:
        """The new pod is scheduled while the old one runs, and must still be well placed when that is gone."""
        snapshot, scheduler = self._snapshot, predictor.scheduler
        try:
            snapshot.drop(old)
            afterwards = scheduler.feasible(new) if new.spec.spread or new.spec.affinity else ANY
            snapshot.put(_as_released(old))
            feasible = scheduler.feasible(new)
            useful = goal.useful(feasible & afterwards)
            if not useful & goal.needed:
                return Refusal(
                    Reason.NO_DESTINATION, predictor.explain(new, goal, feasible, []) or "it would break its own spread"
                )
            placement = predictor.steer(new, [scheduler.rank(new, feasible)], useful, goal, ledger, late=False)
        finally:
            snapshot.put(old)
        if isinstance(placement, Placement) and placement.chance < _SURE and new.spec.has_init_containers:
            return Refusal(
                Reason.WOULD_LAND_ELSEWHERE,
                f"its init containers rule out a retry, and {why_sampling_misses(placement.chance)}",
            )
        return placement

    def rehearse(self, admission: Admission, pod: Pod) -> Refusal | None:
        refused = admission.release_refusal(pod)
        return Refusal(Reason.OTHER_METHOD, f"a dry run of its release is refused: {refused}") if refused else None

    def leaving(self, old: Pod) -> Pod:
        return replace(old.leaving(), released=old.owner)

    def explain(self, own: Refusal, later: Refusal) -> Refusal:
        """Where a surge would have lifted the later refusal, the operator will want to know why there is none."""
        if self.name not in later.reason.switches:
            return later
        if own.reason is not Reason.OTHER_METHOD:
            return own
        return later._replace(detail=f"{later.detail}; it cannot surge, since {own.detail}")

    def against_overlap(self, pod: Pod) -> str | None:
        """Why its replacement must not run beside it, be that in a surge or in a rollout."""
        if mark := mark_on(pod, self._snapshot.now) or against_surge(wishes_of(self._snapshot, pod)):
            return mark
        if not (workload := self._snapshot.controllers.get(self._snapshot.workload_ref(pod))):
            return "we cannot read its workload"
        return self._by_storage(pod, workload)

    def forbidding_budget(self, pod: Pod) -> str | None:
        never = (budget for budget in self._snapshot.budgets_of(pod) if budget.max_unavailable in (0, "0%"))
        return next((f"the budget {budget.name} says maxUnavailable: 0" for budget in never), None)

    def lost_endpoint(self, pod: Pod) -> str | None:
        """Why a Service would be left without an endpoint, however early the replacement starts."""
        if service := self._snapshot.service_relying_on(pod):
            return f"the Service {service.name} selects it by a label that its replacement would lack"
        return None

    def _by_storage(self, pod: Pod, workload: Controller) -> str | None:
        for name in pod.lasting_claims:
            claim = self._snapshot.claims.get((pod.namespace, name))
            if not claim:
                return f"we cannot read its claim {name}"
            if modes := _ONE_NODE.intersection(claim.access_modes):
                return f"its claim {name} is {min(modes)}"
        template = self._snapshot.template_of(pod)
        if workload.replicas == 1 and template and template.writes_to:
            return f"it is a single replica that writes to the volume {template.writes_to}, which two pods may corrupt"
        if workload.replicas == 1 and (folders := host_path_data(pod)):
            return f"it is a single replica that writes to {folders[0]}, which two pods may corrupt"
        return None

    def _by_selectors(self, pod: Pod) -> str | None:
        """Releasing takes a label away, which must change nothing but who controls the pod."""
        snapshot, released = self._snapshot, _as_released(pod)
        changed = [
            *(f"the Service {s.name}" for s in {*snapshot.services_of(pod)} ^ {*snapshot.services_of(released)}),
            *(f"the budget {b.name}" for b in {*snapshot.budgets_of(pod)} ^ {*snapshot.budgets_of(released)}),
            *(
                f"the NetworkPolicy {policy.namespace}/{policy.name}"
                for policy in snapshot.network_policies.values()
                if policy.tells_apart(pod, released)
            ),
        ]
        if {*snapshot.terms_toward(pod)} != {*snapshot.terms_toward(released)}:
            changed.append("a pod's affinity or anti-affinity")
        if any(map(_counts_by_hash, pod.spec.spread + pod.spec.affinity + pod.spec.anti_affinity)):
            changed.append("its own spread or affinity")
        if changed:
            return f"{min(changed)} selects it by {TEMPLATE_HASH}, which it would lose"
        if lost := self.lost_endpoint(pod):
            return lost
        adopter = self._adopter(released)
        return f"{adopter} would adopt it once it is released" if adopter else None

    def _adopter(self, released: Pod) -> Ref | None:
        """A controller takes any pod that has none and that its selector matches."""
        if self._adopters is None:
            self._adopters = {}
            for each in self._snapshot.controllers.values():
                by_hash = any(r.key == TEMPLATE_HASH and not r.accepts(None) for r in each.selector.requirements)
                if each.ref.kind not in ("Deployment", "StatefulSet") and each.selector and not by_hash:
                    self._adopters.setdefault(each.ref.namespace, []).append(each)
        near = self._adopters.get(released.namespace, ())
        return next((each.ref for each in near if each.selector.matches(released.labels)), None)


class SurgeTracker(MoveTracker):
    """A move whose old pod serves until the end, so that whatever goes wrong before then costs no pod."""

    def __init__(self, move: Move, scene: Scene, cluster: ClusterAccess) -> None:
        super().__init__(move, scene, cluster)
        self._owner = cast(Owner, move.pod.owner)
        self._answer: Answer | None = None  # to the release
        self._replicas = scene.snapshot.workload(move.pod).replicas
        self._retries = 0
        self._eviction: Eviction | None = None  # of the old pod
        self._attempt_at = 0.0
        self._due_at: float | None = None  # when the old pod was first no longer needed
        self._rolled_back = False

    def start(self, version: str, time_left: float) -> None:
        self.asked_at = self._cluster.session.clock.now()
        try:
            self._answer = self._release()
        except ClusterError:
            # It may have been released all the same, so it is rolled back as the run ends.
            self._answer = Answer("released")
            raise

    @property
    def can_be_undone(self) -> bool:
        return True

    def answer(self) -> Answer | None:
        return self._answer

    def _release(self) -> Answer:
        try:
            raw = release(self._cluster.session.api, self.move.pod, self._owner)
        except ApiError as error:
            if error.status >= 500 or error.status in (401, 408):
                raise
            # What was refused may have been the repetition of a request whose answer was lost.
            if self._cluster.check.is_released(self.move.pod):
                return Answer("released")
            return Answer("gone" if self._cluster.check.is_going(self.move.pod) else "refused", str(error))
        return Answer("gone" if "deletionTimestamp" in raw["metadata"] else "released")

    def is_overdue(self, now: float) -> bool:
        """The replacement need not wait for the old pod to go. That pod's eviction has a time limit of its own."""
        patience = self._scene.ready_timeout + self.move.min_ready + (_TURN if self._due_at else 0)
        return self._ended is None and not self._eviction and now - (self._started or now) > patience

    def abandon(self) -> Iterator[Event]:
        if self._ended is not None:
            yield from super().abandon()
            return
        try:
            events = list(self._conclude(0) if self._eviction else self._fail(0, "the run had to end"))
        except (EvenkeelError, Halt) as error:
            note = f"it may still be released, and serves until the next run clears it: {error}"
            events = [self._end(Happened.UNKNOWN, 0, note)]
        yield from map(_blameless, events)

    def _bind(self, new: Pod, now: float) -> Iterator[Event]:
        """An init container may be migrating data, so a pod that has one is never sent back.

        Nor is one whose old pod has stopped serving, since the app is waiting for it.
        """
        useful = self._snapshot.nodes[new.node].bit & self.move.placement.useful
        if useful or new.spec.has_init_containers or not self._old_serves:
            yield from super()._bind(new, now)
        elif self._retries < _RETRIES and not new.ready and self._send_back(new):
            yield self._event(Happened.RETRIED)
            self._retries, self._found = self._retries + 1, None
        else:
            yield from self._fail(now, f"its replacement landed on {new.node}, where it does not help")

    def _send_back(self, new: Pod) -> bool:
        self._cluster.session.lease.check_holder()
        self._scene.dismissed.add(new.uid)
        eviction = self._cluster.eviction(new)
        eviction.attempt("")
        return (eviction.conclude() or Answer("refused")).verdict in ("evicted", "gone")

    def _judge(self, now: float) -> Iterator[Event]:
        new = self._replacement if self.landed_on else None
        if self._old_is_leaving and not self._eviction:
            # Somebody else has removed the old pod, so all that is left is to see the new one start.
            yield from super()._judge(now)
        elif self._eviction and self._old_is_leaving:
            yield from self._conclude(now)
        elif new and self._health.has_failed(new, now):
            yield from self._give_way(now, f"its replacement {new.name} on {new.node} {describe(new)}")
        elif new and (doom := self._snapshot.nodes[new.node].doom):
            yield from self._give_way(now, f"the node of its replacement, {new.node}, is {doom}")
        elif self._scene.relapsed and not self._eviction and self._old_serves:
            # The same cause may strike this replacement too, just as late.
            yield from map(_blameless, self._fail(now, "another replacement has failed after it was available"))
        elif now >= self._attempt_at and (stand_ins := self._stand_ins(new, now)) is not None:
            if self._has_its_turn(now):
                yield from self._evict_old(stand_ins, now)
        elif self._eviction and now >= self._attempt_at:
            yield from self._give_way(now, _RELAPSED)

    def _stand_ins(self, new: Pod | None, now: float) -> list[Pod] | None:
        """The pods that take over from the old one, or None while it is still needed."""
        if new:
            return [new] if self._health.is_available(new, now) else None
        if not self._needless:
            return None
        # A rollout or a scale-down has taken the replacement's place.
        workload = self._snapshot.workload_named(self.move.workload)
        pods = [p for p in workload.pods if p.uid in workload.serving] if workload else []
        gone = {self.move.pod.uid, *self._scene.dismissed}
        available = [p for p in pods if p.uid not in gone and p.is_available(self._snapshot.now, self.move.min_ready)]
        return available[:1] if len(available) >= min(workload.replicas if workload else 0, self._replicas) else None

    def _has_its_turn(self, now: float) -> bool:
        if not (self._is_endpoint and self.move.min_ready):
            return True
        self._due_at = self._due_at or now
        return self._scene.endpoints.are_quiet(now) or now - self._due_at >= _TURN

    def _evict_old(self, stand_ins: list[Pod], now: float) -> Iterator[Event]:
        # Renewing may take long, so the last look at the stand-ins comes after it.
        self._cluster.session.lease.insist_on_holding()
        if not all(map(self._cluster.check.still_serves, stand_ins)):
            self._attempt_at = now + 1
            if self._eviction:
                yield from self._conclude(now, _RELAPSED)
            return
        self._cluster.session.lease.check_holder()
        self._eviction = self._eviction or self._cluster.eviction(self.move.pod)
        if (wait := self._eviction.attempt("")) is None:
            if self._is_endpoint:
                self._scene.endpoints.changed(now)
            yield from self._conclude(now)
        else:
            self._attempt_at = now + wait

    def _give_way(self, now: float, note: str) -> Iterator[Event]:
        yield from self._conclude(now, note) if self._eviction else self._fail(now, note)

    def _conclude(self, now: float, note: str | None = None) -> Iterator[Event]:
        """After asking for the old pod's eviction. While that may yet take effect, both pods have to stay."""
        answer = (self._eviction.conclude() if self._eviction else None) or Answer("refused", "it was cut short")
        if answer.verdict == "unclear":
            yield self._end(Happened.IN_DOUBT, now, answer.message)
        elif answer.verdict not in ("evicted", "background", "gone"):
            yield from self._fail(now, note or f"its eviction was refused: {answer.message}")
        elif note:
            yield from super()._fail(now, note)
        else:
            self._available = bool(self._replacement)
            yield self._end(Happened.AVAILABLE if self._available else Happened.REMOVED, now)

    def _fail(self, now: float, note: str) -> Iterator[Event]:
        """Roll back, if there is still an old pod to go back to."""
        move, snapshot, new = self.move, self._snapshot, self._replacement
        if self._old_is_leaving:
            yield from super()._fail(now, note)
            return
        if self._cluster.check.has_stopped_serving(move.pod):
            # Given back, it might make its ReplicaSet delete the replacement, which is all the hope that the app has.
            yield from super()._fail(now, f"{note}; it was not rolled back, since the old pod no longer serves")
            return
        if is_last_to_serve(snapshot, self._cluster.check, self._owner, move.min_ready):
            note += "; it stays released, since a rollout has scaled its ReplicaSet to zero and no other is available"
        elif not self._give_back([new] if new else []):
            yield from super()._fail(now, note)
            return
        snapshot.shift_use(move.pod, self._loaded, -1, move.new)
        snapshot.shift_use(move.pod, move.pod.node, 1)
        self._rolled_back = True
        yield self._end(Happened.ROLLED_BACK, now, note)

    def _give_back(self, spare: list[Pod]) -> bool:
        """False if somebody has removed the old pod, which the watch has yet to show."""
        self._cluster.session.lease.insist_on_holding()
        raw = restore(self._cluster.session.api, self.move.pod, self._owner, spare)
        # The ReplicaSet may drop another surge's replacement in its place, and that surge must not count on this one.
        self._scene.dismissed.update(pod.uid for pod in spare)
        return raw is not None and "deletionTimestamp" not in raw["metadata"]

    @property
    def _old_serves(self) -> bool:
        old, snapshot = self.move.pod, self._snapshot
        return not self._old_is_leaving and snapshot.pods[old.uid].ready and snapshot.nodes[old.node].ready

    @property
    def _old_is_leaving(self) -> bool:
        old = self._snapshot.pods.get(self.move.pod.uid)
        return not old or old.finished or (old.terminating and not old.released)

    @property
    def _surplus_is_gone(self) -> bool:
        if not self._rolled_back:
            return self._old_is_gone
        old = self._snapshot.pods.get(self.move.pod.uid)
        return not (old and old.released) and not (self._found and self._found.uid in self._snapshot.pods)


def _blameless(event: Event) -> Event:
    """Nothing is held against a workload whose surge was cut short."""
    what = Happened.UNKNOWN if event.what is Happened.FAILED else event.what
    return event if what is Happened.AVAILABLE else event._replace(what=what, time=None)


def _as_released(pod: Pod) -> Pod:
    """The pod as the scheduler and every selector see it once its ReplicaSet has let go of it."""
    return pod.relabelled({key: value for key, value in pod.labels.items() if key != TEMPLATE_HASH})


def _counts_by_hash(rule: PodTerm | Spread) -> bool:
    keys = {requirement.key for requirement in rule.selector.requirements} | {key for key, _ in rule.label_keys}
    return TEMPLATE_HASH in keys
