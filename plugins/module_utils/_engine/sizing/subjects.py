"""The workloads in scope, each with its containers, its bounds and its measured use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ..cluster.budget import Budget
from ..cluster.containers import Container
from ..cluster.limit_ranges import Bounds, bounds_by_namespace
from ..cluster.pod import Pod, Ref
from ..cluster.quantity import largest
from ..cluster.scope import Scope
from ..cluster.selectors import Labels
from ..cluster.siblings import Siblings
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.usage import MAX_AGE, METRICS_API
from ..cluster.workload import KNOWN_OWNERS, Workload
from ..policy.model import CRITICAL_PRIORITY
from ..rules.groups import Groups, static_ref
from ..rules.health import oom_killed_containers
from ..rules.wishes import Wish, read_wishes, wishes_of
from ..scheduler.model import Scheduler
from ..wording import some
from .container_size import Demand
from .patches import POD_SPEC_PATHS

STATIC_POD = "StaticPod"
# The kinds of workload whose pod template a person writes. Any other kind belongs to an operator.
_PLAIN_KINDS = KNOWN_OWNERS | {"Deployment", "CronJob", "Pod", STATIC_POD, "DeploymentConfig", "Rollout", "CloneSet"}


@dataclass(eq=False)
class Subject:
    """A workload that is being sized or checked, with all that we know about it."""

    snapshot: Snapshot
    ref: Ref
    pods: list[Pod]  # the unfinished ones in scope
    newest: Pod  # stands for all: it shows what admission adds, and where a rollout is heading
    oom_kills: dict[str, list[Pod]]  # by container
    bounds: Bounds
    scaled_on: frozenset[str]  # the resources that a HorizontalPodAutoscaler watches
    zones: frozenset[str]  # all those of the cluster
    groups: Groups
    scheduler: Scheduler
    history: dict[str, Demand] = field(default_factory=dict)  # by container
    mismeasured: set[str] = field(default_factory=set)  # the containers whose history cannot be true
    cron_job_annotations: Labels | None = None  # those of a CronJob itself, if we could read them

    @property
    def spec(self) -> PodSpec:
        return self.newest.spec

    @cached_property
    def workload(self) -> Workload:
        """With all its pods, in scope or not."""
        if self.ref.kind == STATIC_POD:
            return Workload(self.ref, None, [], [Siblings(self.snapshot.nodes, self.pods)])
        return self.snapshot.workload(self.newest)

    @cached_property
    def operator(self) -> Ref | None:
        """The custom resource from which an operator makes this workload."""
        if self.ref.kind.partition(".")[0] not in _PLAIN_KINDS:
            return self.ref
        top = self.workload.top
        return top.owner.ref if top and top.owner and top.owner.ref.kind not in _PLAIN_KINDS else None

    @cached_property
    def containers(self) -> list[Container]:
        """Those that keep running, with the defaults of the namespace."""
        return [self.bounds.admit(container) for container in self.spec.containers if container.role != "init"]

    @cached_property
    def stated(self) -> dict[str, Container]:
        """The containers of its template, by name. Empty if we cannot read that."""
        template = self.snapshot.template_of(self.newest)
        return {container.name: container for container in template.spec.containers} if template else {}

    @property
    def is_patchable(self) -> bool:
        return self.ref.kind in POD_SPEC_PATHS and bool(self.stated)

    @property
    def is_idle(self) -> bool:
        """A CronJob between its runs has a history to size it by, and nothing to check."""
        return not (self.pods or self.oom_kills)

    def is_injected(self, container: str) -> bool:
        return bool(self.stated) and container not in self.stated

    def about_injected(self, names: Iterable[str]) -> str:
        """A sentence to follow a remedy for these containers, if the template lacks some of them."""
        injected = sorted(filter(self.is_injected, set(names)))
        return f" The template lacks {some(injected)}: set that in the webhook that injects it." if injected else ""

    @property
    def alike(self) -> list[Pod]:
        """The pods that have the size of the newest. A replica of another size says nothing about this one."""
        return [pod for pod in self.pods if pod.spec is self.spec or pod.spec.requests == self.spec.requests]

    @cached_property
    def covers(self) -> list[tuple[Budget, ...]]:
        """The budgets over each pod, without repeats. They differ where a label tells a primary from its replicas."""
        # Replicas with the same labels share one mapping of them.
        unlike = {id(pod.labels): pod for pod in self.pods if pod.active} or {0: self.newest}
        return list(dict.fromkeys(tuple(self.snapshot.budgets_of(pod)) for pod in unlike.values()))

    @cached_property
    def budgets(self) -> list[Budget]:
        """All that cover any of its pods."""
        return sorted({budget for cover in self.covers for budget in cover}, key=lambda budget: budget.name)

    @cached_property
    def wishes(self) -> list[dict[str, Wish]]:
        """Its team's annotations, for each of its pods that has any."""
        own, found = read_wishes(self.ref, self.cron_job_annotations or {}), []
        for pod in self.pods or [self.newest]:
            wishes = wishes_of(self.snapshot, pod)
            # A CronJob is nearer than the namespace, and further than its Job.
            nearer = {key: wish for key, wish in wishes.items() if wish.holder.kind != "Namespace"}
            found.append(wishes | own | nearer)
        return list(filter(None, found))

    @cached_property
    def demand(self) -> dict[str, Demand]:
        """By container: its history, or else a current sample."""
        usage = self.snapshot.usage.get(METRICS_API)
        if not usage:
            return self.history
        samples = [
            sample.containers
            for pod in self.alike
            if (sample := usage.pods.get((pod.namespace, pod.name))) and self.snapshot.now - sample.time <= MAX_AGE
        ]
        uses = {c.name: largest(sample[c.name] for sample in samples if c.name in sample) for c in self.containers}
        return {name: Demand(use) for name, use in uses.items() if use} | self.history


