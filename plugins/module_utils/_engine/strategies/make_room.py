"""MakeRoomForPendingPods: gather room that lies in fragments, so that a pending pod fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Self

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import PODS, Resources, format_quantity
from ..cluster.scope import Scope
from ..cluster.spec import PodSpec
from ..config.fields import Fields
from ..rules.reasons import Refusal
from ..scheduler.placer import precedence, queue_order
from .base import Binds, Problem, Rank, Remedy, Strategy, Veto
from .chains import LONGEST_CHAIN, ChainSearch, as_remedy, free_in_all

# How many chains are proposed for one pending pod.
_TRIALS = 60


@dataclass(kw_only=True)
class MakeRoomForPendingPods(Strategy):
    """Moves the fewest pods that let a pending pod fit on a node."""

    name = "MakeRoomForPendingPods"
    balances = True

    pending: Scope = field(default_factory=Scope)
    max_moves: int = LONGEST_CHAIN
    reserved: dict[str, Remedy] = field(default_factory=dict, init=False)  # by the uid of the pending pod
    # Why a search failed, so that replicas need not repeat it.
    failures: dict[PodSpec, str] = field(default_factory=dict, init=False)

    # Why each pod stays, as the searches of one round have found. A chain is validated as a whole in any case.
    refusals: dict[str, Refusal | None] = field(default_factory=dict, init=False)
    # The requests for which a search has failed, and why, by the priority and the nodes of pods that ask nothing else.
    too_large: dict[tuple[int, NodeSet], list[tuple[Resources, str]]] = field(default_factory=dict, init=False)
    _lowest: Rank | None = field(default=None, init=False)
    # What the pod whose turn it is needs most of a node, if more like it are waiting.
    scarce: str | None = field(default=None, init=False)

    @classmethod
    def read(cls, args: Fields) -> Self:
        return cls(
            pending=args.scope(),
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            max_moves=args.integer("maxMovesPerPod", minimum=1, maximum=110) or cls.max_moves,
        )

    def problems(self) -> list[Problem]:
        for memory in (self.reserved, self.failures, self.too_large, self.refusals):
            memory.clear()
        self._lowest = None
        pods = (pod for pod in self.context.snapshot.pending.values() if not pod.spec.gated and not pod.nominated)
        problems: list[Problem] = []
        for _, tied in groupby(sorted(filter(self.pending.has_pod, pods), key=queue_order), key=precedence):
            # The uids of the pods that ask for the same, with the same priority.
            lines: dict[frozenset[tuple[str, int]], list[str]] = {}
            for pod in tied:
                line = lines.setdefault(frozenset(pod.spec.requests.items()), [])
                line.append(pod.uid)
                problems.append(_Pending(self, pod, line))
        return problems

    def lowest_standing(self) -> Rank | None:
        """Of all the pods that might make way in this round."""
        if self._lowest is None:
            pods = (pod for pod in self.context.snapshot.pods.values() if pod.node and not pod.is_daemon)
            self._lowest = min(map(self.context.standing, pods), default=None)
        return self._lowest

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        for uid, chain in self.reserved.items():
            if uid in self.context.snapshot.pending and old.uid not in chain.hops:
                node = self.context.snapshot.nodes[chain.pods[-1].node]
                yield Veto(node.bit, Binds.ALL, "it would take the room that was made for a pending pod")

    def own_vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        """No pod moves twice, so each node on which one lands is lost to the pods that still wait."""
        if (name := self.scarce) and new.spec.requests.get(name):
            nodes, scheduler = self.context.snapshot.nodes, self.context.scheduler
            others = nodes.among(scheduler.feasible(new) & ~nodes[old.node].bit)
            least = min((node.allocatable.get(name, 0) - node.load(name) for node in others), default=0)
            yield Veto(scheduler.free(name).at_least(least + 1), Binds.NONE, "a fuller node has room for it")

    def commit(self, remedy: Remedy) -> None:
        self.failures.clear()
        self.too_large.clear()
        if remedy.awaited:
            self.reserved[remedy.awaited.uid] = remedy

    def idle(self) -> str:
        return "no pod is waiting for room"


class _Pending(Problem):
    strategy: MakeRoomForPendingPods
    pod: Pod

    def __init__(self, strategy: MakeRoomForPendingPods, pod: Pod, line: list[str]) -> None:
        self.strategy = strategy
        self._context = strategy.context
        self.pod, self.namespace = self._context.snapshot.as_scheduled(pod), pod.namespace
        self._template = pod.spec
        self._failure: str | None = None
        self._line = line
        self._served: int | None = None  # how many of that line had a node when its last remedy was proposed

    def _count_served(self) -> int:
        pending = self._context.snapshot.pending
        return sum(uid not in pending for uid in self._line)

    def describe(self) -> str | None:
        """The scheduler may give the room to any pod of its line, which is as good. This one then has another round."""
        if self.pod.uid not in self._context.snapshot.pending:
            return None
        if self._served is not None and self._count_served() > self._served:
            return None
        needs = (f"{format_quantity(name, n)} {name}" for name, n in self.pod.spec.requests.items() if name != PODS)
        return f"{self.pod} is waiting for a node with room for {', '.join(needs) or 'one more pod'}"

    def _candidates(self) -> NodeSet:
        scheduler = self._context.scheduler
        nodes = scheduler.within_reach(self.pod) & scheduler.filters.open & self._context.nodes()
        return nodes & scheduler.large_enough(self.pod.spec)

    def obstacle(self) -> str | None:
        scheduler, nodes = self._context.scheduler, self._context.snapshot.nodes
        if doubt := scheduler.doubt(self.pod):
            return doubt
        if failure := self._failure or self.strategy.failures.get(self._template) or self._failure_of_a_smaller():
            return failure
        if not self._candidates():
            faults = scheduler.explain(self.pod, nodes.all)
            return f"only a new node can help: it would fit on none even if that were empty ({faults})"
        for name, amount in self.pod.spec.requests.items():
            if (free := free_in_all(nodes.among(scheduler.filters.open), name, amount)) < amount:
                return f"only a new node can help: all nodes together have {format_quantity(name, free)} {name} free"
        return None

    def remedies(self) -> Iterator[Remedy]:
        nodes, moves = self._candidates(), self.strategy.max_moves
        search = ChainSearch(self._context, moves, self._refusal)
        for chain in islice(search.chains(self.pod, nodes, self.strategy.lowest_standing()), _TRIALS):
            if len(chain) == 1:
                self._failure = f"it fits on {chain[0].node.name} once the pods that are terminating there are gone"
                return
            self._served = self._count_served()
            self.strategy.scarce = self._most_needed(chain[-1].node) if len(self._line) > self._served + 1 else None
            yield as_remedy(chain)
        self._failure = (
            search.why_none(self.pod, nodes)
            or f"only a new node can help: no node can be cleared for it in {moves} moves or fewer"
        )
        if not self.pod.claims:
            self.strategy.failures[self._template] = self._failure
        self._failures_alike().append((self.pod.spec.requests, self._failure))

    def _most_needed(self, node: Node) -> str:
        requests = self.pod.spec.requests
        return max(requests, key=lambda name: requests[name] / (node.allocatable.get(name) or 1))

    def _failures_alike(self) -> list[tuple[Resources, str]]:
        spec, scheduler = self.pod.spec, self._context.scheduler
        rules = (self.pod.claims, spec.ports, spec.spread, spec.affinity, spec.anti_affinity)
        if any(rules) or any(self._context.snapshot.terms_toward(self.pod)):
            return []
        return self.strategy.too_large.setdefault((spec.priority, scheduler.within_reach(self.pod)), [])

    def _failure_of_a_smaller(self) -> str | None:
        """Where no room can be made for a pod, none can for a larger one."""
        own = self.pod.spec.requests
        smaller = (why for asked, why in self._failures_alike() if all(own.get(n, 0) >= a for n, a in asked.items()))
        return next(smaller, None)

    def _refusal(self, pod: Pod) -> Refusal | str | None:
        if pod.spec.priority > self.pod.spec.priority:
            return f"higher priority: its priority of {pod.spec.priority} is above that of the waiting pod"
        if pod.uid not in self.strategy.refusals:
            self.strategy.refusals[pod.uid] = self._context.refusal(pod)
        return self.strategy.refusals[pod.uid]
