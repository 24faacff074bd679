"""Strimzi with its Drain Cleaner, after drain-cleaner's ValidatingWebhook.java."""

from tests.builder import owned

from .stand_in import StandIn, labels_of, uid_of

ROLL = "strimzi.io/manual-rolling-update"


class Kafka(StandIn):
    """A request to evict a broker marks it, and is denied. The operator then deletes one marked broker at a time.

    In `legacy` mode the webhook allows the request, and a budget at zero refuses it. A Ready broker needs `sync`
    seconds more to be in sync. `rolled` has the UIDs of the brokers that the operator deleted.
    """

    webhook = "strimzi-drain-cleaner.strimzi.io"

    def __init__(self, c, on, name="events", namespace="kafka", local=False, legacy=False, delay=0.5, sync=1):
        super().__init__(f"{name}-kafka", namespace, delay)
        self.sync, self.rolled, self._legacy = sync, set(), legacy
        self._labels = {"strimzi.io/cluster": name, "strimzi.io/kind": "Kafka", "strimzi.io/name": self.name}
        pod_set = ("core.strimzi.io/v1beta2", "StrimziPodSet")
        self._brokers = [
            self.member(c, f"{self.name}-{index}", node, pod_set, self._labels, local) for index, node in enumerate(on)
        ]
        budget = c.budget(self.name, len(on) if legacy else len(on) - 1, namespace=namespace, selector=self._labels)
        for raw in (budget, c.service(f"{self.name}-bootstrap", namespace, self._labels)):
            owned(raw, "kafka.strimzi.io/v1beta2", "Kafka", name, controller=False)

    def review(self, view, pod, request):
        """It knows a dry run only by the query parameter, and not by the Eviction's deleteOptions."""
        meant = request["object"].get("deleteOptions", {}).get("preconditions", {}).get("uid")
        if not self._labels.items() <= labels_of(pod).items() or meant not in (None, uid_of(pod)):
            return None
        if not request["dryRun"]:
            view.mark(pod, annotations={ROLL: "true"})
        return None if self._legacy else (500, "The pod will be rolled by the Strimzi Cluster Operator")

    def reconcile(self, view):
        for pod in self._brokers:
            view.keep_pod(pod)
        in_sync = self._in_sync(view)
        for pod in view.pods(self.namespace, self._labels):
            marked = ROLL in pod["metadata"].get("annotations", {}) and uid_of(pod) not in self.rolled
            if self.has_lasted(uid_of(pod), marked) and len(in_sync - {uid_of(pod)}) == len(self._brokers) - 1:
                self.rolled.add(uid_of(pod))
                view.delete(pod)
                return

    def damage(self, view):
        return ["too few brokers are in sync to write"] if len(self._in_sync(view)) < len(self._brokers) - 1 else []

    def _in_sync(self, view):
        pods = view.pods(self.namespace, self._labels)
        return {uid_of(pod) for pod in pods if view.works(pod, self.sync)} - self.rolled
