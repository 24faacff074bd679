"""What k8s_node_utilization returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, Self

from ..cluster.node import Node
from ..cluster.pod import Pod
from ..cluster.quantity import CPU, MEMORY, PODS, Resources, percent, total
from ..cluster.scope import Scope
from ..cluster.snapshot import Snapshot
from ..config.fields import Fields
from ..results.misspellings import check_label, check_scope, nearest
from ..results.tables import Table, both_ends, read_max_rows, tabulate
from ..scheduler.model import Scheduler
from ..sources.kinds import TO_MEASURE
from ..sources.listing import open_cluster
from ..strategies.low_node_utilization import survey_pools
from ..strategies.meters import Meter, UseMeter, imbalance
from ..strategies.utilization import DEFAULT_THRESHOLDS, LoadState, Percentages, Survey, Thresholds, read_thresholds
from ..wording import some
from .load import NodeLoad, current_use, largest_fits, measure, stranded, typical_pod
from .mobility import Mobility, mobility_of
from .troubles import HEAVIEST, pod_row, troubles

Row = dict[str, Any]

_STATES: tuple[LoadState, ...] = ("over", "under", "normal")


@dataclass(frozen=True, slots=True)
class UtilizationOptions:
    """The options of k8s_node_utilization, but for those that say which cluster to read."""

    thresholds: Thresholds
    scope: Scope
    pool_label: str | None
    wants_use: bool  # states go by real use, and not by requests
    max_rows: int

    @classmethod
    def read(cls, parameters: Mapping[str, Any]) -> Self:
        keys = ("thresholds", "target_thresholds")
        given = Fields({key: parameters.get(key) for key in keys}, "")
        is_default = all(parameters.get(key) is None for key in keys)
        return cls(
            DEFAULT_THRESHOLDS if is_default else read_thresholds(given, *keys, deviation=False),
            Scope.from_options(parameters),
            parameters.get("pool_label"),
            parameters.get("source") == "metrics",
            read_max_rows(parameters),
        )


@dataclass(frozen=True, slots=True)
class _Reading:
    load: NodeLoad
    mobility: Mobility
    survey: Survey | None  # None for a node that LowNodeUtilization leaves out
    state: LoadState


def node_utilization(parameters: Mapping[str, Any]) -> Row:
    options = UtilizationOptions.read(parameters)
    thresholds, scope, pool_label = options.thresholds, options.scope, options.pool_label
    source = open_cluster(parameters, TO_MEASURE)
    snapshot = source.snapshot
    warnings = snapshot.warnings + check_scope(snapshot, scope) + _absent_resources(snapshot, thresholds)
    check_label(snapshot, "pool_label", pool_label)
    nodes = [node for node in snapshot.nodes if scope.has_node(node) and not node.virtual]
    loads = measure(snapshot, nodes)
    by_use = options.wants_use and any(load.use for load in loads)
    warnings += _usage_warnings(loads, options.wants_use)
    meter = UseMeter(snapshot) if by_use else Meter(snapshot.now)
    surveys = survey_pools(snapshot.nodes, nodes, thresholds, meter, pool_label)
    survey_of = {node.name: survey for survey in surveys for node in survey.members}
    mobility = mobility_of(snapshot, scope)
    readings = []
    for load in loads:
        survey = survey_of.get(load.node.name)
        readings.append(_Reading(load, mobility(load.node), survey, survey.state(load.node) if survey else "normal"))
    typical = typical_pod(loads)

    def groups(name_of: Callable[[Node], str]) -> Table[tuple[str, list[_Reading]]]:
        grouped: dict[str, list[_Reading]] = {}
        for reading in readings:
            grouped.setdefault(name_of(reading.load.node), []).append(reading)
        named = list(grouped.items()) if any(grouped) else []
        named.sort(key=lambda group: (-sum(reading.state == "over" for reading in group[1]), group[0]))
        return Table(named, lambda group: {"name": group[0]} | _group(group[1], meter, thresholds, typical))

    summary = _group(readings, meter, thresholds, typical) | {
        "source": "metrics" if by_use else "requests",
        "typical_pod": typical,
        "virtual_nodes": sum(node.virtual and scope.has_node(node) for node in snapshot.nodes),
    }
    by_name = {reading.load.node.name: reading for reading in sorted(readings, key=_urgency)}
    names = both_ends(list(by_name), [name for name in by_name if by_name[name].state == "under"], options.max_rows)
    tables: dict[str, Table[Any]] = {
        "nodes": Table(names, lambda name: _node(snapshot, scope, by_name[name], meter, pool_label)),
        "pools": groups(lambda node: node.pool(pool_label)),
        "zones": groups(lambda node: node.zone),
        **troubles(snapshot, scope, Scheduler(snapshot)),
    }
    system = snapshot.namespaces.get("kube-system")
    result = {"changed": False, "summary": summary, "server": source.server, "cluster": system.uid if system else None}
    return tabulate(result, tables, options.max_rows) | {"warnings": warnings}


def _absent_resources(snapshot: Snapshot, thresholds: Thresholds) -> list[str]:
    offered = {name for node in snapshot.nodes for name in node.allocatable}
    absent = [name for name in thresholds.low if offered and name not in offered]
    return [f"thresholds: no node has any {name}{nearest(name, offered)}" for name in absent]


def _usage_warnings(loads: Sequence[NodeLoad], wanted: bool) -> list[str]:
    blind = [load.node.name for load in loads if not load.use]
    if len(blind) == len(loads):
        instead = " States are by requests instead." if wanted else ""
        return [f"Use is unknown: there are no current samples from metrics.k8s.io.{instead}"]
    return [f"Use is unknown for {some(blind)}: metrics.k8s.io has no current sample."] if blind else []


def _urgency(reading: _Reading) -> tuple[int, float, str]:
    """The fullest of those that are over, then the emptiest of those that are under, then the rest."""
    node, survey = reading.load.node, reading.survey
    if survey:
        fullness = max(survey.percent(node, name) - limit for name, limit in survey.high.items())
    else:
        fullness = _share(reading.load.requests, node) - 100
    return _STATES.index(reading.state), fullness if reading.state == "under" else -fullness, node.name


def _share(amounts: Resources, node: Node) -> float:
    """Of the resource that it takes most of."""
    shares = (percent(amount, node.allocatable.get(name, 0)) for name, amount in amounts.items() if name != PODS)
    return max(shares, default=0.0)


def _figures(readings: Sequence[_Reading]) -> Row:
    loads = [reading.load for reading in readings]
    offered = total(load.allocatable for load in loads)
    asked, allowed = total(load.requests for load in loads), total(load.limits for load in loads)
    names = [name for name in offered | asked if offered.get(name) or asked.get(name)]
    allocatable = {name: offered.get(name, 0) for name in names}
    requests = {name: asked.get(name, 0) for name in names}
    limits = {name: allowed.get(name, 0) for name in names if name != PODS}
    measured = [load for load in loads if load.use]
    usage = total(load.use or {} for load in measured)
    movable = {CPU: 0, MEMORY: 0, PODS: 0} | total(reading.mobility.movable for reading in readings)
    return {
        "allocatable": allocatable,
        "requests": requests,
        "limits": limits,
        "usage": usage or None,
        "requests_percent": _percentages(requests, allocatable),
        "limits_percent": _percentages(limits, allocatable),
        "usage_percent": _percentages(usage, total(load.node.allocatable for load in measured)) or None,
        "overcommitted": [name for name in names if max(requests[name], limits.get(name, 0)) > allocatable[name]],
        "movable_percent": _percentages(movable, requests),
        "immovable": dict(sum((reading.mobility.reasons for reading in readings), Counter[str]()).most_common()),
    }


def _percentages(amounts: Resources, whole: Resources) -> Percentages:
    return {name: round(percent(amount, whole.get(name, 0)), 1) for name, amount in amounts.items()}


def _rounded(limits: Percentages) -> Percentages | None:
    return {name: round(limit, 1) for name, limit in limits.items()} or None


def _group(readings: Sequence[_Reading], meter: Meter, thresholds: Thresholds, typical: Resources) -> Row:
    loads = [reading.load for reading in readings]
    judged = [reading.load.node for reading in readings if reading.survey and not reading.load.node.refusal]
    states = Counter(reading.state for reading in readings)
    return {
        "nodes": len(readings),
        "states": {state: states[state] for state in _STATES},
        "taking_pods": sum(not load.refusal for load in loads),
        "measured_nodes": sum(bool(load.use) for load in loads),
        "imbalance": imbalance(judged, meter, thresholds.high),
        **_figures(readings),
        "free": total(load.room for load in loads),
        "stranded": stranded(loads, typical),
        "largest_pod": {
            resource: {"node": load.node.name} | {name: load.free(name) for name in (CPU, MEMORY, resource)}
            for resource, load in largest_fits(loads).items()
        },
    }


def _node(snapshot: Snapshot, scope: Scope, reading: _Reading, meter: Meter, pool_label: str | None) -> Row:
    node, refusal = reading.load.node, reading.load.refusal

    def weight(pod: Pod) -> float:
        """A pod that uses far more than it requests is heavy, whatever the states go by."""
        return max(_share(meter.pod(pod) or {}, node), _share(current_use(snapshot, pod) or {}, node))

    return {
        "name": node.name,
        "pool": node.pool(pool_label) or None,
        "zone": node.zone or None,
        "state": reading.state,
        "left_out": None if reading.survey else meter.gap(node) or node.refusal or "Karpenter manages it",
        "thresholds": _rounded(reading.survey.low) if reading.survey else None,
        "target_thresholds": _rounded(reading.survey.high) if reading.survey else None,
        "takes_pods": not refusal,
        "refusal": refusal,
        **_figures([reading]),
        "heaviest_pods": [
            pod_row(snapshot, pod) for pod in nlargest(HEAVIEST, filter(scope.has_pod, node.pods.values()), weight)
        ],
    }
