"""The runs of k8s_drain: one that only cordons or uncordons nodes, and one that empties them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..api.client import Json
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..errors import ApiError, ClusterError
from ..live.cordon import NODES, cordon_patch, patch_node, read_nodes
from ..live.lease import PAUSED
from ..live.observer import Observer
from ..live.rights import Right, foresee
from ..live.run import Run
from ..planning.plan import Halt
from ..planning.planner import Planner
from ..policy.model import Policy
from ..sources.sampler import Sampler
from ..strategies.drain import DrainRules
from ..wording import count, some
from .plan import Blocker, assume_cordoned, check_drain, drain_guards, drain_policy, why_left


@dataclass(eq=False, kw_only=True)
class NodeRun(Run):
    """A run that cordons or uncordons the nodes that `choose` picks."""

    choose: Callable[[Snapshot], frozenset[str]]
    cordon: bool = True
    # Whether each of the nodes was cordoned at the start, and is by now.
    before: dict[str, bool] = field(default_factory=dict)
    after: dict[str, bool] = field(default_factory=dict)

    def _find_nodes(self, snapshot: Snapshot) -> None:
        self.before = {name: snapshot.nodes[name].cordoned for name in sorted(self.choose(snapshot))}
        self.after = dict(self.before)

    def _set_nodes(self) -> list[Json]:
        """Returns the nodes that were written."""
        written = []
        for name in [name for name, cordoned in self.before.items() if cordoned != self.cordon]:
            # A write whose answer is lost may still have happened.
            self.after[name] = self.cordon
            try:
                written += [] if self.dry else [patch_node(self._api, name, cordon_patch(cordoned=self.cordon))]
            except ApiError:
                self.after[name] = not self.cordon
                raise
        return written

    def _foresee_cordon(self) -> None:
        if self.after != self.before:
            self.plan.warnings += foresee(self._api, [Right("patch", NODES, "would fail")])


class CordonRun(NodeRun):
    """It moves no pod, so it needs no Lease, and reads nothing but the nodes."""

    def _policy_for(self, snapshot: Snapshot, policy: Policy) -> Policy:
        self._find_nodes(snapshot)
        return policy

    def _play(self, planner: Planner) -> None:
        self._set_nodes()

    def _simulate(self) -> None:
        self._perform()
        self._foresee_cordon()

    def _perform(self) -> None:
        self._find_nodes(read_nodes(self._api)[0])
        self._set_nodes()


@dataclass(eq=False, kw_only=True)
class DrainRun(NodeRun):
    """Checks that the nodes can be emptied, cordons them all, moves their pods, and waits until those are gone."""

    rules: DrainRules  # the nodes are filled in once the cluster is read
    avoid: frozenset[str] = frozenset()
    wait_timeout: float | None = None  # for the last pods to terminate; 0 is for ever
    blockers: list[Blocker] = field(default_factory=list)
    left_behind: list[Pod] = field(default_factory=list)  # still on the nodes, and no DaemonSet's

    def _policy_for(self, snapshot: Snapshot, policy: Policy) -> Policy:
        self._find_nodes(snapshot)
        self.rules = replace(self.rules, nodes=frozenset(self.before))
        self.guards = drain_guards(self.rules, self.guards)
        self.policy = replace(drain_policy(self.rules, self.guards, self.avoid), grace_period=policy.grace_period)
        return self.policy

    def _take_the_lease(self) -> None:
        """Several hosts that each drain their own node take turns."""
        deadline = self.clock.monotonic() + self._time_left
        while True:
            try:
                return super()._take_the_lease()
            except Halt as halt:
                if halt.stopped != "busy" or self.clock.monotonic() >= deadline:
                    raise
                self._progress.activity = f"Waiting, since {str(halt).rstrip('.')}"
            self._pause(0.5)

    def _survey(self, snapshot: Snapshot, policy: Policy) -> tuple[Planner, Sampler]:
        """A pause fails check mode too, since a playbook may go by that to cordon the nodes."""
        surveyed = super()._survey(snapshot, policy)
        if self._lease.paused:
            raise Halt("paused", f"{self._lease} has the annotation {PAUSED}")
        return surveyed

    def _play(self, planner: Planner) -> None:
        if self._check(planner):
            self._set_nodes()
            assume_cordoned(planner.snapshot, self.rules.nodes)
            super()._play(planner)
            self._note_what_is_left(planner)

    def _foresee_rights(self, snapshot: Snapshot) -> None:
        self._foresee_cordon()
        super()._foresee_rights(snapshot)

    def _check(self, planner: Planner, interrupt: Callable[[], None] = lambda: None) -> bool:
        self.blockers = check_drain(planner, self.rules, interrupt).blockers
        self._note_what_stays(planner.snapshot)
        if self.blockers:
            self.plan.stop("blocked", f"{count(len({b.pod.uid for b in self.blockers}), 'pod')} cannot leave")
        return not self.blockers

    def _before_the_moves(self, planner: Planner, observer: Observer) -> None:
        self._progress.activity = "Checking that the nodes can be emptied"
        if not self._check(planner, self._interrupt):
            raise Halt("blocked", self.plan.why_stopped)
        self._lease.renew()
        self._lease.check()
        self._interrupt()
        for node in self._set_nodes():
            observer.informer.expect("Node", node)
            self._progress.say(f"Cordoned {node['metadata']['name']}.")
        observer.insist()

    def _after_the_moves(self, planner: Planner, observer: Observer) -> None:
        snapshot = planner.snapshot
        if not self.plan.stopped and all(pod.terminating for pod in self._pods_left(snapshot)):
            self._progress.activity = "Waiting for the last pods to terminate"
            observer.until(lambda: not self._pods_left(snapshot), self._patience(snapshot))
            self._catch_up(observer)
        self._note_what_is_left(planner)
        self.after = {name: snapshot.nodes[name].cordoned for name in self.after}
        if reopened := [name for name, cordoned in self.after.items() if not cordoned and name in snapshot.nodes]:
            raise ClusterError(f"somebody uncordoned {some(reopened)} during the drain")

    def _catch_up(self, observer: Observer) -> None:
        """A watch can hang without a sign, and the next task may reboot these nodes."""
        for name in self.rules.nodes:
            here = self._api.request("GET", "/api/v1/pods", query={"fieldSelector": f"spec.nodeName={name}"})
            for pod in here.get("items") or ():
                observer.informer.expect("Pod", pod)
        observer.insist()

    def _patience(self, snapshot: Snapshot) -> float:
        if self.wait_timeout is not None:
            return self.wait_timeout or math.inf
        graces = [self.policy.grace_period or pod.spec.grace_period for pod in self._pods_left(snapshot)]
        return max(graces, default=0) + self.guards.ready_timeout

    def _pods_left(self, snapshot: Snapshot) -> list[Pod]:
        return [pod for pod in self.rules.pods_to_leave(snapshot) if not (self.dry and pod.terminating)]

    def _note_what_stays(self, snapshot: Snapshot) -> None:
        self.left_behind = [
            pod
            for name in sorted(self.rules.nodes)
            for pod in sorted(snapshot.nodes[name].pods.values(), key=str)
            if pod.owner_kind != "DaemonSet" and not (self.dry and pod.terminating)
        ]

    def _note_what_is_left(self, planner: Planner) -> None:
        self._note_what_stays(planner.snapshot)
        left = sorted(self._pods_left(planner.snapshot), key=lambda pod: (pod.node, str(pod)))
        self.blockers = [Blocker(pod, why_left(self.plan, pod)) for pod in left]
        if left and not self.plan.stopped:
            only_slow = all(pod.terminating for pod in left)
            self.plan.stop("timeout" if only_slow else "blocked", f"{count(len(left), 'pod')} did not leave")
