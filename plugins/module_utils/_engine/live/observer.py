"""Waits on the cluster through its watches, and knows when they can be trusted."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..api.client import Api
from ..api.clock import Clock
from ..api.resources import RESOURCES
from ..errors import ClusterError
from ..sources.informer import Informer

# In seconds: for the snapshot to become current again, and before a wait makes us suspect the watches.
_OUTAGE = 90.0
_SUSPICION = 2.0


class Observer:
    """Every wait of a live run goes through it. `interrupt` is called all the while, and may raise Halt."""

    def __init__(self, informer: Informer, clock: Clock, interrupt: Callable[[], None]) -> None:
        self.informer = informer
        self.interrupt = interrupt
        self._clock = clock

    def until(self, done: Callable[[], object], timeout: float = math.inf) -> bool:
        started, suspicion, wait = self._clock.monotonic(), _SUSPICION, 0.0
        while True:
            self.interrupt()
            self.informer.drain(wait)
            if done():
                return True
            waited = self._clock.monotonic() - started
            if (wait := min(timeout - waited, 0.1)) <= 0:
                return False
            if waited > suspicion:
                self.informer.reopen()
                suspicion = 2 * waited + _SUSPICION

    def pause(self, seconds: float) -> None:
        self.until(lambda: False, seconds)

    def expect_pods_on(self, api: Api, node: str) -> None:
        """Lists a node's pods directly. `insist` then waits until the watch has caught up with them."""
        listed = api.request("GET", RESOURCES["Pod"].path(), query={"fieldSelector": f"spec.nodeName={node}"})
        for pod in listed.get("items") or ():
            self.informer.expect("Pod", pod)

    def insist(self, doubt: Callable[[], object] = lambda: None) -> None:
        """Wait until the watches are sound, and `doubt` has nothing to say. Nothing is decided before that."""
        cause: object = None

        def settled() -> bool:
            nonlocal cause
            cause = self.informer.trouble() or doubt()
            return not cause

        if not self.until(settled, _OUTAGE):
            raise ClusterError(f"We cannot follow the cluster: {cause}")
        self.informer.drain()
