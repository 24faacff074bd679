"""The default policy's LowNodeUtilization: keep every node within a band around the load of its pool."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from heapq import merge
from itertools import islice
from operator import itemgetter

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import Resources
from ..scheduler.profile import ALWAYS_SCORED
from .band_plan import BandPlan, Intent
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

    _plans: dict[str, BandPlan] = field(default_factory=dict, init=False)  # by pool
    # The plan of the problem that was asked last, and those of its moves that the problem has proposed.
    _proposed: tuple[BandPlan, list[Intent]] | None = field(default=None, init=False)

    def survey(self) -> None:
        """Where the scheduler scores only a sample of the nodes, no pod can be sent to the node that a plan names."""
        super().survey()
        known, self._plans = self._plans, {}
        for survey in self.surveys if len(self.context.snapshot.nodes) <= ALWAYS_SCORED else ():
            plan = known.get(survey.pool)
            self._plans[survey.pool] = plan = plan if plan and plan.is_for(survey) else BandPlan(self.context, survey)
            plan.begin_round(survey)

    def planned_first(
        self, survey: Survey, node: Node, mends: Callable[[Intent], bool], others: Iterator[Remedy]
    ) -> Iterator[Remedy]:
        """The plan's moves for a node, and then the other remedies, for the case that those are refused."""
        if plan := self._plans.get(survey.pool):
            standing, proposed = self.context.standing, list[Intent]()
            self._proposed = (plan, proposed)
            for intent in sorted(filter(mends, plan.due(node)), key=lambda intent: standing(intent.pod)):
                proposed.append(intent)
                yield Remedy((intent.pod,), (-math.inf, *standing(intent.pod)))
            if not proposed and plan.is_worth_waiting_for(node):
                return
        yield from others

    def planned_target(self, pod: Pod) -> NodeSet:
        """For a pod that has just been proposed."""
        intents = self._proposed[1] if self._proposed else ()
        return sum(intent.target.bit | intent.as_good for intent in intents if intent.pod.uid == pod.uid)

    def commit(self, remedy: Remedy) -> None:
        if self._proposed:
            plan, proposed = self._proposed
            is_planned = remedy.rank[:1] == (-math.inf,)
            plan.note(remedy.pods[-1], [] if is_planned else [intent.pod for intent in proposed])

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

    strategy: Band

    def remedies(self) -> Iterator[Remedy]:
        excess = self.survey.excess(self.node, self.survey.meter.lasting)

        def relieves(intent: Intent) -> bool:
            return intent.pod.node == self.node.name and _has_any(self.survey, intent.pod, excess)

        return self.strategy.planned_first(self.survey, self.node, relieves, super().remedies())

    def obstacle(self) -> str | None:
        return self.survey.why_not_lasting(self.node) or self.missing_metrics()

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        survey = self.survey
        room = survey.room_for(survey.meter.arriving(old, new))
        target = self.strategy.planned_target(old) or survey.still_under()
        return Destinations(room, "has room for it within the band", target=target)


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
        # A problem that waits is asked again and again, so a node's offer stays ranked until one of the two changes.
        self._ranked_for: object = None
        self._ranked: dict[_Offer, tuple[object, list[tuple[Rank, Pod, Node]]]] = {}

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
        shortfall = self._survey.shortfall(self.node)

        def fills(intent: Intent) -> bool:
            return intent.target.name == self.node.name and _has_any(self._survey, intent.pod, shortfall)

        return self.strategy.planned_first(self._survey, self.node, fills, self._unplanned())

    def _unplanned(self) -> Iterator[Remedy]:
        """The pods that cannot come are proposed last, so that the result says why each one stays."""
        givers = self._supply.fullest(tuple(self._survey.shortfall(self.node)))
        yield from islice(self._helpful(givers, able=True), _MOST_TRIED)
        yield from islice(self._helpful(givers[:_NODES_COMPARED], able=False), _MOST_EXPLAINED)

    def _helpful(self, givers: list[Node], *, able: bool) -> Iterator[Remedy]:
        """By standing, and then the pod that covers most of the shortfall, from the first of these nodes first."""
        survey = self._survey
        room = survey.headroom(self.node)
        wanted = [(name, amount, 1.0) for name, amount in survey.shortfall(self.node).items()]
        if self._ranked_for != (room, wanted):
            self._ranked_for, self._ranked = (room, wanted), {}
        for standing, offers in self._supply.by_standing:
            others = (node for node in givers if node.name in offers and node is not self.node)
            offering = islice((n for n in others if not able or offers[n.name].can_send_any(self.node)), _MOST_GIVERS)
            while compared := list(islice(offering, _NODES_COMPARED)):
                ranked = [self._rank(offers[node.name], node, room, wanted) for node in compared]
                for rank, known, node in merge(*ranked, key=itemgetter(0)):
                    pod = node.pods.get(known.uid)
                    if pod and not pod.terminating and offers[node.name].can_send(known, self.node) == able:
                        yield Remedy((pod,), (*standing, *rank))

    def _rank(
        self, offer: _Offer, node: Node, room: Resources, wanted: list[tuple[str, int, float]]
    ) -> list[tuple[Rank, Pod, Node]]:
        loads = [self._survey.meter.recent(node, name) for name in room]
        ranked_at, ranked = self._ranked.get(offer, (None, []))
        if ranked_at != loads:
            pods = _within(offer.pods, room, self._survey.surplus(node))
            ranked = [(rank, pod, node) for pod, load in pods if (rank := worth(load, wanted))]
            ranked.sort(key=itemgetter(0))
            self._ranked[offer] = (loads, ranked)
        return ranked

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


def _has_any(survey: Survey, pod: Pod, resources: Resources) -> bool:
    load = survey.meter.pod(pod) or {}
    return any(load.get(name) for name in resources)


def _within(pods: list[tuple[Pod, Resources]], room: Resources, spare: Resources) -> list[tuple[Pod, Resources]]:
    """Those whose load one node has room for, and the other can spare."""
    for name in room:
        most = max(min(room[name], spare[name]), 0)
        pods = [entry for entry in pods if entry[1].get(name, 0) <= most]
    return pods
