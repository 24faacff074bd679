"""What the stand-ins for the two Postgres operators share: one primary, which a label names."""

import time

from ..pods import is_active, node_of
from .stand_in import StandIn, labels_of, name_of, uid_of


class Postgres(StandIn):
    """A real switchover pauses writes for a moment, whoever drains. This one names the new primary first."""

    role_label, primary_role = None, None

    def __init__(self, name, namespace, delay, labels):
        super().__init__(name, namespace, delay)
        self.labels = labels
        self._restarting = set()

    def role(self, primary):
        return {self.role_label: self.primary_role if primary else "replica"}

    def primary(self, view):
        """The name of the pod that takes writes, if one does."""
        return next(map(name_of, filter(view.works, view.pods(self.namespace, self.labels | self.role(True)))), None)

    def damage(self, view):
        return [] if self.primary(view) else ["no primary"]

    def reconcile(self, view):
        pods = list(filter(is_active, view.pods(self.namespace, self.labels)))
        for pod in pods:
            if self.has_lasted(uid_of(pod), uid_of(pod) in self._restarting):
                self._restarting.remove(uid_of(pod))
                view.set_ready(pod, True)
            elif view.works(pod) and self.role_label not in labels_of(pod):
                view.mark(pod, labels=self.role(False))
        primaries = [pod for pod in pods if self.role(True).items() <= labels_of(pod).items()]
        replicas = [pod for pod in pods if pod not in primaries]
        working = list(filter(view.works, replicas))
        if self.has_lasted("failover", working and not self.primary(view)):
            self._promote(view, working[0], primaries)
        leaving = len(primaries) == 1 and self.primary(view) and view.is_cordoned(node_of(primaries[0]))
        if self.has_lasted("switchover", leaving) and (successor := self.successor(view, primaries[0], replicas)):
            self._promote(view, successor, primaries)
            # The old primary restarts in place, as a replica.
            view.set_ready(primaries[0], False)
            self._restarting.add(uid_of(primaries[0]))

    def successor(self, view, primary, replicas):
        """The replica that takes over from a primary on a cordoned node, or None if that has to wait."""
        return next((pod for pod in replicas if view.works(pod) and not view.is_cordoned(node_of(pod))), None)

    def _promote(self, view, pod, primaries):
        view.mark(pod, labels=self.role(True))
        for old in primaries:
            view.mark(old, labels=self.role(False))
        # The disruption controller does not look again at a budget that a pod has left, so it would stay open.
        view.mark(pod, annotations={"example.test/promoted-at": str(time.time())})
        self._since.clear()
