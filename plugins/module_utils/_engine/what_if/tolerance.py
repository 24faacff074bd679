"""Does the cluster survive the loss of any one node, or of all nodes with any one value of a label?"""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from ..cluster.nodeset import NodeSet
from ..cluster.scope import Scope
from .arrivals import Outcome
from .simulation import ENOUGH_ORDERS, Simulation

# All the losses of one question share this many placements for trying further orders.
_PLACEMENTS = 15_000


class Loss(NamedTuple):
    """The failure of some nodes, and what follows."""

    name: str  # of the node, or the label's value
    nodes: NodeSet
    outcome: Outcome

    @property
    def rank(self) -> tuple[bool, bool]:
        """Sorts the losses that take the control plane first, and those that are survived last."""
        return self.outcome.survived, not any(shortfall.vital for shortfall in self.outcome.shortfalls)


def failure_domains(simulation: Simulation, label: str | None, scope: Scope) -> dict[str, NodeSet]:
    """The nodes that fail together: those with one value of the label, or without a label each node alone."""
    nodes = simulation.snapshot.nodes
    chosen = nodes.select(scope.nodes)
    if label is None:
        return {node.name: node.bit for node in nodes.among(chosen)}
    return {value: members & chosen for value, members in nodes.domains(label).items() if members & chosen}


def each_loss(simulation: Simulation, label: str | None, scope: Scope, first: Container[str] = ()) -> Iterator[Loss]:
    """Each is simulated only when it is asked for. Those named in `first` come first."""
    snapshot, before = simulation.snapshot, simulation.baseline()
    domains = failure_domains(simulation, label, scope)
    for name in sorted(domains, key=lambda name: name not in first):
        lost = sum(not p.belongs_to_node for node in snapshot.nodes.among(domains[name]) for p in node.pods.values())
        placements = min(_PLACEMENTS // len(domains), ENOUGH_ORDERS * lost)
        outcome = simulation.predict(domains[name], before, scope, placements=placements, with_nodes=False)
        outcome.placed = {}
        yield Loss(name, domains[name], outcome.within(scope))
