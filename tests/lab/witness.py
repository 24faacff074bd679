"""What really happened in the cluster, whatever the code under test reports."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.builder import is_ready

from .audit import requests_since
from .mirror import Mirror
from .pods import PODS, condition, is_active, is_terminating, is_waiting, node_of, workload_of

STEER = "evenkeel/steer"


class Sighting(NamedTuple):
    namespace: str
    name: str
    uid: str
    workload: str
    node: str | None


class Landing(NamedTuple):
    workload: str
    from_node: str | None
    to_node: str
    evicted: Sighting
    replacement: Sighting


class Witness:
    """`evicted`, `deleted`, `outages`, `most_down` and `steered` are live. The rest is there after `conclude`."""

    def __init__(self, api, audit_log):
        self.evicted, self.deleted = [], []
        self.outages, self.steered = set(), set()
        self.most_down = Counter()
        self._audit_log, self._offset = audit_log, audit_log.stat().st_size
        self._unreplaced = defaultdict(list)
        self._replaces = {}
        self._latest = {}
        self._ready, self._replicas = Counter(), Counter()
        self._pods = Mirror(api, PODS, self._pod_changed)
        self._nodes = Mirror(api, "/api/v1/nodes", self._node_changed)
        for pod in filter(is_active, self._pods.initial.values()):
            self._replicas[workload_of(pod)] += 1
            self._ready[workload_of(pod)] += is_ready(pod)
        self.steered.update(_steered(self._nodes.initial.values()))
        self._pods.follow()
        self._nodes.follow()

    def conclude(self):
        self._pods.catch_up()
        self._nodes.catch_up()
        waited = {uid for uid, pod in self._pods.initial.items() if is_waiting(pod)}
        self.pending = [_sight(p) for p in self._pods.values() if is_waiting(p) and p["metadata"]["uid"] not in waited]
        pairs = [(old, self._latest[uid]) for uid, old in self._replaces.items()]
        self.landings = [Landing(old.workload, old.node, new.node, old, new) for old, new in pairs if new.node]
        self.bounced = [landing for landing in self.landings if landing.from_node == landing.to_node]
        self.steering_left = _steered(self._nodes.values())
        self.requests = requests_since(self._audit_log, self._offset)
        self.writes = [request for request in self.requests if request.is_write]

    def close(self):
        self._pods.close()
        self._nodes.close()

    def _node_changed(self, before, node):
        self.steered.update(_steered([node or before]))

    def _pod_changed(self, before, after):
        pod = after or before
        seen = self._latest[pod["metadata"]["uid"]] = _sight(pod)
        if before is None:
            self._pair(seen)
        elif not is_terminating(before) and (after is None or is_terminating(after)):
            if condition(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI":
                self.evicted.append(seen)
                if is_active(before):
                    self._unreplaced[seen.workload].append(seen)
            else:
                self.deleted.append(seen)
        self._count(seen.workload, bool(after and is_ready(after)) - bool(before and is_ready(before)))

    def _pair(self, new):
        """A namesake is the replacement for certain. Otherwise, pods are replaced in the order that they left."""
        if gone := self._unreplaced[new.workload]:
            old = next((old for old in gone if old.name == new.name), gone[0])
            gone.remove(old)
            self._replaces[new.uid] = old

    def _count(self, workload, change):
        self._ready[workload] += change
        if change < 0:
            replicas, ready = self._replicas[workload], self._ready[workload]
            self.most_down[workload] = max(self.most_down[workload], replicas - ready)
            if replicas > 1 and not ready:
                self.outages.add(workload)


def _sight(pod):
    metadata = pod["metadata"]
    return Sighting(metadata["namespace"], metadata["name"], metadata["uid"], workload_of(pod), node_of(pod))


def _steered(nodes):
    return {n["metadata"]["name"] for n in nodes if any(t["key"] == STEER for t in n["spec"].get("taints", ()))}
