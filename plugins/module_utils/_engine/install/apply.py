"""Server-side apply: what it would change, and making that change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..api.client import Api, Json
from ..errors import ApiError, ClusterError
from .installed import INSTALLABLE, MANAGER, ObjectRef, holds, other_owner

_ATTEMPTS = 5
_BOOKKEEPING = {"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"}


@dataclass(frozen=True)
class Difference:
    """A change that an install would make to one object, with its content before and after."""

    action: Literal["create", "update", "replace", "delete"]
    ref: ObjectRef
    before: Json | None
    after: Json | None


def content(live: Json) -> Json:
    """An object without what the cluster changes by itself."""
    metadata = {key: value for key, value in live["metadata"].items() if key not in _BOOKKEEPING}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}


def foresee(api: Api, manifest: Json) -> Difference | None:
    """Have the API server try the manifest, without storing it. None if the object is as it should be."""
    attempts = _ATTEMPTS
    while True:
        try:
            return _foresee(api, ObjectRef.of(manifest), manifest)
        except ApiError as error:
            attempts -= 1
            if error.status != 409 or not attempts:
                raise


def apply(api: Api, manifest: Json, dry_run: bool = False) -> Json:
    query = {"fieldManager": MANAGER, "force": True, "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
    path = ObjectRef.of(manifest).path
    return api.request("PATCH", path, manifest, query=query, content_type="application/apply-patch+yaml")


def delete(api: Api, ref: ObjectRef, live: Json) -> None:
    # Without a policy, a Job's pods would be left running.
    options = {"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}}
    try:
        api.request("DELETE", ref.path, options)
    except ApiError as error:
        if error.status != 404:
            raise


def _foresee(api: Api, ref: ObjectRef, manifest: Json) -> Difference | None:
    if (live := ref.read(api)) is None:
        _check_as_new(api, ref, manifest)
        return Difference("create", ref, None, manifest)
    if owner := other_owner(live):
        raise ClusterError(f"{ref} belongs to {owner}, and is never adopted. Manage it there, or remove it first.")
    if live["metadata"].get("deletionTimestamp"):
        raise ClusterError(f"{ref} is being deleted. Run again when it has gone.")
    # A dry run keeps the resourceVersion, so content is compared, and this makes both sides the same revision.
    pinned = manifest["metadata"] | {"resourceVersion": live["metadata"]["resourceVersion"]}
    try:
        after = apply(api, manifest | {"metadata": pinned}, dry_run=True)
    except ApiError as error:
        if error.status != 422:
            raise
        # What is valid as a new object, but not as an update, changes a field that is immutable.
        _check_as_new(api, ref, manifest)
        return Difference("replace", ref, live, manifest)
    if ref.kind == "Job" and holds(live, "Failed"):
        return Difference("replace", ref, live, after)
    return None if content(after) == content(live) else Difference("update", ref, live, after)


def _check_as_new(api: Api, ref: ObjectRef, manifest: Json) -> None:
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        api.request("POST", INSTALLABLE[ref.kind].path(ref.namespace), manifest, query=query)
    except ApiError as error:
        # The name is looked up after validation, and a binding may refer to a role that is yet to be made.
        if error.status != 409 and not (error.status == 404 and ref.kind.endswith("Binding")):
            raise
