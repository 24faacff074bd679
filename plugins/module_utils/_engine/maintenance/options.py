"""The options of one step of the role maintenance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..drain.options import pod_selector
from ..errors import InputError
from ..planning.guards import Guards
from ..strategies.drain import DrainRules
from .node_state import Pass

_AS_GIVEN = ("step", "batch_size", "timeout", "holder", "pid", "expect_cluster", "lock_namespace")


@dataclass(frozen=True, slots=True)
class MaintenanceOptions:
    """Which step to take, on which nodes, and as part of which pass."""

    step: str
    nodes: list[str]
    selector: str
    this_pass: Pass
    batch_size: int
    before: Mapping[str, str]  # by node, as the step `gate` returned it
    timeout: int
    holder: str  # names this run of ansible-playbook
    pid: int | None  # the lock is kept for as long as this process runs
    drain_rules: DrainRules  # they tell which pods a drain leaves on a node
    guards: Guards
    expect_cluster: str | None
    lock_namespace: str

    @classmethod
    def read(cls, params: Mapping[str, Any]) -> MaintenanceOptions:
        nodes, selector = params["nodes"] or [], (params["selector"] or "").strip()
        if params["step"] == "survey" and not nodes and not selector:
            raise InputError("Say which nodes are meant, with maintenance_selector or with an inventory of them.")
        if twice := [name for name, times in Counter(nodes).items() if times > 1]:
            raise InputError(f"maintenance_node_name: several hosts stand for the node {twice[0]}.")
        return cls(
            nodes=nodes,
            selector=selector,
            this_pass=Pass(params["id"] or "", params["tasks"]),
            before=params["before"] or {},
            drain_rules=DrainRules(frozenset(), pod_selector(params["pod_selectors"] or [])),
            guards=Guards(allow_downtime=params["allow_downtime"], min_ready_seconds=params["min_ready_seconds"]),
            **{name: params[name] for name in _AS_GIVEN},
        )
