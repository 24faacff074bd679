"""Harm happens once: a failure holds its likely cause, in this run and in later ones, until that cause has gone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from ..cluster.node import Node
from ..cluster.pod import STEADY_SECONDS, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_duration
from ..wording import count
from .moves import Move

# What a hold is on.
Held = Literal["workload", "namespace", "node"]

# The reasons for which a container waits, by what they say of the cause.
_UNCONFIGURED = frozenset({"CreateContainerConfigError"})
_UNPULLED = frozenset({"ErrImagePull", "ImagePullBackOff"})
_UNCREATED = frozenset({"ContainerCreating", "PodInitializing", "CreateContainerError"})
# After this many seconds, a surge that was rolled back may be tried again. That risks no pod.
RETRY_AFTER = 3600.0
# A kubelet forgets the crashes of a container that has run for this many seconds. Rarer ones count when they repeat.
_SHORT_LIFE = 600.0
_REPEATED = 3
_LONGEST_STEADY = 3600.0
# A pod that we have moved is remembered until a run finds it healthy at this age.
_PROBATION = 86400.0


@dataclass(frozen=True, slots=True)
class Hold:
    """Keeps the pods of a workload or a namespace in place, or keeps pods away from a node."""

    scope: Held
    workload: Ref  # the one whose pod failed
    node: str | None  # where it failed
    reason: str
    since: float  # only a pod that began at this time or later shows that the cause has gone
    steady: float = 0  # the seconds for which such a pod must have been Ready
    until_renewed: bool = False  # it takes new pods throughout the workload to show that
    expires: float | None = None
    stored: bool = True  # False for one that only the cluster shows
    shown_by: frozenset[Ref] = frozenset()  # the stuck or crashing pods from which it can be read
    unfinished: bool = False  # it is for a move in flight, and counts only if the run never sees that move end
    silent_scheduler: str | None = None  # the one that has yet to look at the replacement

    @property
    def name(self) -> str:
        if self.scope == "node":
            return self.node or ""
        return self.workload.namespace + (f"/{self.workload}" if self.scope == "workload" else "")

    def __str__(self) -> str:
        return f"the {self.scope} {self.name} is held, since {self.reason}"


class Holds:
    """The holds that are in force: at most one for each workload, namespace and node."""

    def __init__(self, holds: Iterable[Hold] = ()) -> None:
        self._holds = {(hold.scope, hold.name): hold for hold in holds}
        self._schedulers = {hold.silent_scheduler: hold for hold in self if hold.silent_scheduler}

    def __iter__(self) -> Iterator[Hold]:
        return iter(self._holds.values())

    def add(self, hold: Hold) -> None:
        """A later failure of the same thing never makes its hold easier to end."""
        earlier = self._holds.get((hold.scope, hold.name))
        if earlier and earlier.stored and (earlier.until_renewed or (hold.expires and not earlier.expires)):
            return
        self._holds[hold.scope, hold.name] = hold

    def on(self, workload: Ref) -> Hold | None:
        if not self._holds:
            return None
        own = self._holds.get(("workload", f"{workload.namespace}/{workload}"))
        return own or self._holds.get(("namespace", workload.namespace))

    def on_node(self, name: str) -> Hold | None:
        return self._holds.get(("node", name))

    def on_scheduler(self, name: str) -> Hold | None:
        return self._schedulers.get(name)

    @property
    def nodes(self) -> list[Hold]:
        return [hold for hold in self if hold.scope == "node"]

    def evidence_for(self, hold: Hold) -> frozenset[Ref]:
        """The stuck pods that show our own hold on the same thing."""
        ours = self._holds.get((hold.scope, hold.name))
        return ours.shown_by if ours else frozenset()

    def blame(self, failure: Hold, scopes: Collection[Held]) -> None:
        """Hold the likely causes. A second workload that fails in the same place points to that place."""
        held: set[Held] = {"workload", *scopes}
        for earlier in [hold for hold in self if hold.scope == "workload" and hold.workload != failure.workload]:
            same_node = bool(failure.node) and earlier.node == failure.node
            if same_node and (failure.expires or "namespace" not in scopes):
                held.add("node")
            explained = "node" in scopes or ("node", earlier.node) in self._holds
            if earlier.workload.namespace == failure.workload.namespace and not (explained or failure.expires):
                held.add("namespace")
        for scope in sorted(held):
            hold = replace(failure, scope=scope)
            self.add(replace(hold, shown_by=hold.shown_by | self.evidence_for(hold)))


def suspects(snapshot: Snapshot, new: Pod | None, proven: Collection[object] = ()) -> list[Held]:
    """What, beside the workload, may have kept a replacement from starting. `proven` is what has worked in this run."""
    if not new:
        return ["namespace"]  # admission or a quota refused it
    waiting, node = _waiting(new), snapshot.nodes[new.node]
    if waiting & _UNCONFIGURED:
        return ["namespace"]
    if "ErrImageNeverPull" in waiting:
        return ["node"]
    if new.has_started:
        # That is the workload's own trouble as a rule, but a node on which nothing has worked may lack a network.
        seconds = 0 if ("node", node.name) in proven else STEADY_SECONDS
        works = any(pod.uid != new.uid and pod.is_available(snapshot.now, seconds) for pod in _runs_on(node))
        return [] if works else ["node"]
    unproven: list[Held] = [] if ("namespace", new.namespace) in proven else ["namespace"]
    if not new.node:
        return unproven  # admission may have made it larger, or tied it to other nodes
    # A node that runs nothing has yet to show that it works. That explains it, unless the pod may lack an object.
    only_node = not any(_runs_on(node)) and not new.spec.mounts_objects and not waiting & _UNPULLED
    if ("node", node.name) in proven:
        return ["namespace"] if new.spec.mounts_objects else unproven
    return ["node"] if only_node else ["node", *unproven]


def unfinished_hold(move: Move, node: str | None, since: float) -> Hold | None:
    """For the case that the run never sees the move end. A surge that is cut short costs no pod."""
    if not (move.new and move.costs_a_pod) or move.method.keeps_serving:
        return None
    reason = f"{move.pod} was moved by a run that ended before its replacement was available"
    return Hold("workload", move.workload, node, reason, int(since), unfinished=True)


def with_unfinished(holds: Iterable[Hold], moves: Iterable[Hold]) -> Holds:
    """What to store. A run may be killed at any moment, so all that each move in flight might be blamed on goes in.

    Where several moves share a namespace or a node, the oldest stands for it, as it is the likeliest to be stuck.
    """
    newest_first = reversed(list(moves))
    possible = (replace(move, scope=scope) for move in newest_first for scope in get_args(Held))
    return Holds([*(hold for hold in possible if hold.name), *holds])


def holds_in_force(snapshot: Snapshot, stored: Iterable[Hold] = (), moved: Mapping[str, int] | None = None) -> Holds:
    """The stored holds whose cause is still there, and those that the cluster itself shows.

    `moved` has the uid of each replacement of earlier runs, with its restarts when it was last watched.
    """
    shown = Holds([*_late_crashes(snapshot, moved or {}), *shown_holds(snapshot, STEADY_SECONDS)])
    judged = (_judge_unfinished(snapshot, hold) if hold.unfinished else hold for hold in stored)
    lasting = (
        replace(hold, shown_by=shown.evidence_for(hold), silent_scheduler=_silent_scheduler(snapshot, hold))
        for hold in judged
        if hold and not _is_over(snapshot, hold)
    )
    return Holds([*shown, *lasting])


def shown_holds(snapshot: Snapshot, seconds: float) -> Holds:
    """A pod that has been stuck for this long shows a cause, whoever made it, and also if our run was killed."""
    holds = Holds()
    for pod in snapshot.pods.values():
        if pod.phase == "Pending" and snapshot.now - _began(pod) >= seconds and (hold := _shown_by(snapshot, pod)):
            holds.add(replace(hold, shown_by=hold.shown_by | holds.evidence_for(hold)))
    return holds


def on_probation(snapshot: Snapshot, moved: Mapping[str, int]) -> dict[str, int]:
    """The replacements of earlier runs that the next run is to look at too."""
    pods = (pod for uid in moved if (pod := snapshot.pods.get(uid)) and pod.active)
    return {
        pod.uid: moved[pod.uid]
        for pod in pods
        if snapshot.now - _began(pod) < _PROBATION or _late_crash(snapshot, pod, moved[pod.uid])
    }


def _late_crashes(snapshot: Snapshot, moved: Mapping[str, int]) -> list[Hold]:
    """Only crashes that began soon after the move say anything of the pod's node or namespace."""
    soon, later = Holds(), []
    for uid, restarts in moved.items():
        if (pod := snapshot.pods.get(uid)) and (hold := _late_crash(snapshot, pod, restarts)):
            if _life(pod, restarts) <= _SHORT_LIFE:
                soon.blame(hold, suspects(snapshot, pod))
            else:
                later.append(hold)
    return [*later, *(hold for hold in soon if hold.scope != "node" or not _node_works(snapshot, hold))]


