"""The annotation in which a workload keeps its old requests and limits."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from ..errors import InputError
from ..sizing.patches import GROUPS, RESOURCES, SIDES, Setting, Values, amount

ANNOTATION = "evenkeel/previous-resources"
# The settings of a workload that decide how fast its controller replaces pods. None of them starts a rollout.
MIN_READY = "minReadySeconds"
PACING = (MIN_READY, "maxSurge", "maxUnavailable", "partition")


class Override(NamedTuple):
    """One of those settings, which has our value for as long as our rollout lasts."""

    own: int | str | None
    ours: int


Pacing = dict[str, Override]


class PatchState(StrEnum):
    """How far the last patch of a workload has come."""

    rolling = "rolling"
    done = "done"
    restoring = "restoring"
    failed = "failed"  # the old values are back, and the attempt cost a pod


@dataclass(frozen=True, slots=True)
class Record:
    """The values that a patch replaced, and those that it set. It is written in one request with the patch.

    The state is part of the value because a Deployment copies its annotations to its ReplicaSets, never removes them
    there, and takes them back in `kubectl rollout undo`.
    """

    state: PatchState
    previous: Values
    applied: Values
    pacing: Pacing = field(default_factory=dict)
    reverts: bool = False  # its values are those from before an earlier patch, which was to be restored

    @property
    def unfinished(self) -> bool:
        return self.state in (PatchState.rolling, PatchState.restoring)

    def ended(self, state: PatchState) -> Record | None:
        """What is left afterwards. A restoring leaves no record, unless it failed and the earlier patch stands."""
        if self.reverts:
            return None if state is PatchState.done else Record(PatchState.done, self.applied, self.previous)
        return replace(self, state=state, pacing={})

    def encode(self) -> str:
        raw = {"state": self.state, "previous": _encode(self.previous), "applied": _encode(self.applied)}
        extras = {"pacing": self.pacing, "reverts": self.reverts}
        return json.dumps(raw | {key: value for key, value in extras.items() if value})


def decode_record(text: str | None) -> Record | None:
    """None also for text that we did not write."""
    try:
        raw = json.loads(text or "")
        pacing = {name: Override(own, int(ours)) for name, (own, ours) in raw.get("pacing", {}).items()}
        record = Record(
            PatchState(raw["state"]),
            _decode(raw["previous"]),
            _decode(raw["applied"]),
            pacing,
            bool(raw.get("reverts")),
        )
    except (ValueError, LookupError, TypeError, AttributeError, InputError):
        return None
    is_whole = record.previous and record.previous.keys() == record.applied.keys()
    return record if is_whole and pacing.keys() <= set(PACING) else None


def _encode(values: Values) -> dict[str, str | None]:
    return {"/".join(setting): quantity for setting, quantity in values.items()}


def _decode(raw: dict[str, Any]) -> Values:
    values: Values = {Setting(*key.split("/")): quantity for key, quantity in raw.items()}
    for setting, quantity in values.items():
        if setting.group not in GROUPS or setting.side not in SIDES or setting.resource not in RESOURCES:
            raise ValueError(setting)
        amount(setting, quantity)
    return values
