"""HTTP with one server, through the `kubernetes` client's connection pool. Redirects are never followed."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ..libraries import requiring
from .credentials import Credentials, Login
from .failures import no_connection
from .library import explaining, pool_manager
from .tls import tls_context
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
        context = tls_context(settings.verify_ssl, settings.ssl_ca_cert, login.certificate, login.key)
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
            how["proxy_ssl_context"] = tls_context(settings.verify_ssl, settings.ssl_ca_cert)
            how["proxy_ssl_context"].load_default_certs()
        given: dict[str, Any] = {"proxy_basic_auth": proxy.login}
        given |= {key: value for key, value in self._proxy_headers.items() if value}
        with explaining("The proxy's headers"):
            return self._urllib3.ProxyManager(proxy.text, proxy_headers=self._urllib3.make_headers(**given), **how)