def _late_crash(snapshot: Snapshot, pod: Pod, restarts: int) -> Hold | None:
    """The hold lasts for as long as the pod shows it, which is until it has outlived its crashes twice over."""
    if (crashes := _crashes(pod, restarts)) <= 0 or not pod.active:
        return None
    life = _life(pod, restarts)
    steady = min(max(2 * life, STEADY_SECONDS), _LONGEST_STEADY)
    if (life > _SHORT_LIFE and crashes < _REPEATED) or pod.is_available(snapshot.now, steady):
        return None
    reason = f"an earlier run moved {pod} to {pod.node}, where it has crashed {count(crashes, 'time')} since"
    crashing = frozenset([Ref(pod.namespace, "Pod", pod.name)])
    workload = snapshot.workload_ref(pod)
    return Hold("workload", workload, pod.node, reason, _began(pod), steady, stored=False, shown_by=crashing)


def _life(pod: Pod, restarts: int) -> float:
    """The mean time between its crashes, leaving out this many restarts."""
    return ((pod.ready_changed or 0) - _began(pod)) / _crashes(pod, restarts)


def _crashes(pod: Pod, restarts: int) -> int:
    return min(pod.restarts - restarts, pod.most_restarts)


def _judge_unfinished(snapshot: Snapshot, hold: Hold) -> Hold | None:
    """It becomes a hold like any other if the replacement is missing or down, with a symptom that points to it."""
    if not (workload := snapshot.workload_named(hold.workload)):
        return None
    new = None
    if workload.active >= workload.replicas:
        active = (pod for pod in workload.pods if pod.active)
        new = max(active, key=lambda pod: (pod.created or 0, not pod.ready), default=None)
        # If all its pods are older than the move, the pod never left.
        if not new or (new.ready and not new.restarts) or (new.created or 0) < hold.since - 1:
            return None
    judged = replace(hold, node=new.node if new else None, unfinished=False)
    if new:
        judged = replace(judged, since=new.created or hold.since, steady=STEADY_SECONDS if new.restarts else 0)
    return judged if hold.scope in ("workload", *suspects(snapshot, new)) and judged.name == hold.name else None


