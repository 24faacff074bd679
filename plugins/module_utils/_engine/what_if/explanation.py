"""What each node's filters and scores say about one pod, and what would let the pod in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..cluster.node import Node
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.quantity import PODS, counts_bytes, format_quantity
from ..cluster.snapshot import Snapshot
from ..cluster.taints import CORDON, PREFER_NO_SCHEDULE, Taint, tolerates
from ..scheduler.faults import Fault, FaultKind
from ..scheduler.model import Scheduler
from ..scheduler.tiers import Tiers
from ..wording import count, some


class FailedFilter(NamedTuple):
    """A filter that a node fails."""

    what: str
    cure: str
    effort: float  # how large a change the cure is. Taking a rule away counts as 1, and a request by the share cut.


class NodeFit(NamedTuple):
    """What the scheduler makes of one node for one pod."""

    node: Node
    faults: list[FailedFilter]
    scores: dict[str, int]  # weighted, and only for a node without faults

    @property
    def cure(self) -> str:
        return ", and ".join(fault.cure for fault in self.faults)


class Explanation:
    """Holds a pod that is on no node against each node."""

    def __init__(self, snapshot: Snapshot, scheduler: Scheduler, pod: Pod) -> None:
        self._snapshot = snapshot
        self._scheduler = scheduler
        self._pod = pod

    def fits(self) -> list[NodeFit]:
        """The nodes that can take it, the best first. Then the others, by the size of the change that they need."""
        checks, scores = list(self._scheduler.checks(self._pod)), self._scores()
        fits = []
        for node in self._snapshot.nodes:
            faults = (each for fault, nodes in checks if not nodes & node.bit for each in self._failed(fault, node))
            fits.append(NodeFit(node, list(dict.fromkeys(faults)), scores.get(node.name, {})))
        return sorted(fits, key=lambda n: (sum(f.effort for f in n.faults), -sum(n.scores.values()), n.node.name))

    def _scores(self) -> dict[str, dict[str, int]]:
        scheduler, pod = self._scheduler, self._pod
        if not (feasible := scheduler.feasible(pod)):
            return {}
        ranking, weights = scheduler.rank(pod, feasible), scheduler.profile(pod).weights
        plugins = {name: tiers for name, tiers in scheduler.plugin_scores(pod, feasible).items() if tiers}
        scores = {}
        for node in self._snapshot.nodes.among(feasible):
            own = {name: weights[name] * _score_of(node, tiers) for name, tiers in plugins.items()}
            own["TaintToleration"] = _score_of(node, dict(ranking.tiers(0))) - sum(own.values())
            scores[node.name] = own | {"NodeResources": ranking.resources.of(node)}
        return scores

    def _failed(self, fault: Fault, node: Node) -> Iterator[FailedFilter]:
        spec, what = self._pod.spec, str(fault)
        match fault.kind:
            case FaultKind.RESOURCE:
                yield self._shortage(fault, node)
            case FaultKind.CORDON:
                yield _tainted(node, CORDON)
            case FaultKind.TAINT:
                hard = (taint for taint in node.taints if taint.effect != PREFER_NO_SCHEDULE)
                yield from (_tainted(node, taint) for taint in hard if not tolerates(spec.tolerations, taint))
            case FaultKind.NODE_AFFINITY:
                yield self._mismatch(what, node)
            case FaultKind.SPREAD:
                yield FailedFilter(what, f"make its spread by {fault.subject} ScheduleAnyway", 1)
            case FaultKind.POD_AFFINITY:
                yield FailedFilter(what, f"drop its required affinity to {some(map(str, spec.affinity))}", 1)
            case FaultKind.POD_ANTI_AFFINITY:
                yield FailedFilter(what, f"move {some(sorted(self._rivals(node.bit)))} away", 1)
            case FaultKind.HOST_PORT:
                yield FailedFilter(what, f"free the host port {fault.subject} on {node.name}", 1)
            case FaultKind.FEATURE:
                yield FailedFilter(what, f"give {node.name} the feature {fault.subject}", 2)
            case FaultKind.VOLUME | FaultKind.CLAIM | FaultKind.ATTACH_LIMIT:
                yield FailedFilter(what, f"give it a volume that {node.name} can attach", 3)

    def _shortage(self, fault: Fault, node: Node) -> FailedFilter:
        resource = fault.subject
        needed, offered = self._pod.spec.requests[resource], node.allocatable.get(resource, 0)
        free = max(offered - node.requested.get(resource, 0), 0)
        lack = needed + node.requested.get(resource, 0) - offered
        if resource == PODS:
            return FailedFilter(f"full with {count(offered, 'pod')}", f"move {count(lack, 'pod')} off {node.name}", 0.5)
        what = f"{fault}: it needs {format_quantity(resource, needed)}, and {_exact(resource, free)} is free"
        lower = f"lower its {resource} request to {_exact(resource, free)}"
        make_way = f"free {_exact(resource, lack, up=True)} of {resource} on {node.name}"
        if needed > offered:
            return FailedFilter(what, lower if free else f"drop its request for {resource}", lack / needed + 1)
        return FailedFilter(what, f"{make_way} or {lower}" if free else make_way, lack / needed)

    def _mismatch(self, what: str, node: Node) -> FailedFilter:
        spec = self._pod.spec
        selectors = [spec.node_selector & term.labels for term in spec.required_nodes if not term.fields]
        if spec.required_nodes and not selectors:
            return FailedFilter(what, "drop its required node affinity", 2)
        unmet = min(
            (
                [str(r) for r in selector.requirements if not r.accepts(node.labels.get(r.key))]
                for selector in selectors or [spec.node_selector]
            ),
            key=len,
        )
        if not unmet:
            return FailedFilter(what, "change the addedAffinity of its scheduler profile", 2)
        return FailedFilter(what, f"drop its demand for {','.join(unmet)}", len(unmet))

    def _rivals(self, node: NodeSet) -> set[str]:
        """The pods whose presence keeps it off the node."""
        pairs, around = self._scheduler.affinity.conflicts(self._pod), self._scheduler.filters.around
        return {str(other) for other, term in pairs if around(other.node, term.topology_key) & node}


def _tainted(node: Node, taint: Taint) -> FailedFilter:
    if taint == CORDON:
        return FailedFilter(str(Fault(FaultKind.CORDON)), f"uncordon {node.name}", 0.5)
    if taint.key.startswith("node.kubernetes.io/"):
        return FailedFilter(f"tainted {taint}", f"repair {node.name}, so that it loses the taint {taint}", 2)
    return FailedFilter(f"tainted {taint}", f"tolerate the taint {taint}", 1)


def _score_of(node: Node, tiers: Tiers) -> int:
    return next((int(score) for score, nodes in tiers.items() if nodes & node.bit), 0)


def _exact(resource: str, amount: int, *, up: bool = False) -> str:
    """Bytes are rounded to the side on which the advice still works."""
    if not counts_bytes(resource):
        return format_quantity(resource, amount)
    mebibytes = -(-amount // 2**20) if up else amount // 2**20
    return f"{mebibytes}Mi" if mebibytes % 1024 or not mebibytes else f"{mebibytes // 1024}Gi"
