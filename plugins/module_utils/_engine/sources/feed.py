"""Keeps a snapshot current by watching. Threads only collect events; the snapshot changes when they are drained."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from functools import partial

from ..cluster.decoding import Decoder, Object
from ..errors import ApiError, ClusterError, EvenkeelError
from .api import Api, Json
from .listing import Source, list_kind
from .resources import RESOURCES

# After a broken watch is back, this long is left for the events that it missed.
_CATCH_UP = 0.3


class Feed:
    def __init__(self, api: Api, source: Source) -> None:
        self._api = api
        self._snapshot = source.snapshot
        self._decoder = Decoder()
        self._changes: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._known = {
            kind: {self._snapshot.key_of(item): item for item in items} for kind, (items, _) in source.listings.items()
        }
        self._versions = {kind: version for kind, (_, version) in source.listings.items()}
        # By kind: when its watch can be trusted from, or what broke it.
        self._state: dict[str, float | EvenkeelError] = {}
        self._closed = threading.Event()

    def start(self) -> None:
        versions, self._versions = self._versions, {}
        for kind, version in versions.items():
            self._state[kind] = ClusterError(f"the watch of {RESOURCES[kind].plural} has not started")
            threading.Thread(target=self._follow, args=(kind, version), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def trouble(self) -> EvenkeelError | None:
        """Why the snapshot may be out of date."""
        for kind, state in list(self._state.items()):
            if isinstance(state, EvenkeelError):
                return state
            if state > time.monotonic():
                return ClusterError(f"the watch of {RESOURCES[kind].plural} keeps breaking")
        return None

    def drain(self, wait: float = 0) -> None:
        """Apply all that has come in, waiting this long for the first change."""
        try:
            self._changes.get(timeout=wait)()
            for _ in range(self._changes.qsize()):
                self._changes.get_nowait()()
        except queue.Empty:
            pass
        self._snapshot.now = time.time()

    def take(self, kind: str, raw: Json) -> None:
        """An object that was just read or written directly."""
        self._apply(kind, "MODIFIED", raw)

    def _follow(self, kind: str, version: str) -> None:
        broken = False

        def opened() -> None:
            self._state[kind] = time.monotonic() + _CATCH_UP * broken

        while not self._closed.is_set():
            try:
                if not version:
                    items, version = list_kind(self._api, Decoder(), kind)
                    self._changes.put(partial(self._reset, kind, items))
                for change, raw in self._api.watch(RESOURCES[kind], version, opened):
                    if self._closed.is_set():
                        return
                    version = (raw.get("metadata") or {}).get("resourceVersion") or version
                    if change != "BOOKMARK":
                        self._changes.put(partial(self._apply, kind, change, raw))
                self._state[kind] = ClusterError(f"the watch of {RESOURCES[kind].plural} keeps ending")
                pause = 0.05
            except EvenkeelError as error:
                self._state[kind] = error
                expired = isinstance(error, ApiError) and error.status == 410
                version, pause = ("", 0.1) if expired else (version, 0.5)
            broken = True
            self._closed.wait(pause)

    def _apply(self, kind: str, change: str, raw: Json) -> None:
        item = self._decoder.decode(kind, raw)
        if change == "DELETED":
            self._known[kind].pop(self._snapshot.key_of(item), None)
            self._snapshot.drop(item)
        else:
            self._known[kind][self._snapshot.key_of(item)] = item
            self._snapshot.put(item)

    def _reset(self, kind: str, items: list[Object]) -> None:
        current = {self._snapshot.key_of(item): item for item in items}
        for key, item in self._known[kind].items():
            if key not in current:
                self._snapshot.drop(item)
        for item in items:
            self._snapshot.put(item)
        self._known[kind] = current
