"""Zalando's postgres-operator with Patroni, after its pkg/cluster/k8sres.go, pkg/cluster/pod.go and node.go."""

from collections import Counter

from ..pods import node_of
from .postgres import Postgres
from .stand_in import SCRATCH


class Zalando(Postgres):
    """An OnDelete StatefulSet, whose first pod is the master. As by default, no object names the operator as owner."""

    role_label, primary_role = "spilo-role", "master"

    def __init__(self, c, on, name="acid", namespace="acid", local=False, delay=0.5):
        super().__init__(name, namespace, delay, {"application": "spilo", "cluster-name": name})
        shape = {"namespace": namespace, "labels": self.labels, "spec": {"volumes": [SCRATCH]}}
        made = c.statefulset(name, Counter(on), claim="pgdata", local=local, **shape)
        made.owner["spec"]["updateStrategy"] = {"type": "OnDelete"}
        for pod in made.pods:
            pod["metadata"]["labels"] |= self.role(pod is made.pods[0])
        critical = self.labels | {"critical-operation": "true"}
        c.budget(f"postgres-{name}-pdb", 1, namespace=namespace, selector=self.labels | self.role(True))
        c.budget(f"postgres-{name}-critical-op-pdb", max_unavailable=0, namespace=namespace, selector=critical)
        c.service(name, namespace, self.labels | self.role(True))
        c.service(f"{name}-repl", namespace, self.labels | self.role(False))
        self._alone = len(on) == 1

    def successor(self, view, primary, replicas):
        """A candidate on a cordoned node is deleted first, so that it comes back elsewhere. So is a lone master."""
        if found := super().successor(view, primary, replicas):
            return found
        if self._alone:
            view.delete(primary)
        elif replicas and all(view.works(pod) and view.is_cordoned(node_of(pod)) for pod in replicas):
            view.delete(replicas[0])
        return None
