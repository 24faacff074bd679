"""RemovePodsViolatingTopologySpreadConstraint: even out pods between zones or nodes, as their constraints ask."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Self

from ..cluster.constraints import Spread
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..config.fields import Fields
from ..scheduler.spread import Skew
from ..scheduler.tiers import tally
from .base import Binds, Destinations, Problem, Rank, Remedy, Strategy, Veto


@dataclass(kw_only=True)
class RemovePodsViolatingTopologySpreadConstraint(Strategy):
    """Moves pods out of the fullest domain until their spread is within its maxSkew."""

    name = "RemovePodsViolatingTopologySpreadConstraint"
    balances = True

    hard: bool = True
    soft: bool = False

    @classmethod
    def read(cls, args: Fields) -> Self:
        kinds = args.texts("constraints", ("DoNotSchedule", "ScheduleAnyway")) or ("DoNotSchedule",)
        if not args.flag("topologyBalanceNodeFit", default=True):
            args.not_applying("topologyBalanceNodeFit", "every move needs a destination; see require_destination")
        return cls(scope=args.scope(), hard="DoNotSchedule" in kinds, soft="ScheduleAnyway" in kinds)

    def skews(self, new: Pod, without: Pod | None = None) -> list[Skew]:
        """Of the constraints that it looks after. The scheduler counts hard and soft ones apart."""
        spreading = self.context.scheduler.spreading
        kinds = [kind for kind, wanted in ((True, self.hard), (False, self.soft)) if wanted]
        groups = ([constraint for constraint in new.spec.spread if constraint.hard == kind] for kind in kinds)
        return [skew for group in groups if group for skew in spreading.skews(new, group, without)]

    def problems(self) -> list[Problem]:
        snapshot = self.context.snapshot
        found: dict[tuple[str, Spread, NodeSet], tuple[tuple[int, str, str], Problem]] = {}
        for pod in {pod.spec: pod for pod in self.pods() if pod.spec.spread}.values():
            new = snapshot.replacement(pod)
            for skew in self.skews(new):
                if (excess := skew.size - skew.constraint.max_skew) > 0:
                    order = (-excess, pod.namespace, f"{skew.constraint.selector} {skew.constraint.topology_key}")
                    found[pod.namespace, skew.constraint, skew.nodes] = (order, _Uneven(self, new, skew.constraint))
        return [problem for _, problem in sorted(found.values(), key=lambda entry: entry[0])]

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        # The scheduler itself keeps to the hard constraints.
        if self.soft and new.spec.spread and self.scope.has_pod(new):
            scheduler = self.context.scheduler
            for skew in self.skews(new, old):
                key = skew.constraint.topology_key
                fine = scheduler.spreading.within(new, skew) | scheduler.filters.around(old.node, key)
                yield Veto(~fine, Binds.BALANCE, f"it would skew its spread by {key}")

    def idle(self) -> str:
        return "every spread constraint is met"


class _Candidates:
    """Pods of one standing, in the order of their names."""

    def __init__(self, snapshot: Snapshot, pods: list[Pod]) -> None:
        self._snapshot = snapshot
        self._node_of = {pod.uid: snapshot.nodes[pod.node].bit for pod in sorted(pods, key=lambda pod: pod.name)}
        self._nodes = reduce(or_, self._node_of.values())
        self._gone: set[str] = set()

    def on(self, nodes: NodeSet) -> Iterator[Pod]:
        while self._gone:
            del self._node_of[self._gone.pop()]
        for uid, node in self._node_of.items() if nodes & self._nodes else ():
            if not (pod := self._snapshot.pods.get(uid)):
                self._gone.add(uid)
            elif node & nodes and not pod.terminating:
                yield pod


class _Uneven(Problem):
    strategy: RemovePodsViolatingTopologySpreadConstraint

    def __init__(self, strategy: RemovePodsViolatingTopologySpreadConstraint, example: Pod, constraint: Spread) -> None:
        self.strategy = strategy
        self._example, self.namespace = example, example.namespace
        self._constraint = constraint
        self._snapshot = strategy.context.snapshot

    def _skew(self) -> Skew:
        return next(skew for skew in self.strategy.skews(self._example) if skew.constraint == self._constraint)

    def _height(self, skew: Skew, pod: Pod) -> int:
        """How far the pod's domain is above the emptiest."""
        node = self._snapshot.nodes[pod.node]
        return (
            skew.counts.get(node.labels[skew.constraint.topology_key], 0) - skew.minimum if node.bit & skew.nodes else 0
        )

    def describe(self) -> str | None:
        skew, constraint = self._skew(), self._constraint
        if skew.size <= constraint.max_skew:
            return None
        fullest = max(skew.counts, key=skew.counts.__getitem__)
        return (
            f"{fullest} holds {skew.counts[fullest]} pods of {self._example.namespace}/{constraint.selector} and "
            f"another {constraint.topology_key} holds {skew.minimum}, with a maxSkew of {constraint.max_skew}"
        )

    def remedies(self) -> Iterator[Remedy]:
        """From the fullest domain, by standing, and then a pod that does the most for the other constraints too."""
        skew, skews = self._skew(), self.strategy.skews(self._example)
        levels = ((held - each.minimum, nodes & each.nodes) for each in skews for held, nodes in each.by_count.items())
        heights = tally(skew.nodes, levels)
        for count, domains in sorted(skew.by_count.items(), reverse=True):
            if count - skew.minimum <= self._constraint.max_skew:
                return
            for standing, candidates in self._candidates:
                for height, nodes in sorted(heights.items(), reverse=True):
                    for pod in candidates.on(domains & nodes):
                        yield Remedy((pod,), (skew.minimum - count, *standing, -height))

    @cached_property
    def _candidates(self) -> list[tuple[Rank, _Candidates]]:
        """One constraint may cover thousands of pods, so they are sorted once. Later ones wait for the next round."""
        snapshot, standing = self._snapshot, self.strategy.context.standing
        groups: defaultdict[Rank, list[Pod]] = defaultdict(list)
        for pod in snapshot.placed.select(self._example.namespace, self._constraint.selector):
            if self._constraint in snapshot.replacement_spec(pod).spread:
                groups[*standing(pod), pod.ready].append(pod)
        return [(rank, _Candidates(snapshot, groups[rank])) for rank in sorted(groups)]

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        skew = self._skew()
        lower = skew.nodes & ~skew.above(skew.minimum + self._height(skew, old) - 2)
        return Destinations(
            lower & self.strategy.allowed(old, new),
            "is in a domain with fewer of these pods",
            target=~skew.above(skew.minimum),
            overrides_balance=self._constraint.hard,
            even_if_full=True,
        )
