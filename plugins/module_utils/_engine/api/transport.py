"""HTTP with one server, through the `kubernetes` client's connection pool. Redirects are never followed."""

from __future__ import annotations

import ssl
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ..errors import InputError
from ..libraries import requiring
from .credentials import Credentials, Login, Pem
from .failures import no_connection
from .library import explaining, pool_manager
from .urls import Url

Headers = Sequence[tuple[str, str]]
_CONNECT_TIMEOUT = 10.0


class Transport:
    """The way to one server: its address, who we are, and the proxy. Any thread may use it."""

    def __init__(
        self, url: Url, credentials: Credentials, proxy: Url | None, proxy_headers: Mapping[str, Any] | None = None
    ) -> None:
        import urllib3

        self.url, self._credentials, self._urllib3 = url, credentials, urllib3
        self._proxy, self._proxy_headers = proxy, proxy_headers or {}
        # Connections keep the certificate that opened them, so a new Login gets a pool of its own.
        self._pool = lru_cache(maxsize=1)(self._new_pool)

    @contextmanager
    def exchange(
        self, method: str, target: str, headers: Headers, body: bytes | None, timeout: float, **how: Any
    ) -> Iterator[Any]:
        """Send a request, and give urllib3's response. `how` goes to urllib3, and holds at least `retries`."""
        headers = [("User-Agent", "evenkeel"), ("Accept", "application/json"), *headers]
        limits = self._urllib3.Timeout(connect=min(timeout, _CONNECT_TIMEOUT), read=timeout)

        def send(login: Login) -> Any:
            proof = [("Authorization", login.authorization)] if login.authorization else []
            fields, url = self._urllib3.HTTPHeaderDict([*headers, *proof]), self.url.text + target
            # Unlike `request`, this passes the headers on untouched, so that a repeated one stays repeated.
            return self._pool(login).request_encode_url(
                method, url, headers=fields, body=body, timeout=limits, redirect=False, **how
            )

        try:
            response = send(login := self._credentials.current())
            # A request that was refused had no effect, so it can safely go again with another credential.
            if response.status == 401 and (renewed := self._credentials.current(refused=login)).differs_from(login):
                response.drain_conn()
                response = send(renewed)
            try:
                yield response
            finally:
                # A body that was read to its end has given its connection back, so this closes only the others.
                response.close()
                response.release_conn()
        except (self._urllib3.exceptions.HTTPError, OSError) as error:
            where = self.url.text + (f" through the proxy {self._proxy.text}" if self._proxy else "")
            raise no_connection(error, where) from None

    def _new_pool(self, login: Login) -> Any:
        settings = login.settings
        if not settings.verify_ssl:
            warnings.filterwarnings("ignore", category=self._urllib3.exceptions.InsecureRequestWarning)
        pool = pool_manager(settings)
        # Left with the files, urllib3 would load them into the context again while other threads use it.
        context = _tls_context(settings.verify_ssl, settings.ssl_ca_cert, login.certificate, login.key)
        pool.connection_pool_kw.update(ssl_context=context, ca_certs=None, cert_file=None, key_file=None)
        return self._through(self._proxy, settings, pool.connection_pool_kw) if self._proxy else pool

    def _through(self, proxy: Url, settings: Any, how: dict[str, Any]) -> Any:
        if proxy.scheme.startswith("socks"):
            with requiring("PySocks"):
                from urllib3.contrib.socks import SOCKSProxyManager
            user, _, password = proxy.login.partition(":")
            address = proxy.text.replace("socks5://", "socks5h://")  # kubectl always lets the proxy resolve the name.
            return SOCKSProxyManager(address, user or None, password or None, **how)
        if proxy.scheme == "https":
            how["proxy_ssl_context"] = _tls_context(settings.verify_ssl, settings.ssl_ca_cert)
            how["proxy_ssl_context"].load_default_certs()
        given: dict[str, Any] = {"proxy_basic_auth": proxy.login}
        given |= {key: value for key, value in self._proxy_headers.items() if value}
        with explaining("The proxy's headers"):
            return self._urllib3.ProxyManager(proxy.text, proxy_headers=self._urllib3.make_headers(**given), **how)


def _tls_context(verify: bool, authority: str | None, certificate: Pem = None, key: Pem = None) -> ssl.SSLContext:
    """From Python 3.13 urllib3's own context is strict, and refuses the older cluster CAs that kubectl accepts."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.check_hostname = verify
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    try:
        if verify and authority:
            context.load_verify_locations(authority)
        elif verify:
            context.load_default_certs()
    except OSError:
        raise InputError("The certificate authority is not a readable certificate in PEM form.") from None
    if not (certificate or key):
        return context
    try:
        with _path_of(certificate or b"") as certificate_path, _path_of(key) as key_path:
            context.load_cert_chain(certificate_path or "", key_path, password="")
    except ssl.SSLError:
        raise InputError("The client certificate and key are not a matching, unencrypted pair in PEM form.") from None
    except OSError as error:
        raise InputError(f"Cannot load the client certificate and key: {error.strerror}.") from None
    return context


@contextmanager
def _path_of(pem: Pem) -> Iterator[str | None]:
    """OpenSSL takes a key only from a file. This one is in no folder, so not even SIGKILL leaves it behind."""
    if not isinstance(pem, bytes):
        yield pem
        return
    with tempfile.TemporaryFile() as file:
        file.write(pem)
        file.seek(0)
        yield f"/dev/fd/{file.fileno()}"
