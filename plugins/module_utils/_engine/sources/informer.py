"""Keeps a snapshot current by watching. Threads only collect events; the snapshot changes when they are drained."""

from __future__ import annotations

import queue
import threading
from contextlib import suppress

from ..api.client import Api, Json
from ..api.clock import Clock
from ..cluster.decoding import Decoder, Object
from ..cluster.pod import Pod
from .listing import Source
from .watch import Relisting, Watch, WatchEvent, version_of


class Informer:
    """One watch for each kind that was listed, applied to the snapshot on the thread that plans."""

    def __init__(self, api: Api, source: Source, clock: Clock) -> None:
        self._clock = clock
        self._snapshot = source.snapshot
        self._decoder = Decoder()
        # The pods that the scheduler has preempted. They may be gone before anybody looks at the snapshot.
        self.preempted: dict[str, Pod] = {}
        self._news: queue.SimpleQueue[tuple[Watch, WatchEvent | Relisting]] = queue.SimpleQueue()
        self._known = {
            kind: {self._snapshot.key_of(item): item for item in items} for kind, (items, _) in source.listings.items()
        }
        # By kind: the resourceVersion that the snapshot has reached, and the latest that we know to exist.
        self._reached = {kind: version for kind, (_, version) in source.listings.items()}
        self._expected = dict.fromkeys(self._reached, 0)
        self._expecting = threading.Lock()  # any thread may call `expect`
        self._watches: dict[str, Watch] = {}
        for kind in self._reached:
            self._start(Watch(api, kind, lambda watch, news: self._news.put((watch, news))))

    def close(self) -> None:
        for watch in self._watches.values():
            watch.close()

    def expect(self, kind: str, raw: Json) -> None:
        """An object that was read or written directly. The snapshot is out of date until its watch gets that far."""
        with self._expecting:
            self._expected[kind] = max(self._expected[kind], _number(version_of(raw)))

    def trouble(self) -> Exception | None:
        """Why the snapshot may be out of date. A watch that we have no right to is raised, since no wait mends it."""
        if forbidden := next(filter(None, map(Watch.forbidden, self._watches.values())), None):
            raise forbidden
        return next(filter(None, map(self._trouble_of, self._watches.values())), None)

    def reopen(self) -> None:
        """A watch can hang without a sign. Replace those in trouble, and that of the pods, which most waits are for."""
        for kind, watch in self._watches.items():
            if (kind == "Pod" or self._trouble_of(watch)) and not watch.relisting:
                self._start(watch.replacement())

    def drain(self, wait: float = 0) -> None:
        """Apply all that has come in, waiting this long for the first change."""
        with suppress(queue.Empty):
            self._apply(*self._news.get(timeout=wait))
            for _ in range(self._news.qsize()):
                self._apply(*self._news.get_nowait())
        self._snapshot.now = self._clock.now()

    def _start(self, watch: Watch) -> None:
        self._watches[watch.kind] = watch
        watch.start(self._reached[watch.kind])

    def _trouble_of(self, watch: Watch) -> Exception | None:
        behind = _number(self._reached[watch.kind]) < self._expected[watch.kind]
        return watch.trouble() or (watch.complaint("lags behind") if behind else None)

    def _apply(self, watch: Watch, news: WatchEvent | Relisting) -> None:
        kind = watch.kind
        if watch is not self._watches[kind]:
            return
        if isinstance(news, Relisting):
            self._reset(kind, news.items)
        elif news.type != "BOOKMARK":
            item = self._decoder.decode(kind, news.raw)
            if isinstance(item, Pod) and item.preempted:
                self.preempted[item.uid] = item
            if news.type == "DELETED":
                self._known[kind].pop(self._snapshot.key_of(item), None)
                self._snapshot.drop(item)
            else:
                self._known[kind][self._snapshot.key_of(item)] = item
                self._snapshot.put(item)
        self._reached[kind] = news.version

    def _reset(self, kind: str, items: list[Object]) -> None:
        current = {self._snapshot.key_of(item): item for item in items}
        for key, item in self._known[kind].items():
            if key not in current:
                self._snapshot.drop(item)
        for item in items:
            self._snapshot.put(item)
        self._known[kind] = current


def _number(version: str) -> int:
    """The versions of one kind are in order wherever they are numbers, as they are with etcd."""
    return int(version) if version.isdecimal() else 0
