"""The secrets inside options that are not secret as a whole.

Ansible masks a no_log value wherever it occurs, so marking a whole kubeconfig would garble the names in a result.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

from .kubeconfig import is_inline_text
from .urls import userinfo

_SECRET_KEYS = {"token", "password", "client-key-data", "id-token", "refresh-token", "access-token", "client-secret"}
_URL_KEYS = {"server", "proxy-url"}
# For an exec plugin's variables and flags: AWS_SECRET_ACCESS_KEY and --oidc-client-secret, but not --token-cache-dir.
_SECRET_NAME = re.compile(
    r"(secret|token|password|passwd|passphrase|credentials?|[-_]key|apikey|authkey|[-_]pin)$", re.I
)
SECRET_HEADER = re.compile("auth|token|secret|key|password|cookie", re.I)


def secrets_in_url(url: object) -> Iterator[str]:
    if isinstance(url, str) and (login := userinfo(url)):
        yield login


def logins_in(document: object) -> Iterator[str]:
    """The secrets in any URL in a mapping or a text."""
    for url in re.findall(r"https?://[^\s'\"]+", str(document)):
        yield from secrets_in_url(url)
        yield from (value for name, value in re.findall(r"[?&]([^=&]+)=([^&]+)", url) if _SECRET_NAME.search(name))


def secrets_in_prometheus(option: object) -> Iterator[str]:
    """A tenant's name is no secret, and masking it would garble the names in a result."""
    yield from logins_in(option)
    headers = option.get("headers") if isinstance(option, Mapping) else option
    if isinstance(headers, Mapping):
        yield from (str(value) for name, value in headers.items() if value and SECRET_HEADER.search(str(name)))
    elif isinstance(headers, str) and SECRET_HEADER.search(headers):
        yield headers  # Ansible has yet to read it as a mapping.


def pasted_key(path: object) -> Iterator[str]:
    """A private key that was given in place of its file's path."""
    if isinstance(path, str) and "PRIVATE KEY" in path:
        yield path


def secrets_in_kubeconfig(kubeconfig: object) -> Iterator[str]:
    if is_inline_text(kubeconfig):
        # Escapes and folded lines hide a secret from a search, and the whole text occurs in no name.
        yield str(kubeconfig)
    else:
        yield from _walk(kubeconfig)


def _walk(value: object) -> Iterator[str]:
    """Go by the keys alone, so that a kubeconfig of the wrong shape gives nothing away either."""
    if isinstance(value, list):
        yield from _in_arguments([str(entry) for entry in value if isinstance(entry, str | int)])
        for entry in value:
            yield from secrets_in_kubeconfig(entry)
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            if isinstance(entry, list | Mapping):
                yield from _walk(entry)
            elif key in _SECRET_KEYS or (key == "value" and _SECRET_NAME.search(str(value.get("name")))):
                yield from [str(entry)] if entry else []
            elif key in _URL_KEYS or "://" in str(entry):
                yield from secrets_in_url(entry)


def _in_arguments(arguments: list[str]) -> Iterator[str]:
    for argument, following in pairwise([*arguments, ""]):
        flag, equals, value = argument.partition("=")
        secret = value if equals else "" if following.startswith("-") else following
        if secret and flag.startswith("-") and _SECRET_NAME.search(flag):
            yield secret
