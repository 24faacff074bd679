# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.private_api import ControllerAction
from ..plugin_utils._roles.spelling import misspelt_variables


class ActionModule(ControllerAction):
    """Fails if a variable is a near miss of one that the role reads."""

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        misses = misspelt_variables(task_vars, self.task.args["prefixes"])
        if not misses:
            return {}
        questions = (f"There is no variable {wrong}. Did you mean {right}?" for wrong, right in misses.items())
        advice = "If a variable is your own, give it a name that is less like ours."
        return {"failed": True, "msg": " ".join([*questions, advice])}
