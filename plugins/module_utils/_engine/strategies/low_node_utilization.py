"""LowNodeUtilization: relieve nodes that are over their target, by requests or by real use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from ..cluster.node import Node
from ..cluster.nodeset import Nodes
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY
from ..cluster.scope import Scope
from ..cluster.taints import PREFER_NO_SCHEDULE, Taint, is_passing, tolerates
from ..cluster.usage import METRICS_API
from ..config.fields import Fields
from .base import Binds, Veto
from .meters import Meter, UseMeter
from .relief import Relief
from .utilization import DEFAULT_THRESHOLDS, Survey, Thresholds, pools, read_thresholds

# The one resource of a Prometheus query. It is kept as a share of the node's cpu, so that it can move with a pod.
METRIC_RESOURCE = "MetricResource"
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


@dataclass(kw_only=True)
class LowNodeUtilization(Relief):
    """Moves pods from nodes that are over their target to nodes that are under-used."""

    name = "LowNodeUtilization"

    thresholds: Thresholds = DEFAULT_THRESHOLDS
    source: str | None = None  # METRICS_API or a Prometheus query; None for requests
    _by_use: Survey | None = field(default=None, init=False)

    @classmethod
    def read(cls, args: Fields) -> Self:
        source, deviation = _source(args.section("metricsUtilization")), args.flag("useDeviationThresholds")
        thresholds = read_thresholds(
            args, "thresholds", "targetThresholds", deviation=deviation, also=(METRIC_RESOURCE,)
        )
        node_limit = args.section("evictionLimits").integer("node")
        if source not in (None, METRICS_API):
            if set(thresholds.low) != {METRIC_RESOURCE}:
                args.fail("thresholds", f"with Prometheus, the only resource is {METRIC_RESOURCE}")
            low, high = thresholds.low[METRIC_RESOURCE], thresholds.high[METRIC_RESOURCE]
            thresholds = replace(thresholds, low={CPU: low}, high={CPU: high})
            # A pod's part in the query's value is only an estimate.
            node_limit = 1 if node_limit is None else node_limit
        elif METRIC_RESOURCE in thresholds.low:
            args.fail(f"thresholds.{METRIC_RESOURCE}", "needs metricsUtilization.source: Prometheus")
        return cls(
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            thresholds=thresholds,
            source=source,
            number_of_nodes=args.integer("numberOfNodes") or 0,
            node_limit=node_limit,
        )

    @property
    def usage_source(self) -> str | None:
        return self.source

    def label(self, resource: str) -> str:
        return resource if self.source in (None, METRICS_API) else METRIC_RESOURCE

    def tolerated_use(self) -> dict[str, float]:
        return {} if self.thresholds.around or self.source not in (None, METRICS_API) else self.thresholds.high

    def take_surveys(self) -> list[Survey]:
        snapshot = self.context.snapshot
        meter = UseMeter(snapshot, self.source) if self.source else Meter(snapshot.now)
        members = list(snapshot.nodes.among(self.context.nodes()))
        self._by_use = self._survey_use(members)
        return survey_pools(snapshot.nodes, members, self.thresholds, meter, self.context.pool_label)

    def _survey_use(self, members: list[Node]) -> Survey | None:
        """A policy that balances by requests still sends no pod to a node that is over its target by use."""
        snapshot = self.context.snapshot
        limits = {name: limit for name, limit in self.tolerated_use().items() if name in (CPU, MEMORY)}
        if self.source or not limits or METRICS_API not in snapshot.usage:
            return None
        return Survey(snapshot.nodes, members, Thresholds(limits, limits), UseMeter(snapshot))

    def own_vetoes(self, old: Pod, new: Pod) -> Iterator[Veto]:
        if by_use := self._by_use:
            hot = by_use.nodes & ~by_use.room_for(by_use.meter.arriving(old, new))
            yield Veto(hot, Binds.ALL, "the node would be over the target by real use")


def survey_pools(
    nodes: Nodes, members: list[Node], thresholds: Thresholds, meter: Meter, pool_label: str | None
) -> list[Survey]:
    members = [node for node in members if node.ready and not node.virtual]
    grouped = _band_pools(members, pool_label) if thresholds.is_band else pools(members, pool_label)
    return [Survey(nodes, group, thresholds, meter, pool) for pool, group in grouped.items()]


def _band_pools(members: list[Node], label: str | None) -> dict[str, list[Node]]:
    """Nodes that share their taints are a pool apart. Karpenter's nodes are left to Karpenter."""
    members = [node for node in members if not node.closed and not node.karpenter]
    grouped = pools((node for node in members if not node.refusal), label, usual=True)
    dedicated: dict[str, list[Node]] = {}
    for node in members:
        taints = sorted(taint for taint in node.taints if taint.effect != PREFER_NO_SCHEDULE)
        if taints and all(_dedicates(taint, node) for taint in taints):
            dedicated.setdefault(f"{node.pool(label)} tainted {', '.join(map(str, taints))}".strip(), []).append(node)
    return grouped | {pool: group for pool, group in dedicated.items() if len(group) > 1}


def _dedicates(taint: Taint, node: Node) -> bool:
    """Whether it keeps the node for certain workloads, and is no sign that the node is ill or being cleared."""
    return (
        not is_passing(taint)
        and taint.key not in _CONTROL_PLANE
        and all(tolerates(pod.spec.tolerations, taint) for pod in node.pods.values() if not pod.is_daemon)
    )


def _source(args: Fields) -> str | None:
    source, legacy = args.text("source", ("KubernetesMetrics", "Prometheus")), args.flag("metricsServer")
    query = args.section("prometheus").text("query")
    if source == "Prometheus":
        if legacy:
            args.fail("metricsServer", "cannot be combined with source: Prometheus")
        return query or args.fail("prometheus", "needs query")
    if query:
        args.fail("prometheus", "needs source: Prometheus")
    return METRICS_API if source or legacy else None
