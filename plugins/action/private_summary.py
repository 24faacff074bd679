# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.private_api import ControllerAction
from ..plugin_utils._report.results import Results
from ..plugin_utils._report.terminal import result_lines
from ..plugin_utils._report.wording import printable
from ..plugin_utils._roles.stats import stats


class ActionModule(ControllerAction):
    """Prints a role's results, publishes them as set_stats does, and returns why the job must fail."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        results = Results.of_role(self.task.args["role"], task_vars)
        lines = result_lines(results)
        show(self.task, ["", f"The result for {results.host}:", "", *lines])
        return {
            "msg": lines,
            "verdict": printable(results.verdict),
            "ansible_stats": {"data": stats(results), "per_host": False, "aggregate": True},
        }
