"""A role's own variables, checked before its first step."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from ansible.errors import AnsibleFilterError
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._engine.errors import FAILURES, InputError
from .._report.formats import FORMATS, file_names
from .options import absolute, blank, is_path, on_controller, words
from .plans import read_plan

_FAIL_ON = ("limit", "timeout", "busy", "paused", "unhealthy", "misplaced", *FAILURES, "unresolved", "held")
# The most nodes that Kubernetes supports, so that a report shows each.
_REPORT_ROWS = 5000
_NO_INVENTORY = "localhost"


def settings(given: Mapping[str, Any], role: str, host: object, tags: Collection[str] = ()) -> dict[str, Any]:
    host, named = str(host).strip() or _NO_INVENTORY, given.get("cluster_name")
    # Any other host is its cluster's name, so that two hosts never share their series or their folder.
    name = str(named).strip() if host == _NO_INVENTORY and not blank(named) else host
    reporting = not blank(given["report_dir"])
    defaults = {
        "preview": False,
        "metrics_server": False,
        "measure": reporting,
        "audit": reporting or not blank(given.get("audit_fail_on")),
        "descheduler": False,
    }
    saving = not blank(given.get("save_plan"))
    if saving and not given["check_mode"]:
        raise AnsibleFilterError(
            "rebalance_save_plan saves the plan of a dry run, so it needs --check. "
            "To carry out a saved plan, give its file as rebalance_approved_plan."
        )
    offered = ("prometheus",) if role == "maintenance" else FORMATS
    formats = _chosen(f"{role}_report_formats", given.get("report_formats"), offered)
    return {
        "host": host,
        "name": name,
        "started": time.time(),
        **{name: _switch(f"{role}_{name}", given.get(name), on or name in tags) for name, on in defaults.items()},
        "fail_on": _chosen(f"{role}_fail_on", given.get("fail_on"), _FAIL_ON),
        "report_folder": f"{absolute(given['report_dir'])}/{_folder_name(name)}" if reporting else "",
        "plan_file": on_controller(given["save_plan"]) if saving else "",
        "plan_options": _plan_options(given.get("approved_plan"), host),
        "report_files": file_names(role, formats or offered),
        "node_rows": {"max_rows": _REPORT_ROWS} if reporting or saving else {},
        **(_rightsizing(given) if role == "rightsize" else {}),
    }


def _folder_name(name: str) -> str:
    """A cluster may be named after an ARN or a URL."""
    return name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def _rightsizing(given: Mapping[str, Any]) -> dict[str, Any]:
    apply = _switch("rightsize_apply", given["apply"], default=False)
    for name in ("output_dir", "snapshot"):
        if apply and not blank(given[name]):
            raise AnsibleFilterError(f"rightsize_apply patches a cluster, so it cannot be used with rightsize_{name}.")
    return {
        "apply": apply,
        "rebalance": _switch("rightsize_rebalance", given["rebalance"], default=True),
        "output_dir": "" if blank(given["output_dir"]) else absolute(given["output_dir"]),
    }


def _plan_options(plan: object, host: str) -> dict[str, Any]:
    """A file is read once and at the start, so that every step goes by the same plan."""
    try:
        return {"approved_plan": read_plan(on_controller(plan), host)} if is_path(plan) else {}
    except InputError as error:
        message = f"rebalance_approved_plan: {error}"
    raise AnsibleFilterError(message)


def _switch(variable: str, value: object, default: bool) -> bool:
    if blank(value):
        return default
    try:
        return bool(boolean(value))  # type: ignore[no-untyped-call]
    except TypeError:
        pass
    raise AnsibleFilterError(f"{variable} must be true or false, not {value!r}.")


def _chosen(variable: str, value: object, choices: Sequence[str]) -> list[str]:
    chosen = words(value)
    for word in chosen:
        if word not in choices:
            raise AnsibleFilterError(f"{variable} takes {', '.join(choices)}, but not {word!r}.")
    return chosen
