"""The bases of our action plugins. No other file on the controller uses a private name of Ansible."""

from __future__ import annotations

from typing import Any

from ansible.playbook.task import Task
from ansible.plugins.action import ActionBase, normal


class Action(ActionBase):
    """Offers what we need of ActionBase under public names."""

    @property
    def task(self) -> Task:
        return self._task

    @property
    def connection(self) -> Any:
        return self._connection

    def template(self, value: object) -> object:
        return self._templar.template(value)

    def becomes_unprivileged(self) -> bool:
        return bool(self._is_become_unprivileged())  # type: ignore[no-untyped-call]


class ControllerAction(Action):
    """An action that does all its work on the controller."""

    _requires_connection = False


class ModuleAction(Action, normal.ActionModule):
    """An action that runs the module with the same name."""

    def module_to_pack(self, task_vars: Any) -> str:
        """Another module that is named here gets the task's options, and logs and fails under the task's name."""
        return str(self.task.action)

    def _configure_module(self, module_name: str, module_args: Any, task_vars: Any) -> Any:
        packed = self.module_to_pack(task_vars) if module_name == self.task.action else module_name
        return super()._configure_module(packed, module_args, task_vars)
