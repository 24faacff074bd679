"""The work of k8s_drain in a cluster: cordoning or uncordoning nodes, and emptying them."""

from __future__ import annotations

import math
from dataclasses import replace

from ..api.client import Json
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.taints import CORDON
from ..errors import ApiError, ClusterError
from ..live.cordon import NODES, cordon_patch, patch_node, read_nodes
from ..live.lease import PAUSED
from ..live.observer import Observer
from ..live.rights import Right
from ..live.session import Session
from ..planning.plan import Halt
from ..planning.planner import Planner
from ..rules.operators import is_guarded
from ..run.run import Run
from ..wording import count, some
from .options import DrainOptions
from .plan import (
    Blocker,
    ask_for_consent,
    assume_cordoned,
    check_drain,
    drain_guards,
    drain_policy,
    pods_in_the_way,
    why_left,
)

# The seconds for the node controller to taint a cordoned node.
_TAINTING = 10.0
# And for an operator to end a step, such as a switchover, in the middle of which the cluster was listed.
_OPERATORS_STEP = 2.0


class NodeJob:
    """One task of k8s_drain, and what it has made of its nodes."""

    def __init__(self, run: Run, options: DrainOptions) -> None:
        self.run, self.options = run, options
        self.rules = options.rules  # the nodes are filled in once the cluster is read
        # Whether each of the nodes was cordoned at the start, and is by now.
        self.before: dict[str, bool] = {}
        self.after: dict[str, bool] = {}
        self.blockers: list[Blocker] = []
        self.consent: list[str] = []  # the value of allow_downtime_for that would lift blockers
        self.left_behind: list[Pod] = []  # still on the nodes, and no DaemonSet's

    def cordon(self) -> None:
        """It moves no pod, so it needs no Lease, and reads nothing but the nodes."""
        run = self.run
        with run.guarded():
            run.identify()
            self._find_nodes(read_nodes(run.session.api)[0] if run.session else run.dumped)
            self._set_nodes()
            self._foresee_cordon()

    def drain(self) -> None:
        """Checks that the nodes can be emptied, cordons them all, moves their pods, and waits until those are gone."""
        run, session = self.run, self.run.session
        with run.guarded():
            # Several hosts that each drain their own node take turns.
            snapshot = run.read(wait_for_turn=True)
            self._find_nodes(snapshot)
            guards = replace(drain_guards(self.rules, run.options.guards), waits=not run.dry)
            policy = drain_policy(self.rules, guards, self.options.avoid_nodes)
            planner = run.plan_with(replace(policy, grace_period=self.options.grace_period), guards)
            run.get_ready(planner)
            # A pause fails check mode too, since a playbook may go by that to cordon the nodes.
            if session and session.lease.paused:
                raise Halt("paused", f"{session.lease} has the annotation {PAUSED}")
            if self._check(planner):
                self._empty(planner, session, run.observer) if session and run.observer else self._simulate(planner)
            if run.dry:
                self._foresee_cordon()
                run.foresee_rights(snapshot)

    def _find_nodes(self, snapshot: Snapshot) -> None:
        self.rules = replace(self.rules, nodes=self.options.choose_nodes(snapshot))
        self.before = {name: snapshot.nodes[name].cordoned for name in sorted(self.rules.nodes)}
        self.after = dict(self.before)

    def _set_nodes(self) -> list[Json]:
        """Returns the nodes that were written."""
        written, session, wanted = [], self.run.session, self.options.state != "uncordon"
        for name in [name for name, cordoned in self.before.items() if cordoned != wanted]:
            # A write whose answer is lost may still have happened.
            self.after[name] = wanted
            try:
                if session and not session.dry:
                    written.append(patch_node(session.api, name, cordon_patch(cordoned=wanted)))
            except ApiError:
                self.after[name] = not wanted
                raise
        return written

    def _foresee_cordon(self) -> None:
        if (session := self.run.session) and session.dry and self.after != self.before:
            session.foresee([Right("patch", NODES, "would fail")], with_lease=False)

    def _check(self, planner: Planner) -> bool:
        if session := self.run.session:
            session.activity = "Checking that the nodes can be emptied"
        interrupt = session.interrupt if session else lambda: None
        blockers = check_drain(planner, self.rules, interrupt).blockers
        if (observer := self.run.observer) and any(is_guarded(planner.snapshot, each.pod) for each in blockers):
            observer.pause(_OPERATORS_STEP)
            blockers = check_drain(planner, self.rules, interrupt).blockers
        self.consent, self.blockers = ask_for_consent(planner, self.rules, blockers, interrupt)
        self._note_what_stays(planner.snapshot)
        if self.blockers:
            self.run.state.stop("blocked", f"{count(len({b.pod.uid for b in self.blockers}), 'pod')} cannot leave")
        return not self.blockers

    def _simulate(self, planner: Planner) -> None:
        self._set_nodes()
        assume_cordoned(planner.snapshot, self.rules.nodes)
        self.run.move(planner)
        self._note_what_is_left(planner.snapshot)

    def _empty(self, planner: Planner, session: Session, observer: Observer) -> None:
        snapshot = planner.snapshot
        session.check_lock()
        for node in self._set_nodes():
            observer.informer.expect("Node", node)
            session.say(f"Cordoned {node['metadata']['name']}.")
        observer.insist()
        if any(rule.honor_taints for pod in self._pods_left(snapshot) for rule in pod.spec.spread):
            observer.until(lambda: all(CORDON in snapshot.nodes[name].taints for name in self.rules.nodes), _TAINTING)
        self.run.move(planner)
        if not self.run.plan.stopped:
            self._wait_for_the_last_pods(snapshot, session, observer)
        self._note_what_is_left(snapshot)
        self.after = {name: snapshot.nodes[name].cordoned for name in self.after}
        if reopened := planner.reopened:
            raise ClusterError(f"somebody uncordoned {some(reopened)} during the drain")

    def _wait_for_the_last_pods(self, snapshot: Snapshot, session: Session, observer: Observer) -> None:
        """It ends with a look at the nodes, since a watch can hang without a sign, and the next task may reboot them.

        That look can show a further pod on its way out, which gets its time too.
        """
        while all(map(self._is_going, self._pods_left(snapshot))):
            session.activity = "Waiting for the last pods to terminate"
            in_time = observer.until(lambda: not self._pods_left(snapshot), self._patience(snapshot))
            for name in self.rules.nodes:
                observer.expect_pods_on(session.api, name)
            observer.insist()
            if not (in_time and self._pods_left(snapshot)):
                return

    def _is_going(self, pod: Pod) -> bool:
        """An operator may remove its agent from an empty node, and that pod outlasts its owner until it is collected.

        A move ends once its pod has finished, which can be before the watch shows that our eviction has removed it.
        """
        was_moved = pod.uid in self.run.state.history.evicted and pod.uid not in self.run.plan.kept
        return pod.terminating or pod.is_daemon or (pod.finished and was_moved)

    def _patience(self, snapshot: Snapshot) -> float:
        if self.options.wait_timeout is not None:
            return self.options.wait_timeout or math.inf
        graces = [self.options.grace_period or pod.spec.grace_period for pod in self._pods_left(snapshot)]
        return max(graces, default=0) + self.run.options.guards.ready_timeout

    def _pods_left(self, snapshot: Snapshot) -> list[Pod]:
        return pods_in_the_way(snapshot, self.rules, self.run.plan, dry=self.run.dry)

    def _note_what_stays(self, snapshot: Snapshot) -> None:
        self.left_behind = [
            pod
            for name in sorted(self.rules.nodes)
            for pod in sorted(snapshot.nodes[name].pods.values(), key=str)
            if not pod.is_daemon and not (self.run.dry and pod.terminating)
        ]

    def _note_what_is_left(self, snapshot: Snapshot) -> None:
        self._note_what_stays(snapshot)
        left = sorted(self._pods_left(snapshot), key=lambda pod: (pod.node, str(pod)))
        self.blockers = [Blocker(pod, why_left(self.run.plan, pod)) for pod in left]
        if left and not self.run.plan.stopped:
            only_slow = all(pod.terminating for pod in left)
            self.run.state.stop("timeout" if only_slow else "blocked", f"{count(len(left), 'pod')} did not leave")
