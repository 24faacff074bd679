"""The search for the fewest moves that bring one pool within its band. It works on numbers, and knows no cluster.

It starts with the moves that close most of the gaps at both their ends. Again and again, it then takes a few back,
closes the gaps in another way, and keeps what is no worse. Its chance is seeded, so a plan is the same each time.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from random import Random
from typing import NamedTuple

# In points of a node's size: what it is worth that a node ends within the band, beside the way that it comes closer.
_ARRIVAL = 4.0
_POINTS_PER_MOVE = 10.0  # a node that stays outside is this much closer for a move that was worth making
_NOISE = 0.5
_TEMPERATURE = 0.25  # in moves
_TRIALS_PER_MOVE = 15
_MOST_COMPARED = 6  # of the nodes below the band, for the pods of one above it


class Limits(NamedTuple):
    """For one resource of one node, as changes to its present load."""

    under: int  # with less, it is below the band
    over: int  # with more, it is above the band
    least: int  # it gives no more than this to fill another node
    most: int  # and takes no more than this
    point: float  # one unit of the resource, in points of the node's size


class Reach(NamedTuple):
    """Where a pod may land, apart from the band."""

    nodes: int  # a bit for each node, by its number in the pool
    siblings: Hashable
    places: Sequence[int]  # by node, how many more of those siblings it may take
    moves: float = math.inf  # how many of them may move


@dataclass(slots=True, eq=False)
class Candidate:
    """A pod that might move."""

    uid: str
    node: int
    cpu: int
    memory: int
    standing: int  # 0 for the pods that go first


class Step(NamedTuple):
    """A pod, and the node where it is to land."""

    pod: Candidate
    target: int


class BandSearch:
    """Each step relieves a node above the band or fills one below it, and takes no node above the band.

    `reach` is costly, so it is asked only about the pods that would be chosen.
    """

    def __init__(
        self, nodes: Sequence[tuple[Limits, Limits]], pods: Iterable[Candidate], reach: Callable[[Candidate], Reach]
    ) -> None:
        self.work = 0  # about one for each pair of a pod and a node that it has looked at
        self._nodes, self._reach = nodes, reach
        self._pods: list[list[Candidate]] = [[] for _ in nodes]
        for pod in pods:
            self._pods[pod.node].append(pod)
        self._chance = Random(0)
        self._at_first = [self._gap(node, 0, 0) for node in range(len(nodes))]
        self.replay(())

    def replay(self, steps: Iterable[Step]) -> list[Step]:
        """Start again with those of these steps that still have a point."""
        self._cpu, self._memory = [0] * len(self._nodes), [0] * len(self._nodes)
        self._gaps = self._at_first.copy()
        self._steps: dict[Candidate, Step] = {}
        self._left: dict[Hashable, int] = {}
        self._arrived: dict[tuple[Hashable, int], int] = {}
        for step in steps:
            self.work += 4
            if self.helps(*step) and self._may_land(*step):
                self._take(step)
        return list(self._steps.values())

    def outside(self) -> int:
        """How many nodes the steps leave outside the band."""
        return len(self._gaps) - self._gaps.count(0)

    def helps(self, pod: Candidate, target: int) -> bool:
        """Whether it fits there after the steps so far, and brings one of the two nodes closer to the band."""
        (cpu, memory), has_cpu, has_memory = self._nodes[target], self._cpu[target], self._memory[target]
        if (pod.cpu and has_cpu + pod.cpu > cpu.most) or (pod.memory and has_memory + pod.memory > memory.most):
            return False
        fills = (pod.cpu and has_cpu < cpu.under) or (pod.memory and has_memory < memory.under)
        (cpu, memory), has_cpu, has_memory = self._nodes[pod.node], self._cpu[pod.node], self._memory[pod.node]
        if (pod.cpu and has_cpu > cpu.over) or (pod.memory and has_memory > memory.over):
            return True
        return (
            bool(fills) and pod.cpu <= max(has_cpu - cpu.least, 0) and pod.memory <= max(has_memory - memory.least, 0)
        )

    def search(self, start: Iterable[Step], most_work: int) -> list[Step]:
        """The best steps that it finds, in an order in which each can be taken."""
        self.replay(start)
        self._close_gaps(noise=0)
        best = current = list(self._steps.values())
        lowest = cost = self._cost()
        # An approved plan leaves few ways to close every gap, but shows that there probably is one.
        trials, persistence = 0, 20 if any(self._reach(step.pod).moves < math.inf for step in best) else 2
        while trials < _TRIALS_PER_MOVE * len(best) * (persistence if lowest[0] else 1) and self.work < most_work:
            trials += 1
            self.replay(self._without_a_few(current))
            self._close_gaps(noise=_NOISE * self._chance.random())
            outside, important, moves = found = self._cost()
            if (outside, important, moves + _TEMPERATURE * math.log(1 - self._chance.random())) <= cost:
                current, cost = list(self._steps.values()), found
                if cost < lowest:
                    best, lowest, trials = current, cost, 0
        return self.replay(best)

    def _cost(self) -> tuple[int, list[tuple[int, int]], float]:
        """No number of moves saved makes up for one more move of a more important pod."""
        important = Counter(pod.standing for pod in self._steps if pod.standing)
        moves = len(self._steps) + sum(self._gaps) / _POINTS_PER_MOVE
        return self.outside(), sorted(important.items(), reverse=True), moves

    def _without_a_few(self, steps: list[Step]) -> list[Step]:
        """Less some steps of a few nodes, so that these can trade with each other."""
        chance = self._chance
        nodes = {chance.choice((step.pod.node, step.target)) for step in chance.choices(steps, k=chance.randint(1, 3))}
        near = [step for step in steps if step.target in nodes or step.pod.node in nodes]
        gone = {step.pod for step in chance.sample(near, min(len(near), chance.randint(2, 7)))}
        return [step for step in steps if step.pod not in gone]

    def _close_gaps(self, noise: float) -> None:
        """The widest first. With noise, a more important pod may go at once, in case it has to in the end."""
        chance, stuck = self._chance, set[int]()
        in_order = not noise or chance.random() < 0.7
        while gaps := [(gap, node) for node, gap in enumerate(self._gaps) if gap and node not in stuck]:
            _, node = chance.choice(gaps) if noise else max(gaps)
            if step := self._best(node, noise, in_order=in_order):
                self._take(step)
                stuck -= {step.pod.node, step.target}
            else:
                stuck.add(node)

    def _best(self, node: int, noise: float, *, in_order: bool) -> Step | None:
        random = self._chance.random
        ranked = [
            (pod.standing * in_order, -gain * (1 + noise * (2 * random() - 1)), index, pod, target)
            for index, (gain, pod, target) in enumerate(self._options(node))
        ]
        self.work += 2 * len(ranked) + len(self._nodes)
        for *_, pod, target in sorted(ranked):
            if target >= 0:
                if self._may_land(pod, target):
                    return Step(pod, target)
            elif homes := self._homes(pod):
                return Step(pod, self._chance.choice(homes) if noise else max(homes, key=self._room))
        return None

    def _options(self, node: int) -> Iterator[tuple[float, Candidate, int]]:
        """The moves that bring the node closer, with what they gain at both ends. Target -1 is any node with room."""
        cpu, memory = self._nodes[node]
        if self._cpu[node] > cpu.over or self._memory[node] > memory.over:
            under = [other for other, gap in enumerate(self._gaps) if gap and other != node and self._is_under(other)]
            if len(under) > _MOST_COMPARED:
                under = nlargest(_MOST_COMPARED, under, key=self._gaps.__getitem__)
            over_cpu, over_memory = self._cpu[node] > cpu.over, self._memory[node] > memory.over
            for pod in self._pods[node]:
                if pod not in self._steps and ((over_cpu and pod.cpu) or (over_memory and pod.memory)):
                    relief = self._relief(pod)
                    yield relief, pod, -1
                    self.work += len(under)
                    for other in under:
                        if self.helps(pod, other):
                            yield relief + self._filling(pod, other), pod, other
        if self._is_under(node):
            for pod in self._offers(node):
                if self.helps(pod, node) and (filling := self._filling(pod, node)):
                    yield self._relief(pod) + filling, pod, node

    def _offers(self, node: int) -> list[Candidate]:
        """A quick first choice of the pods that could fill the node."""
        offers: list[Candidate] = []
        cpu, memory = self._nodes[node]
        room = max(cpu.most - self._cpu[node], 0), max(memory.most - self._memory[node], 0)
        for other, (cpu, memory) in enumerate(self._nodes):
            (most_cpu, most_memory), has_cpu, has_memory = room, self._cpu[other], self._memory[other]
            if has_cpu <= cpu.over and has_memory <= memory.over:
                most_cpu = min(most_cpu, max(has_cpu - cpu.least, 0))
                most_memory = min(most_memory, max(has_memory - memory.least, 0))
            if other != node:
                self.work += len(self._pods[other]) // 8
                offers += [
                    pod
                    for pod in self._pods[other]
                    if pod.cpu <= most_cpu and pod.memory <= most_memory and pod not in self._steps
                ]
        return offers

    def _homes(self, pod: Candidate) -> list[int]:
        self.work += len(self._nodes)
        return [node for node in range(len(self._nodes)) if self.helps(pod, node) and self._may_land(pod, node)]

    def _may_land(self, pod: Candidate, target: int) -> bool:
        nodes, siblings, places, moves = self._reach(pod)
        if not nodes:
            self._pods[pod.node] = [other for other in self._pods[pod.node] if other is not pod]
        if not nodes >> target & 1 or self._left.get(siblings, 0) >= moves:
            return False
        return self._arrived.get((siblings, target), 0) < places[target]

    def _take(self, step: Step) -> None:
        pod, target = self._steps[step.pod] = step
        siblings = self._reach(pod).siblings
        self._left[siblings] = self._left.get(siblings, 0) + 1
        self._arrived[siblings, target] = self._arrived.get((siblings, target), 0) + 1
        for node, sign in ((pod.node, -1), (target, 1)):
            self._cpu[node] += sign * pod.cpu
            self._memory[node] += sign * pod.memory
            self._gaps[node] = self._gap(node, self._cpu[node], self._memory[node])

    def _relief(self, pod: Candidate) -> float:
        """Of two pods that do as much, the smaller leaves more room to others."""
        node = pod.node
        after = self._gap(node, self._cpu[node] - pod.cpu, self._memory[node] - pod.memory)
        return self._gaps[node] - after - pod.cpu * self._nodes[node][0].point / 1000

    def _filling(self, pod: Candidate, node: int) -> float:
        return self._gaps[node] - self._gap(node, self._cpu[node] + pod.cpu, self._memory[node] + pod.memory)

    def _is_under(self, node: int) -> bool:
        cpu, memory = self._nodes[node]
        return self._cpu[node] < cpu.under or self._memory[node] < memory.under

    def _room(self, node: int) -> float:
        cpu, memory = self._nodes[node]
        return min((cpu.most - self._cpu[node]) * cpu.point, (memory.most - self._memory[node]) * memory.point)

    def _gap(self, node: int, more_cpu: int, more_memory: int) -> float:
        """How far the node would be from the band with this much more than it had at first."""
        cpu, memory = self._nodes[node]
        gap = 0.0
        if more_cpu > cpu.over:
            gap = (more_cpu - cpu.over) * cpu.point
        elif more_cpu < cpu.under:
            gap = (cpu.under - more_cpu) * cpu.point
        if more_memory > memory.over:
            gap += (more_memory - memory.over) * memory.point
        elif more_memory < memory.under:
            gap += (memory.under - more_memory) * memory.point
        return gap and gap + _ARRIVAL
