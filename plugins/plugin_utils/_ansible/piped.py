"""Hands a module its options through a pipe.

Ansible otherwise writes them to a temporary file, tokens and an inline kubeconfig's private key too, and a signal
leaves that file behind.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as ModuleAction


class PipedAction(ModuleAction):
    """The action plugin of every module that takes credentials."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        connection: Any = self._connection
        # Over SSH or under sudo, pipelining takes away a terminal that may be needed, so it is the user's choice.
        if connection.transport != "local" or connection.become:
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        before = connection.get_option("pipelining")
        connection.set_option("pipelining", True)
        try:
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        finally:
            connection.set_option("pipelining", before)
