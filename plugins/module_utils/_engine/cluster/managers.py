"""Who else writes a workload, and would undo a change to it."""

from __future__ import annotations

from typing import NamedTuple

from .selectors import Raw

_ARGO_MARKS = ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance")
# Argo CD may also track by app.kubernetes.io/instance, which everybody uses. Then only these tell.
_ARGO_FIELD_MANAGERS = ("argocd-controller", "argocd-application-controller")
_FLUX_MARKS = ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name")


class Managers(NamedTuple):
    """Those that have left their mark on a workload. Several may have, as when Flux installs a Helm release."""

    syncer: str | None = None  # Argo CD or Flux
    owner: str | None = None  # as Kind/name, whether or not it calls itself the controller
    add_on: bool = False  # the cluster's add-on manager keeps it as the provider wrote it
    helm_release: str | None = None  # empty if its name is not known


def decode_managers(metadata: Raw) -> Managers:
    marks = {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}
    writers = (entry.get("manager") for entry in metadata.get("managedFields") or ())
    syncer = release = None
    if any(mark in marks for mark in _ARGO_MARKS) or any(writer in _ARGO_FIELD_MANAGERS for writer in writers):
        syncer = "Argo CD"
    elif any(mark in marks for mark in _FLUX_MARKS):
        syncer = "Flux"
    if marks.get("app.kubernetes.io/managed-by") == "Helm" or "meta.helm.sh/release-name" in marks:
        release = str(marks.get("meta.helm.sh/release-name") or marks.get("app.kubernetes.io/instance") or "")
    owner = next((f"{each['kind']}/{each['name']}" for each in metadata.get("ownerReferences") or ()), None)
    return Managers(syncer, owner, marks.get("addonmanager.kubernetes.io/mode") == "Reconcile", release)
