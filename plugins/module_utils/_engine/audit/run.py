"""One audit: it sizes the workloads of a snapshot, and runs the checks."""

from __future__ import annotations

from collections.abc import Iterator

from ..api.client import Api
from ..cluster.pod import Ref
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_duration
from ..results.misspellings import check_scope
from ..sizing.container_size import ENOUGH_HISTORY
from ..sizing.cron_jobs import read_cron_jobs
from ..sizing.history import read_history
from ..sizing.subjects import Subject, find_subjects
from ..sizing.suggestions import Suggestion, suggest_all
from ..utilization.load import measure
from ..wording import some
from . import checks
from .findings import Finding, Severity
from .options import AuditOptions

EXEMPTION = "evenkeel/audit-ignore"


class Audit:
    """What the checks have found in one snapshot, and the sizes that we suggest for its workloads."""

    def __init__(self, snapshot: Snapshot, options: AuditOptions, api: Api | None) -> None:
        self.snapshot, self.options = snapshot, options
        self.warnings = snapshot.warnings + check_scope(snapshot, options.scope)
        subjects = find_subjects(snapshot, options.scope)
        self.loads = measure(snapshot, filter(options.scope.has_node, snapshot.nodes))
        self.suggestions: dict[Ref, Suggestion] = {}
        self.findings: list[Finding] = []  # worst first
        self.exempted = 0  # findings that an annotation silenced
        if options.prometheus:
            read_history(options.prometheus, subjects, options.window, options.tuning.cpu_percentile)
            read_cron_jobs(api, subjects)
            self.suggestions = suggest_all(snapshot, subjects, options.scope, options.tuning)
            self.warnings += _history_warnings(subjects, options.window)
        self.subjects = [subject for subject in subjects if subject.history or not subject.is_idle]
        self.skipped = self._why_skipped()  # why a check could not run
        names = [name for name in options.checks if name not in self.skipped]
        for subject in self.subjects:
            if not subject.is_idle:
                self._check_workload(subject, names)
        self.findings += self._check_budgets_and_nodes(names)
        self.findings.sort(
            key=lambda f: (-f.problem.severity, names.index(f.check), -f.pods, f.workload or (), f.node or "")
        )
        self.warnings += _exemption_warnings(self.subjects) + _skip_warnings(self.skipped)

    def _why_skipped(self) -> dict[str, str]:
        reasons: dict[str, str] = {}
        if not any(subject.demand for subject in self.subjects):
            reasons |= dict.fromkeys(checks.NEED_USE, "pod use is unknown")
        if "PodDisruptionBudget" not in self.snapshot.kinds:
            reasons |= dict.fromkeys(checks.NEED_BUDGETS, "PodDisruptionBudgets are unknown")
        if "Service" in self.snapshot.denied:
            reasons |= dict.fromkeys(("missing-readiness-probe", "missing-readiness-gate"), "Services are unknown")
        return {name: reasons[name] for name in self.options.checks if name in reasons}

    def _check_workload(self, subject: Subject, names: list[str]) -> None:
        exempt = _exemptions(subject)
        for name in names:
            if name not in checks.WORKLOAD_CHECKS or not (problem := checks.WORKLOAD_CHECKS[name](subject)):
                continue
            is_common = problem.severity is Severity.info and name in checks.INFO_ON_REQUEST
            if is_common and not self.options.checks_are_named:
                continue
            if name in exempt or checks.ALL in exempt:
                self.exempted += 1
                continue
            if subject.operator and name in checks.OF_THE_TEMPLATE:
                where = f"Make the change in {subject.operator}: its operator would undo one to the workload itself."
                problem = problem._replace(remedy=f"{problem.remedy} {where}")
            self.findings.append(Finding(name, problem, len(subject.pods), workload=subject.ref))

    def _check_budgets_and_nodes(self, names: list[str]) -> Iterator[Finding]:
        budgets = [each for each in self.snapshot.budgets.values() if self.options.scope.has_namespace(each.namespace)]
        for name in names:
            for budget in budgets if name in checks.BUDGET_CHECKS else ():
                if problem := checks.BUDGET_CHECKS[name](self.snapshot, budget):
                    yield Finding(name, problem, 0, workload=Ref(budget.namespace, "PodDisruptionBudget", budget.name))
            for load in self.loads if name in checks.NODE_CHECKS else ():
                if problem := checks.NODE_CHECKS[name](load):
                    yield Finding(name, problem, len(load.node.pods), node=load.node.name)


def _exemptions(subject: Subject) -> set[str]:
    holders = (subject.workload.top, subject.snapshot.controller_of(subject.newest), subject.newest)
    texts = [holder.annotations[EXEMPTION] for holder in holders if holder and EXEMPTION in holder.annotations]
    return {name for text in texts for name in text.replace(",", " ").split()}


def _exemption_warnings(subjects: list[Subject]) -> list[str]:
    used = sorted({name: subject.ref for subject in subjects for name in _exemptions(subject)}.items())
    places = [f"On {ref.namespace}/{ref}, {unknown}" for name, ref in used if (unknown := checks.why_unknown(name))]
    return [f"The annotation {EXEMPTION} takes names of checks, or {checks.ALL}. {some(places, ' ')}"] if places else []


def _history_warnings(subjects: list[Subject], window: int) -> list[str]:
    if window < ENOUGH_HISTORY:
        return [f"prometheus.window is shorter than the {format_duration(ENOUGH_HISTORY)} that a patch needs."]
    if mismeasured := [f"{subject.ref.namespace}/{subject.ref}" for subject in subjects if subject.mismeasured]:
        return [f"container_memory_working_set_bytes is always zero for {some(mismeasured)}, so we cannot size that."]
    if subjects and not any(subject.history for subject in subjects):
        return [
            "Prometheus has no history of these workloads. It needs container_cpu_usage_seconds_total and "
            "container_memory_working_set_bytes, with the labels namespace, pod and container."
        ]
    return []


def _skip_warnings(skipped: dict[str, str]) -> list[str]:
    return [
        f"Skipped because {reason}: {', '.join(name for name, why in skipped.items() if why == reason)}."
        for reason in dict.fromkeys(skipped.values())
    ]
