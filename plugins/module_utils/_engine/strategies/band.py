"""The default policy's LowNodeUtilization: keep every node within a band around the load of its pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import itemgetter

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import Resources
from .base import Destinations, Problem, Rank, Remedy, StrategyContext
from .low_node_utilization import LowNodeUtilization
from .relief import Overload, worth
from .utilization import Survey

# These bound the work for one node below the band, however large its pool is.
_NODES_COMPARED = 20  # so many of the fullest nodes offer their pods at a time
_MOST_GIVERS = 100  # and so many in all, for each standing
_MOST_TRIED = 300  # pods that could go there
_MOST_EXPLAINED = 100  # pods that cannot


@dataclass(kw_only=True)
class Band(LowNodeUtilization):
    """Relieves the nodes above the band, and then fills those below it. Each resource counts by itself."""

    def is_active(self, survey: Survey) -> bool:
        return True

    def problems(self) -> list[Problem]:
        under = [
            (min(survey.percent(node, name) - low for name, low in survey.low.items()), _Below(self, node, supply))
            for survey in self.surveys
            for supply in [_Supply(self, survey)]
            for node in survey.members
            if survey.shortfall(node)
        ]
        over = [_Above(self, survey, node) for survey, node in self.overloaded()]
        return [*over, *(problem for _, problem in sorted(under, key=lambda pair: pair[0]))]

    def wants_samples(self) -> bool:
        return any(
            survey.lacks_samples(node) and (survey.excess(node, survey.meter.lasting) or survey.shortfall(node))
            for survey in self.surveys
            for node in survey.members
        )

    def idle(self) -> str:
        measured = [survey for survey in self.surveys if survey.members]
        if not measured:
            return "it has no node to measure, since it leaves out Karpenter's nodes and those that take no pods"
        if len(measured) > 1:
            return "every node is within its pool's band"
        (survey,) = measured
        edges = ", ".join(f"{name} {low:.0f} to {survey.high[name]:.0f}%" for name, low in survey.low.items())
        return f"every node is within the band ({edges} {survey.meter.basis})"


class _Above(Overload):
    """A node above the band. Any node with room may take its pods, though one below the band comes first."""

    def obstacle(self) -> str | None:
        return self.survey.why_not_lasting(self.node) or self.missing_metrics()

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        survey = self.survey
        room = survey.room_for(survey.meter.arriving(old, new))
        return Destinations(room, "has room for it within the band", target=survey.still_under())


class _Offer:
    """The pods of one standing on one node, each with its load. A pod is judged only once that matters."""

    def __init__(self, context: StrategyContext) -> None:
        self.pods: list[tuple[Pod, Resources]] = []
        self._context = context
        self._reaches: dict[Pod, NodeSet] = {}
        self._reach: NodeSet = 0  # of those that have been judged

    def can_send(self, pod: Pod, node: Node) -> bool:
        """Whether the pod may move, and the node's labels and taints admit it."""
        if pod not in self._reaches:
            context = self._context
            self._reaches[pod] = 0 if context.refusal(pod) else context.scheduler.filters.eligible(pod.spec)
            self._reach |= self._reaches[pod]
        return bool(self._reaches[pod] & node.bit)

    def can_send_any(self, node: Node) -> bool:
        if self._reach & node.bit:
            return True
        return len(self._reaches) < len(self.pods) and any(self.can_send(pod, node) for pod, _ in self.pods)


