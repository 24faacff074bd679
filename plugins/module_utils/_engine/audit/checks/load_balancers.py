"""A load balancer that sends to the pods themselves learns of a new one long after the cluster does."""

from __future__ import annotations

from ...sizing.subjects import Subject
from ..findings import Problem, Severity

# From the AWS Load Balancer Controller's docs/deploy/pod_readiness_gate.md.
_GATE = "target-health.elbv2.k8s.aws/"
_INJECT = "elbv2.k8s.aws/pod-readiness-gate-inject"


def missing_readiness_gate(subject: Subject) -> Problem | None:
    snapshot, pod = subject.snapshot, subject.newest
    names = [service.name for service in snapshot.services_of(pod) if service.has_ip_targets]
    namespace = snapshot.namespaces.get(pod.namespace)
    if not names or not subject.pods or (namespace and namespace.labels.get(_INJECT) == "enabled"):
        return None
    if any(kind.startswith(_GATE) for each in subject.pods for kind, _, _, _ in each.conditions):
        return None
    return Problem(
        Severity.warning,
        f"the load balancer of the Service {min(names)} sends to the pods' own addresses, and they have no readiness "
        "gate for it, so a rollout or a move can end an old pod before the new one gets requests",
        f"Label the namespace {_INJECT}=enabled, which gives the gate to new pods.",
    )
