"""A pod, and what it reports of itself."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

from .quantity import CPU, MEMORY
from .selectors import Labels
from .spec import PodSpec
from .times import parse_time

# The phase of a pod that we have booked on a node before the scheduler bound it.
ASSUMED = "Assumed"
# The node of a replacement that has no destination, on a cluster that adds nodes on demand.
NEW_NODE = "(a new node)"
IN_PROGRESS = "descheduler.alpha.kubernetes.io/eviction-in-progress"
REVISION = "controller-revision-hash"
TEMPLATE_HASH = "pod-template-hash"
# Marks the old pod of a surge, and holds the value that its label TEMPLATE_HASH had.
RELEASED = "evenkeel/released"
# A pod that has been Ready, or unready, for this long is not about to change that by itself.
STEADY_SECONDS = 180.0
# By their label app, the agents that an operator runs as one Deployment for each node. Rook: pkg/operator/ceph/cluster.
_NODE_AGENTS = frozenset({"rook-ceph-crashcollector", "rook-ceph-exporter"})
# The kubelet's back-off has added up to more than that by this many restarts.
_CRASH_LOOP_RESTARTS = 5
_FINISHED = ("Succeeded", "Failed")


class Ref(NamedTuple):
    """The kind, namespace and name that identify a workload or the owner of a pod."""

    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Owner(NamedTuple):
    """The object that controls a pod or another object, as the owner reference names it."""

    ref: Ref
    uid: str


class ContainerStatus(NamedTuple):
    """What the kubelet reports about one container: its restarts, and why it is waiting or has ended."""

    name: str
    kind: Literal["app", "init", "ephemeral"]
    restarts: int
    waiting: str | None  # the reason
    terminated: str | None  # the reason
    exit_code: int | None
    last_terminated: str | None  # the reason why the run before this one ended


# Its type, status, reason and timestamp. Each pod has several and few runs read them, so they are left plain.
Condition = tuple[str, str, str | None, str | None]


@dataclass(slots=True, eq=False)
class Pod:
    """The state of one pod at one moment.

    It is never changed while it is in a Snapshot: a newer state is a new value with the same uid.
    """

    uid: str
    namespace: str
    name: str
    labels: Labels
    annotations: Labels  # only those that we act on
    owner: Owner | None
    spec: PodSpec
    claims: tuple[str, ...] = ()
    node: str | None = None
    nominated: str | None = None
    phase: str = "Running"
    reason: str | None = None
    ready: bool = True
    terminating: bool = False  # or released, since it is then on its way out too
    created: float | None = None
    started: float | None = None
    statuses: tuple[ContainerStatus, ...] = ()  # only of containers that are not simply running
    conditions: tuple[Condition, ...] = ()
    released: Owner | None = None  # the ReplicaSet that a surge has taken it from, until it begins to terminate
    deleted: float | None = None  # when its grace period ends, once it has been deleted
    finalizers: tuple[str, ...] = ()  # only once it has been deleted
    container_starts: tuple[str | None, ...] = ()  # the timestamps of its running containers, by their node's clock
    predicted: bool = False  # we expect its owner to create it, and the cluster knows nothing of it
    replaces: Pod | None = None  # the pod in whose place it is predicted

    def leaving(self) -> Pod:
        pod = Pod(*_FIELDS(self))
        pod.terminating = True
        return pod

    def booked(self, node: str, phase: str, *, ready: bool) -> Pod:
        pod = Pod(*_FIELDS(self))
        pod.node, pod.phase, pod.ready = node, phase, ready
        return pod

    def relabelled(self, labels: Labels) -> Pod:
        pod = Pod(*_FIELDS(self))
        pod.labels = labels
        return pod

    @property
    def original(self) -> Pod:
        """The pod that a predicted replacement stands for, and else this one."""
        return self.replaces.original if self.replaces else self

    @property
    def finished(self) -> bool:
        return self.phase in _FINISHED

    @property
    def active(self) -> bool:
        return not self.terminating and self.phase not in _FINISHED

    @property
    def serving(self) -> bool:
        return self.ready and self.active

    @property
    def ready_changed(self) -> float | None:
        """When it last became Ready or unready."""
        for condition in self.conditions:
            if condition[0] == "Ready":
                return parse_time(condition[3])
        return None

    def is_available(self, now: float, min_ready: float) -> bool:
        return self.serving and (not min_ready or now - (self.ready_changed or 0) >= min_ready)

    def is_flapping(self, now: float) -> bool:
        """Whether it may be Ready only between two crashes."""
        restarting = bool(self.statuses) and self.most_restarts >= _CRASH_LOOP_RESTARTS
        return restarting and not self.is_available(now, STEADY_SECONDS)

    def is_broken(self, now: float) -> bool:
        """Whether it has not served for minutes, so that evicting it costs nothing."""
        if self.ready:
            return False
        # A crash loop can turn Ready for a moment after each restart.
        looping = any(s.waiting == "CrashLoopBackOff" and s.restarts >= _CRASH_LOOP_RESTARTS for s in self.statuses)
        return looping or now - (self.ready_changed or self.created or 0) >= STEADY_SECONDS

    @property
    def restarts(self) -> int:
        return sum(status.restarts for status in self.statuses if status.kind != "ephemeral")

    @property
    def most_restarts(self) -> int:
        """Those of one container. A reboot restarts every container, and is still one event."""
        return max((status.restarts for status in self.statuses if status.kind != "ephemeral"), default=0)

    @property
    def has_started(self) -> bool:
        """Whether any of its containers runs or has run, init containers included."""
        return self.phase not in ("Pending", ASSUMED) or any(s.restarts or not s.waiting for s in self.statuses)

    @property
    def preempted(self) -> bool:
        return any(reason == "PreemptionByScheduler" for _, _, reason, _ in self.conditions)

    @property
    def owner_kind(self) -> str:
        return self.owner.ref.kind if self.owner else ""

    def owned_by(self, kinds: Collection[str]) -> bool:
        """As a policy names kinds: without their API group."""
        return self.owner_kind.partition(".")[0] in kinds

    @property
    def static(self) -> bool:
        source = self.annotations.get("kubernetes.io/config.source", "api")
        return self.owner_kind == "Node" or source != "api" or "kubernetes.io/config.mirror" in self.annotations

    @property
    def is_daemon(self) -> bool:
        """Whether its owner keeps one such pod on each node, as a DaemonSet of any API group does."""
        return self.owned_by(("DaemonSet",)) or self.labels.get("app") in _NODE_AGENTS

    @property
    def lasting_claims(self) -> tuple[str, ...]:
        """Without those of its generic ephemeral volumes, which are deleted with it."""
        if not self.spec.ephemeral_volumes:
            return self.claims
        return tuple(c for c in self.claims if c.removeprefix(f"{self.name}-") not in self.spec.ephemeral_volumes)

    @property
    def belongs_to_node(self) -> bool:
        """Whether it could run on no other node, and ends with its own."""
        return self.is_daemon or self.static

    @property
    def size(self) -> tuple[int, int]:
        """Sorts pods by the cpu that they request, and then by the memory."""
        return self.spec.requests.get(CPU, 0), self.spec.requests.get(MEMORY, 0)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


# A plan copies pods many thousands of times, and this is five times as quick as dataclasses.replace.
_FIELDS = attrgetter(*Pod.__match_args__)
