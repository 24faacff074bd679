# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..module_utils._engine.errors import InputError
from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.modules import PipedAction
from ..plugin_utils._report.formats import content
from ..plugin_utils._report.results import Results, Row
from ..plugin_utils._report.runs import RunFigures, read_figures
from ..plugin_utils._roles.pushgateway import push
from ..plugin_utils._roles.shared import Shared


class ActionModule(PipedAction):
    """Renders a role's report on the controller, has the module store it on the role's host, and pushes the metrics."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            shared = Shared.read(lambda name: self.template(task_vars.get(name)))
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        role = self.task.args["role"]
        results, settings = Results.of_role(role, task_vars), task_vars[f"__{role}_settings"]
        outcome = self._write(results, settings, shared.history, task_vars) if settings["report_folder"] else {}
        if outcome.get("failed"):
            results = replace(results, errors=[*results.errors, outcome.get("msg", "")])
        warning = shared.pushgateway and push(results, shared.pushgateway)
        return {**outcome, "changed": False, **({"warnings": [warning]} if warning else {})}

    def _write(self, results: Results, settings: Row, keep: int, task_vars: Any) -> Row:
        folder, metrics = settings["report_folder"], f"{results.role}.prom"
        # Dry runs have a history of their own, so that trying things out never displaces what really happened.
        series = f"{results.role}-check" if results.dry else results.role
        place = {"folder": folder, "series": series, "metrics": metrics, "keep": keep}
        if (earlier := self._module(place, task_vars)).get("failed"):
            return earlier
        runs = read_figures(earlier["figures"])
        files = {name: content(results, name, runs, earlier["metrics"]) for name in settings["report_files"]}
        files = {name: text.encode(errors="backslashreplace").decode() for name, text in files.items()}
        run = {"files": files, "time": results.time, "figures": RunFigures.of(results).text()}
        if (written := self._module(place | run, task_vars)).get("failed"):
            return written
        if not results.under_way:
            show(self.task, [f"[{results.host}] The report is in {folder}."])
        return {}

    def _module(self, options: dict[str, Any], task_vars: Any) -> Row:
        self.task.args = options
        result: dict[str, Any] = super().run(None, task_vars)
        result.pop("invocation", None)
        return result
