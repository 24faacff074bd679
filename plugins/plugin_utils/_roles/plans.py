"""A dry run's plan as a file, which a person reads and a later run takes as its approved plan."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from typing import Any

import yaml

from ...module_utils._engine.errors import InputError
from .._report.results import Results, Row
from .stats import without_templates

_HEADING = """\
# A plan for moving pods. To carry it out, run the playbook with the same variables as the dry run, but with
# rebalance_approved_plan set to this file in place of rebalance_save_plan.
# Each entry under "moves" allows one pod of its workload to move. Delete an entry to withhold that move.
# The run plans afresh within these bounds, so it may choose another replica or another node.
"""
_SHOWN = ("namespace", "workload", "method", "pod", "from_node", "to_node", "downtime", "reason")


def plan_text(results: Results) -> str:
    result = results.rebalance
    document = {
        "host": results.host,
        "server": result["server"],
        "cluster": result["cluster"],
        "planned_at": results.time,
        "message": result["summary"]["message"],
        **({"truncated": {"moves": cut}} if (cut := result["truncated"].get("moves")) else {}),
        "moves": [{field: move[field] for field in _SHOWN} for move in result["moves"]],
    }
    return _HEADING + yaml.safe_dump(_plain(document), sort_keys=False, width=sys.maxsize)


def _plain(value: Any) -> Any:
    """Ansible hands over its own kinds of text, lists and mappings, which PyYAML does not know."""
    return json.loads(json.dumps(value))


def read_plan(path: str, host: str) -> Row:
    """Reads a saved plan. A dry run's result, its JSON report and what it published serve as well."""
    # Most runs have no plan to read, and need not wait for the reader to load.
    from ...module_utils._engine.documents import read_file
    from ...module_utils._engine.planning.approval import read_approval

    documents = read_file(path)
    plan = _unwrapped(documents[0], path, host) if len(documents) == 1 else None
    if not isinstance(plan, Mapping) or "moves" not in plan:
        raise InputError(f"{path} does not hold one plan. Save one with --check and rebalance_save_plan.")
    if isinstance(summary := plan.get("summary"), Mapping) and summary.get("dry_run") is False:
        raise InputError(f"{path} is the result of a real run, and not a plan.")
    approval = read_approval(plan, path)
    moves = [{key: value for key, value in move._asdict().items() if value is not None} for move in approval.moves]
    checked = {"cluster": approval.cluster, "moves": moves, "truncated": {"moves": approval.cut}}
    return without_templates(checked)  # type: ignore[no-any-return]


def _unwrapped(document: object, path: str, host: str) -> object:
    if not isinstance(document, Mapping):
        return None
    if isinstance(by_host := document.get("evenkeel_plan"), Mapping):
        if host not in by_host:
            raise InputError(f"{path} holds no plan for {host}, only for {', '.join(map(str, by_host))}.")
        return by_host[host]
    return document.get("rebalance", document)


def hosts_of_same_cluster(plans: Mapping[str, Row], host: str) -> list[str]:
    """The hosts whose plan is for the cluster of `host`, itself included. A plan that failed has no summary."""
    own = plans[host]

    def same(other: Row) -> bool:
        key = "cluster" if own["cluster"] and other["cluster"] else "server"
        return bool(own[key] == other[key])

    return [name for name, plan in plans.items() if "summary" in plan and same(plan)]
