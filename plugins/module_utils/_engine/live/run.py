"""One run, from taking the Lease to cleaning up. It puts the planner, an executor and the loop together."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from ..api.client import Api
from ..api.clock import Clock
from ..cluster.decoding import KINDS
from ..cluster.snapshot import Snapshot
from ..cluster.times import format_time
from ..cluster.usage import METRICS_API
from ..errors import ApiError, ClusterError, EvenkeelError, InputError
from ..planning.admission import ADMISSION_KINDS, Admission
from ..planning.guards import Guards
from ..planning.look_ahead import look_ahead, simulate
from ..planning.loop import Loop
from ..planning.plan import Halt, Plan
from ..planning.planner import Planner
from ..planning.verdicts import Reviewer
from ..policy.model import Policy
from ..scheduler.profile import Profiles
from ..sources.informer import Informer
from ..sources.listing import Source, check_cluster, cluster_uid, open_dump, read_cluster
from ..sources.sampler import ABSENT, Sampler
from ..wording import count, some
from .admission import DryRunReviewer
from .cancellation import Cancellation
from .executor import LiveExecutor
from .lease import PAUSED, Lease
from .lease_notes import LeaseNotes
from .leftovers import clear_released_pods, released_pods
from .observer import Observer
from .peers import find_deschedulers
from .pod_release import rights_to_surge
from .progress import Progress
from .recorder import EventRecorder
from .rights import foresee, foresee_lease, foresee_steering, require, rights_to_evict
from .steering import Steering

_LISTED = KINDS - {"HorizontalPodAutoscaler", "NetworkPolicy"}
# Without these, we could not keep a workload whole.
_NEEDED = ("Deployment", "ReplicaSet", "StatefulSet", "PodDisruptionBudget")


@dataclass(eq=False)
class Run:
    """A dry run or a real one. `on_start` is shown the planner before its first move."""

    options: Mapping[str, Any]
    policy: Policy
    guards: Guards
    profiles: Profiles
    check_mode: bool
    on_start: Callable[[Planner], None]
    write_progress: Callable[[str], None]
    clock: Clock
    server: str = ""
    cluster: str | None = None  # the uid of kube-system
    planner: Planner | None = None
    plan: Plan = field(default_factory=Plan)
    cleaned: int = 0  # nodes that an earlier run had left steered
    cleared: int = 0  # pods that an earlier run had left released

    @property
    def dry(self) -> bool:
        strategies = self.policy.strategies
        return self.check_mode or (bool(strategies) and all(strategy.dry_run for strategy in strategies))

    def on_dump(self, path: str) -> None:
        if not self.check_mode:
            raise InputError("snapshot works only in check mode (--check), since a file has no pods to evict")
        source = open_dump(path)
        self.server, system = source.server, source.snapshot.namespaces.get("kube-system")
        self._identify(system.uid if system else None)
        self._check_finish_by()
        for strategy in self.policy.strategies:
            if (needed := strategy.usage_source) and needed not in source.snapshot.usage:
                raise InputError(
                    ABSENT.format("the snapshot") if needed == METRICS_API else "A snapshot holds no Prometheus data."
                )
        self._play(self._start(source.snapshot, self.policy))

    def on_cluster(self, api: Api) -> None:
        self.server, self._api = api.server, api
        self.clock.follow(api.clock)
        self._cancellation = Cancellation()
        self._lease = Lease(api, self.options["lock_namespace"], self.clock, self._pause)
        self._progress = Progress(self.plan, self.clock, self._show)
        # A dry run has nothing to clean up, so a signal may end it at once.
        with nullcontext() if self.dry else self._cancellation, self._stopping():
            self._identify(cluster_uid(api, self.plan.warn))
            self._check_finish_by()  # Only an answer tells the server's time.
            self._simulate() if self.dry else self._perform()

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        """Once a pod is evicted, no fault may keep the result from being returned."""
        try:
            yield
        except Halt as halt:
            self.plan.stop(halt.stopped, str(halt))
        except Exception as error:
            if not (isinstance(error, ClusterError) or (self.plan.results and not self.dry)):
                raise
            cause = str(error) if isinstance(error, EvenkeelError) else f"unexpected {error!r}"
            if self.plan.failed:
                self.plan.warn(f"The run also met this error: {cause}")
            self.plan.stop("error", cause)

    def _show(self, line: str) -> None:
        self._lease.show(line)
        self.write_progress(line)

    def _interrupt(self) -> None:
        self._cancellation.check()
        self._progress.tick()

    def _pause(self, seconds: float) -> None:
        deadline = self.clock.monotonic() + seconds
        while (left := deadline - self.clock.monotonic()) > 0:
            self._interrupt()
            self.clock.sleep(min(left, 0.1))
        self._interrupt()

    def _identify(self, uid: str | None) -> None:
        self.cluster = uid
        planned_for = self.guards.approval.cluster if self.guards.approval else None
        for option, expected in (("expect_cluster", self.options["expect_cluster"]), ("approved_plan", planned_for)):
            check_cluster(option, expected, uid, self.server)

    def _check_finish_by(self) -> None:
        if self.guards.finish_by and self.guards.finish_by <= self.clock.now():
            raise InputError(f"finish_by is in the past: it is {format_time(self.clock.now())[:19]}Z now")

    def _start(
        self, snapshot: Snapshot, policy: Policy, reviewer: Reviewer | None = None, lease: Lease | None = None
    ) -> Planner:
        policy = self._policy_for(snapshot, policy)
        admission = Admission(snapshot, reviewer, self.plan.warn)
        stored = (lease.holds, lease.moved) if lease else ()
        planner = self.planner = Planner(snapshot, policy, self.guards, self.profiles, self.plan, admission, *stored)
        self._mind_the_window(planner, 0)
        self.plan.warnings += snapshot.warnings + planner.scheduler.warnings
        if self.dry:
            self.cleaned, self.cleared = sum(node.steered for node in snapshot.nodes), len(released_pods(snapshot))
        planner.validator.survey()
        self.on_start(planner)
        return planner

    def _mind_the_window(self, planner: Planner, elapsed: float) -> None:
        if self.guards.finish_by:
            planner.ledger.closes_at = elapsed + self.guards.finish_by - self.clock.now()

    def _read(self) -> Source:
        """A surge takes a label off a pod, so it has to know all that selects pods."""
        for_surge = ("NetworkPolicy", "Service") if self.guards.surge else ()
        unwatched = (*ADMISSION_KINDS, "NetworkPolicy")
        return read_cluster(self._api, {*_LISTED, *for_surge}, (*_NEEDED, *for_surge), unwatched)

    @property
    def _time_left(self) -> float:
        """For a wait before the first move."""
        timeout, finish_by = self.guards.timeout, self.guards.finish_by
        return min(timeout, max(int(finish_by - self.clock.now()), 0)) if finish_by else timeout

    def _survey(self, snapshot: Snapshot, policy: Policy) -> tuple[Planner, Sampler]:
        """Find out what the planner needs to know of a live cluster beyond its listing."""
        self._progress.activity = "Waiting for new samples of the nodes' real use"
        sampler = Sampler(self._api, snapshot, self.policy, self.clock, self._pause, self.options.get("prometheus"))
        sampler.await_samples_after(self._lease.last_move, self._time_left)
        planner = self._start(snapshot, policy, DryRunReviewer(self._api, snapshot, self._interrupt), self._lease)
        sampler.sample_while(planner.wants_samples, self._time_left)
        self._progress.activity = "Planning"
        for peer in find_deschedulers(self._api, snapshot, self.plan.warn):
            self.plan.warn(f"A descheduler is active ({peer.name}). It and this run may work against each other.")
            if self.guards.steer and peer.acts_on_steering is not False:
                cause = "would act on our taint" if peer.acts_on_steering else "has a policy that we cannot read"
                planner.ledger.cannot_steer = f"we do not steer beside {peer.name}, which {cause}"
                self.plan.warn(f"Steering is off: {peer.name} {cause}.")
        return planner, sampler

    def _simulate(self) -> None:
        try:
            self._lease.read()
        except ApiError as error:
            if error.status != 403:
                raise
        planner, _ = self._survey(self._read().snapshot, self.policy)
        if self._lease.paused:
            self.plan.warn(f"A real run would evict nothing: {self._lease} has the annotation {PAUSED}.")
        self._play(planner)
        if self.check_mode:
            self._foresee_rights(planner.snapshot)

    def _foresee_rights(self, snapshot: Snapshot) -> None:
        """Warn of what these credentials would not be allowed to do in a real run of this plan."""
        api, moves = self._api, self.plan.moves
        self.plan.warnings += foresee_lease(api, self.options["lock_namespace"])
        watched = snapshot.kinds.difference(ADMISSION_KINDS, ["NetworkPolicy"])
        self.plan.warnings += foresee(api, rights_to_evict((move.pod.namespace for move in moves), watched))
        if self.guards.surge:
            self.plan.warnings += foresee(api, rights_to_surge(self.guards.scope.namespaces))
        if node := next((node for move in moves for node in snapshot.nodes.among(move.placement.steered)), None):
            self.plan.warnings += foresee_steering(api, node)

    def _perform(self) -> None:
        api, lease, clock = self._api, self._lease, self.clock
        if self.guards.surge:
            require(api, rights_to_surge(self.guards.scope.namespaces))
        self._progress.activity = f"Waiting for {lease}"
        self._take_the_lease()
        with ExitStack() as clean_up, self._stopping():
            clean_up.callback(self._release)
            source = self._read()
            steering = Steering(api, {node.name for node in source.snapshot.nodes if node.steered})
            cleaned = steering.clear()
            self.cleaned = len(cleaned)
            clean_up.callback(self._unsteer, steering)
            planner, sampler = self._survey(source.snapshot, self.policy.only(lambda strategy: not strategy.dry_run))
            if not gc.isenabled():
                # It was off for the reading. A real run lasts long enough to need it, but not on all that was read.
                gc.freeze()
                gc.enable()
            informer = clean_up.enter_context(closing(Informer(api, source, clock)))
            for node in cleaned:
                informer.expect("Node", node)
            notes = LeaseNotes(lease, planner.history, clock)
            executor = LiveExecutor(
                api=api,
                snapshot=planner.snapshot,
                scheduler=planner.scheduler,
                guards=self.guards,
                grace_period=self.policy.grace_period,
                clock=clock,
                began=clock.monotonic() - sampler.sampled_for,
                observer=Observer(informer, clock, self._interrupt),
                lease=lease,
                steering=steering,
                sampler=sampler,
                warn=self.plan.warn,
                announce=notes.announce,
            )
            if released_pods(planner.snapshot):
                lease.check()
                self.cleared = clear_released_pods(
                    api,
                    planner.snapshot,
                    executor.observer,
                    executor.check,
                    executor.eviction,
                    self.plan.warn,
                    self.guards.min_ready_seconds,
                )
            self._before_the_moves(planner, executor.observer)
            self._progress.activity = "Waiting until the next move may start"
            recorder = EventRecorder(api, self.plan, clock, with_refusals=self.policy.report_failures)
            self._mind_the_window(planner, executor.elapsed())
            with notes:
                Loop(planner, executor, (notes.hear, self._progress.hear, recorder.hear)).run()
            self._after_the_moves(planner, executor.observer)
        if not self.plan.stopped and any(strategy.dry_run for strategy in self.policy.strategies):
            self._add_dry_moves(planner)

    # A drain does these five steps in its own way.

    def _take_the_lease(self) -> None:
        self._lease.acquire()

    def _policy_for(self, snapshot: Snapshot, policy: Policy) -> Policy:
        return policy

    def _play(self, planner: Planner) -> None:
        simulate(planner)

    def _before_the_moves(self, planner: Planner, observer: Observer) -> None:
        look_ahead(planner, self._interrupt)

    def _after_the_moves(self, planner: Planner, observer: Observer) -> None:
        return

    def _add_dry_moves(self, planner: Planner) -> None:
        """Strategies that the policy marks `dryRun` plan on what the others left."""
        policy = self.policy.only(lambda strategy: strategy.dry_run)
        dry = simulate(planner.fresh(policy))
        self.plan.results |= dry.results
        self.plan.unresolved += dry.unresolved
        self.plan.kept |= dry.kept

    def _unsteer(self, steering: Steering) -> None:
        """A failure here goes into the Plan, so that it hides no eviction."""
        try:
            # The run that has taken the Lease over may be counting on the same taints.
            if steering.nodes:
                self._lease.insist_on_holding()
            steering.clear()
        except (EvenkeelError, Halt) as error:
            left = f"our steering taint may still be on {some(sorted(steering.nodes))}"
            self.plan.warn(f"Until the next run, {left}.")
            self.plan.stop("error", f"{left}: {error}")

    def _release(self) -> None:
        ending = "stopped" if self.plan.stopped else "finished"
        self._lease.show(f"{ending} after {count(len(self.plan.moves), 'eviction')}")
        try:
            self._lease.release()
        except EvenkeelError as error:
            self.plan.warn(f"Could not release {self._lease}, so the next run will wait for it to lapse: {error}")
