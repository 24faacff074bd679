"""Inventory hosts that are one cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


def twins(identities: Iterable[Mapping[str, Any]], own: Mapping[str, Any]) -> list[str]:
    """The hosts of `own`'s cluster, itself included. A host that reached no cluster has an empty identity."""

    def same(other: Mapping[str, Any]) -> bool:
        key = "cluster" if own["cluster"] and other["cluster"] else "server"
        return bool(own[key] == other[key])

    return [other["host"] for other in identities if other and same(other)]
