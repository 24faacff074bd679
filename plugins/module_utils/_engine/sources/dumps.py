"""A Snapshot from a dump, in place of a cluster."""

from __future__ import annotations

import os
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..api.resources import RESOURCES
from ..cluster.decoding import Decoder, Object
from ..cluster.selectors import Raw
from ..cluster.snapshot import Snapshot
from ..cluster.times import parse_time
from ..cluster.usage import METRICS_API, Usage
from ..cluster.workload import KNOWN_OWNERS
from ..documents import NotKubernetesError, stream_objects
from ..errors import InputError
from ..scheduler.versions import infer_version
from ..wording import some
from .dump_folder import NEEDED_KINDS, DumpFile, dump_files
from .kinds import DUMP_COMMAND, KINDS, METRICS_KINDS
from .numbers import impossible_number

# Other groups reuse the names of these kinds: Longhorn has a Node, Knative a Service and Volcano a Job.
_API_GROUPS = {"extensions", *(RESOURCES[kind].group for kind in KINDS)}
# A misspelt kind would pass for one that we do not need, and its object would be missing from the plan.
_KIND_BY_LETTERS = {kind.lower(): kind for kind in KINDS}
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_HOW = f"Make one with '{DUMP_COMMAND}'."
# Every cluster has default, kube-node-lease, kube-public and kube-system.
_BUILT_IN_NAMESPACES = 4


def read_snapshot(path: str) -> Snapshot:
    """Read a file, or the JSON and YAML files in a folder and below it."""
    dump = _Dump()
    if os.path.isdir(path):  # noqa: PTH112 - unlike pathlib's, it never raises.
        for file in dump_files(path):
            dump.read_if_needed(file)
    else:
        dump.read(path)
    snapshot = dump.snapshot()
    if not any(kind == "Node" for kind, _, _ in dump.found):
        raise InputError(f"The snapshot {path} holds no nodes. {_HOW}")
    if "Pod" not in snapshot.kinds:
        raise InputError(f"The snapshot {path} holds no listing of pods. {_HOW}")
    return snapshot


class _Found(NamedTuple):
    item: Object
    uid: object
    version: int
    file: str


class _Dump:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str, str], _Found] = {}  # by kind, namespace and name
        self._decoder = Decoder(with_manifests=False)
        self._usage = Usage()
        self._lists: Counter[str] = Counter()
        self._needed_objects = 0
        self._uncollected: list[str] = []
        self._skipped: list[str] = []
        self._namesakes: list[str] = []
        self._newest_text = ""
        self._newest = 0.0

    def read(self, file: str, implied_kind: str = "") -> None:
        for raw in stream_objects(file, lambda kind: self._lists.update([kind]), implied_kind=implied_kind):
            self._needed_objects += raw["kind"] in NEEDED_KINDS
            try:
                self._take(raw, file)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            except _MALFORMED:
                raise InputError(f"{file}: cannot read the {_title(raw)}: a field is missing or malformed.") from None

    def read_if_needed(self, file: DumpFile) -> None:
        """A file that cannot be read fails the task, unless it holds nothing that we need."""
        before = self._needed_objects
        try:
            self.read(file.path, file.implied_kind)
        except InputError as error:
            if self._needed_objects > before or (not isinstance(error, NotKubernetesError) and file.may_be_needed()):
                raise
            self._skipped.append(file.path)
            if kind := file.failed_listing:
                self._uncollected.append(f"{kind} objects ({file.path})")
        else:
            if not Path(file.path).stat().st_size:
                self._skipped.append(file.path)

    def snapshot(self) -> Snapshot:
        # Judged against today, every pod of an old dump would be past its lifetime and every sample stale.
        snapshot = Snapshot(self._newest or time.time())
        snapshot.kinds = {kind for kind, _, _ in self.found} | (self._lists.keys() & KINDS)
        snapshot.version = infer_version(found.item for found in self.found.values())
        # Nodes go first, so that their order does not depend on which pod names one first.
        for (kind, _, name), found in sorted(self.found.items(), key=lambda entry: entry[0][0] != "Node"):
            try:
                snapshot.put(found.item)
            except _MALFORMED:
                raise InputError(f"{found.file}: cannot read the {kind} {name}: a field is malformed.") from None
        if self._usage.nodes or self._usage.pods:
            snapshot.usage[METRICS_API] = self._usage
        if self._skipped:
            snapshot.warnings.append(f"Skipped, as they hold nothing that we need or can read: {some(self._skipped)}.")
        if self._uncollected:
            snapshot.warnings.append(f"The snapshot is partial: it failed to collect {some(self._uncollected)}.")
        if self._namesakes:
            snapshot.warnings.append(
                f"The snapshot mixes dumps of different times or clusters: {some(self._namesakes)} "
                "came with more than one UID, and only the latest counts."
            )
        snapshot.warnings += _gaps(snapshot, {name for kind, _, name in self.found if kind == "Node"}, self._lists)
        return snapshot

    def _take(self, raw: Raw, file: str) -> None:
        kind = raw["kind"]
        if kind in METRICS_KINDS:
            try:
                self._usage.record(kind, raw)
            except InputError as error:
                raise InputError(f"cannot read the {_title(raw)}: {error}") from None
        elif kind in KINDS and (raw.get("apiVersion") or "").rpartition("/")[0] in _API_GROUPS:
            self._keep(self._decoder.decode(kind, raw), raw, file)
        elif kind not in KINDS and (meant := _KIND_BY_LETTERS.get(_letters(kind))):
            self._needed_objects += 1
            raise InputError(f"cannot read the {_title(raw)}: its kind is {kind!r}; did you mean {meant}?")
        with suppress(InputError, *_MALFORMED):
            self._note_time(raw)

    def _keep(self, item: Object, raw: Raw, file: str) -> None:
        metadata = raw["metadata"]
        namespace, name, version = metadata.get("namespace") or "", metadata["name"], metadata.get("resourceVersion")
        if not isinstance(name, str) or not isinstance(namespace, str):
            raise InputError(f"cannot read the {_title(raw)}: its name and namespace must be text. Quote them.")
        if problem := impossible_number(item):
            raise InputError(f"cannot read the {_title(raw)}: {problem}.")
        found = _Found(item, metadata.get("uid"), int(version) if str(version).isdecimal() else 0, file)
        earlier = self.found.setdefault((raw["kind"], namespace, name), found)
        if earlier.uid != found.uid:
            self._namesakes.append(_title(raw))
        if earlier.version < found.version:
            self.found[raw["kind"], namespace, name] = found

    def _note_time(self, raw: Raw) -> None:
        """Look only at fields that record the past: a deletionTimestamp lies in the future."""
        moments = [raw["metadata"].get("creationTimestamp"), raw.get("timestamp"), raw.get("lastTimestamp")]
        for condition in (raw.get("status") or {}).get("conditions") or ():
            moments += (condition.get("lastTransitionTime"), condition.get("lastHeartbeatTime"))
        # The API writes all times in UTC, so they sort as text.
        if (latest := max(filter(None, moments), default="")) > self._newest_text:
            self._newest = max(self._newest, parse_time(latest) or 0.0)
            self._newest_text = latest


