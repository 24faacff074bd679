"""A misspelt name would give an empty report, which reads as a clean one."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches

from ..cluster.node import Node
from ..cluster.scope import Scope
from ..cluster.selectors import Selector, parse_selector
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from ..planning.guards import full_name
from ..policy.model import Policy


def check_scope(snapshot: Snapshot, scope: Scope) -> list[str]:
    """Refuse a scope that holds nothing. One list may serve several clusters, so a stray namespace only warns."""
    if scope.nodes:
        select_nodes(snapshot, "node_selector", scope.nodes)
    if not (named := scope.namespaces | scope.excluded):
        return []
    known = snapshot.namespaces.keys() | {pod.namespace for pod in snapshot.pods.values()}
    strays = {name: f"no namespace {name} was found{nearest(name, known)}" for name in sorted(named - known)}
    if scope.namespaces and not scope.namespaces & known:
        raise InputError(f"namespaces: {strays[min(scope.namespaces)]}")
    return [f"{'' if name in scope.namespaces else 'exclude_'}namespaces: {text}" for name, text in strays.items()]


def unmatched_selectors(snapshot: Snapshot, policy: Policy) -> list[str]:
    """Warnings, since one policy may serve several clusters."""
    selectors = {"the policy": policy.nodes} | {f"the profile {each.name}": each.nodes for each in policy.profiles}
    return [
        f"The nodeSelector of {owner} leaves it nothing to do: {_no_node_matches(snapshot, selector)}"
        for owner, selector in selectors.items()
        if selector and not snapshot.nodes.select(selector)
    ]


def check_workloads(snapshot: Snapshot, option: str, names: Collection[str]) -> None:
    """Each is a NAMESPACE, or NAMESPACE/Kind/name."""
    known = known_workloads(snapshot) if names else set()
    for name in sorted(set(names) - known):
        if name.count("/") not in (0, 2):
            raise InputError(f"{option}: {name!r} is neither a NAMESPACE nor NAMESPACE/Kind/name{nearest(name, known)}")
        raise InputError(
            f"{option}: there is no {'workload' if '/' in name else 'namespace'} {name!r}{nearest(name, known)}"
        )


def known_workloads(snapshot: Snapshot) -> set[str]:
    """With their namespaces. A ReplicaSet goes by its Deployment, and a Job by its CronJob."""
    refs = {snapshot.workload_ref(pod) for pod in snapshot.pods.values()}
    for ref, controller in snapshot.controllers.items():
        owner = controller.owner
        refs.add(owner.ref if owner and (ref.kind == "ReplicaSet" or owner.ref.kind == "CronJob") else ref)
    return {*snapshot.namespaces, *(ref.namespace for ref in refs), *map(full_name, refs)}


def check_nodes(snapshot: Snapshot, option: str, names: Collection[str]) -> frozenset[str]:
    for name in names:
        if name not in snapshot.nodes:
            raise InputError(f"{option}: there is no node {name!r}{nearest(name, [n.name for n in snapshot.nodes])}")
    return frozenset(names)


def select_node_names(snapshot: Snapshot, option: str, selector: str) -> frozenset[str]:
    try:
        parsed = parse_selector(selector)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None
    return frozenset(node.name for node in select_nodes(snapshot, option, parsed))


def select_nodes(snapshot: Snapshot, option: str, selector: Selector) -> list[Node]:
    if not (nodes := [node for node in snapshot.nodes if selector.matches(node.labels)]):
        raise InputError(f"{option}: {_no_node_matches(snapshot, selector)}")
    return nodes


def check_label(snapshot: Snapshot, option: str, label: str | None) -> None:
    if label and label not in (keys := _label_keys(snapshot)):
        raise InputError(f"{option}: no node has the label {label}{nearest(label, keys)}")


def nearest(word: str, choices: Collection[str]) -> str:
    """The end of a sentence."""
    near = get_close_matches(word[:320], choices, n=1)
    return f"; did you mean {near[0]}?" if near else "."


def _label_keys(snapshot: Snapshot) -> set[str]:
    return {key for node in snapshot.nodes for key in node.labels}


def _no_node_matches(snapshot: Snapshot, selector: Selector) -> str:
    return f"no node matches {selector}{_selector_hint(snapshot, selector)}"


def _selector_hint(snapshot: Snapshot, selector: Selector) -> str:
    for key, operator, values in selector.requirements:
        seen = {node.labels[key] for node in snapshot.nodes if key in node.labels}
        if not seen and operator not in ("NotIn", "DoesNotExist"):
            return f": none has the label {key}{nearest(key, _label_keys(snapshot))}"
        if operator == "In" and seen.isdisjoint(values):
            return nearest(values[0], seen)
    return "."
