"""The signs that an operator wants a say in how its pod leaves a node.

An operator expects kubectl's order: the cordon is its signal, and a budget of its own that allows nothing means "not
yet". Most are known by that pattern alone. Names stand only where nothing else tells, each with its source.
"""

from __future__ import annotations

from ..cluster.budget import Budget
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.workload import is_custom

# The descheduler's annotation for a pod whose eviction starts a live migration, as KubeVirt sets it on its launchers.
_MIGRATES = "descheduler.alpha.kubernetes.io/request-evict-only"
# Owners whose pods are rolled once their eviction has been asked for and denied. Strimzi: ValidatingWebhook.java.
_ROLLS = frozenset({"StrimziPodSet"})
# Owners whose pod never ends although its restartPolicy is Never, and may go whenever no budget covers it.
# Longhorn: instance_manager_controller.go. GitHub's runner controller: resourcebuilder.go.
_LETS_GO = frozenset({"InstanceManager", "AutoscalingListener"})


def migrates(pod: Pod) -> bool:
    return _MIGRATES in pod.annotations


def acts_on_request(pod: Pod) -> bool:
    """Whether asking for its eviction is what makes its operator remove it, whatever the answer."""
    return migrates(pod) or pod.owned_by(_ROLLS)


def operator_of(snapshot: Snapshot, pod: Pod) -> Ref | None:
    """The custom resource that owns the pod, or its workload."""
    top = snapshot.controllers.get(snapshot.workload_ref(pod))
    return next((owner.ref for owner in (pod.owner, top and top.owner) if owner and is_custom(owner.ref.kind)), None)


def is_operators(snapshot: Snapshot, budget: Budget, pod: Pod) -> bool:
    """Whether a budget over this pod is kept by an operator, which changes it as it sees fit."""
    if (budget.owner and is_custom(budget.owner.ref.kind)) or is_custom(pod.owner_kind):
        return True
    # A label that the template lacks is a role, which somebody moves from pod to pod.
    template = snapshot.template_of(pod)
    if not template or not template.labels:
        return False
    keys = {demand.key for demand in budget.selector.requirements if not demand.accepts(None)}
    return any(key not in template.labels and "kubernetes.io/" not in key for key in keys)


def operators_budgets(snapshot: Snapshot, pod: Pod) -> list[Budget]:
    return [budget for budget in snapshot.budgets_of(pod) if is_operators(snapshot, budget, pod)]


def holds_back(snapshot: Snapshot, pod: Pod) -> Budget | None:
    """The budget by which its operator says "not yet"."""
    return next((budget for budget in operators_budgets(snapshot, pod) if budget.allowed <= 0), None)


def awaited_operator(snapshot: Snapshot, pod: Pod) -> str | None:
    """In words that follow "it waits for"."""
    return "its operator to let it go" if acts_on_request(pod) or holds_back(snapshot, pod) else None


def is_guarded(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its operator decides when it may go, or has decided already by deleting its budget."""
    if acts_on_request(pod) or pod.owned_by(_LETS_GO) or operators_budgets(snapshot, pod):
        return True
    if snapshot.budgets_of(pod):
        return _shares_a_budget(snapshot, pod)
    is_cordoned = snapshot.nodes[pod.node].cordoned
    return is_cordoned and any(operators_budgets(snapshot, other) for other in peers_of(snapshot, pod))


def answers_for(snapshot: Snapshot, pod: Pod) -> bool:
    """For a workload's only pod: whether its operator has others that do its work, so that it is no single replica."""
    if not is_guarded(snapshot, pod):
        return False
    return migrates(pod) or _shares_a_budget(snapshot, pod) or not snapshot.services_of(pod)


def _shares_a_budget(snapshot: Snapshot, pod: Pod) -> bool:
    """With pods of other workloads of its operator, as each of Rook's daemons does."""
    budgets = set(snapshot.budgets_of(pod))
    others = (other for other in peers_of(snapshot, pod) if other.owner != pod.owner)
    return snapshot.workload(pod).replicas <= 1 and any(budgets & set(snapshot.budgets_of(other)) for other in others)


def peers_of(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """The other pods in its namespace that the same kind of operator runs, with the same containers."""
    if not (operator := operator_of(snapshot, pod)):
        return []
    names = _container_names(pod)
    owners = (owner for owner in list(snapshot.owned) if owner.namespace == pod.namespace)
    return [
        other
        for owner in owners
        for other in snapshot.siblings(owner)
        if other.uid != pod.uid
        and (its := operator_of(snapshot, other))
        and its.kind == operator.kind
        and _container_names(other) == names
    ]


def _container_names(pod: Pod) -> list[str]:
    return [container.name for container in pod.spec.containers if container.role == "app"]
