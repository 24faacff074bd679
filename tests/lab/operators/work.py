"""What the stand-ins for pods that run once share."""

from ..pods import node_of
from .stand_in import StandIn, name_of, uid_of


class Work(StandIn):
    """A busy pod ends `delay` seconds after its node is cordoned, so a drain finds it at work however late it starts.

    `finished` has the UIDs of the pods that did their work. While it is `paused`, none ends.
    """

    def __init__(self, name, namespace, delay):
        super().__init__(name, namespace, delay)
        self.finished, self._started = set(), {}

    def busy(self, view):
        """The pods that have work to do."""
        raise NotImplementedError

    def reconcile(self, view):
        for pod in filter(view.works, self.busy(view)):
            begun = uid_of(pod) in self._since or view.is_cordoned(node_of(pod))
            if self.has_lasted(uid_of(pod), begun) and uid_of(pod) not in self.finished:
                self.finished.add(uid_of(pod))
                view.end(pod)

    def damage(self, view):
        working = {uid_of(pod): name_of(pod) for pod in self.busy(view) if view.works(pod)}
        self._started |= working
        lost = self._started.keys() - working.keys() - self.finished
        return [f"the work of {self._started[uid]} was killed" for uid in lost]
