"""Notices that the job was cancelled, so that no eviction follows."""

from __future__ import annotations

import os
import signal
import threading
from pathlib import Path, PurePath
from types import FrameType
from typing import Any, Self

from ..planning.plan import Halt


class Cancellation:
    """Notices a signal, or the end of the Ansible process above us.

    Ansible starts its workers in sessions of their own, so killing a job's process group does not reach a module.
    """

    def __init__(self, processes: Path = Path("/proc")) -> None:
        self._processes = processes
        self._signalled = False
        self._parent = os.getppid()
        self._ancestors = _ansible_ancestors(processes)
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self._signalled = True

    def check(self) -> None:
        orphaned = any(_parent_of(self._processes, pid) is None for pid in self._ancestors)
        if self._signalled or os.getppid() != self._parent or orphaned:
            raise Halt("error", "the run was cancelled")


def _parent_of(processes: Path, pid: int) -> int | None:
    """None for a process that has ended, and on a system without /proc. 0 for one that entered a container."""
    try:
        state, parent = (processes / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else int(parent)


def _ansible_ancestors(processes: Path) -> list[int]:
    """Up to the outermost ansible command. The shell that started that may well end first."""
    chain, kept, pid = [], 0, _parent_of(processes, os.getpid())
    while pid and pid > 1 and (parent := _parent_of(processes, pid)) is not None:
        chain.append(pid)
        try:
            words = (processes / f"{pid}/cmdline").read_text(errors="replace").split("\0")[:2]
        except OSError:
            break
        if any(PurePath(word).name in ("ansible", "ansible-playbook") for word in words):
            kept = len(chain)
        pid = parent
    return chain[:kept]
