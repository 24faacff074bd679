"""The two scores that follow from a node's requests: NodeResourcesFit and NodeResourcesBalancedAllocation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from itertools import pairwise

from ..cluster.node import Node
from ..cluster.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Resources
from .profile import SchedulerProfile

_ALWAYS_SCORED = (CPU, MEMORY, EPHEMERAL_STORAGE)
_NOTHING: Resources = {}


class Balance(Enum):
    """What NodeResourcesBalancedAllocation scores, which depends on the pod and on the scheduler's version."""

    SKIPPED = auto()
    RESULT = auto()  # how even the node's resources are with the pod
    CHANGE = auto()  # how much more even they are with the pod than without it


class ResourceScore:
    """The weighted sum of the scheduler's two resource scores, for a pod with the given requests.

    `scored` is the pod's cpu and memory, with the scheduler's defaults in place of absent requests.
    """

    def __init__(self, profile: SchedulerProfile, requests: Resources, scored: Resources, balance: Balance) -> None:
        self._profile = profile
        self._fit_weight = profile.weights["NodeResourcesFit"]
        self._balance_weight = 0 if balance is Balance.SKIPPED else profile.weights["NodeResourcesBalancedAllocation"]
        self._by_change = balance is Balance.CHANGE
        # An extended resource counts only for a pod that requests it.
        self._fit = [
            (name, weight, scored.get(name, requests.get(name, 0)), name in (CPU, MEMORY))
            for name, weight in profile.scored_resources
            if name in _ALWAYS_SCORED or name in requests
        ]
        self._balance = [
            (name, requests.get(name, 0))
            for name in profile.balanced_resources
            if name in _ALWAYS_SCORED or name in requests
        ]
        self.most = 100 * (self._fit_weight + self._balance_weight)

    def of(self, node: Node, *, vacated: bool = False) -> int:
        """With `vacated`, as it will be once the node's terminating pods are gone."""
        gone = node.leaving if vacated else _NOTHING
        score = self._fit_weight * self._fit_score(node, gone, node.scored_leaving if vacated else _NOTHING)
        return score + self._balance_weight * self._balance_score(node, gone) if self._balance_weight else score

    def ceiling(self, node: Node, *, understated: bool) -> int:
        """The most that adding a pod could make it, where `falls_with_load`.

        What a pod gains in balance, it loses in fit. That fails once assumed requests fill the node, because fit can
        fall no further, and for an `understated` pod, which fit takes to be smaller than it is.
        """
        most = self.of(node, vacated=True) + self._gain(node, node.leaving, node.scored_leaving, understated)
        if self._by_change and node.leaving.get(PODS):
            # Terminating pods may be what makes the node lopsided, so a pod can gain more while they are there.
            most = max(most, self.of(node) + self._gain(node, _NOTHING, _NOTHING, understated))
        return most + self.most // 100  # a point each, for rounding

    def _gain(self, node: Node, gone: Resources, scored_gone: Resources, understated: bool) -> int:
        """The most that a pod could gain in balance beyond what it loses in fit."""
        room = node.allocatable
        if not (self._balance_weight and room.get(CPU) and room.get(MEMORY)):
            return 0
        cpu, memory = ((node.requested.get(name, 0) - gone.get(name, 0)) / room[name] for name in (CPU, MEMORY))
        emptier = CPU if cpu < memory else MEMORY
        unfilled = 1 - (node.scored.get(emptier, 0) - scored_gone.get(emptier, 0)) / room[emptier]
        loss = 0 if understated else self._fit_weight * max(unfilled, 0)
        gain = self._balance_weight * abs(cpu - memory) / (2 if self._by_change else 1)
        return max(math.ceil(50 * (gain - loss)), 0)

    def _fit_score(self, node: Node, gone: Resources, scored_gone: Resources) -> int:
        scoring, points, weights = self._profile.scoring, 0, 0
        for name, weight, amount, assumed in self._fit:
            if allocatable := node.allocatable.get(name):
                held, freed = (node.scored, scored_gone) if assumed else (node.requested, gone)
                used = min(held.get(name, 0) - freed.get(name, 0) + amount, allocatable)
                if scoring == "LeastAllocated":
                    score = 100 * (allocatable - used) // allocatable
                elif scoring == "MostAllocated":
                    score = 100 * used // allocatable
                elif not (score := _along(self._profile.shape, 100 * used // allocatable)):
                    continue
                points += score * weight
                weights += weight
        if not weights:
            return 0
        return math.floor(points / weights + 0.5) if scoring == "RequestedToCapacityRatio" else points // weights

    def _balance_score(self, node: Node, gone: Resources) -> int:
        with_pod = self._evenness(node, gone, pods=1)
        return _change(with_pod, self._evenness(node, gone, pods=0)) if self._by_change else with_pod

    def _evenness(self, node: Node, gone: Resources, *, pods: int) -> int:
        shares = [
            min((node.requested.get(name, 0) - gone.get(name, 0) + pods * amount) / allocatable, 1.0)
            for name, amount in self._balance
            if (allocatable := node.allocatable.get(name))
        ]
        # The scheduler has a formula of its own for two, which rounds differently.
        return int((1 - (abs(shares[0] - shares[1]) / 2 if len(shares) == 2 else deviation(shares))) * 100)


class _UsualScore(ResourceScore):
    """The same for LeastAllocated over cpu and memory, written out, since a plan asks for it so often."""

    def __init__(self, profile: SchedulerProfile, requests: Resources, scored: Resources, balance: Balance) -> None:
        super().__init__(profile, requests, scored, balance)
        self._pod = (scored.get(CPU, 0), scored.get(MEMORY, 0), requests.get(CPU, 0), requests.get(MEMORY, 0))

    def of(self, node: Node, *, vacated: bool = False) -> int:
        cpu, memory = node.allocatable.get(CPU), node.allocatable.get(MEMORY)
        if not cpu or not memory:
            return super().of(node, vacated=vacated)
        fit_cpu, fit_memory, own_cpu, own_memory = self._pod
        fit_cpu += node.scored.get(CPU, 0)
        fit_memory += node.scored.get(MEMORY, 0)
        own_cpu += node.requested.get(CPU, 0)
        own_memory += node.requested.get(MEMORY, 0)
        if vacated and node.leaving:
            fit_cpu -= node.scored_leaving[CPU]
            fit_memory -= node.scored_leaving[MEMORY]
            own_cpu -= node.leaving.get(CPU, 0)
            own_memory -= node.leaving.get(MEMORY, 0)
        fit = (100 * (cpu - fit_cpu) // cpu if fit_cpu < cpu else 0) + (
            100 * (memory - fit_memory) // memory if fit_memory < memory else 0
        )
        gap = (own_cpu / cpu if own_cpu < cpu else 1.0) - (own_memory / memory if own_memory < memory else 1.0)
        balance = int((1 - abs(gap) / 2) * 100)
        if self._by_change:
            gap = min((own_cpu - self._pod[2]) / cpu, 1.0) - min((own_memory - self._pod[3]) / memory, 1.0)
            balance = _change(balance, int((1 - abs(gap) / 2) * 100))
        return self._fit_weight * (fit // 2) + self._balance_weight * balance


def resource_score(
    profile: SchedulerProfile, requests: Resources, scored: Resources, balance: Balance
) -> ResourceScore:
    return (_UsualScore if falls_with_load(profile) else ResourceScore)(profile, requests, scored, balance)


def _change(with_pod: int, without_pod: int) -> int:
    """From 50 to 100, and 75 for a pod that leaves the balance as it was."""
    return 50 + (50 + with_pod - without_pod) // 2


def _along(shape: tuple[tuple[int, int], ...], utilization: int) -> int:
    if utilization <= shape[0][0]:
        return 10 * shape[0][1]
    for (left, low), (right, high) in pairwise(shape):
        if utilization <= right:
            return 10 * low + int(10 * (high - low) * (utilization - left) / (right - left))
    return 10 * shape[-1][1]


@cache
def falls_with_load(profile: SchedulerProfile) -> bool:
    """Whether a pod as a rule lowers a node's score, so that the score without it gives a bound.

    With the default settings, the two scores add up to 200 less the percentage of the node's fuller resource.
    """
    default = SchedulerProfile()
    return (
        profile.scoring == default.scoring
        and sorted(profile.scored_resources) == sorted(default.scored_resources)
        and sorted(profile.balanced_resources) == sorted(default.balanced_resources)
        and profile.weights["NodeResourcesFit"] >= profile.weights["NodeResourcesBalancedAllocation"]
    )


def deviation(values: Sequence[float]) -> float:
    """The population standard deviation. `statistics` would take fifty times as long."""
    if not values:
        return 0.0
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))
