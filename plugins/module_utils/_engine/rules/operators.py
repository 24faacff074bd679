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
# The label of a primary whose budget never opens unless it has a replica. CloudNativePG: poddisruptionbudget.go.
_NEEDS_A_REPLICA = "cnpg.io/instanceRole"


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
    if budget.owner and is_custom(budget.owner.ref.kind):
        return True
    if budget.applied or is_custom(pod.owner_kind):
        return not budget.applied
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


def never_lets_go(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its budgets keep it whatever its operator does."""
    budgets = snapshot.budgets_of(pod)
    if len(budgets) > 1:
        return not all(budget.owner for budget in budgets)
    return _NEEDS_A_REPLICA in pod.labels and snapshot.workload(pod).replicas <= 1


def switches_over(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its operator will give its role to a sibling, and no Service will then be left to rely on it.

    Of two instances, the one that stops being the primary becomes the only replica.
    """
    siblings = [other for other in snapshot.workload(pod).pods if other.uid != pod.uid and other.active]
    if not (siblings and holds_back(snapshot, pod)):
        return False
    return len(siblings) > 1 or not snapshot.service_relying_on(siblings[0])


def is_guarded(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its operator decides when it may go, or has decided already by deleting its budget.

    A pod that runs once has work to lose, so a budget that it shares says too little.
    """
    if acts_on_request(pod) or is_agent(snapshot, pod):
        return True
    if pod.spec.runs_once:
        return _has_its_own_budget(snapshot, pod)
    if operators_budgets(snapshot, pod):
        return True
    if budgets := set(snapshot.budgets_of(pod)):
        return any(budgets & set(snapshot.budgets_of(other)) for other in _partners(snapshot, pod))
    is_cordoned = snapshot.nodes[pod.node].cordoned
    return is_cordoned and any(operators_budgets(snapshot, other) for other in _partners(snapshot, pod))


def is_agent(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its operator runs one such pod for each node, each under a budget of its own until that is cordoned."""
    if pod.owned_by(_LETS_GO):
        return True
    if not is_custom(pod.owner_kind) or pod.claims or not any(key[0] == pod.namespace for key in snapshot.budgets):
        return False
    if snapshot.services_of(pod) or snapshot.workload(pod).replicas > 1:
        return False
    everyone = [pod, *(other for other in peers_of(snapshot, pod) if other.active and other.node)]
    nodes, open_nodes = {each.node for each in everyone}, {node.name for node in snapshot.nodes if not node.refusal}
    is_of_its_node = bool(pod.spec.written_host_paths) or (len(nodes) > 2 and open_nodes <= nodes)
    serving = [each for each in everyone if not snapshot.nodes[each.node].cordoned]
    are_guarded = bool(serving) and all(_has_its_own_budget(snapshot, each) for each in serving)
    return is_of_its_node and 1 < len(nodes) == len(everyone) and are_guarded


def answers_for(snapshot: Snapshot, pod: Pod) -> bool:
    """For a workload's only pod: whether its operator has others that do its work, so that it is no single replica."""
    return migrates(pod) or is_agent(snapshot, pod) or (is_guarded(snapshot, pod) and bool(_partners(snapshot, pod)))


def _has_its_own_budget(snapshot: Snapshot, pod: Pod) -> bool:
    budgets = operators_budgets(snapshot, pod)
    return bool(budgets) and all(len(snapshot.placed.select(b.namespace, b.selector)) <= 1 for b in budgets)


def _partners(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """For a workload's only pod, its peers under the very same custom resource, as each of Rook's daemons has."""
    if snapshot.workload(pod).replicas > 1 or not (operator := operator_of(snapshot, pod)):
        return []
    return [other for other in peers_of(snapshot, pod) if operator_of(snapshot, other) == operator and other.active]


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
