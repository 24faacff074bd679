"""Whether nodes may go down. Whatever stays on a node goes down with it, so its groups must be able to spare it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..planning.guards import Guards, full_name
from ..rules.going_down import ALLOW, UNFINISHED, GoingDown, are_not_available
from ..rules.marks import mark_on
from ..rules.operators import is_guarded
from ..rules.reasons import Reason, Refusal
from ..rules.wishes import keeps, outside_window, wishes_of


class Gate:
    """Tells from one snapshot whether nodes may go down. `stays` says which pods will then still be on their node.

    `patience` is for how many seconds the pass would wait for a team's window.
    """

    def __init__(self, snapshot: Snapshot, guards: Guards, stays: Callable[[Pod], bool], patience: float = 0) -> None:
        self._snapshot, self._guards, self._stays, self._patience = snapshot, guards, stays, patience
        self._judge = GoingDown(snapshot, guards.min_ready_seconds, self._has_consent)
        self._groups = self._judge.groups

    def queue(self, nodes: list[str], begun: Collection[str], size: int) -> list[list[str]]:
        """The batches of a pass, in their order.

        The nodes at which an earlier run stopped come first, so that they do not stay cordoned beside others. Those
        that have to wait come last, and hold up no others.
        """
        turns = {name: 0 if name in begun else 1 + self.has_to_wait(name) for name in nodes}
        return [batch for turn in range(3) for batch in self.batches([n for n in nodes if turns[n] == turn], size)]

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

    def lacking_consent(self, nodes: Collection[str]) -> set[str]:
        """The entries for allow_downtime_for: each workload that would be in the way even if all others might go."""

        def is_in_the_way(allowed: set[str]) -> bool:
            guards = replace(self._guards, allow_downtime_for=self._guards.allow_downtime_for | allowed)
            reasons = (each.reason for each in Gate(self._snapshot, guards, self._stays).obstacles(nodes))
            return any(reason.needs_consent and reason is not Reason.RUNNING_JOB for reason in reasons)

        names = {full_name(self._snapshot.workload_ref(pod)) for pod in self._going(nodes)}
        return {name for name in names if is_in_the_way(names - {name})} if is_in_the_way(set()) else set()

    def going_down(self, nodes: Collection[str]) -> set[str]:
        """The workloads that have downtime or lose their work with these nodes, whoever has consented to that."""
        snapshot, going = self._snapshot, self._going(nodes)
        judge = GoingDown(snapshot, self._guards.min_ready_seconds, lambda pod: False)
        lost = [pod for pod in filter(self._is_a_teams, going) if pod.spec.runs_once or mark_on(pod, snapshot.now)]
        for group in judge.groups_of(going):
            if any(refusal.reason.needs_consent for refusal in judge.refusals([group], going, nodes)):
                lost += group.among(going)
        return {full_name(snapshot.workload_ref(pod)) for pod in lost}

    def has_to_wait(self, node: str) -> bool:
        """For a Job or a team's window, whether the pod stays or not. An operator would wait for our cordon in turn."""
        pods = (pod for pod in self._snapshot.nodes[node].pods.values() if pod.active and self._is_a_teams(pod))
        return any(
            self._outside_window(pod) or (self._is_at_work(pod) and not is_guarded(self._snapshot, pod)) for pod in pods
        )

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
        """Its team's say, and work that would be lost."""
        if not self._is_a_teams(pod):
            return None
        snapshot, stays = self._snapshot, f"{pod} stays on {pod.node}, and"
        wish = keeps(wishes_of(snapshot, pod), is_named=self._guards.names(snapshot, pod)) or self._outside_window(pod)
        if wish:
            return wish._replace(detail=f"{stays} {wish.detail}")
        if (mark := mark_on(pod, snapshot.now)) and not self._guards.overrides_marks(snapshot, pod):
            return Refusal(Reason.MARKED, f"{stays} {mark}; {ALLOW}", passes=True)
        detail = f"{pod} on {pod.node} has not finished, and would lose its work; {ALLOW}"
        return Refusal(Reason.RUNNING_JOB, detail, passes=True) if self._is_at_work(pod) else None

    def _is_a_teams(self, pod: Pod) -> bool:
        """A node's own agents go down with it whatever they say, and a pod that has not started loses nothing."""
        return pod.has_started and not pod.belongs_to_node

    def _is_at_work(self, pod: Pod) -> bool:
        return pod.spec.runs_once and not self._has_consent(pod)

    def _outside_window(self, pod: Pod) -> Refusal | None:
        wishes, now = wishes_of(self._snapshot, pod), self._snapshot.now
        return outside_window(wishes, now, self._guards.ready_timeout, self._patience)

    def _has_consent(self, pod: Pod) -> bool:
        return self._guards.allows_downtime(self._snapshot, pod)
