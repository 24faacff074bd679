"""InterPodAffinity: its filters and its score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import and_, or_

from ..cluster.census import Census, DomainCounts
from ..cluster.constraints import PodTerm
from ..cluster.indexes import Stance
from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from .nodes import NodeFilters
from .profile import SchedulerProfile
from .tiers import Tiers, add, rescale, tally


class Affinity:
    """A model of the scheduler's InterPodAffinity plugin, which places a pod near other pods or away from them."""

    def __init__(self, snapshot: Snapshot, filters: NodeFilters) -> None:
        self._snapshot = snapshot
        self._filters = filters

    def near(self, pods: Iterable[Pod], key: str) -> NodeSet:
        return reduce(or_, (self._filters.around(pod.node, key) for pod in pods), 0)

    def companions(self, pod: Pod) -> list[Pod]:
        """The pods that match all of its required affinity terms."""
        first, *others = pod.spec.affinity
        return [
            p for p in self._snapshot.pods_matching(first) if all(self._snapshot.term_matches(t, p) for t in others)
        ]

    def attracted(self, pod: Pod, companions: list[Pod] | None = None) -> NodeSet:
        """The nodes that meet its required affinity, given these companions or else all that it has."""
        terms = pod.spec.affinity
        if companions is None and len(terms) == 1:
            reach = [self.selected(terms[0]).occupied]
        else:
            companions = self.companions(pod) if companions is None else companions
            reach = [self.near(companions, term.topology_key) for term in terms]
        if not any(reach) and all(self._snapshot.term_matches(term, pod) for term in terms):
            # The first of a group that keeps together may go anywhere.
            reach = [self._filters.labelled(term.topology_key) for term in terms]
        return reduce(and_, reach, self._snapshot.nodes.all)

    def selected(self, term: PodTerm) -> DomainCounts:
        """The pods that a term selects, terminating ones included, in each of its domains."""
        snapshot = self._snapshot
        if term.namespace_selector:
            # A namespace's labels can change, so these are counted afresh.
            census = Census(pod.node for pod in snapshot.pods_matching(term))
        else:
            namespaces = term.namespaces if term.namespace_selector is None else (None,)
            census = snapshot.placed.census(namespaces, term.selector, terminating=True)
        return census.by_domain(snapshot.nodes, term.topology_key)

    def aversions(self, old: Pod, new: Pod) -> Tiers:
        """How far each node goes against preferred anti-affinity, for the pod that replaces `old`.

        As for the scheduler, each nearby pod counts that it would rather avoid, or that would rather avoid it.
        """
        snapshot = self._snapshot
        own = [(p, w, term) for w, term in new.spec.preferences if w < 0 for p in snapshot.pods_matching(term)]
        aversions = (
            (-weight, self._filters.around(other.node, term.topology_key))
            for other, weight, term in (*own, *snapshot.stances_toward(new))
            if isinstance(weight, int) and weight < 0 and other.uid != old.uid and not other.terminating
        )
        return tally(snapshot.nodes.all, aversions)

    def _stances_toward(self, pod: Pod) -> Iterator[tuple[Stance, DomainCounts]]:
        """For each term that selects this pod, the pods that hold it in each of its domains."""
        snapshot = self._snapshot
        for term in snapshot.terms_toward(pod):
            for stance, census in snapshot.stances.censuses[term].items():
                yield stance, census.by_domain(snapshot.nodes, term.topology_key)

    def repelled(self, pod: Pod) -> NodeSet:
        """The nodes that its own anti-affinity rules out, or that of a pod already there."""
        result = 0
        for term in pod.spec.anti_affinity:
            result |= self.selected(term).occupied
        for stance, holders in self._stances_toward(pod):
            if stance == "forbids":
                result |= holders.occupied
        return result

    def conflicts(self, pod: Pod) -> Iterator[tuple[Pod, PodTerm]]:
        """The pods that it must keep apart from, each with the term of either pod that says so."""
        snapshot = self._snapshot
        yield from ((other, term) for term in pod.spec.anti_affinity for other in snapshot.pods_matching(term))
        yield from ((other, term) for other, stance, term in snapshot.stances_toward(pod) if stance == "forbids")

    def scores(self, pod: Pod, profile: SchedulerProfile, feasible: NodeSet) -> Tiers:
        if profile.ignore_existing_preferences and not pod.spec.preferences:
            return {}
        pulls = [(weight, self.selected(term)) for weight, term in pod.spec.preferences]
        for stance, holders in self._stances_toward(pod):
            if stance != "forbids":
                pulls.append((profile.hard_pod_affinity_weight if stance == "requires" else stance, holders))
        raw: Tiers = {0: feasible}
        for weight, pods in pulls:
            raw = add(raw, ((weight * count, nodes) for count, nodes in pods.by_count.items()))
        low, high = min(raw), max(raw)
        return rescale(raw, lambda value: int(100 * ((value - low) / (high - low)))) if high > low else {}
