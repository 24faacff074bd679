"""What became of each workload."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..cluster.pod import Ref
from ..sizing.patches import Values

Verdict = Literal["written", "planned", "patched", "unchanged", "skipped", "restored", "failed", "not_started"]


@dataclass(slots=True)
class WorkloadOutcome:
    """One workload's part of a run. It is filled in as the run goes, so that it is true wherever the run ends."""

    ref: Ref
    verdict: Verdict = "not_started"
    reason: str | None = None
    before: Values = field(default_factory=dict)
    after: Values = field(default_factory=dict)  # the values that were asked for, where they differ
    file: str | None = None
    changed: bool = False
    undone: bool = False  # the patch failed, and the workload has its old values again

    def conclude(self, verdict: Verdict, reason: str | None = None) -> None:
        self.verdict, self.reason = verdict, reason and sentence(reason)


def sentence(text: str) -> str:
    """With a full stop, unless it ends in a command, which people copy."""
    return text if "run: kubectl " in text else f"{text.rstrip('.')}."
