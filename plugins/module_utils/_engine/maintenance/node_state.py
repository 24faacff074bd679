"""What a pass keeps in the annotations of its nodes, so that it can be resumed after a kill."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..api.client import Json
from ..cluster.node import BEFORE, KEEP_NODE
from ..cluster.pod import Ref
from ..cluster.times import format_time, parse_time
from ..errors import InputError
from ..live.cordon import cordoned_by, managers_of

MANAGER = "evenkeel-maintenance"
DONE = "evenkeel/maintained"  # on a finished node: the id of the pass, or for one without an id, _UNNAMED
EXPECTED = "evenkeel/before-drain"  # from the cordon to the tasks: a Baseline of the groups that the drain may touch
# Cloud controllers take a node with this label out of their load balancers, which a cordon does not make them do.
NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers"
# Tasks such as "upgrade all packages" mean something else each week.
_RESUMABLE_FOR = 24 * 3600

_UNNAMED = re.compile(r"tasks ([0-9a-f]+) at (\d{4}-\d\d-\d\dT[\d:.]+Z)")


@dataclass(frozen=True, slots=True)
class Baseline:
    """A node as it was just before the tasks."""

    boot_id: str
    container_starts: set[str]
    broken: set[Ref]  # the groups whose pod on it had been broken for minutes
    awaited: dict[Ref, int]  # the others, but for DaemonSets, each with how many members it had at work
    with_data: set[Ref]  # those of them whose pod writes to a hostPath, and could be replaced on another node

    @classmethod
    def of_groups(cls, awaited: dict[Ref, int]) -> Baseline:
        return cls("", set(), set(), awaited, set())

    @classmethod
    def read(cls, text: str, node: str, key: str = BEFORE) -> Baseline:
        try:
            raw = json.loads(text)
            awaited = {Ref(*ref): int(members) for *ref, members in raw["awaited"]}
            broken, with_data = ({Ref(*ref) for ref in raw[field]} for field in ("broken", "withData"))
            return cls(raw["bootID"], set(raw["containerStarts"]), broken, awaited, with_data)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"The annotation {key} of {node} cannot be read. {forget_command(node, key)}") from None

    def __str__(self) -> str:
        awaited = [[*ref, members] for ref, members in self.awaited.items()]
        sets = {"containerStarts": self.container_starts, "broken": self.broken, "withData": self.with_data}
        fields = {"version": 1, "bootID": self.boot_id, "awaited": awaited, **sets}
        return json.dumps(fields, separators=(",", ":"), default=sorted)


@dataclass(frozen=True, slots=True)
class NodeState:
    """How far a pass has come on one node, as its annotations and its cordon tell."""

    metadata: Json

    @property
    def _annotations(self) -> dict[str, str]:
        return self.metadata.get("annotations") or {}

    @property
    def cordon_is_ours(self) -> bool:
        return cordoned_by(self.metadata) == [MANAGER]

    @property
    def is_begun(self) -> bool:
        return self.cordon_is_ours or BEFORE in self._annotations or EXPECTED in self._annotations

    @property
    def done(self) -> str:
        return self._annotations.get(DONE, "")

    @property
    def is_done_without_an_id(self) -> bool:
        return bool(_UNNAMED.fullmatch(self.done))

    @property
    def before(self) -> Baseline | None:
        return self._baseline(BEFORE)

    @property
    def expected(self) -> dict[Ref, int]:
        """How many members each group had before the drain, until `before` takes that over."""
        return noted.awaited if (noted := self._baseline(EXPECTED)) else {}

    def _baseline(self, key: str) -> Baseline | None:
        return Baseline.read(self._annotations[key], self.metadata["name"], key) if key in self._annotations else None

    def keep_from_autoscalers(self) -> dict[str, str | None]:
        """The annotations to add. An autoscaler would take the drained node for an idle one, and delete it."""
        return {key: "true" for key in KEEP_NODE if self._annotations.get(key) != "true"}

    def release_to_autoscalers(self) -> dict[str, str | None]:
        """The annotations to remove: only those that a pass has added."""
        ours = (key for key in KEEP_NODE if managers_of(self.metadata, "metadata", "annotations", key) == [MANAGER])
        return dict.fromkeys(ours)

    def leave_load_balancers(self) -> dict[str, str | None]:
        """The labels to add. kubeadm gives a control-plane node this one for good."""
        return {} if NOT_BALANCED in (self.metadata.get("labels") or {}) else {NOT_BALANCED: "true"}

    def rejoin_load_balancers(self) -> dict[str, str | None]:
        """The labels to remove: only one that a pass has added."""
        return (
            {NOT_BALANCED: None} if managers_of(self.metadata, "metadata", "labels", NOT_BALANCED) == [MANAGER] else {}
        )


@dataclass(frozen=True, slots=True)
class Pass:
    """What tells one pass from another: its id, or else its tasks."""

    id: str
    tasks: str  # a digest of the file

    def mark(self, now: float) -> str:
        return self.id or f"tasks {self.tasks} at {format_time(now)}"

    def finished(self, nodes: Mapping[str, NodeState], now: float) -> set[str]:
        """The nodes that this very pass has done."""
        if self.id:
            return {name for name, node in nodes.items() if node.done == self.id}
        marks = {name: _UNNAMED.fullmatch(node.done) for name, node in nodes.items()}
        times = {name: parse_time(mark[2]) or 0 for name, mark in marks.items() if mark and mark[1] == self.tasks}
        return set(times) if now - max(times.values(), default=0) <= _RESUMABLE_FOR else set()


def metadata_patch(annotations: Mapping[str, str | None], labels: Mapping[str, str | None] | None = None) -> Json:
    """None removes one."""
    return {"metadata": {"annotations": dict(annotations), "labels": dict(labels or {})}}


def forget_command(node: str, key: str = BEFORE) -> str:
    return f"To forget what was on the node: kubectl annotate node {node} {key}-"
