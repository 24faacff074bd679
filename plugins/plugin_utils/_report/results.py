"""What a role's steps registered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ...module_utils._engine.errors import FAILURES

Row = Mapping[str, Any]

_STEPS = ("measured", "audited", "planned", "reviewed", "rebalanced", "remeasured", "resized")


@dataclass(frozen=True, slots=True)
class Results:
    """What the modules returned for one host in one run of a role.

    A module's result is empty if its step was skipped, or failed before it had a summary.
    """

    role: str
    host: str
    fail_on: Sequence[str]
    rebalance: Row
    utilization: Row
    utilization_after: Row
    audit: Row
    errors: Sequence[str]  # of the tasks that failed
    rightsize: Row
    acts: bool  # the role rightsize is to write or apply its suggestions
    time: str = field(kw_only=True, default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")

    @classmethod
    def of_role(cls, role: str, variables: Row) -> Results:
        """Reads a host's variables, among which the role registers each step as `__<role>_<step>`."""
        steps = {name: variables.get(f"__{role}_{name}") for name in _STEPS}
        settings = variables[f"__{role}_settings"]
        return cls.read({"role": role, "host": variables["inventory_hostname"], **settings, **steps})

    @classmethod
    def read(cls, registered: Row) -> Results:
        steps = {name: step for name in _STEPS if (step := registered.get(name)) and not step.get("skipped")}

        def result(name: str) -> Row:
            return steps[name] if "summary" in steps.get(name, ()) else {}

        return cls(
            role=registered["role"],
            host=registered["host"],
            fail_on=registered.get("fail_on", ()),
            rebalance=result("rebalanced" if "rebalanced" in steps else "planned"),
            utilization=result("measured"),
            utilization_after=result("remeasured"),
            audit=result("audited"),
            rightsize=result("resized"),
            acts=bool(registered.get("apply") or registered.get("output_dir")),
            errors=[step.get("msg", "A task failed.") for step in steps.values() if step.get("failed")],
        )

    @property
    def before_moves(self) -> Row:
        """The result that tells of the nodes, the hot ones among them and the Pending pods, before any move."""
        return self.rebalance or self.utilization

    @property
    def server(self) -> str:
        return str((self.before_moves or self.audit).get("server", ""))

    @property
    def cluster(self) -> str:
        """The UID of its namespace kube-system, if a module told it."""
        return str(self.rebalance.get("cluster") or self.utilization.get("cluster") or "")

    @property
    def verdict(self) -> str:
        """Why the job must fail although its tasks passed, or nothing."""
        if gate := self.audit.get("msg"):
            return str(gate)
        summary = (self.rebalance or self.rightsize).get("summary")
        if not summary:
            return ""
        if summary["stopped"] in FAILURES:
            return str(summary["message"])
        for cause in (summary["stopped"], "unresolved" if summary.get("unresolved") else None):
            if cause in self.fail_on:
                return f"rebalance_fail_on has {cause}. {summary['message']}"
        return ""

    @property
    def failures(self) -> list[str]:
        return [failure for failure in (*self.errors, self.verdict) if failure]
