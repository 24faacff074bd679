"""The most that the nodes and the quotas can give to a workload's pods."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

from ..cluster.quantity import Resources, format_quantity, total
from ..cluster.quota import ResourceQuota, resource_of, share
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from .subjects import Subject


class Ceilings:
    """Tells whether a larger pod could still run. Pods that can move away are not counted against it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._quotas: defaultdict[str, list[ResourceQuota]] = defaultdict(list)
        for quota in snapshot.quotas.values():
            self._quotas[quota.namespace].append(quota)
        self._used = {key: quota.used for key, quota in snapshot.quotas.items()}  # with what we have granted
        self._resident = cache(self._resident_requests)

    def exceeded(self, subject: Subject, new: PodSpec, resource: str) -> str | None:
        """What stands in the way of this much of the resource, if anything does."""
        most = max(new.requests.get(resource, 0), new.limits.get(resource, 0))
        if most > subject.bounds.pod_maximum.get(resource, most):
            return f"a pod needs more {resource} than its LimitRange allows"
        return self._beyond_nodes(subject, new, resource) or self._beyond_quotas(subject, new, resource)

    def grant(self, subject: Subject, new: PodSpec) -> None:
        """What one suggestion frees is not given to another, since the operator may apply only some."""
        for quota in self._quotas[subject.ref.namespace]:
            key = quota.namespace, quota.name
            self._used[key] = total((self._used[key], _increase(quota, subject, new)))

    def _beyond_quotas(self, subject: Subject, new: PodSpec, resource: str) -> str | None:
        for quota in self._quotas[subject.ref.namespace]:
            for name, needed in _increase(quota, subject, new).items():
                if name in quota.hard and resource == resource_of(name):
                    left = max(quota.hard[name] - self._used[quota.namespace, quota.name].get(name, 0), 0)
                    if needed > left:
                        want, have = format_quantity(resource, needed), format_quantity(resource, left)
                        return f"it needs {want} more of {name}, and ResourceQuota {quota.name} has {have} left"
        return None

    def _beyond_nodes(self, subject: Subject, new: PodSpec, resource: str) -> str | None:
        old, wanted = subject.spec.requests.get(resource, 0), new.requests.get(resource, 0)
        if wanted <= old:
            return None
        nodes = self._snapshot.nodes
        own = {pod.node for pod in subject.workload.pods if pod.node and pod.node in nodes and pod.active}
        if subject.newest.belongs_to_node:
            most, which = min((self._room(name, resource) + old for name in own), default=wanted), "smallest"
        else:
            usable = own | {node.name for node in nodes.among(subject.scheduler.within_reach(subject.newest))}
            most, which = max((self._room(name, resource) for name in usable), default=wanted), "largest"
        if wanted <= most:
            return None
        return (
            f"a pod would request {format_quantity(resource, wanted)} of {resource}, "
            f"and its {which} node can give {format_quantity(resource, max(most, 0))}"
        )

    def _room(self, name: str, resource: str) -> int:
        return self._snapshot.nodes[name].allocatable.get(resource, 0) - self._resident(name).get(resource, 0)

    def _resident_requests(self, name: str) -> Resources:
        pods = self._snapshot.nodes[name].pods.values()
        return total(pod.spec.requests for pod in pods if pod.active and pod.belongs_to_node)


def _increase(quota: ResourceQuota, subject: Subject, new: PodSpec) -> Resources:
    """What the new pods take of a quota beyond today's. A CronJob between its runs has no pod, and will need one."""
    change = {subject.spec: -subject.workload.active, new: max(subject.workload.replicas, 1)}
    covered = ((share(spec), pods) for spec, pods in change.items() if quota.covers(spec))
    net = total({name: pods * amount for name, amount in amounts.items()} for amounts, pods in covered)
    return {name: amount for name, amount in net.items() if amount > 0}
