"""What became of each workload."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..cluster.pod import Ref
from ..sizing.patches import Values

OutcomeKind = Literal["written", "planned", "patched", "unchanged", "skipped", "restored", "failed", "not_started"]


@dataclass(slots=True)
class WorkloadOutcome:
    """One workload's part of a run. It is filled in as the run goes, so that it is true wherever the run ends."""

    ref: Ref
    kind: OutcomeKind = "not_started"
    reason: str | None = None
    before: Values = field(default_factory=dict)
    after: Values = field(default_factory=dict)  # the values that were asked for, where they differ
    file: str | None = None
    changed: bool = False
    undone: bool = False  # the patch failed, and the workload has its old values again
    helm_release: str | None = None  # as in Managers
    autoscaled: bool = False  # a HorizontalPodAutoscaler scales it on a request that changes

    @property
    def name(self) -> str:
        return f"{self.ref.namespace}/{self.ref}"

    def conclude(self, kind: OutcomeKind, reason: str | None = None) -> None:
        self.kind, self.reason = kind, reason and sentence(reason)


class EndsInCommand(str):
    """Words that end in a command. People copy that, so no full stop may follow."""


def sentence(text: str) -> str:
    return str(text) if isinstance(text, EndsInCommand) else f"{text.rstrip('.')}."
