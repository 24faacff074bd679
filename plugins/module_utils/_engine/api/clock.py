"""The time of a run. It is passed in, so that a test can let minutes go by at once."""

from __future__ import annotations

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property


class ServerTime:
    """The API server's time of day, as the Date headers of its answers show it. Until the first, it is the machine's.

    It runs on the monotonic clock, so that it makes no jump when somebody sets the machine's.
    """

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def correct(self, date: str, asked_at: float) -> None:
        """Take in the Date of an answer that has just arrived, and what time.monotonic() was before the request.

        A Date has whole seconds, so it gives only a range. If we are outside that, we go to its early end: a pod then
        counts as younger than it is, never as older, and each later answer can only bring us closer.
        """
        with suppress(ValueError, OverflowError):
            second = parsedate_to_datetime(date).timestamp()
            earliest, latest = second - time.monotonic(), second + 1 - asked_at
            if not earliest <= self._offset <= latest:
                self._offset = earliest


class Clock:
    """The cluster's time of day, and the machine's timers. All times are in seconds."""

    @cached_property
    def server_time(self) -> ServerTime:
        """An Api corrects that of its own clock with each answer."""
        return ServerTime()

    def follow(self, other: Clock) -> None:
        """Tell the same time of day as that clock from now on."""
        self.server_time = other.server_time

    def now(self) -> float:
        """The time of day, for comparing with the cluster's timestamps."""
        return self.server_time.now()

    def monotonic(self) -> float:
        """For timeouts."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
