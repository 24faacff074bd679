"""An operator that exists nowhere, and follows the usual pattern."""

from tests.builder import owned

from ..pods import node_of
from .stand_in import StandIn, name_of, uid_of

OWNER = ("queues.example.test/v1", "QueueSet")


class UnknownOperator(StandIn):
    """Its budget allows nothing. After a cordon it moves the queues off that node's members, and then allows one."""

    def __init__(self, c, on, name="queue", namespace="queues", local=False, delay=0.5):
        super().__init__(name, namespace, delay)
        self._labels = {"queues.example.test/set": name}
        self._members = [
            self.member(c, f"{name}-{index}", node, OWNER, self._labels, local) for index, node in enumerate(on)
        ]
        self._budget = owned(c.budget(name, len(on), namespace=namespace, selector=self._labels), *OWNER, name)
        owned(c.service(name, namespace, self._labels), *OWNER, name)
        self._holding, self._emptied = {}, set()

    def reconcile(self, view):
        for pod in self._members:
            view.keep_pod(pod)
        pods = view.pods(self.namespace, self._labels)
        leaving = {uid_of(pod) for pod in pods if view.is_cordoned(node_of(pod))}
        has_room = any(view.works(pod) and uid_of(pod) not in leaving for pod in pods)
        self._emptied = leaving if self.has_lasted("cordon", leaving and has_room) else set()
        view.keep_budget(self._budget, minAvailable=len(self._members) - bool(self._emptied))

    def damage(self, view):
        working = {uid_of(pod): name_of(pod) for pod in view.pods(self.namespace, self._labels) if view.works(pod)}
        lost = self._holding.keys() - working.keys() - self._emptied
        harm = [f"{self._holding[uid]} went down with its queues" for uid in lost]
        self._holding = working
        return harm
