"""The moves that the band means to make in one pool, kept up to date as the run goes on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY
from ..scheduler.faults import Fault, FaultKind
from .band_search import BandSearch, Candidate, Limits, Reach, Step
from .base import StrategyContext
from .duplicates import RemoveDuplicates
from .utilization import Survey

# The work of the first search, and of all those together that follow when a run does not go as planned.
_WORK_PER_NODE = 7_500
_MOST_WORK = 250_000
_NOWHERE = Reach(0, None, ())
# The search keeps its own count of this room, which changes with each step.
_COUNTED = (Fault(FaultKind.RESOURCE, CPU), Fault(FaultKind.RESOURCE, MEMORY))


class Intent(NamedTuple):
    """A move of the plan."""

    pod: Pod
    target: Node
    as_good: NodeSet  # where else it could land at no cost to the plan


class BandPlan:
    """It only advises. Each of its moves is one that the band could make without it, and is validated as any other."""

    def __init__(self, context: StrategyContext, survey: Survey) -> None:
        self._context, self._survey = context, survey
        self._nodes = sorted(survey.members, key=lambda node: node.name)
        self._numbers = {node.name: number for number, node in enumerate(self._nodes)}
        rules = (peer.bind(context) for peer in context.peers if isinstance(peer, RemoveDuplicates))
        self._duplicates = next(rules, None)
        self._work = min(_WORK_PER_NODE * len(self._nodes), _MOST_WORK)
        self._refused: set[str] = set()
        self._steps: list[Step] = []
        self._outside: int | None = None  # how many nodes those steps leave outside the band
        self._reaches: dict[str, Reach] = {}
        self._is_current = False
        self._started: set[str] = set()  # uids, in this round

    def is_for(self, survey: Survey) -> bool:
        """Whether the pool still has the same nodes."""
        return {id(node) for node in survey.members} == set(map(id, self._nodes))

    def begin_round(self, survey: Survey) -> None:
        self._survey, self._is_current, self._started = survey, False, set()

    def note(self, started: Pod, refused: list[Pod]) -> None:
        """A move is about to start, after these moves of the plan were refused."""
        self._refused.update(pod.uid for pod in refused)
        self._started.add(started.uid)
        self._is_current = False

    def is_worth_waiting_for(self, node: Node) -> bool:
        """Whether it has moves for the node that must follow others, and a further round is sure to come."""
        number, pods = self._numbers[node.name], self._context.snapshot.pods
        has_moved = any(uid not in pods or pods[uid].terminating for uid in self._started)
        return has_moved and any(number in (step.pod.node, step.target) for step in self._steps)

    def due(self, node: Node) -> Iterator[Intent]:
        """The moves to and from the node that need no other to go first."""
        self._update()
        number = self._numbers[node.name]
        gave: set[int] = set()
        took: set[int] = set()
        for step in self._steps:
            source, target = step.pod.node, step.target
            is_due = number in (source, target) and source not in took and target not in gave
            if is_due and (pod := self._nodes[source].pods.get(step.pod.uid)) and not pod.terminating:
                yield Intent(pod, self._nodes[target], self._as_good(step))
            gave.add(source)
            took.add(target)

    def _as_good(self, step: Step) -> NodeSet:
        """A pod that only has to leave can take any room that is to spare, which needs less steering."""
        survey, pod = self._survey, step.pod
        if survey.still_under() & self._nodes[step.target].bit or any(s.pod.node == step.target for s in self._steps):
            return 0
        taking = node_set(self._nodes[other.target] for other in self._steps)
        return survey.room_for({CPU: pod.cpu, MEMORY: pod.memory}) & ~taking

    def _update(self) -> None:
        """It searches again only if the steps that are left no longer do what they were to do."""
        if self._is_current:
            return
        self._is_current = True
        limits = [(self._limits(node, CPU), self._limits(node, MEMORY)) for node in self._nodes]
        left = [step for step in self._steps if self._is_there(step.pod)]
        check = BandSearch(limits, (), lambda pod: self._reaches[pod.uid])
        self._steps = check.replay(left)
        if self._outside is not None and check.outside() <= self._outside:
            return
        self._reaches = {}
        candidates = {pod.uid: pod for pod in self._candidates()} if check.outside() else {}
        search = BandSearch(limits, candidates.values(), cache(self._reach))
        start = [Step(candidates[pod.uid], target) for pod, target in self._steps if pod.uid in candidates]
        self._steps = search.search(start, self._work)
        self._outside = search.outside()
        self._work //= 3

    def _is_there(self, candidate: Candidate) -> bool:
        pod = self._nodes[candidate.node].pods.get(candidate.uid)
        return bool(pod and not pod.terminating and pod.uid not in self._started and pod.uid not in self._refused)

    def _limits(self, node: Node, resource: str) -> Limits:
        survey, whole = self._survey, node.allocatable.get(resource, 0)
        under, over, least, most = survey.margins(node, resource)
        if survey.lacks_samples(node):
            under, over = min(under, 0), max(over, 0)
        return Limits(under, over, least, most, 100 / whole if whole else 0)

    def _candidates(self) -> list[Candidate]:
        meter, standing = self._survey.meter, self._context.standing
        pods = [
            (pod, number, load)
            for number, node in enumerate(self._nodes)
            for pod in sorted(node.pods.values(), key=lambda pod: (pod.namespace, pod.name))
            if not (pod.is_daemon or pod.terminating or pod.uid in self._refused or meter.is_short_lived(pod))
            and (load := meter.pod(pod))
        ]
        places = {rank: place for place, rank in enumerate(sorted({standing(pod) for pod, _, _ in pods}))}
        return [
            Candidate(pod.uid, number, load.get(CPU, 0), load.get(MEMORY, 0), places[standing(pod)])
            for pod, number, load in pods
        ]

    def _reach(self, candidate: Candidate) -> Reach:
        context, reach = self._context, _NOWHERE
        old = self._nodes[candidate.node].pods[candidate.uid]
        approved = context.approved(old)
        if approved != 0 and not context.refusal(old):
            new, homes = context.replacement(old), context.homes(old)
            with context.snapshot.transaction():
                context.snapshot.drop(old)
                for fault, passing in context.scheduler.checks(new):
                    homes &= passing if fault not in _COUNTED else homes
            nodes = sum(1 << number for number, node in enumerate(self._nodes) if node.bit & homes)
            reach = Reach(nodes, old.owner, self._places(old), math.inf if approved is None else approved)
        self._reaches[candidate.uid] = reach
        return reach

    def _places(self, pod: Pod) -> list[int]:
        most = 1 if pod.spec.anti_affinity or pod.spec.ports else len(self._context.snapshot.pods)
        if not self._duplicates:
            return [most] * len(self._nodes)
        counts, copies = self._duplicates.copies(pod)
        share = self._duplicates.share(pod, copies)
        return [min(share - counts.by_value.get(node.name, 0), most) for node in self._nodes]
