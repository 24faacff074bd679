"""Work on a thread that, unlike an executor's, does not hold up the exit of a run that was told to stop."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_MOST_AT_ONCE = 12


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits.
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def at_once(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """For requests that do not depend on each other. It lets them all end, and then raises the first one's error."""
    slots = threading.Semaphore(_MOST_AT_ONCE)
    futures = []
    for job in jobs:
        slots.acquire()
        futures.append(future := in_background(job))
        future.add_done_callback(lambda _: slots.release())
    wait(futures)
    return [future.result() for future in futures]
