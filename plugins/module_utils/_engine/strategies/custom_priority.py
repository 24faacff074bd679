"""Koordinator's CustomPriority: pods leave the earlier tiers of nodes, such as dear ones, for the later tiers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.scope import Scope
from ..cluster.selectors import Selector
from ..config.fields import Fields
from .base import Binds, Destinations, Problem, Remedy, Strategy, Veto
from .selection import PAUSED, Selection, read_node_fit


@dataclass(kw_only=True)
class CustomPriority(Strategy):
    """Moves pods to the latest tier of evictionOrder that can take them."""

    name = "CustomPriority"
    balances = True

    selection: Selection
    order: dict[str, Selector]  # by the name of each tier
    whole_nodes: bool = False  # mode: DrainNode
    tiers: dict[str, NodeSet] = field(default_factory=dict, init=False)  # those that have nodes, in order

    @classmethod
    def read(cls, args: Fields) -> Self:
        read_node_fit(args)
        strategy = cls(
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            selection=Selection.read(args),
            whole_nodes=args.text("mode", ("BestEffort", "DrainNode")) == "DrainNode",
            dry_run=args.flag("dryRun"),
            order=_read_order(args),
        )
        if args.flag("autoCordon"):
            args.note("autoCordon", "no node is cordoned, so new pods may land on one that was drained")
        return strategy

    def survey(self) -> None:
        """A node is in the first tier that selects it."""
        left, self.tiers = self.selection.nodes(self.context), {}
        for name, selector in self.order.items():
            if members := left & self.context.snapshot.nodes.select(selector):
                self.tiers[name] = members
                left &= ~members

    def problems(self) -> list[Problem]:
        tiers = list(self.tiers.items())
        return [
            _EarlyNode(self, node, name, later=[members for _, members in tiers[index + 1 :]])
            for index, (name, members) in enumerate(tiers[:-1])
            for node in sorted(self.context.snapshot.nodes.among(members), key=lambda node: (len(node.pods), node.name))
            if self.selection.pods_on(self, node)
        ]

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        """The tiers before the pod's own, and before the latest that has room for it."""
        if len(self.tiers) > 1 and self.selection.has_pod(self, new):
            within_reach = self.context.snapshot.nodes[old.node].bit | self.room_for(new)
            tiers = list(self.tiers.values())
            latest = max((index for index, members in enumerate(tiers) if members & within_reach), default=0)
            yield Veto(sum(tiers[:latest]), Binds.BALANCE, "CustomPriority would move it on to a later tier")

    def room_for(self, new: Pod) -> NodeSet:
        return self.context.scheduler.feasible(new) & self.context.scheduler.filters.open

    def idle(self) -> str:
        if self.selection.paused:
            return PAUSED
        if len(self.tiers) < 2:
            return "fewer than two tiers of evictionOrder have a node"
        return f"no selected pod is on a tier before {list(self.tiers)[-1]}"


class _EarlyNode(Problem):
    strategy: CustomPriority
    node: Node

    def __init__(self, strategy: CustomPriority, node: Node, tier: str, later: list[NodeSet]) -> None:
        super().__init__(strategy, node)
        self._tier, self._later = tier, later

    def _pods(self) -> list[Pod]:
        return self.strategy.selection.pods_on(self.strategy, self.node)

    def describe(self) -> str | None:
        return f"{self.node.name} is in the tier {self._tier}, which pods should leave" if self._pods() else None

    def remedies(self) -> Iterator[Remedy]:
        strategy = self.strategy
        pods = strategy.in_order(self._pods())
        if strategy.whole_nodes:
            # The largest pods are the hardest to place.
            yield Remedy(tuple(sorted(pods, key=lambda pod: pod.size, reverse=True)), all_or_nothing=True)
        else:
            yield from (Remedy((pod,)) for pod in sorted(pods, key=lambda p: (strategy.context.standing(p), p.size)))

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        """It goes straight to the latest tier that has room, since the next run would take it there anyway."""
        room = self.strategy.room_for(new)
        latest = next((members for members in reversed(self._later) if members & room), 0)
        return Destinations(sum(self._later), "is in a later tier", target=latest)


def _read_order(args: Fields) -> dict[str, Selector]:
    order: dict[str, Selector] = {}
    for tier in args.sections("evictionOrder") or args.missing("evictionOrder"):
        for unused in ("keepThreshold", "rejectThreshold"):
            tier.not_applying(unused, "as in Koordinator, it has no effect")
        name, selector = tier.text("name"), tier.selector("nodeSelector")
        if not name or not tier.has("nodeSelector"):
            tier.missing("nodeSelector" if name else "name")
        if name in order:
            tier.fail("name", f"another tier is called {name[:100]}")
        order[name] = selector
    if len(order) < 2:
        args.fail("evictionOrder", "needs at least two tiers, since pods move from one to a later one")
    return order
