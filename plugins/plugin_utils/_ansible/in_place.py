"""Runs a module from the collection's own folder where that is possible.

For each run of a playbook, Ansible parses every file of the engine to pack it, and for each task Python compiles them
again, since it keeps no bytecode for a zip file. That takes longer than planning a small cluster. On the controller the
files are at hand, so Ansible packs only the module private_in_place, which imports the real one from where it is.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible.playbook.task import Task

from .piped import PipedAction

_MODULES = Path(__file__).parents[2] / "modules"


class InPlaceAction(PipedAction):
    """The action plugin of the module with the same name. Anywhere but on the controller, it is packed as usual."""

    def _execute_module(self, *args: Any, **kwargs: Any) -> Any:
        if args or "module_name" in kwargs or not self._runs_as_ansible_does(kwargs["task_vars"]):
            return super()._execute_module(*args, **kwargs)
        module = _MODULES / f"{type(self).__module__.rpartition('.')[2]}.py"
        with environment(self._task, _EVENKEEL_MODULE=str(module)):
            return super()._execute_module("evenkeel.k8s.private_in_place", **kwargs)

    def _runs_as_ansible_does(self, task_vars: Any) -> bool:
        """On the same machine, as the same user and with the same Python, it can read the same files."""
        host = task_vars.get("ansible_delegated_vars", {}).get(self._task.delegate_to, task_vars)
        python = self._templar.template(host.get("ansible_python_interpreter", ""))
        return bool(self._connection.transport == "local" and not self._connection.become and python == sys.executable)


@contextmanager
def environment(task: Task, **variables: str) -> Iterator[None]:
    """Adds to the environment of the task's module."""
    before = task.environment
    task.environment = [*(before or ()), variables]
    try:
        yield
    finally:
        task.environment = before
