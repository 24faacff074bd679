"""One run at a time for each cluster, by a Lease that also shows the run's progress."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ..api.client import Api, Json
from ..api.clock import Clock
from ..api.resources import RESOURCES
from ..cluster.times import format_time, parse_time
from ..errors import ApiError, ClusterError, EvenkeelError, InputError
from ..planning.holds import Hold
from ..planning.plan import Halt
from .stored_holds import MOVED, PREFIX, from_annotations, moved_from_text, moved_to_text, to_annotations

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


class Lease:
    """The Lease named evenkeel. A thread renews it for as long as this run holds it."""

    def __init__(self, api: Api, namespace: str, clock: Clock, pause: Callable[[float], None]) -> None:
        # A renewal that hangs must be tried again before the Lease lapses.
        self._api = replace(api, timeout=min(api.timeout, _DURATION / 2), patience=min(api.patience, 2 * _DURATION))
        self._namespace = namespace
        self._clock = clock
        self._pause = pause
        self._renewed_at = 0.0
        self._identity = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._lease: Json = {}
        self._notes: dict[str, str | None] = {}  # the annotations to write, or with None to remove
        self._stored: dict[str, str] = {}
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

    @property
    def holds(self) -> list[Hold]:
        return list(from_annotations(self._annotations))

    @property
    def moved(self) -> dict[str, int]:
        return moved_from_text(self._annotations.get(MOVED))

    def note_moved(self, moved: Mapping[str, int]) -> None:
        self._notes[MOVED] = moved_to_text(moved)

    def note_holds(self, holds: Iterable[Hold]) -> None:
        """Store these holds and no others, with the next renewal. One that is lifted by hand meanwhile stays lifted."""
        with self._writing:
            earlier = self._stored or {key: text for key, text in self._annotations.items() if key.startswith(PREFIX)}
            self._stored = to_annotations(holds)
            self._notes |= dict.fromkeys(earlier.keys() - self._stored.keys())
            self._notes |= dict(self._stored.items() - earlier.items())

    def acquire(self) -> None:
        """Clocks differ, so a holder counts as gone only when we have seen it fail to renew."""
        self.read()
        seen = self._spec
        deadline = self._clock.monotonic() + min(seen.get("leaseDurationSeconds") or _LONGEST_WAIT, _LONGEST_WAIT)
        while self._holder and self._spec == seen and self._clock.monotonic() < deadline:
            self._pause(0.5)
            self.read()
        self.show("reading the cluster")
        ours = {"holderIdentity": self._identity, "acquireTime": self._now(), "leaseDurationSeconds": _DURATION}
        self._write_while(lambda: not self._holder or self._spec == seen, ours)
        if self._holder != self._identity:
            progress = self._annotations.get(PROGRESS, "no progress shown")
            raise Halt("busy", f"another run ({self._holder}) holds {self}: {progress}")
        threading.Thread(target=self._keep, daemon=True).start()

    def show(self, progress: str) -> None:
        """With the next renewal."""
        self._notes[PROGRESS] = progress

    def note_move(self) -> None:
        self._notes[LAST_MOVE] = self._now()

    def renew(self) -> None:
        self._write_while(lambda: self._holder == self._identity and not self._released.is_set(), {})

    def check(self) -> None:
        """Whether the last renewal allows an eviction."""
        self.check_holder()
        if self.paused:
            raise Halt("paused", f"{self} has the annotation {PAUSED}")

    def insist_on_holding(self) -> None:
        """If it cannot be renewed, it is still ours for as long as no other run would have taken it over."""
        try:
            self.renew()
        except ClusterError:
            if self._clock.monotonic() - self._renewed_at >= _DURATION:
                raise
        self.check_holder()

    def check_holder(self) -> None:
        if (holder := self._holder) != self._identity:
            raise Halt("error", f"we lost {self}{f' to {holder}' if holder else ''}")

    def release(self) -> None:
        self._released.set()
        self._write_while(lambda: self._holder == self._identity, {"holderIdentity": None})

    def _keep(self) -> None:
        while not self._released.wait(0.1):
            if self._clock.monotonic() - self._renewed_at < _RENEWAL:
                continue
            # The run meets the same fault when it renews before its next eviction.
            with contextlib.suppress(EvenkeelError):
                self.renew()

    def _write_while(self, entitled: Callable[[], bool], changes: Json) -> None:
        with self._writing:
            for _ in range(_ATTEMPTS):
                if not entitled() or self._write(changes):
                    return
        raise ClusterError(f"Somebody keeps changing {self}.")

    def _write(self, changes: Json) -> bool:
        """False if somebody else wrote first, in which case we now have what they wrote."""
        metadata = self._lease.get("metadata") or {"name": NAME}
        lease = {
            "apiVersion": _LEASES.group_version,
            "kind": _LEASES.kind,
            "metadata": {
                **metadata,
                "annotations": {k: v for k, v in (self._annotations | self._notes).items() if v is not None},
            },
            "spec": {**self._spec, "renewTime": self._now(), **changes},
        }
        method, name = ("PUT", NAME) if self._lease else ("POST", None)
        try:
            self._lease = self._api.request(method, _LEASES.path(self._namespace, name), lease)
        except ApiError as error:
            if error.status == 404 and method == "POST":
                raise InputError(f"lock_namespace: there is no namespace {self._namespace}") from None
            # RBAC answers 403. An admission policy or webhook may also answer 400 or 422.
            if error.status in (400, 403, 422):
                advice = "Allow that, or set lock_namespace to a namespace where the run can write its Lease."
                raise ApiError(f"{str(error).rstrip('.')}. {advice}", error.status) from None
            if error.status not in (404, 409):
                raise
            self.read()
            return False
        self._renewed_at = self._clock.monotonic()
        for key in [key for key in list(self._notes) if key.startswith(PREFIX)]:
            del self._notes[key]
        return True

    def _now(self) -> str:
        return format_time(self._clock.now())
