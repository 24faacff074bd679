"""The Eviction API: asking for one eviction until the answer is clear."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from ..api.client import Api, Query
from ..api.clock import Clock
from ..api.resources import RESOURCES
from ..cluster.pod import Pod
from ..errors import ApiError, EvenkeelError, NoAnswerError
from ..planning.plan import Halt

# In seconds, between attempts.
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 4.0
# KubeVirt's webhook answers so when it has begun a live migration.
_IN_BACKGROUND = "Eviction triggered evacuation"
# These come with the status 500 too, but before anything has happened to the pod.
_REFUSALS = ("more than one PodDisruptionBudget", "denied the request", "failed calling webhook")


class Answer(NamedTuple):
    """What the API server said to a request for an eviction, or for the release with which a surge begins."""

    # "begun" is for a move whose first step asks for nothing.
    # "later" was refused for now, "forbidden" by RBAC, and "unclear" may or may not have taken effect.
    verdict: Literal["evicted", "released", "begun", "background", "gone", "later", "refused", "forbidden", "unclear"]
    message: str = ""
    retry_after: float = 0


class Eviction:
    """The attempts to evict one pod. `is_going` looks whether the pod is terminating or gone."""

    def __init__(
        self,
        api: Api,
        pod: Pod,
        grace_period: int | None,
        clock: Clock,
        patience: float,
        is_going: Callable[[Pod], bool],
    ) -> None:
        self.doubt: Answer | None = None  # of an attempt that may have taken effect, or may yet
        self.asked_at = 0.0
        self._api, self._pod, self._grace_period = api, pod, grace_period
        self._clock = clock
        self._deadline = clock.monotonic() + patience
        self._is_going = is_going
        self._pause = _FIRST_PAUSE
        self._answer: Answer | None = None

    def attempt(self, version: str) -> float | None:
        """Returns the seconds to wait before the next attempt, or None if there is to be none."""
        self.asked_at = self._clock.now()
        answer = self._answer = request_eviction(self._api, self._pod, version, self._grace_period)
        if answer.verdict == "unclear":
            self.doubt = answer
        wait, self._pause = max(self._pause, answer.retry_after), min(2 * self._pause, _LONGEST_PAUSE)
        again = answer.verdict in ("later", "unclear") and self._clock.monotonic() + wait <= self._deadline
        return wait if again and not self._is_going(self._pod) else None

    def conclude(self) -> Answer | None:
        """What has become of the pod. None if we never got as far as an answer."""
        answer = self._answer
        if not answer or answer.verdict in ("evicted", "background"):
            return answer
        try:
            if self._is_going(self._pod):
                return Answer("evicted" if self.doubt else "gone")
        except (EvenkeelError, Halt) as error:
            if self.doubt:
                return Answer("unclear", f"{self.doubt.message} Then: {error}")
        return self.doubt or answer


def request_eviction(
    api: Api, pod: Pod, version: str = "", grace_period: int | None = None, query: Query | None = None
) -> Answer:
    """The uid makes it safe to repeat, since it can never hit a namesake.

    The API server also grants the eviction of a pod that is already terminating. The resourceVersion makes it refuse
    instead, so that what somebody else has just deleted is not taken for our doing. A finished pod does without that:
    it has nothing to lose, and its Job's controller changes it just after its end.
    """
    preconditions = {"uid": pod.uid} | ({"resourceVersion": version} if version and not pod.finished else {})
    options: dict[str, object] = {"preconditions": preconditions}
    if grace_period is not None:
        options["gracePeriodSeconds"] = grace_period
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    path = RESOURCES["Pod"].path(pod.namespace, pod.name, "eviction")
    try:
        # The API server is to give up before we do, and not to evict the pod when we have stopped looking.
        timeout = {"timeout": f"{math.ceil(0.85 * api.timeout)}s"}
        api.request("POST", path, eviction, query={**timeout, **(query or {})}, retry=False)
    except NoAnswerError as error:
        return Answer("unclear", str(error))
    except ApiError as error:
        if error.status == 401:
            raise
        return _interpret(error)
    return Answer("evicted")


def _interpret(error: ApiError) -> Answer:
    message, retry_after = str(error), error.retry_after or 0
    if error.status == 429 and _IN_BACKGROUND in message:
        return Answer("background", message)
    if error.status in (404, 409, 429):
        return Answer("later", message, retry_after)
    if (error.status >= 500 or error.status == 408) and not any(words in message for words in _REFUSALS):
        return Answer("unclear", message, retry_after)
    return Answer("forbidden" if "cannot create resource" in message else "refused", message)
