"""One run of k8s_deschedule, from its options to its Plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..cluster.decoding import KINDS
from ..cluster.snapshot import Snapshot
from ..cluster.usage import METRICS_API
from ..errors import ApiError, ClusterError, EvenkeelError, InputError
from ..planning.guards import Guards
from ..planning.plan import Halt, Plan
from ..planning.planner import Planner
from ..policy.model import Policy
from ..policy.reading import read_policy, select
from ..policy.scheduler_config import read_scheduler_config
from ..scheduler.profile import Profiles
from ..sources.api import Api
from ..sources.connection import connect
from ..sources.feed import Feed
from ..sources.listing import Source, open_dump, read_cluster
from ..sources.load import ABSENT, Load
from ..sources.peers import find_deschedulers
from ..sources.resources import RESOURCES
from .cancellation import Cancellation
from .lock import PAUSED, Lock
from .observer import Observer
from .steering import Steering
from .waves import Waves

_KINDS = KINDS - {"LimitRange", "HorizontalPodAutoscaler"}
# Without these, we could not keep a workload whole.
_NEEDED = ("Deployment", "ReplicaSet", "StatefulSet", "PodDisruptionBudget")


@dataclass(slots=True)
class Run:
    """`on_start` is shown the planner before its first move."""

    options: Mapping[str, Any]
    check_mode: bool
    on_start: Callable[[Planner], None]
    policy: Policy = field(init=False)
    guards: Guards = field(init=False)
    profiles: Profiles = field(init=False)
    server: str = ""
    cluster: str | None = None  # the uid of kube-system
    planner: Planner | None = None
    plan: Plan = field(default_factory=Plan)
    cleaned: int = 0  # nodes that an earlier run had left steered

    def __post_init__(self) -> None:
        options = self.options
        self.policy = select(read_policy(options["policy"], options["policy_file"]), options["strategies"])
        self.guards = Guards.from_options(options)
        self.profiles = read_scheduler_config(options["scheduler_config"])

    @property
    def dry(self) -> bool:
        strategies = self.policy.strategies
        return self.check_mode or (bool(strategies) and all(strategy.dry_run for strategy in strategies))

    def go(self) -> None:
        if self.options["snapshot"]:
            self._from_dump(self.options["snapshot"])
            return
        api = connect(self.options)
        self.server = api.server
        self._identify(_cluster_uid(api))
        with Cancellation() as cancellation:
            lock = Lock(api, self.options["lock_namespace"], cancellation.pause)
            try:
                (self._rehearse if self.dry else self._perform)(api, lock, cancellation)
            except Halt as halt:
                self.plan.stop(halt.stopped, str(halt))

    def _from_dump(self, path: str) -> None:
        if not self.check_mode:
            raise InputError("snapshot works only in check mode (--check), since a file has no pods to evict")
        source = open_dump(path)
        self.server, system = source.server, source.snapshot.namespaces.get("kube-system")
        self._identify(system.uid if system else None)
        for strategy in self.policy.strategies:
            if (needed := strategy.usage_source) and needed not in source.snapshot.usage:
                raise InputError(
                    ABSENT.format("the snapshot") if needed == METRICS_API else "A snapshot holds no Prometheus data."
                )
        self._start(source.snapshot, self.policy).run()

    def _identify(self, uid: str | None) -> None:
        self.cluster = uid
        planned_for = (self.options["approved_plan"] or {}).get("cluster")
        for option, expected in (("expect_cluster", self.options["expect_cluster"]), ("approved_plan", planned_for)):
            if expected and expected != uid:
                found = f"its uid is {uid}" if uid else "we cannot get namespaces/kube-system to see"
                raise InputError(
                    f"{option} asks for a kube-system with the uid {expected}, but on {self.server} {found}"
                )

    def _start(self, snapshot: Snapshot, policy: Policy) -> Planner:
        planner = self.planner = Planner(snapshot, policy, self.guards, self.profiles)
        self.plan = planner.plan
        self.plan.warnings += snapshot.warnings
        self.cleaned = sum(node.steered for node in snapshot.nodes)
        planner.admission.survey()
        self.on_start(planner)
        return planner

    def _read(self, api: Api, lock: Lock, cancellation: Cancellation, policy: Policy) -> tuple[Source, Planner, Load]:
        source = read_cluster(api, _KINDS, _NEEDED)
        load = Load(api, source.snapshot, self.policy, cancellation.pause)
        load.await_samples_after(lock.last_move)
        planner = self._start(source.snapshot, policy)

        def wants_samples() -> bool:
            sampling = [mandate.strategy for mandate in planner.mandates if mandate.strategy.usage_source]
            for strategy in sampling:
                strategy.survey()
            return any(strategy.wants_samples() for strategy in sampling)

        load.sample_while(wants_samples, self.guards.timeout)
        for peer in find_deschedulers(api, source.snapshot):
            self.plan.warn(f"A descheduler is active ({peer.name}). It and this run may work against each other.")
            if peer.acts_on_steering is not False and self.guards.steer:
                cause = "would act on our taint" if peer.acts_on_steering else "has a policy that we cannot read"
                planner.admission.lander.no_steering = f"we do not steer beside {peer.name}, which {cause}"
                self.plan.warn(f"Steering is off: {peer.name} {cause}.")
        return source, planner, load

    def _rehearse(self, api: Api, lock: Lock, cancellation: Cancellation) -> None:
        try:
            lock.read()
        except ApiError as error:
            if error.status != 403:
                raise
        _, planner, _ = self._read(api, lock, cancellation, self.policy)
        if lock.paused:
            self.plan.warn(f"A real run would evict nothing: {lock} has the annotation {PAUSED}.")
        planner.run()

    def _perform(self, api: Api, lock: Lock, cancellation: Cancellation) -> None:
        lock.acquire()
        steering, feed, waves = Steering(api, ()), None, None
        try:
            source, planner, load = self._read(api, lock, cancellation, self.policy.only(lambda s: not s.dry_run))
            feed = Feed(api, source)
            observer = Observer(api, planner, feed, load, cancellation)
            steering.nodes.update(node.name for node in source.snapshot.nodes if node.steered)
            observer.take("Node", steering.clear())
            waves = Waves(api, planner, self.policy, self.guards, observer, lock, steering)
            planner.run(waves)
            observer.unseat()
        except EvenkeelError as error:
            if not self.plan.moves:
                raise
            self.plan.stop("error", str(error))
        except Exception as error:
            if not self.plan.moves:
                raise
            self.plan.stop("error", f"unexpected {error!r}")
        finally:
            if feed:
                feed.close()
            self._clean_up(lock, steering, waves)
        if not self.plan.stopped and any(strategy.dry_run for strategy in self.policy.strategies):
            self._add_dry_moves(planner)

    def _clean_up(self, lock: Lock, steering: Steering, waves: Waves | None) -> None:
        try:
            steering.clear()
        except ClusterError as error:
            self.plan.stop("error", f"the steering taint is still on {', '.join(sorted(steering.nodes)[:10])}: {error}")
        if waves:
            waves.conclude(waited=False)
        try:
            lock.release(f"{'stopped' if self.plan.stopped else 'finished'} after {len(self.plan.evictions)} evictions")
        except ClusterError as error:
            self.plan.warn(f"Could not release {lock}, so the next run will wait for it to lapse: {error}")

    def _add_dry_moves(self, planner: Planner) -> None:
        """Strategies that the policy marks `dryRun` plan on what the others left."""
        dry = Planner(
            planner.snapshot, self.policy.only(lambda strategy: strategy.dry_run), self.guards, self.profiles
        ).run()
        self.plan.moves += dry.moves
        self.plan.unresolved += dry.unresolved
        self.plan.kept.update(dry.kept)


def _cluster_uid(api: Api) -> str | None:
    try:
        system = api.get(RESOURCES["Namespace"], "kube-system")
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    return system["metadata"].get("uid") if system else None
