"""Work on a thread that, unlike an executor's, does not hold up the exit of a run that was told to stop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the thread that waits.
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