def find_subjects(snapshot: Snapshot, scope: Scope) -> list[Subject]:
    """Each workload with an unfinished pod in scope, or with one that died for lack of memory, and each CronJob."""
    nodes = {node.name for node in snapshot.nodes if scope.has_node(node)}
    everywhere = len(nodes) == len(snapshot.nodes)
    groups: defaultdict[Ref, list[Pod]] = defaultdict(list)
    for pod in snapshot.pods.values():
        if (everywhere or pod.node in nodes) and scope.has_namespace(pod.namespace):
            groups[_workload_of(snapshot, pod)].append(pod)
    bounds = bounds_by_namespace(snapshot.limit_ranges.values())
    scaled_on: defaultdict[Ref, frozenset[str]] = defaultdict(frozenset)
    for autoscaler in snapshot.autoscalers.values():
        scaled_on[autoscaler.target] |= autoscaler.resources
    zones = frozenset(node.zone for node in snapshot.nodes) - {""}
    shared = (zones, Groups(snapshot), Scheduler(snapshot))
    subjects = []
    for ref, pods in groups.items():
        unfinished, kills = [pod for pod in pods if not pod.finished], _oom_kills(pods)
        if unfinished or kills or ref.kind == "CronJob":
            newest = max(unfinished or pods, key=lambda pod: (not pod.terminating, pod.created or 0.0, pod.name))
            subjects.append(
                Subject(snapshot, ref, unfinished, newest, kills, bounds[ref.namespace], scaled_on[ref], *shared)
            )
    return subjects


def is_critical(pod: Pod) -> bool:
    """The kubelet never evicts these."""
    return pod.static or pod.spec.priority >= CRITICAL_PRIORITY


def _workload_of(snapshot: Snapshot, pod: Pod) -> Ref:
    """A node owns all its static pods, but those of one manifest, on every node, are the ones that belong together."""
    if pod.static:
        return static_ref(pod)._replace(kind=STATIC_POD)
    return snapshot.workload_ref(pod)


def _oom_kills(pods: list[Pod]) -> dict[str, list[Pod]]:
    kills: dict[str, list[Pod]] = {}
    for pod in pods:
        for name in oom_killed_containers(pod):
            kills.setdefault(name, []).append(pod)
    return kills
