"""What proves who we are. The `kubernetes` client obtains it, and we keep it fresh."""

from __future__ import annotations

import base64
import math
import re
import ssl
import sys
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ..errors import ClusterError, EvenkeelError, InputError
from .background import in_background
from .clock import Clock
from .kubeconfig import KubeconfigContext, client, explaining
from .tls import Pem

_CERTIFICATE, _KEY = "client-certificate", "client-key"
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
            return in_background(lambda: _load(self._context, self._clock.monotonic())).result(self._timeout)
        except TimeoutError:
            raise ClusterError(f"The credential plugin or provider did not finish in {self._timeout:g} s.") from None


def _load(context: KubeconfigContext, now: float) -> Login:
    # The client would write these to temporary files, which a signal leaves behind.
    user, inline = dict(context.user), dict[str, bytes]()

    class Loader(client().config.kube_config.KubeConfigLoader):  # type: ignore[misc]
        """Where the client's loader logs a failure and goes on anonymously, this one raises it."""

        def _load_from_exec_plugin(self) -> bool:
            if "exec" not in self._user:
                return False
            library, status = client().config.kube_config, _run_plugin(self._user["exec"], self._cluster)
            if status.get("token"):
                self.token = f"Bearer {status['token']}"
            if status.get("clientCertificateData"):
                inline[_CERTIFICATE] = status["clientCertificateData"].encode()
                inline[_KEY] = status["clientKeyData"].encode()
            if status.get("expirationTimestamp"):
                # By the machine's clock, as with kubectl: until then the plugin would give the same one from its cache.
                lifetime = library.parse_rfc3339(status["expirationTimestamp"]).timestamp() - time.time()
                self.renewal = now + lifetime - _EARLY
            return True

        def _load_auth_provider_token(self) -> bool:
            if not (provider := context.user.get("auth-provider")):
                return False
            name = f"The auth-provider {provider.get('name')}"
            try:
                if super()._load_auth_provider_token():
                    return True
            except Exception as error:  # noqa: BLE001 - it calls several libraries, whose messages may quote tokens.
                raise ClusterError(f"{name} could not refresh ({type(error).__name__}). Log in again.") from None
            raise ClusterError(f"{name} gave no token. Log in again, or change to an exec credential plugin.")

        def _refresh_oidc(self, provider: Any) -> None:
            import certifi

            # Without an authority, the client would send the refresh token to an issuer that it has not verified.
            kept = provider["config"].value
            lent = {"idp-certificate-authority": ssl.get_default_verify_paths().cafile or certifi.where(), **kept}
            super()._refresh_oidc(client().config.kube_config.ConfigNode("auth-provider", {"config": lent}))
            kept.update({key: lent[key] for key in ("id-token", "refresh-token")})

    config = {
        "clusters": [{"name": "it", "cluster": context.cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    settings = client().client.Configuration()
    with explaining("Cannot load the credentials and certificates"):
        for name in (_CERTIFICATE, _KEY):
            if data := user.pop(f"{name}-data", None):
                inline[name] = base64.standard_b64decode(data)
                user.pop(name, None)
        loader = Loader(config, "it", config_persister=context.save)
        loader.renewal = now + _REREAD if context.user.keys() & {"tokenFile", "auth-provider"} else math.inf
        loader.load_and_set(settings)
    header = settings.api_key.get("BearerToken") or settings.api_key.get("authorization")
    if not header and context.user.keys() & {"tokenFile", "username"}:
        raise InputError("The kubeconfig's user has an empty tokenFile, or a username without a password.")
    certificate, key = inline.get(_CERTIFICATE, settings.cert_file), inline.get(_KEY, settings.key_file)
    return Login(settings, header and _sendable(header), certificate, key, loader.renewal)


def _run_plugin(plugin: Any, cluster: Any) -> dict[str, Any]:
    name, provider = f"The credential plugin {plugin['command']}", client().config.exec_provider
    # Over SSH a module's output may be a terminal. The client would hand it to the plugin, and lose its errors.
    provider.sys = SimpleNamespace(stdout=None, platform=sys.platform)
    try:
        status: dict[str, Any] = provider.ExecProvider(plugin, None, cluster).run()
    except FileNotFoundError:
        raise ClusterError(f"{name} is not installed. {plugin.safe_get('installHint') or ''}".strip()) from None
    except (client().config.ConfigException, OSError) as error:
        raise ClusterError(f"{name} failed: {str(error).removeprefix('exec: ')}") from None
    if not (status.get("token") or (status.get("clientCertificateData") and status.get("clientKeyData"))):
        raise ClusterError(f"{name} gave neither a token, nor a certificate and its key.")
    return status


def _sendable(header: str) -> str:
    header = re.sub(r"^Bearer \ufeff?\s*(?i:bearer +)?", "Bearer ", header).strip()
    # http.client would refuse such a header with an error that quotes it.
    if not re.fullmatch(r"\w+ [ -~]+", header):
        raise InputError("The token is empty, or holds a line break or another character that no token has.")
    return header
