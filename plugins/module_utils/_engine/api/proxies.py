"""Which proxy leads to a server, by kubectl's rules. urllib's NO_PROXY knows no address ranges."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from ipaddress import ip_network

from .urls import Url

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(server: Url, proxy: str | None = None, no_proxy: str | None = None) -> Url | None:
    """A proxy that was named for this server yields only to the no_proxy named beside it, not to NO_PROXY."""
    origin = "The proxy"
    if not proxy and not server.is_loopback:
        origin = f"{server.scheme.upper()}_PROXY"
        proxy, no_proxy = _variable(origin), no_proxy or _variable("NO_PROXY")
    if not proxy or any(_exempts(rule, server) for rule in (no_proxy or "").lower().replace(",", " ").split()):
        return None
    return Url.parse(proxy, origin, _SCHEMES)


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
