"""The nodes at one moment of a run, as the policy sees them."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ..cluster.node import Node
from ..cluster.quantity import CPU, MEMORY, PODS
from ..cluster.scope import Scope
from ..cluster.usage import METRICS_API
from ..planning.planner import Planner
from ..strategies.low_node_utilization import survey_pools
from ..strategies.meters import Meter, UseMeter, imbalance
from ..strategies.relief import Relief
from ..strategies.utilization import DEFAULT_THRESHOLDS, Survey

Row = dict[str, Any]


class BalanceSummary:
    """Each node's load and state. States go by the policy's first strategy with targets, or else by the default."""

    def __init__(self, planner: Planner, scope: Scope, pool_label: str | None) -> None:
        snapshot = planner.snapshot
        nodes = [node for node in snapshot.nodes if scope.has_node(node) and not node.virtual]
        reliefs = [bound.strategy for bound in planner.strategies if isinstance(bound.strategy, Relief)]
        surveys = [survey for relief in reliefs for survey in relief.take_surveys()]
        if not reliefs:
            surveys = survey_pools(snapshot.nodes, nodes, DEFAULT_THRESHOLDS, Meter(snapshot.now), pool_label)
        survey_of = {node.name: survey for survey in reversed(surveys) for node in survey.members}
        use = UseMeter(snapshot) if METRICS_API in snapshot.usage else None
        self.nodes = {node.name: _node(node, survey_of.get(node.name), use) for node in nodes}
        self.bounds = {name: _bounds(survey) for name, survey in survey_of.items()}
        self.unmeasured = {node.name: survey.meter.gap(node) for survey in surveys for node in survey.unmeasured}
        states = Counter(row["state"] for row in self.nodes.values())
        first = next((survey for survey in surveys if survey.members), None)
        bases = {name: survey.meter.basis for name, survey in survey_of.items()}
        judged = [node for node in nodes if first and bases.get(node.name) == first.meter.basis]
        self.balance = {
            "imbalance": imbalance([n for n in judged if not n.refusal], first.meter, first.high) if first else 0.0,
            "over": states["over"],
            "under": states["under"],
        }


def _node(node: Node, survey: Survey | None, use: UseMeter | None) -> Row:
    resources = dict.fromkeys((CPU, MEMORY, PODS, *(survey.high if survey else ())))
    return {
        "state": survey.state(node) if survey else "normal",
        "pods": node.load(PODS),
        "requests_percent": Meter().percentages(node, resources),
        "usage_percent": use.percentages(node) if use and not use.gap(node) else None,
    }


def _bounds(survey: Survey) -> Row:
    return {
        "source": "metrics" if isinstance(survey.meter, UseMeter) else "requests",
        "thresholds": {name: round(limit, 1) for name, limit in survey.low.items()},
        "target_thresholds": {name: round(limit, 1) for name, limit in survey.high.items()},
    }
