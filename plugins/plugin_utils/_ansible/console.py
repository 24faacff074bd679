"""Printing from an action plugin, whichever callback is in use."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable

from ansible.constants import DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
from ansible.playbook.task import Task
from ansible.utils.display import Display

from ...module_utils._engine.wording import printable

# A program reads the output of a JSON callback, and would trip over anything else in it.
_TO_STDERR = "json" in DEFAULT_STDOUT_CALLBACK


def _buffered_stdout() -> int | None:
    """A copy of standard output's descriptor, if that is a pipe or a file, which Ansible flushes only between tasks."""
    stream = sys.__stdout__
    if stream is None or stream is not sys.stdout or stream.line_buffering or stream.write_through:
        return None
    return os.dup(stream.fileno())


# Ansible cuts a worker off from standard output. Its main process imports an action plugin before it starts a worker
# for it, so the worker inherits this copy.
_STDOUT = None if _TO_STDERR else _buffered_stdout()


def show(task: Task, lines: Iterable[str]) -> None:
    """Prints the lines in one piece, so that those of another host never come between them."""
    if not task.no_log:
        Display().display("\n".join(map(printable, lines)), stderr=_TO_STDERR)


def show_at_once(task: Task, line: str) -> None:
    """Prints a line that must not wait for the end of the task."""
    if _STDOUT is None:
        show(task, [line])
    elif not task.no_log:
        Display().display(printable(line), log_only=True)
        # The reader may have left, as `head` does, and the run must still come to its end.
        with contextlib.suppress(OSError):
            os.write(_STDOUT, f"{printable(line)}\n".encode())
