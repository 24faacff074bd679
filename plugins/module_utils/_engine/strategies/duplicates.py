"""RemoveDuplicates: no node keeps more of an owner's pods than an even share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ..cluster.census import DomainCounts
from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.scope import Scope
from ..config.fields import Fields
from .base import Binds, Destinations, Problem, Remedy, Strategy, Veto


@dataclass(kw_only=True)
class RemoveDuplicates(Strategy):
    """Spreads the pods of one owner evenly over the nodes that could run them."""

    name = "RemoveDuplicates"
    balances = True

    excluded_owners: tuple[str, ...] = ()
    spare_karpenter: bool = False  # Karpenter packs its nodes on purpose, and would undo our work

    @classmethod
    def read(cls, args: Fields) -> Self:
        return cls(scope=Scope(*args.include_exclude("namespaces")), excluded_owners=args.texts("excludeOwnerKinds"))

    def problems(self) -> list[Problem]:
        found = []
        snapshot = self.context.snapshot
        for node in snapshot.nodes.among(self.context.nodes()):
            if self.spare_karpenter and node.karpenter:
                continue
            listed = [pod.owner for pod in node.pods.values()]
            if len(set(listed)) == len(listed):
                continue
            owners = Counter(listed)
            repeated = (pod for pod in node.pods.values() if owners[pod.owner] > 1 and self._covers(pod))
            for pod in {(pod.owner, pod.spec.images): pod for pod in repeated}.values():
                problem = _Duplicates(self, node, pod)
                if (surplus := problem.surplus()) > 0:
                    found.append(((-surplus, node.name, pod.owner), problem))
        return [problem for _, problem in sorted(found, key=lambda entry: entry[0])]

    def _covers(self, pod: Pod) -> bool:
        return bool(pod.owner) and not pod.static and self.scope.has_pod(pod) and not pod.owned_by(self.excluded_owners)

    def copies(self, pod: Pod) -> tuple[DomainCounts, int]:
        """Where its copies are, and how many there are in its pool or waiting for a node."""
        snapshot = self.context.snapshot
        counts = snapshot.owned[pod.owner.ref].by_node(pod) if pod.owner else DomainCounts()
        elsewhere = snapshot.nodes.all & ~self.context.pool(snapshot.nodes[pod.node])
        return counts, sum(count * (nodes & ~elsewhere).bit_count() for count, nodes in counts.by_count.items())

    def share(self, pod: Pod, copies: int) -> int:
        """How many copies a node may keep. Room is left aside, as upstream does."""
        replacement = self.context.snapshot.replacement_spec(pod)
        pool = self.context.pool(self.context.snapshot.nodes[pod.node])
        nodes = (self.context.scheduler.filters.eligible(replacement) & self.context.nodes() & pool).bit_count()
        return -(-copies // nodes) if nodes > 1 else copies

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        if self._covers(old):
            counts, copies = self.copies(old)
            share, source = self.share(old, copies), self.context.snapshot.nodes[old.node]
            full = sum(nodes for count, nodes in counts.by_count.items() if count >= share)
            if old.active and counts.by_value.get(source.name) == share:
                full &= ~source.bit
            full &= self.context.pool(source)
            yield Veto(full, Binds.BALANCE, "it would be a duplicate")

    def idle(self) -> str:
        return "no node holds more than its share of any owner's pods"


class _Duplicates(Problem):
    strategy: RemoveDuplicates
    node: Node

    def __init__(self, strategy: RemoveDuplicates, node: Node, example: Pod) -> None:
        super().__init__(strategy, node)
        self._example, self.namespace = example, example.namespace

    def _count(self) -> tuple[int, int, int]:
        """The copies on this node, those in all, and a node's share."""
        counts, copies = self.strategy.copies(self._example)
        return counts.by_value.get(self.node.name, 0), copies, self.strategy.share(self._example, copies)

    def surplus(self) -> int:
        here, _, share = self._count()
        return here - share

    def describe(self) -> str | None:
        here, copies, share = self._count()
        if here <= share:
            return None
        workload = self.strategy.context.snapshot.workload_ref(self._example)
        return f"{self.node.name} holds {here} of the {copies} pods of {workload}, and its share is {share}"

    def remedies(self) -> Iterator[Remedy]:
        likeness = (self._example.owner, self._example.spec.images)
        here = (pod for pod in self.node.pods.values() if pod.active and (pod.owner, pod.spec.images) == likeness)
        return (Remedy((pod,)) for pod in sorted(self.strategy.in_order(here), key=lambda pod: pod.ready))

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return Destinations(self.strategy.allowed(old, new), "has less than its share of these pods", even_if_full=True)
