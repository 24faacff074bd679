"""Why a workload must not be patched now. Each reason ends with the way forward."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from ..cluster.managers import Managers
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..planning.guards import Guards, full_name
from ..planning.holds import Hold, holds_in_force
from ..rules.wishes import Wish, keeps, outside_window, read_wishes, wishes_of, wishes_on
from ..sizing.patches import Patch, Values, amount, check_containers, check_limits
from .outcome import EndsInCommand
from .record import ANNOTATION, PatchState, decode_record
from .target import Target

BY_HAND = "Write the patch with output_dir and apply it yourself"
# The audit's suggestions drift from day to day, so values this close to those that failed count as the same.
_ALIKE = 0.1


def check_patch(patch: Patch, target: Target) -> None:
    """Raises InputError for a patch that does not fit its workload."""
    try:
        check_containers(patch.values, target.containers)
        check_limits(target.values | patch.values)
    except InputError as error:
        raise InputError(f"workloads ({patch.ref.namespace}/{patch.ref}): {error}.") from None


def why_left_alone(target: Target, snapshot: Snapshot, guards: Guards, new: Values | None) -> str | None:
    """`new` is None for a workload that is to get its old values back."""
    pods = target.placed_pods(snapshot)
    has_consent = guards.allow_downtime or (pods and all(guards.allows_downtime(snapshot, pod) for pod in pods))
    return (
        _excluded(target, snapshot)
        or _managed(target.controller.managers)
        or (_failed_before(target, new) if new else None)
        or _no_rollout(target)
        or (_unsettled(target) if new else None)
        or (None if has_consent else _outage(target))
    )


def _wishes(target: Target, snapshot: Snapshot) -> list[dict[str, Wish]]:
    """Those of its pods, and of the pods that it would make: it may have none, and no snapshot has a CronJob."""
    of_new_pods = wishes_on(snapshot, target.ref.namespace, None) | read_wishes(target.ref, target.annotations)
    return [of_new_pods, *(wishes_of(snapshot, pod) for pod in target.placed_pods(snapshot))]


def _excluded(target: Target, snapshot: Snapshot) -> str | None:
    refusal = next(filter(None, map(keeps, _wishes(target, snapshot))), None)
    return (
        refusal
        and f"Its team keeps it as it is: {refusal.detail.rstrip('?')}. Ask its team, since no option lifts that"
    )


def out_of_hours(target: Target, snapshot: Snapshot, guards: Guards) -> str | None:
    """A rollout starts only if it can end within its team's window, even if each step takes as long as it may."""
    if target.ref.kind == "CronJob" or not target.replicas:
        return None
    steps = math.ceil(target.replicas / (target.strategy.surge + target.strategy.unavailable))
    seconds = steps * (guards.ready_timeout + target.min_ready(guards.min_ready_seconds) + target.spec.grace_period)
    for wishes in _wishes(target, snapshot):
        if refusal := outside_window(wishes, snapshot.now, seconds):
            return f"Its rollout must keep to its team's hours: {refusal.detail}"
    return None


def _managed(managers: Managers) -> str | None:
    """By a controller that would undo a patch at once. Helm does so only when somebody runs it."""
    if syncer := managers.syncer:
        return (
            f"{syncer} manages it. Write the patch with output_dir, and commit it to the repository that it syncs from"
        )
    if managers.owner:
        return f"An operator manages it. Set the values in {managers.owner}, which owns it"
    return "The cluster's add-on manager manages it. Set the values through your provider" if managers.add_on else None


def _no_rollout(target: Target) -> str | None:
    """Why a new template would not reach its pods."""
    kind, strategy = target.ref.kind, target.strategy
    if target.controller.deleting:
        return "It is being deleted"
    if kind in ("ReplicaSet", "ReplicationController"):
        return f"A {kind} does not replace its pods when its template changes. {BY_HAND}"
    if strategy.type == "OnDelete" or strategy.partition:
        setting = f"partition {strategy.partition}" if strategy.partition else "OnDelete"
        return f"Its update strategy ({setting}) leaves the replacing of pods to you. {BY_HAND}"
    return "It is paused. Run again after kubectl rollout resume" if target.paused else None


