"""A kubeconfig's auth-provider (OIDC, and the retired GCP one), which the Python client knows how to refresh."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from ..documents import read_file
from ..errors import ClusterError
from ..libraries import requiring
from .credentials import Credential, bearer
from .kubeconfig import Entry

_RECHECK = 60.0


def ask_provider(provider: Entry, user: str, persist: bool) -> Credential:
    with requiring("kubernetes"):
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader
    name = f"The auth-provider {provider.text('name')}"
    before = dict(provider.entry("config").fields)
    config = {
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": provider.fields}}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    client: Any = Configuration
    loader: Any = KubeConfigLoader
    settings = client()
    try:
        # This writes new tokens into the provider's fields.
        loader(config, "only").load_and_set(settings)
    except Exception as error:  # noqa: BLE001 - it calls several libraries, whose messages may quote the tokens.
        raise ClusterError(f"{name} could not refresh its token ({type(error).__name__}). Log in again.") from None
    token = settings.api_key.get("BearerToken") or settings.api_key.get("authorization")
    if not token:
        raise ClusterError(f"{name} gave no token. Log in again, or change to an exec credential plugin.")
    if persist and provider.file and provider.entry("config").fields != before:
        _save(provider, provider.file.resolve(), user)
    return Credential(bearer(token), expires=time.time() + _RECHECK)


def _save(provider: Entry, file: Path, user: str) -> None:
    with requiring("PyYAML"):
        import yaml
    config: Any = read_file(str(file))[0]
    for entry in config["users"]:
        if entry["name"] == user:
            entry["user"]["auth-provider"] = provider.fields
    try:
        # Replaced in one step: half a kubeconfig would lock its owner out.
        handle, draft = tempfile.mkstemp(dir=file.parent)
        with os.fdopen(handle, "w", encoding="utf-8") as output:
            yaml.safe_dump(config, output, sort_keys=False)
        Path(draft).replace(file)
    except OSError as error:
        raise ClusterError(f"persist_config: cannot write {file}: {error.strerror}.") from None
