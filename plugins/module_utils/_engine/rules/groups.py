"""Pods that depend on each other: a workload's, those behind a Service or under a budget, and a static pod's copies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ..cluster.budget import Budget
from ..cluster.node import Node
from ..cluster.objects import Service
from ..cluster.pod import Pod, Ref
from ..cluster.quantity import scaled
from ..cluster.snapshot import Snapshot
from ..errors import InputError

STATIC_POD = "static pod"
# Static pods that serve only their own node: kube-proxy on GKE, kOps and RKE2, Kubespray's load balancers, and
# OpenShift's proxy for the metrics of CRI-O.
_NODE_AGENTS = frozenset({"kube-proxy", "nginx-proxy", "haproxy", "kube-rbac-proxy-crio"})
# The static pods that are members of etcd, as kubeadm, RKE2 and OpenShift name them, and then kOps.
_ETCD = frozenset({"etcd", "etcd-manager-main", "etcd-manager-events"})
_OF_THE_CONTROL_PLANE = _ETCD | {"kube-apiserver"}


@dataclass(frozen=True, slots=True)
class Group:
    """Pods that depend on each other, and how many of them the whole can do without."""

    ref: Ref  # its kind is a workload's, Service, PodDisruptionBudget or STATIC_POD
    members: tuple[Pod, ...]  # those that have not finished
    size: int  # how many members it should have
    needs: int  # with fewer available members than this, it has failed
    may_be_down: int  # how many members may be unavailable once we have taken some down
    per_node: bool = False  # each member serves its own node, as a DaemonSet's does

    @property
    def is_budget(self) -> bool:
        return self.ref.kind == "PodDisruptionBudget"

    @property
    def is_service(self) -> bool:
        return self.ref.kind == "Service"

    @property
    def spare(self) -> int:
        """How many more of its members may go down now."""
        return self.may_be_down - (self.size - sum(member.serving for member in self.members))

    def could_spare(self, members: int) -> bool:
        """Whether it could do without this many members if all the others were available."""
        if self.is_budget:
            return members <= self.may_be_down
        if self.per_node:
            return members < self.size or not self.is_service
        return members <= self.may_be_down and members < self.size

    def among(self, pods: Iterable[Pod]) -> list[Pod]:
        """Its members that are among these pods."""
        chosen = set(pods)
        return [pod for pod in self.members if pod in chosen]

    def __str__(self) -> str:
        return f"the {group_name(self.ref)}"


def group_name(ref: Ref) -> str:
    return f"{ref.kind} {ref.namespace}/{ref.name}"


def may_be_down(size: int) -> int:
    """Without a budget that says otherwise: a tenth of the members, and at least one."""
    return max(size // 10, 1)


def static_ref(pod: Pod) -> Ref:
    """What the copies of a static pod share. A kubelet adds the name of its node to that in the manifest."""
    return Ref(pod.namespace, STATIC_POD, pod.name.removesuffix(f"-{pod.node}"))


def is_control_plane(node: Node) -> bool:
    """By its role label, which a kubelet may not set itself and so may lack, or by its static pods."""
    static = (static_ref(pod).name for pod in node.pods.values() if pod.static)
    return node.control_plane or not _OF_THE_CONTROL_PLANE.isdisjoint(static)


class Groups:
    """The groups in one snapshot. Make a new one when the snapshot has changed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._known: dict[object, Group] = {}

    def of(self, pods: Iterable[Pod]) -> list[Group]:
        """Every group that has one of these pods as a member, once."""
        return list({group.ref: group for pod in pods if not pod.finished for group in self._of_pod(pod)}.values())

    def own(self, pod: Pod) -> Group:
        """The pod's workload, or the copies of a static pod."""
        ref = static_ref(pod) if pod.static else self._snapshot.workload_ref(pod)
        if ref not in self._known:
            self._known[ref] = self._static(ref) if pod.static else self._workload(pod)
        return self._known[ref]

    def of_budget(self, budget: Budget) -> Group:
        if budget not in self._known:
            self._known[budget] = self._budget(budget)
        return self._known[budget]

    @cached_property
    def control_plane(self) -> list[Node]:
        """A managed cluster shows none of its nodes."""
        return list(filter(is_control_plane, self._snapshot.nodes))

    @property
    def control_plane_needs(self) -> int:
        """How many of its nodes must be up.

        Where etcd runs as static pods one is enough, since those are a group of their own. Where it does not, as in
        k3s or Talos, we assume that each node is a member of etcd.
        """
        if any(ref.name in _ETCD for ref in self._static_pods):
            return 1
        return _majority(len(self.control_plane)) if self.control_plane else 0

    def _of_pod(self, pod: Pod) -> Iterator[Group]:
        yield self.own(pod)
        # A Service that selects a static pod is there to scrape its metrics.
        for service in () if pod.static or pod.spec.runs_once else self._snapshot.services_of(pod):
            if service not in self._known:
                self._known[service] = self._service(service)
            yield self._known[service]
        yield from map(self.of_budget, self._snapshot.budgets_of(pod))

    @cached_property
    def _static_pods(self) -> dict[Ref, list[Pod]]:
        copies = defaultdict(list)
        for pod in self._snapshot.pods.values():
            if pod.node and pod.static and not pod.spec.runs_once:
                copies[static_ref(pod)].append(pod)
        return copies

    def _static(self, ref: Ref) -> Group:
        copies = self._static_pods.get(ref, [])
        size, members = len(copies), tuple(pod for pod in copies if not pod.finished)
        needs = _majority(size) if ref.name in _ETCD else 1
        return Group(ref, members, size, needs, may_be_down(size), per_node=ref.name in _NODE_AGENTS)

    def _workload(self, pod: Pod) -> Group:
        workload = self._snapshot.workload(pod)
        size, members = workload.replicas, tuple(each for each in workload.pods if not each.finished)
        in_order = workload.top is not None and workload.top.ordered
        return Group(workload.ref, members, size, 1, 1 if in_order else may_be_down(size), pod.is_daemon)

    def _service(self, service: Service) -> Group:
        selected = self._snapshot.placed.select(service.namespace, service.selector)
        members = tuple(pod for pod in selected if not pod.spec.runs_once)
        size, ref = self._size(members), Ref(service.namespace, "Service", service.name)
        placed = {self.own(pod).ref for pod in members}
        size += sum(self.own(pod).ref not in placed for pod in self._unscheduled(service))
        per_node = all(pod.is_daemon for pod in members)
        # A Service with one member may be no more than its address, as each broker of Kafka or a lone exporter has.
        is_needed = size != 1 or (service.exposed if per_node else any(map(self._snapshot.service_relying_on, members)))
        return Group(ref, members, size, int(is_needed), may_be_down(size), per_node)

    def _unscheduled(self, service: Service) -> list[Pod]:
        pods = (pod for pod in self._snapshot.pending.values() if pod.namespace == service.namespace)
        return [pod for pod in pods if not pod.spec.runs_once and service.selector.matches(pod.labels)]

    def _budget(self, budget: Budget) -> Group:
        """From its spec, since its status trusts a pod on a node that has just gone down, and fails for a DaemonSet."""
        members = tuple(self._snapshot.placed.select(budget.namespace, budget.selector))
        size = max(budget.expected, self._size(members))
        if budget.max_unavailable is not None:
            needs = max(size - _pods(budget.max_unavailable, size, unreadable=0), 0)
        else:
            needs = _pods(budget.min_available or 0, size, unreadable=size)
        return Group(Ref(budget.namespace, "PodDisruptionBudget", budget.name), members, size, needs, size - needs)

    def _size(self, selected: Iterable[Pod]) -> int:
        """A workload counts with all its replicas, unless the selector picks only some, such as its primary."""
        by_workload: defaultdict[Ref, list[Pod]] = defaultdict(list)
        for pod in selected:
            by_workload[self.own(pod).ref].append(pod)
        size = 0
        for pods in by_workload.values():
            whole = self.own(pods[0])
            size += whole.size if len(pods) == sum(bool(member.node) for member in whole.members) else len(pods)
        return size


def _majority(size: int) -> int:
    return size // 2 + 1


def _pods(amount: int | str, size: int, *, unreadable: int) -> int:
    """A budget rounds a percentage up. One with an amount that we cannot read, as a dump may have, spares no pod."""
    try:
        return scaled(amount, size)
    except InputError:
        return unreadable
