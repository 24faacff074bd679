"""Whose an installed object is."""

from __future__ import annotations

from ..api.client import Json

MANAGER = "evenkeel"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_NAME = "app.kubernetes.io/name"

# The labels, annotations and field managers by which other tools claim an object, even one that we made.
_CLAIMS = {
    "meta.helm.sh/release-name": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd-controller": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "addonmanager.kubernetes.io/mode": "the platform's add-on manager",
}


def marked(manifest: Json, install: str) -> Json:
    """The mark is not in the templates: what is deployed from rendered files belongs to whoever deploys it."""
    metadata = manifest["metadata"]
    labels = {**metadata.get("labels", {}), _NAME: install, _MANAGED_BY: MANAGER}
    return {**manifest, "metadata": {**metadata, "labels": labels}}


def selector(install: str) -> str:
    return f"{_NAME}={install},{_MANAGED_BY}={MANAGER}"


def other_owner(live: Json) -> str | None:
    """Who owns the object, or None if it is ours."""
    metadata = live["metadata"]
    labels = metadata.get("labels") or {}
    writers = [entry for entry in metadata.get("managedFields") or () if not entry.get("subresource")]
    for sign in (*labels, *(metadata.get("annotations") or ()), *(entry.get("manager") for entry in writers)):
        if sign in _CLAIMS:
            return _CLAIMS[sign]
    for owner in metadata.get("ownerReferences") or ():
        return f"the {owner['kind']} {owner['name']}"
    if manager := labels.get(_MANAGED_BY):
        return None if manager == MANAGER else str(manager)
    # A label that was taken off is drift like any other.
    if any(entry.get("manager") == MANAGER and entry.get("operation") == "Apply" for entry in writers):
        return None
    return "someone else"
