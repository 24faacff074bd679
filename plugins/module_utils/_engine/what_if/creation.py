"""Which of the pods that their owners want are created, where quotas have room for only some."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..cluster.pod import Pod
from ..planning.quotas import Quotas, QuotaUse
from .arrivals import Arrival, Stuck, ordinal


class Creation:
    """Follows the quotas through one order of events. An owner that is refused tries again when a pod has gone.

    `backlog` has the pods that wait for a quota from the start, by namespace.
    """

    def __init__(self, quotas: Quotas, use: QuotaUse, backlog: Mapping[str, list[Arrival]]) -> None:
        self._quotas, self._use = quotas, use
        self._earlier, self._backlog = backlog, dict(backlog)
        self._gone: defaultdict[str, list[Pod]] = defaultdict(list)
        self._made: defaultdict[str, list[Pod]] = defaultdict(list)
        self._refusals: dict[Arrival, str] = {}
        self.is_contested = False  # another order might have let in the pods of other owners

    @property
    def refused(self) -> list[Stuck]:
        """Without those that waited from the start."""
        earlier = {arrival for namespace in self._gone for arrival in self._earlier.get(namespace, ())}
        return [Stuck(arrival, why) for arrival, why in self._refusals.items() if arrival not in earlier]

    def admit(self, gone: Iterable[Pod], wanted: Sequence[Arrival]) -> list[Arrival]:
        """The pods that are created once these are gone. Those that have been waiting get the first try."""
        if not self._use:
            return list(wanted)
        queues: defaultdict[str, list[Arrival]] = defaultdict(list)
        for pod in filter(self._quotas.limit, gone):
            self._gone[pod.namespace].append(pod)
            queues.setdefault(pod.namespace, [])
        created: list[Arrival] = []
        for arrival in wanted:
            (queues[arrival.pod.namespace] if self._quotas.limit(arrival.pod) else created).append(arrival)
        for namespace, queue in queues.items():
            created += self._admit_in(namespace, _in_owners_order([*self._backlog.get(namespace, ()), *queue]))
        return created

    def _admit_in(self, namespace: str, queue: list[Arrival]) -> list[Arrival]:
        made = self._made[namespace]
        refusals = self._quotas.refusals(self._use, self._gone[namespace], [*made, *(a.pod for a in queue)])
        created = [arrival for arrival in queue if arrival.pod not in refusals]
        made += (arrival.pod for arrival in created)
        self._backlog[namespace] = [arrival for arrival in queue if arrival.pod in refusals]
        for arrival in created:
            self._refusals.pop(arrival, None)
        self._refusals |= {arrival: refusals[arrival.pod] for arrival in self._backlog[namespace]}
        self.is_contested |= bool(created and refusals) and len({arrival.pod.owner for arrival in queue}) > 1
        return created


def _in_owners_order(queue: list[Arrival]) -> list[Arrival]:
    """Each owner keeps its turns, and spends them first on the pods that it has lost, by their numbers."""
    own: defaultdict[object, list[Arrival]] = defaultdict(list)
    for arrival in sorted(queue, key=lambda a: (not a.from_node, ordinal(a.pod)), reverse=True):
        own[arrival.pod.owner].append(arrival)
    return [own[arrival.pod.owner].pop() for arrival in queue]
