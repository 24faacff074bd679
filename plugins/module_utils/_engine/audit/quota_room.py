"""What the ResourceQuotas have left for larger pods, as the suggestions for whole workloads spend it."""

from __future__ import annotations

from collections import defaultdict

from ..cluster.quantity import Resources, format_quantity, total
from ..cluster.quota import ResourceQuota, resource_of, share
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec


class QuotaRoom:
    """An account of each quota, which starts from the use that the quota itself reports."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._quotas: defaultdict[str, list[ResourceQuota]] = defaultdict(list)
        for quota in snapshot.quotas.values():
            self._quotas[quota.namespace].append(quota)
        self._used = {key: dict(quota.used) for key, quota in snapshot.quotas.items()}

    def shortage(self, namespace: str, change: dict[PodSpec, int], resource: str) -> str | None:
        """The quota that could not take this change in the number of pods of each spec, in this resource."""
        for quota in self._quotas[namespace]:
            for name, needed in _net(quota, change).items():
                if name in quota.hard and needed > 0 and resource == resource_of(name):
                    left = max(quota.hard[name] - self._used[namespace, quota.name].get(name, 0), 0)
                    if needed > left:
                        want, have = (format_quantity(resource_of(name), each) for each in (needed, left))
                        return f"it needs {want} more of {name}, and ResourceQuota {quota.name} has {have} left"
        return None

    def spend(self, namespace: str, change: dict[PodSpec, int]) -> None:
        """What one suggestion frees is not given to another, since the operator may apply only some."""
        for quota in self._quotas[namespace]:
            net = {name: amount for name, amount in _net(quota, change).items() if amount > 0}
            self._used[namespace, quota.name] = total((self._used[namespace, quota.name], net))


def _net(quota: ResourceQuota, change: dict[PodSpec, int]) -> Resources:
    covered = ((share(spec), pods) for spec, pods in change.items() if quota.covers(spec))
    return total({name: pods * amount for name, amount in amounts.items()} for amounts, pods in covered)
