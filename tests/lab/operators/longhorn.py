"""Longhorn with its default drain policy, after longhorn-manager's controller/instance_manager_controller.go."""

from tests.builder import owned

from ..pods import node_of
from .stand_in import StandIn, claim, host_paths, name_of, uid_of

FOLDERS = ("engine-binaries", "metadata", "unix-domain-socket", "logs")


class Longhorn(StandIn):
    """An instance manager on each node in `on`, under a budget that has no owner.

    The replicas on a node are healthy once its instance manager has worked for `rebuild` seconds.
    """

    def __init__(self, c, on, delay=0.5, rebuild=1):
        super().__init__("longhorn", "longhorn-system", delay)
        self.rebuild = rebuild
        self._cluster, self._managers, self._budgets = c, {}, {}
        self._replicas = {}  # the nodes that hold a copy, by the namespace and name of the claim
        self._served = set()
        spec = host_paths("/", *(f"/var/lib/longhorn/{folder}" for folder in FOLDERS)) | {"restartPolicy": "Never"}
        for node in on:
            name = f"instance-manager-{node}"
            labels = {"longhorn.io/component": "instance-manager", "longhorn.io/node": node}
            pod = c.pod(name, node, self.namespace, labels=labels, priority=1_000_000_000, spec=spec)
            del pod["metadata"]["labels"]["app"]
            self._managers[node] = owned(pod, "longhorn.io/v1beta2", "InstanceManager", name)
            self._budgets[node] = c.budget(name, 1, namespace=self.namespace, selector=labels)

    def volume(self, name, replicas, namespace="default"):
        """Add a claim whose data has a copy on each of these nodes. Returns the spec of a pod that uses it."""
        self._cluster.volume(name, namespace, driver="driver.longhorn.io")
        self.keep(name, replicas, namespace)
        return {"volumes": [claim(name)]}

    def keep(self, name, replicas, namespace="default"):
        """Take on a claim that exists, such as a StatefulSet's. Its pod must mount it as `data`."""
        self._replicas[namespace, name] = set(replicas)

    def reconcile(self, view):
        for node, budget in self._budgets.items():
            cordoned = view.is_cordoned(node)
            if self.has_lasted(node, cordoned and not self._users(view, node) and self._has_copies(view, node)):
                view.keep_budget(budget, wanted=False)
            elif not cordoned:
                view.keep_pod(self._managers[node], pinned=True)
                if self._runs(view, node):
                    view.keep_budget(budget)

    def damage(self, view):
        for (_, name), nodes in self._replicas.items():
            if not any(self._runs(view, node, self.rebuild) for node in nodes):
                yield f"the last copy of {name} is gone"
        served, self._served = self._served, set()
        for node in self._managers:
            for pod in filter(view.works, self._users(view, node)):
                if self._runs(view, node):
                    self._served.add(uid_of(pod))
                elif uid_of(pod) in served:
                    yield f"{name_of(pod)} lost its volume while it ran"

    def _runs(self, view, node, seconds=0):
        return view.works(view.pod(self.namespace, name_of(self._managers[node])), seconds)

    def _has_copies(self, view, node):
        """Whether each replica here has a healthy twin that a budget protects."""

        def is_safe(other):
            return self._runs(view, other, self.rebuild) and view.budget(self.namespace, name_of(self._budgets[other]))

        return all(any(map(is_safe, nodes - {node})) for nodes in self._replicas.values() if node in nodes)

    def _users(self, view, node):
        """The pods that keep one of its volumes attached to the node."""
        return [
            pod
            for namespace, name in self._replicas
            for pod in view.pods(namespace)
            if node_of(pod) == node and claim(name) in pod["spec"].get("volumes", ())
        ]
