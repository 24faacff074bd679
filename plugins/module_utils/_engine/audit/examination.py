"""Choosing the checks, and running them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from ..cluster.pod import Ref
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..sizing.subjects import Subject
from ..utilization.load import NodeLoad
from ..wording import some
from .checks import (
    BUDGET_CHECKS,
    CHECKS,
    INFO_ON_REQUEST,
    NEED_BUDGETS,
    NEED_USE,
    NODE_CHECKS,
    OF_THE_TEMPLATE,
    ON_REQUEST,
    WORKLOAD_CHECKS,
)
from .findings import Fault, Finding, Severity

EXEMPTION = "evenkeel/audit-ignore"
ALL = "all"


@dataclass(slots=True)
class Examination:
    """The outcome of an audit: what its checks found, and which of them could not run."""

    findings: list[Finding] = field(default_factory=list)  # worst first
    exempted: int = 0  # findings that an annotation silenced
    skipped: dict[str, str] = field(default_factory=dict)  # why a check could not run
    warnings: list[str] = field(default_factory=list)


def choose_checks(names: Sequence[str] | None) -> list[str]:
    if names is None:
        return [name for name in CHECKS if name not in ON_REQUEST]
    if not names:
        raise InputError("checks is empty, so nothing would be checked. Leave it out for the usual checks.")
    for name in names:
        if name not in (*CHECKS, ALL):
            raise InputError(f"checks: {_unknown(name)} The checks are {', '.join(CHECKS)}.")
    return [name for name in CHECKS if name in names or ALL in names]


def examine(
    snapshot: Snapshot, scope: Scope, subjects: list[Subject], loads: list[NodeLoad], checks: list[str], *, named: bool
) -> Examination:
    """`named` says that the operator asked for these checks, and so wants even their commonest findings."""
    result = Examination(skipped=_skipped(snapshot, subjects, checks))
    chosen = [name for name in checks if name not in result.skipped]
    for_workloads = [(name, WORKLOAD_CHECKS[name]) for name in chosen if name in WORKLOAD_CHECKS]
    misspelt: dict[str, Subject] = {}
    for subject in subjects:
        exempt = _exemptions(subject)
        misspelt.update({name: subject for name in exempt if name not in (*CHECKS, ALL)})
        for name, check in for_workloads:
            fault = check(subject)
            if not fault or (fault.severity is Severity.info and name in INFO_ON_REQUEST and not named):
                continue
            if name in exempt or ALL in exempt:
                result.exempted += 1
            else:
                fault = _say_where(subject, fault) if name in OF_THE_TEMPLATE else fault
                result.findings.append(Finding(name, fault, len(subject.pods), workload=subject.ref))
    result.findings += [
        Finding(name, fault, 0, workload=Ref(budget.namespace, "PodDisruptionBudget", budget.name))
        for name in chosen
        if name in BUDGET_CHECKS
        for budget in snapshot.budgets.values()
        if scope.has_namespace(budget.namespace) and (fault := BUDGET_CHECKS[name](snapshot, budget))
    ]
    result.findings += [
        Finding(name, fault, len(load.node.pods), node=load.node.name)
        for name in chosen
        if name in NODE_CHECKS
        for load in loads
        if (fault := NODE_CHECKS[name](load))
    ]
    order = {name: place for place, name in enumerate(CHECKS)}
    result.findings.sort(key=lambda f: (-f.fault.severity, order[f.check], -f.pods, f.workload or (), f.node or ""))
    if misspelt:
        places = (f"On {s.ref.namespace}/{s.ref}, {_unknown(name)}" for name, s in sorted(misspelt.items()))
        result.warnings.append(f"The annotation {EXEMPTION} takes names of checks, or {ALL}. {some(places, ' ')}")
    return result


def _say_where(subject: Subject, fault: Fault) -> Fault:
    if not subject.operator:
        return fault
    where = f"Make the change in {subject.operator}: its operator would undo one to the workload itself."
    return fault._replace(remedy=f"{fault.remedy} {where}")


def _skipped(snapshot: Snapshot, subjects: Iterable[Subject], checks: list[str]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if not any(subject.demand for subject in subjects):
        reasons |= dict.fromkeys(NEED_USE, "pod use is unknown")
    if "PodDisruptionBudget" not in snapshot.kinds:
        reasons |= dict.fromkeys(NEED_BUDGETS, "PodDisruptionBudgets are unknown")
    if "Service" in snapshot.denied:
        reasons["missing-readiness-probe"] = "Services are unknown"
    return {name: reasons[name] for name in checks if name in reasons}


def _exemptions(subject: Subject) -> set[str]:
    holders = (subject.workload.top, subject.snapshot.controller_of(subject.newest), subject.newest)
    texts = [holder.annotations[EXEMPTION] for holder in holders if holder and EXEMPTION in holder.annotations]
    return {name for text in texts for name in text.replace(",", " ").split()}


def _unknown(name: str) -> str:
    nearest = get_close_matches(name[:60].lower(), (*CHECKS, ALL), n=1, cutoff=0.4)
    return f"{name[:60]!r} is not a check." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
