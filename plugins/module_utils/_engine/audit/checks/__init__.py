"""Every check, by the name that operators know it by."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches

from ...cluster.budget import Budget
from ...cluster.snapshot import Snapshot
from ...sizing.subjects import Subject
from ...utilization.load import NodeLoad
from ..findings import Problem
from . import availability, declared, load_balancers, measured, teams

WORKLOAD_CHECKS: dict[str, Callable[[Subject], Problem | None]] = {
    "oom-killed": measured.oom_killed,
    "memory-near-limit": measured.memory_near_limit,
    "use-above-request": measured.use_above_request,
    "use-below-request": measured.use_below_request,
    "high-priority-weak-qos": declared.high_priority_weak_qos,
    "missing-requests": declared.missing_requests,
    "missing-memory-limit": declared.missing_memory_limit,
    "limit-far-above-request": declared.limit_far_above_request,
    "predates-limit-range": declared.predates_limit_range,
    "unbounded-empty-dir": declared.unbounded_empty_dir,
    "unbounded-ephemeral-storage": declared.unbounded_ephemeral_storage,
    "blocking-budget": availability.blocking_budget,
    "overlapping-budgets": availability.overlapping_budgets,
    "ineffective-budget": availability.ineffective_budget,
    "missing-budget": availability.missing_budget,
    "missing-readiness-probe": availability.missing_readiness_probe,
    "missing-readiness-gate": load_balancers.missing_readiness_gate,
    "released-pod": availability.released_pod,
    "unreadable-annotation": teams.unreadable_annotation,
    "restricted-by-team": teams.restricted_by_team,
    "replicas-on-one-node": availability.replicas_on_one_node,
    "replicas-in-one-zone": availability.replicas_in_one_zone,
    "fragile-group": availability.fragile_group,
}
NODE_CHECKS: dict[str, Callable[[NodeLoad], Problem | None]] = {
    "overcommitted-node": declared.overcommitted_node,
}
BUDGET_CHECKS: dict[str, Callable[[Snapshot, Budget], Problem | None]] = {
    "broken-budget": availability.broken_budget,
    "unused-budget": availability.unused_budget,
}
CHECKS = (*WORKLOAD_CHECKS, *BUDGET_CHECKS, *NODE_CHECKS)
ALL = "all"

# Nearly every workload fails these, which would bury the rest.
ON_REQUEST = frozenset({"unbounded-ephemeral-storage"})
# The same goes for the findings of these checks that are only info.
INFO_ON_REQUEST = frozenset({"unbounded-empty-dir"})
# Their remedy is a change to the pod's own resources or volumes.
OF_THE_TEMPLATE = frozenset(
    name for name, check in WORKLOAD_CHECKS.items() if check.__module__ in (declared.__name__, measured.__name__)
)
NEED_USE = frozenset({"memory-near-limit", "use-above-request", "use-below-request"})
NEED_BUDGETS = frozenset(
    {"blocking-budget", "overlapping-budgets", "ineffective-budget", "missing-budget", *BUDGET_CHECKS}
)


def why_unknown(name: str) -> str | None:
    """None for the name of a check, and for `all`."""
    if name in (*CHECKS, ALL):
        return None
    nearest = get_close_matches(name[:60].lower(), (*CHECKS, ALL), n=1, cutoff=0.4)
    return f"{name[:60]!r} is not a check." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
