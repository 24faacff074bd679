"""One figure for how uneven a set of nodes is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ..cluster.node import Node
from ..cluster.quantity import CPU, MEMORY, percent
from ..strategies.meters import Meter


def imbalance(nodes: Sequence[Node], meter: Meter, resources: Iterable[str] = (CPU, MEMORY)) -> float:
    """The standard deviation of the nodes' loads in percentage points, for the resource where it is largest."""
    return round(max((_deviation(nodes, meter, resource) for resource in resources), default=0.0), 1)


def _deviation(nodes: Sequence[Node], meter: Meter, resource: str) -> float:
    loads = [percent(meter.node(node, resource), whole) for node in nodes if (whole := node.allocatable.get(resource))]
    if not loads:
        return 0.0
    mean = sum(loads) / len(loads)
    return math.sqrt(sum((load - mean) ** 2 for load in loads) / len(loads))
