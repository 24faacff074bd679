"""Clears away the released pods that a killed run has left, without taking their workloads down."""

from __future__ import annotations

from ..cluster.pod import Owner, Pod
from ..cluster.snapshot import Snapshot
from ..cluster.workload import Workload
from ..errors import ApiError
from ..rules.health import has_proved_itself, min_ready
from .access import ClusterAccess
from .eviction import Eviction
from .observer import Observer
from .pod_release import restore
from .pre_eviction import PreEvictionCheck

# The seconds for the ReplicaSets to drop their surplus, before the run plans on what it sees.
_TIDYING = 10.0


def released_pods(snapshot: Snapshot) -> dict[Pod, Owner]:
    return {pod: pod.released for pod in snapshot.pods.values() if pod.released}


def is_last_to_serve(snapshot: Snapshot, check: PreEvictionCheck, owner: Owner, floor: float | None) -> bool:
    """Whether giving a released pod back would make its ReplicaSet delete the only pod that can be depended on."""
    workload = _workload(snapshot, owner)
    if not (workload and workload.replicas and check.is_scaled_to_zero(owner)):
        return False
    others = (pod for pod in _dependable(snapshot, workload, floor) if pod.owner != owner)
    return not any(map(check.still_serves, others))


def clear_released_pods(cluster: ClusterAccess, snapshot: Snapshot, observer: Observer, floor: float | None) -> int:
    """Evict each that is broken or whose workload is whole without it, and give back those that still serve.

    Returns how many it has cleared. `floor` is the option min_ready_seconds. The listing may be minutes old, and the
    watches have only just begun, so what matters is read once more.
    """
    check, warn = cluster.check, cluster.session.warn
    cleared: dict[Pod, Owner] = {}
    check.heartbeats.listen(pod.node for pod in released_pods(snapshot))
    for pod, owner in released_pods(snapshot).items():
        observer.insist()
        if not check.is_released(pod):
            continue
        try:
            is_needless = _is_whole(snapshot, check, owner, floor) or _is_broken(snapshot, check, pod)
            verdict = _evict(cluster.eviction(pod)) if is_needless else None
            if verdict in ("evicted", "background", "gone"):
                cleared[pod] = owner
            elif verdict == "unclear":
                # Giving it back might cost both pods.
                warn(f"{pod} may still be released from an earlier run: its eviction got no clear answer.")
            elif check.has_stopped_serving(pod):
                warn(f"{pod} stays released from an earlier run: it no longer serves, so its replacement is kept.")
            elif is_last_to_serve(snapshot, check, owner, floor):
                warn(f"{pod} stays released from an earlier run, since no other pod of its workload is available yet.")
            else:
                restore(cluster.session.api, pod, owner, _spare(snapshot, owner, floor))
                cleared[pod] = owner
        except ApiError as error:
            warn(f"{pod} stays released from an earlier run; docs/surge.md shows how to give it back by hand. {error}")
    observer.until(lambda: all(_is_tidy(snapshot, pod, owner) for pod, owner in cleared.items()), _TIDYING)
    return len(cleared)


def _workload(snapshot: Snapshot, owner: Owner) -> Workload | None:
    replica_set = snapshot.controllers.get(owner.ref)
    return snapshot.workload_named(replica_set.owner.ref) if replica_set and replica_set.owner else None


def _dependable(snapshot: Snapshot, workload: Workload, floor: float | None) -> list[Pod]:
    """The pods that are available, on nodes that nobody is about to empty."""
    seconds = min_ready(workload, floor)
    staying = (pod for pod in workload.pods if pod.uid in workload.serving and not snapshot.nodes[pod.node].doom)
    return [pod for pod in staying if has_proved_itself(pod, snapshot.now, seconds)]


def _is_whole(snapshot: Snapshot, check: PreEvictionCheck, owner: Owner, floor: float | None) -> bool:
    if not (workload := _workload(snapshot, owner)):
        return False
    return sum(map(check.still_serves, _dependable(snapshot, workload, floor))) >= workload.replicas


def _is_broken(snapshot: Snapshot, check: PreEvictionCheck, pod: Pod) -> bool:
    return pod.is_broken(snapshot.now) and check.has_stopped_serving(pod)


def _spare(snapshot: Snapshot, owner: Owner, floor: float | None) -> list[Pod]:
    """The pod that the ReplicaSet is to drop: the newest of those that cannot be depended on, if there is one."""
    workload = _workload(snapshot, owner)
    dependable = _dependable(snapshot, workload, floor) if workload else []
    doubtful = [pod for pod in snapshot.siblings(owner.ref) if pod.active and pod not in dependable]
    return sorted(doubtful, key=lambda pod: pod.created or 0)[-1:]


def _evict(eviction: Eviction) -> str | None:
    eviction.attempt("")
    answer = eviction.conclude()
    return answer.verdict if answer else None


def _is_tidy(snapshot: Snapshot, pod: Pod, owner: Owner) -> bool:
    now, workload = snapshot.pods.get(pod.uid), _workload(snapshot, owner)
    return not (now and now.released) and not (
        workload and not workload.rolling and workload.active > workload.replicas
    )
