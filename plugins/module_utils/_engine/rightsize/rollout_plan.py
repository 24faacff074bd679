"""A rollout takes down each of a workload's pods in turn, so a drain's rules say whether it may start, and how fast."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..methods.evict import Evict
from ..methods.surge import Surge
from ..planning.disruption import Disruption
from ..planning.ledger import Ledger
from ..rules.data import data_losses
from ..rules.groups import Groups
from ..rules.reasons import Reason, Refusal
from .options import RightsizeOptions
from .record import Override, Pacing
from .target import Target, UpdateStrategy

# What an urgent rollout does not wait for.
_PASSING = (Reason.BUDGET, Reason.REPLICAS_UNAVAILABLE, Reason.ROLLOUT)


def plan_rollout(
    snapshot: Snapshot, target: Target, options: RightsizeOptions, *, urgent: bool = False
) -> tuple[UpdateStrategy, Pacing] | str:
    """How its controller may replace pods and the settings that make it do so, or else why not and the way forward.

    An `urgent` one gives troubled pods their old values back. It keeps data and marks, but waits for no pod.
    """
    strategy = target.strategy
    if target.ref.kind == "CronJob" or not (pods := target.placed_pods(snapshot)):
        return strategy, {}
    guards = replace(options.guards, draining=frozenset(pod.node for pod in pods if pod.node))
    disruption = Disruption(snapshot, guards, in_rollout=True)
    surging = Surge(disruption)
    for pod in pods:
        for loss in data_losses(snapshot, pod):
            if not (loss.reason is Reason.EMPTY_DIR and options.delete_emptydir_data):
                return _explain(pod, loss)
        if not urgent and (forbidden := surging.forbidding_budget(pod)):
            return _explain(pod, Refusal(Reason.BUDGET, forbidden))
    overlap = next(filter(None, map(surging.against_overlap, pods)), None) if strategy.surge else None
    surge = 0 if overlap else strategy.surge
    refusals = [each for each in _in_turn(snapshot, disruption, pods) if not (urgent and each[1].reason in _PASSING)]
    for pod, refusal, lost_endpoint in refusals:
        # A new pod that starts first takes nothing away, except from a Service that would not select it.
        if not surge or (lost_endpoint and not guards.allows_downtime(snapshot, pod)):
            return _explain(pod, refusal, overlap or (lost_endpoint if surge else None))
    groups = Groups(snapshot).of(pods)
    if urgent:
        unavailable = strategy.unavailable
    elif refusals:
        unavailable = 0
    elif strategy.unavailable >= target.replicas > 1:
        # Its team wants all its pods replaced at once. That outage takes allow_downtime, which overrides no budget.
        unavailable = strategy.unavailable
        for group in groups:
            if group.is_budget and group.spare < target.available:
                return f"Its rollout stops all its pods at once, which {group} forbids. Give it a rolling update"
    else:
        unavailable = min(strategy.unavailable, max(min(group.spare for group in groups), 1))
    paced = strategy._replace(surge=surge, unavailable=unavailable if surge else max(unavailable, 1))
    return paced, _pacing(target, paced, 0 if urgent else int(target.min_ready(guards.min_ready_seconds)))


def _in_turn(snapshot: Snapshot, disruption: Disruption, pods: list[Pod]) -> Iterator[tuple[Pod, Refusal, str | None]]:
    """Each pod that a drain would not evict once those before it are replaced: why, and whether a Service needs it."""
    evicting, surging = Evict(disruption), Surge(disruption)
    with snapshot.transaction():
        for pod in pods:
            if refusal := evicting.check(pod, Ledger()):
                yield pod, refusal, surging.lost_endpoint(pod)
            new = snapshot.replacement(pod).booked(str(pod.node), "Running", ready=True)
            snapshot.drop(pod)
            snapshot.put(new)


def _explain(pod: Pod, refusal: Refusal, against_surge: str | None = None) -> str:
    words = [f"Its pod {pod.name} must stay, as in a drain: {refusal.detail}"]
    if against_surge and refusal.reason is not Reason.MARKED:
        words.append(f"Starting a new pod first is no way out, since {against_surge}")
    return ". ".join(filter(None, [*words, refusal.reason.cure_in_a_rollout]))


def _pacing(target: Target, paced: UpdateStrategy, min_ready: int) -> Pacing:
    """Left alone, a controller gives up an old pod as soon as a new one is Ready, and heeds no budget."""
    wanted = {}
    if paced != target.strategy and paced.type == "RollingUpdate":
        wanted["maxUnavailable"] = paced.unavailable
    if paced.surge != target.strategy.surge:
        wanted["maxSurge"] = paced.surge
    if (seconds := min(min_ready, target.most_min_ready)) > target.controller.min_ready:
        wanted["minReadySeconds"] = seconds
    # Such a StatefulSet ignores minReadySeconds in a rollout, so we let its pods through one by one.
    is_parallel = target.ref.kind == "StatefulSet" and not target.controller.ordered
    if is_parallel and min_ready and target.replicas > paced.unavailable:
        wanted["partition"] = target.replicas - 1
    return {name: Override(target.pacing[name], value) for name, value in wanted.items()}
