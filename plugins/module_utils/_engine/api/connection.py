"""From the connection options to an Api."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from ..errors import InputError
from .client import Api
from .clock import Clock
from .credentials import Credentials
from .kubeconfig import SERVICE_ACCOUNT, KubeconfigContext, find_context
from .library import explaining
from .transport import Transport
from .urls import Url, proxy_for

_PROOFS = {"token", "tokenFile", "username", "password", "exec", "auth-provider"}
IN_THE_CLEAR = "The credentials were not sent, since http:// would carry them unencrypted. Use an https:// address."
_PLUGIN_UNUSED = (
    "As with kubectl, the credential plugin was not run, since the kubeconfig's user also has a client certificate. "
    "Remove the certificate to use the plugin."
)


@dataclass(frozen=True, repr=False)
class ConnectionOptions:
    """The connection options that every module has. None is one that was not given."""

    kubeconfig: object = None  # a path, several paths, its text or a mapping
    context: str | None = None
    host: str | None = None
    api_key: str | None = None
    username: str | None = None
    password: str | None = None
    validate_certs: bool | None = None
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    proxy: str | None = None
    no_proxy: str | None = None
    proxy_headers: Mapping[str, Any] | None = None
    persist_config: bool | None = None
    impersonate_user: str | None = None
    impersonate_groups: list[str] | None = None

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        """From all of a module's options. An empty one counts as not given."""
        return cls(**{field.name: params[field.name] for field in fields(cls) if params.get(field.name, "") != ""})


def connect(
    params: Mapping[str, Any],
    clock: Clock | None = None,
    login_timeout: float = 120.0,
    service_account: Path = SERVICE_ACCOUNT,
) -> Api:
    """Lay the options over the kubeconfig's context. Nothing is sent to the cluster yet.

    `login_timeout` is how many seconds a credential plugin or an auth-provider may take.
    """
    clock = clock or Clock()
    options = ConnectionOptions.of(params)
    context = _context(options, service_account)
    if not (server := options.host or context.cluster.get("server")):
        raise InputError("The kubeconfig's cluster has no server.")
    url = Url.parse(server, "The cluster's address")
    proxy = proxy_for(url, options.proxy or context.cluster.get("proxy-url"), options.no_proxy)
    with explaining("Cannot impersonate"):
        headers = _impersonation(options, context.user)
    usable, withheld = _as_kubectl(overlay(options, context, url), url)
    credentials = Credentials(usable, clock, login_timeout)
    return Api(
        Transport(url, credentials, proxy, options.proxy_headers),
        clock=clock,
        headers=headers,
        withheld=withheld,
        compress=not (url.is_loopback or context.cluster.get("disable-compression")),
    )


def _context(options: ConnectionOptions, service_account: Path) -> KubeconfigContext:
    complete = options.host and (options.api_key or options.password or options.client_cert)
    if complete and not (options.kubeconfig or options.context):
        return KubeconfigContext()
    context = find_context(options.kubeconfig, options.context, service_account)
    if context is None and not options.host:
        raise InputError(
            "No cluster is configured: there is no kubeconfig or host option, no KUBECONFIG or K8S_AUTH_HOST "
            "variable, no ~/.kube/config and no service account of a pod."
        )
    return context or KubeconfigContext()


def overlay(options: ConnectionOptions, context: KubeconfigContext, url: Url) -> KubeconfigContext:
    """The context as it would be if the options were written into the kubeconfig."""
    if bool(options.username) != bool(options.password) and not options.api_key:
        raise InputError("username and password must be given together.")
    # A server takes a certificate before a token, so the kubeconfig's user would win over the options' if both went.
    overruled = options.api_key or options.password or (options.client_cert and options.client_key)
    cluster, user = context.cluster | {"server": url.text}, {} if overruled else dict(context.user)
    login = {"token": options.api_key, "username": options.username, "password": options.password}
    user |= {key: value for key, value in login.items() if value}
    if url.login and "username" not in user:
        user |= _login_in(url)
    if "tokenFile" in user:
        user.pop("token", None)  # kubectl prefers the file, and the client the token.
    _name_file(cluster, "certificate-authority", "ca_cert", options.ca_cert)
    _name_file(user, "client-certificate", "client_cert", options.client_cert)
    _name_file(user, "client-key", "client_key", options.client_key)
    # As with kubectl's flags, naming an authority overrules the kubeconfig's insecure-skip-tls-verify.
    if (verify := options.validate_certs) is None:
        verify = bool(options.ca_cert) or not cluster.get("insecure-skip-tls-verify")
    cluster["insecure-skip-tls-verify"] = not verify
    if not verify:
        cluster.pop("certificate-authority", None)
    return KubeconfigContext(cluster, user, context.save if options.persist_config else None)


def _name_file(entry: dict[str, Any], key: str, option: str, path: str | None) -> None:
    if path:
        entry.pop(f"{key}-data", None)
        entry[key] = os.path.expanduser(path)  # noqa: PTH111 - unlike pathlib's, it never raises.
    if "-----" in entry.get(key, ""):  # The client would quote a key that was pasted in place of its path.
        raise InputError(f"{option}, or a kubeconfig's {key}, must be the path of a file, not its content.")


def _login_in(url: Url) -> dict[str, str]:
    username, _, password = url.login.partition(":")
    return {"username": username, "password": password} if url.login else {}


def _as_kubectl(context: KubeconfigContext, url: Url) -> tuple[KubeconfigContext, str]:
    """The context without what kubectl would not use, and the words for that, to go with a server's refusal."""
    user = context.user
    has_certificate = all(user.keys() & {key, f"{key}-data"} for key in ("client-certificate", "client-key"))
    if url.scheme == "http":
        # A login in the address is written for this very address.
        login = _login_in(url)
        withheld = has_certificate or any(user[key] != login.get(key) for key in user.keys() & _PROOFS)
        return replace(context, user=login), IN_THE_CLEAR if withheld else ""
    if has_certificate and user.keys() & _PROOFS == {"exec"}:
        return replace(context, user={key: value for key, value in user.items() if key != "exec"}), _PLUGIN_UNUSED
    return context, ""


def _impersonation(options: ConnectionOptions, user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The client ignores a kubeconfig's `as` fields."""
    if options.impersonate_user:
        user = {"as": options.impersonate_user}
    headers = [("Group", group) for group in options.impersonate_groups or user.get("as-groups", ())]
    headers += [(name, user[key]) for name, key in (("User", "as"), ("Uid", "as-uid")) if key in user]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    if headers and "as" not in user:
        raise InputError("Impersonating a group needs impersonate_user as well.")
    if any(re.search(r"[\x00-\x1f]", str(value)) for _, value in headers):
        raise InputError("A name to impersonate holds a line break or another control character.")
    # Kubernetes reads headers as UTF-8, and http.client writes them as Latin-1.
    return [(f"Impersonate-{name}", str(value).encode().decode("latin-1")) for name, value in headers]
