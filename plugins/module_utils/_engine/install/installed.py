"""The objects that an install consists of, and whose they are."""

from __future__ import annotations

from typing import NamedTuple

from ..api.client import Api, Json, Resource
from ..api.resources import RESOURCES
from ..errors import InputError

_RBAC = "rbac.authorization.k8s.io/v1"

# In the order of removal: nothing goes before what depends on it.
INSTALLABLE = {
    resource.kind: resource
    for resource in (
        Resource("APIService", "apiregistration.k8s.io/v1", "apiservices"),
        *(RESOURCES[kind] for kind in ("CronJob", "Job", "Deployment", "PodDisruptionBudget", "Service", "ConfigMap")),
        Resource("RoleBinding", _RBAC, "rolebindings"),
        Resource("Role", _RBAC, "roles"),
        Resource("ClusterRoleBinding", _RBAC, "clusterrolebindings"),
        Resource("ClusterRole", _RBAC, "clusterroles"),
        Resource("ServiceAccount", "v1", "serviceaccounts"),
    )
}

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


class ObjectRef(NamedTuple):
    """The kind, name and namespace that identify an object which a role installs."""

    kind: str
    name: str
    namespace: str | None = None

    @classmethod
    def of(cls, manifest: object) -> ObjectRef:
        match manifest:
            case {"kind": str(kind), "metadata": {"name": str(name)} as metadata} if kind in INSTALLABLE:
                return cls(kind, name, metadata.get("namespace"))
        raise InputError(f"Each manifest needs a name, and one of these kinds: {', '.join(INSTALLABLE)}.")

    @property
    def path(self) -> str:
        return INSTALLABLE[self.kind].path(self.namespace, self.name)

    def read(self, api: Api) -> Json | None:
        return api.get(INSTALLABLE[self.kind], self.name, self.namespace)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def condition(live: Json, kind: str) -> Json:
    """The object's condition of that type, or an empty one."""
    conditions = (live.get("status") or {}).get("conditions") or ()
    return next((entry for entry in conditions if entry["type"] == kind), {})


def holds(live: Json, kind: str) -> bool:
    return condition(live, kind).get("status") == "True"


def explain(state: Json) -> str:
    """A condition, or the state of a container, in words."""
    return ": ".join(filter(None, (state.get("reason"), state.get("message")))).rstrip(".")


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
