# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.private_api import ControllerAction
from ..plugin_utils._report.results import Results
from ..plugin_utils._roles.plans import plan_text


class ActionModule(ControllerAction):
    """Saves a dry run's plan on the controller."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        results, path = Results.of_role("rebalance", task_vars), Path(task_vars["__rebalance_settings"]["plan_file"])
        if results.errors or not results.rebalance or results.rebalance["summary"]["stopped"] == "error":
            show(self.task, [f"[{results.host}] There is no plan to save, so {path} is as it was."])
            return {}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(plan_text(results), encoding="utf-8")
        except OSError as error:
            return {"failed": True, "msg": f"rebalance_save_plan: cannot write {path}: {error.strerror}."}
        next_step = "To carry it out, give that file as rebalance_approved_plan."
        show(self.task, [f"[{results.host}] The plan is in {path}. {next_step}"])
        return {}
