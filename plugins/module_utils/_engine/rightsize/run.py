"""One run of k8s_rightsize against a cluster."""

from __future__ import annotations

from dataclasses import replace

from ..api.resources import RESOURCES
from ..cluster.pod import Ref
from ..errors import ClusterError, InputError
from ..live.lease import PAUSED
from ..live.rights import Right, require
from ..live.session import Session
from ..planning.plan import Halt
from ..results.misspellings import check_workloads
from ..rules.health import Health, has_proved_itself
from ..sizing.patches import Values
from ..sources.kinds import TO_RESIZE
from ..sources.listing import read_cluster
from ..wording import some
from .obstacles import check_patch, out_of_hours, risk_of_loss, why_left_alone
from .options import RightsizeOptions
from .outcome import WorkloadOutcome, sentence
from .record import ANNOTATION, Pacing, PatchState, Record, decode_record
from .rollout import Rollouts, has_held
from .rollout_plan import plan_rollout
from .rollout_room import RolloutRoom
from .target import Target
from .workloads import Workloads

_ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
_UNFINISHED = (
    "Run again soon: until then, a workload that was rolling out keeps our pace, which can hold back its own rollouts"
)


class RightsizingRun:
    """Patches or restores workloads one at a time, and stops at the first that fails."""

    def __init__(self, session: Session, options: RightsizeOptions) -> None:
        self.outcomes: dict[Ref, WorkloadOutcome] = {}
        self.halt: Halt | None = None
        self._session, self._options = session, options
        self._workloads = Workloads(session.api)
        self._rollouts = Rollouts(self._workloads, session.clock, session.pause, self._say, options.guards)
        self._known_room: RolloutRoom | None = None
        self._unrestored: list[WorkloadOutcome] = []  # those whose pods are in trouble with our values

    def run(self) -> None:
        """Every row is checked against the cluster before the first is acted on."""
        session, patches = self._session, {patch.ref: patch for patch in self._options.patches}
        refs = self._options.to_restore or list(patches)
        for ref in refs:
            target = self._find(ref)
            if ref in patches:
                check_patch(patches[ref], target)
        self.outcomes = {ref: WorkloadOutcome(ref) for ref in refs}
        try:
            with session.cancellation, session.locked():
                if session.dry and session.lease.paused:
                    session.warn(f"A real run would stop, since {session.lease} has the annotation {PAUSED}.")
                if named := self._options.guards.allow_downtime_for:
                    check_workloads(self._room.snapshot, "allow_downtime_for", named)
                for ref in self._unfinished() if self._options.to_restore is None else ():
                    self._resume(self._find(ref), self.outcomes.setdefault(ref, WorkloadOutcome(ref)))
                for ref in refs:
                    session.check_lock()
                    if ref in patches:
                        self._apply(self._find(ref), patches[ref].values, self.outcomes[ref])
                    else:
                        self._restore(self._find(ref), self.outcomes[ref])
                if planned := [ref for ref, outcome in self.outcomes.items() if outcome.kind == "planned"]:
                    session.foresee(right for ref in planned for right in _rights(ref))
        except Halt as halt:
            self.halt = halt
        except (ClusterError, InputError) as error:
            if not any(outcome.changed for outcome in self.outcomes.values()):
                raise
            self.halt = Halt("error", f"{sentence(str(error))} {_UNFINISHED}")
        if self._unrestored and not self.halt:
            causes = (f"{each.name}: {each.reason}" for each in self._unrestored)
            self.halt = Halt("not_ready", sentence(f"Pods are down, and still have our values. {some(causes, ' ')}"))

    def _find(self, ref: Ref) -> Target:
        if target := self._workloads.find(ref):
            return target
        raise InputError(
            f"workloads: there is no {ref} in the namespace {ref.namespace} on {self._session.api.server}."
        )

    def _say(self, target: Target, words: str) -> None:
        self._session.say(f"{target.ref.namespace}/{target.ref}: {words}")

    @property
    def _room(self) -> RolloutRoom:
        """The cluster is read again after each rollout."""
        if not self._known_room:
            snapshot = read_cluster(self._session.api, TO_RESIZE).snapshot
            for warning in snapshot.warnings:
                self._session.warn(warning)
            self._known_room = RolloutRoom(snapshot, self._session.admission(snapshot))
        return self._known_room

    def _unfinished(self) -> list[Ref]:
        """Those that a killed run has left, whether or not our rows name them: the audit takes them for done."""
        records = (
            (ref, decode_record(controller.annotations.get(ANNOTATION)))
            for ref, controller in self._room.snapshot.controllers.items()
            if ref.kind in _ROLLING_KINDS
        )
        return sorted(ref for ref, record in records if record and record.unfinished)

    def _resume(self, target: Target, outcome: WorkloadOutcome) -> None:
        if not (record := target.record):
            return
        self._session.check_lock()
        outcome.before, outcome.after, outcome.changed = record.previous, record.applied, True
        if self._session.dry:
            outcome.conclude("planned", "An earlier run was interrupted. A real run finishes or restores its patch")
            return
        snapshot, self._known_room = self._room.snapshot, None
        pods, min_ready = target.placed_pods(snapshot), target.min_ready(self._options.guards.min_ready_seconds)
        self._say(target, "taking over from a run that was interrupted")
        if record.state is PatchState.restoring:
            cause, outcome.undone = "An earlier run was interrupted. ", True
            final = record.ended(PatchState.failed) if record.reverts else None
            self._stop_unless(self._rollouts.restore(target, record, outcome, cause, final, target.replicas), outcome)
        elif has_held(target, record, pods, snapshot.now, min_ready):
            self._rollouts.keep(target, record, outcome)
        else:
            whole = replace(target, available=target.replicas)
            known = {pod.uid: Health.taken_over(pod, snapshot.now, min_ready) for pod in pods}
            self._stop_unless(self._rollouts.follow_or_undo(whole, record, outcome, known=known), outcome)

    def _apply(self, target: Target, values: Values, outcome: WorkloadOutcome) -> None:
        if outcome.kind == "restored":
            return  # Its patch is not tried again in the run that has just undone it.
        if not (values := target.differing(values)):
            if not outcome.changed:
                outcome.conclude("unchanged")
            return
        outcome.before, outcome.after = target.current(values), values
        if isinstance(plan := self._plan(target, values), str):
            outcome.conclude("skipped", plan)
            return
        self._note_side_effects(target, values, outcome)
        if self._session.dry:
            outcome.changed = True
            outcome.conclude("planned")
        else:
            self._patch(target, values, plan, outcome)

    def _plan(self, target: Target, values: Values, *, urgent: bool = False) -> Pacing | str:
        """Returns the reason if the workload must be left alone. Old values are not held to the tests of new ones."""
        snapshot, options, is_new = self._room.snapshot, self._options, self._options.to_restore is None
        if reason := why_left_alone(target, snapshot, options.guards, values if is_new else None):
            return reason
        if is_new and (name := self._workloads.vertical_autoscaler(target.ref)):
            return f"VerticalPodAutoscaler {name} sets its requests. Tune that, or set its updateMode to Off"
        if isinstance(plan := plan_rollout(snapshot, target, options, urgent=urgent), str):
            return plan
        paced, lease = replace(target, strategy=plan[0]), self._session.lease
        if not urgent and (reason := out_of_hours(paced, snapshot, options.guards)):
            return reason
        risk = is_new and risk_of_loss(paced, snapshot, lease.holds, lease.moved)
        return risk or self._room.book(paced, values) or plan[1]

    def _note_side_effects(self, target: Target, values: Values, outcome: WorkloadOutcome) -> None:
        requests = {setting.resource for setting in values if setting.side == "requests"}
        autoscalers = self._room.snapshot.autoscalers.values()
        outcome.autoscaled = any(each.target == target.ref and each.resources & requests for each in autoscalers)
        outcome.helm_release = target.controller.managers.helm_release

    def _patch(self, target: Target, values: Values, pacing: Pacing, outcome: WorkloadOutcome) -> None:
        require(self._session.api, _rights(target.ref))
        # Admission may round our values or add to them, and the record must hold those that the workload really gets.
        admitted = self._workloads.write(target, values, target.record, dry_run=True)
        applied = admitted.current(values | target.differing(admitted.values))
        if not target.differing(applied):
            outcome.conclude("unchanged")
            return
        self._say(target, ", ".join(f"{key} {outcome.before[key] or 'unset'} -> {new}" for key, new in values.items()))
        self._roll_out(target, Record(PatchState.rolling, target.current(applied), applied, pacing), outcome)

    def _roll_out(self, target: Target, record: Record, outcome: WorkloadOutcome) -> None:
        self._session.check_lock()
        self._known_room = None
        self._workloads.write(target, record.applied, record)
        outcome.changed = True
        self._stop_unless(self._rollouts.follow_or_undo(target, record, outcome, target.record), outcome)
        self._say(target, "done")

    def _restore(self, target: Target, outcome: WorkloadOutcome) -> None:
        record = target.record
        if not record or not (record.unfinished or target.differing(record.previous)):
            outcome.conclude("unchanged", "It has no earlier values to restore")
            return
        if record.reverts:
            self._resume(target, outcome)
            return
        values = record.previous if record.unfinished else target.undoing(record)
        outcome.before, outcome.after = target.current(values), values
        # Pods that are in trouble with our values must not wait for a careful rollout.
        urgent = record.unfinished or self._is_unhealthy(target)
        plan: Pacing | str = record.pacing
        if not record.unfinished:
            changed = f"Its resources have changed since our patch. The values before that are in {ANNOTATION}"
            plan = self._plan(target, values, urgent=urgent) if target.differing(values) else changed
        if isinstance(plan, str):
            outcome.conclude("skipped", plan)
            self._unrestored += [outcome] if urgent and target.differing(values) else []
        elif self._session.dry:
            outcome.changed = True
            outcome.conclude("planned")
        elif urgent:
            self._known_room = None
            self._say(target, "restoring the old values")
            paced = replace(record, pacing=plan)
            self._stop_unless(self._rollouts.restore(target, paced, outcome, "", None, target.replicas), outcome)
        else:
            self._say(target, "restoring the old values")
            self._roll_out(target, Record(PatchState.rolling, outcome.before, values, plan, reverts=True), outcome)

    def _is_unhealthy(self, target: Target) -> bool:
        snapshot = self._room.snapshot
        crashing = any(p.restarts and not has_proved_itself(p, snapshot.now, 0) for p in target.placed_pods(snapshot))
        return crashing or not target.rolled_out or target.available < target.replicas

    @staticmethod
    def _stop_unless(succeeded: bool, outcome: WorkloadOutcome) -> None:
        if not succeeded:
            raise Halt("not_ready", f"{outcome.name}: {outcome.reason}")


def _rights(ref: Ref) -> list[Right]:
    """To patch a workload, and to undo that."""
    rights = [Right("patch", RESOURCES[ref.kind], "would fail", namespace=ref.namespace, name=ref.name)]
    if ref.kind == "StatefulSet":
        rights.append(Right("create", RESOURCES["Pod"], "would fail", subresource="eviction", namespace=ref.namespace))
    return rights
