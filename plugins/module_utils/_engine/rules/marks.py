"""The annotations by which a team says that a pod must not be disturbed."""

from __future__ import annotations

from ..cluster.pod import Pod
from ..cluster.times import format_duration, parse_duration
from ..errors import InputError

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
EXPENDABLE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def mark_on(pod: Pod, now: float) -> str | None:
    """The mark that protects the pod now, in words such as `it is annotated ...`."""
    if not pod.annotations:
        return None
    if pod.annotations.get(SAFE_TO_EVICT, "").lower() == "false":
        return annotated(pod, SAFE_TO_EVICT)
    value = pod.annotations.get(DO_NOT_DISRUPT, "false").lower()
    if value == "false":
        return None
    mark = annotated(pod, DO_NOT_DISRUPT)
    if value == "true":
        return mark
    try:
        duration = parse_duration(value)
    except InputError:
        # Karpenter would ignore it, but whoever wrote "1d" or "yes" meant to protect the pod.
        return f'{mark}, which counts as "true" since it is no duration such as 90m or 48h'
    # As in Karpenter, the duration runs from the pod's start.
    left = duration if pod.started is None else pod.started + duration - now
    return f"{mark}, which holds for another {format_duration(left)}" if left > 0 else None


def annotated(pod: Pod, key: str) -> str:
    return f'it is annotated {key}: "{pod.annotations[key][:40]}"'
