"""What pods say of a patch whose run was killed. Days may have passed, so not every restart is the patch's fault."""

from __future__ import annotations

from collections.abc import Sequence

from ..cluster.pod import MINUTES, Pod
from ..planning.availability import min_ready_unwatched
from ..sizing.patches import Values, amount
from ..sizing.subjects import OOM_KILLED
from .target import Target


def has_held(target: Target, values: Values, pods: Sequence[Pod], now: float, min_ready: float) -> bool:
    """Whether all its pods have these values, half have proved themselves, and none is short of memory or down."""
    if not pods or not (target.rolled_out or all(_runs_with(pod, values) for pod in pods)):
        return False
    doubtful = [pod for pod in pods if not pod.is_available(now, min_ready_unwatched(pod, min_ready))]
    killed = any(OOM_KILLED in (s.terminated, s.last_terminated) for pod in doubtful for s in pod.statuses)
    crashing = any(pod.restarts and pod.is_broken(now) for pod in doubtful)
    return not killed and not crashing and 2 * (len(pods) - len(doubtful)) >= target.replicas


def past_restarts(pods: Sequence[Pod], now: float) -> frozenset[str]:
    """The uids of the pods whose restarts so far we overlook: they have come back, or ran for minutes before."""

    def is_past(pod: Pod) -> bool:
        if pod.ready:
            return not pod.is_flapping(now)
        return not pod.is_broken(now) and (pod.ready_changed or 0) - (pod.created or now) >= MINUTES

    return frozenset(pod.uid for pod in pods if pod.restarts and is_past(pod))


def _runs_with(pod: Pod, values: Values) -> bool:
    sides = {c.name: {"requests": c.requests, "limits": c.limits} for c in pod.spec.containers}
    return all(
        setting.container in sides
        and sides[setting.container][setting.side].get(setting.resource) == amount(setting, q)
        for setting, q in values.items()
    )
