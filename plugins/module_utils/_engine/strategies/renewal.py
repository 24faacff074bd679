"""What the strategies share that replace a pod for its age or its state, and not for its place."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..cluster.nodeset import ANY
from ..cluster.pod import ASSUMED, ContainerStatus, Pod
from .base import Destinations, PodProblem, Problem, Strategy


@dataclass(kw_only=True)
class Renewal(Strategy):
    """A strategy for which a new pod is the remedy, wherever it lands."""

    with_init: bool = False
    with_ephemeral: bool = False

    @abstractmethod
    def diagnose(self, pod: Pod) -> str | None: ...

    def urgency(self, pod: Pod) -> float:
        return self.age(pod)

    def problems(self) -> list[Problem]:
        snapshot, left_out = self.context.snapshot, self.context.left_out()
        pods = [
            pod
            for pod in map(_as_reported, snapshot.pods.values())
            if not pod.terminating
            and self.diagnose(pod)
            and self.scope.has_pod(pod)
            and not snapshot.nodes[pod.node].bit & left_out
        ]
        # Pods that are already down go first: they cost nothing, and may hold up the others.
        pods.sort(key=lambda pod: (pod.serving, -self.urgency(pod), pod.namespace, pod.name))
        return [_ToRenew(self, pod, lambda pod: self.diagnose(_as_reported(pod))) for pod in pods]

    def age(self, pod: Pod) -> int:
        return 0 if pod.created is None else int(self.context.snapshot.now - pod.created)

    def statuses(self, pod: Pod) -> Iterator[ContainerStatus]:
        counted = {"app": True, "init": self.with_init, "ephemeral": self.with_ephemeral}
        return (status for status in pod.statuses if counted[status.kind])

    def reasons(self, pod: Pod) -> set[str | None]:
        """The pod's own reason, and why its containers are waiting or have ended."""
        return {
            pod.reason,
            *(reason for status in self.statuses(pod) for reason in (status.waiting, status.terminated)),
        }

    def exit_codes(self, pod: Pod) -> set[int | None]:
        return {status.exit_code for status in self.statuses(pod) if status.kind != "ephemeral"}


def _is_seated(pod: Pod) -> bool:
    """A plan seats an unscheduled pod on the node that has room for it. In the cluster it is still Pending."""
    return pod.phase == ASSUMED and not pod.predicted


def _as_reported(pod: Pod) -> Pod:
    return replace(pod, node=None, phase="Pending") if _is_seated(pod) else pod


class _ToRenew(PodProblem):
    def obstacle(self) -> str | None:
        seated = self.strategy.context.snapshot.pods[self.pod.uid]
        if _is_seated(seated) and not seated.nominated:
            return f"it has not been scheduled although {seated.node} has room, and a new pod would be no better off"
        return None

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        """A pod that does not work may have its node to thank, so it gets another if there is one."""
        elsewhere = ANY if old.ready else ~self.strategy.context.snapshot.nodes[old.node].bit
        return Destinations(self.strategy.allowed(old, new), target=elsewhere, in_place=True)
