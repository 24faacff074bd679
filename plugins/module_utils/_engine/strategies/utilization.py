"""Thresholds, and which nodes are under or over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from ..cluster.node import Node
from ..cluster.nodeset import Column, Nodes, NodeSet, node_set
from ..cluster.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Resources, percent
from ..cluster.times import format_duration
from ..config.fields import Fields, suggest
from .meters import SHORT_LIVED, Meter

Percentages = dict[str, float]
Reading = Callable[[Node, str], int]  # a node's load of one resource
LoadState = Literal["under", "normal", "over"]

_NATIVE = (CPU, MEMORY, PODS, EPHEMERAL_STORAGE)


@dataclass(frozen=True, slots=True)
class Thresholds:
    """A low and a high percentage for each resource. Around a mean, `low` is subtracted from it and `high` added."""

    low: Percentages
    high: Percentages
    # "nodes" is the mean of the nodes' percentages, and "total" is total load over total allocatable.
    around: Literal["nodes", "total"] | None = None

    @property
    def is_band(self) -> bool:
        """Whether they are the default policy's, under which one low resource makes a node under-used."""
        return self.around == "total"


def band_of(points: float) -> Thresholds:
    both: Percentages = dict.fromkeys((CPU, MEMORY), points)
    return Thresholds(both, both, around="total")


DEFAULT_THRESHOLDS = band_of(10)


def check_resource(name: str, where: Fields, key: str, also: tuple[str, ...] = ()) -> None:
    if name not in _NATIVE + also and "/" not in name and not name.startswith("hugepages-"):
        where.fail(key, f"unknown resource; {suggest(name, _NATIVE + also)}")


def read_percentages(args: Fields, key: str, also: tuple[str, ...] = ()) -> Percentages:
    section = args.section(key)
    for name in map(str, section.raw):
        check_resource(name, section, name, also)
    values = {str(name): section.number(str(name), maximum=100) for name in section.raw}
    return {name: value for name, value in values.items() if value is not None}


def read_thresholds(
    args: Fields, low_key: str, high_key: str, *, deviation: bool, also: tuple[str, ...] = ()
) -> Thresholds:
    low, high = read_percentages(args, low_key, also), read_percentages(args, high_key, also)
    if not low or not high:
        args.missing(high_key if low else low_key)
    for name in sorted(low.keys() ^ high.keys()):
        args.fail(
            low_key if name in high else high_key, f"lacks {name}; {low_key} and {high_key} need the same resources"
        )
    for name in low:
        if not deviation and low[name] > high[name]:
            args.fail(f"{low_key}.{name}", f"{low[name]:g} is above {high_key}.{name}, {high[name]:g}")
    return Thresholds(low, high, "nodes" if deviation else None)


def pools(nodes: Iterable[Node], label: str | None, *, usual: bool = False) -> dict[str, list[Node]]:
    """By the given label; else, with `usual`, by the labels of the usual platforms; else all in one."""
    grouped: dict[str, list[Node]] = {}
    for node in nodes:
        grouped.setdefault(node.pool(label) if label or usual else "", []).append(node)
    return grouped


