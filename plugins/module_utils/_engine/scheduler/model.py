"""Where would this pod land? A model of kube-scheduler's filters and scores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial, reduce
from operator import and_

from ..cluster.features import GANG_FIELDS
from ..cluster.node import Node
from ..cluster.nodeset import Column, Nodes, NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..cluster.taints import PREFER_NO_SCHEDULE, STEER, tolerates
from .affinity import Affinity
from .faults import Fault, FaultKind
from .images import Images
from .nodes import NodeFilters
from .ports import port_doubt, port_taken
from .profile import ALWAYS_SCORED, DEFAULT_PROFILES, INFERRED_PROFILES, Profiles, SchedulerProfile
from .ranking import Ranking
from .resources import Balance, falls_with_load, resource_score
from .sampling import chance_to_see, orders
from .spread import Spreading
from .tiers import Tiers, add, rescale, tally
from .versions import (
    BACKS_RESOURCES_WITH_CLAIMS,
    SCORES_CHANGE_IN_BALANCE,
    SEES_SIDECAR_PORTS,
    SKIPS_BEST_EFFORT,
    version_warning,
)
from .volumes import Volumes

# A plan runs the filters many thousands of times, so the faults that every pod is checked for are made once.
_CORDON, _TAINT = Fault(FaultKind.CORDON), Fault(FaultKind.TAINT)
_NODE_AFFINITY, _POD_ANTI_AFFINITY = Fault(FaultKind.NODE_AFFINITY), Fault(FaultKind.POD_ANTI_AFFINITY)
_short_of = cache(partial(Fault, FaultKind.RESOURCE))


class Scheduler:
    """A model of kube-scheduler, which says which nodes of a snapshot can take a pod and how they would score."""

    def __init__(self, snapshot: Snapshot, profiles: Profiles = DEFAULT_PROFILES) -> None:
        self._snapshot = snapshot
        self._nodes = snapshot.nodes
        self._given = profiles
        self._profiles = {**INFERRED_PROFILES, **profiles}
        self.version = snapshot.version
        self.filters = NodeFilters(snapshot.nodes)
        self.spreading = Spreading(snapshot, self.filters)
        self.affinity = Affinity(snapshot, self.filters)
        self._volumes = Volumes(snapshot, self.filters)
        self._images = Images(snapshot.nodes, self.version)
        # Each column is made when it is first asked for, and follows the nodes from then on.
        self.free = cache(lambda resource: Column(snapshot.nodes, partial(_free, resource)))
        self._size = cache(lambda resource: Column(snapshot.nodes, lambda node: node.allocatable.get(resource, 0)))
        self._bound = cache(partial(_bound, snapshot.nodes))

    def has_profile(self, pod: Pod) -> bool:
        return pod.spec.scheduler in self._profiles

    def profile(self, pod: Pod) -> SchedulerProfile:
        return self._profiles.get(pod.spec.scheduler) or next(iter(self._given.values()))

    @property
    def warnings(self) -> list[str]:
        """What makes the predictions for this cluster less certain than usual."""
        warnings = list(filter(None, [version_warning(self.version)]))
        for name in INFERRED_PROFILES.keys() - self._given:
            if any(pod.spec.scheduler == name for pod in self._snapshot.pods.values()):
                warnings.append(
                    f"The configuration of {name} is not published, so we infer that it packs nodes as MostAllocated "
                    "does. To use another profile, or to end this warning, describe it in scheduler_config."
                )
        return warnings

    def doubt(self, pod: Pod) -> str | None:
        """Why we cannot say where such a pod would land."""
        spec = pod.spec
        if not self.has_profile(pod):
            return f"its scheduler is {spec.scheduler}, which scheduler_config does not describe"
        if spec.unknown_field in GANG_FIELDS:
            return f"it is scheduled together with other pods ({spec.unknown_field}), so it cannot move alone"
        if spec.unknown_field:
            return f"its spec has the field {spec.unknown_field}, and we don't know how that affects where it can run"
        if spec.resource_claims:
            return "it has resource claims, and we cannot tell which nodes could meet them"
        if self.version >= BACKS_RESOURCES_WITH_CLAIMS:
            for resource in spec.requests:
                if "/" in resource and not self.filters.offering(resource):
                    return f"no node lists {resource}, and we cannot tell whether a DeviceClass provides it"
        if spec.ports and (doubt := port_doubt(self._snapshot, spec)):
            return doubt
        if spec.gated:
            return "a new pod would wait behind a scheduling gate"
        if spec.unknown_operator:
            return f"one of its selectors or tolerations uses the operator {spec.unknown_operator}, which we don't know"
        terms = (*spec.affinity, *spec.anti_affinity)
        if terms and "Namespace" not in self._snapshot.kinds and any(term.namespace_selector for term in terms):
            return "its affinity selects namespaces by label, and we could not read the namespaces"
        if pod.claims and "CSINode" in self._snapshot.denied:
            return "we could not read the nodes' limits on attached volumes"
        return self._volumes.doubt(pod) if pod.claims or spec.opaque_volumes else None

    def checks(self, pod: Pod) -> Iterator[tuple[Fault, NodeSet]]:
        """Each filter: what is wrong with the nodes that fail it, and the nodes that pass."""
        spec, profile = pod.spec, self.profile(pod)
        yield _CORDON, self.filters.schedulable(spec)
        yield _TAINT, self.filters.tolerated(spec)
        yield _NODE_AFFINITY, self.filters.affinity(spec) & self.filters.matching(profile.added_required_nodes)
        for feature in spec.features:
            yield Fault(FaultKind.FEATURE, feature), self.filters.declaring(feature)
        if pod.claims or spec.ephemeral_volumes:
            yield from self._volumes.checks(pod)
        for port in spec.ports:
            taken = port_taken(self._snapshot, port, sidecars=self.version >= SEES_SIDECAR_PORTS)
            yield Fault(FaultKind.HOST_PORT, str(port.port)), ~taken
        for resource, amount in spec.requests.items():
            yield _short_of(resource), self.free(resource).at_least(amount)
        yield from self._spread_checks(pod)
        if spec.affinity:
            yield Fault(FaultKind.POD_AFFINITY), self.affinity.attracted(pod)
        yield _POD_ANTI_AFFINITY, ~self.affinity.repelled(pod)

    def _spread_checks(self, pod: Pod) -> Iterator[tuple[Fault, NodeSet]]:
        for skew in self.spreading.skews(pod, self.spreading.constraints(pod, self.profile(pod), hard=True)):
            yield Fault(FaultKind.SPREAD, skew.constraint.topology_key), self.spreading.within(pod, skew)

    def feasible(self, pod: Pod) -> NodeSet:
        nodes = self._nodes.all
        for _, passing in self.checks(pod):
            nodes &= passing
            if not nodes:
                break
        return nodes

    def feasible_after_terminations(self, pod: Pod, among: NodeSet) -> NodeSet:
        """Those of these nodes that can take it once their terminating pods are gone."""
        among = reachable = among & self.within_reach(pod)
        # Spread does not count terminating pods. It can bar whole zones, and trying each of their nodes is slow.
        for _, passing in self._spread_checks(pod) if among else ():
            among &= passing
        if not among:
            return 0
        # Anti-affinity does count them, and one on a barred node can repel it from the rest of that zone.
        repelled = reachable & self.affinity.repelled(pod)
        with self._snapshot.after_terminations(among | repelled if among & repelled else among):
            return among & self.feasible(pod)

    def within_reach(self, pod: Pod) -> NodeSet:
        """Where it could go if other pods made way."""
        return self.filters.schedulable(pod.spec) & self.filters.tolerated(pod.spec) & self.suited(pod)

    def suited(self, pod: Pod) -> NodeSet:
        """Where it could go if other pods made way, and if no node were cordoned or in trouble."""
        spec, filters = pod.spec, self.filters
        nodes = filters.tolerated(spec, lasting_only=True) & filters.affinity(spec) & filters.equipped(spec)
        for constraint in spec.spread:
            nodes &= filters.labelled(constraint.topology_key) if constraint.hard else nodes
        if spec.affinity:
            nodes &= self.affinity.attracted(pod)
        return nodes & self._volumes.reach(pod)

    def faults(self, pod: Pod, among: NodeSet) -> Iterator[tuple[Fault, NodeSet]]:
        """Why these nodes fail, each counted for the first filter that it fails."""
        among &= self._nodes.all
        for fault, passing in self.checks(pod):
            if failing := among & ~passing:
                yield fault, failing
            among &= passing

    def explain(self, pod: Pod, among: NodeSet) -> str:
        """Its faults in words, such as "a cordoned, 3 nodes short of cpu"."""
        return ", ".join(f"{self._nodes.describe(nodes)} {fault}" for fault, nodes in self.faults(pod, among))

    def with_room(self, spec: PodSpec, among: NodeSet) -> NodeSet:
        """Those of these nodes that have enough of each resource free, whatever the other filters say."""
        for name, amount in spec.requests.items():
            if not (among := among & self.free(name).at_least(amount)):
                break
        return among

    def most_free(self, resource: str) -> int:
        """On any one node."""
        node = next(self._nodes.among(self.free(resource).highest(self._nodes.all)), None)
        return max(_free(resource, node), 0) if node else 0

    def large_enough(self, spec: PodSpec) -> NodeSet:
        """The nodes that would have room for it if they were empty."""
        return reduce(and_, (self._size(name).at_least(n) for name, n in spec.requests.items()), self._nodes.all)

    def rank(self, pod: Pod, feasible: NodeSet) -> Ranking:
        """`feasible` is not empty."""
        spec, profile = pod.spec, self.profile(pod)
        others: Tiers = {0: feasible}
        for plugin, scores in self.plugin_scores(pod, feasible).items():
            if scores:
                others = add(others, [(profile.weights[plugin] * score, nodes) for score, nodes in scores.items()])
        balance = self._balance(spec, profile)
        return Ranking(
            nodes=self._nodes,
            feasible=feasible,
            others=others,
            soft_taints=tally(
                feasible, self.filters.remember(("soft", spec.tolerations), partial(self._soft_taints, spec))
            ),
            taint_weight=profile.weights["TaintToleration"],
            steerable=not tolerates(spec.tolerations, STEER),
            resources=resource_score(profile, spec.requests, spec.arriving, balance),
            bound=self._bound(profile, balance, bool(spec.pod_requests)) if len(self._nodes) > ALWAYS_SCORED else None,
        )

    def plugin_scores(self, pod: Pod, feasible: NodeSet) -> dict[str, Tiers]:
        """The unweighted scores, but for those of taints and resources."""
        profile = self.profile(pod)
        return {
            "NodeAffinity": self._preference_scores(pod.spec, profile, feasible),
            "PodTopologySpread": self.spreading.scores(pod, profile, feasible),
            "InterPodAffinity": self.affinity.scores(pod, profile, feasible),
            "ImageLocality": self._images.scores(pod.spec, feasible),
        }

    def samples(self, pod: Pod, feasible: NodeSet) -> bool:
        """Whether the scheduler would score only some of these nodes."""
        return feasible.bit_count() > self.profile(pod).sample_size(len(self._nodes))

    def chance_to_see(self, pod: Pod, wanted: NodeSet, feasible: NodeSet) -> float:
        sample = self.profile(pod).sample_size(len(self._nodes))
        possible = self.filters.remember("orders", partial(orders, self._nodes))
        return min(chance_to_see(wanted, feasible, parts, sample) for parts in possible)

    def _balance(self, spec: PodSpec, profile: SchedulerProfile) -> Balance:
        if self.version >= SKIPS_BEST_EFFORT and not any(name in spec.requests for name in profile.balanced_resources):
            return Balance.SKIPPED
        return Balance.CHANGE if self.version >= SCORES_CHANGE_IN_BALANCE else Balance.RESULT

    def _soft_taints(self, spec: PodSpec) -> list[tuple[float, NodeSet]]:
        soft = (taint for taint in self._nodes.taints if taint.effect == PREFER_NO_SCHEDULE)
        return [(1, self._nodes.taints[taint]) for taint in soft if not tolerates(spec.tolerations, taint)]

    def _preference_scores(self, spec: PodSpec, profile: SchedulerProfile, feasible: NodeSet) -> Tiers:
        terms = spec.preferred_nodes + profile.added_preferred_nodes
        if not terms:
            return {}
        raw = tally(feasible, ((weight, self.filters.matching((term,))) for weight, term in terms))
        most = max(raw)
        return rescale(raw, lambda weight: 100 * weight // most) if most else {}


def _free(resource: str, node: Node) -> int:
    return node.allocatable.get(resource, 0) - node.requested.get(resource, 0)


def _bound(nodes: Nodes, profile: SchedulerProfile, balance: Balance, understated: bool) -> Column | None:
    ceiling = partial(resource_score(profile, {}, {}, balance).ceiling, understated=understated)
    return Column(nodes, ceiling) if falls_with_load(profile) else None
