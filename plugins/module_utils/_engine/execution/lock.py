"""One run at a time for each cluster, by a Lease that also shows the run's progress."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable

from ..cluster.times import format_time, parse_time
from ..errors import ApiError, ClusterError, InputError
from ..planning.plan import Halt
from ..sources.api import Api, Json
from ..sources.resources import RESOURCES

NAME = "evenkeel"
PAUSED = "evenkeel/paused"
PROGRESS = "evenkeel/progress"
LAST_MOVE = "evenkeel/last-move"

_LEASES = RESOURCES["Lease"]
# In seconds.
_DURATION = 15
_RENEWAL = 2
_LONGEST_WAIT = 30
_ATTEMPTS = 5


class Lock:
    def __init__(self, api: Api, namespace: str, pause: Callable[[float], None]) -> None:
        self._api = api
        self._namespace = namespace
        self._pause = pause
        self._identity = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._lease: Json = {}
        self._notes: dict[str, str] = {}
        self._writing = threading.Lock()
        self._released = threading.Event()

    def __str__(self) -> str:
        return f"the Lease {self._namespace}/{NAME}"

    def read(self) -> None:
        self._lease = self._api.get(_LEASES, NAME, self._namespace) or {}

    @property
    def _annotations(self) -> dict[str, str]:
        return (self._lease.get("metadata") or {}).get("annotations") or {}

    @property
    def _spec(self) -> Json:
        return self._lease.get("spec") or {}

    @property
    def _holder(self) -> str | None:
        return self._spec.get("holderIdentity") or None

    @property
    def paused(self) -> bool:
        return self._annotations.get(PAUSED, "false").lower() != "false"

    @property
    def last_move(self) -> float:
        try:
            return parse_time(self._annotations.get(LAST_MOVE)) or 0
        except InputError:
            return 0

    def acquire(self) -> None:
        """Clocks differ, so a holder counts as gone only when we have seen it fail to renew."""
        self.read()
        seen = self._spec
        deadline = time.monotonic() + min(seen.get("leaseDurationSeconds") or _LONGEST_WAIT, _LONGEST_WAIT)
        while self._holder and self._spec == seen and time.monotonic() < deadline:
            self._pause(0.5)
            self.read()
        if not self._holder or self._spec == seen:
            self._notes[PROGRESS] = "reading the cluster"
            now = format_time(time.time())
            self._write({"holderIdentity": self._identity, "acquireTime": now, "leaseDurationSeconds": _DURATION})
        if self._holder != self._identity:
            progress = self._annotations.get(PROGRESS, "no progress shown")
            raise Halt("busy", f"another run ({self._holder}) holds {self}: {progress}")
        threading.Thread(target=self._keep, daemon=True).start()

    def renew(self, progress: str | None = None, *, moved: bool = False) -> None:
        """When it returns, the Lease was ours a moment ago."""
        with self._writing:
            if progress:
                self._notes[PROGRESS] = progress
            if moved:
                self._notes[LAST_MOVE] = format_time(time.time())
            for _ in range(_ATTEMPTS):
                if self._holder != self._identity:
                    raise Halt("error", f"we lost {self}{f' to {self._holder}' if self._holder else ''}")
                if self._write({}):
                    return
        raise ClusterError(f"Somebody keeps changing {self}.")

    def release(self, progress: str) -> None:
        self._released.set()
        with self._writing:
            self._notes[PROGRESS] = progress
            for _ in range(_ATTEMPTS):
                if self._holder != self._identity or self._write({"holderIdentity": None}):
                    return

    def _keep(self) -> None:
        while not self._released.wait(_RENEWAL):
            # The run meets the same fault when it renews before its next eviction.
            with contextlib.suppress(ClusterError, Halt):
                self.renew()

    def _write(self, changes: Json) -> bool:
        """False if somebody else wrote first, in which case we now have what they wrote."""
        metadata = self._lease.get("metadata") or {"name": NAME}
        lease = {
            "apiVersion": _LEASES.group_version,
            "kind": _LEASES.kind,
            "metadata": {**metadata, "annotations": self._annotations | self._notes},
            "spec": {**self._spec, "renewTime": format_time(time.time()), **changes},
        }
        method, name = ("PUT", NAME) if self._lease else ("POST", None)
        try:
            self._lease = self._api.request(method, _LEASES.path(self._namespace, name), lease)
        except ApiError as error:
            if error.status == 404 and method == "POST":
                raise InputError(f"lock_namespace: there is no namespace {self._namespace}") from None
            if error.status not in (404, 409):
                raise
            self.read()
            return False
        return True
