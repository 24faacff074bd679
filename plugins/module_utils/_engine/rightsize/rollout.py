"""Following a rollout to its end, and back again if it fails."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..api.clock import Clock
from ..cluster.pod import Pod
from ..planning.guards import Guards
from ..planning.plan import Halt
from ..rules.health import Health, describe, has_crashed, has_proved_itself, oom_killed_containers
from ..sizing.patches import Values, amount
from ..wording import some
from .outcome import EndsInCommand, WorkloadOutcome
from .record import PatchState, Record
from .target import Target
from .workloads import ContestedError, Workloads

_POLL = 0.5  # seconds
_CONTESTS = 3  # how often we work out again what is still ours, if somebody else writes at the same moment


@dataclass(slots=True)
class Rollouts:
    """Follows the rollout of one workload at a time, and undoes a patch that fails. Times are in seconds."""

    workloads: Workloads
    clock: Clock
    pause: Callable[[float], None]  # raises Halt if the run must end
    say: Callable[[Target, str], None]
    guards: Guards

    def follow_or_undo(
        self,
        target: Target,
        record: Record,
        outcome: WorkloadOutcome,
        earlier: Record | None = None,
        known: Mapping[str, Health] | None = None,
    ) -> bool:
        """Follows a patch that was just made, and undoes it if it fails. Returns whether it held.

        `earlier` is the record that the patch replaced. `known` has the health of pods that exist already, by uid.
        """
        outcome.conclude("failed", "The run ended during its rollout. The next run finishes or restores it")
        try:
            failure = None if target.ref.kind == "CronJob" else self._watch(target, record, known or {})
        except Halt as halt:
            # Nobody will watch these pods any more.
            self._put_back(self.workloads.refresh(target), record)
            outcome.conclude("failed", f"The old values were put back because {halt}. The next run sees it recover")
            raise
        fresh = self.workloads.refresh(target)
        if not fresh.still_ours(record):
            self.workloads.write(fresh, {}, earlier)
            outcome.conclude("failed", "Something else replaced all our values during the rollout, so we left it alone")
        elif failure:
            self.say(target, f"{failure}. Restoring the old values")
            outcome.conclude("failed", f"{failure}. The next run restores it")
            outcome.undone = True
            older = self.workloads.pods(fresh)[1]
            cost_a_pod = sum(pod.active for pod in older) < fresh.replicas
            final = record.ended(PatchState.failed) if cost_a_pod or record.reverts else earlier
            self.restore(fresh, record, outcome, f"{failure}. ", final, healthy=target.available)
        else:
            self.keep(fresh, record, outcome)
            return True
        return False

    def keep(self, target: Target, record: Record, outcome: WorkloadOutcome) -> None:
        """Ends a patch that has held."""
        self.workloads.write(target, {}, record.ended(PatchState.done))
        note = "Its next Job gets the new values" if target.ref.kind == "CronJob" else None
        if changed := target.differing(record.applied):
            note = f"Something else changed {some(map(str, changed))} meanwhile, and that stands"
        outcome.conclude("restored" if record.reverts else "patched", note)

    def restore(
        self, target: Target, record: Record, outcome: WorkloadOutcome, cause: str, final: Record | None, healthy: int
    ) -> bool:
        """Puts the old values back, and waits until `healthy` pods are available. `final` is the record to leave."""
        target = self._put_back(target, record)
        outcome.changed = True
        said = f"{cause}{'The patched' if record.reverts else 'The old'} values are back"
        if left := target.differing(record.previous):
            said += f" (other than {some(map(str, left))}, because of somebody else's change)"
        outcome.conclude("failed", f"{said}, but the run ended before it recovered")
        failure = None if target.ref.kind == "CronJob" else self._recover(target, healthy)
        if not failure:
            outcome.conclude("failed" if record.reverts else "restored", f"{said}, and it has recovered")
        else:
            said += f", but it has not recovered: {failure}"
            outcome.conclude("failed", EndsInCommand(said) if isinstance(failure, EndsInCommand) else said)
            final = record.ended(PatchState.failed)
        # Even without a recovery, the restoring is over: later runs must not be held up by this workload.
        self.workloads.write(self.workloads.refresh(target), {}, final)
        return not failure

    def _put_back(self, target: Target, record: Record) -> Target:
        """The old values need not prove themselves, so only the bounds on the number of pods stay in force."""
        bounds = {name: override for name, override in record.pacing.items() if name in ("maxSurge", "maxUnavailable")}
        restoring = replace(record, state=PatchState.restoring, pacing=bounds)
        for _ in range(_CONTESTS):
            with suppress(ContestedError):
                return self.workloads.write(target, target.undoing(record), restoring)
            target = self.workloads.refresh(target)
        return self.workloads.write(target, target.undoing(record), restoring)

    def _watch(self, target: Target, record: Record, known: Mapping[str, Health]) -> str | None:
        """Returns what went wrong. Each new pod that becomes Ready renews the time, since large workloads take long."""
        now, min_ready = self.clock.monotonic, target.min_ready(self.guards.min_ready_seconds)
        patience = self.guards.ready_timeout + min_ready
        deadline, most_ready, revision = now() + patience, 0, None
        health = defaultdict(partial(Health, min_ready, can_undo=True), known)
        early_restarts: dict[str, int] = {}  # those that each pod had when we first saw it Ready
        while (target := self.workloads.refresh(target)).still_ours(record):
            if target.revision != revision:
                # Somebody else's change of the template starts the rollout again, with our values in it.
                deadline, most_ready, revision = now() + patience, 0, target.revision
            new = self.workloads.pods(target)[0] if target.observed else []
            for pod in new:
                if health[pod.uid].has_failed(pod, now()):
                    return _describe_failure(pod, health[pod.uid], early_restarts.get(pod.uid))
                if pod.ready:
                    early_restarts.setdefault(pod.uid, pod.restarts)
            if (ready := sum(pod.ready for pod in new)) > most_ready:
                deadline, most_ready = now() + patience, ready
                self.say(target, f"{ready} of {target.replicas} new pods are Ready")
            proven = sum(health[pod.uid].is_available(pod, now()) for pod in new)
            if target.rolled_out and min(target.available, proven) >= target.replicas:
                break
            if now() >= deadline:
                return f"Its new pods were not available within {patience:g} s: {_why_not_ready(target, new)}"
            self._lower_partition(target, proven)
            self.pause(_POLL)
        return None

    def _lower_partition(self, target: Target, proven: int) -> None:
        """Lets the controller replace one more pod, once those that it has replaced have proved themselves."""
        if not target.record or not (partition := target.record.pacing.get("partition")):
            return
        if 0 < partition.ours == target.strategy.partition and proven >= target.replicas - partition.ours:
            pacing = target.record.pacing | {"partition": partition._replace(ours=partition.ours - 1)}
            self.workloads.write(target, {}, replace(target.record, pacing=pacing))

    def _recover(self, target: Target, healthy: int) -> str | None:
        patience = self.guards.ready_timeout + target.controller.min_ready
        deadline, most_ready = self.clock.monotonic() + patience, 0
        while True:
            target = self.workloads.refresh(target)
            restored, failed = self.workloads.pods(target) if target.observed else ([], [])
            ready = sum(pod.ready for pod in restored)
            if target.rolled_out and min(target.available, ready) >= min(healthy, target.replicas):
                return None
            # A StatefulSet waits for a broken pod to become Ready before it replaces it, which would be for ever.
            broken = [pod for pod in failed if not pod.ready and target.ref.kind == "StatefulSet"]
            refusal = self.workloads.evict(broken)
            if ready > most_ready:
                deadline, most_ready = self.clock.monotonic() + patience, ready
            elif self.clock.monotonic() >= deadline:
                return refusal or _why_not_ready(target, restored)
            self.pause(_POLL)


def has_held(target: Target, record: Record, pods: Sequence[Pod], now: float, min_ready: float) -> bool:
    """For the patch of a run that was killed: all pods have its values, half have proved themselves, none crashes."""
    ours = target.still_ours(record)
    if not ours or not pods or not (target.rolled_out or all(_runs_with(pod, ours) for pod in pods)):
        return False
    doubtful = [pod for pod in pods if not has_proved_itself(pod, now, min_ready)]
    return not any(has_crashed(pod, now) for pod in doubtful) and 2 * (len(pods) - len(doubtful)) >= target.replicas


def _runs_with(pod: Pod, values: Values) -> bool:
    sides = {c.name: {"requests": c.requests, "limits": c.limits} for c in pod.spec.containers}
    return all(
        setting.container in sides
        and sides[setting.container][setting.side].get(setting.resource) == amount(setting, quantity)
        for setting, quantity in values.items()
    )


def _describe_failure(pod: Pod, health: Health, early_restarts: int | None) -> str:
    """A restart before it was first Ready did no harm, so it is not the cause."""
    has_stopped = pod.finished or any(s.waiting or s.exit_code for s in pod.statuses if s.kind != "ephemeral")
    if pod.restarts == early_restarts and not has_stopped:
        return f"Its pod {pod.name} is not Ready any more"
    return (health.can_undo and _describe_crash(pod)) or f"Its pod {pod.name} {describe(pod)}"


def _describe_crash(pod: Pod) -> str | None:
    if killed := oom_killed_containers(pod):
        return f"The container {killed[0]} was OOM-killed in the new pod {pod.name}"
    for status in pod.statuses:
        if status.kind != "ephemeral" and (status.restarts or status.exit_code or status.waiting == "CrashLoopBackOff"):
            return f"The container {status.name} crashed in the new pod {pod.name}"
    return f"The new pod {pod.name} failed ({pod.reason or 'no reason given'})" if pod.phase == "Failed" else None


def _why_not_ready(target: Target, pods: list[Pod]) -> str:
    for pod in (pod for pod in pods if not pod.ready):
        waiting = next((status.waiting for status in pod.statuses if status.waiting), None)
        return f"{pod.name} is not Ready ({waiting or pod.phase})" if pod.node else f"{pod.name} found no node"
    return target.failure or f"{target.updated} of {target.replicas} pods are up to date, {target.available} available"
