"""How a module is started on the controller: with its options in a pipe, and from the collection's own folder."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .private_api import ModuleAction

_MODULES = Path(__file__).parents[2] / "modules"


class PipedAction(ModuleAction):
    """The action plugin of every module that takes credentials. It hands the module its options through a pipe.

    Ansible otherwise writes them to a temporary file, tokens and an inline kubeconfig's private key too, and a signal
    leaves that file behind.
    """

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        # Over SSH or under sudo, pipelining takes away a terminal that may be needed, so it is the user's choice.
        if not self.runs_as_ansibles_user():
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        before = self.connection.get_option("pipelining")
        self.connection.set_option("pipelining", True)
        try:
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        finally:
            self.connection.set_option("pipelining", before)

    def runs_as_ansibles_user(self) -> bool:
        return self.connection.transport == "local" and not self.connection.become

    @contextmanager
    def environment(self, **variables: str) -> Iterator[None]:
        """Adds to the environment of the task's module."""
        before = self.task.environment
        self.task.environment = [*(before or ()), variables]
        try:
            yield
        finally:
            self.task.environment = before


class InPlaceAction(PipedAction):
    """Runs the module with the same name from the collection's folder, where that is possible.

    For each run of a playbook, Ansible parses every file of the engine to pack it, and for each task Python compiles
    them again, since it keeps no bytecode for a zip file. That takes longer than planning a small cluster. On the
    controller the files are at hand, so Ansible packs only private_in_place, which imports the real module.
    """

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        if not self._runs_in_place(task_vars):
            return super().run(tmp, task_vars)
        module = _MODULES / f"{type(self).__module__.rpartition('.')[2]}.py"
        with self.environment(_EVENKEEL_MODULE=str(module)):
            return super().run(tmp, task_vars)

    def module_to_pack(self, task_vars: Any) -> str:
        return "evenkeel.k8s.private_in_place" if self._runs_in_place(task_vars) else super().module_to_pack(task_vars)

    def _runs_in_place(self, task_vars: Any) -> bool:
        """On the same machine, as the same user and with the same Python, it can read the same files."""
        host = task_vars.get("ansible_delegated_vars", {}).get(self.task.delegate_to, task_vars)
        python = self.template(host.get("ansible_python_interpreter", ""))
        return self.runs_as_ansibles_user() and python == sys.executable
