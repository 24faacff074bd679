"""What really happened in the cluster, whatever the code under test reports."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from tests.builder import is_ready

from .audit import requests_since
from .availability import Availability
from .credentials import LAB_USER
from .endpoints import SLICES, ready_pods, service_of
from .mirror import Mirror
from .pods import PODS, condition, is_active, is_released, is_terminating, is_waiting, node_of, workload_of
from .replacements import Replacements

STEER = "evenkeel/steer"


class Sighting(NamedTuple):
    """A pod as the witness saw it."""

    namespace: str
    name: str
    uid: str
    workload: str
    node: str | None


class Landing(NamedTuple):
    """An evicted pod, and its replacement on a node."""

    workload: str
    from_node: str | None
    to_node: str
    evicted: Sighting
    replacement: Sighting


class Witness:
    """Watches pods, nodes and EndpointSlices. What `__init__` sets is live, and the rest is there after `conclude`.

    evicted, deleted      pods that left through the Eviction API, and in any other way
    evicted_by            evicted pods by user; the test's own `evict` and `kubectl` are `lab`
    preempted             deleted pods that the scheduler preempted
    landings, bounced     each replacement's Landing, also in a surge; those that came back to the same node
    released, restored    pods whose owner stopped controlling them, and those that it controls again
    strays                pods that are still released at the end
    retried               a surge's replacements that left before the released pod did, which are no landings
    pending               unbound pods at the end that were not waiting at the start
    outages               workloads of several pods that lost their last Ready one
    most_down             for each workload, the most pods that were down at once
    fewest_ready          for each workload, its fewest Ready pods
    downtime              for each workload that lost its last Ready pod, single replicas too, the seconds without one
    most_down_together    the most workloads that were down at the same time
    steered               nodes that ever had the steering taint; `steering_left` has those that still do
    requests, writes      from the audit log; dry runs and access reviews are not writes

    `fewest_endpoints`, `service_outages` and `service_downtime` say the same of each Service's ready endpoints, if the
    EndpointSlice controller runs. Seconds count as the watch's events arrive, so on a busy machine they are rough.
    """

    def __init__(self, api, audit_log):
        self.evicted, self.deleted, self.preempted = [], [], []
        self.released, self.restored = [], []
        self.outages, self.steered = set(), set()
        self.most_down = Counter()
        self._audit_log, self._offset = audit_log, audit_log.stat().st_size
        self._latest = {}
        self._pods = Mirror(api, PODS, self._pod_changed)
        self._nodes = Mirror(api, "/api/v1/nodes", self._node_changed)
        self._slices = Mirror(api, SLICES, self._slice_changed)
        self._mirrors = (self._pods, self._nodes, self._slices)
        self._replicas, ready, endpoints = Counter(), Counter(), Counter()
        pods = list(filter(is_active, self._pods.initial.values()))
        for pod in pods:
            self._replicas[workload_of(pod)] += not is_released(pod)
            ready[workload_of(pod)] += is_ready(pod)
        for endpoint_slice in self._slices.initial.values():
            endpoints[service_of(endpoint_slice)] += len(ready_pods(endpoint_slice))
        self._workloads, self._services = Availability(ready), Availability(endpoints)
        self._replacements = Replacements(pod["metadata"]["uid"] for pod in pods if is_released(pod))
        self.fewest_ready, self.fewest_endpoints = self._workloads.fewest, self._services.fewest
        self.retried = self._replacements.retried
        self.steered.update(_steered(self._nodes.initial.values()))
        for mirror in self._mirrors:
            mirror.follow()

    def conclude(self):
        for mirror in self._mirrors:
            mirror.catch_up()
        waited = {uid for uid, pod in self._pods.initial.items() if is_waiting(pod)}
        self.pending = [_sight(p) for p in self._pods.values() if is_waiting(p) and p["metadata"]["uid"] not in waited]
        self.strays = [_sight(pod) for pod in self._pods.values() if is_active(pod) and is_released(pod)]
        pairs = [(old, _sight(self._latest[uid])) for old, uid in self._replacements.pairs()]
        self.landings = [Landing(old.workload, old.node, new.node, old, new) for old, new in pairs if new.node]
        self.bounced = [landing for landing in self.landings if landing.from_node == landing.to_node]
        self.downtime, self.service_downtime = self._workloads.downtime, self._services.downtime
        self.service_outages = set(self.service_downtime)
        self.most_down_together = self._workloads.most_down_together
        self.steering_left = _steered(self._nodes.values())
        requests = requests_since(self._audit_log, self._offset)
        self.requests = [request for request in requests if request.user != LAB_USER]
        self.writes = [request for request in self.requests if request.is_write]
        self.evicted_by = self._evictors(requests)

    def close(self):
        for mirror in self._mirrors:
            mirror.close()

    def _node_changed(self, before, node):
        self.steered.update(_steered([node or before]))

    def _slice_changed(self, before, after):
        change = len(ready_pods(after or {})) - len(ready_pods(before or {}))
        self._services.change(service_of(after or before), change)

    def _pod_changed(self, before, after):
        pod = after or before
        self._latest[pod["metadata"]["uid"]] = pod
        seen = _sight(pod)
        if before is None:
            self._replacements.created(seen)
        elif not is_terminating(before) and (after is None or is_terminating(after)):
            self._left(seen, condition(pod, "DisruptionTarget").get("reason"), is_active(before))
        elif is_active(pod) and is_released(pod) and not is_released(before):
            self.released.append(seen)
            self._replacements.released(seen)
        elif is_active(pod) and is_released(before) and not is_released(pod):
            self.restored.append(seen)
            self._replacements.restored(seen)
        self._count(seen.workload, bool(after and is_ready(after)) - bool(before and is_ready(before)))

    def _left(self, seen, reason, was_active):
        evicted = reason == "EvictionByEvictionAPI"
        (self.evicted if evicted else self.deleted).append(seen)
        if reason == "PreemptionByScheduler":
            self.preempted.append(seen)
        if was_active:
            self._replacements.left(seen, evicted)

    def _count(self, workload, change):
        self._workloads.change(workload, change)
        if change < 0:
            replicas, ready = self._replicas[workload], self._workloads.counts[workload]
            self.most_down[workload] = max(self.most_down[workload], replicas - ready)
            if replicas > 1 and not ready:
                self.outages.add(workload)

    def _evictors(self, requests):
        """A pod's evictor is the first who was granted an eviction of that name during the pod's life."""
        granted, by_user = defaultdict(list), defaultdict(list)
        for request in requests:
            if request.resource == "pods/eviction" and request.is_write and request.status in (None, 200, 201):
                granted[request.namespace, request.name].append(request)
        for pod in list(self.evicted):
            born = datetime.fromisoformat(self._latest[pod.uid]["metadata"]["creationTimestamp"])
            since = [each for each in granted[pod.namespace, pod.name] if datetime.fromisoformat(each.received) >= born]
            granted[pod.namespace, pod.name] = since[1:]
            by_user[since[0].user if since else None].append(pod)
        return by_user


def _sight(pod):
    metadata = pod["metadata"]
    return Sighting(metadata["namespace"], metadata["name"], metadata["uid"], workload_of(pod), node_of(pod))


def _steered(nodes):
    return {n["metadata"]["name"] for n in nodes if any(t["key"] == STEER for t in n["spec"].get("taints", ()))}
