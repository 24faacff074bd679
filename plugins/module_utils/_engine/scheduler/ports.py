"""NodePorts: the filter that keeps apart pods which open the same port on their node."""

from __future__ import annotations

from ..cluster.nodeset import NodeSet
from ..cluster.snapshot import Snapshot
from ..cluster.spec import HostPort, PodSpec
from .versions import SEES_SIDECAR_PORTS


def port_taken(snapshot: Snapshot, port: HostPort, *, sidecars: bool) -> NodeSet:
    taken = 0
    for user in snapshot.port_users[port.port].values():
        if any(port.clashes(other) and (sidecars or not (port.sidecar or other.sidecar)) for other in user.spec.ports):
            taken |= snapshot.nodes[user.node].bit
    return taken


def port_doubt(snapshot: Snapshot, spec: PodSpec) -> str | None:
    for port in () if snapshot.version >= SEES_SIDECAR_PORTS else spec.ports:
        if port_taken(snapshot, port, sidecars=True) != port_taken(snapshot, port, sidecars=False):
            return (
                f"before Kubernetes {SEES_SIDECAR_PORTS}, the scheduler overlooks the host ports of sidecars, "
                f"so it could land where port {port.port} is in use"
            )
    return None
