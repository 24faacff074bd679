"""What k8s_qos_audit returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ..cluster.containers import Container, Qos
from ..cluster.pod import Pod, Ref
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity, percent
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_duration
from ..results.misspellings import check_scope
from ..results.tables import Table, nested_limit, read_max_rows, tabulate
from ..sizing.demand import ENOUGH_HISTORY
from ..sizing.history import parse_window, read_history
from ..sizing.subjects import Subject, find_subjects
from ..sizing.suggestions import Suggestion, suggest_all
from ..sizing.table import SizingTable
from ..sources.kinds import TO_AUDIT
from ..sources.listing import open_cluster
from ..sources.prometheus import Prometheus
from ..utilization.load import NodeLoad, current_use, measure
from ..wording import some
from .examination import Examination, choose_checks, examine
from .findings import Finding, Severity
from .kubelet import eviction_order, oom_score_adj, pinned_cores
from .next_class import obstacles

Row = dict[str, Any]


def qos_audit(options: Mapping[str, Any]) -> Row:
    checks, scope = choose_checks(options.get("checks")), Scope.from_options(options)
    prometheus, window = _prometheus(options.get("prometheus"))
    max_rows = read_max_rows(options)
    source = open_cluster(options, TO_AUDIT)
    snapshot = source.snapshot
    warnings = snapshot.warnings + check_scope(snapshot, scope)
    subjects = find_subjects(snapshot, scope)
    loads = measure(snapshot, filter(scope.has_node, snapshot.nodes))
    suggestions: dict[Ref, Suggestion] = {}
    if prometheus:
        read_history(prometheus, subjects, window)
        suggestions = suggest_all(snapshot, subjects, scope, tighten=bool(options.get("tighten_memory_limits")))
        warnings += _history_warnings(subjects, window)
    found = examine(snapshot, scope, subjects, loads, checks, named=bool(options.get("checks")))
    warnings += found.warnings + _skip_warnings(found)

    by_workload: dict[Ref | None, list[Finding]] = {}
    for finding in found.findings:
        by_workload.setdefault(finding.workload, []).append(finding)

    def trouble(subject: Subject) -> tuple[object, ...]:
        severities = [finding.fault.severity for finding in by_workload.get(subject.ref, ())]
        patched = subject.ref in suggestions and suggestions[subject.ref].patch is not None
        return -max(severities, default=-1), not patched, -len(severities), subject.spec.qos, subject.ref

    def workload_row(subject: Subject) -> Row:
        return _workload(subject, by_workload.get(subject.ref, []), suggestions.get(subject.ref))

    sizing = SizingTable(subjects, suggestions)
    tables: dict[str, Table[Any]] = {
        "findings": Table(found.findings, _finding),
        "workloads": Table(sorted(subjects, key=trouble), workload_row),
        "suggestions": Table(sizing.lines, sizing.row),
        "nodes": Table(sorted(loads, key=_pressure), lambda load: _node(snapshot, scope, load, max_rows)),
    }
    summary = _summary(subjects, loads, found, suggestions) | {
        "sizing": sizing.summary(with_prometheus=bool(prometheus))
    }
    result = {"changed": False, "summary": summary, "server": source.server}
    return tabulate(result, tables, max_rows) | {"warnings": warnings} | _verdict(found, options.get("fail_on"))


def _prometheus(given: Mapping[str, Any] | None) -> tuple[Prometheus | None, int]:
    if given is None:
        return None, 0
    window = parse_window(given["window"])
    return Prometheus.from_option(given), window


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


def _skip_warnings(found: Examination) -> list[str]:
    return [
        f"Skipped because {reason}: {', '.join(name for name, why in found.skipped.items() if why == reason)}."
        for reason in dict.fromkeys(found.skipped.values())
    ]


def _verdict(found: Examination, fail_on: str | None) -> Row:
    failing = [finding for finding in found.findings if fail_on and finding.fault.severity >= Severity[fail_on]]
    if not failing:
        return {}
    count = "1 finding is" if len(failing) == 1 else f"{len(failing)} findings are"
    return {"failed": True, "msg": f"{count} at or above {fail_on}: {some(finding.id for finding in failing)}."}


def _summary(
    subjects: list[Subject], loads: list[NodeLoad], found: Examination, suggested: dict[Ref, Suggestion]
) -> Row:
    pods = [pod for subject in subjects for pod in subject.pods]
    severities = Counter(finding.fault.severity for finding in found.findings)
    measured = "metrics" if any(subject.demand for subject in subjects) else "unknown"
    return {
        "qos": _classes(pods),
        "pods": len(pods),
        "workloads": len(subjects),
        "nodes": len(loads),
        "findings": len(found.findings),
        "by_severity": {severity.name: severities[severity] for severity in reversed(Severity)},
        "by_check": dict(Counter(finding.check for finding in found.findings)),
        "exempted": found.exempted,
        "skipped": found.skipped,
        "patches": sum(suggestion.patch is not None for suggestion in suggested.values()),
        "usage": "history" if any(subject.history for subject in subjects) else measured,
    }


def _classes(pods: list[Pod]) -> dict[str, int]:
    counts = Counter([pod.spec.qos for pod in pods])
    return {qos.name: counts[qos] for qos in reversed(Qos)}


def _finding(finding: Finding) -> Row:
    return {
        "id": finding.id,
        "check": finding.check,
        "severity": finding.fault.severity.name,
        "namespace": finding.workload.namespace if finding.workload else None,
        "workload": str(finding.workload) if finding.workload else None,
        "node": finding.node,
        "evidence": finding.fault.evidence,
        "remedy": finding.fault.remedy,
    }


def _workload(subject: Subject, findings: list[Finding], suggestion: Suggestion | None) -> Row:
    spec = subject.spec
    blockers = [f"{o.container or 'the pod'}: {o.field} {o.problem}" for o in obstacles(spec)]
    row = {
        "namespace": subject.ref.namespace,
        "workload": str(subject.ref),
        "pods": len(subject.pods),
        "qos": spec.qos.name,
        "next_qos": Qos(spec.qos + 1).name if blockers else None,
        "held_back_by": some(blockers, "; ") or None,
        "containers": [_container(subject, container) for container in spec.containers],
        "findings": [finding.check for finding in findings],
    }
    return row | ({"patch": suggestion.patch, "patch_notes": suggestion.notes} if suggestion else {})


def _container(subject: Subject, container: Container) -> Row:
    spec, nodes = subject.spec, subject.snapshot.nodes
    # The score rises with the node's memory, so the largest node shows the worst case.
    hosts = (nodes[pod.node] for pod in subject.pods or [subject.newest])
    row = {
        "name": container.name,
        "role": container.role,
        "requests": _quantities(container.requests),
        "limits": _quantities(container.limits),
        "oom_score_adj": oom_score_adj(spec, container, max(hosts, key=lambda node: node.capacity.get(MEMORY, 0))),
        "pinned_cores": pinned_cores(spec, container),
    }
    demand = subject.demand.get(container.name)
    template = subject.snapshot.template_of(subject.newest)
    if template and all(stated.name != container.name for stated in template.spec.containers):
        row["injected"] = True
    return row | ({"usage": _quantities(demand.use)} if demand else {})


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amounts[name]) for name in (CPU, MEMORY) if name in amounts}


def _memory_percent(load: NodeLoad, amounts: Resources) -> float:
    return round(percent(amounts.get(MEMORY, 0), load.node.allocatable.get(MEMORY, 0)), 1)


def _pressure(load: NodeLoad) -> tuple[float, float, str]:
    return -_memory_percent(load, load.use or load.requests), -_memory_percent(load, load.limits), load.node.name


def _node(snapshot: Snapshot, scope: Scope, load: NodeLoad, max_rows: int) -> Row:
    pods = list(load.node.pods.values())
    use = {pod.uid: sample[MEMORY] for pod in pods if MEMORY in (sample := current_use(snapshot, pod) or {})}
    order = [pod for pod in eviction_order(load.node, use) if scope.has_namespace(pod.namespace)]
    return {
        "name": load.node.name,
        "qos": _classes(pods),
        "memory_requests_percent": _memory_percent(load, load.requests),
        "memory_limits_percent": _memory_percent(load, load.limits),
        "memory_usage_percent": _memory_percent(load, load.use) if load.use else None,
        "evictable": len(order),
        "eviction_order": [str(pod) for pod in order[: nested_limit(max_rows)]],
        "eviction_order_by": "usage" if use else "requests",
    }
