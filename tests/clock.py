"""A clock for tests, on which timeouts run out without anybody sleeping through them."""

import time

from plugins.module_utils._engine.api.clock import Clock


class HurriedClock(Clock):
    """Its timeouts run `speed` times as fast, and sleeping takes no time. The time of day stays the cluster's."""

    def __init__(self, speed=1):
        self._state = (time.monotonic(), time.monotonic(), speed)

    def monotonic(self):
        real, ours, speed = self._state
        return ours + (time.monotonic() - real) * speed

    def sleep(self, seconds):
        self._state = (time.monotonic(), self.monotonic() + seconds, self._state[2])

    def hurry(self, speed):
        self._state = (time.monotonic(), self.monotonic(), speed)
