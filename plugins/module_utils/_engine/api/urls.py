"""The addresses of servers and of their proxies, kept apart from the credentials that people write into them."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

from ..errors import InputError

# Up to the last @, because people paste passwords without escaping them. An @ after host/path?name= is the query's.
_WITH_QUERY = r"[\w.\[\]-]+(?::\d+)?(?:/[^?@]*)?\?[\w.\[\]-]+="
_PARTS = re.compile(
    rf"(?:(?P<scheme>[A-Za-z][A-Za-z0-9]*)://)?+(?:(?!{_WITH_QUERY})(?P<userinfo>.*)@)?(?P<rest>.*)", re.DOTALL
)
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def userinfo(text: str) -> str:
    """The credentials in a URL, as they are written."""
    parts = _PARTS.fullmatch(text.strip())
    return parts["userinfo"] or "" if parts else ""


@dataclass(frozen=True)
class Url:
    """The address of a server or a proxy. urllib3's own would show the password, also in its errors."""

    text: str  # Safe to show: it has no credentials, no query and no trailing slash.
    scheme: str
    host: str
    port: int
    login: str = field(repr=False)  # user:password, or nothing.
    query: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, what: str, schemes: tuple[str, ...] = ("https", "http")) -> Url:
        """Read a URL. One without a scheme gets the first of the schemes."""
        invalid = InputError(f"{what} is not a valid URL that starts with {' or '.join(f'{s}://' for s in schemes)}.")
        if not (parts := _PARTS.fullmatch(text.strip())):
            raise invalid
        scheme = (parts["scheme"] or schemes[0]).lower()
        try:
            split = urlsplit(f"{scheme}://{parts['rest']}")
            host, port = split.hostname, split.port
        except ValueError:
            raise invalid from None
        if scheme not in schemes or not host or re.search(r"\s", parts["rest"]):
            raise invalid
        login = unquote(parts["userinfo"] or "")
        shown = f"{scheme}://{split.netloc}{split.path.rstrip('/')}"
        return cls(shown, scheme, host, port or _PORTS[scheme], login, split.query)

    @property
    def address(self) -> IPv4Address | IPv6Address | None:
        try:
            return ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or (self.address is not None and self.address.is_loopback)


def proxy_for(server: Url, proxy: str | None = None, no_proxy: str | None = None) -> Url | None:
    """By kubectl's rules, since urllib's NO_PROXY knows no address ranges.

    A proxy that was named for this server yields only to the no_proxy named beside it, not to NO_PROXY.
    """
    origin = "The proxy"
    if not proxy and not server.is_loopback:
        origin = f"{server.scheme.upper()}_PROXY"
        proxy, no_proxy = _variable(origin), no_proxy or _variable("NO_PROXY")
    if not proxy or any(_exempts(rule, server) for rule in (no_proxy or "").lower().replace(",", " ").split()):
        return None
    return Url.parse(proxy, origin, tuple(_PORTS))


def _variable(name: str) -> str | None:
    return os.environ.get(name) or os.environ.get(name.lower())


def _exempts(rule: str, server: Url) -> bool:
    if rule == "*":
        return True
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", rule):
        if int(with_port[2]) != server.port:
            return False
        rule = with_port[1]
    if server.address is not None:
        with suppress(ValueError):
            return server.address in ip_network(rule.strip("[]"), strict=False)
        return False
    if rule.startswith((".", "*.")):
        return server.host.endswith(rule.removeprefix("*"))
    return server.host == rule or server.host.endswith(f".{rule}")
