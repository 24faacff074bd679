"""Makes our objects of one install equal to its manifests, with server-side apply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..api.client import Api, Json
from ..documents.yaml_writer import to_yaml
from ..errors import ClusterError, EvenkeelError, suppress_status
from .installed import INSTALLABLE, MANAGER, ObjectRef, holds, marked, other_owner, selector
from .readiness import wait_for

_ATTEMPTS = 5
_BOOKKEEPING = {"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"}


@dataclass(frozen=True)
class Difference:
    """A change that an install would make to one object, with its content before and after."""

    action: Literal["create", "update", "replace", "delete"]
    ref: ObjectRef
    before: Json | None
    after: Json | None


def _content(live: Json) -> Json:
    """An object without what the cluster changes by itself."""
    metadata = {key: value for key, value in live["metadata"].items() if key not in _BOOKKEEPING}
    return {key: value for key, value in live.items() if key != "status"} | {"metadata": metadata}


def _foresee(api: Api, ref: ObjectRef, manifest: Json) -> Difference | None:
    """Have the API server try the manifest, without storing it. None if the object is as it should be."""
    for _ in range(_ATTEMPTS - 1):
        with suppress_status(409):
            return _compare(api, ref, manifest)
    return _compare(api, ref, manifest)


def _apply(api: Api, manifest: Json, dry_run: bool = False) -> Json:
    query = {"fieldManager": MANAGER, "force": True, "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
    path = ObjectRef.of(manifest).path
    return api.request("PATCH", path, manifest, query=query, content_type="application/apply-patch+yaml")


def _delete(api: Api, ref: ObjectRef, live: Json) -> None:
    # Without a policy, a Job's pods would be left running.
    options = {"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}}
    with suppress_status(404):
        api.request("DELETE", ref.path, options)


def _compare(api: Api, ref: ObjectRef, manifest: Json) -> Difference | None:
    if (live := ref.read(api)) is None:
        _check_as_new(api, ref, manifest)
        return Difference("create", ref, None, manifest)
    if owner := other_owner(live):
        raise ClusterError(f"{ref} belongs to {owner}, and is never adopted. Manage it there, or remove it first.")
    if live["metadata"].get("deletionTimestamp"):
        raise ClusterError(f"{ref} is being deleted. Run again when it has gone.")
    # A dry run keeps the resourceVersion, so content is compared, and this makes both sides the same revision.
    pinned = manifest["metadata"] | {"resourceVersion": live["metadata"]["resourceVersion"]}
    with suppress_status(422):
        after = _apply(api, manifest | {"metadata": pinned}, dry_run=True)
        if ref.kind == "Job" and holds(live, "Failed"):
            return Difference("replace", ref, live, after)
        return None if _content(after) == _content(live) else Difference("update", ref, live, after)
    # What is valid as a new object, but not as an update, changes a field that is immutable.
    _check_as_new(api, ref, manifest)
    return Difference("replace", ref, live, manifest)


def _check_as_new(api: Api, ref: ObjectRef, manifest: Json) -> None:
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    # The name is looked up after validation, and a binding may refer to a role that is yet to be made.
    harmless = (409, 404) if ref.kind.endswith("Binding") else (409,)
    with suppress_status(*harmless):
        api.request("POST", INSTALLABLE[ref.kind].path(ref.namespace), manifest, query=query)


def install(api: Api, name: str, manifests: Sequence[Json], timeout: float | None, check: bool, diff: bool) -> Json:
    """The module's result. Every object is checked before the first is written. No timeout means no waiting."""
    wanted = {ObjectRef.of(manifest): marked(manifest, name) for manifest in manifests}
    changes = [change for ref, manifest in wanted.items() if (change := _foresee(api, ref, manifest))]
    plan = [*_surplus(api, name, wanted), *changes]
    result: Json = {"server": api.server}
    if not check:
        done: dict[ObjectRef, Difference] = {}
        try:
            _carry_out(api, plan, wanted, None if timeout is None else api.clock.monotonic() + timeout, done)
        except EvenkeelError as error:
            result |= {"failed": True, "msg": str(error)}
        plan = list(done.values())
    if diff:
        result["diff"] = [_diff(change) for change in plan]
    return result | {"changed": bool(plan), "changes": [f"{change.action} {change.ref}" for change in plan]}


def _surplus(api: Api, name: str, wanted: dict[ObjectRef, Json]) -> Iterator[Difference]:
    for kind, resource in INSTALLABLE.items():
        for live in api.list(resource, dict, query={"labelSelector": selector(name)})[0]:
            live = {"apiVersion": resource.group_version, "kind": kind, **live}
            ref = ObjectRef.of(live)
            if ref not in wanted and not other_owner(live) and not live["metadata"].get("deletionTimestamp"):
                yield Difference("delete", ref, live, None)


def _diff(change: Difference) -> Json:
    before, after = (to_yaml(_content(side)) if side else "" for side in (change.before, change.after))
    return {"before_header": str(change.ref), "after_header": str(change.ref), "before": before, "after": after}


def _carry_out(
    api: Api,
    plan: list[Difference],
    wanted: dict[ObjectRef, Json],
    deadline: float | None,
    done: dict[ObjectRef, Difference],
) -> None:
    """An old workload goes before the new one comes, and each object works before the next is written."""
    for gone in plan:
        if gone.before and gone.action in ("delete", "replace"):
            _delete(api, gone.ref, gone.before)
            done[gone.ref] = Difference("delete", gone.ref, gone.before, None)
    changes = {change.ref: change for change in plan}
    for ref, manifest in wanted.items():
        if change := changes.get(ref):
            live = _apply(api, manifest)
            done.pop(ref, None)
            done[ref] = change
        try:
            if deadline is not None:
                wait_for(api, ref, deadline)
        except ClusterError as error:
            if not (change and change.action == "create" and ref.kind == "APIService"):
                raise
            _delete(api, ref, live)
            del done[ref]
            raise ClusterError(
                f"{error} The new APIService was taken back: one that does not answer blocks namespace deletion."
            ) from None
