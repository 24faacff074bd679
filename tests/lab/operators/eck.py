"""Elastic Cloud on Kubernetes, after its pkg/controller/elasticsearch/pdb/reconcile_default.go."""

from collections import Counter

from tests.builder import owned

from .stand_in import SCRATCH, StandIn

OWNER = ("elasticsearch.k8s.elastic.co/v1", "Elasticsearch")


class Elasticsearch(StandIn):
    """Its budget allows one pod while it is green, and none otherwise. A Ready pod needs `recover` seconds more."""

    def __init__(self, c, on, name="logs", namespace="elastic", local=False, recover=1):
        super().__init__(name, namespace, 0)
        self.recover = recover
        self._size, self._labels = len(on), {"elasticsearch.k8s.elastic.co/cluster-name": name}
        shape = {"namespace": namespace, "labels": self._labels, "spec": {"volumes": [SCRATCH]}}
        made = c.statefulset(f"{name}-es-default", Counter(on), parallel=True, claim="data", local=local, **shape)
        made.owner["spec"]["updateStrategy"] = {"type": "OnDelete"}
        self._budget = c.budget(f"{name}-es-default", len(on) - 1, namespace=namespace, selector=self._labels)
        for raw in (made.owner, self._budget, c.service(f"{name}-es-http", namespace, self._labels)):
            owned(raw, *OWNER, name)

    def reconcile(self, view):
        view.keep_budget(self._budget, minAvailable=self._size if self._missing(view) else self._size - 1)

    def damage(self, view):
        return ["it is red: both copies of a shard are missing"] if self._missing(view) > 1 else []

    def _missing(self, view):
        return self._size - sum(view.works(pod, self.recover) for pod in view.pods(self.namespace, self._labels))
