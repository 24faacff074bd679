"""Follows one kind on a thread of its own, across broken connections and expired versions."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.decoding import Decoder, Object
from ..errors import ApiError, ClusterError
from .listing import list_kind

# After a broken watch is back, this many seconds are left for the events that it missed.
_CATCH_UP = 0.3


class WatchEvent(NamedTuple):
    """One change to an object, as a watch reports it."""

    type: str
    raw: Json
    version: str


class Relisting(NamedTuple):
    """All the objects of a kind, listed anew since the watch could not go on from its version."""

    items: list[Object]
    version: str


def version_of(raw: Json) -> str:
    return (raw.get("metadata") or {}).get("resourceVersion") or ""


class Watch:
    """The watch of one kind. It knows whether it can be trusted at the moment."""

    def __init__(self, api: Api, kind: str, report: Callable[[Watch, WatchEvent | Relisting], None]) -> None:
        self.kind = kind
        self.relisting = False
        self._api = api
        self._report = report
        self._has_worked = False
        self._state: float | Exception = self.complaint("has not started")  # when it can be trusted from, or why not
        self._closed = threading.Event()

    def start(self, version: str) -> None:
        threading.Thread(target=self._follow, args=(version,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def replacement(self) -> Watch:
        self.close()
        watch = Watch(self._api, self.kind, self._report)
        watch._has_worked = self._has_worked
        return watch

    def forbidden(self) -> ApiError | None:
        """Once it has worked, a 403 may just mean that the API server has restarted and not read its RBAC rules."""
        state = self._state
        return state if isinstance(state, ApiError) and state.status == 403 and not self._has_worked else None

    def trouble(self) -> Exception | None:
        state = self._state
        if isinstance(state, Exception):
            return state
        return self.complaint("keeps breaking") if state > time.monotonic() else None

    def complaint(self, fault: str) -> ClusterError:
        return ClusterError(f"the watch of {RESOURCES[self.kind].plural} {fault}")

    def _opened(self) -> None:
        self._state = time.monotonic() + _CATCH_UP * self._has_worked
        self._has_worked = True

    def _follow(self, version: str) -> None:
        while not self._closed.is_set():
            try:
                if self.relisting:
                    items, version = list_kind(self._api, Decoder(), self.kind)
                    self._report(self, Relisting(items, version))
                    self.relisting = False
                for change, raw in self._api.watch(RESOURCES[self.kind], version, self._opened):
                    if self._closed.is_set():
                        return
                    version = version_of(raw) or version
                    self._report(self, WatchEvent(change, raw, version))
                self._state, pause = self.complaint("keeps ending"), 0.05
            except Exception as error:  # noqa: BLE001 - a thread that died would look like a quiet cluster.
                self._state, pause = error, 0.5
                if isinstance(error, ApiError) and error.status == 410:
                    self.relisting, pause = True, 0.1
            self._closed.wait(pause)
