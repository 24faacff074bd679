"""The groups that fall below what they need, once some nodes are gone and every pod that can come back is back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

from ..cluster.nodeset import NodeSet, node_set
from ..cluster.pod import Pod, Ref
from ..cluster.snapshot import Snapshot
from ..rules.groups import STATIC_POD, Group, Groups, group_name, is_control_plane
from ..wording import count


class Shortfall(NamedTuple):
    """A group that is left with fewer members than it needs."""

    group: Ref | None  # None is the control plane, whose members are nodes
    left: int
    needs: int
    nodes: NodeSet  # the lost nodes that held its members
    vital: bool = False  # it is part of the control plane, so it matters to every namespace

    def __str__(self) -> str:
        name, member = (group_name(self.group), "pod") if self.group else ("control plane", "node")
        return f"the {name} needs {count(self.needs, member)}, and would have {self.left or 'none'}"


class Shortfalls:
    """Judges losses against a snapshot. That has to be as it was before the loss, whenever this is asked.

    `unproven` has the uids of the pods that do not work today. Neither they nor their replacements count as up.
    """

    def __init__(self, snapshot: Snapshot, unproven: Container[str]) -> None:
        self._snapshot, self._unproven = snapshot, unproven
        self._groups = Groups(snapshot)

    def after(self, nodes: NodeSet, lost: Iterable[Pod], back: Iterable[Pod] = ()) -> list[Shortfall]:
        """`back` are the new pods that come to run. The control plane comes first, and its parts next."""
        groups = self._groups
        gone = list(filter(self._is_up, lost))
        missing = Counter(groups.own(pod).ref for pod in gone)
        missing.subtract(map(self._snapshot.workload_ref, back))
        weakened = groups.of(pod for pod in gone if missing[groups.own(pod).ref] > 0)
        found = (self._of_group(group, nodes, missing) for group in weakened if self._is_judged(group))
        ranked = sorted(filter(None, found), key=lambda shortfall: (not shortfall.vital, shortfall.group))
        return [*self._of_control_plane(nodes), *ranked]

    def _is_up(self, pod: Pod) -> bool:
        return pod.serving and self._snapshot.nodes[pod.node].ready and pod.original.uid not in self._unproven

    def _is_judged(self, group: Group) -> bool:
        """A workload that goes down is an outage already, and a node's own agents are not missed once it is gone."""
        ref = group.ref
        if group.is_service:
            # Daemons that take the traffic from outside, as an ingress controller's do, serve more than their nodes.
            return group.per_node and self._snapshot.services[ref.namespace, ref.name].exposed
        return (group.is_budget or ref.kind == STATIC_POD) and not group.per_node

    def _of_control_plane(self, lost: NodeSet) -> list[Shortfall]:
        up = node_set(node for node in self._groups.control_plane if node.ready)
        if up & lost and (left := (up & ~lost).bit_count()) < (needs := self._groups.control_plane_needs):
            return [Shortfall(None, left, needs, up & lost, vital=True)]
        return []

    def _of_group(self, group: Group, lost: NodeSet, missing: Counter[Ref]) -> Shortfall | None:
        """A group that is short today counts only if the loss makes that worse."""
        left = today = sum(map(self._is_up, group.members))
        for some in self._by_workload(group):
            whole, up = self._groups.own(some[0]), sum(map(self._is_up, some))
            if missing[whole.ref] and not (whole.per_node and self._follows_its_size(group)):
                rest = sum(map(self._is_up, whole.members)) - missing[whole.ref]
                # Where a selector picks only some pods, such as a primary, their siblings can take that role over.
                is_role = len(some) < sum(bool(pod.node) for pod in whole.members)
                left += (min(up, rest) if is_role else rest) - up
        if left >= min(today, group.needs):
            return None
        homes = [self._snapshot.nodes[pod.node] for pod in group.members]
        vital = group.ref.kind == STATIC_POD and all(map(is_control_plane, homes))
        return Shortfall(group.ref, left, group.needs, node_set(homes) & lost, vital)

    def _by_workload(self, group: Group) -> Iterable[list[Pod]]:
        members: dict[Ref, list[Pod]] = {}
        for pod in group.members:
            members.setdefault(self._groups.own(pod).ref, []).append(pod)
        return members.values()

    def _follows_its_size(self, group: Group) -> bool:
        """Whether it is a budget that asks for less of a DaemonSet once that has fewer nodes."""
        ref = group.ref
        return group.is_budget and not isinstance(self._snapshot.budgets[ref.namespace, ref.name].min_available, int)
