# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._engine.errors import InputError
from ..module_utils._engine.wording import printable
from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.private_api import ControllerAction
from ..plugin_utils._report.results import Results, Row
from ..plugin_utils._report.runs import RunFigures
from ..plugin_utils._report.terminal import preview_lines, result_lines
from ..plugin_utils._roles.clusters import cluster_lines
from ..plugin_utils._roles.plans import hosts_of_same_cluster, plan_text
from ..plugin_utils._roles.shared import Shared
from ..plugin_utils._roles.spelling import misspelt_variables
from ..plugin_utils._roles.stats import stats, without_templates


class ActionModule(ControllerAction):
    """Takes one of the steps that a role takes on the controller, before or after its modules."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        steps = {
            "spelling": self._spelling,
            "review": self._review,
            "verdict": self._verdict,
            "summary": self._summary,
            "save": self._save,
            "clusters": self._clusters,
        }
        return steps[self.task.args["step"]](task_vars)

    def _spelling(self, task_vars: Row) -> dict[str, Any]:
        try:
            Shared.read(lambda name: self.template(task_vars.get(name)))
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        misses = misspelt_variables(task_vars, self.task.args["prefixes"])
        if not misses:
            return {}
        questions = (f"There is no variable {wrong}. Did you mean {right}?" for wrong, right in misses.items())
        advice = "If a variable is your own, give it a name that is less like ours."
        return {"failed": True, "msg": " ".join([*questions, advice])}

    def _review(self, task_vars: Row) -> dict[str, Any]:
        host, hostvars = task_vars["inventory_hostname"], task_vars["hostvars"]
        plans = {name: hostvars[name].get("__rebalance_planned", {}) for name in task_vars["ansible_play_hosts_all"]}
        if len(same := hosts_of_same_cluster(plans, host)) > 1:
            advice = "Give each its own evenkeel_connection, or pick one with --limit."
            return {"failed": True, "msg": f"The hosts {' and '.join(same)} are one cluster. {advice}"}
        files = {name: hostvars[name].get("__rebalance_settings", {}).get("plan_file") for name in plans}
        if files[host] and len(same := [name for name in files if files[name] == files[host]]) > 1:
            advice = "Put inventory_hostname into rebalance_save_plan, so that each has its own."
            return {"failed": True, "msg": f"The hosts {' and '.join(same)} would save to one file. {advice}"}
        lines = preview_lines(plans[host])
        if self.task.args["show"]:
            show(self.task, ["", f"The plan for {host}:", "", *lines])
        return {"msg": lines}

    def _verdict(self, task_vars: Row) -> dict[str, Any]:
        return {"verdict": printable(Results.of_role(self.task.args["role"], task_vars).verdict)}

    def _summary(self, task_vars: Row) -> dict[str, Any]:
        results = Results.of_role(self.task.args["role"], task_vars)
        lines = result_lines(results)
        show(self.task, ["", f"The result for {results.host}:", "", *lines])
        return {
            "msg": lines,
            "verdict": printable(results.verdict),
            "failures": without_templates(results.failures),
            "figures": RunFigures.of(results).text(),
            "ended": results.now,
            "ansible_stats": {"data": stats(results), "per_host": False, "aggregate": True},
        }

    def _clusters(self, task_vars: Row) -> dict[str, Any]:
        if not (lines := cluster_lines(self.task.args["role"], task_vars)):
            return {}
        show(self.task, ["", *lines])
        return {"msg": lines}

    def _save(self, task_vars: Row) -> dict[str, Any]:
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
