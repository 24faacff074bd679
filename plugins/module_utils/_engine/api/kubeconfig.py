"""The cluster and the user to connect as, from kubeconfigs or a pod's service account."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..documents import parse_text, read_file
from ..documents.reader import MAX_CONFIG_VALUES
from ..errors import InputError
from .library import choose_context, explaining, saver, server_of_pod

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# The client checks no types, and would take insecure-skip-tls-verify: "false" for true.
_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("server", "proxy-url", "tls-server-name", "as", "as-uid", *_PATHS), (str, "text")),
    **dict.fromkeys(("exec", "auth-provider", "as-user-extra"), (dict, "a mapping")),
    "token": (str | int, "text"),
    "as-groups": (list, "a list"),
    "insecure-skip-tls-verify": (bool, "true or false"),
}


@dataclass(frozen=True, repr=False)
class KubeconfigContext:
    """The fields of the cluster and of the user that a context of a kubeconfig names."""

    cluster: dict[str, Any] = field(default_factory=dict)
    user: dict[str, Any] = field(default_factory=dict)
    save: Callable[[], None] | None = None  # Writes refreshed tokens back to their file.


def is_inline_text(kubeconfig: object) -> bool:
    return isinstance(kubeconfig, str) and ("\n" in kubeconfig.strip() or kubeconfig.lstrip().startswith("{"))


def find_context(kubeconfig: object, name: str | None, service_account: Path) -> KubeconfigContext | None:
    """The option wins, then KUBECONFIG, then the default file, then the pod's service account."""
    if configs := _read(kubeconfig):
        with explaining(", ".join(dict.fromkeys(path or "kubeconfig" for path, _ in configs))):
            # As with kubectl, the first file's current-context wins.
            name = name or next(filter(None, (config.get("current-context") for _, config in configs)), None)
            cluster, user = (_fields(*entry) for entry in choose_context(configs, name))
            return KubeconfigContext(cluster, user, saver({path: config for path, config in configs if path}))
    if name:
        raise InputError(f"The context {name} was asked for, but there is no kubeconfig.")
    token, authority = str(service_account / "token"), str(service_account / "ca.crt")
    if not (os.environ.get("KUBERNETES_SERVICE_HOST") and _existing([token])):
        return None
    with explaining("The pod's service account"):
        server = server_of_pod(token, authority)
    return KubeconfigContext({"server": server, "certificate-authority": authority}, {"tokenFile": token})


def _read(kubeconfig: object) -> list[tuple[str, Any]]:
    """Each document with its path. The client's own reading takes only UTF-8, and lets a repeated key win."""
    if isinstance(kubeconfig, Mapping) and kubeconfig:
        return [("", copy.deepcopy(dict(kubeconfig)))]
    if is_inline_text(kubeconfig):
        return [("", config) for config in parse_text(str(kubeconfig), "kubeconfig", MAX_CONFIG_VALUES) or [{}]]
    named = kubeconfig or os.environ.get("KUBECONFIG")
    paths = named.split(os.pathsep) if isinstance(named, str) and named else named or ["~/.kube/config"]
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise InputError("kubeconfig must be a path, a list of paths or a mapping.")
    configs = [(file, config) for file in _existing(paths) for config in read_file(file, MAX_CONFIG_VALUES)]
    # Going on to the default or to the pod's own cluster would turn a typing error into evictions elsewhere.
    if named and not configs:
        problem = "is empty" if _existing(paths) else "does not exist"
        raise InputError(f"{'kubeconfig' if kubeconfig else 'KUBECONFIG'}: {', '.join(paths)} {problem}.")
    return configs


def _existing(paths: list[str] | tuple[str, ...]) -> list[str]:
    # Unlike pathlib's, these two never raise: not for an unknown user, nor for a folder that we may not enter.
    return list(filter(os.path.exists, (os.path.expanduser(path.strip()) for path in paths)))  # noqa: PTH111


def _fields(path: str, entry: dict[str, Any]) -> dict[str, Any]:
    """With whole paths, because the client starts a user's paths at the file of the cluster."""
    fields = {key: value for key, value in entry.items() if value not in (None, "")}
    for key, (kind, wanted) in _TYPES.items():
        if key in fields and not isinstance(fields[key], kind):
            raise InputError(f"{path or 'kubeconfig'}: {key} must be {wanted}.")
    folder = Path(path).parent.absolute()
    if os.sep in fields.get("exec", {}).get("command", ""):
        fields["exec"] = fields["exec"] | {"command": str(folder / fields["exec"]["command"])}
    return fields | {key: str(folder / fields[key]) for key in _PATHS if key in fields}
