"""Cordons and uncordons nodes, and tells whose cordon a node has."""

from __future__ import annotations

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.node import decode_node
from ..cluster.snapshot import Snapshot

NODES = RESOURCES["Node"]


def read_nodes(api: Api) -> tuple[Snapshot, dict[str, Json]]:
    """A snapshot that holds nothing but the nodes, and the metadata of each by its name."""
    snapshot, listed = Snapshot(api.clock.now()), api.list(NODES, lambda raw: (decode_node(raw), raw["metadata"]))[0]
    for node, _ in listed:
        snapshot.put(node)
    return snapshot, {node.name: metadata for node, metadata in listed}


def patch_node(api: Api, name: str, patch: Json, manager: str = "evenkeel") -> Json:
    """Returns the node as it is afterwards. The API server notes `manager` as the owner of the fields that change."""
    path, query = NODES.path(name=name), {"fieldManager": manager}
    return api.request("PATCH", path, patch, query=query, content_type="application/merge-patch+json")


def cordon_patch(*, cordoned: bool) -> Json:
    return {"spec": {"unschedulable": cordoned or None}}


def cordoned_by(metadata: Json) -> list[str]:
    """Unlike a mark of our own, this cannot go stale when somebody uncordons the node and cordons it again."""
    return managers_of(metadata, "spec", "unschedulable")


def managers_of(metadata: Json, *path: str) -> list[str]:
    """Those whom the API server has noted as the owners of a field."""
    owned = [(entry["manager"], entry.get("fieldsV1") or {}) for entry in metadata.get("managedFields") or ()]
    for step in path:
        owned = [(manager, fields[f"f:{step}"]) for manager, fields in owned if f"f:{step}" in fields]
    return [manager for manager, _ in owned]
