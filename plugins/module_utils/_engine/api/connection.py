"""From the connection options to an Api."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..errors import InputError
from .client import Api
from .clock import Clock
from .credentials import Credentials
from .kubeconfig import SERVICE_ACCOUNT, KubeconfigContext, find_context
from .library import explaining
from .proxies import proxy_for
from .transport import Transport
from .urls import Url

# The field of a kubeconfig that each option stands for.
_FILES = {"ca_cert": "certificate-authority", "client_cert": "client-certificate", "client_key": "client-key"}
_LOGIN = {"api_key": "token", "username": "username", "password": "password"}
_PROOFS = {"token", "tokenFile", "username", "password", "exec", "auth-provider"}
IN_THE_CLEAR = "The credentials were not sent, since http:// would carry them unencrypted. Use an https:// address."
_PLUGIN_UNUSED = (
    "As with kubectl, the credential plugin was not run, since the kubeconfig's user also has a client certificate. "
    "Remove the certificate to use the plugin."
)


def connect(
    options: Mapping[str, Any],
    clock: Clock | None = None,
    login_timeout: float = 120.0,
    service_account: Path = SERVICE_ACCOUNT,
) -> Api:
    """Lay the options over the kubeconfig's context. Nothing is sent to the cluster yet.

    `login_timeout` is how many seconds a credential plugin or an auth-provider may take.
    """
    clock = clock or Clock()
    options = {name: value for name, value in options.items() if value not in (None, "")}
    context = _context(options, service_account)
    if not (server := options.get("host") or context.cluster.get("server")):
        raise InputError("The kubeconfig's cluster has no server.")
    url = Url.parse(server, "The cluster's address")
    proxy = proxy_for(url, options.get("proxy") or context.cluster.get("proxy-url"), options.get("no_proxy"))
    with explaining("Cannot impersonate"):
        headers = _impersonation(options, context.user)
    usable, withheld = _as_kubectl(overlay(options, context, url), url)
    credentials = Credentials(usable, clock, login_timeout)
    return Api(
        Transport(url, credentials, proxy, options.get("proxy_headers")),
        clock=clock,
        headers=headers,
        withheld=withheld,
        compress=not (url.is_loopback or context.cluster.get("disable-compression")),
    )


def _context(options: Mapping[str, Any], service_account: Path) -> KubeconfigContext:
    complete = "host" in options and options.keys() & {"api_key", "password", "client_cert"}
    if complete and not (options.get("kubeconfig") or options.get("context")):
        return KubeconfigContext()
    context = find_context(options.get("kubeconfig"), options.get("context"), service_account)
    if context is None and "host" not in options:
        raise InputError(
            "No cluster is configured: there is no kubeconfig or host option, no KUBECONFIG or K8S_AUTH_HOST "
            "variable, no ~/.kube/config and no service account of a pod."
        )
    return context or KubeconfigContext()


def overlay(options: Mapping[str, Any], context: KubeconfigContext, url: Url) -> KubeconfigContext:
    """The context as it would be if the options were written into the kubeconfig."""
    if ("username" in options) != ("password" in options) and "api_key" not in options:
        raise InputError("username and password must be given together.")
    # A server takes a certificate before a token, so the kubeconfig's user would win over the options' if both went.
    overruled = options.keys() & {"api_key", "password"} or options.keys() >= {"client_cert", "client_key"}
    cluster, user = context.cluster | {"server": url.text}, {} if overruled else dict(context.user)
    user |= {key: options[option] for option, key in _LOGIN.items() if option in options}
    if url.login and "username" not in user:
        user |= _login_in(url)
    if "tokenFile" in user:
        user.pop("token", None)  # kubectl prefers the file, and the client the token.
    for option, key in _FILES.items():
        entry = cluster if option == "ca_cert" else user
        if option in options:
            entry.pop(f"{key}-data", None)
            entry[key] = os.path.expanduser(options[option])  # noqa: PTH111 - unlike pathlib's, it never raises.
        if "-----" in entry.get(key, ""):  # The client would quote a key that was pasted in place of its path.
            raise InputError(f"{option}, or a kubeconfig's {key}, must be the path of a file, not its content.")
    # As with kubectl's flags, naming an authority overrules the kubeconfig's insecure-skip-tls-verify.
    verify = options.get("validate_certs", "ca_cert" in options or not cluster.get("insecure-skip-tls-verify"))
    cluster["insecure-skip-tls-verify"] = not verify
    if not verify:
        cluster.pop("certificate-authority", None)
    return KubeconfigContext(cluster, user, context.save if options.get("persist_config") else None)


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


def _impersonation(options: Mapping[str, Any], user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The client ignores a kubeconfig's `as` fields."""
    if "impersonate_user" in options:
        user = {"as": options["impersonate_user"]}
    headers = [("Group", group) for group in options.get("impersonate_groups") or user.get("as-groups", ())]
    headers += [(name, user[key]) for name, key in (("User", "as"), ("Uid", "as-uid")) if key in user]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    if headers and "as" not in user:
        raise InputError("Impersonating a group needs impersonate_user as well.")
    if any(re.search(r"[\x00-\x1f]", str(value)) for _, value in headers):
        raise InputError("A name to impersonate holds a line break or another control character.")
    # Kubernetes reads headers as UTF-8, and http.client writes them as Latin-1.
    return [(f"Impersonate-{name}", str(value).encode().decode("latin-1")) for name, value in headers]
