"""What a role's steps registered."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from typing import Any

from ...module_utils._engine.errors import FAILURES
from ...module_utils._engine.wording import some

Row = Mapping[str, Any]

_STEPS = ("measured", "audited", "planned", "reviewed", "rebalanced", "remeasured", "resized")
# A run that stops for one of these passes, but was kept from its work.
_TURNED_AWAY = ("busy", "paused", "unhealthy")
_SOME_TASK_FAILED = "A task failed. The job's output says why."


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
    _: KW_ONLY
    name: str = ""  # of the cluster, in metrics
    check_mode: bool = False
    started: float | None = None
    now: float = field(default_factory=time.time)
    drained: Sequence[Row] = ()  # the moves of a maintenance pass
    cordoned: Sequence[str] | None = None  # the nodes that the pass has not finished, if it got far enough to know
    under_way: bool = False  # the run has not ended, as when a pass begins a batch

    @classmethod
    def of_role(cls, role: str, variables: Row) -> Results:
        """Reads a host's variables, among which the role registers each step as `__<role>_<step>`."""
        steps = {name: variables.get(f"__{role}_{name}") for name in (*_STEPS, "finished", "drained", "cordoned")}
        run = {"check_mode": variables.get("ansible_check_mode"), "under_way": variables.get("__evenkeel_under_way")}
        if role == "rightsize":
            run["closing_failures"] = variables.get("__rebalance_summary", {}).get("failures")
        return cls.read({"role": role, **variables[f"__{role}_settings"], **steps, **run})

    @classmethod
    def read(cls, registered: Row) -> Results:
        steps = {name: step for name in _STEPS if (step := registered.get(name)) and not step.get("skipped")}

        def result(name: str) -> Row:
            return steps[name] if "summary" in steps.get(name, ()) else {}

        errors = [step.get("msg", _SOME_TASK_FAILED) for step in steps.values() if step.get("failed")]
        errors += registered.get("closing_failures") or ()
        # A role with tasks that register nothing notes whether it got to its end.
        cut_short = registered.get("finished") is False and not registered.get("under_way")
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
            errors=errors or [_SOME_TASK_FAILED] * cut_short,
            name=registered.get("name", registered["host"]),
            check_mode=bool(registered.get("check_mode")),
            started=registered.get("started"),
            drained=registered.get("drained") or (),
            cordoned=registered.get("cordoned"),
            under_way=bool(registered.get("under_way")),
        )

    @property
    def time(self) -> str:
        return f"{datetime.fromtimestamp(self.now, UTC):%Y-%m-%dT%H:%M:%SZ}"

    @property
    def dry(self) -> bool:
        """It left out what the role is there to do, because of check mode, the policy or the tags."""
        if self.role == "rebalance" and not self.check_mode:
            return not self.failures and self.rebalance.get("summary", {}).get("dry_run", True)
        return self.check_mode and self.role != "audit"

    @property
    def own(self) -> Row:
        """The result of rebalancing, unless it is only the plan that a real run made before it failed."""
        return self.rebalance if self.rebalance and (self.dry or not self.rebalance["summary"]["dry_run"]) else {}

    @property
    def holds(self) -> int | None:
        """None if the run did not get to look, which does not mean that there are none."""
        summary = self.own.get("summary")
        return int(summary["holds"]) if summary and summary["after"] else None

    @property
    def imbalance(self) -> dict[str, float]:
        """Before and after the moves, as far as it is known. An audit moves nothing."""
        if self.role == "audit" and self.utilization:
            return dict.fromkeys(("before", "after"), self.utilization["summary"]["imbalance"])
        summary = self.own.get("summary", {})
        return {moment: summary[moment]["imbalance"] for moment in ("before", "after") if summary.get(moment)}

    @property
    def stopped(self) -> str | None:
        return (self.own or self.rightsize).get("summary", {}).get("stopped")  # type: ignore[no-any-return]

    @property
    def outcome(self) -> str:
        return "failed" if self.failures else self.stopped or "finished"

    @property
    def succeeded(self) -> bool:
        return not self.failures and self.stopped not in _TURNED_AWAY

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
        if "held" in self.fail_on and (holds := self.rebalance.get("holds")):
            held = some([f"the {hold['scope']} {hold['name']}" for hold in holds])
            return f"rebalance_fail_on has held. Held after a failure: {held}."
        return ""

    @property
    def failures(self) -> list[str]:
        return [failure for failure in (*self.errors, self.verdict) if failure]