class Survey:
    """The nodes of one pool against their thresholds. A mean is taken once, and the loads are read as they change."""

    def __init__(self, nodes: Nodes, members: list[Node], thresholds: Thresholds, meter: Meter, pool: str = "") -> None:
        self.pool = pool
        self.meter = meter
        self._peak: Reading = meter.node if meter.samples == 1 else lambda node, name: max(meter.recent(node, name))
        self.members = [node for node in members if not meter.gap(node)]
        self.unmeasured = [node for node in members if meter.gap(node)]
        self.nodes = node_set(self.members)
        self.low, self.high = thresholds.low, thresholds.high
        if thresholds.around:
            means = {name: self._mean(name, thresholds.around) for name in self.low}
            self.low = {name: max(means[name] - points, 0) for name, points in self.low.items()}
            self.high = {name: min(means[name] + points, 100) for name, points in self.high.items()}
        self._is_band = thresholds.is_band
        self._headroom, self._shortfalls = self._columns(nodes, self.high), self._columns(nodes, self.low)
        self.under = node_set(node for node in self.members if self.state(node) == "under")

    def _columns(self, nodes: Nodes, limits: Percentages) -> Callable[[str], Column]:
        return cache(lambda name: Column(nodes, partial(self._spare, limits, self._peak, name), self.nodes))

    def _mean(self, resource: str, around: str) -> float:
        loads = [(self.meter.lasting(node, resource), node.allocatable.get(resource, 0)) for node in self.members]
        if around == "nodes":
            return sum(percent(*pair) for pair in loads) / (len(loads) or 1)
        return percent(sum(load for load, _ in loads), sum(allocatable for _, allocatable in loads))

    def percent(self, node: Node, resource: str) -> float:
        return percent(self.meter.node(node, resource), node.allocatable.get(resource, 0))

    def _spare(self, limits: Percentages, load: Reading, resource: str, node: Node) -> int:
        allocatable = node.allocatable.get(resource, 0)
        # The nudge keeps a node that is exactly at its limit from counting as beyond it.
        limit = math.floor(allocatable * limits[resource] / 100 * (1 + 1e-13))
        return limit - load(node, resource) if allocatable else 0

    def excess(self, node: Node, load: Reading | None = None) -> Resources:
        """By how much it is over its target, for each resource that is. By default, its load is the latest."""
        load = load or self.meter.node
        return {name: -spare for name in self.high if (spare := self._spare(self.high, load, name, node)) < 0}

    def shortfall(self, node: Node) -> Resources:
        """By how much it has been below the low threshold in each of the last samples, for each resource that has."""
        return {name: spare for name in self.low if (spare := self._spare(self.low, self._peak, name, node)) > 0}

    def surplus(self, node: Node) -> Resources:
        """How much of its lasting load it could lose without falling below the low thresholds."""
        return {name: -self._spare(self.low, self.meter.lasting, name, node) for name in self.low}

    def headroom(self, node: Node) -> Resources:
        """How much more it could take within its target."""
        return {name: self._spare(self.high, self._peak, name, node) for name in self.high}

    def margins(self, node: Node, resource: str) -> tuple[int, int, int, int]:
        """The changes of load at which its shortfall, its lasting excess, its surplus and its headroom are zero."""
        peak, lasting, low, high = self._peak, self.meter.lasting, self.low, self.high
        return (
            self._spare(low, peak, resource, node),
            self._spare(high, lasting, resource, node),
            self._spare(low, lasting, resource, node),
            self._spare(high, peak, resource, node),
        )

    def still_under(self, resources: Iterable[str] | None = None) -> NodeSet:
        """The nodes that have a shortfall now, of any of these resources."""
        nodes = 0
        for name in self.low.keys() & (self.low if resources is None else resources):
            nodes |= self._shortfalls(name).at_least(1)
        return nodes

    def state(self, node: Node) -> LoadState:
        if self.excess(node):
            return "over"
        if self._is_band:
            return "under" if self.shortfall(node) else "normal"
        low = all(self._spare(self.low, self._peak, name, node) >= 0 for name in self.low)
        return "under" if low and not node.cordoned else "normal"

    def room_for(self, load: Resources) -> NodeSet:
        """The nodes that would have been within their target with this much more, in each of the last samples."""
        nodes = self.nodes
        for name in self.high:
            if load.get(name) or not self._is_band:
                nodes &= self._headroom(name).at_least(load.get(name, 0))
        return nodes

    def lacks_samples(self, node: Node) -> bool:
        return len(self.meter.recent(node, CPU)) < self.meter.samples

    def why_not_lasting(self, node: Node) -> str | None:
        """Why a node that is over its target is not acted on: its load may not last."""
        meter = self.meter
        if self.excess(node, meter.lasting) and not self.lacks_samples(node):
            return None
        if not self.excess(node, lambda node, name: meter.node(node, name) - meter.short_lived(node, name)):
            return f"only Job pods that have run for less than {format_duration(SHORT_LIVED)} put it over the target"
        return f"its load has not lasted for {meter.samples} samples in a row"

    def nearest_under(self) -> tuple[Node, str] | None:
        """The node that comes closest to being under-used, and the resource that rules it out."""
        gaps = (
            (*max((self.percent(node, name) - limit, name) for name, limit in self.low.items()), node)
            for node in self.members
            if not node.cordoned
        )
        nearest = min(gaps, key=lambda gap: gap[0], default=None)
        return (nearest[2], nearest[1]) if nearest else None
