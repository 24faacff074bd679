"""The options of k8s_rightsize."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..cluster.pod import Ref
from ..errors import InputError
from ..planning.guards import Guards
from ..sizing.patches import Patch, read_patches, read_refs


@dataclass(frozen=True, slots=True)
class RightsizeOptions:
    """Which workloads to patch or to restore, and on what terms."""

    patches: list[Patch]
    to_restore: list[Ref] | None  # None unless the run restores, in which case it has no patches
    output_dir: str | None  # the patches go to files there, and no cluster is asked
    guards: Guards  # each means what it means in a drain
    delete_emptydir_data: bool
    lock_namespace: str

    @classmethod
    def read(cls, params: Mapping[str, Any]) -> RightsizeOptions:
        rows, folder, restore = params["workloads"], params["output_dir"], params["restore"]
        _check_seconds("ready_timeout", params["ready_timeout"], least=1)
        _check_seconds("min_ready_seconds", params["min_ready_seconds"] or 0, least=0)
        if rows is None:
            raise InputError("workloads must be a list of the rows that k8s_qos_audit returns as workloads.")
        if folder is not None and not folder.strip():
            raise InputError("output_dir is empty. Name a folder, or leave the option out to patch the cluster.")
        if folder and restore:
            raise InputError("restore works on a cluster, so it cannot be used with output_dir.")
        patches, refs = ([], read_refs(rows)) if restore else (read_patches(rows), None)
        guards = Guards(
            ready_timeout=params["ready_timeout"],
            min_ready_seconds=params["min_ready_seconds"],
            allow_downtime=params["allow_downtime"],
            allow_downtime_for=frozenset(name.strip() for name in params["allow_downtime_for"] or ()),
        )
        return cls(patches, refs, folder, guards, params["delete_emptydir_data"], params["lock_namespace"])


def _check_seconds(name: str, seconds: int | None, *, least: int) -> None:
    if seconds is None or seconds < least:
        raise InputError(f"{name} must be a number of seconds, at least {least}, not {seconds}.")
