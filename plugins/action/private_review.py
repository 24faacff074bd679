# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.console import show
from ..plugin_utils._ansible.private_api import ControllerAction
from ..plugin_utils._report.terminal import preview_lines
from ..plugin_utils._roles.plans import hosts_of_same_cluster


class ActionModule(ControllerAction):
    """Refuses hosts whose plans are for one cluster or one file, and prints this host's plan if asked to."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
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
