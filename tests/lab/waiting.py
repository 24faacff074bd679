"""Wait for a condition, never for a fixed time."""

import time


def wait_until(condition, what="the condition", timeout=60, every=0.02):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}")
        time.sleep(every)
    return value
