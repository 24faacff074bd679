"""Every use of the `kubernetes` client. It loads credentials and builds the connection pool, and does nothing else.

It documents little beyond `load_kube_config`, which would read files by other rules than kubectl's, and go on
anonymously after a failed login. So the names used here may change with any release. requirements.txt bounds its
version, and tests/unit/api/test_library.py fails when one of them changes.
"""

from __future__ import annotations

import copy
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

from ..errors import ClusterError, InputError
from ..libraries import requiring

Entry = dict[str, Any]  # The fields of a kubeconfig's cluster or user, or of a part of one.


def _client() -> Any:
    """It is imported late, since a run on a snapshot has no use for it."""
    with requiring("kubernetes"):
        import kubernetes.config
    return kubernetes


@contextmanager
def explaining(origin: str) -> Iterator[None]:
    """Turn the client's errors into ours. It lets Python's own escape, and those may quote a secret."""
    try:
        yield
    except (_client().config.ConfigException, OSError) as error:
        raise InputError(f"{origin}: {str(error).rstrip('.')}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{origin}: a field has the wrong type or encoding.") from None


def choose_context(configs: list[tuple[str, Any]], name: str | None) -> list[tuple[str, Entry]]:
    """The cluster and the user of a context, each with its file. Among the files, the first to define a name wins."""
    node = _client().config.kube_config.ConfigNode
    sections: dict[str, dict[str, Any]] = {"clusters": {}, "contexts": {}, "users": {}}
    for path, config in configs:
        for section, entries in sections.items():
            for entry in config.get(section) or ():
                named = node(section, entry, path)
                entries.setdefault(named["name"], named)
    merged = node("kubeconfig", {section: list(entries.values()) for section, entries in sections.items()})
    context = merged["contexts"].get_with_name(name or merged["current-context"])["context"]
    cluster = merged["clusters"].get_with_name(context["cluster"])["cluster"]
    user = merged["users"].get_with_name(context["user"])["user"] if context.safe_get("user") else node("", {}, "")
    return [(cluster.path, cluster.value), (user.path, user.value)]


def saver(files: dict[str, Any]) -> Callable[[], None]:
    """A function that writes back each of these kubeconfigs that has changed since now."""
    merger = _client().config.kube_config.KubeConfigMerger("")
    merger.paths, merger.config_files, merger.config_saved = list(files), files, copy.deepcopy(files)
    save: Callable[[], None] = merger.save_changes
    return save


def server_of_pod(token: str, authority: str) -> str:
    settings = _client().client.Configuration()
    _client().config.incluster_config.InClusterConfigLoader(token, authority).load_and_set(settings)
    return str(settings.host)


def load(cluster: Entry, user: Entry, save: Callable[[], None] | None = None) -> tuple[Any, str | None]:
    """The client's Configuration, and the Authorization header."""
    config = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    settings = _client().client.Configuration()
    _client().config.kube_config.KubeConfigLoader(config, "it", config_persister=save).load_and_set(settings)
    return settings, settings.api_key.get("BearerToken") or settings.api_key.get("authorization")


def ask_provider(provider: Entry, save: Callable[[], None] | None) -> str:
    """The Authorization header from an auth-provider, whose entry keeps any tokens that were refreshed."""
    name, lent = f"The auth-provider {provider.get('name')}", provider

    def keep() -> None:
        if lent is not provider:
            provider["config"].update({key: lent["config"][key] for key in ("id-token", "refresh-token")})
        if save:
            save()

    try:
        if provider.get("name") == "oidc" and "config" in provider:
            import certifi

            # Without an authority, the client would send the refresh token to an issuer that it has not verified.
            authority = ssl.get_default_verify_paths().cafile or certifi.where()
            lent = provider | {"config": {"idp-certificate-authority": authority, **provider["config"]}}
        _, header = load({}, {"auth-provider": lent}, keep)
    except Exception as error:  # noqa: BLE001 - it calls several libraries, whose messages may quote tokens.
        raise ClusterError(f"{name} could not refresh ({type(error).__name__}). Log in again.") from None
    if not header:
        raise ClusterError(f"{name} gave no token. Log in again, or change to an exec credential plugin.")
    return header


def run_plugin(plugin: Entry, cluster: Entry, process_group: int) -> Entry:
    """The status of a credential plugin's answer. The client's loader would log a failure, and go on anonymously."""
    config = _client().config
    command = config.kube_config.ConfigNode("exec", plugin)
    name = f"The credential plugin {command['command']}"
    # Over SSH a module's output may be a terminal. The client would hand it to the plugin, and lose its errors.
    config.exec_provider.sys = SimpleNamespace(stdout=None, platform=sys.platform)
    start = partial(subprocess.Popen, process_group=process_group)
    config.exec_provider.subprocess = SimpleNamespace(Popen=start, PIPE=subprocess.PIPE)
    try:
        provider = config.exec_provider.ExecProvider(command, None, config.kube_config.ConfigNode("cluster", cluster))
        status: Entry = provider.run()
    except FileNotFoundError:
        raise ClusterError(f"{name} is not installed. {plugin.get('installHint') or ''}".strip()) from None
    except (config.ConfigException, OSError) as error:
        raise ClusterError(f"{name} failed: {str(error).removeprefix('exec: ')}") from None
    if not (status.get("token") or (status.get("clientCertificateData") and status.get("clientKeyData"))):
        raise ClusterError(f"{name} gave neither a token, nor a certificate and its key.")
    return status


def seconds_until(timestamp: str) -> float:
    """By the machine's clock, as with kubectl: until then a plugin would give the same credential from its cache."""
    return float(_client().config.kube_config.parse_rfc3339(timestamp).timestamp() - time.time())


def pool_manager(settings: Any) -> Any:
    """urllib3's, with no proxy: the client chooses one by other rules than kubectl's, and has SOCKS only from 37."""
    settings.proxy, settings.connection_pool_maxsize = None, 32
    return _client().client.rest.RESTClientObject(settings).pool_manager
