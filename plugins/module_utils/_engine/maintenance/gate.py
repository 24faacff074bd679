"""Whether nodes may go down. Whatever stays on a node goes down with it, so its groups must be able to spare it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..planning.guards import Guards
from ..rules.going_down import ALLOW, UNFINISHED, GoingDown, are_not_available
from ..rules.marks import mark_on
from ..rules.reasons import Reason, Refusal


class Gate:
    """Tells from one snapshot whether nodes may go down. `stays` says which pods will then still be on their node."""

    def __init__(self, snapshot: Snapshot, guards: Guards, stays: Callable[[Pod], bool]) -> None:
        self._snapshot, self._guards, self._stays = snapshot, guards, stays
        self._judge = GoingDown(snapshot, guards.min_ready_seconds, self._has_consent)
        self._groups = self._judge.groups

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

    def obstacles(self, nodes: Collection[str]) -> list[Refusal]:
        going = self._going(nodes)
        found = [*self._control_plane(nodes), *filter(None, map(self._interrupted, going))]
        found += self._judge.refusals(self._judge.groups_of(going), going, nodes)
        return list(dict.fromkeys(found))

    def relies_on(self, nodes: Collection[str]) -> set[str]:
        """The other nodes that keep those groups up meanwhile."""
        groups = (group for group in self._judge.groups_of(self._going(nodes)) if not group.per_node)
        others = {pod.node for group in groups for pod in group.members if pod.node and self._judge.is_up(pod)}
        if self._has_control_plane(nodes):
            others.update(node.name for node in self._groups.control_plane)
        return others.difference(nodes)

    def _going(self, nodes: Collection[str]) -> list[Pod]:
        """A pod that has been broken for minutes costs nothing, so it does not keep its node from being repaired."""
        return [pod for pod in self._staying(nodes) if not pod.is_broken(self._snapshot.now)]

    def _staying(self, nodes: Collection[str]) -> list[Pod]:
        pods = (pod for name in nodes for pod in self._snapshot.nodes[name].pods.values())
        return [pod for pod in pods if pod.active and self._stays(pod)]

    def _may_join(self, node: str, batch: list[str]) -> bool:
        if self._has_control_plane([node]) and self._has_control_plane(batch):
            return False
        # A member that is broken now may be at work again when its batch comes.
        theirs, its = self._staying(batch), self._staying([node])
        shared = (group for group in self._judge.groups_of(its) if group.among(theirs))
        return all(group.could_spare(len(group.among(theirs + its))) for group in shared)

    def _has_control_plane(self, nodes: Collection[str]) -> bool:
        return any(self._snapshot.nodes[name].control_plane for name in nodes)

    def _control_plane(self, nodes: Collection[str]) -> Iterator[Refusal]:
        """etcd may be no pod at all, so the nodes themselves count too."""
        for node in self._groups.control_plane if self._has_control_plane(nodes) else ():
            if node.name in nodes:
                continue
            if not node.ready:
                yield Refusal(Reason.NODE_NOT_READY, f"the control-plane node {node.name} is not Ready", passes=True)
            elif node.in_maintenance:
                yield Refusal(Reason.NODE_NOT_READY, f"the control-plane node {node.name} {UNFINISHED}", passes=True)
            elif down := [str(pod) for pod in node.pods.values() if pod.static and not self._judge.is_up(pod)]:
                yield Refusal(
                    Reason.NODE_NOT_READY,
                    f"on the control-plane node {node.name}, {are_not_available(down)}",
                    passes=True,
                )

    def _interrupted(self, pod: Pod) -> Refusal | None:
        """Work that would be lost, and that ends by itself. A node's own agents go down with it whatever they say."""
        if self._has_consent(pod) or pod.static or self._groups.own(pod).per_node or not pod.has_started:
            return None
        if pod.spec.runs_once:
            detail = f"{pod} on {pod.node} has not finished, and would lose its work; {ALLOW}"
            return Refusal(Reason.RUNNING_JOB, detail, passes=True)
        mark = mark_on(pod, self._snapshot.now)
        return Refusal(Reason.MARKED, f"{pod} stays on {pod.node}, and {mark}; {ALLOW}", passes=True) if mark else None

    def _has_consent(self, pod: Pod) -> bool:
        return self._guards.allows_downtime(self._snapshot, pod)
