"""A watch can hang without a sign, so the facts that an eviction rests on are read once more, directly."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial
from typing import Any

from ..api.background import at_once
from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.decoding import Decoder
from ..cluster.node import decode_node
from ..cluster.pod import Owner, Pod, Ref
from ..cluster.snapshot import Snapshot
from ..cluster.workload import Controller
from ..errors import ApiError
from ..planning.moves import Move
from ..sources.watch import version_of
from .heartbeats import Heartbeats
from .observer import Observer


class PreEvictionCheck:
    """What it reads never enters the snapshot, where it might replace something newer. It waits for the watch."""

    def __init__(
        self, api: Api, snapshot: Snapshot, observer: Observer, heartbeats: Heartbeats, warn: Callable[[str], None]
    ) -> None:
        self.heartbeats = heartbeats
        self._api = api
        self._snapshot = snapshot
        self._observer = observer
        self._warn = warn
        self._denied: set[str] = set()

    def confirm(self, move: Move, evicted: Container[str]) -> str:
        """Read the pod, a sibling that is to keep its workload up, their owners, and the destination with its pods.

        Returns the resourceVersion of the pod, which is empty if we may not read it.
        """
        pod, snapshot = move.pod, self._snapshot
        others = (p for p in snapshot.workload(pod).pods if p.uid != pod.uid and p.serving and p.uid not in evicted)
        own = Ref(pod.namespace, "Pod", pod.name)
        # What is read, with its key and its place in the snapshot.
        seen: dict[Ref, tuple[object, Container[Any]]] = {own: (pod.uid, snapshot.pods)}
        if sibling := next(others, None):
            seen[Ref(sibling.namespace, "Pod", sibling.name)] = sibling.uid, snapshot.pods
        owners = [move.workload, pod.owner.ref] if pod.owner else []
        seen |= {ref: (ref, snapshot.controllers) for ref in owners if ref in snapshot.controllers}
        listing: list[Callable[[], Json | None]] = []
        if node := move.placement.node:
            seen[Ref("", "Node", node)] = node, snapshot.nodes
            listing.append(partial(self._observer.expect_pods_on, self._api, node))
        reads: list[Callable[[], Json | None]] = [partial(self._read, r.kind, r.name, r.namespace) for r in seen]
        answers = at_once(reads + listing)
        found = dict(zip(seen, answers, strict=False))

        def doubt() -> str | None:
            for ref, (key, place) in seen.items():
                if found[ref] is None and key in place:
                    return f"{ref} is gone, but its watch has not said so"
            return self._disagreement(move, evicted)

        self._observer.insist(doubt)
        return version_of(found[own] or {})

    def still_serves(self, pod: Pod) -> bool:
        """For the pod that is to take over from the old pod of a surge."""
        return bool((now := self.current(pod)) and now.serving and now.restarts <= pod.restarts)

    def has_stopped_serving(self, released: Pod) -> bool:
        """For a pod that is about to be given back. On a node that has died, it goes on saying that it is Ready."""
        name = released.node or ""
        raw = self._read("Node", name, "")
        node_is_ready = decode_node(raw).ready if raw else raw is not None and self._snapshot.nodes[name].ready
        is_dead = not node_is_ready or self.heartbeats.has_stopped(name)
        return bool((now := self.current(released)) and now.released and (is_dead or not now.ready))

    def is_released(self, pod: Pod) -> bool:
        return bool((now := self.current(pod)) and now.released)

    def is_scaled_to_zero(self, owner: Owner) -> bool:
        raw = self._read(owner.ref.kind, owner.ref.name, owner.ref.namespace)
        now = Decoder().decode(owner.ref.kind, raw) if raw else self._snapshot.controllers.get(owner.ref)
        return isinstance(now, Controller) and not now.replicas

    def is_going(self, pod: Pod) -> bool:
        raw = self._read("Pod", pod.name, pod.namespace)
        if raw == {}:
            self._observer.insist()
            seen = self._snapshot.pods.get(pod.uid)
            return not seen or (seen.terminating and not seen.released)
        return not raw or raw["metadata"].get("uid") != pod.uid or "deletionTimestamp" in raw["metadata"]

    def current(self, pod: Pod) -> Pod | None:
        """None if it is gone, and the pod as it was given if we may not read it."""
        raw = self._read("Pod", pod.name, pod.namespace)
        now = Decoder().decode("Pod", raw) if raw else pod
        return now if raw is not None and isinstance(now, Pod) and now.uid == pod.uid else None

    def _disagreement(self, move: Move, evicted: Container[str]) -> str | None:
        controller = self._snapshot.controller_of(move.pod)
        if not controller or controller.replicas is None or not move.pod.ready:
            return None
        ready = sum(pod.serving and pod.uid not in evicted for pod in self._snapshot.siblings(controller.ref))
        if ready <= controller.ready:
            return None
        return f"we see {ready} Ready pods of {controller.ref}, but its status counts {controller.ready}"

    def _read(self, kind: str, name: str, namespace: str) -> Json | None:
        """None if it is gone, and empty if we may not read it."""
        try:
            raw = self._api.get(RESOURCES[kind], name, namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            if kind not in self._denied:
                self._denied.add(kind)
                self._warn(f"Relying on the watch alone, without a second look before each eviction: {error}")
            return {}
        if raw:
            self._observer.informer.expect(kind, raw)
        return raw
