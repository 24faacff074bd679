"""Whether a rollout has room, found by playing it through on the model of the scheduler."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.containers import Container
from ..cluster.limit_ranges import bounds_by_namespace
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import Resources
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..planning.admission import Admission
from ..planning.quotas import Quotas
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer, queue_order
from ..sizing.patches import RESOURCES, Values, amount
from .obstacles import BY_HAND
from .target import Target


class RolloutRoom:
    """The cluster's nodes and quotas. A rollout that fits stays booked, so that check mode spends what it plans."""

    def __init__(self, snapshot: Snapshot, admission: Admission) -> None:
        self.snapshot = snapshot
        self._admission = admission
        self._scheduler = Scheduler(snapshot)
        self._placer = Placer(snapshot, self._scheduler)
        self._quotas = Quotas(snapshot)
        self._bounds = bounds_by_namespace(snapshot.limit_ranges.values())

    def book(self, target: Target, values: Values) -> str | None:
        """Returns why the rollout does not fit, with the way forward."""
        bounds = self._bounds[target.ref.namespace]
        changed = {setting.container for setting in values}
        sized = {name: bounds.admit(_container(name, target.values | values)) for name in changed}
        admitted = replace(target.spec, containers=tuple(map(bounds.admit, target.spec.containers)))
        if violation := bounds.violation(_resized(admitted, sized)):
            return f"Its new pods would be refused: {violation}. Change the values or the LimitRange"
        if target.ref.kind == "CronJob" or not (old := target.placed_pods(self.snapshot)):
            return None
        if target.stops_first and (doubt := self._doubt(old[-1])):
            return doubt
        with self.snapshot.transaction():
            refusal = self._play(target, old, sized)
        return refusal or self._play(target, old, sized)

    def _doubt(self, old: Pod) -> str | None:
        """Why a pod that is stopped might not come back, not even with its old values."""
        self._admission.ask(old)
        same = self._admission.replacement(old)
        if refusal := self._admission.objection(old, same):
            return f"Its rollout stops a pod first, and {refusal.detail}. Run again when that is mended"
        if doubt := self._scheduler.doubt(same):
            # The model's own words name scheduler_config, which this module lacks.
            doubt = doubt if self._scheduler.has_profile(same) else f"its scheduler is {same.spec.scheduler}"
            return f"Its rollout stops a pod first, and we cannot tell whether a new one would fit: {doubt}. {BY_HAND}"
        return None

    def _play(self, target: Target, old: list[Pod], sized: dict[str, Container]) -> str | None:
        """As the controller does: remove what it may, add what it may, and repeat once those are available."""
        strategy, replicas, removed, added = target.strategy, max(target.replicas, len(old)), 0, 0
        rivals: list[Pod] = []
        while added < len(old):
            for pod in old[removed : added + strategy.unavailable]:
                rivals += self._remove(pod, target)
                removed += 1
            before, refusal = added, None
            for pod in old[added : removed + strategy.surge + replicas - len(old)]:
                new = self._replacement(pod, sized)
                if refusal := self._place(new, pod, rivals):
                    # While it waited for room, it would take that of less important pods.
                    waits = not self._scheduler.feasible(new) & self._allowed(pod)
                    if waits and self._placer.preemption.is_possible(new):
                        return "A new pod fits only by preempting other pods. Free some room or add a node"
                    break
                added += 1
            if added == before:
                return refusal
        for pod in old[removed:]:
            self._remove(pod, target)
        return None

    def _remove(self, old: Pod, target: Target) -> list[Pod]:
        """Returns the pending pods that take its room, since they are ahead of its replacement in the queue."""
        snapshot, node, rivals = self.snapshot, self.snapshot.nodes[old.node], []
        snapshot.drop(old)
        for pod in sorted(snapshot.pending.values(), key=queue_order):
            competes = not pod.spec.gated and snapshot.workload_ref(pod) != target.ref
            if competes and self._scheduler.feasible(snapshot.as_scheduled(pod)) & node.bit:
                self._placer.seat(pod, node.name)
                rivals.append(pod)
        return rivals

    def _replacement(self, pod: Pod, sized: dict[str, Container]) -> Pod:
        new = self._admission.replacement(pod)
        # A DaemonSet's controller gives its pods tolerations that the template lacks.
        spec = replace(new.spec, tolerations=pod.spec.tolerations) if pod.owner_kind == "DaemonSet" else new.spec
        return replace(new, spec=_resized(spec, sized))

    def _allowed(self, old: Pod) -> NodeSet:
        return self.snapshot.nodes[old.node].bit if old.owner_kind == "DaemonSet" else self.snapshot.nodes.all

    def _place(self, new: Pod, old: Pod, rivals: list[Pod]) -> str | None:
        if omission := self._quotas.omission(new, new.spec):
            return f"Its new pods would be refused: {omission}. Set that too"
        # Whichever old pods must go first have left the snapshot, so there is none to discount.
        if excess := self._quotas.objection(new, new):
            return f"A new pod would be refused: {excess}. Raise the quota, or shrink another workload first"
        if not self._placer.place(new, self._allowed(old)):
            taken = f" once the pending pod {rivals[0]} has taken what the rollout frees" if rivals else ""
            return (
                f"No node has room for a new pod{taken}: {self._scheduler.explain(new, self._allowed(old))}. "
                "Add a node, or shrink another workload first"
            )
        return None


def _container(name: str, values: Values) -> Container:
    requests, limits = (
        {
            setting.resource: amount(setting, quantity) or 0
            for setting, quantity in values.items()
            if setting.container == name and setting.side == side and quantity is not None
        }
        for side in ("requests", "limits")
    )
    # A limit without a request stands for both.
    return Container(name, "", "app", limits | requests, limits, {})


def _resized(spec: PodSpec, sized: dict[str, Container]) -> PodSpec:
    def devices(amounts: Resources) -> Resources:
        return {name: number for name, number in amounts.items() if name not in RESOURCES}

    def resized(container: Container) -> Container:
        if not (new := sized.get(container.name)):
            return container
        requests = devices(container.requests) | new.requests
        return replace(container, requests=requests, limits=devices(container.limits) | new.limits, held=requests)

    return replace(spec, containers=tuple(map(resized, spec.containers)))
