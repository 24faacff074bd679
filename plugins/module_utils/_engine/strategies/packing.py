"""Which nodes can be emptied together into the others?

The search takes nodes in some order for as long as the sums of the resources allow, and then finds a place for each
of their pods, the largest first. A pod that finds none keeps its node in use. Several orders are tried.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import Column, NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, Resources, total
from ..cluster.snapshot import Snapshot
from ..cluster.taints import CORDON
from ..scheduler.model import Scheduler
from ..scheduler.placer import Placer

_ORDERS = 40
# Of the groups whose loss needs spare room, only this many of the largest are followed.
_GROUPS = 50


def headroom(ceiling: int, resource: str, node: Node) -> int:
    """How much more the node could take within this percentage. It is negative for a node that is beyond it."""
    return node.allocatable.get(resource, 0) * ceiling // 100 - node.load(resource)


class Packing(NamedTuple):
    """Nodes that can be emptied together. The greater of two is the better."""

    worth: float
    size: int
    moves_saved: int  # the number of moves, negated
    nodes: NodeSet


@dataclass
class PackingSearch:
    """A search for the most valuable set of nodes to empty, and among equals for the fewest moves."""

    snapshot: Snapshot
    scheduler: Scheduler
    leaving: Mapping[str, Sequence[Pod]]  # the nodes that may go, each with the pods that would have to move
    homes: NodeSet  # the nodes that may take pods, for as long as they stay
    replacement: Callable[[Pod], Pod]
    placements: int  # the search ends once it has placed this many pods
    worth: Mapping[str, float] = field(default_factory=dict)  # 1 for a node that has no entry
    spare: Sequence[NodeSet] = ()  # room is kept for the loss of any one of these groups, which do not overlap
    ceiling: int = 100  # the percentage of its cpu and memory beyond which no node is filled
    misfits: dict[str, Pod] = field(default_factory=dict, init=False)  # by node, the last pod that found no place

    def __post_init__(self) -> None:
        nodes = self.snapshot.nodes
        self._placer = Placer(self.snapshot, self.scheduler)
        self._new = {pod: self.replacement(pod) for pods in self.leaving.values() for pod in pods}
        self._load = {name: total(self._new[p].spec.requests for p in pods) for name, pods in self.leaving.items()}
        self._names = list(total(self._load.values()))
        self._free = {
            node.name: {r: max(node.allocatable.get(r, 0) - node.load(r), 0) for r in self._names}
            for node in nodes.among(self.homes)
        }
        capped = [name for name in (CPU, MEMORY) if name in self._names and self.ceiling < 100]
        self._headroom = {name: Column(nodes, partial(headroom, self.ceiling, name)) for name in capped}
        # The part of the free room that is above the ceiling. Only the pods of a lost group may take it.
        self._reserve = {
            name: {r: free[r] - max(headroom(self.ceiling, r, nodes[name]), 0) for r in capped}
            for name, free in self._free.items()
        }
        self._whole = total(node.allocatable for node in nodes)
        self._group = {node.name: number for number, group in enumerate(self.spare) for node in nodes.among(group)}
        self._sizes = {new.spec: self._share(new.spec.requests) for new in self._new.values()}
        self._known: dict[NodeSet, NodeSet] = {}

    def search(self, orders: int = _ORDERS) -> list[Packing]:
        """All that it found, the best first."""
        found: set[Packing] = set()
        for order in self._orders(orders):
            found.update(self.follow(order))
            if self.placements <= 0:
                break
        return sorted(found, reverse=True)

    def follow(self, order: list[str]) -> Iterator[Packing]:
        """Ever better answers, from the nodes in this order."""
        chosen, untried = self.rate(0), order
        while more := self._affordable(chosen.nodes, untried):
            untried = [name for name in untried if not self.snapshot.nodes[name].bit & more]
            yield (chosen := max(chosen, self.rate(self._place(chosen.nodes | more))))
            if self.placements <= 0:
                return

    def rate(self, nodes: NodeSet) -> Packing:
        names = [node.name for node in self.snapshot.nodes.among(nodes)]
        worth = round(sum(self.worth.get(name, 1) for name in names), 9)
        return Packing(worth, len(names), -sum(len(self.leaving[name]) for name in names), nodes)

    def _orders(self, count: int) -> Iterator[list[str]]:
        """By what a node is worth for the room that it takes away, and then with more and more chance mixed in."""
        chance = Random(0)
        for number in range(count):
            noise, by_moves = max(number - 1, 0) / count, 0.1 if number % 2 == 0 else 10
            costs = {
                name: (self._share(total([self._free.get(name, {}), load])) + by_moves * self._share(load))
                * (1 + noise * chance.random())
                / max(self.worth.get(name, 1), 1e-9)
                for name, load in self._load.items()
            }
            order = sorted(costs, key=lambda name: (costs[name], len(self.leaving[name]), name))
            yield self._evenly(order) if number % 4 != 1 else order

    def _evenly(self, order: list[str]) -> list[str]:
        """Takes from the largest group first, since the largest decides how much room must be spare."""
        left, turns = Counter(self._group.values()), {}
        for name in order:
            turns[name] = -left[group := self._group.get(name, -1)]
            left[group] -= group >= 0
        return sorted(order, key=turns.__getitem__)

    def _affordable(self, chosen: NodeSet, order: list[str]) -> NodeSet:
        """The further nodes that could go if pods could be split between nodes. One node always stays."""
        nodes, more = self.snapshot.nodes, 0
        room, reserve = Counter(total(self._free.values())), Counter(total(self._reserve.values()))
        groups: list[Counter[str]] = [Counter() for _ in self.spare]
        for name, number in self._group.items():
            groups[number].update(self._takes(name))
        largest = sorted(groups, key=self._share, reverse=True)[:_GROUPS]

        def book(name: str, sign: int) -> None:
            amounts = {resource: sign * amount for resource, amount in self._takes(name).items()}
            room.subtract(amounts)
            reserve.subtract({resource: sign * amount for resource, amount in self._reserve.get(name, {}).items()})
            if name in self._group:
                groups[self._group[name]].subtract(amounts)

        for node in nodes.among(chosen):
            book(node.name, 1)
        for name in order:
            book(name, 1)
            enough = all(room[r] >= max(needs[r] for needs in (reserve, *largest)) for r in self._names)
            if enough and self.homes & ~(chosen | more | nodes[name].bit):
                more |= nodes[name].bit
            else:
                book(name, -1)
        return more

    def _takes(self, name: str) -> Resources:
        """The room that is lost with a node, and that its pods take elsewhere."""
        return total([self._free.get(name, {}), self._load.get(name, {})])

    def _place(self, wanted: NodeSet) -> NodeSet:
        """Those of the nodes whose pods all find a place."""
        if wanted in self._known:
            return self._known[wanted]
        snapshot, emptied = self.snapshot, wanted
        pods = [pod for node in snapshot.nodes.among(wanted) for pod in self.leaving[node.name]]
        self.placements -= len(pods) + 1
        # A cordon matters only to a spread that leaves tainted nodes out, and it costs the model its caches.
        honors = any(rule.honor_taints for pod in pods for rule in self._new[pod].spec.spread)
        before = {node.name: replace(node) for node in snapshot.nodes.among(wanted if honors else 0)}
        with snapshot.transaction():
            for node in before.values():
                snapshot.put(replace(node, taints=(*node.taints, CORDON)))
            for old in sorted(pods, key=lambda pod: self._sizes[self._new[pod].spec], reverse=True):
                if not (source := snapshot.nodes[old.node]).bit & emptied or self._move(old, ~emptied):
                    continue
                self.misfits[source.name] = old
                emptied &= ~source.bit
                if honors:
                    snapshot.put(before[source.name])
                for pod in self.leaving[source.name]:
                    snapshot.drop(self._new[pod])
                    snapshot.put(pod)
        self._known[wanted] = emptied
        return emptied

    def _move(self, old: Pod, staying: NodeSet) -> bool:
        new, homes = self._new[old], self.homes & staying
        for name, column in self._headroom.items():
            if amount := new.spec.requests.get(name):
                homes &= column.at_least(amount)
        self.snapshot.drop(old)
        return bool(self._placer.place(new, homes, self._roomiest))

    def _roomiest(self, pod: Pod, feasible: NodeSet) -> Node:
        """By the resource that the pod takes most of. That is close to what the scheduler will do, and quicker."""
        requests = pod.spec.requests
        resource = max(requests, key=lambda name: requests[name] / (self._whole.get(name) or 1))
        return self._placer.first(pod, self.scheduler.free(resource).highest(feasible))

    def _share(self, amounts: Mapping[str, int]) -> float:
        """Of the whole cluster, summed over the resources."""
        return sum(amount / (self._whole.get(name) or 1) for name, amount in amounts.items())
