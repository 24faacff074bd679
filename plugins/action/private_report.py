# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from ansible.constants import DEFAULT_LOCAL_TMP  # type: ignore[attr-defined]
from ansible.plugins.action.copy import ActionModule as CopyAction

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.private_api import Action
from ..plugin_utils._report.formats import content
from ..plugin_utils._report.results import Results


class ActionModule(Action, CopyAction):
    """Renders a role's report on the controller, and copies its files to the host that the role runs on."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        role = self.task.args["role"]
        results, settings = Results.of_role(role, task_vars), task_vars[f"__{role}_settings"]
        with tempfile.TemporaryDirectory(dir=DEFAULT_LOCAL_TMP) as rendered:
            for name in settings["report_files"]:
                Path(rendered, name).write_bytes(content(results, name).encode(errors="backslashreplace"))
            self.task.args = {"src": f"{rendered}/", "dest": f"{settings['report_folder']}/", "mode": "u+rw"}
            copied = super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        if not copied.get("failed"):
            show(self.task, [f"[{results.host}] The report is in {settings['report_folder']}."])
        return {**copied, "changed": False}
