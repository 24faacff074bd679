"""The options of k8s_simulate, and what they name in the cluster that they ask about."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..cluster.constraints import ZONE
from ..cluster.node import Node
from ..cluster.pod import Pod, Ref
from ..cluster.scope import Scope
from ..cluster.selectors import Selector
from ..cluster.snapshot import Snapshot
from ..cluster.workload import Controller
from ..config.fields import Fields, resembles
from ..config.scheduler_config import read_scheduler_config
from ..errors import InputError
from ..results.misspellings import check_label, check_workloads, nearest, select_nodes
from ..results.tables import read_max_rows
from ..scheduler.profile import Profiles
from ..wording import some
from .scaling import SCALABLE, is_top

_INSTANCE_TYPE = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
# Kubernetes supports no larger cluster.
_MOST_NODES, MOST_PODS = 5000, 150_000


def instance_type(node: Node) -> str | None:
    return next((node.labels[key] for key in _INSTANCE_TYPE if key in node.labels), None)


@dataclass(frozen=True, slots=True, kw_only=True)
class SimulateOptions:
    """The options of k8s_simulate, but for those that say which cluster to read and where to write the report."""

    scope: Scope
    profiles: Profiles
    max_rows: int
    remove_nodes: list[str]
    remove_selector: Selector | None
    add_nodes: dict[str, int]  # by the node that they are to be like
    scale: dict[str, int]
    tolerate: list[str | None]  # the keys of node labels. None stands for each node alone
    shrink: bool
    surge: bool
    allow_downtime: bool
    allow_downtime_for: frozenset[str]
    max_utilization: int
    delete_emptydir_data: bool
    prices: dict[str, float | None]  # by instance type
    explain: str | None

    @classmethod
    def read(cls, parameters: Mapping[str, Any]) -> Self:
        if parameters["prices"] and not parameters["shrink"]:
            raise InputError("prices has a meaning only with shrink: true.")
        if (selector := parameters["remove_selector"]) is not None and not selector.strip():
            raise InputError("remove_selector is empty, which would choose every node. Give a selector, or omit it.")
        labels = [{"node": None, "zone": ZONE}.get(word, word) for word in parameters["tolerate"] or ()]
        if "" in labels:
            raise InputError("tolerate has an empty entry. Give node, zone, or the key of a node label.")
        if not 0 < (most := parameters["max_utilization"]) <= 100:
            raise InputError(f"max_utilization must be a percentage from 1 to 100, not {most}.")
        prices = Fields(parameters["prices"], "prices")
        return cls(
            scope=Scope.from_options(parameters),
            profiles=read_scheduler_config(parameters["scheduler_config"]),
            max_rows=read_max_rows(parameters),
            remove_nodes=parameters["remove_nodes"] or [],
            remove_selector=Fields(parameters, "").selector_text("remove_selector") if selector else None,
            add_nodes=_counts(Fields(parameters["add_nodes"], "add_nodes"), _MOST_NODES),
            scale=_counts(Fields(parameters["scale"], "scale"), MOST_PODS),
            tolerate=list(dict.fromkeys(labels)),
            allow_downtime_for=frozenset(name.strip() for name in parameters["allow_downtime_for"] or ()),
            max_utilization=most,
            prices={name: prices.number(name) for name in prices.raw},
            **{
                key: parameters[key] for key in ("shrink", "surge", "allow_downtime", "delete_emptydir_data", "explain")
            },
        )


class Questions:
    """Finds what the options name. A name that is unknown is an error with the nearest spelling."""

    def __init__(self, options: SimulateOptions, snapshot: Snapshot) -> None:
        self._options = options
        self._snapshot = snapshot
        check_workloads(snapshot, "allow_downtime_for", options.allow_downtime_for)
        for label in options.tolerate:
            check_label(snapshot, "tolerate", label)

    def nodes_to_remove(self) -> list[Node]:
        nodes = [self._node("remove_nodes", name) for name in self._options.remove_nodes]
        if (selector := self._options.remove_selector) is not None:
            nodes += select_nodes(self._snapshot, "remove_selector", selector)
        return list({node.name: node for node in nodes}.values())

    def nodes_to_add(self) -> list[tuple[Node, int]]:
        return [(self._node("add_nodes", name), number) for name, number in self._options.add_nodes.items()]

    def replicas(self) -> list[tuple[Controller, int]]:
        counts, controllers = self._options.scale, self._snapshot.controllers
        tops = [ref for ref, top in controllers.items() if is_top(self._snapshot, top)] if counts else []
        found: dict[Ref, tuple[Controller, int]] = {}
        for name, replicas in counts.items():
            top = controllers[_find("scale", name, tops, "workload")]
            if top.ref.kind not in SCALABLE:
                raise InputError(f"scale: {name} is a {top.ref.kind}, which has no replica count.")
            if top.ref in found:
                raise InputError(f"scale: {top.ref.namespace}/{top.ref} is named twice.")
            found[top.ref] = (top, replicas)
        return list(found.values())

    def prices(self, nodes: Collection[Node]) -> dict[str, float]:
        """By node. One price list may serve several clusters, so it may name types that this one lacks."""
        prices, by_node = self._options.prices, {}
        for node in nodes:
            if not (kind := instance_type(node)):
                raise InputError(
                    f"prices: {node.name} has no label {_INSTANCE_TYPE[0]}; leave it out with node_selector."
                )
            if (price := prices.get(kind)) is None:
                near = resembles(kind, [name for name in prices if name != kind])
                hint = f"; the nearest in prices is {near}" if near else ""
                raise InputError(f"prices: there is none for {kind}, the type of {node.name}{hint}.")
            by_node[node.name] = price
        return by_node

    def subject(self) -> Ref | None:
        """The pod or the workload to explain."""
        if not (name := self._options.explain):
            return None
        snapshot = self._snapshot
        refs = {ref for ref, top in snapshot.controllers.items() if is_top(self._snapshot, top)}
        pods: list[Pod] = [pod for pod in snapshot.pods.values() if pod.active]
        refs |= {snapshot.workload_ref(pod) for pod in pods} | {Ref(pod.namespace, "Pod", pod.name) for pod in pods}
        return _find("explain", name, refs, "pod or workload")

    def _node(self, option: str, name: str) -> Node:
        nodes = self._snapshot.nodes
        if name not in nodes:
            raise InputError(f"{option}: there is no node {name}{nearest(name, [node.name for node in nodes])}")
        return nodes[name]


def _counts(given: Fields, most: int) -> dict[str, int]:
    counts = {name: given.integer(name, maximum=most) for name in given.raw}
    return {name: given.fail(name, "needs a number") if n is None else n for name, n in counts.items()}


def _find(option: str, name: str, known: Collection[Ref], what: str) -> Ref:
    """A name is written as name, namespace/name, Kind/name or namespace/Kind/name."""
    *qualifiers, last = name.strip().split("/")
    words = {word.lower() for word in qualifiers}
    found = [ref for ref in known if ref.name == last and words <= {ref.namespace, ref.kind.lower()}]
    if len(found) > 1:
        raise InputError(
            f"{option}: {name} is ambiguous; write one of {some(sorted(f'{r.namespace}/{r}' for r in found))}."
        )
    if not found:
        spellings = {f"{ref.namespace}/{ref.name}" if qualifiers else ref.name for ref in known}
        raise InputError(f"{option}: there is no {what} {name}{nearest(name, spellings)}")
    return found[0]
