"""What became of the pods that needed a node."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..cluster.constraints import HOSTNAME
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from .arrivals import Arrival
from .shortfalls import Shortfall


class Stuck(NamedTuple):
    """A pod that does not come to run, or for which we cannot tell."""

    arrival: Arrival
    reason: str
    tied: bool = False  # no node is left that its volumes and node selectors allow, however empty


class Outage(NamedTuple):
    """A workload that loses all its Ready pods at once."""

    workload: Ref
    pods: int
    recovers: bool  # at least one replacement finds a place, and has its data


@dataclass(slots=True)
class Outcome:
    """The end of the scheduler's work on one queue of pods."""

    placed: dict[Arrival, str] = field(default_factory=dict)  # with the node
    unschedulable: list[Stuck] = field(default_factory=list)
    not_created: list[Stuck] = field(default_factory=list)
    uncertain: list[Stuck] = field(default_factory=list)
    victims: dict[Pod, Pod] = field(default_factory=dict)  # each preempted pod, and the pod that takes its room
    outages: list[Outage] = field(default_factory=list)
    shortfalls: list[Shortfall] = field(default_factory=list)
    without_data: list[Pod] = field(default_factory=list)  # have a place, but not what they wrote to a hostPath
    # The fewest nodes that any pod with a place could choose from, or None if no pod has one.
    narrowest: int | None = None
    counts: list[int] = field(default_factory=list)  # of unschedulable pods, in each order that was tried

    def within(self, scope: Scope) -> Outcome:
        """Without the pods and workloads of the namespaces that the scope leaves out."""

        def chosen(pods: list[Stuck]) -> list[Stuck]:
            return [stuck for stuck in pods if scope.has_pod(stuck.arrival.pod)]

        return replace(
            self,
            placed={arrival: node for arrival, node in self.placed.items() if scope.has_pod(arrival.pod)},
            unschedulable=chosen(self.unschedulable),
            not_created=chosen(self.not_created),
            uncertain=chosen(self.uncertain),
            victims={victim: pod for victim, pod in self.victims.items() if scope.has_pod(victim)},
            outages=[outage for outage in self.outages if scope.has_namespace(outage.workload.namespace)],
            shortfalls=[s for s in self.shortfalls if s.vital or (s.group and scope.has_namespace(s.group.namespace))],
            without_data=list(filter(scope.has_pod, self.without_data)),
        )

    @property
    def back(self) -> list[Pod]:
        """The new pods that keep their place, and can do the work of those that they replace."""
        useless = {pod.uid for pod in (*self.victims, *self.without_data)}
        return [arrival.pod for arrival in self.placed if arrival.pod.uid not in useless]

    @property
    def stuck(self) -> list[Stuck]:
        return [*self.unschedulable, *self.not_created, *self.uncertain]

    @property
    def order_matters(self) -> bool:
        """It does not if every pod could choose from more nodes than all the others together could fill.

        By affinity, though, one pod can close a whole zone to another.
        """
        contested = bool(self.victims) or any(not stuck.tied for stuck in self.unschedulable)
        contested |= len(self.placed) > 1 and any(_reaches_far(arrival.pod) for arrival in self.placed)
        return self.narrowest is not None and (contested or self.narrowest < len(self.placed))


def _reaches_far(pod: Pod) -> bool:
    return bool(pod.spec.affinity) or any(term.topology_key != HOSTNAME for term in pod.spec.anti_affinity)
