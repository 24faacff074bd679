"""Drain: empty the given nodes. No policy can name it; it belongs to k8s_drain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.nodeset import node_set
from ..cluster.pod import Pod
from ..cluster.selectors import EVERYTHING, Selector
from ..cluster.snapshot import Snapshot
from ..config.fields import Fields
from ..wording import some
from .base import Destinations, PodProblem, Problem, Remedy, Strategy
from .chains import LONGEST_CHAIN, ChainSearch, as_remedy


@dataclass(frozen=True, slots=True)
class DrainRules:
    """Which pods leave which nodes, in the terms of kubectl drain."""

    nodes: frozenset[str]
    pods: Selector = EVERYTHING
    force: bool = False
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    node_returns: bool = False  # the nodes will go down and come back

    def pods_to_leave(self, snapshot: Snapshot) -> list[Pod]:
        """Also those that have finished or are terminating."""
        return [pod for pod in snapshot.pods.values() if pod.node in self.nodes and self._must_leave(snapshot, pod)]

    def why_left_out(self, pod: Pod) -> str | None:
        """Why the drain does not try to move the pod, unless that is for being a DaemonSet's."""
        if pod.static:
            return "it is a static pod"
        return None if self.pods.matches(pod.labels) else "pod_selectors leaves it out"

    def _must_leave(self, snapshot: Snapshot, pod: Pod) -> bool:
        if self.why_left_out(pod):
            return False
        belongs_here = pod.is_daemon and not pod.finished and not snapshot.is_orphan(pod)
        return not (belongs_here and self.ignore_daemonsets)


@dataclass(kw_only=True)
class Drain(Strategy):
    """Moves every pod off nodes that are cordoned for it."""

    name = "Drain"

    rules: DrainRules
    avoid: frozenset[str] = frozenset()  # these take a pod only if no other node can, or to keep its workload spread
    make_room: bool = True

    @classmethod
    def read(cls, args: Fields) -> Self:
        args.fail("", "cannot be part of a policy")

    def problems(self) -> list[Problem]:
        """The pods that are the hardest to place go first. Where room is tight, all are given their places at once."""
        leaving = (pod for pod in self.rules.pods_to_leave(self.context.snapshot) if not pod.terminating)
        pods = sorted(self.in_order(leaving), key=self._ease)
        problems: list[Problem] = [_Leaving(self, pod) for pod in pods]
        homeless = [pod for pod in pods if self._needs_a_place(pod)]
        search = ChainSearch(self.context, LONGEST_CHAIN if self.make_room else 0)
        # Moves overtake each other, so the room must do in the worst order too.
        if len(homeless) < 2 or (search.fit_unaided(homeless) and search.fit_unaided(homeless[::-1])):
            return problems
        chain = search.pack(homeless)
        return [_Packing(self, as_remedy(chain)), *problems] if chain else problems

    def _needs_a_place(self, pod: Pod) -> bool:
        """One that no other node could ever take is left to its own problem."""
        context = self.context
        if pod.finished or context.snapshot.is_orphan(pod) or context.refusal(pod):
            return False
        return bool(context.scheduler.within_reach(context.replacement(pod)) & self.destinations().nodes)

    def _ease(self, pod: Pod) -> tuple[int, int, int]:
        new = self.context.replacement(pod)
        cpu, memory = new.size
        return self.context.scheduler.within_reach(new).bit_count(), -cpu, -memory

    def destinations(self) -> Destinations:
        nodes = self.context.snapshot.nodes
        avoided = node_set(nodes[name] for name in self.avoid if name in nodes)
        staying = ~node_set(nodes[name] for name in self.rules.nodes)
        return Destinations(staying, "is left that takes pods", avoided=avoided, overrides_balance=True)

    def idle(self) -> str:
        return "the nodes are empty"


class _Leaving(PodProblem):
    strategy: Drain

    def __init__(self, strategy: Drain, pod: Pod) -> None:
        super().__init__(strategy, pod, lambda pod: f"{pod.node} is being drained")

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return self.strategy.destinations()


class _Packing(Problem):
    """Its one remedy moves all the pods. If that breaks off, the problems of the single pods take over."""

    strategy: Drain

    def __init__(self, strategy: Drain, remedy: Remedy) -> None:
        self.strategy = strategy
        self._remedy, self._untried = remedy, [remedy]

    def describe(self) -> str | None:
        pods, names = self.strategy.context.snapshot.pods, self.strategy.rules.nodes
        if not any(pod.uid in pods and not pods[pod.uid].terminating for pod in self._remedy.pods):
            return None
        return f"{some(sorted(names))} {'are' if len(names) > 1 else 'is'} being drained"

    def remedies(self) -> Iterator[Remedy]:
        while self._untried:
            yield self._untried.pop()

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return self.strategy.destinations()
