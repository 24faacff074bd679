"""OpenKruise's DaemonSet, which is of another API group than the one that kubectl knows."""

from tests.builder import owned, tolerate

from .cordons import UNSCHEDULABLE
from .stand_in import StandIn


class KruiseDaemonSet(StandIn):
    """An agent on each node in `on`. An evicted one comes back there at once, cordon or not."""

    def __init__(self, c, on, name="agent", namespace="kruise"):
        super().__init__(name, namespace, 0)
        self._agents = []
        for node in on:
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            here = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec = {"affinity": {"nodeAffinity": here}} | tolerate(**UNSCHEDULABLE)
            pod = c.pod(f"{name}-{node}", node, namespace, labels={"app": name}, spec=spec)
            self._agents.append(owned(pod, "apps.kruise.io/v1alpha1", "DaemonSet", name))

    def reconcile(self, view):
        for pod in self._agents:
            view.keep_pod(pod)
