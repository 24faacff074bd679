"""Koordinator's FragmentationAware: no node runs out of one resource while much of another lies idle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from ..cluster.node import Node
from ..cluster.nodeset import Column, NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import Resources
from ..cluster.scope import Scope
from ..config.fields import Fields
from ..scheduler.resources import deviation
from .base import Binds, Destinations, Problem, Remedy, Strategy, Veto
from .selection import PAUSED, Selection, read_node_fit, read_resources

# Rounding to this many digits keeps a value that is exactly at a threshold from being over it.
_DIGITS = 9


@dataclass(kw_only=True)
class FragmentationAware(Strategy):
    """Moves pods off nodes whose resources are requested in very different shares."""

    name = "FragmentationAware"
    balances = True

    selection: Selection
    resources: tuple[str, ...]
    threshold: float = 0.15
    min_improvement: float = 0.02
    # By a pod's requests: 1 for each node that it would leave too imbalanced.
    _upset: dict[tuple[int, ...], Column] = field(default_factory=dict, init=False)

    @classmethod
    def read(cls, args: Fields) -> Self:
        read_node_fit(args)
        threshold, improvement = args.number("imbalanceThreshold"), args.number("minImprovementThreshold")
        return cls(
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            selection=Selection.read(args),
            resources=read_resources(args),
            threshold=cls.threshold if threshold is None else threshold,
            min_improvement=cls.min_improvement if improvement is None else improvement,
            dry_run=args.flag("dryRun"),
        )

    def fractions(self, node: Node, change: Resources) -> dict[str, float]:
        """The requested part of each resource that the node has, after a change in its load."""
        offered = (name for name in self.resources if node.allocatable.get(name))
        return {name: (node.load(name) + change.get(name, 0)) / node.allocatable[name] for name in offered}

    def imbalance(self, node: Node, change: Resources | None = None) -> float:
        """The standard deviation of those parts."""
        return round(deviation(list(self.fractions(node, change or {}).values())), _DIGITS)

    def improvement(self, node: Node, leaving: Pod) -> float:
        without = self.imbalance(node, {name: -amount for name, amount in leaving.spec.requests.items()})
        return round(self.imbalance(node) - without, _DIGITS)

    def upset_by(self, pod: Pod) -> NodeSet:
        """The nodes that it would take above the threshold, or further above it."""
        requests = pod.spec.requests
        size = tuple(requests.get(name, 0) for name in self.resources)
        if size not in self._upset:
            self._upset[size] = Column(
                self.context.snapshot.nodes,
                lambda node: self.imbalance(node, requests) > max(self.threshold, self.imbalance(node)),
            )
        return self._upset[size].at_least(1) & self.selection.nodes(self.context)

    def problems(self) -> list[Problem]:
        nodes = self.context.snapshot.nodes.among(self.selection.nodes(self.context))
        over = [node for node in nodes if self.imbalance(node) > self.threshold]
        return [_Fragmented(self, node) for node in sorted(over, key=lambda node: (-self.imbalance(node), node.name))]

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        yield Veto(self.upset_by(new), Binds.BALANCE, "it would raise the imbalance above imbalanceThreshold")

    def idle(self) -> str:
        return PAUSED if self.selection.paused else f"no node's imbalance is above {self.threshold:g}"


class _Fragmented(Problem):
    strategy: FragmentationAware
    node: Node

    def describe(self) -> str | None:
        strategy = self.strategy
        if (imbalance := strategy.imbalance(self.node)) <= strategy.threshold:
            return None
        shares = ", ".join(f"{name} {part:.1%}" for name, part in strategy.fractions(self.node, {}).items())
        return f"{self.node.name} has an imbalance of {imbalance:.3f} ({shares}), above {strategy.threshold:g}"

    def remedies(self) -> Iterator[Remedy]:
        strategy = self.strategy
        pods = strategy.in_order(strategy.selection.pods_on(strategy, self.node))
        gains = {pod: strategy.improvement(self.node, pod) for pod in pods}
        ranks = {pod: (*strategy.context.standing(pod), -gains[pod]) for pod in pods}
        helpful = (pod for pod in pods if gains[pod] > strategy.min_improvement)
        return (Remedy((pod,), ranks[pod]) for pod in sorted(helpful, key=ranks.__getitem__))

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        nodes = self.strategy.selection.nodes(self.strategy.context) & self.strategy.allowed(old, new)
        return Destinations(nodes, "can take it without a rise in its own imbalance above imbalanceThreshold")

    def no_remedy(self) -> str:
        return f"no selected pod would lower it by more than {self.strategy.min_improvement:g}"
