"""Which failures urllib3 sends a request again for, and how long it keeps trying."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..errors import NoAnswerError
from .clock import Clock
from .failures import no_connection

_BROKEN = set(range(500, 600)) - {501}
_LONGEST_PAUSE = 30.0


def retry_after(response: Any) -> float | None:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else None


def retries(pauses: Sequence[float], patience: float, clock: Clock, also: Sequence[int] = ()) -> Any:
    """A urllib3.Retry that tries again after each pause. No attempt starts later than `patience` from now.

    It covers lost connections, 5xx answers, 429 with Retry-After, and the statuses in `also`.
    """
    retry = _paced()(len(pauses), allowed_methods=None, status_forcelist=_BROKEN.union(also), raise_on_status=False)
    retry.pace = pauses, clock.monotonic() + patience, clock
    return retry


@cache
def _paced() -> Any:
    import urllib3

    class Paced(urllib3.Retry):
        """urllib3's own has no deadline, sleeps on the machine's clock, and retries a certificate that is refused."""

        pace: tuple[Sequence[float], float, Clock]
        pause: float

        def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
            # An API server that has just started refuses everyone until it has read its RBAC rules.
            lost = [bool(attempt.error) for attempt in self.history if attempt.error or attempt.status == 403]
            return (status_code == 403 and any(lost[-2:])) or super().is_retry(method, status_code, has_retry_after)

        def increment(self, method: Any = None, url: Any = None, *_: Any, **outcome: Any) -> Paced:
            following = super().increment(method, url, **outcome)
            pauses, deadline, clock = following.pace = self.pace
            response, error = outcome.get("response"), outcome.get("error")
            asked = 0 if response is None else retry_after(response) or 0
            following.pause = max(pauses[len(self.history)], min(asked, _LONGEST_PAUSE))
            lasting = error and not isinstance(no_connection(error, url), NoAnswerError)
            if lasting or clock.monotonic() + following.pause > deadline:
                raise urllib3.exceptions.MaxRetryError(outcome["_pool"], url, error) from error
            return following

        def sleep(self, response: Any = None) -> None:
            self.pace[2].sleep(self.pause)

    return Paced
