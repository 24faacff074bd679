"""What proves who we are. The `kubernetes` client obtains it, and we keep it fresh."""

from __future__ import annotations

import base64
import math
import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ..documents.whole import read_text
from ..errors import ClusterError, EvenkeelError, InputError
from .background import in_background
from .clock import Clock
from .kubeconfig import KubeconfigContext
from .library import ask_provider, explaining, load, run_plugin, seconds_until

Pem = str | bytes | None  # The path of a file, or the content itself.
_CERTIFICATE, _KEY = "client-certificate", "client-key"
_FAILURE = "Cannot load the credentials and certificates"
_REREAD = 60.0  # Seconds between readings of a token file, which the kubelet rotates, or of an auth-provider.
_EARLY = 10.0  # Seconds before its expiry at which a credential is replaced, so that none expires on the way.


@dataclass(frozen=True, eq=False, repr=False)
class Login:
    """The client's Configuration, an Authorization header, a client certificate with its key, and when they expire."""

    settings: Any
    authorization: str | None
    certificate: Pem
    key: Pem
    expires: float  # By the monotonic clock.

    def differs_from(self, other: Login) -> bool:
        return (self.authorization, self.certificate) != (other.authorization, other.certificate)


class Credentials:
    """The current Login, which all threads share.

    The client's own refreshing ignores a 401, token files and certificates.
    """

    def __init__(self, context: KubeconfigContext, clock: Clock, timeout: float = 120.0) -> None:
        self._context, self._clock, self._timeout = context, clock, timeout
        self._lock = threading.Lock()
        self._failure: tuple[float, EvenkeelError] | None = None
        self._login = self._log_in()

    def current(self, refused: Login | None = None) -> Login:
        """Logs in again if the last Login has expired, or is the one that the server refused."""
        with self._lock:
            if self._login is refused or self._clock.monotonic() >= self._login.expires:
                # A plugin may hang until its timeout, so the requests that follow a failure do not each try it again.
                if self._failure and self._clock.monotonic() < self._failure[0]:
                    raise self._failure[1]
                started = self._clock.monotonic()
                try:
                    self._login = self._log_in()
                except EvenkeelError as error:
                    self._failure = (2 * self._clock.monotonic() - started, error)
                    raise
            return self._login

    def _log_in(self) -> Login:
        try:
            # The client waits for a plugin or an OIDC issuer without a timeout.
            with _process_group() if "exec" in self._context.user else nullcontext(0) as group:
                return in_background(lambda: _load(self._context, self._clock.monotonic(), group)).result(self._timeout)
        except TimeoutError:
            raise ClusterError(f"The credential plugin or provider did not finish in {self._timeout:g} s.") from None


@contextmanager
def _process_group() -> Iterator[int]:
    """A new group for a plugin and all that it starts. They are ended unless the login succeeds.

    Its leader ends them when our end of a pipe closes, which also happens if the module is killed. After a login they
    are left alone, since one may be a browser or an agent.
    """
    with explaining("Cannot start the credential plugin"):
        leader = subprocess.Popen(
            ["/bin/sh", "-c", "read line; kill -s KILL -- -$$"], stdin=subprocess.PIPE, process_group=0
        )
    with leader:
        yield leader.pid
        leader.kill()


def _load(context: KubeconfigContext, now: float, process_group: int) -> Login:
    """In the client's order: an auth-provider, a token, a credential plugin, and then a password."""
    user = dict(context.user)
    lifetime = _REREAD if user.keys() & {"tokenFile", "auth-provider"} else math.inf
    provider, token_file, plugin = (user.pop(key, None) for key in ("auth-provider", "tokenFile", "exec"))
    with explaining(_FAILURE):
        inline = _take_inline(user)
        if provider:
            user["token"] = ask_provider(provider, context.save).removeprefix("Bearer ")
        elif token_file:
            user["token"] = _read_token(token_file)
        if plugin is not None and not user.get("token"):
            status = run_plugin(plugin, context.cluster, process_group)
            user.pop("password", None)
            user["token"] = status.get("token") or ""
            if status.get("clientCertificateData"):
                inline[_CERTIFICATE] = status["clientCertificateData"].encode()
                inline[_KEY] = status["clientKeyData"].encode()
            if status.get("expirationTimestamp"):
                lifetime = seconds_until(status["expirationTimestamp"]) - _EARLY
        settings, header = load(context.cluster, user)
    if not header and context.user.keys() & {"tokenFile", "username"}:
        raise InputError("The kubeconfig's user has an empty tokenFile, or a username without a password.")
    certificate, key = inline.get(_CERTIFICATE, settings.cert_file), inline.get(_KEY, settings.key_file)
    return Login(settings, header and _sendable(header), certificate, key, now + lifetime)


def _take_inline(user: dict[str, Any]) -> dict[str, bytes]:
    """The client would write a certificate and its key to temporary files, which a signal leaves behind."""
    inline = {}
    for name in (_CERTIFICATE, _KEY):
        if data := user.pop(f"{name}-data", None):
            inline[name] = base64.standard_b64decode(data)
            user.pop(name, None)
    return inline


def _read_token(path: str) -> str:
    try:
        return read_text(path)
    except InputError as error:
        raise InputError(f"{_FAILURE}: {error}") from None


def _sendable(header: str) -> str:
    header = re.sub(r"^Bearer \s*(?i:bearer +)?", "Bearer ", header).strip()
    # http.client would refuse such a header with an error that quotes it.
    if not re.fullmatch(r"\w+ [ -~]+", header):
        raise InputError("The token is empty, or holds a line break or another character that no token has.")
    return header