def _letters(kind: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", kind))).lower()


def _title(raw: Raw) -> str:
    metadata = raw.get("metadata")
    return f"{raw['kind']} {metadata.get('name') if isinstance(metadata, dict) else 'without metadata'}"


def _gaps(snapshot: Snapshot, nodes: set[str], lists: Counter[str]) -> Iterator[str]:
    """Warnings. `lists` counts the dump's typed lists by the kind that they hold."""
    pods = [pod for pod in snapshot.pods.values() if not pod.finished]
    owners = {pod.owner.ref.kind for pod in pods if pod.owner} & KNOWN_OWNERS
    above = {controller.owner.ref.kind for controller in snapshot.controllers.values() if controller.owner}
    if absent := (owners | (above & {"Deployment"})) - snapshot.kinds:
        yield (
            f"The snapshot has no {', '.join(sorted(absent))} objects, so pods are grouped by their owner references, "
            "a pod without its owner stands for its own template, and a rollout may go unseen."
        )
    if "PodDisruptionBudget" not in snapshot.kinds:
        yield "The snapshot has no PodDisruptionBudgets, so none is assumed."
    if strangers := {str(pod.node) for pod in pods if pod.node and pod.node not in nodes}:
        yield f"Some pods run on nodes that are not in the snapshot: {some(sorted(strangers))}."
    if sign := _sign_of_missing_pods(snapshot, lists):
        yield (
            f"The snapshot looks partial: {sign}. Without the pods of all namespaces, nodes look emptier than they "
            "are. Make it with --all-namespaces."
        )


def _sign_of_missing_pods(snapshot: Snapshot, lists: Counter[str]) -> str | None:
    seen = {pod.namespace for pod in snapshot.pods.values()}
    # 'kubectl cluster-info dump' prints one list of each of these for each namespace that it covers.
    if 0 < lists["Pod"] == lists["ReplicationController"] == lists["Event"] < _BUILT_IN_NAMESPACES:
        return f"it is a cluster-info dump of only {lists['Pod']} of the namespaces"
    expected = {ref.namespace for ref, controller in snapshot.controllers.items() if controller.replicas}
    if usage := snapshot.usage.get(METRICS_API):
        expected |= {str(namespace) for namespace, _ in usage.pods}
    if expected - seen:
        return f"it has workloads or metrics, but no pods, in {some(sorted(expected - seen))}"
    if len(seen) == 1 and lists["Pod"] <= 1 and snapshot.namespaces.keys() != seen:
        return f"all its pods are in the namespace {some(sorted(seen))}"
    return None
