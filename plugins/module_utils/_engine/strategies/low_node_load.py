"""Koordinator's LowNodeLoad: relieve nodes that stay hot by real use."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

from ..cluster.containers import Qos
from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.scope import Scope
from ..cluster.selectors import Selector
from ..cluster.usage import METRICS_API
from ..config.fields import Fields
from .base import Rank
from .meters import PartMeter, UseMeter
from .relief import Relief
from .selection import PAUSED, read_node_fit, read_pod_selectors
from .utilization import Survey, Thresholds, pools, read_percentages, read_thresholds

# Koordinator's classes, in the order of eviction, each with the lowest priority of its band of a thousand.
_CLASSES = {"koord-free": 3000, "koord-batch": 5000, "koord-mid": 7000, "koord-prod": 9000}
_KOORDINATOR_QOS = ("BE", "LS", "LSR", "LSE", "SYSTEM")
# In place of a weight of 0, since a resource that is over its threshold still has to be relieved.
_SLIGHT = 1e-6
EVICTION_COST = "scheduling.koordinator.sh/eviction-cost"


@dataclass(frozen=True, slots=True)
class NodePool:
    """An entry of nodePools: some nodes, and the thresholds that hold for them."""

    name: str
    selector: Selector
    thresholds: Thresholds | None
    prod_thresholds: Thresholds | None
    weights: dict[str, float]
    samples: int  # how many in a row must be over the threshold


@dataclass(kw_only=True)
class LowNodeLoad(Relief):
    """Moves pods off nodes whose real use has been over a threshold for several samples."""

    name = "LowNodeLoad"

    node_pools: tuple[NodePool, ...]
    pod_selectors: tuple[Selector, ...] = ()
    max_age: int = 180
    paused: bool = False
    _pool_of: dict[Survey, NodePool] = field(default_factory=dict, init=False)

    @classmethod
    def read(cls, args: Fields) -> Self:
        top = _pool(args, "", None)
        listed = [_pool(item, item.text("name") or str(n), top) for n, item in enumerate(args.sections("nodePools"), 1)]
        # A node belongs to the first pool that selects it, so the one that may select them all comes last.
        node_pools = tuple(pool for pool in (*listed, top) if pool.thresholds or pool.prod_thresholds)
        if not node_pools:
            args.missing("lowThresholds", "nodePools")
        args.not_applying("detectorCacheTimeout", "nothing is remembered between runs")
        read_node_fit(args)
        return cls(
            scope=Scope(*args.include_exclude("evictableNamespaces")),
            node_pools=node_pools,
            pod_selectors=read_pod_selectors(args),
            number_of_nodes=args.integer("numberOfNodes") or 0,
            max_age=args.integer("nodeMetricExpirationSeconds", minimum=1) or cls.max_age,
            paused=args.flag("paused"),
            dry_run=args.flag("dryRun"),
        )

    @property
    def usage_source(self) -> str | None:
        return None if self.paused else METRICS_API

    def tolerated_use(self) -> dict[str, float]:
        absolute = [pool.thresholds.high for pool in self.node_pools if pool.thresholds and not pool.thresholds.around]
        return {name: max(high.get(name, 0) for high in absolute) for high in absolute for name in high}

    def take_surveys(self) -> list[Survey]:
        snapshot, left = self.context.snapshot, 0 if self.paused else self.context.nodes()
        self._pool_of = {}
        for pool in self.node_pools:
            whole = UseMeter(snapshot, METRICS_API, self.max_age, pool.samples)
            prod = PartMeter(snapshot, self.max_age, pool.samples, "prod", lambda pod: _class(pod) == "koord-prod")
            selected = left & snapshot.nodes.select(pool.selector)
            left &= ~selected
            for label, members in pools(snapshot.nodes.among(selected), self.context.pool_label).items():
                for thresholds, meter, part in ((pool.thresholds, whole, ""), (pool.prod_thresholds, prod, "(prod)")):
                    if thresholds:
                        name = " ".join(filter(None, (pool.name, label, part)))
                        self._pool_of[Survey(snapshot.nodes, members, thresholds, meter, name)] = pool
        return list(self._pool_of)

    def weight(self, survey: Survey, resource: str) -> float:
        return self._pool_of[survey].weights.get(resource, 1) or _SLIGHT

    def severity(self, survey: Survey, node: Node) -> float:
        """Nodes that are hot as a whole come before those that are hot by prod pods."""
        weights = {name: self.weight(survey, name) for name in survey.high}
        load = sum(weight * survey.percent(node, name) for name, weight in weights.items()) / sum(weights.values())
        return load - 1000 * isinstance(survey.meter, PartMeter)

    def room_for(self, survey: Survey, old: Pod, new: Pod) -> NodeSet:
        """Within both the overall and the prod threshold."""
        nodes = survey.nodes
        for other in self.surveys:
            nodes &= ~other.nodes | other.room_for(other.meter.arriving(old, new))
        return nodes

    def selects(self, pod: Pod) -> bool:
        return not self.pod_selectors or any(selector.matches(pod.labels) for selector in self.pod_selectors)

    def standing(self, pod: Pod) -> Rank:
        qos = pod.labels.get("koordinator.sh/qosClass", "LS")
        return (
            _CLASSES[_class(pod)],
            *self.context.standing(pod),
            _KOORDINATOR_QOS.index(qos) if qos in _KOORDINATOR_QOS else 1,
            cost(pod, "controller.kubernetes.io/pod-deletion-cost"),
            cost(pod, EVICTION_COST),
        )

    def idle(self) -> str:
        return PAUSED if self.paused else super().idle()


def cost(pod: Pod, annotation: str) -> int:
    try:
        return int(pod.annotations.get(annotation, 0))
    except ValueError:
        return 0


def _class(pod: Pod) -> str:
    if (label := pod.labels.get("koordinator.sh/priority-class")) in _CLASSES:
        return label
    for name, lowest in _CLASSES.items():
        if lowest <= pod.spec.priority < lowest + 1000:
            return name
    qos = pod.labels.get("koordinator.sh/qosClass")
    best_effort = qos == "BE" if qos in _KOORDINATOR_QOS else pod.spec.qos is Qos.BestEffort
    return "koord-batch" if best_effort else "koord-prod"


def _pool(args: Fields, name: str, top: NodePool | None) -> NodePool:
    """A listed pool inherits what it does not set, except for the use of deviations."""
    deviation = args.flag("useDeviationThresholds")
    anomaly, weights = args.section("anomalyCondition"), args.section("resourceWeights")
    anomaly.not_applying("timeout", "samples are taken within the run")
    anomaly.not_applying("consecutiveNormalities", "a node is relieved until it is within its threshold")
    pool = NodePool(
        name=name,
        selector=args.selector("nodeSelector"),
        thresholds=_thresholds(args, "lowThresholds", "highThresholds", top.thresholds if top else None, deviation),
        prod_thresholds=_thresholds(
            args, "prodLowThresholds", "prodHighThresholds", top.prod_thresholds if top else None, deviation
        ),
        weights={str(key): weights.number(str(key)) or 0 for key in weights.raw} or (top.weights if top else {}),
        samples=anomaly.integer("consecutiveAbnormalities", maximum=100) or (top.samples if top else 5),
    )
    if pool.thresholds and pool.prod_thresholds:
        for resource, limit in pool.prod_thresholds.high.items():
            if pool.thresholds.high.get(resource, 100) < limit < 100:
                args.fail(f"prodHighThresholds.{resource}", f"{limit:g} is above highThresholds.{resource}")
    return pool


def _thresholds(
    args: Fields, low_key: str, high_key: str, inherited: Thresholds | None, deviation: bool
) -> Thresholds | None:
    low = read_percentages(args, low_key) or (inherited.low if inherited else {})
    high = read_percentages(args, high_key) or (inherited.high if inherited else {})
    for name in high.keys() - low.keys():
        args.notes.append(f"{args.at(high_key)}.{name}: as in Koordinator, it does nothing without {low_key}.{name}")
    # In deviation mode, a low threshold of 0 switches the resource off.
    low = {name: limit for name, limit in low.items() if limit or not deviation}
    if not low:
        return None
    paired = Fields({low_key: low, high_key: {name: high.get(name, 100) for name in low}}, args.path)
    return read_thresholds(paired, low_key, high_key, deviation=deviation)
