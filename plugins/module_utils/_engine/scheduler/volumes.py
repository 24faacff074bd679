"""The filters for persistent volumes: their node affinity, their zones, and the nodes' attach limits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache, cached_property, partial
from string import digits

from ..cluster.node import Node
from ..cluster.nodeset import Column, NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.volumes import PLACE_LABELS, Volume
from .faults import Fault, FaultKind
from .nodes import NodeFilters

_UNLIMITED = 1023


class Volumes:
    """A model of the scheduler's volume filters, which say on which nodes a pod could mount its claims."""

    def __init__(self, snapshot: Snapshot, filters: NodeFilters) -> None:
        self._snapshot = snapshot
        self._filters = filters
        self._free_slots = cache(lambda driver: Column(snapshot.nodes, partial(self._slots, driver)))
        self._ephemeral: dict[Hashable, str | None] = {}  # drivers, by the owner and the name of the volume

    def doubt(self, pod: Pod) -> str | None:
        if pod.spec.opaque_volumes:
            return f"we cannot tell where its volume {pod.spec.opaque_volumes[0]} would be available"
        for name in pod.claims:
            claim, volume = self._snapshot.claims.get((pod.namespace, name)), self._volume(pod.namespace, name)
            if not claim or not volume:
                return f"its claim {name} is not bound to a volume that we can read"
            if claim.deleting:
                return f"its claim {name} is being deleted, so a new pod could not use it"
            if volume.host_path and not volume.nodes:
                return f"its claim {name} is a hostPath, whose data would stay behind"
            # The pod that this one replaces gives the claim up, and the volume is attached anew once it has.
            shared = self._snapshot.claim_users[pod.namespace, name].keys() - {pod.uid, (pod.replaces or pod).uid}
            if shared and claim.access_modes == ("ReadWriteOnce",):
                return f"it shares the ReadWriteOnce claim {name}, which could not be attached to a second node"
        return None

    def checks(self, pod: Pod) -> Iterator[tuple[Fault, NodeSet]]:
        for name in dict.fromkeys(pod.claims):
            if volume := self._volume(pod.namespace, name):
                yield Fault(FaultKind.VOLUME, f"{volume.name} (claim {name})"), self._reach(volume)
                exclusive = "ReadWriteOncePod" in self._snapshot.claims[pod.namespace, name].access_modes
                if exclusive and self._snapshot.claim_users[pod.namespace, name]:
                    yield Fault(FaultKind.CLAIM, name), 0
        by_driver: dict[str, list[str]] = {}
        for name, driver in self._drivers(pod).items():
            if driver:
                by_driver.setdefault(driver, []).append(name)
        for driver, claims in by_driver.items():
            yield Fault(FaultKind.ATTACH_LIMIT, driver), self._attachable(pod.namespace, driver, claims)

    def _drivers(self, pod: Pod) -> dict[str, str | None]:
        """By claim. A volume that is yet to be made takes an attachment too."""
        drivers = {name: self._driver(pod.namespace, name) for name in pod.claims}
        for name in pod.spec.ephemeral_volumes:
            if f"{pod.name}-{name}" not in drivers:
                drivers[f"{pod.uid}-{name}"] = self._ephemeral_driver(pod, name)
        return drivers

    def _driver(self, namespace: str, name: str) -> str | None:
        """Without a volume, it is that of the same claim of another replica, or of any claim of the same class."""
        if volume := self._volume(namespace, name):
            return volume.driver
        claim, usual = self._snapshot.claims.get((namespace, name)), self._usual_drivers
        return usual.get((namespace, name.rstrip(digits))) or usual.get(claim.storage_class if claim else None)

    @cached_property
    def _usual_drivers(self) -> dict[Hashable, str | None]:
        """By storage class, and by the namespace and name of a claim without its ordinal."""
        usual: dict[Hashable, str | None] = {}
        for (namespace, name), claim in self._snapshot.claims.items():
            if volume := self._volume(namespace, name):
                usual[namespace, name.rstrip(digits)] = volume.driver
                if claim.storage_class:
                    usual[claim.storage_class] = volume.driver
        return usual

    def _ephemeral_driver(self, pod: Pod, name: str) -> str | None:
        """That of the volume of the pod which it replaces, or of a sibling's."""
        if (key := (pod.owner or pod.uid, name)) not in self._ephemeral:
            others = [pod.original, *(self._snapshot.siblings(pod.owner.ref) if pod.owner else ())]
            volumes = (self._volume(pod.namespace, f"{other.name}-{name}") for other in others)
            self._ephemeral[key] = next((volume.driver for volume in volumes if volume), None)
        return self._ephemeral[key]

    def reach(self, pod: Pod) -> NodeSet:
        nodes = self._snapshot.nodes.all
        for volume in filter(None, (self._volume(pod.namespace, name) for name in pod.claims)):
            nodes &= self._reach(volume)
        return nodes

    def _volume(self, namespace: str, name: str) -> Volume | None:
        claim = self._snapshot.claims.get((namespace, name))
        return self._snapshot.volumes.get(claim.volume or "") if claim else None

    def _reach(self, volume: Volume) -> NodeSet:
        nodes = self._filters.matching(volume.nodes)
        if not volume.places:
            return nodes
        return nodes & self._filters.remember(
            ("places", volume.places), lambda: self._snapshot.nodes.where(partial(_in_place, volume))
        )

    def _attachable(self, namespace: str, driver: str, claims: list[str]) -> NodeSet:
        free = self._free_slots(driver)
        nodes = free.at_least(len(claims))
        attached = Counter(
            node
            for name in claims
            for node in {user.node for user in self._snapshot.claim_users.get((namespace, name), {}).values()}
        )
        for name, count in attached.items():
            missing = len(claims) - count
            nodes |= self._snapshot.nodes[name].bit & free.at_least(missing or -1)
        return nodes

    def _slots(self, driver: str, node: Node) -> int:
        limits = self._snapshot.attach_limits.get(node.name)
        if not limits or driver not in limits.by_driver:
            return _UNLIMITED
        pods = (pod for pod in node.pods.values() if pod.claims or pod.spec.ephemeral_volumes)
        claims = {(pod.namespace, name) for pod in pods for name, its in self._drivers(pod).items() if its == driver}
        return limits.by_driver[driver] - len(claims)


def _in_place(volume: Volume, node: Node) -> bool:
    """A node that says nothing of its zone or region passes."""
    return not any(key in node.labels for key in PLACE_LABELS) or all(
        node.labels.get(key, node.labels.get(PLACE_LABELS[key])) in values for key, values in volume.places
    )