def _silent_scheduler(snapshot: Snapshot, hold: Hold) -> str | None:
    """A scheduler that runs writes a condition on each pod that it cannot place."""
    workload = None if hold.node else snapshot.workload_named(hold.workload)
    pending = (pod for pod in (workload.pods if workload else ()) if pod.active and not pod.node)
    return next((pod.spec.scheduler for pod in pending if not pod.conditions), None)


def _is_over(snapshot: Snapshot, hold: Hold) -> bool:
    if hold.expires and snapshot.now >= hold.expires:
        return True
    if hold.scope == "node":
        is_gone = hold.node not in snapshot.nodes or snapshot.nodes[hold.node].created > hold.since
        return is_gone or _node_works(snapshot, hold)
    workload = snapshot.workload_named(hold.workload)
    if not workload or not workload.replicas:
        return True
    serving = [pod for pod in workload.pods if pod.uid in workload.serving]
    newer = [pod for pod in serving if hold.until_renewed or _began(pod) >= hold.since]
    return len(serving) >= workload.replicas and bool(newer) and all(_is_proof(snapshot, hold, pod) for pod in newer)


def _node_works(snapshot: Snapshot, hold: Hold) -> bool:
    return any(_is_proof(snapshot, hold, pod) for pod in _runs_on(snapshot.nodes[hold.node]))


def _is_proof(snapshot: Snapshot, hold: Hold, pod: Pod) -> bool:
    """A replacement that preempted another pod is itself no sign that the next would not."""
    is_new = (pod.created or 0) > hold.since if hold.until_renewed else _began(pod) >= hold.since
    return is_new and pod.is_available(snapshot.now, hold.steady)


def _shown_by(snapshot: Snapshot, pod: Pod) -> Hold | None:
    if not pod.node or pod.terminating or pod.has_started or not (waiting := _waiting(pod)):
        return None
    age, stuck = format_duration(snapshot.now - _began(pod)), frozenset([Ref(pod.namespace, "Pod", pod.name)])
    reason = f"{pod} has not started on {pod.node} in {age} ({', '.join(sorted(waiting))})"
    hold = Hold("node", snapshot.workload_ref(pod), pod.node, reason, _began(pod), stored=False, shown_by=stuck)
    if waiting & _UNCONFIGURED:
        # One that has never worked says nothing about its neighbours.
        has_worked = pod.owner and any(sibling.serving for sibling in snapshot.siblings(pod.owner.ref))
        return replace(hold, scope="namespace") if has_worked else None
    return hold if waiting <= _UNCREATED and not pod.spec.mounts_objects and not _node_works(snapshot, hold) else None


def _began(pod: Pod) -> float:
    """When its kubelet took it on, which is long after its creation if it had to wait for a node."""
    return max(pod.created or 0, pod.started or 0)


def _waiting(pod: Pod) -> set[str]:
    return {status.waiting for status in pod.statuses if status.waiting}


def _runs_on(node: Node) -> Iterator[Pod]:
    """DaemonSets often need no pod network, so they do not show that a node works."""
    return (pod for pod in node.pods.values() if pod.serving and not pod.belongs_to_node)
