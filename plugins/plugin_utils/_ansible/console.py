"""Printing from an action plugin, at once and whichever callback is in use."""

from __future__ import annotations

import contextlib
import io
import sys
from collections.abc import Iterable
from typing import Any

from ansible.constants import DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
from ansible.playbook.task import Task
from ansible.utils.display import Display

from .._report.wording import printable


def _display_unless_closed(*args: Any, **kwargs: Any) -> None:
    with contextlib.suppress(BrokenPipeError):
        Display.display(Display(), *args, **kwargs)


# A worker hands what it prints to a thread of Ansible's main process. That process imports an action plugin before it
# starts a worker for it, so the following takes effect there.
if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.line_buffering:
    # Ansible would not flush a pipe or a file until the next task.
    sys.stdout.reconfigure(line_buffering=True)
    # If the reader has left, as `head` does, the error would end that thread, and Ansible would wait for it forever.
    Display().display = _display_unless_closed  # type: ignore[method-assign]


def show(task: Task, lines: Iterable[str]) -> None:
    """Prints the lines in one piece, so that those of another host never come between them."""
    if not task.no_log:
        # A program reads the output of a JSON callback, and would trip over anything else in it.
        Display().display("\n".join(map(printable, lines)), stderr="json" in DEFAULT_STDOUT_CALLBACK)
