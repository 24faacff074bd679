"""The writes of a surge: taking a pod out of its ReplicaSet's control, and giving it back."""

from __future__ import annotations

from collections.abc import Iterable

from ..api.client import Api, Json, Query
from ..api.resources import RESOURCES
from ..cluster.pod import RELEASED, TEMPLATE_HASH, Owner, Pod
from ..errors import ApiError
from .rights import Right

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def rights_to_surge(namespaces: Iterable[str]) -> list[Right]:
    """In these namespaces, or with none in all."""
    fails, off = "would fail before any change", "surge: false"
    patching = [Right("patch", RESOURCES["Pod"], fails, off, namespace=name) for name in sorted(namespaces) or [""]]
    return [*patching, Right("list", RESOURCES["NetworkPolicy"], fails, off)]


def release(api: Api, pod: Pod, owner: Owner, query: Query | None = None) -> Json:
    """The pod goes on serving, and its ReplicaSet creates another.

    It keeps the ReplicaSet as an owner, so that it goes with its Deployment and Argo CD does not prune it.
    """
    changes = {
        "labels": {TEMPLATE_HASH: None},
        "annotations": {RELEASED: pod.labels[TEMPLATE_HASH]},
        "ownerReferences": [{"uid": owner.uid, "controller": False, "blockOwnerDeletion": False}],
    }
    return _patch(api, pod, changes, query)


def restore(api: Api, pod: Pod, owner: Owner, spare: Iterable[Pod] = ()) -> Json | None:
    """The ReplicaSet then has a pod too many, and drops one of the `spare` ones. None if the pod is gone."""
    for replacement in spare:
        try:
            _patch_if_there(api, replacement, {"annotations": {DELETION_COST: str(-(2**31) + 1)}})
        except ApiError:
            # A ReplicaSet drops a pod that is not Ready first in any case. Of two Ready ones, it might drop either.
            if replacement.ready:
                raise
    changes = {
        "labels": {TEMPLATE_HASH: pod.labels.get(TEMPLATE_HASH) or pod.annotations[RELEASED]},
        "annotations": {RELEASED: None},
        "ownerReferences": [{"uid": owner.uid, "controller": True}],
    }
    return _patch_if_there(api, pod, changes)


def _patch_if_there(api: Api, pod: Pod, changes: Json) -> Json | None:
    try:
        return _patch(api, pod, changes)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def _patch(api: Api, pod: Pod, changes: Json, query: Query | None = None) -> Json:
    """It is safe to repeat. A uid cannot change, so the API server refuses the patch for a namesake."""
    path, patch = RESOURCES["Pod"].path(pod.namespace, pod.name), {"metadata": {"uid": pod.uid, **changes}}
    return api.request("PATCH", path, patch, query=query, content_type="application/strategic-merge-patch+json")
