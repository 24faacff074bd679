"""Rook, after its pkg/operator/ceph/disruption/clusterdisruption/osd.go, mon/drain.go and nodedaemon/reconcile.go."""

from collections import Counter

from tests.builder import HOSTNAME, Cluster, owned

from ..pods import node_of
from .stand_in import SCRATCH, StandIn, host_paths, labels_of

OWNER = ("ceph.rook.io/v1", "CephCluster", "rook-ceph")
OSD, MONITOR, COLLECTOR = ({"app": f"rook-ceph-{name}"} for name in ("osd", "mon", "crashcollector"))
HOST = "topology-location-host"


class Rook(StandIn):
    """An OSD for each entry of `on`, and a monitor on each node in `monitors`. Each is a pinned Deployment of one pod.

    Every host has a copy of the data, which is clean once its OSDs have worked for `heal` seconds.
    """

    def __init__(self, c, on, monitors=(), heal=1):
        super().__init__("rook", "rook-ceph", 0)
        self.heal = heal
        self._osds, self._monitors, self._draining = Counter(on), len(monitors), None
        for number, node in enumerate(on):
            labels = OSD | {"osd": str(number), HOST: node}
            self._daemon(c, f"osd-{number}", node, labels, "/var/lib/rook/rook-ceph", "/dev", "/run/udev")
        for letter, node in zip("abcde", monitors, strict=False):
            self._daemon(c, f"mon-{letter}", node, MONITOR | {"mon": letter}, f"/var/lib/rook/mon-{letter}/data")
            owned(c.service(f"rook-ceph-mon-{letter}", self.namespace, MONITOR | {"mon": letter}), *OWNER)
        if len(monitors) >= 3:
            c.budget("rook-ceph-mon-pdb", max_unavailable=1, namespace=self.namespace, selector=MONITOR)
        self._collectors = {}
        for node in dict.fromkeys([*on, *monitors]):
            labels, folder = COLLECTOR | {"node_name": node}, "/var/lib/rook/rook-ceph/crash"
            self._collectors[node] = self._daemon(c, f"crashcollector-{node}", node, labels, folder, rolling=True)
        every_osd = {"matchExpressions": [{"key": "app", "operator": "In", "values": [OSD["app"]]}]}
        self._budget = owned(c.budget("rook-ceph-osd", None, 1, self.namespace, every_osd), *OWNER)
        self._blocking = {
            node: owned(Cluster().budget(f"rook-ceph-osd-host-{node}", None, 0, self.namespace, {HOST: node}), *OWNER)
            for node in on
        }

    def reconcile(self, view):
        degraded = self._degraded(view)
        self._draining = (self._draining or degraded[0]) if degraded else None
        # As in the source, the new budgets come before the old ones go.
        if not self._draining:
            view.keep_budget(self._budget)
        for node, budget in self._blocking.items():
            view.keep_budget(budget, wanted=self._draining not in (None, node))
        if self._draining:
            view.keep_budget(self._budget, wanted=False)
        hosts = {node_of(pod) for labels in (OSD, MONITOR) for pod in view.pods(self.namespace, labels)}
        for node, deployment in self._collectors.items():
            pods = view.pods(self.namespace, labels_of(deployment))
            if node in hosts and not pods:
                view.create(deployment)
            elif pods and node not in hosts:
                self._remove(view, deployment)

    def damage(self, view):
        if len(self._degraded(view)) > 1:
            yield "the data of two hosts is missing, so writes stop"
        if self._monitors and sum(map(view.works, view.pods(self.namespace, MONITOR))) <= self._monitors // 2:
            yield "the monitors lost their quorum"

    def _degraded(self, view):
        clean = Counter(node_of(pod) for pod in view.pods(self.namespace, OSD) if view.works(pod, self.heal))
        return list(self._osds - clean)

    def _daemon(self, c, name, node, labels, *paths, rolling=False):
        spec = host_paths(*paths) | {"nodeSelector": {HOSTNAME: node}}
        spec["volumes"].append(SCRATCH)
        shape = {"namespace": self.namespace, "labels": labels, "spec": spec}
        made = c.deployment(f"rook-ceph-{name}", {node: 1}, "RollingUpdate" if rolling else "Recreate", **shape)
        for raw in (made.owner, made.replica_set):
            raw["spec"]["selector"]["matchLabels"] |= labels
        # The lab loads objects that have an owner in their order, and this one's owner must come first.
        c.add(c.remove(made.replica_set))
        return owned(made.owner, *OWNER)

    def _remove(self, view, deployment):
        """With its ReplicaSets and pods, since the lab collects no garbage."""
        query = f"?labelSelector=node_name={labels_of(deployment)['node_name']}"
        for kind in ("deployments", "replicasets"):
            view.api.delete(f"/apis/apps/v1/namespaces/{self.namespace}/{kind}{query}")
        view.api.delete(f"/api/v1/namespaces/{self.namespace}/pods{query}")
