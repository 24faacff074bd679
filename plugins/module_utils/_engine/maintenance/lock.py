"""One pass at a time for each cluster, by an annotation on the Lease that its runs share.

The Lease's holder cannot say it, since each drain of the pass takes that for itself.
"""

from __future__ import annotations

import contextlib
import gc
import os
from dataclasses import replace

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.times import format_time
from ..errors import ApiError, ClusterError, EvenkeelError
from ..live.lease import NAME

PASS = "evenkeel/maintenance-pass"  # who runs the pass, and when they last renewed this

_LEASES = RESOURCES["Lease"]
_RENEWED = ", renewed at "
# In seconds.
_RENEWAL = 3
_LAPSE = 30
_POLL = 0.25


class PassLock:
    """Keeps a second pass of maintenance out of the cluster. `holder` names one run of ansible-playbook."""

    def __init__(self, api: Api, namespace: str, holder: str) -> None:
        self._api, self._namespace, self._holder = api, namespace, holder

    def acquire(self) -> None:
        """Another holder counts as gone only when we have seen it fail to renew."""
        clock = self._api.clock
        deadline, lease = clock.monotonic() + _LAPSE, self._read()
        first = _claim(lease)
        while True:
            claim = _claim(lease)
            is_free = not claim or self._is_ours(claim) or (claim == first and clock.monotonic() >= deadline)
            if is_free and self._write(lease, self._claim()):
                return
            if not is_free and claim != first:
                raise ClusterError(
                    f"Another pass of maintenance is at work on this cluster: {claim}. Nothing was changed. "
                    f"Run again when it has ended. A pass that was killed is given up after {_LAPSE}s."
                )
            clock.sleep(_POLL)
            lease = self._read()

    def confirm(self) -> None:
        """Before each step that changes a node."""
        if not self._is_ours(claim := _claim(self._read())):
            cause = f"Another pass has taken over: {claim}." if claim else f"Somebody has removed {PASS}."
            raise ClusterError(f"This pass no longer holds its lock, so it stops here. {cause}")

    def release(self) -> None:
        self._replace(None)

    def keep_while_running(self, pid: int) -> None:
        """Leaves a process behind that renews the lock, and releases it once `pid` has ended, however that ends.

        No module of ours runs during the user's tasks, which may take hours. The caller must not use the Api again.
        """
        if os.fork():
            return
        try:
            os.setsid()
            # Ansible waits until the module's output is closed.
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            gc.enable()
            self._api = replace(self._api, timeout=2 * _RENEWAL, patience=0)
            self._keep(pid)
        finally:
            os._exit(0)

    def _keep(self, pid: int) -> None:
        clock, renewed_at = self._api.clock, self._api.clock.monotonic()
        while _is_running(pid):
            if clock.monotonic() - renewed_at >= _RENEWAL:
                # The API server may be away, since it may run on a node that is rebooting.
                with contextlib.suppress(EvenkeelError):
                    if not self._replace(self._claim()):
                        return
                    renewed_at = clock.monotonic()
            clock.sleep(_POLL)
        self.release()

    def _replace(self, claim: str | None) -> bool:
        """False if the lock is not ours."""
        while self._is_ours(_claim(lease := self._read())):
            if self._write(lease, claim):
                return True
        return False

    def _claim(self) -> str:
        return f"{self._holder}{_RENEWED}{format_time(self._api.clock.now())}"

    def _is_ours(self, claim: str) -> bool:
        return claim.rpartition(_RENEWED)[0] == self._holder

    def _read(self) -> Json:
        return self._api.get(_LEASES, NAME, self._namespace) or {}

    def _write(self, lease: Json, claim: str | None) -> bool:
        """False if somebody else wrote first."""
        metadata = lease.get("metadata") or {"name": NAME}
        annotations = {k: v for k, v in (metadata.get("annotations", {}) | {PASS: claim}).items() if v is not None}
        empty = {"apiVersion": _LEASES.group_version, "kind": _LEASES.kind}
        changed = (lease or empty) | {"metadata": metadata | {"annotations": annotations}}
        method, name = ("PUT", NAME) if lease else ("POST", None)
        try:
            self._api.request(method, _LEASES.path(self._namespace, name), changed)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True


def _claim(lease: Json) -> str:
    return str(lease.get("metadata", {}).get("annotations", {}).get(PASS, ""))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