def _outage(target: Target) -> str | None:
    if not target.available or target.strategy.unavailable < target.replicas:
        return None
    if target.strategy.type == "Recreate":
        cause = "Its strategy, Recreate, stops every pod before it starts a new one"
    elif target.replicas == 1:
        cause = "Its only pod would stop before the new one starts"
    else:
        cause = f"Its maxUnavailable lets all {target.replicas} pods stop at once"
    return f"{cause}. To accept that outage, set allow_downtime, or name {full_name(target.ref)} in allow_downtime_for"


def risk_of_loss(target: Target, snapshot: Snapshot, stored: Iterable[Hold], moved: Mapping[str, int]) -> str | None:
    """Why a pod that its rollout stops might stay down. `stored` and `moved` are what other runs left on the Lease."""
    if not target.stops_first:
        return None
    if hold := holds_in_force(snapshot, stored, moved).on(target.ref):
        return f"Its rollout stops a pod first, and {hold}. Run again when that is mended"
    return _neighbour_is_down(target, snapshot) or _budget_keeps_broken_pod(target, snapshot)


def _neighbour_is_down(target: Target, snapshot: Snapshot) -> str | None:
    """Pods that do not start even with their old values point to the namespace, such as to a Secret that is gone."""
    for ref, other in snapshot.controllers.items():
        # A ReplicaSet has only a copy of its Deployment's record.
        is_neighbour = ref.namespace == target.ref.namespace and ref != target.ref and ref.kind != "ReplicaSet"
        if is_neighbour and other.ready < (other.replicas or other.daemons):
            record = decode_record(other.annotations.get(ANNOTATION))
            if record and record.state is PatchState.failed:
                return (
                    f"Its rollout stops a pod first, and {ref} in this namespace is still short of pods after a patch "
                    "that failed. Run again when that has recovered"
                )
    return None


def _budget_keeps_broken_pod(target: Target, snapshot: Snapshot) -> str | None:
    """A StatefulSet never replaces a broken pod by itself, so undoing a patch takes an eviction."""
    pods = target.placed_pods(snapshot) if target.ref.kind == "StatefulSet" else []
    budgets = snapshot.budgets_of(pods[0]) if pods else []
    cause = "If a new pod broke, we could not evict it to undo the patch, since"
    if len(budgets) > 1:
        return f"{cause} several PodDisruptionBudgets cover it. Leave only one"
    for budget in budgets:
        if not budget.frees_unready and budget.healthy - 1 < max(budget.desired, 1):
            return (
                f"{cause} PodDisruptionBudget {budget.name} would keep it. "
                "Set unhealthyPodEvictionPolicy: AlwaysAllow in that budget"
            )
    return None


def _unsettled(target: Target) -> str | None:
    if not target.rolled_out:
        return "A rollout or a change of scale is under way. Run again when it has ended"
    if target.ref.kind == "StatefulSet" and target.available < target.replicas:
        return (
            f"Only {target.available} of its {target.replicas} pods are available, so its rollout would stall or stop "
            f"another. {BY_HAND}, or run again when all are available"
        )
    return None


def _failed_before(target: Target, values: Values) -> str | None:
    record = target.record
    if not record or record.state is not PatchState.failed or not (shared := values.keys() & record.applied.keys()):
        return None
    for setting in shared:
        failed = amount(setting, record.applied[setting]) or 0
        if abs((amount(setting, values[setting]) or 0) - failed) > _ALIKE * failed:
            return None
    return EndsInCommand(
        "Much the same values failed before, and cost it a pod. To try them again, first run: "
        f"kubectl -n {target.ref.namespace} annotate {str(target.ref).lower()} {ANNOTATION}-"
    )
