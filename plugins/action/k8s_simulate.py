# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.modules import InPlaceAction
from ..plugin_utils._report.page import page
from ..plugin_utils._report.simulating import answer_lines, simulation_report


class ActionModule(InPlaceAction):
    """Runs the module k8s_simulate, prints its answer, and writes its report on the controller."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> Any:
        result = super().run(tmp, task_vars)
        if "summary" not in result:
            return result
        host = task_vars["inventory_hostname"]
        show(self.task, ["", f"The answer for {host}:", "", *answer_lines(result), ""])
        if report := self.task.args.get("report"):
            path = Path(report).expanduser().absolute()
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(page(simulation_report(result, host)), encoding="utf-8")
            except OSError as error:
                return result | {"failed": True, "msg": f"report: {path} cannot be written: {error.strerror}."}
            show(self.task, [f"[{host}] The report is in {path}."])
        return result
