"""Reads a cluster, or a dump of one, into a Snapshot."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..api.background import at_once, in_background
from ..api.client import Api
from ..api.connection import connect
from ..api.resources import RESOURCES
from ..cluster.decoding import Decoder, Object
from ..cluster.snapshot import Snapshot
from ..cluster.usage import METRICS_API
from ..cluster.version import Version, decode_version
from ..errors import ApiError, ClusterError, InputError, suppress_status
from ..scheduler.versions import infer_version
from .dumps import read_snapshot
from .kinds import Needs
from .metrics import read_metrics

Listing = tuple[list[Object], str]  # with the resourceVersion to watch from


@dataclass(slots=True)
class Source:
    """A snapshot, and where it came from."""

    snapshot: Snapshot
    api: Api | None
    server: str
    listings: dict[str, Listing] = field(default_factory=dict)  # by kind


def open_cluster(options: Mapping[str, Any], needs: Needs) -> Source:
    if options.get("snapshot"):
        return open_dump(options["snapshot"])
    return read_cluster(connect(options), needs)


def open_dump(path: str) -> Source:
    return Source(read_snapshot(path), None, f"snapshot:{path}")


def read_cluster(api: Api, needs: Needs) -> Source:
    """A kind that we may not list, and that is not required, is noted in `Snapshot.denied`."""
    source = Source(Snapshot(api.clock.now()), api, api.server)
    snapshot, decoder = source.snapshot, Decoder()

    def read(kind: str) -> Listing | None:
        try:
            return list_kind(api, decoder, kind)
        except ApiError as error:
            if error.status != 403 or kind in needs.required:
                raise
            return None

    def read_usage() -> None:
        try:
            if usage := read_metrics(api):
                snapshot.usage[METRICS_API] = usage
        except ClusterError as error:
            snapshot.warnings.append(f"Real use is unknown: {error}")

    # The nodes come first and alone, so that a server which is absent or refuses us is asked only once.
    nodes, kinds = read("Node"), ["Pod", *sorted(needs.listed - {"Node", "Pod"})]
    measuring = in_background(read_usage)
    listings = at_once(partial(read, kind) for kind in kinds)
    measuring.result()
    for kind, listing in zip(["Node", *kinds], [nodes, *listings], strict=True):
        if listing:
            source.listings[kind] = listing
            continue
        snapshot.denied.add(kind)
        if kind not in needs.unwatched:
            snapshot.warnings.append(f"Going on without {RESOURCES[kind].plural}, which we may not list.")
    snapshot.version = _server_version(api) or infer_version(source.listings["Node"][0])
    for kind, (items, _) in source.listings.items():
        snapshot.kinds.add(kind)
        for item in items:
            snapshot.put(item)
    source.listings = {kind: listing for kind, listing in source.listings.items() if kind not in needs.unwatched}
    snapshot.now = api.clock.now()
    return source


def _server_version(api: Api) -> Version | None:
    try:
        return decode_version(api.request("GET", "/version"))
    except ApiError:
        return None


def list_kind(api: Api, decoder: Decoder, kind: str) -> Listing:
    return api.list(RESOURCES[kind], partial(decoder.decode, kind))


def check_cluster(option: str, expected: str | None, uid: str | None, server: str) -> None:
    """`uid` is what `cluster_uid` has found."""
    if expected and expected != uid:
        found = f"its uid is {uid}" if uid else "we cannot get namespaces/kube-system to see"
        raise InputError(f"{option} asks for a kube-system with the uid {expected}, but on {server} {found}")


def cluster_uid(api: Api, warn: Callable[[str], None]) -> str | None:
    """That of kube-system, which lasts as long as the cluster."""
    with suppress_status(403):
        system = api.get(RESOURCES["Namespace"], "kube-system")
        return system["metadata"].get("uid") if system else None
    warn("We may not get namespaces/kube-system, so the result does not tell which cluster it is from.")
    return None
