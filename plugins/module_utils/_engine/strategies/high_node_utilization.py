"""HighNodeUtilization: empty little-used nodes altogether, so that an autoscaler can remove them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod
from ..cluster.quantity import percent
from ..cluster.scope import Scope
from ..config.fields import Fields
from .base import Binds, Destinations, Problem, Rank, Remedy, Strategy, Veto
from .packing import PackingSearch
from .utilization import Percentages, read_percentages

# The search for the best set of nodes places about this many pods, and is left out where more would have to move.
_PLACEMENTS = 1000
_ORDERS = 6


def drainable_pods(node: Node) -> list[Pod]:
    """The pods that an autoscaler would have to move before it removed the node."""
    return [pod for pod in node.pods.values() if not pod.terminating and not pod.belongs_to_node]


@dataclass(kw_only=True)
class HighNodeUtilization(Strategy):
    """Moves all the pods off a node whose requests are under the thresholds, or none."""

    name = "HighNodeUtilization"
    balances = True

    thresholds: Percentages
    number_of_nodes: int = 0  # it acts only when more nodes than this are under the thresholds
    only_thresholding: bool = False  # a node counts as empty once no pod requests a listed resource
    emptying: NodeSet = field(default=0, init=False)
    sparse: list[Node] = field(default_factory=list, init=False)  # those that it would empty, least used first
    spare: NodeSet = field(default=0, init=False)  # those, and the nodes that are empty already
    packed: NodeSet = field(default=0, init=False)  # the most of those that can be emptied together
    _active: bool = field(default=False, init=False)

    @classmethod
    def read(cls, args: Fields) -> Self:
        return cls(
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            number_of_nodes=args.integer("numberOfNodes") or 0,
            only_thresholding=bool(args.texts("evictionModes", ("OnlyThresholdingResources",))),
            thresholds=read_percentages(args, "thresholds") or args.missing("thresholds"),
        )

    def pods_to_evict(self, node: Node) -> list[Pod]:
        """The pods that have to go."""
        return [
            pod
            for pod in drainable_pods(node)
            if not self.only_thresholding or not self.thresholds.keys().isdisjoint(pod.spec.requests)
        ]

    def shares(self, node: Node) -> dict[str, float]:
        return {name: percent(node.load(name), node.allocatable.get(name, 0)) for name in self.thresholds}

    def is_under(self, node: Node) -> bool:
        return all(round(share, 9) <= self.thresholds[name] for name, share in self.shares(node).items())

    def rank(self, node: Node) -> Rank:
        """The lowest is emptied first."""
        return (sum(self.shares(node).values()),)

    def describe(self, node: Node) -> str:
        shares = ", ".join(f"{name} {share:.1f}%" for name, share in self.shares(node).items())
        return f"{node.name} is little used ({shares}) and could be emptied"

    def survey(self) -> None:
        under = list(filter(self.is_under, self.context.snapshot.nodes.among(self.context.nodes())))
        self._active |= len(under) > self.number_of_nodes
        held = [node for node in under if self.pods_to_evict(node)]
        self.sparse = sorted(held, key=lambda node: (not node.bit & self.emptying, self.rank(node)))
        removable = (node for node in under if not node.scale_down_disabled)
        self.spare = node_set(n for n in removable if not any(map(self.context.refusal, self.pods_to_evict(n))))

    def problems(self) -> list[Problem]:
        if not self._active:
            return []
        self.packed = self._pack()
        return [_Sparse(self, node) for node in sorted(self.sparse, key=lambda node: not node.bit & self.packed)]

    def _pack(self) -> NodeSet:
        """Taken one by one, an early node's pods could use up the room that two later nodes need.

        The strategy's own order holds unless another frees more nodes.
        """
        snapshot, scheduler = self.context.snapshot, self.context.scheduler
        leaving = {node.name: self.pods_to_evict(node) for node in self.sparse if node.bit & self.spare}
        if len(leaving) < 2 or sum(map(len, leaving.values())) > _PLACEMENTS:
            return 0
        empty = self.spare & ~node_set(self.sparse)
        homes = self.context.nodes() & scheduler.filters.open & ~self.emptying & ~empty
        search = PackingSearch(snapshot, scheduler, leaving, homes, self.context.replacement, _PLACEMENTS)
        own = max(search.follow(list(leaving)), default=search.rate(0))
        others = search.search(_ORDERS) if own.size < len(leaving) else []
        return max([own, *others], key=lambda packing: packing.size).nodes

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        yield Veto(self.emptying, Binds.ALL, "it would refill a node that this run empties")
        yield Veto(self.spare if self._active else 0, Binds.NONE, "it would occupy a node that could be freed")

    def commit(self, remedy: Remedy) -> None:
        self.emptying |= self.context.snapshot.nodes[remedy.pods[0].node].bit
        self.spare &= ~remedy.within

    def idle(self) -> str:
        if self.sparse and not self._active:
            return f"numberOfNodes asks for more than {self.number_of_nodes} nodes under the thresholds"
        return "no node that holds pods is under the thresholds"


class _Sparse(Problem):
    strategy: HighNodeUtilization
    node: Node

    def describe(self) -> str | None:
        if not self.strategy.pods_to_evict(self.node) or not self.strategy.is_under(self.node):
            return None
        return self.strategy.describe(self.node)

    def obstacle(self) -> str | None:
        disabled = self.node.scale_down_disabled
        return "its scale-down is disabled, so emptying it would free nothing" if disabled else None

    def remedies(self) -> Iterator[Remedy]:
        """Into the nodes that stay anyway; failing that, also into the fullest few of those that could go."""
        strategy = self.strategy
        # The largest pods are the hardest to place.
        pods = sorted(strategy.in_order(strategy.pods_to_evict(self.node)), key=lambda pod: pod.size, reverse=True)
        staying = strategy.context.nodes() & ~strategy.spare
        reserve = [n for n in reversed(strategy.sparse) if n.bit & strategy.spare & ~strategy.emptying & ~self.node.bit]
        reserve.sort(key=lambda node: bool(node.bit & strategy.packed))
        count = 0
        while True:
            yield Remedy(tuple(pods), within=staying | node_set(reserve[:count]), all_or_nothing=True)
            if count >= len(reserve):
                return
            count = 2 * count or 1

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return Destinations(~self.strategy.emptying, "that stays in use can take it")
