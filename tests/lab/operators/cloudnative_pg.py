"""CloudNativePG, after its pkg/specs/poddisruptionbudget.go and internal/controller/replicas.go."""

from tests.builder import owned

from ..pods import node_of
from .postgres import Postgres
from .view import unbound

OWNER = ("postgresql.cnpg.io/v1", "Cluster")


class CloudNativePG(Postgres):
    """One instance on each node in `on`. The first is the primary, whose budget never allows anything."""

    role_label, primary_role = "cnpg.io/instanceRole", "primary"

    def __init__(self, c, on, name="pg", namespace="pg", local=False, delay=0.5):
        super().__init__(name, namespace, delay, {"cnpg.io/cluster": name})
        self._instances = []
        for number, node in enumerate(on, 1):
            labels = self.labels | {"cnpg.io/podRole": "instance"} | self.role(number == 1)
            pod = self.member(c, f"{name}-{number}", node, OWNER, labels, local)
            term = {"labelSelector": {"matchLabels": self.labels}, "topologyKey": "kubernetes.io/hostname"}
            apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
            pod["spec"]["affinity"] = {"podAntiAffinity": apart}
            self._instances.append(unbound(pod))
            self._instances[-1]["metadata"]["labels"] |= self.role(len(on) == 1)
        primary, replicas = self.labels | self.role(True), self.labels | self.role(False)
        owned(c.budget(f"{name}-primary", 1, namespace=namespace, selector=primary), *OWNER, name)
        if len(on) >= 3:
            owned(c.budget(name, len(on) - 2, namespace=namespace, selector=replicas), *OWNER, name)
        for suffix, selector in {"rw": primary, "ro": replicas, "r": self.labels}.items():
            owned(c.service(f"{name}-{suffix}", namespace, selector), *OWNER, name)

    def reconcile(self, view):
        for pod in self._instances:
            view.keep_pod(pod)
        super().reconcile(view)

    def successor(self, view, primary, replicas):
        """It waits until every other instance is Ready on another node."""
        away = [pod for pod in replicas if view.works(pod) and node_of(pod) != node_of(primary)]
        return super().successor(view, primary, replicas) if len(away) == len(self._instances) - 1 else None
