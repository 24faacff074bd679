"""Whether nodes may go down. Whatever stays on a node goes down with it, so its groups must be able to spare it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..planning.guards import Guards
from ..rules.groups import STATIC_POD, Group, Groups
from ..rules.health import is_up
from ..rules.marks import mark_on
from ..wording import count, some

_ALLOW = "allow_downtime in maintenance_drain lets it go down"
_UNFINISHED = "may be rebooting, as a pass has begun its tasks there. Resume that pass, or uncordon the node"


class Obstacle(NamedTuple):
    """Why the nodes may not go down now."""

    detail: str
    lasting: bool = False  # waiting cannot help


class Gate:
    """Tells from one snapshot whether nodes may go down. `stays` says which pods will then still be on their node."""

    def __init__(self, snapshot: Snapshot, guards: Guards, stays: Callable[[Pod], bool]) -> None:
        self._snapshot, self._guards, self._stays = snapshot, guards, stays
        self._groups = Groups(snapshot)

    def batches(self, nodes: list[str], size: int) -> list[list[str]]:
        """Each node joins the first batch that has room, and with which it could go down in a healthy cluster."""
        batches: list[list[str]] = []
        for node in nodes:
            with_room = (batch for batch in batches if len(batch) < size)
            if batch := next((batch for batch in with_room if self._may_join(node, batch)), None):
                batch.append(node)
            else:
                batches.append([node])
        return batches

    def obstacles(self, nodes: Collection[str]) -> list[Obstacle]:
        going = self._going(nodes)
        found = [*self._control_plane(nodes), *filter(None, map(self._interrupted, going))]
        found += filter(None, (self._cannot_spare(group, going, nodes) for group in self._groups_of(going)))
        return list(dict.fromkeys(found))

    def relies_on(self, nodes: Collection[str]) -> set[str]:
        """The other nodes that keep those groups up meanwhile."""
        groups = (group for group in self._groups_of(self._going(nodes)) if not group.per_node)
        others = {pod.node for group in groups for pod in group.members if pod.node and self._is_up(pod)}
        if self._has_control_plane(nodes):
            others.update(node.name for node in self._groups.control_plane)
        return others.difference(nodes)

    def _going(self, nodes: Collection[str]) -> list[Pod]:
        """A pod that has been broken for minutes costs nothing, so it does not keep its node from being repaired."""
        return [pod for pod in self._staying(nodes) if not pod.is_broken(self._snapshot.now)]

    def _staying(self, nodes: Collection[str]) -> list[Pod]:
        pods = (pod for name in nodes for pod in self._snapshot.nodes[name].pods.values())
        return [pod for pod in pods if pod.active and self._stays(pod)]

    def _groups_of(self, pods: list[Pod]) -> list[Group]:
        return [group for group in self._groups.of(pod for pod in pods if not pod.spec.runs_once) if group.needs]

    def _may_join(self, node: str, batch: list[str]) -> bool:
        if self._has_control_plane([node]) and self._has_control_plane(batch):
            return False
        # A member that is broken now may be at work again when its batch comes.
        theirs, its = self._staying(batch), self._staying([node])
        shared = (group for group in self._groups_of(its) if group.among(theirs))
        return all(group.could_spare(len(group.among(theirs + its))) for group in shared)

    def _has_control_plane(self, nodes: Collection[str]) -> bool:
        return any(self._snapshot.nodes[name].control_plane for name in nodes)

    def _control_plane(self, nodes: Collection[str]) -> Iterator[Obstacle]:
        """etcd may be no pod at all, so the nodes themselves count too."""
        for node in self._groups.control_plane if self._has_control_plane(nodes) else ():
            if node.name in nodes:
                continue
            if not node.ready:
                yield Obstacle(f"the control-plane node {node.name} is not Ready")
            elif node.in_maintenance:
                yield Obstacle(f"the control-plane node {node.name} {_UNFINISHED}")
            elif down := [str(pod) for pod in node.pods.values() if pod.static and not self._is_up(pod)]:
                yield Obstacle(f"on the control-plane node {node.name}, {_are_not_available(down)}")

    def _interrupted(self, pod: Pod) -> Obstacle | None:
        """Work that would be lost, and that ends by itself. A node's own agents go down with it whatever they say."""
        if self._guards.allow_downtime or pod.static or self._groups.own(pod).per_node or not pod.has_started:
            return None
        if pod.spec.runs_once:
            return Obstacle(f"{pod} on {pod.node} has not finished, and would lose its work; {_ALLOW}")
        mark = mark_on(pod, self._snapshot.now)
        return Obstacle(f"{pod} stays on {pod.node}, and {mark}; {_ALLOW}") if mark else None

    def _cannot_spare(self, group: Group, going: list[Pod], nodes: Collection[str]) -> Obstacle | None:
        lost = group.among(going)
        others = [pod for pod in group.members if pod not in lost and not pod.terminating]
        down = [pod for pod in others if not self._is_up(pod)]
        spare = f"{group} cannot spare {some(f'{pod.name} on {pod.node}' for pod in lost)}"
        if not group.could_spare(len(lost)) and (cause := self._too_many(group, lost)):
            return Obstacle(spare + cause, lasting=True)
        if group.per_node:
            return self._cannot_spare_agents(group, spare, others, down)
        # Such a node looks Ready, and its kubelet is alive, until the reboot that a killed pass has asked for.
        homes = (self._snapshot.nodes[pod.node] for pod in others if pod not in down)
        doubtful = [node.name for node in homes if node.in_maintenance and node.name not in nodes]
        missing = max(group.size - len(lost) - len(others), 0)
        if len(down) + missing + len(doubtful) > max(group.may_be_down - len(lost), 0):
            causes = [_are_not_available([pod.name for pod in down])] if down else []
            causes += [f"it lacks {count(missing, 'pod')}"] if missing else []
            causes += [f"the node {doubtful[0]} {_UNFINISHED}"] if doubtful else []
            return Obstacle(f"{spare} while {' and '.join(causes)}")
        # Nothing says how many copies a static pod should have, so one that is gone shows only in what is left.
        if 0 < len(others) < group.needs and group.ref.kind == STATIC_POD and not self._guards.allow_downtime:
            return Obstacle(f"{spare}: its quorum needs {group.needs} of the {group.size} that exist; {_ALLOW}")
        return None

    def _too_many(self, group: Group, lost: list[Pod]) -> str | None:
        """For more members than even a healthy group could spare: the end of the refusal, unless they may go anyway."""
        if group.is_budget:
            return f": it needs {group.needs} of its {count(group.size, 'pod')}. Add a replica, or change the budget"
        if len({pod.node for pod in lost}) > 1 and not group.per_node:
            return " at once. Run the pass again, which makes up other batches"
        if self._may_have_downtime(group, lost):
            return None
        rest = group.size - len(lost)
        left = f"only {rest} of its {group.size} pods would be left" if rest > 0 else "it has no other pod"
        return f": {left}; {_ALLOW}"

    def _may_have_downtime(self, group: Group, lost: list[Pod]) -> bool:
        """A static pod has no other place. A team with a budget has said there how many pods it can spare."""
        has_budget = len(lost) < group.size and all(map(self._snapshot.budgets_of, lost))
        return self._guards.allow_downtime or group.ref.kind == STATIC_POD or has_budget

    def _cannot_spare_agents(self, group: Group, spare: str, others: list[Pod], down: list[Pod]) -> Obstacle | None:
        """Each serves its own node, so one that has long been broken holds up no other. A Service still needs one."""
        is_the_last = group.is_service and len(down) == len(others) and not self._guards.allow_downtime
        starting = [pod for pod in down if not pod.is_broken(self._snapshot.now)]
        if not is_the_last and len(starting) <= group.size // 10:
            return None
        names = [pod.name for pod in (down if is_the_last else starting)]
        return Obstacle(f"{spare} while {_are_not_available(names) if names else 'it has no other pod'}")

    def _is_up(self, pod: Pod) -> bool:
        return is_up(self._snapshot, pod, self._guards.min_ready_seconds)


def _are_not_available(names: list[str]) -> str:
    return f"{some(names)} {'is' if len(names) == 1 else 'are'} not available"