class _Supply:
    """The pods that the nodes of one pool could give. It lasts for one round of planning."""

    def __init__(self, strategy: Band, survey: Survey) -> None:
        self.survey = survey
        self._context = strategy.context
        self._orders: dict[tuple[str, ...], tuple[int, list[Node]]] = {}

    def fullest(self, resources: tuple[str, ...]) -> list[Node]:
        """The larger the pool, the less one move changes the order, and the more often an answer is used again."""
        survey = self.survey
        uses, order = self._orders.get(resources, (0, []))
        if not uses:
            uses = len(survey.members) // _NODES_COMPARED + 1
            order = sorted(survey.members, key=lambda n: (-sum(survey.percent(n, name) for name in resources), n.name))
        self._orders[resources] = (uses - 1, order)
        return order

    @cached_property
    def by_standing(self) -> list[tuple[Rank, dict[str, _Offer]]]:
        """In the order of eviction, and then by node."""
        meter = self.survey.meter
        groups: defaultdict[Rank, dict[str, _Offer]] = defaultdict(lambda: defaultdict(lambda: _Offer(self._context)))
        for node in self.survey.members:
            for pod in sorted(node.pods.values(), key=lambda pod: (pod.namespace, pod.name)):
                if not pod.is_daemon and not meter.is_short_lived(pod) and (load := meter.pod(pod)):
                    groups[self._context.standing(pod)][node.name].pods.append((pod, load))
        return sorted(groups.items(), key=lambda group: group[0])


class _Below(Problem):
    """A node below the band. It takes pods from nodes that stay within the band without them."""

    strategy: Band
    node: Node

    def __init__(self, strategy: Band, node: Node, supply: _Supply) -> None:
        super().__init__(strategy, node)
        self._supply, self._survey = supply, supply.survey
        self.family = supply

    def describe(self) -> str | None:
        survey = self._survey
        under = [
            f"{name} {survey.percent(self.node, name):.1f}% {survey.meter.basis} "
            f"(the band starts at {survey.low[name]:.3g}%)"
            for name in survey.shortfall(self.node)
        ]
        return f"{self.node.name} has only {' and '.join(under)}" if under else None

    def obstacle(self) -> str | None:
        if self._survey.lacks_samples(self.node):
            return f"its load has not lasted for {self._survey.meter.samples} samples in a row"
        return None

    def no_remedy(self) -> str:
        return "no pod would fit on it within the band and leave its own node within the band"

    def remedies(self) -> Iterator[Remedy]:
        """The pods that cannot come are proposed last, so that the result says why each one stays."""
        givers = self._supply.fullest(tuple(self._survey.shortfall(self.node)))
        yield from islice(self._helpful(givers, able=True), _MOST_TRIED)
        yield from islice(self._helpful(givers[:_NODES_COMPARED], able=False), _MOST_EXPLAINED)

    def _helpful(self, givers: list[Node], *, able: bool) -> Iterator[Remedy]:
        """By standing, and then the pod that covers most of the shortfall, from the first of these nodes first."""
        survey = self._survey
        room = survey.headroom(self.node)
        wanted = [(name, amount, 1.0) for name, amount in survey.shortfall(self.node).items()]
        for standing, offers in self._supply.by_standing:
            others = (node for node in givers if node.name in offers and node is not self.node)
            offering = islice((n for n in others if not able or offers[n.name].can_send_any(self.node)), _MOST_GIVERS)
            while compared := list(islice(offering, _NODES_COMPARED)):
                ranked = [
                    (rank, known, node)
                    for node in compared
                    for known, load in _within(offers[node.name].pods, room, survey.surplus(node))
                    if (rank := worth(load, wanted))
                ]
                for rank, known, node in sorted(ranked, key=itemgetter(0)):
                    pod = node.pods.get(known.uid)
                    if pod and not pod.terminating and offers[node.name].can_send(known, self.node) == able:
                        yield Remedy((pod,), (*standing, *rank))

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        """It helps just as much on any other node that lacks what it brings."""
        survey = self._survey
        load = survey.meter.arriving(old, new)
        lacking = survey.still_under(name for name, amount in load.items() if amount)
        return Destinations(
            lacking & survey.room_for(load),
            "that is below the band has room for it",
            target=self.node.bit,
            requires_target=True,
        )


def _within(pods: list[tuple[Pod, Resources]], room: Resources, spare: Resources) -> list[tuple[Pod, Resources]]:
    """Those whose load one node has room for, and the other can spare."""
    for name in room:
        most = max(min(room[name], spare[name]), 0)
        pods = [entry for entry in pods if entry[1].get(name, 0) <= most]
    return pods
