"""Puts our PreferNoSchedule taint on nodes and takes it off, without ever losing another writer's taint."""

from __future__ import annotations

import threading
from collections.abc import Set
from functools import partial

from ..api.background import at_once
from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.node import is_steering
from ..cluster.taints import STEER
from ..errors import ApiError, ClusterError, NoAnswerError

_NODES = RESOURCES["Node"]
_ATTEMPTS = 10


class Steering:
    """Knows which nodes may have our taint, and changes that. `nodes` starts as those that an earlier run left."""

    def __init__(self, api: Api, nodes: set[str]) -> None:
        self._api = api
        # A node is in here from before we write to it, since a write whose answer is lost may still have happened.
        self.nodes = nodes

    def taint_only(self, wanted: Set[str], seen: Set[str]) -> tuple[list[Json], str | None]:
        """Taint these nodes and no others. `seen` are those of them on which the watch shows the taint.

        Returns the nodes that were written, and the API server's words if it does not let us taint one.
        """
        written = self._set_all(sorted(self.nodes - wanted), steered=False)
        missing = sorted(wanted - (seen & self.nodes))
        self.nodes.update(missing)
        try:
            return written + self._set_all(missing, steered=True), None
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            return written, str(error)

    def clear(self) -> list[Json]:
        return self._set_all(sorted(self.nodes), steered=False)

    def _set_all(self, names: list[str], *, steered: bool) -> list[Json]:
        """One node's refusal does not hold up the others, but we wait for an absent API server only once."""
        absent = threading.Event()

        def attempt(name: str) -> Json | None:
            try:
                return None if absent.is_set() else self._set(name, steered=steered)
            except (ApiError, NoAnswerError) as error:
                if isinstance(error, NoAnswerError) or error.status > 500:
                    absent.set()
                raise

        return [node for node in at_once(partial(attempt, name) for name in names) if node]

    def _set(self, name: str, *, steered: bool) -> Json | None:
        for _ in range(_ATTEMPTS):
            try:
                node = self._api.get(_NODES, name)
                if node:
                    node = self._patch(node, steered=steered)
            except ApiError as error:
                if error.status in (404, 409):
                    continue
                if error.status == 403 and steered:
                    self.nodes.discard(name)
                raise
            if not steered:
                self.nodes.discard(name)
            return node
        raise ClusterError(f"The node {name} changes too often for us to edit its taints.")

    def _patch(self, node: Json, *, steered: bool) -> Json:
        taints = node["spec"].get("taints") or []
        others = [taint for taint in taints if not is_steering(taint["key"], taint["effect"])]
        if steered == (others != taints):
            return node
        ours = [{"key": STEER.key, "effect": STEER.effect}] if steered else []
        # The taints are replaced as one list, so the write must fail if the node has changed since we read it.
        patch = {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {"taints": others + ours},
        }
        path = _NODES.path(name=node["metadata"]["name"])
        return self._api.request("PATCH", path, patch, content_type="application/merge-patch+json")
