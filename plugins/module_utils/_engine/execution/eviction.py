"""The Eviction API: one attempt, and what its answer means."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..cluster.pod import Pod
from ..errors import ApiError, NoAnswerError
from ..sources.api import Api
from ..sources.resources import RESOURCES

_PODS = RESOURCES["Pod"]
_EVICT_ONLY = "descheduler.alpha.kubernetes.io/request-evict-only"


class Answer(NamedTuple):
    # "later" was refused for now, and "unclear" may or may not have taken effect.
    verdict: Literal["evicted", "background", "gone", "later", "unclear", "refused"]
    message: str = ""


def request_eviction(api: Api, pod: Pod, grace_period: int | None) -> Answer:
    """The uid makes it safe to repeat: it can never hit a namesake."""
    options: dict[str, object] = {"preconditions": {"uid": pod.uid}}
    if grace_period is not None:
        options["gracePeriodSeconds"] = grace_period
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    try:
        api.request("POST", _PODS.path(pod.namespace, pod.name, "eviction"), eviction, retry=False)
    except NoAnswerError as error:
        return Answer("unclear", str(error))
    except ApiError as error:
        return _interpret(api, error, pod)
    return Answer("evicted")


def _interpret(api: Api, error: ApiError, pod: Pod) -> Answer:
    message = str(error)
    if error.status == 429:
        started = _EVICT_ONLY in pod.annotations and "Eviction triggered evacuation" in message
        return Answer("background" if started else "later", message)
    if error.status in (404, 409):
        return Answer("gone" if is_going(api, pod) else "later", message)
    if error.status >= 500:
        return Answer("unclear", message)
    if error.status == 401 or (error.status == 403 and "cannot create resource" in message):
        raise error
    return Answer("refused", message)


def is_going(api: Api, pod: Pod) -> bool:
    metadata = (api.get(_PODS, pod.name, pod.namespace) or {}).get("metadata") or {}
    return metadata.get("uid") != pod.uid or "deletionTimestamp" in metadata
