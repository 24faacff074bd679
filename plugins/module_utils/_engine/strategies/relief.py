"""What LowNodeUtilization and LowNodeLoad share: take pods off nodes that are over target, for under-used ones."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import Resources
from ..scheduler.profile import ALWAYS_SCORED
from .base import Binds, Destinations, Problem, Rank, Remedy, Strategy, Veto
from .meters import UseMeter
from .utilization import Survey


@dataclass(kw_only=True)
class Relief(Strategy):
    """A strategy that measures nodes against thresholds, and relieves those that are over them."""

    balances = True

    number_of_nodes: int = 0  # it acts only when more nodes than this are under-used
    surveys: list[Survey] = field(default_factory=list, init=False)
    # By pool, the nodes that were under-used at any point of the run. Filling them does not switch it off.
    _takers: dict[str, NodeSet] = field(default_factory=dict, init=False)
    _odds: dict[tuple[object, ...], tuple[float, int]] = field(default_factory=dict, init=False)

    @abstractmethod
    def take_surveys(self) -> list[Survey]: ...

    def severity(self, survey: Survey, node: Node) -> float:
        return max(survey.percent(node, name) - limit for name, limit in survey.high.items())

    def label(self, resource: str) -> str:
        return resource

    def weight(self, survey: Survey, resource: str) -> float:
        return 1

    def standing(self, pod: Pod) -> Rank:
        return self.context.standing(pod)

    def selects(self, pod: Pod) -> bool:
        return True

    def survey(self) -> None:
        self.surveys = self.take_surveys()
        for survey in filter(self.is_active, self.surveys):
            self._takers[survey.pool] = self.takers(survey) | survey.under

    def is_active(self, survey: Survey) -> bool:
        return survey.under.bit_count() > self.number_of_nodes

    def takers(self, survey: Survey) -> NodeSet:
        return self._takers.get(survey.pool, 0)

    def wants_samples(self) -> bool:
        return any(
            survey.lacks_samples(node) and survey.excess(node, survey.meter.lasting)
            for survey in filter(self.takers, self.surveys)
            for node in survey.members
        )

    def problems(self) -> list[Problem]:
        return [Overload(self, survey, node) for survey, node in self.overloaded()]

    def overloaded(self) -> list[tuple[Survey, Node]]:
        """The worst first."""
        over = [(survey, node) for survey in self.surveys for node in survey.members if survey.excess(node)]
        return sorted(over, key=lambda pair: -self.severity(*pair))

    def vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        eligible = self.context.scheduler.filters.eligible(new.spec)
        for survey in (survey for survey in self.surveys if survey.nodes & eligible):
            binds = Binds.BALANCE if self.is_active(survey) else Binds.NONE
            full = survey.nodes & ~survey.room_for(survey.meter.arriving(old, new))
            yield Veto(full, binds, f"the node would be over the target of {self.name}")

    def room_for(self, survey: Survey, old: Pod, new: Pod) -> NodeSet:
        return survey.room_for(survey.meter.arriving(old, new))

    def odds(self, survey: Survey, pod: Pod, load: Resources) -> float:
        """Where the scheduler samples, a smaller pod that fits on many nodes can be worth more than a larger one.

        The chance is cubed, since a useless landing wastes its eviction, calls for another, and ties up its workload.
        The larger the cluster, the less one move changes it, and the longer an answer is kept.
        """
        scheduler, nodes = self.context.scheduler, self.context.snapshot.nodes
        if len(nodes) <= ALWAYS_SCORED:
            return 1
        key, now = (survey, *load.values()), len(nodes.touched)
        odds, expires = self._odds.get(key, (1.0, 0))
        if now >= expires:
            room = survey.room_for(load) if scheduler.samples(pod, nodes.all) else 0
            odds = scheduler.chance_to_see(pod, room, nodes.all) ** 3 if room else 1
            self._odds[key] = (odds, now + (len(nodes) // ALWAYS_SCORED) ** 2)
        return odds

    def idle(self) -> str:
        if not any(survey.members for survey in self.surveys):
            return "it has no node to measure"
        if len(self.surveys) > 1:
            return "no node is over its pool's target"
        targets = ", ".join(f"{self.label(name)} {limit:.4g}%" for name, limit in self.surveys[0].high.items())
        return f"no node is over the target ({targets})"


def worth(load: Resources, needs: list[tuple[str, int, float]]) -> tuple[float, float] | None:
    """Ranks first the pod that covers most of what is needed, and of those that cover it all, the smallest.

    `needs` has each resource with its amount and its weight. The answer is None for a pod that covers nothing.
    """
    covered = size = 0.0
    for name, amount, weight in needs:
        share = load.get(name, 0) / amount
        covered += weight * (share if share < 1 else 1)
        size += weight * share
    return (-covered, size) if size else None


class Overload(Problem):
    """A node that is over its target."""

    strategy: Relief
    node: Node

    def __init__(self, strategy: Relief, survey: Survey, node: Node) -> None:
        super().__init__(strategy, node)
        self.survey = survey
        # A problem that waits is asked again and again, so the order of its pods is kept until its excess changes.
        self._ranked_for: list[tuple[str, int, float]] = []
        self._ranked: dict[Rank, list[tuple[float, float, int, bool]]] = {}

    def describe(self) -> str | None:
        survey = self.survey
        over = [
            f"{self.strategy.label(name)} {survey.percent(self.node, name):.1f}% {survey.meter.basis} "
            f"(target {survey.high[name]:.3g}%)"
            for name in survey.excess(self.node)
        ]
        return f"{self.node.name} has {' and '.join(over)}" if over else None

    def is_passing(self) -> bool:
        return not self.survey.excess(self.node, self.survey.meter.lasting)

    def obstacle(self) -> str | None:
        survey, strategy = self.survey, self.strategy
        if strategy.takers(survey) or self.is_passing():
            return survey.why_not_lasting(self.node) or self.missing_metrics()
        if survey.under:
            count = survey.under.bit_count()
            return f"{count} nodes are under-used, and numberOfNodes asks for more than {strategy.number_of_nodes}"
        where = f" of pool {survey.pool}" if survey.pool else ""
        if not (nearest := survey.nearest_under()):
            return f"every node{where} is cordoned"
        node, name = nearest
        return (
            f"no node{where} is under every threshold; the nearest is {node.name}, with {strategy.label(name)} at "
            f"{survey.percent(node, name):.1f}% against {survey.low[name]:.3g}%"
        )

    def missing_metrics(self) -> str | None:
        if not isinstance(self.survey.meter, UseMeter) or next(self.remedies(), None):
            return None
        unmeasured = sum(self.survey.meter.pod(pod) is None for pod in self.node.pods.values())
        return f"{unmeasured} of its pods have no metrics, so we cannot tell which to move" if unmeasured else None

    def remedies(self) -> Iterator[Remedy]:
        excess = self.survey.excess(self.node, self.survey.meter.lasting)
        weighted = [(name, over, self.strategy.weight(self.survey, name)) for name, over in excess.items()]
        if weighted != self._ranked_for:
            self._ranked_for, self._ranked = weighted, {}
        known = self._ranked
        for standing, candidates in self._candidates:
            if standing not in known:
                ranks = [worth(load, weighted) for load, _ in candidates]
                known[standing] = sorted([(*rank, place, False) for place, rank in enumerate(ranks) if rank])
            ranked = known[standing].copy()  # a sorted list is a heap
            while ranked:
                cover, size, place, discounted = heappop(ranked)
                load, uid = candidates[place]
                if not (pod := self.node.pods.get(uid)) or pod.terminating:
                    continue
                if not discounted and (odds := self.strategy.odds(self.survey, pod, load)) < 1:
                    heappush(ranked, (cover * odds, size, place, True))
                else:
                    yield Remedy((pod,), (*standing, cover, size))

    @cached_property
    def _candidates(self) -> list[tuple[Rank, list[tuple[Resources, str]]]]:
        """The load and uid of each pod, grouped by standing. Pods that come later wait for the next round."""
        groups: dict[Rank, list[tuple[Resources, str]]] = {}
        meter = self.survey.meter
        for pod in sorted(self.node.pods.values(), key=lambda pod: (pod.namespace, pod.name)):
            if (load := meter.pod(pod)) and self.strategy.selects(pod) and not meter.is_short_lived(pod):
                groups.setdefault(self.strategy.standing(pod), []).append((load, pod.uid))
        return sorted(groups.items(), key=lambda group: group[0])

    def destinations(self, old: Pod, new: Pod) -> Destinations:
        return Destinations(
            self.strategy.room_for(self.survey, old, new),
            "that is under-used has room for it within the target",
            target=self.strategy.takers(self.survey),
            requires_target=True,
        )
