"""What k8s_qos_audit returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..cluster.containers import Container, Qos
from ..cluster.pod import Pod, Ref
from ..cluster.quantity import CPU, MEMORY, Resources, format_quantity, percent
from ..maintenance.outlook import patching_outlook
from ..results.tables import Table, nested_limit, tabulate
from ..sizing.subjects import Subject
from ..sizing.suggestions import Suggestion
from ..sizing.table import SizingTable
from ..sources.kinds import TO_AUDIT
from ..sources.listing import open_cluster
from ..utilization.load import NodeLoad, current_use
from ..wording import some
from .findings import Finding, Severity
from .kubelet import eviction_order, oom_score_adj, pinned_cores, short_of_next_class
from .options import AuditOptions
from .run import Audit

Row = dict[str, Any]


def qos_audit(params: Mapping[str, Any]) -> Row:
    options = AuditOptions.read(params)
    source = open_cluster(params, TO_AUDIT)
    audit = Audit(source.snapshot, options, source.api)
    sizing = SizingTable(audit.subjects, audit.suggestions)
    tables: dict[str, Table[Any]] = {
        "findings": Table(audit.findings, _finding),
        "workloads": _workloads(audit),
        "suggestions": Table(sizing.lines, sizing.row),
        "nodes": Table(sorted(audit.loads, key=_pressure), partial(_node, audit)),
    }
    summary = _summary(audit) | {"sizing": sizing.summary(with_prometheus=bool(options.prometheus))}
    result = tabulate({"changed": False, "summary": summary, "server": source.server}, tables, options.max_rows)
    return result | {"warnings": audit.warnings} | _failure(audit.findings, options.fail_on)


def _workloads(audit: Audit) -> Table[Subject]:
    findings: defaultdict[Ref | None, list[Finding]] = defaultdict(list)
    for finding in audit.findings:
        findings[finding.workload].append(finding)

    def worst_first(subject: Subject) -> tuple[object, ...]:
        severities = [finding.problem.severity for finding in findings[subject.ref]]
        resized = subject.ref in audit.suggestions and bool(audit.suggestions[subject.ref].resizes)
        return -max(severities, default=-1), not resized, -len(severities), subject.spec.qos, subject.ref

    def row(subject: Subject) -> Row:
        return _workload(subject, findings[subject.ref], audit.suggestions.get(subject.ref))

    return Table(sorted(audit.subjects, key=worst_first), row)


def _failure(findings: list[Finding], fail_on: Severity | None) -> Row:
    if fail_on is None or not (failing := [each.id for each in findings if each.problem.severity >= fail_on]):
        return {}
    count = "1 finding is" if len(failing) == 1 else f"{len(failing)} findings are"
    return {"failed": True, "msg": f"{count} at or above {fail_on.name}: {some(failing)}."}


def _summary(audit: Audit) -> Row:
    subjects = audit.subjects
    pods = [pod for subject in subjects for pod in subject.pods]
    severities = Counter(finding.problem.severity for finding in audit.findings)
    measured = "metrics" if any(subject.demand for subject in subjects) else "unknown"
    return {
        "qos": _classes(pods),
        "pods": len(pods),
        "workloads": len(subjects),
        "nodes": len(audit.loads),
        "findings": len(audit.findings),
        "by_severity": {severity.name: severities[severity] for severity in reversed(Severity)},
        "by_check": dict(Counter(finding.check for finding in audit.findings)),
        "exempted": audit.exempted,
        "skipped": audit.skipped,
        "patches": sum(suggestion.patch is not None for suggestion in audit.suggestions.values()),
        "patching": None if audit.options.checks_are_named else patching_outlook(audit.snapshot, audit.options.scope),
        "usage": "history" if any(subject.history for subject in subjects) else measured,
    }


def _classes(pods: list[Pod]) -> dict[str, int]:
    counts = Counter([pod.spec.qos for pod in pods])
    return {qos.name: counts[qos] for qos in reversed(Qos)}


def _finding(finding: Finding) -> Row:
    return {
        "id": finding.id,
        "check": finding.check,
        "severity": finding.problem.severity.name,
        "namespace": finding.workload.namespace if finding.workload else None,
        "workload": str(finding.workload) if finding.workload else None,
        "node": finding.node,
        "evidence": finding.problem.evidence,
        "remedy": finding.problem.remedy,
    }


def _workload(subject: Subject, findings: list[Finding], suggestion: Suggestion | None) -> Row:
    spec = subject.spec
    blockers = short_of_next_class(spec)
    row = {
        "namespace": subject.ref.namespace,
        "workload": str(subject.ref),
        "pods": len(subject.pods),
        "qos": spec.qos.name,
        "next_qos": Qos(spec.qos + 1).name if blockers else None,
        "held_back_by": some(blockers, "; ") or None,
        "containers": [_container(subject, container, suggestion) for container in spec.containers],
        "findings": [finding.check for finding in findings],
    }
    if suggestion:
        row |= {"patch": suggestion.patch, "patch_notes": suggestion.notes, "set_in": suggestion.set_in}
    return row


def _container(subject: Subject, container: Container, suggestion: Suggestion | None) -> Row:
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
    if subject.is_injected(container.name):
        row["injected"] = True
    if suggestion and container.name in suggestion.resources:
        row["suggested_resources"] = suggestion.resources[container.name]
    return row | ({"usage": _quantities(demand.use)} if demand else {})


def _quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amounts[name]) for name in (CPU, MEMORY) if name in amounts}


def _memory_percent(load: NodeLoad, amounts: Resources) -> float:
    return round(percent(amounts.get(MEMORY, 0), load.node.allocatable.get(MEMORY, 0)), 1)


def _pressure(load: NodeLoad) -> tuple[float, float, str]:
    return -_memory_percent(load, load.use or load.requests), -_memory_percent(load, load.limits), load.node.name


def _node(audit: Audit, load: NodeLoad) -> Row:
    pods = list(load.node.pods.values())
    use = {pod.uid: sample[MEMORY] for pod in pods if MEMORY in (sample := current_use(audit.snapshot, pod) or {})}
    order = [pod for pod in eviction_order(load.node, use) if audit.options.scope.has_namespace(pod.namespace)]
    return {
        "name": load.node.name,
        "qos": _classes(pods),
        "memory_requests_percent": _memory_percent(load, load.requests),
        "memory_limits_percent": _memory_percent(load, load.limits),
        "memory_usage_percent": _memory_percent(load, load.use) if load.use else None,
        "evictable": len(order),
        "eviction_order": [str(pod) for pod in order[: nested_limit(audit.options.max_rows)]],
        "eviction_order_by": "usage" if use else "requests",
    }
