"""The objects that an install consists of."""

from __future__ import annotations

from typing import NamedTuple

from ..api.client import Api, Json, Resource
from ..errors import InputError

_RBAC = "rbac.authorization.k8s.io/v1"

# In the order of removal: nothing goes before what depends on it.
INSTALLABLE = {
    resource.kind: resource
    for resource in (
        Resource("APIService", "apiregistration.k8s.io/v1", "apiservices"),
        Resource("CronJob", "batch/v1", "cronjobs"),
        Resource("Job", "batch/v1", "jobs"),
        Resource("Deployment", "apps/v1", "deployments"),
        Resource("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
        Resource("Service", "v1", "services"),
        Resource("ConfigMap", "v1", "configmaps"),
        Resource("RoleBinding", _RBAC, "rolebindings"),
        Resource("Role", _RBAC, "roles"),
        Resource("ClusterRoleBinding", _RBAC, "clusterrolebindings"),
        Resource("ClusterRole", _RBAC, "clusterroles"),
        Resource("ServiceAccount", "v1", "serviceaccounts"),
    )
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
