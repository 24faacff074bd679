"""How much of a node's load the default policy may move at all, wherever it might go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import Resources, total
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..methods.table import METHODS
from ..planning.disruption import Disruption
from ..planning.guards import Guards
from ..planning.ledger import Ledger
from ..planning.method import Methods
from ..planning.protections import Protections
from ..policy.default import DEFAULT_POLICY
from ..rules.reasons import Reason


@dataclass(frozen=True, slots=True)
class Mobility:
    """The part of a node's requests that may move, and why the rest may not."""

    movable: Resources
    reasons: Counter[str]  # why the other pods stay


def mobility_of(snapshot: Snapshot, scope: Scope) -> Callable[[Node], Mobility]:
    protections = Protections(snapshot, DEFAULT_POLICY.profiles[0].evictor)
    # A run waits for a sibling that has only just become Ready, so that keeps no pod.
    methods = Methods(METHODS, Disruption(snapshot, Guards(min_ready_seconds=0)))
    ledger = Ledger()

    def why_it_stays(pod: Pod) -> str | None:
        if pod.terminating:
            return "terminating"
        if not scope.has_pod(pod):
            return Reason.OUT_OF_SCOPE.label
        refusal = protections.check(pod) or methods.refusal(pod, ledger)
        return refusal.reason.label if refusal else None

    def mobility(node: Node) -> Mobility:
        pods = [(pod, why_it_stays(pod)) for pod in node.pods.values()]
        return Mobility(
            total(pod.spec.requests for pod, why in pods if not why), Counter(why for _, why in pods if why)
        )

    return mobility
