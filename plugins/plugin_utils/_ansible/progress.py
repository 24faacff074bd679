"""Shows a module's progress while it runs.

Ansible reads a module's output only once the module has ended. So the module appends its progress to a file, which
the action plugin follows. Unlike a pipe, a file never holds the module up, and stays writable if Ansible is killed.
"""

from __future__ import annotations

import os
import re
import shlex
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

from .console import show_at_once
from .modules import PipedAction

_POLL_SECONDS = 0.1


class ProgressAction(PipedAction):
    """The action plugin of a module that reports progress."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        def say(line: str) -> None:
            show_at_once(self.task, f"[{task_vars['inventory_hostname']}] {line}")

        with self._following(say):
            return super().run(tmp, task_vars)

    @contextmanager
    def _following(self, say: Callable[[str], None]) -> Iterator[None]:
        # The module must be able to write to a private file of ours, and must end before we do.
        if self.connection.transport != "local" or self.becomes_unprivileged() or self.task.async_val:
            if not self.task.check_mode:
                say(f"Progress cannot be shown here. Follow the run with: {follow_command(self.task.args)}")
            yield
            return
        with followed_file(say) as path, self.environment(_EVENKEEL_PROGRESS=path):
            yield


@contextmanager
def followed_file(say: Callable[[str], None]) -> Iterator[str]:
    """Yields the path of a new file, and passes on each line that is appended to it, up to the last."""
    ended = threading.Event()

    def follow() -> None:
        unfinished, last_round = b"", False
        while not last_round:
            last_round = ended.wait(_POLL_SECONDS)
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            for line in lines:
                say(line.decode(errors="replace"))

    with tempfile.NamedTemporaryFile(dir=DEFAULT_LOCAL_TMP, prefix="progress-") as file:
        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield file.name
        finally:
            ended.set()
            follower.join()


def follow_command(options: Mapping[str, Any]) -> str:
    """The kubectl command that shows the progress in the Lease of a task with these options."""
    path, context = (options.get(name) or os.getenv(f"K8S_AUTH_{name.upper()}") for name in ("kubeconfig", "context"))
    command = ["kubectl"]
    # A kubeconfig may also be given whole, with its secrets, as a mapping or as text.
    if isinstance(path, str) and re.fullmatch(r"[\w./~@+ -]+", path):
        command += ["--kubeconfig", f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)]
    if context:
        command += ["--context", shlex.quote(str(context))]
    command += ["-n", shlex.quote(str(options.get("lock_namespace") or "kube-system"))]
    return " ".join(
        [*command, "get lease evenkeel -w -o custom-columns=PROGRESS:.metadata.annotations.evenkeel/progress"]
    )
