"""The options of one step of the role maintenance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..drain.options import DrainOptions
from ..errors import InputError
from ..planning.guards import Guards
from ..run.options import RunOptions
from ..strategies.drain import DrainRules
from .alerts import Alerts
from .node_state import Pass

_AS_GIVEN = ("step", "batch_size", "node_timeout", "holder", "pid", "load_balancer_delay")
# What k8s_drain is told beside the options that a pass hands on to it.
_OF_A_DRAIN = {"name": ["any"], "drain_selector": None, "state": "drain", "avoid_nodes": None}
_OF_A_RUN = {"snapshot": None, "max_rows": 0}


@dataclass(frozen=True, slots=True)
class MaintenanceOptions:
    """Which step to take, on which nodes, and as part of which pass."""

    step: str
    nodes: list[str]
    selector: str
    this_pass: Pass
    batch_size: int
    before: Mapping[str, str]  # by node, as the step `gate` returned it
    moves: list[Mapping[str, Any]]  # as the drain of the batch returned them
    notes: Mapping[str, Any]  # what the batch's earlier steps have handed on for its record
    queue: list[list[str]]  # the batches after this one
    node_timeout: int
    alerts: Alerts
    load_balancer_delay: int  # 0 leaves the nodes in their load balancers
    holder: str  # names this run of ansible-playbook
    pid: int | None  # the lock is kept for as long as this process runs
    drain_rules: DrainRules  # they tell which pods a drain leaves on a node
    run: RunOptions  # of each drain

    @property
    def guards(self) -> Guards:
        return self.run.guards

    @classmethod
    def read(cls, params: Mapping[str, Any]) -> MaintenanceOptions:
        nodes, selector = params["nodes"] or [], (params["selector"] or "").strip()
        if params["step"] == "survey" and not nodes and not selector:
            raise InputError("Say which nodes are meant, with maintenance_selector or with an inventory of them.")
        if twice := [name for name, times in Counter(nodes).items() if times > 1]:
            raise InputError(f"maintenance_node_name: several hosts stand for the node {twice[0]}.")
        if (delay := params["load_balancer_delay"]) < 0:
            raise InputError(f"maintenance_load_balancer_delay must be 0 or more seconds, not {delay}.")
        return cls(
            nodes=nodes,
            selector=selector,
            this_pass=Pass(params["id"] or "", params["tasks"]),
            before=params["before"] or {},
            moves=params["moves"] or [],
            notes=params["notes"] or {},
            queue=params["queue"] or [],
            alerts=Alerts(params["prometheus"], params["alerts"]),
            drain_rules=DrainOptions.read({**params, **_OF_A_DRAIN}).rules,
            run=RunOptions.read({**params, **_OF_A_RUN}, check_mode=True),
            **{name: params[name] for name in _AS_GIVEN},
        )
