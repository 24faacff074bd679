"""The moves of one job. It puts the session, the planner, an executor and the loop together.

    with run.guarded():
        snapshot = run.read()
        planner = run.plan_with(policy, guards)
        run.get_ready()
        run.move()

A rebalancing and a drain each do their own work between these steps.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from ..api.background import at_once
from ..api.client import Api
from ..api.clock import Clock
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_time
from ..cluster.usage import METRICS_API
from ..errors import ClusterError, EvenkeelError, InputError
from ..live.executor import LiveExecutor
from ..live.lease import PAUSED
from ..live.leftovers import clear_released_pods, released_pods
from ..live.observer import Observer
from ..live.own_pod import own_pod
from ..live.peers import find_deschedulers
from ..live.pod_release import rights_to_surge
from ..live.rights import foresee_steering, require, rights_to_evict
from ..live.session import Session
from ..live.steering import Steering
from ..methods.table import METHODS
from ..planning.guards import Guards
from ..planning.look_ahead import draft, simulate
from ..planning.loop import Loop
from ..planning.plan import Halt
from ..planning.planner import Planner
from ..planning.state import Listed, RunState, SteeringOff, WindowSet
from ..policy.model import Policy
from ..results.misspellings import check_workloads
from ..rules.wishes import every_wish
from ..sources.informer import Informer
from ..sources.kinds import TO_EVICT, TO_SURGE
from ..sources.listing import check_cluster, cluster_uid, open_dump, read_cluster
from ..sources.sampler import ABSENT, Sampler
from ..wording import count, some
from .lease_notes import LeaseNotes
from .options import RunOptions
from .progress import Progress
from .recorder import EventRecorder

# In seconds. A request that takes longer costs more than planning its move twice.
_FAR_AWAY = 0.02


class Run:
    """A dry run or a real one. One on a dump has no session."""

    def __init__(
        self,
        options: RunOptions,
        *,
        dry: bool,
        progress: Callable[[str], None],
        clock: Clock,
        connect: Callable[[Mapping[str, Any]], Api],
    ) -> None:
        self.options, self.dry, self.clock = options, dry, clock
        self.state = RunState()
        self.plan = self.state.plan
        self.cluster: str | None = None  # the uid of kube-system
        self.planner: Planner | None = None
        self.session: Session | None = None
        self.observer: Observer | None = None  # once a real run is ready
        # What an earlier run had left, and this one clears away.
        self.steered_nodes = self.released_pods = 0
        self._needs = TO_SURGE if options.guards.surge else TO_EVICT
        self._rights = rights_to_surge(options.guards.scope.namespaces) if options.guards.surge else []
        self._clean_up = ExitStack()
        if options.dump:
            self._source = open_dump(options.dump)
        else:
            api = connect(options.connection)
            self.session = Session(api, clock, options.lock_namespace, dry=dry, warn=self.state.warn, progress=progress)
        self.server = self.session.api.server if self.session else self._source.server

    @property
    def dumped(self) -> Snapshot:
        return self._source.snapshot

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Ends the run in good order, whatever happens. A dry run leaves nothing, so a signal may end it at once."""
        cancellation = self.session.cancellation if self.session and not self.dry else nullcontext()
        with cancellation, self._stopping(), self._clean_up, self._stopping():
            yield

    def identify(self) -> None:
        """Makes sure that this is the cluster, and the time, that the operator means."""
        if self.session:
            self.cluster = cluster_uid(self.session.api, self.state.warn)
        elif system := self._source.snapshot.namespaces.get("kube-system"):
            self.cluster = system.uid
        guards = self.options.guards
        check_cluster("expect_cluster", self.options.expect_cluster, self.cluster, self.server)
        check_cluster("approved_plan", guards.approval.cluster if guards.approval else None, self.cluster, self.server)
        # Only an answer tells the server's time.
        if guards.finish_by and guards.finish_by <= self.clock.now():
            raise InputError(f"finish_by is in the past: it is {format_time(self.clock.now())[:19]}Z now")

    def read(self, *, wait_for_turn: bool = False) -> Snapshot:
        """Takes the Lease and lists the cluster."""
        self.identify()
        if session := self.session:
            require(session.api, [] if self.dry else self._rights)
            session.activity = "Reading the cluster"
            self._clean_up.enter_context(session.locked(self._time_left if wait_for_turn else 0))
            self._clean_up.callback(self._sum_up, session)
            self._source = read_cluster(session.api, self._needs)
        snapshot = self._source.snapshot
        check_workloads(snapshot, "allow_downtime_for", self.options.guards.allow_downtime_for)
        steered = {node.name for node in snapshot.nodes if node.steered}
        if self.dry:
            self.steered_nodes, self.released_pods = len(steered), len(released_pods(snapshot))
        elif session:
            self._steering = Steering(session.api, steered)
            self._unsteered = self._steering.clear()
            self.steered_nodes = len(self._unsteered)
            self._clean_up.callback(self._unsteer, session)
        return snapshot

    def plan_with(self, policy: Policy, guards: Guards) -> Planner:
        """A real run leaves out the strategies that the policy marks `dryRun`."""
        snapshot, session, admission = self._source.snapshot, self.session, None
        if session:
            session.activity = "Waiting for new samples of the nodes' real use"
            self._sampler = Sampler(session.api, snapshot, policy, self.clock, session.pause, self.options.prometheus)
            self._sampler.await_samples_after(session.lease.last_move, self._time_left)
            admission, guards = session.admission(snapshot), replace(guards, own_pod=own_pod(snapshot))
        else:
            _check_usage(snapshot, policy)
        self.state.apply(Listed(snapshot, session.lease.holds, session.lease.moved) if session else Listed(snapshot))
        self._set_window(0)
        policy = policy if self.dry else policy.only(lambda strategy: not strategy.dry_run)
        planner = Planner(snapshot, policy, guards, METHODS, self.options.profiles, self.state, admission)
        self.planner = planner
        for warning in (*snapshot.warnings, *planner.scheduler.warnings):
            self.state.warn(warning)
        if faults := [f"{wish}, {wish.fault}" for wish in every_wish(snapshot) if wish.fault]:
            self.state.warn(f"Pods stay where they are, since {some(faults, '; ').rstrip('?')}.")
        planner.validator.survey()
        return planner

    def get_ready(self, planner: Planner) -> None:
        """Finds out what a listing does not show. A real run also starts its watches, and clears what one has left."""
        if not (session := self.session):
            return
        self._sampler.sample_while(planner.wants_samples, self._time_left)
        session.activity = "Planning"
        for peer in find_deschedulers(session.api, planner.snapshot, self.state.warn):
            self.state.warn(f"A descheduler is active ({peer.name}). It and this run may work against each other.")
            if planner.guards.steer and peer.acts_on_steering is not False:
                cause = "would act on our taint" if peer.acts_on_steering else "has a policy that we cannot read"
                self.state.apply(SteeringOff(f"we do not steer beside {peer.name}, which {cause}"))
                self.state.warn(f"Steering is off: {peer.name} {cause}.")
        if not self.dry:
            self._go_live(session, planner)

    def ask_ahead(self, planner: Planner) -> None:
        """Where the API server is far away, asks admission about all the likely moves at the same time.

        That takes a draft of the plan. It changes no answer, and only saves asking for them one after the other.
        """
        if (session := self.session) and session.api.quickest > _FAR_AWAY:
            moves = {move.pod.owner: move for move in draft(planner, session.interrupt).moves if move.new}.values()
            # One in each namespace goes first, so that a webhook which hangs there is asked only once.
            for group in ({move.pod.namespace: move for move in moves}.values(), moves):
                at_once(partial(planner.admission.ask_ahead, move.pod) for move in group)
            at_once(partial(move.method.rehearse, planner.admission, move.pod) for move in moves)

    def move(self, planner: Planner) -> None:
        """Makes the moves, or in a dry run simulates them."""
        session = self.session
        if self.dry or not session:
            if session and session.lease.paused:
                self.state.warn(f"A real run would evict nothing: {session.lease} has the annotation {PAUSED}.")
            simulate(planner)
            return
        session.activity = "Waiting until the next move may start"
        progress = Progress(self.plan, session)
        recorder = EventRecorder(session, planner.snapshot, self.plan, with_refusals=planner.policy.report_failures)
        self._set_window(self._executor.elapsed())
        with closing(recorder), self._notes:
            Loop(planner, self._executor, (self._notes.hear, progress.hear, recorder.hear)).run()

    def foresee_rights(self, snapshot: Snapshot) -> None:
        """Warns of what these credentials would not be allowed to do in a real run of this plan."""
        if not (session := self.session):
            return
        moves, watched = self.plan.moves, snapshot.kinds - self._needs.unwatched
        session.foresee([*rights_to_evict((move.pod.namespace for move in moves), watched), *self._rights])
        if node := next((node for move in moves for node in snapshot.nodes.among(move.placement.steered)), None):
            for warning in foresee_steering(session.api, node):
                self.state.warn(warning)

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        """Once a pod is evicted, no fault may keep the result from being returned."""
        try:
            yield
        except Halt as halt:
            self.state.stop(halt.stopped, str(halt))
        except Exception as error:
            if not (self.session and (isinstance(error, ClusterError) or (self.plan.results and not self.dry))):
                raise
            cause = str(error) if isinstance(error, EvenkeelError) else f"unexpected {error!r}"
            if self.plan.failed:
                self.state.warn(f"The run also met this error: {cause}")
            self.state.stop("error", cause)

    @property
    def _time_left(self) -> float:
        """For a wait before the first move."""
        timeout, finish_by = self.options.guards.timeout, self.options.guards.finish_by
        return min(timeout, max(int(finish_by - self.clock.now()), 0)) if finish_by else timeout

    def _set_window(self, elapsed: float) -> None:
        if finish_by := self.options.guards.finish_by:
            self.state.apply(WindowSet(elapsed + finish_by - self.clock.now()))

    def _go_live(self, session: Session, planner: Planner) -> None:
        if not gc.isenabled():
            # It was off for the reading. A real run lasts long enough to need it, but not on all that was read.
            gc.freeze()
            gc.enable()
        informer = self._clean_up.enter_context(closing(Informer(session.api, self._source, self.clock)))
        for node in self._unsteered:
            informer.expect("Node", node)
        self.observer = Observer(informer, self.clock, session.interrupt)
        self._notes = LeaseNotes(session.lease, self.state.history, self.clock)
        self._executor = LiveExecutor(
            session=session,
            snapshot=planner.snapshot,
            scheduler=planner.scheduler,
            guards=planner.guards,
            trackers=METHODS,
            grace_period=planner.policy.grace_period,
            observer=self.observer,
            steering=self._steering,
            sampler=self._sampler,
            announce=self._notes.announce,
            has_stopped=lambda: self._has_stopped(session, planner),
        )
        if released_pods(planner.snapshot):
            session.lease.check()
            self.released_pods = clear_released_pods(
                self._executor.cluster, planner.snapshot, self.observer, planner.guards.min_ready_seconds
            )

    def _has_stopped(self, session: Session, planner: Planner) -> bool:
        """For a move that is waiting, and would otherwise notice none of this."""
        if session.lease.paused and not self.plan.stopped:
            self.state.stop("paused", f"{session.lease} has the annotation {PAUSED}")
        return bool(self.plan.stopped or planner.reopened)

    def _unsteer(self, session: Session) -> None:
        """A failure here goes into the Plan, so that it hides no eviction."""
        steering = self._steering
        try:
            # The run that has taken the Lease over may be counting on the same taints.
            if steering.nodes:
                session.lease.insist_on_holding()
            steering.clear()
        except (EvenkeelError, Halt) as error:
            left = f"our steering taint may still be on {some(sorted(steering.nodes))}"
            self.state.warn(f"Until the next run, {left}.")
            self.state.stop("error", f"{left}: {error}")

    def _sum_up(self, session: Session) -> None:
        ending = "stopped" if self.plan.stopped else "finished"
        session.lease.show(f"{ending} after {count(len(self.plan.departures), 'eviction')}")


def _check_usage(snapshot: Snapshot, policy: Policy) -> None:
    """For a dump, from which nothing can be sampled."""
    for strategy in policy.strategies:
        if (needed := strategy.usage_source) and needed not in snapshot.usage:
            raise InputError(
                ABSENT.format("the snapshot") if needed == METRICS_API else "A snapshot holds no Prometheus data."
            )
