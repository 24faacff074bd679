"""Make our objects of one install equal to its manifests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..api.client import Api, Json
from ..documents.yaml_writer import to_yaml
from ..errors import ClusterError, EvenkeelError
from .apply import Difference, apply, content, delete, foresee
from .installed import INSTALLABLE, ObjectRef, marked, other_owner, selector
from .readiness import wait_for


def install(api: Api, name: str, manifests: Sequence[Json], timeout: float | None, check: bool, diff: bool) -> Json:
    """The module's result. Every object is checked before the first is written. No timeout means no waiting."""
    wanted = {ObjectRef.of(manifest): marked(manifest, name) for manifest in manifests}
    changes = [change for manifest in wanted.values() if (change := foresee(api, manifest))]
    plan = [*_surplus(api, name, wanted), *changes]
    result: Json = {"server": api.server}
    if not check:
        writer = _Writer(api, None if timeout is None else api.clock.monotonic() + timeout)
        try:
            writer.carry_out(plan, wanted)
        except EvenkeelError as error:
            result |= {"failed": True, "msg": str(error)}
        plan = writer.done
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
    before, after = (to_yaml(content(side)) if side else "" for side in (change.before, change.after))
    return {"before_header": str(change.ref), "after_header": str(change.ref), "before": before, "after": after}


@dataclass
class _Writer:
    api: Api
    deadline: float | None
    done: list[Difference] = field(default_factory=list)

    def carry_out(self, plan: Sequence[Difference], wanted: dict[ObjectRef, Json]) -> None:
        """An old workload goes before the new one comes, and each object works before the next is written."""
        for gone in plan:
            if gone.before and gone.action in ("delete", "replace"):
                delete(self.api, gone.ref, gone.before)
                self.done.append(Difference("delete", gone.ref, gone.before, None))
        changes = {change.ref: change for change in plan}
        for ref, manifest in wanted.items():
            created = None
            if change := changes.get(ref):
                live = apply(self.api, manifest)
                self.done = [*(other for other in self.done if other.ref != ref), change]
                created = live if change.action == "create" else None
            if self.deadline is not None:
                self._wait(ref, self.deadline, created)

    def _wait(self, ref: ObjectRef, deadline: float, created: Json | None) -> None:
        try:
            wait_for(self.api, ref, deadline)
        except ClusterError as error:
            if not (created and ref.kind == "APIService"):
                raise
            delete(self.api, ref, created)
            self.done.pop()
            raise ClusterError(
                f"{error} The new APIService was taken back: one that does not answer blocks namespace deletion."
            ) from None
