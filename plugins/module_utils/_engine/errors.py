"""Every error that the engine raises on purpose. The message is written for the operator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# The values of `summary.stopped` that fail a task, and a role's job with it.
FAILURES = ("not_ready", "preempted", "error")


class EvenkeelError(Exception):
    """Base class: the Ansible adapter turns these into a failed task."""


class EvenkeelWarning(UserWarning):
    """From code that has no result to put a warning in. The Ansible adapter shows it with the task's others."""


class InputError(EvenkeelError):
    """An option, policy or file cannot be used as it is."""


class ClusterError(EvenkeelError):
    """The cluster, or a service beside it, cannot be reached or does not allow the job."""


class ApiError(ClusterError):
    """The API server answered with a failure."""

    def __init__(self, message: str, status: int, causes: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.causes = causes
        self.retry_after: float | None = None  # in seconds


class NoAnswerError(ClusterError):
    """A request got no usable answer, so it may or may not have taken effect."""


@contextmanager
def suppress_status(*statuses: int) -> Iterator[None]:
    """Like contextlib.suppress, for the ApiErrors with these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
