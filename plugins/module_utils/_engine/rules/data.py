"""The data that lives on one node: what a pod would lose by being replaced, and what would go with the node."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator

from ..cluster.constraints import HOSTNAME, NodeTerm
from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.spec import HostPath
from ..cluster.volumes import Volume
from ..scheduler.nodes import NodeFilters
from .marks import EXPENDABLE_VOLUMES, SAFE_TO_EVICT
from .reasons import Reason, Refusal

_NOT_FILES = frozenset({"Socket", "CharDevice", "BlockDevice"})
# An agent mounts these whole. An application may keep its data in a folder below them, such as /etc/pihole.
_SYSTEM_ROOTS = frozenset({"/", "/etc", "/tmp", "/usr"})
# These belong to the node, with all that is below them, and every node has its own.
_SYSTEM_TREES = (
    *("/proc", "/sys", "/dev", "/run", "/var/run", "/var/lock", "/var/log", "/boot"),
    *("/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/src"),
    *("/usr/local/bin", "/usr/share/zoneinfo", "/usr/share/ca-certificates", "/opt/cni"),
    *("/etc/localtime", "/etc/timezone", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/os-release"),
    *("/etc/machine-id", "/etc/passwd", "/etc/group", "/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/systemd"),
    *("/etc/kubernetes", "/etc/cni", "/etc/containerd", "/etc/containers", "/etc/docker"),
    *("/var/lib/kubelet", "/var/lib/cni", "/var/lib/containerd", "/var/lib/containers", "/var/lib/docker"),
    *("/var/lib/rancher/k3s/agent", "/var/lib/rancher/rke2/agent", "/var/lib/k0s/kubelet"),
    *("/var/snap/microk8s/common/run", "/var/snap/microk8s/common/var/lib/kubelet"),
)
# People's own disks and volumes, inside those trees.
_DATA_TREES = ("/run/media", "/run/desktop/mnt", "/var/lib/docker/volumes", "/var/lib/containers/storage/volumes")


def data_losses(snapshot: Snapshot, pod: Pod) -> list[Refusal]:
    """What replacing the pod would cost, but for the volumes that its annotations give up."""
    return [*empty_dir_losses(pod), *host_path_losses(snapshot, pod)]


def empty_dir_losses(pod: Pod, *, in_memory: bool = False) -> Iterator[Refusal]:
    """One that is kept in memory is as fleeting as the pod's own memory, so it counts only with `in_memory`."""
    for name in _not_given_up(pod, pod.spec.empty_dirs + pod.spec.ephemeral_volumes):
        if in_memory or name not in pod.spec.memory_volumes:
            yield Refusal(Reason.EMPTY_DIR, f"the data in its volume {name} would be lost")


def host_path_losses(snapshot: Snapshot, pod: Pod) -> list[Refusal]:
    """There are none for a pod whose replacement can only come back to the same node."""
    places = host_path_data(pod)
    adrift = (name for name, volume in _claimed(snapshot, pod) if volume.host_path and not volume.nodes)
    places += [f"the hostPath of the claim {name}" for name in _not_given_up(pod, adrift)]
    if not places or not pod.node or is_tied_to_its_node(snapshot, pod):
        return []
    return [Refusal(Reason.HOST_PATH, f"what it writes to {place} would stay behind on {pod.node}") for place in places]


def host_path_data(pod: Pod) -> list[str]:
    """The folders of its node in which it keeps data that its annotations do not give up."""
    written = {volume.name: volume.path for volume in pod.spec.written_host_paths if _may_hold_data(volume)}
    return [f"{written[name]} (volume {name})" for name in _not_given_up(pod, written)]


def data_on_its_node(snapshot: Snapshot, pod: Pod) -> list[str]:
    """Those folders, and the claims that are a hostPath."""
    claims = (name for name, volume in _claimed(snapshot, pod) if volume.host_path)
    return [*host_path_data(pod), *(f"the hostPath of the claim {name}" for name in _not_given_up(pod, claims))]


def local_storage(pod: Pod) -> list[str]:
    """The volumes for which a pod is best left alone where nothing forces it to move, as cluster-autoscaler has it.

    Beside those with data, that is any hostPath, since another node may lack the file or the device.
    """
    volumes = pod.spec.local_volumes + pod.spec.ephemeral_volumes
    return [name for name in _not_given_up(pod, volumes) if name not in pod.spec.memory_volumes]


def local_volumes(snapshot: Snapshot) -> dict[str, list[Volume]]:
    """By node, the persistent volumes whose data would go with it, whether or not a pod uses them now."""
    filters, found = NodeFilters(snapshot.nodes), dict[str, list[Volume]]()
    for volume in snapshot.volumes.values():
        if volume.claim and volume.nodes and not _is_ephemeral(snapshot, volume.claim):
            for node in snapshot.nodes.among(filters.matching(volume.nodes)):
                if volume.local or _name_the_node(volume.nodes, node):
                    found.setdefault(node.name, []).append(volume)
    return found


def _not_given_up(pod: Pod, volumes: Iterable[str]) -> list[str]:
    if pod.annotations.get(SAFE_TO_EVICT, "").lower() == "true":
        return []
    expendable = {name.strip() for name in pod.annotations.get(EXPENDABLE_VOLUMES, "").split(",")}
    return [name for name in volumes if name not in expendable]


def _may_hold_data(volume: HostPath) -> bool:
    path = posixpath.normpath(volume.path)
    if volume.type in _NOT_FILES or path.endswith((".sock", ".socket")) or path in _SYSTEM_ROOTS:
        return False
    return _is_in(path, _DATA_TREES) or not _is_in(path, _SYSTEM_TREES)


def _is_in(path: str, trees: Iterable[str]) -> bool:
    return any(path == tree or path.startswith(f"{tree}/") for tree in trees)


def _claimed(snapshot: Snapshot, pod: Pod) -> Iterator[tuple[str, Volume]]:
    for name in pod.lasting_claims:
        if (claim := snapshot.claims.get((pod.namespace, name))) and claim.volume in snapshot.volumes:
            yield name, snapshot.volumes[claim.volume]


def is_tied_to_its_node(snapshot: Snapshot, pod: Pod) -> bool:
    """A label that only its node happens to have is not enough, since the next new node may have it too."""
    template, node = snapshot.template_of(pod), snapshot.nodes[pod.node]
    if pod.belongs_to_node or (template and template.node_name == node.name):
        return True
    spec, filters = snapshot.replacement_spec(pod), NodeFilters(snapshot.nodes)
    demands = [(NodeTerm(spec.node_selector),), spec.required_nodes, *(v.nodes for _, v in _claimed(snapshot, pod))]
    return any(_name_the_node(terms, node) and filters.matching(terms) == node.bit for terms in demands)


def _name_the_node(terms: Iterable[NodeTerm], node: Node) -> bool:
    """By any label, since drivers have their own, such as topology.topolvm.io/node. A zone may be a namesake."""
    names = {node.name, node.labels.get(HOSTNAME)}
    demands = (demand for term in terms for demand in (term.labels & term.fields).requirements)
    return any(d.operator == "In" and not names.isdisjoint(d.values) and not d.key.endswith("zone") for d in demands)


def _is_ephemeral(snapshot: Snapshot, claim: tuple[str, str]) -> bool:
    """The claim of a generic ephemeral volume is named after its pod, and is deleted with it."""
    users = snapshot.claim_users.get(claim, {}).values()
    return any(claim[1] == f"{pod.name}-{volume}" for pod in users for volume in pod.spec.ephemeral_volumes)
