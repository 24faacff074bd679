"""Follows one kind on a thread of its own, across broken connections and expired versions."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from ..cluster.decoding import Decoder, Object
from ..errors import ApiError, ClusterError
from .api import Api, Json
from .listing import list_kind
from .resources import RESOURCES

# After a broken watch is back, this many seconds are left for the events that it missed.
_CATCH_UP = 0.3


class Change(NamedTuple):
    type: str
    raw: Json
    version: str


class Relisting(NamedTuple):
    items: list[Object]
    version: str


def version_of(raw: Json) -> str:
    return (raw.get("metadata") or {}).get("resourceVersion") or ""


class Watch:
    def __init__(
        self, api: Api, kind: str, report: Callable[[Watch, Change | Relisting], None], *, first: bool
    ) -> None:
        self.kind = kind
        self.relisting = False
        # Later on, a 403 may just mean that the API server has restarted and has yet to read its RBAC rules.
        self.forbidden: ApiError | None = None
        self._api = api
        self._report = report
        self._first = first
        self._state: float | Exception = self.complaint("has not started")  # when it can be trusted from, or why not
        self._closed = threading.Event()

    def start(self, version: str) -> None:
        threading.Thread(target=self._follow, args=(version,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def trouble(self) -> Exception | None:
        state = self._state
        if isinstance(state, Exception):
            return state
        return self.complaint("keeps breaking") if state > time.monotonic() else None

    def complaint(self, fault: str) -> ClusterError:
        return ClusterError(f"the watch of {RESOURCES[self.kind].plural} {fault}")

    def _opened(self) -> None:
        self._state, self._first = time.monotonic() + _CATCH_UP * (not self._first), False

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
                    self._report(self, Change(change, raw, version))
                self._state, pause = self.complaint("keeps ending"), 0.05
            except Exception as error:  # noqa: BLE001 - a thread that died would look like a quiet cluster.
                self._state, pause = error, 0.5
                if isinstance(error, ApiError) and error.status == 410:
                    self.relisting, pause = True, 0.1
                elif isinstance(error, ApiError) and error.status == 403 and self._first:
                    self.forbidden = error
            self._first = False
            self._closed.wait(pause)
