"""Save an ad hoc task's whole result: Ansible's own callbacks leave parts out."""

import json
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record"

    def v2_runner_on_ok(self, result):
        self._save(result, failed=False)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._save(result, failed=True)

    def _save(self, result, failed):
        warnings = [warning.event.msg for warning in result.warnings]
        whole = {**result.result, "failed": failed, "warnings": warnings}
        (Path.home() / "result.json").write_text(json.dumps(whole, default=str))
