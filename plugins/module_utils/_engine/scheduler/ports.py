"""NodePorts: the filter for the ports that pods open on their node."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.nodeset import NodeSet
from ..cluster.snapshot import Snapshot
from ..cluster.spec import HostPort, PodSpec
from .faults import Fault, FaultKind
from .versions import SEES_SIDECAR_PORTS


class HostPorts:
    """A model of the scheduler's NodePorts plugin, which keeps apart pods that open the same port on their node."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._sidecars = snapshot.version >= SEES_SIDECAR_PORTS

    def checks(self, spec: PodSpec) -> Iterator[tuple[Fault, NodeSet]]:
        for port in spec.ports:
            yield Fault(FaultKind.HOST_PORT, str(port.port)), ~self._taken(port, sidecars=self._sidecars)

    def doubt(self, spec: PodSpec) -> str | None:
        for port in () if self._sidecars else spec.ports:
            if self._taken(port, sidecars=True) != self._taken(port, sidecars=False):
                return (
                    f"before Kubernetes {SEES_SIDECAR_PORTS}, the scheduler overlooks the host ports of sidecars, "
                    f"so it could land where port {port.port} is in use"
                )
        return None

    def _taken(self, port: HostPort, *, sidecars: bool) -> NodeSet:
        taken = 0
        for user in self._snapshot.port_users[port.port].values():
            if any(
                port.clashes(other) and (sidecars or not (port.sidecar or other.sidecar)) for other in user.spec.ports
            ):
                taken |= self._snapshot.nodes[user.node].bit
        return taken
