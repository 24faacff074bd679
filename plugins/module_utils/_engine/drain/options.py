"""The options of k8s_drain beyond those of every run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..cluster.selectors import Selector, parse_selector
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..results.misspellings import check_nodes, select_node_names
from ..strategies.drain import DrainRules


@dataclass(frozen=True, slots=True)
class DrainOptions:
    """Which nodes are meant, and what is to become of them."""

    state: Literal["drain", "cordon", "uncordon"]
    names: list[str]
    selector: str
    avoid_nodes: list[str]
    rules: DrainRules  # without nodes
    grace_period: int | None
    wait_timeout: float | None  # for the last pods to terminate; 0 is for ever
    warnings: list[str]

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> DrainOptions:
        names, selector, delete = options["name"], (options["drain_selector"] or "").strip(), options["delete_options"]
        if bool(names) == bool(selector):
            raise InputError("Say which nodes are meant, either with name or with drain_selector.")
        grace, drains = delete["terminate_grace_period"], options["state"] == "drain"
        flags = {name: bool(delete[name]) for name in ("force", "ignore_daemonsets", "delete_emptydir_data")}
        if drains:
            _check(delete)
        ignored = "A terminate_grace_period of 0 is ignored, as in kubernetes.core. The shortest is 1."
        return cls(
            state=options["state"],
            names=names or [],
            selector=selector,
            avoid_nodes=options["avoid_nodes"] or [],
            rules=DrainRules(
                frozenset(),
                pod_selector((drains and options["pod_selectors"]) or []),
                **flags,
                node_returns=options["node_returns"],
            ),
            grace_period=grace if grace and grace > 0 else None,
            wait_timeout=delete["wait_timeout"],
            warnings=[ignored] if drains and grace == 0 else [],
        )

    def choose_nodes(self, snapshot: Snapshot) -> frozenset[str]:
        check_nodes(snapshot, "avoid_nodes", self.avoid_nodes)
        if self.names:
            return check_nodes(snapshot, "name", self.names)
        return select_node_names(snapshot, "drain_selector", self.selector)


def pod_selector(selectors: list[str]) -> Selector:
    try:
        return parse_selector(",".join(selectors))
    except InputError as error:
        raise InputError(f"pod_selectors: {error}") from None


def _check(delete: Mapping[str, Any]) -> None:
    if delete["disable_eviction"]:
        raise InputError(
            "delete_options.disable_eviction is not supported: deleting a pod bypasses its PodDisruptionBudget, so we "
            "remove pods only through the Eviction API. Without it, the task names any budget that is in the way."
        )
    if (delete["wait_timeout"] or 0) < 0:
        raise InputError(f"delete_options.wait_timeout must be 0 or more, not {delete['wait_timeout']}.")
