"""Patches that change nothing but containers' resources, read from the audit's rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..cluster.pod import Ref
from ..cluster.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, parse_quantity
from ..cluster.selectors import Raw
from ..errors import InputError

_TEMPLATE = ("spec", "template", "spec")
POD_SPEC_PATHS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"), _TEMPLATE),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
}
GROUPS = ("initContainers", "containers")
SIDES = ("requests", "limits")
RESOURCES = (CPU, MEMORY, EPHEMERAL_STORAGE)

_LABEL = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
_SUBDOMAIN = re.compile(r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?")


class Setting(NamedTuple):
    """Names one request or limit in a pod template, such as the cpu request of the container `app`."""

    group: str  # one of GROUPS
    container: str
    side: str  # one of SIDES
    resource: str

    def __str__(self) -> str:
        return f"{self.container} {self.side}.{self.resource}"


# The quantity of each setting, as it is written. None stands for one that is not set.
Values = dict[Setting, str | None]
# The group and the name of each container in a pod template, in their order.
Order = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Patch:
    """New requests and limits for one workload."""

    ref: Ref
    values: Values
    order: Order = ()  # empty where it is not known
    set_in: str = ""  # where the values belong, if something would undo a patch of the workload


def strategic_merge(kind: str, values: Values, order: Order = ()) -> dict[str, Any]:
    """The strategic merge patch that gives a workload these values.

    A patch also sorts the containers, and init containers run in their order: the API server follows the patch's order,
    and kustomize puts the patch's containers before all others. So it names those that come earlier too.
    """
    containers: dict[tuple[str, str], dict[str, Any]] = {container: {} for container in order}
    for setting, quantity in values.items():
        containers.setdefault(setting[:2], {}).setdefault(setting.side, {})[setting.resource] = quantity
    patch: dict[str, Any] = {}
    for (group, name), resources in reversed(containers.items()):
        if resources or group in patch:
            patch.setdefault(group, []).insert(0, {"name": name} | ({"resources": resources} if resources else {}))
    for key in reversed(POD_SPEC_PATHS[kind]):
        patch = {key: patch}
    return patch


def amount(setting: Setting, quantity: str | None) -> int | None:
    return None if quantity is None else parse_quantity(setting.resource, quantity)


def read_patches(rows: Sequence[Raw]) -> list[Patch]:
    """Of the rows that have one. A fault in any row is an error."""
    patches: dict[Ref, Patch] = {}
    for index, row in enumerate(rows):
        if row.get("patch") is None:
            _check_unpatched(index, row)
            continue
        ref = _read_ref(index, row)
        try:
            if ref in patches:
                raise InputError("an earlier row names it too")
            patch = read_patch(ref, row["patch"])
            if idle := set(patch.order) - {setting[:2] for setting in patch.values}:
                raise InputError(f"the patch gives no resources to the container {min(idle)[1]}")
            order = _order_in_row(patch.values, row.get("containers"))
            patches[ref] = Patch(ref, patch.values, order, str(row.get("set_in") or ""))
        except InputError as error:
            raise InputError(f"workloads[{index}] ({ref.namespace}/{ref}): {error}.") from None
    return list(patches.values())


def read_refs(rows: Sequence[Raw]) -> list[Ref]:
    """The workloads among the rows that can be patched at all."""
    for index, row in enumerate(rows):
        _check_unpatched(index, row)
    patchable = ((index, row) for index, row in enumerate(rows) if _kind(row) in POD_SPEC_PATHS or "pods" not in row)
    return list(dict.fromkeys(_read_ref(index, row) for index, row in patchable))


def read_patch(ref: Ref, patch: object) -> Patch:
    path, order = "patch", []
    for key in POD_SPEC_PATHS[ref.kind]:
        patch, path = _mapping(patch, path, [key])[key], f"{path}.{key}"
    values: Values = {}
    for group, containers in _mapping(patch, path, GROUPS).items():
        if not isinstance(containers, list) or not containers:
            raise InputError(f"{path}.{group} must be a list of containers")
        for index, container in enumerate(containers):
            for setting, quantity in _read_container(group, container, f"{path}.{group}[{index}]"):
                if setting in values:
                    raise InputError(f"the patch sets {setting} twice")
                values[setting] = quantity
            order.append((group, container["name"]))
    if not values:
        raise InputError(f"{path} sets no request and no limit")
    check_limits(values)
    return Patch(ref, values, tuple(order))


def check_containers(values: Values, containers: Order) -> None:
    for setting in values:
        if setting[:2] not in containers:
            names = ", ".join(name for group, name in containers if group == setting.group)
            raise InputError(f"it has no {setting.container} among its {setting.group} ({names or 'none'})")


def check_limits(values: Values) -> None:
    """The API server refuses a request above its limit."""
    for setting, quantity in values.items():
        limit = values.get(setting._replace(side="limits"))
        if quantity and limit and parse_quantity(setting.resource, quantity) > parse_quantity(setting.resource, limit):
            raise InputError(f"{setting} would be {quantity}, which is above the limit of {limit}")


def _kind(row: Raw) -> str:
    return str(row.get("workload")).partition("/")[0]


def _check_unpatched(index: int, row: Raw) -> None:
    """A row without a patch is passed over, but something that is no row at all must not be."""
    if not (row.get("namespace") and row.get("workload")) or "suggested_request" in row or "remedy" in row:
        raise InputError(
            f"workloads[{index}] is not a row of the workloads that k8s_qos_audit returns. "
            "A row has namespace, workload (such as Deployment/web) and patch."
        )


def _read_ref(index: int, row: Raw) -> Ref:
    namespace, (kind, _, name) = row.get("namespace"), str(row.get("workload")).partition("/")
    if not isinstance(namespace, str) or not _LABEL.fullmatch(namespace):
        raise InputError(f"workloads[{index}].namespace: {str(namespace)[:80]!r} is not the name of a namespace.")
    if kind not in POD_SPEC_PATHS or not _SUBDOMAIN.fullmatch(name):
        raise InputError(
            f"workloads[{index}].workload: {str(row.get('workload'))[:80]!r} is not a kind and a name, such as "
            f"Deployment/web. The kinds are {', '.join(POD_SPEC_PATHS)}."
        )
    return Ref(namespace, kind, name)


def _read_container(group: str, raw: object, path: str) -> Iterator[tuple[Setting, str]]:
    container = _mapping(raw, path, ("name", "resources"))
    name = container.get("name")
    if not isinstance(name, str) or not _LABEL.fullmatch(name):
        raise InputError(f"{path}.name must be the name of a container")
    if "resources" not in container:
        return  # It only keeps its place in the order.
    for side, amounts in _mapping(container["resources"], f"{path}.resources", SIDES).items():
        for resource, given in _mapping(amounts, f"{path}.resources.{side}", RESOURCES).items():
            setting = Setting(group, name, side, resource)
            yield setting, _read_quantity(setting, given)


def _read_quantity(setting: Setting, given: object) -> str:
    text = str(given).strip()
    try:
        parse_quantity(setting.resource, text)
    except InputError as error:
        raise InputError(f"{setting}: {error}") from None
    if setting.resource != CPU and text.endswith("m"):
        raise InputError(f"{setting}: {text} is thousandths of a byte; write {text[:-1]}Mi")
    return text


def _mapping(raw: object, path: str, keys: Sequence[str]) -> Raw:
    if not isinstance(raw, Mapping) or not raw:
        raise InputError(f"{path} must be a mapping with {' or '.join(keys)}")
    for key in raw:
        if key not in keys:
            raise InputError(
                f"{path}.{str(key)[:60]} is not allowed, since a patch may change only containers' resources. "
                f"That place takes {' or '.join(keys)}"
            )
    return raw


def _order_in_row(values: Values, containers: object) -> Order:
    """The audit's row lists the containers, so their order and a wrong name show even where no cluster is asked."""
    order = tuple(
        ("containers" if each.get("role", "app") == "app" else "initContainers", str(each.get("name")))
        for each in (containers if isinstance(containers, list) else ())
        if isinstance(each, Mapping) and not each.get("injected")
    )
    if order:
        check_containers(values, order)
    return order
