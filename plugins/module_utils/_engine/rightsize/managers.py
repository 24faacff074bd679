"""Who else writes a workload, and would undo a patch."""

from __future__ import annotations

from ..cluster.selectors import Raw

_THROUGH_GIT = "Write the patch with output_dir, and commit it to the repository that it syncs from"
_ARGO_MARKS = ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance")
# Argo CD may also track by app.kubernetes.io/instance, which everybody uses. Then only these tell.
_ARGO_FIELD_MANAGERS = ("argocd-controller", "argocd-application-controller")
_FLUX_MARKS = ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name")


def managed_by(metadata: Raw) -> str | None:
    """The controller that would undo a patch at once, and the way forward."""
    marks = _marks(metadata)
    writers = [entry.get("manager") for entry in metadata.get("managedFields") or ()]
    if any(mark in marks for mark in _ARGO_MARKS) or any(writer in _ARGO_FIELD_MANAGERS for writer in writers):
        return f"Argo CD manages it. {_THROUGH_GIT}"
    if any(mark in marks for mark in _FLUX_MARKS):
        return f"Flux manages it. {_THROUGH_GIT}"
    if owners := metadata.get("ownerReferences"):
        return f"An operator manages it. Set the values in {owners[0]['kind']}/{owners[0]['name']}, which owns it"
    if marks.get("addonmanager.kubernetes.io/mode") == "Reconcile":
        return "The cluster's add-on manager manages it. Set the values through your provider"
    return None


def helm_release(metadata: Raw) -> str | None:
    marks = _marks(metadata)
    if marks.get("app.kubernetes.io/managed-by") == "Helm" or "meta.helm.sh/release-name" in marks:
        name = marks.get("meta.helm.sh/release-name") or marks.get("app.kubernetes.io/instance")
        return f"the Helm release {name}" if name else "a Helm release"
    return None


def _marks(metadata: Raw) -> dict[str, str]:
    return {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}
