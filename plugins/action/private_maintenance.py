# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import hashlib
import os
import socket
from typing import Any

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

from ..plugin_utils._ansible.modules import InPlaceAction
from ..plugin_utils._ansible.progress import ProgressAction


class ActionModule(ProgressAction, InPlaceAction):
    """Runs the module private_maintenance, shows its progress, and tells it which run of Ansible this is."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        # Each task runs in a child of ansible-playbook. Containers may share a host name and a process id, but each
        # run has a temporary folder with a random name.
        pid, run = os.getppid(), hashlib.sha256(DEFAULT_LOCAL_TMP.encode()).hexdigest()[:6]
        self.task.args |= {"pid": pid, "holder": f"process {pid} on {socket.gethostname()} (run {run})"}
        return super().run(tmp, task_vars)
