"""Whether a node is back, with all that went down with it. Only a status from after its reboot counts.

`min_ready` is the option min_ready_seconds.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ..cluster.node import Node
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.workload import KNOWN_OWNERS
from ..planning.guards import full_name
from ..rules.data import host_path_losses
from ..rules.groups import STATIC_POD, Groups, group_name
from ..rules.health import is_stuck, is_up
from ..scheduler.nodes import NodeFilters
from ..wording import count
from .node_state import Baseline


def count_members(snapshot: Snapshot, name: str, batch: Collection[str]) -> dict[Ref, int]:
    """Before the drain: the groups from which it may take a pod, each with how many members that leaves a place for."""
    pods = (pod for pod in snapshot.nodes[name].pods.values() if pod.active and not pod.is_broken(snapshot.now))
    lasting = (pod for pod in pods if not (pod.spec.runs_once or pod.belongs_to_node or snapshot.is_orphan(pod)))
    sizes = {}
    for group in map(Groups(snapshot).own, lasting):
        hopeless = (pod for pod in group.members if not pod.node or pod.node in batch)
        sizes[group.ref] = min(group.size, len(group.members)) - sum(_is_lost(snapshot, pod) for pod in hopeless)
    return sizes


def stopped(snapshot: Snapshot, had: Mapping[Ref, int], batch: Collection[str]) -> dict[Ref, int]:
    """After the drain: those of the groups that lack a member on a node, each with how many it must have again."""
    awaited = {}
    for ref, members in had.items():
        workload = snapshot.workload_named(ref)
        placed = [pod for pod in (workload.pods if workload else ()) if pod.node and pod.active]
        placed = [pod for pod in placed if not (pod.node in batch and _is_lost(snapshot, pod))]
        if len(placed) < members:
            awaited[ref] = members - sum(_is_lost(snapshot, pod) for pod in placed)
    return awaited


def _is_lost(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether it is down for reasons of its own."""
    return pod.active and not pod.ready and is_stuck(pod, snapshot.now)


def observe(
    snapshot: Snapshot, name: str, min_ready: float | None, earlier: Baseline | None, gone: Mapping[Ref, int]
) -> Baseline:
    """What is on the node just before the tasks, and what `stopped` has found to be `gone` until the uncordon.

    What an earlier attempt has broken must still come back.
    """
    node, groups = snapshot.nodes[name], Groups(snapshot)
    pods = [pod for pod in node.pods.values() if pod.active and not pod.spec.runs_once]
    absent = set(_daemon_sets_of(snapshot, node)).difference(groups.own(pod).ref for pod in node.pods.values())
    failing = {groups.own(pod).ref for pod in pods if pod.is_broken(snapshot.now)}
    broken = earlier.broken if earlier else failing | absent
    awaited = {
        group.ref: sum(is_up(snapshot, member, min_ready) or member.node == name for member in group.members)
        for group in map(groups.own, pods)
        if group.ref not in broken and not any(member.is_daemon for member in group.members)
    }
    awaited |= gone
    starts = {start for pod in pods for start in pod.container_starts if start}
    with_data = {groups.own(pod).ref for pod in pods if host_path_losses(snapshot, pod)}
    if earlier:
        awaited |= {ref: max(members, gone.get(ref, 0)) for ref, members in earlier.awaited.items()}
        with_data |= earlier.with_data
    return Baseline(node.boot_id, starts, broken, awaited, with_data)


def down_since(snapshot: Snapshot, before: Baseline) -> dict[str, float]:
    """The awaited workloads that have no pod at work, each with when that began, perhaps in an earlier attempt."""
    found = {}
    for ref, members in before.awaited.items():
        pods = list(workload.pods) if (workload := snapshot.workload_named(ref)) else []
        if members and pods and not any(pod.serving for pod in pods):
            found[full_name(ref)] = max(pod.ready_changed or pod.created or snapshot.now for pod in pods)
    return found


def missing_on_node(snapshot: Snapshot, name: str, before: Baseline, min_ready: float | None) -> Iterator[str]:
    """Its DaemonSets, its static pods, and the pods that the drain left there."""
    node, groups = snapshot.nodes[name], Groups(snapshot)
    rebooted = node.boot_id != before.boot_id

    def is_back(pod: Pod) -> bool:
        is_stale = rebooted and not before.container_starts.isdisjoint(pod.container_starts)
        return not is_stale and is_up(snapshot, pod, min_ready)

    here = [(groups.own(pod).ref, pod) for pod in node.pods.values() if pod.active]
    static = (ref for ref in before.awaited if ref.kind == STATIC_POD)
    for ref in (*_daemon_sets_of(snapshot, node), *static):
        if ref not in before.broken and not any(is_back(pod) for own, pod in here if own == ref):
            yield f"the {group_name(ref)} has no available pod on {name}"
    for ref, pod in here:
        # An operator may delete its agent, and make it again when it sees fit. One that is there must work.
        is_agent = pod.is_daemon and ref.kind != "DaemonSet" and ref not in before.broken
        if (is_agent or ref in before.awaited) and not pod.static and not is_back(pod):
            yield f"{pod} on {name} is not available again"


def missing_replacements(snapshot: Snapshot, name: str, before: Baseline, min_ready: float | None) -> Iterator[str]:
    """A pod can be deleted while its node is down, and its replacement may have to wait for the uncordon."""
    for ref, members in before.awaited.items():
        workload = snapshot.workload_named(ref)
        # An operator does not say how many pods it wants, so those that it had must all come back.
        says_its_size = ref.kind in (*KNOWN_OWNERS, "Deployment") or (workload and workload.controllers)
        wanted = min(members, workload.replicas if workload else 0) if says_its_size else members
        if ref.kind == STATIC_POD or not wanted:
            continue
        available = [pod for pod in (workload.pods if workload else ()) if is_up(snapshot, pod, min_ready)]
        if len(available) < wanted:
            yield f"the {group_name(ref)} has {count(len(available), 'available pod')}, and had {wanted}"
        elif ref in before.with_data and not any(pod.node == name for pod in available):
            yield f"the {group_name(ref)} now runs without its hostPath data, so pin it to {name}, where that is"


def _daemon_sets_of(snapshot: Snapshot, node: Node) -> Iterator[Ref]:
    """Those that should have a pod on the node, whether or not they have one."""
    filters = NodeFilters(snapshot.nodes)
    for ref, daemons in snapshot.controllers.items():
        if ref.kind == "DaemonSet" and daemons.template and not daemons.deleting:
            spec = daemons.template.spec
            if node.bit & filters.affinity(spec) & filters.tolerated(spec, lasting_only=True):
                yield ref
