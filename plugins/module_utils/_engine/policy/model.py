"""The one Policy that every dialect is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ..cluster.scope import Scope
from ..cluster.selectors import EVERYTHING, Selector
from ..strategies.base import Strategy
from ..strategies.drain import DrainRules

DEFAULT_PROTECTIONS = frozenset({"PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"})
EXTRA_PROTECTIONS = frozenset({"PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims"})
CRITICAL_PRIORITY = 2_000_000_000


class Amount(NamedTuple):
    """A count, or a percentage of a whole."""

    value: float
    percentage: bool = False

    def of(self, whole: int) -> int:
        """A percentage is rounded down, but not to nothing."""
        return max(int(whole * self.value / 100), int(self.value > 0)) if self.percentage else int(self.value)


class Rate(NamedTuple):
    """A token bucket: so many `evictions` in `seconds`, evenly spaced after the first `burst`."""

    seconds: float
    evictions: Amount | None  # for a workload, None is its limit on migrations at one time
    burst: int = 1


@dataclass(frozen=True, slots=True)
class Migration:
    """The limits of Koordinator's MigrationController. Those on moves count the ones in flight; None is no limit."""

    overall: int | None = None
    per_node: int | None = None
    per_namespace: int | None = None
    per_workload: Amount | None = None  # None leaves our own limit for a workload in force
    unavailable_per_workload: Amount | None = None  # the same
    check_replicas: bool = False  # keep workloads that have one replica, or no more than either limit
    rate: Rate | None = None
    workload_rate: Rate | None = None
    namespace_rate: Rate | None = None


@dataclass(frozen=True, slots=True)
class Evictor:
    """The settings that decide which pods a profile may evict, such as DefaultEvictor's arguments."""

    protections: frozenset[str] = DEFAULT_PROTECTIONS
    protected_storage_classes: frozenset[str] = frozenset()  # narrows PodsWithPVC
    scope: Scope = field(default_factory=Scope)  # its `nodes` are those that may take a pod
    namespace_selector: Selector = EVERYTHING
    priority_threshold: int | str | None = None  # a value, or the name of a PriorityClass
    min_replicas: int = 0
    min_age: float = 0
    honor_no_eviction: bool = False  # noEvictionPolicy: Mandatory
    known_owners_only: bool = False
    # Local storage is judged as cluster-autoscaler judges it, and a finished pod has nothing left to lose.
    only_real_losses: bool = False
    migration: Migration | None = None
    drain: DrainRules | None = None  # on their nodes, these hold in place of all the above


@dataclass(frozen=True, slots=True)
class Profile:
    """A named group of strategies, with the nodes that they work on and the pods that they may evict."""

    name: str
    strategies: tuple[Strategy, ...]
    evictor: Evictor = field(default_factory=Evictor)
    nodes: Selector = EVERYTHING


class PrometheusProvider(NamedTuple):
    """The Prometheus server that a policy reads real load from, and the Secret that holds its token."""

    url: str
    token_secret: tuple[str, str] | None = None  # namespace and name; the key is prometheusAuthToken


@dataclass(frozen=True, slots=True)
class Policy:
    """What a run should do: its profiles of strategies, and the limits that hold across all of them."""

    profiles: tuple[Profile, ...]
    nodes: Selector = EVERYTHING
    # For a whole run. None is no limit, and 0 forbids everything.
    max_total: int | None = None
    max_per_node: int | None = None
    max_per_namespace: int | None = None
    grace_period: int | None = None
    report_failures: bool = False  # record an Event when an eviction is refused
    prometheus: PrometheusProvider | None = None
    usual_pools: bool = False  # without `pool_label`, go by the pool labels of the usual platforms
    spare_cordoned: bool = False  # take no pod off a cordoned node
    not_applying: tuple[str, ...] = ()  # each key that has no bearing on a single run, and why
    warnings: tuple[str, ...] = ()  # each way in which the run may differ from what the file deploys

    @property
    def strategies(self) -> list[Strategy]:
        return [strategy for profile in self.profiles for strategy in profile.strategies]

    def only(self, wanted: Callable[[Strategy], bool]) -> Policy:
        return self.with_strategies(partial(filter, wanted))

    def with_strategies(self, change: Callable[[tuple[Strategy, ...]], Iterable[Strategy]]) -> Policy:
        """With what `change` makes of each profile's strategies."""
        profiles = (replace(profile, strategies=tuple(change(profile.strategies))) for profile in self.profiles)
        return replace(self, profiles=tuple(profiles))
