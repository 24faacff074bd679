"""How the scheduler would score the feasible nodes for one pod, under any set of steered nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice

from ..cluster.node import Node
from ..cluster.nodeset import Column, Nodes, NodeSet, node_set
from .resources import ResourceScore
from .tiers import Tiers, add, rescale

# With a bound to go by, this many nodes are scored in the search for the best one.
_SHORTLIST = 4
# Up to this many nodes are scored one by one. Beyond it, all that the bound lets through are assumed to be rivals.
_EXACT = 48


@dataclass(slots=True)
class Ranking:
    """The scores of the nodes that can take one pod, with or without steering taints on some of them."""

    nodes: Nodes
    feasible: NodeSet
    others: Tiers  # the sum of all scores but those for taints and resources
    soft_taints: Tiers  # how many PreferNoSchedule taints the pod does not tolerate
    taint_weight: int
    steerable: bool
    resources: ResourceScore
    # On a large cluster: no less than each node's resource score, whatever the pod.
    bound: Column | None
    _tiers: dict[NodeSet, list[tuple[float, NodeSet]]] = field(default_factory=dict)
    _best: dict[tuple[NodeSet, NodeSet], tuple[float, NodeSet]] = field(default_factory=dict)

    def tiers(self, steered: NodeSet) -> list[tuple[float, NodeSet]]:
        if steered not in self._tiers:
            counts = add(self.soft_taints, [(1, steered)]) if self.steerable and steered else self.soft_taints
            most = max(counts)
            scores = rescale(counts, lambda count: self.taint_weight * (100 - (100 * count // most if most else 0)))
            self._tiers[steered] = sorted(add(self.others, scores.items()).items(), reverse=True)
        return self._tiers[steered]

    def best(self, among: NodeSet, steered: NodeSet = 0) -> tuple[float, NodeSet]:
        """The highest score among these nodes, and the nodes that have it."""
        if (among, steered) not in self._best:
            self._best[among, steered] = self._search(among, steered)
        return self._best[among, steered]

    def winner(self, among: NodeSet, steered: NodeSet = 0) -> Node:
        """The first of the nodes that have the highest score among these."""
        return next(self.nodes.among(self.best(among, steered)[1]))

    def _search(self, among: NodeSet, steered: NodeSet) -> tuple[float, NodeSet]:
        top, winners = -1.0, 0
        for base, members in self.tiers(steered):
            if base + self.resources.most < top:
                break
            members &= among
            if self.bound and members and top > 0:
                members &= self.bound.at_least(int(top - base))
            if not members:
                continue
            shortlist = self.nodes.among(self.bound.highest(members) if self.bound else members)
            for node in islice(shortlist, _SHORTLIST if self.bound else None):
                score = base + self.resources.of(node)
                if score > top:
                    top, winners = score, node.bit
                elif score == top:
                    winners |= node.bit
        return top, winners

    def reaching(self, among: NodeSet, score: float, steered: NodeSet) -> NodeSet:
        """Those of these nodes that may score as much, now or when their terminating pods are gone."""
        result = 0
        for base, members in self.tiers(steered):
            needed = int(score - base)
            if needed > self.resources.most:
                break
            members &= among
            if members and needed > 0:
                if self.bound:
                    members &= self.bound.at_least(needed)
                if members and (not self.bound or members.bit_count() <= _EXACT):
                    of = self.resources.of
                    members = node_set(
                        node
                        for node in self.nodes.among(members)
                        if of(node) >= needed or (node.leaving.get("pods") and of(node, vacated=True) >= needed)
                    )
            result |= members
        return result
