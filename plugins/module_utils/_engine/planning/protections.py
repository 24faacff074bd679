"""The pods that a profile's evictor will not touch."""

from __future__ import annotations

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_duration
from ..cluster.workload import KNOWN_OWNERS
from ..errors import ClusterError, InputError
from ..policy.model import CRITICAL_PRIORITY, Evictor
from ..rules.data import local_storage
from ..rules.marks import annotated, mark_on
from ..rules.reasons import Reason, Refusal
from ..strategies.low_node_load import EVICTION_COST, cost

EVICT = "descheduler.alpha.kubernetes.io/evict"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")


class Protections:
    """Says whether the arguments of a profile's evictor keep a pod in place."""

    def __init__(self, snapshot: Snapshot, evictor: Evictor) -> None:
        self._snapshot = snapshot
        self._evictor = evictor
        self._threshold = self._resolve(evictor.priority_threshold)
        if evictor.namespace_selector and "Namespace" not in snapshot.kinds:
            raise ClusterError(
                "the policy's namespaceLabelSelector needs the namespaces, and we could not list namespaces"
            )

    def _resolve(self, threshold: int | str | None) -> int | None:
        if not isinstance(threshold, str):
            return threshold
        if threshold not in self._snapshot.priority_classes:
            cause = (
                "does not exist"
                if "PriorityClass" in self._snapshot.kinds
                else "is unknown: we could not list priorityclasses"
            )
            raise InputError(f"the policy's priorityThreshold names the PriorityClass {threshold}, which {cause}")
        return self._snapshot.priority_classes[threshold].value

    def check(self, pod: Pod) -> Refusal | None:
        if pod.static:
            return Refusal(Reason.STATIC_POD, "its kubelet runs it from a file")
        if (rules := self._evictor.drain) and pod.node in rules.nodes:
            return None  # The rules of a drain depend on the method, which asks them itself.
        if not pod.owner and not pod.finished:
            return Refusal(Reason.NO_OWNER, "nothing would create it again")
        selector = self._evictor.namespace_selector
        if selector and not selector.matches(self._snapshot.namespace_labels(pod.namespace)):
            return Refusal(Reason.OUT_OF_SCOPE, "the evictor's namespaceLabelSelector leaves its namespace out")
        if EVICT in pod.annotations:
            wanted = pod.annotations[EVICT].strip().lower() != "false"
            return None if wanted else Refusal(Reason.MARKED, f'it is annotated {EVICT}: "false"')
        return (
            self._by_kind(pod)
            or self._by_priority(pod)
            or self._by_mark(pod)
            or self._by_storage(pod)
            or self._by_rules(pod)
        )

    def _by_kind(self, pod: Pod) -> Refusal | None:
        evictor = self._evictor
        if not evictor.scope.has_pod(pod):
            return Refusal(Reason.OUT_OF_SCOPE, "the evictor's selectors leave it out")
        if not pod.owner and (pod.phase != "Failed" or "FailedBarePods" in evictor.protections):
            return Refusal(Reason.NO_OWNER, "it has no owner, and the policy does not lift FailedBarePods for it")
        if pod.is_daemon and "DaemonSetPods" in evictor.protections:
            return Refusal(Reason.DAEMONSET_POD, "it belongs to its node")
        if evictor.known_owners_only and pod.owner and pod.owner_kind not in KNOWN_OWNERS:
            return Refusal(
                Reason.UNKNOWN_OWNER, f"the default policy does not know how a {pod.owner_kind} replaces its pods"
            )
        return None

    def _by_priority(self, pod: Pod) -> Refusal | None:
        spec = pod.spec
        if self._protects("SystemCriticalPods", pod) and (
            spec.priority >= CRITICAL_PRIORITY
            or spec.priority_class in _CRITICAL_CLASSES
            or "scheduler.alpha.kubernetes.io/critical-pod" in pod.annotations
        ):
            return Refusal(Reason.CRITICAL_POD, "it is critical to the cluster (SystemCriticalPods)")
        if self._threshold is not None and spec.priority >= self._threshold:
            return Refusal(
                Reason.HIGH_PRIORITY,
                f"its priority of {spec.priority} is not below the priorityThreshold, {self._threshold}",
            )
        return None

    def _by_mark(self, pod: Pod) -> Refusal | None:
        if mark := mark_on(pod, self._snapshot.now):
            return Refusal(Reason.MARKED, mark)
        if PREFER_NO_EVICTION in pod.annotations and self._evictor.honor_no_eviction:
            return Refusal(Reason.MARKED, annotated(pod, PREFER_NO_EVICTION))
        if EVICTION_COST in pod.annotations and cost(pod, EVICTION_COST) == 2**31 - 1:
            return Refusal(Reason.MARKED, annotated(pod, EVICTION_COST))
        return None

    def _by_storage(self, pod: Pod) -> Refusal | None:
        evictor = self._evictor
        if (pod.spec.local_volumes or pod.spec.ephemeral_volumes) and self._protects("PodsWithLocalStorage", pod):
            for name in local_storage(pod) if evictor.only_real_losses else pod.spec.local_volumes:
                return Refusal(Reason.LOCAL_STORAGE, f"its volume {name} would be lost (PodsWithLocalStorage)")
        for name in pod.claims if self._protects("PodsWithPVC", pod) else ():
            claim, classes = self._snapshot.claims.get((pod.namespace, name)), evictor.protected_storage_classes
            if not classes or not claim or not claim.storage_class or claim.storage_class in classes:
                return Refusal(Reason.PERSISTENT_VOLUME, f"it uses the claim {name} (PodsWithPVC)")
        if pod.spec.resource_claims and "PodsWithResourceClaims" in evictor.protections:
            return Refusal(Reason.RESOURCE_CLAIMS, "it has resource claims (PodsWithResourceClaims)")
        return None

    def _protects(self, protection: str, pod: Pod) -> bool:
        return protection in self._evictor.protections and not (self._evictor.only_real_losses and pod.finished)

    def _by_rules(self, pod: Pod) -> Refusal | None:
        evictor, snapshot = self._evictor, self._snapshot
        if "PodsWithoutPDB" in evictor.protections and not snapshot.budgets_of(pod):
            return Refusal(Reason.NO_BUDGET, "no PodDisruptionBudget covers it (PodsWithoutPDB)")
        if evictor.min_replicas > 1 and pod.owner and len(snapshot.owned[pod.owner.ref].pods) < evictor.min_replicas:
            return Refusal(
                Reason.TOO_FEW_REPLICAS, f"its owner has fewer pods than minReplicas, {evictor.min_replicas}"
            )
        if evictor.min_age and (pod.started is None or snapshot.now - pod.started < evictor.min_age):
            return Refusal(Reason.TOO_YOUNG, f"it has run for less than minPodAge, {format_duration(evictor.min_age)}")
        return None
