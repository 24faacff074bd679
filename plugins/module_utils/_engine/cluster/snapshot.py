"""Everything that we know of a cluster, indexed. A watch keeps it current, and the planner books moves in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from .budget import Budget
from .constraints import PodTerm
from .decoding import Object
from .indexes import PodIndex, SelectorIndex, Stance, StanceIndex
from .network_policy import NetworkPolicy
from .node import Node
from .nodeset import ANY, Nodes, NodeSet
from .objects import Autoscaler, LimitRange, Namespace, PriorityClass, Service
from .pod import Pod, Ref
from .quantity import Resources
from .quota import ResourceQuota
from .replacement import POD_INDEX, replacement_labels, replacement_spec
from .selectors import Labels
from .siblings import Siblings
from .spec import PodSpec
from .usage import Usage
from .version import ASSUMED_VERSION
from .volumes import AttachLimits, Claim, Volume
from .workload import KNOWN_OWNERS, Controller, Template, Workload

Key = tuple[str, str]  # namespace and name
_Undo = dict[Hashable, Callable[[], object]]  # what restores each thing that a transaction has changed


class Snapshot:
    """A cluster's objects at one moment, with the indexes that planning needs."""

    def __init__(self, now: float) -> None:
        self.now = now
        # The kinds that were listed in full. An absent object of any other kind may still exist.
        self.kinds: set[str] = set()
        self.denied: set[str] = set()  # the kinds that the cluster would not list for us
        self.warnings: list[str] = []
        self.version = ASSUMED_VERSION  # set before any pod is put, since it bears on how they are counted
        self.usage: dict[str, Usage] = {}  # by METRICS_API, or by the Prometheus query
        self.nodes = Nodes()
        self.pods: dict[str, Pod] = {}  # by uid
        self.pending: dict[str, Pod] = {}  # the active ones that have no node
        self.controllers: dict[Ref, Controller] = {}
        self.budgets: dict[Key, Budget] = {}
        self.services: dict[Key, Service] = {}
        self.network_policies: dict[Key, NetworkPolicy] = {}
        self.claims: dict[Key, Claim] = {}
        self.limit_ranges: dict[Key, LimitRange] = {}
        self.quotas: dict[Key, ResourceQuota] = {}
        self.autoscalers: dict[Key, Autoscaler] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.volumes: dict[str, Volume] = {}
        self.attach_limits: dict[str, AttachLimits] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        # These hold the pods that the scheduler sees: unfinished and on a node.
        self.placed = PodIndex()
        self.port_users: defaultdict[int, dict[str, Pod]] = defaultdict(dict)
        self.claim_users: defaultdict[Key, dict[str, Pod]] = defaultdict(dict)
        self.stances = StanceIndex()
        self._budgets: SelectorIndex[Key] = SelectorIndex()
        self._services: SelectorIndex[Key] = SelectorIndex()
        self.owned: defaultdict[Ref, Siblings] = defaultdict(partial(Siblings, self.nodes))
        self._children: defaultdict[Ref, dict[Ref, None]] = defaultdict(dict)
        # Each workload is kept until its pods, any owner or any node changes.
        self._workloads: dict[Ref, tuple[object, Workload]] = {}
        self._controller_changes = 0
        self._behind: dict[Service, tuple[int | None, list[Ref]]] = {}
        self._replacements: dict[Hashable, PodSpec] = {}
        self._undo: _Undo | None = None  # within a transaction

    @contextmanager
    def transaction(self) -> Iterator[Callable[[], None]]:
        """Every change that is made inside, to pods, nodes, other objects or real use, is taken back at the end.

        It yields a function that keeps the changes made so far. An outer transaction still takes those back.
        """
        undo: _Undo = {}
        outer, self._undo = self._undo, undo
        try:
            yield partial(_hand_over, undo, outer)
        finally:
            self._undo = None
            for restore in reversed(undo.values()):
                restore()
            self._undo = outer

    @contextmanager
    def after_terminations(self, among: NodeSet = ANY) -> Iterator[None]:
        """A transaction in which the terminating pods of these nodes are gone."""
        with self.transaction():
            for node in self.nodes.among(among):
                if any(node.leaving.values()):
                    for pod in [pod for pod in node.pods.values() if pod.terminating]:
                        self.drop(pod)
            yield

    def _note_change(self, item: Object) -> None:
        if self._undo is None:
            return
        name = item.uid if isinstance(item, Pod) else self.key_of(item)
        key: tuple[type, Hashable] = (type(item), name)
        if key in self._undo:
            return
        earlier: Object | None
        if isinstance(item, Pod):
            earlier = self.pods.get(item.uid)
        elif isinstance(item, Node):
            earlier = replace(self.nodes[item.name]) if item.name in self.nodes else None
        else:
            earlier = self._place_of(item)[0].get(name)
        self._undo[key] = partial(self.put, earlier) if earlier else partial(self.drop, item)

    def shift_use(self, old: Pod, node: str | None, sign: int, new: Pod | None = None) -> None:
        """Metrics lag, so a pod's load is booked on the node that it leaves and on the one where it lands."""
        for usage in self.usage.values():
            if node and (sample := usage.pods.get((old.namespace, old.name))):
                usage.shift(node, sample.use, sign)
                self.nodes.touch(node)
                if node == old.node and not new:
                    (usage.departed.add if sign < 0 else usage.departed.discard)(old.uid)
                if new:
                    usage.pods[new.namespace, new.name] = sample
        if self._undo is not None and self.usage:
            self._undo[object()] = partial(self.shift_use, old, node, -sign, new)

    def put(self, item: Object) -> None:
        """Add an object, or replace its earlier state."""
        self._note_change(item)
        if isinstance(item, Pod):
            if earlier := self.pods.get(item.uid):
                self._index(earlier, -1)
            self.pods[item.uid] = item
            self._index(item, 1)
        elif isinstance(item, Node):
            self.nodes.put(item)
        else:
            table, key = self._place_of(item)
            table[key] = item
            self._controller_changes += isinstance(item, Controller)
            if isinstance(item, Controller) and item.owner:
                self._children[item.owner.ref][item.ref] = None
            elif isinstance(item, Budget):
                self._budgets.add(item.namespace, item.selector, key)
            elif isinstance(item, Service) and item.selector:
                self._services.add(item.namespace, item.selector, key)

    def drop(self, item: Object) -> None:
        self._note_change(item)
        if isinstance(item, Pod):
            if earlier := self.pods.pop(item.uid, None):
                self._index(earlier, -1)
        elif isinstance(item, Node):
            self.nodes.drop(item.name)
        else:
            table, key = self._place_of(item)
            table.pop(key, None)
            self._controller_changes += isinstance(item, Controller)

    def key_of(self, item: Object) -> Hashable:
        """What tells it from the other objects of its kind."""
        if isinstance(item, Pod | Node):
            return item.uid if isinstance(item, Pod) else item.name
        return cast("Hashable", self._place_of(item)[1])

    def _place_of(self, item: Object) -> tuple[dict[Any, Any], Any]:
        match item:
            case Controller():
                return self.controllers, item.ref
            case Budget():
                return self.budgets, (item.namespace, item.name)
            case Service():
                return self.services, (item.namespace, item.name)
            case NetworkPolicy():
                return self.network_policies, (item.namespace, item.name)
            case Claim():
                return self.claims, (item.namespace, item.name)
            case LimitRange():
                return self.limit_ranges, (item.namespace, item.name)
            case ResourceQuota():
                return self.quotas, (item.namespace, item.name)
            case Autoscaler():
                return self.autoscalers, (item.target.namespace, item.name)
            case Namespace():
                return self.namespaces, item.name
            case Volume():
                return self.volumes, item.name
            case AttachLimits():
                return self.attach_limits, item.node
        return self.priority_classes, item.name

    def _index(self, pod: Pod, sign: int) -> None:
        if pod.owner:
            self.owned[pod.owner.ref].file(pod, sign)
        if pod.finished:
            return
        if pod.node is None:
            if not pod.terminating:
                _file(self.pending, pod.uid, pod, sign)
            return
        node, spec = self.nodes[pod.node], pod.spec
        self.nodes.touched.append(node.index)
        _file(node.pods, pod.uid, pod, sign)
        _book(node.requested, spec.requests, sign)
        scored = spec.scored_by(self.version)
        _book(node.scored, scored, sign)
        if pod.terminating:
            _book(node.leaving, spec.requests, sign)
            _book(node.scored_leaving, scored, sign)
        (self.placed.add if sign > 0 else self.placed.remove)(pod)
        for port in spec.ports:
            _file(self.port_users[port.port], pod.uid, pod, sign)
        for claim in pod.claims:
            _file(self.claim_users[pod.namespace, claim], pod.uid, pod, sign)
        if spec.anti_affinity or spec.affinity or spec.preferences:
            self.stances.file(pod, sign)

    def terms_toward(self, pod: Pod) -> Iterator[PodTerm]:
        """The affinity and anti-affinity terms that match this pod, of those that placed pods have or had."""
        return (term for term in self.stances.selecting(pod) if self._covers(term, pod.namespace))

    def stances_toward(self, pod: Pod) -> Iterator[tuple[Pod, Stance, PodTerm]]:
        """Each placed pod that has an affinity or anti-affinity term that matches this one."""
        for term in self.terms_toward(pod):
            for (_, stance, _), holder in self.stances.holders[term].items():
                yield holder, stance, term

    def term_matches(self, term: PodTerm, pod: Pod) -> bool:
        return self._covers(term, pod.namespace) and term.selector.matches(pod.labels)

    def pods_matching(self, term: PodTerm) -> list[Pod]:
        if term.namespace_selector is None:
            return [pod for namespace in set(term.namespaces) for pod in self.placed.select(namespace, term.selector)]
        return [pod for pod in self.placed.select(None, term.selector) if self._covers(term, pod.namespace)]

    def _covers(self, term: PodTerm, namespace: str) -> bool:
        if namespace in term.namespaces:
            return True
        return term.namespace_selector is not None and term.namespace_selector.matches(self.namespace_labels(namespace))

    def namespace_labels(self, name: str) -> Labels:
        return self.namespaces[name].labels if name in self.namespaces else {"kubernetes.io/metadata.name": name}

    def budgets_of(self, pod: Pod) -> list[Budget]:
        found = self._budgets.matching(pod.namespace, pod.labels)
        return [budget for selector, key in found if (budget := self.budgets.get(key)) and budget.selector == selector]

    def services_of(self, pod: Pod) -> list[Service]:
        found = self._services.matching(pod.namespace, pod.labels)
        return [
            service for selector, key in found if (service := self.services.get(key)) and service.selector == selector
        ]

    def service_relying_on(self, pod: Pod) -> Service | None:
        """A Service whose only endpoint it is, because it has a role that its siblings lack, such as a primary's."""
        template = self.template_of(pod)
        if template and template.labels == pod.labels:
            return None
        for service in self.services_of(pod):
            if template and service.selector.matches(template.labels or pod.labels):
                continue
            others = [p for p in self.placed.select(service.namespace, service.selector) if p.uid != pod.uid]
            if any(other.serving for other in others):
                continue
            if _names(service, pod):
                if not self._has_only_addresses(pod):
                    return service
            # Without a template, only the siblings show which labels are a role.
            elif template or not any(other.owner == pod.owner for other in others):
                return service
        return None

    def _has_only_addresses(self, pod: Pod) -> bool:
        """Whether each of its siblings has as many Services of its own, as the brokers of Kafka have."""

        def own(member: Pod) -> int:
            return sum(_names(service, member) for service in self.services_of(member))

        siblings = self.siblings(pod.owner.ref) if pod.owner else []
        return own(pod) <= min((own(other) for other in siblings if other.active), default=0)

    def controller_of(self, pod: Pod) -> Controller | None:
        """Its direct owner, and not a later namesake."""
        if not pod.owner or not (controller := self.controllers.get(pod.owner.ref)):
            return None
        return controller if controller.uid == pod.owner.uid or not (controller.uid and pod.owner.uid) else None

    def is_orphan(self, pod: Pod) -> bool:
        """Whether nothing would create it again: it has no owner, or one that is known to be gone."""
        return not pod.owner or (pod.owner_kind in KNOWN_OWNERS & self.kinds and not self.controller_of(pod))

    def workload_ref(self, pod: Pod) -> Ref:
        if not pod.owner:
            return Ref(pod.namespace, "Pod", pod.name)
        ref = pod.owner.ref
        controller = self.controllers.get(ref)
        if controller and controller.owner:
            above = controller.owner.ref
            if ref.kind in ("ReplicaSet", "ReplicationController") or above.kind == "CronJob":
                return above
        return ref

    def workload(self, pod: Pod) -> Workload:
        ref = self.workload_ref(pod)
        if not pod.owner:
            return Workload(ref, None, [], [Siblings(self.nodes, [pod])])
        return self._gather(ref, [ref] if ref == pod.owner.ref else self._children[ref])

    def workload_named(self, ref: Ref) -> Workload | None:
        """None if neither it nor any pod of it exists."""
        workload = self._gather(ref, self._children[ref] or [ref])
        return workload if workload.top or workload.pods else None

    def workloads_behind(self, service: Service) -> list[Ref]:
        """Those whose pods the Service selects. Jobs come and go, and are no part of what it serves."""
        state, refs = self._behind.get(service, (None, []))
        if state != self._controller_changes:
            pods = {pod.owner: pod for pod in self.placed.select(service.namespace, service.selector)}.values()
            refs = list({self.workload_ref(pod) for pod in pods if pod.owner and not pod.spec.runs_once})
            self._behind[service] = (self._controller_changes, refs)
        return refs

    def _gather(self, ref: Ref, owners: Collection[Ref]) -> Workload:
        state = (self.nodes.epoch, self._controller_changes, [self.owned[owner].changes for owner in owners])
        known = self._workloads.get(ref)
        if not known or known[0] != state:
            controllers = [self.controllers[owner] for owner in owners if owner in self.controllers]
            groups = [group for owner in owners if (group := self.owned[owner]).pods]
            known = self._workloads[ref] = (state, Workload(ref, self.controllers.get(ref), controllers, groups))
        return known[1]

    def siblings(self, owner: Ref) -> list[Pod]:
        """The pods of one direct owner, in any phase."""
        return list(self.owned[owner].pods.values())

    def template_of(self, pod: Pod) -> Template | None:
        controller = self.controller_of(pod)
        return controller.template if controller else None

    def missing_priority_class(self, pod: Pod) -> str | None:
        """The one that its replacement would name, if that is known to be gone."""
        name = (self.template_of(pod) or pod).spec.priority_class
        gone = name and "PriorityClass" in self.kinds and name not in self.priority_classes
        return name if gone and not name.startswith("system-") else None

    def replacement_spec(self, pod: Pod) -> PodSpec:
        template = self.template_of(pod)
        stated = template.spec if template else pod.spec
        values = map(pod.labels.get, pod.spec.label_keys + stated.label_keys)
        key = (pod.spec, stated, *values)
        spec = self._replacements.get(key)
        if spec is None:
            spec = self._replacements[key] = replacement_spec(pod, template, replacement_labels(pod, template))
        return spec

    def replacement(self, pod: Pod) -> Pod:
        """The pod that its owner would create in its place, not yet on a node.

        Both are in the snapshot for a while, so its uid and its name must differ from the old pod's.
        """
        return Pod(
            uid=f"{pod.uid}+",
            namespace=pod.namespace,
            name=f"{pod.name}+",
            labels=replacement_labels(pod, self.template_of(pod)),
            annotations=pod.annotations,
            owner=pod.owner,
            spec=self.replacement_spec(pod),
            claims=pod.lasting_claims,
            created=self.now,
            started=self.now,
            predicted=True,
            replaces=pod,
        )

    def as_scheduled(self, pod: Pod) -> Pod:
        """A waiting pod, with its label keys merged into its selectors as the scheduler will merge them."""
        return replace(pod, spec=replacement_spec(pod, None, pod.labels)) if pod.spec.spread else pod


def _names(service: Service, pod: Pod) -> bool:
    """Whether it selects this one pod by its name or its index."""
    name = pod.original.name  # a predicted replacement stands for a namesake
    return any(name in demand.values or demand.key == POD_INDEX for demand in service.selector.requirements)


def _hand_over(undo: _Undo, outer: _Undo | None) -> None:
    if outer is not None:
        for key, restore in undo.items():
            outer.setdefault(key, restore)
    undo.clear()


def _file(table: dict[Any, Pod], key: object, pod: Pod, sign: int) -> None:
    if sign > 0:
        table[key] = pod
    else:
        table.pop(key, None)


def _book(account: Resources, amounts: Resources, sign: int) -> None:
    for name, amount in amounts.items():
        account[name] = account.get(name, 0) + sign * amount
