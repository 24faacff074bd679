# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import hashlib
import os
import socket
from typing import Any

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.modules import InPlaceAction
from ..plugin_utils._ansible.progress import ProgressAction
from ..plugin_utils._report.maintaining import check_lines, summary_lines


class ActionModule(ProgressAction, InPlaceAction):
    """Runs the module private_maintenance, shows its progress and its tables, and tells it which run this is.

    The step `summary` needs no module, so it also works when the cluster is out of reach.
    """

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        if self.task.args["step"] == "summary":
            show(self.task, ["", *summary_lines(self.task.args["records"])])
            return {}
        # Each task runs in a child of ansible-playbook. Containers may share a host name and a process id, but each
        # run has a temporary folder with a random name.
        pid, run = os.getppid(), hashlib.sha256(DEFAULT_LOCAL_TMP.encode()).hexdigest()[:6]
        self.task.args |= {"pid": pid, "holder": f"process {pid} on {socket.gethostname()} (run {run})"}
        result = super().run(tmp, task_vars)
        if "outlook" in result:
            show(self.task, ["", *check_lines(result.pop("outlook"), result.pop("advice")), ""])
        # Ansible prints all that a failed task returns.
        return {key: result[key] for key in result.keys() - {"nodes", "batches"}} if result.get("failed") else result
