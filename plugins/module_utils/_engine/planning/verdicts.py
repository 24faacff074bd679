"""What a cluster's admission can say of a replacement, and the protocol through which the planner asks it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ..cluster.pod import Owner, Pod
from ..cluster.quantity import Resources
from ..cluster.workload import Template


class Admitted(NamedTuple):
    """The pod would be created, and would look like this."""

    template: Template


class Rejected(NamedTuple):
    """The pod would not be created."""

    message: str
    # Set where a webhook or a policy decided, which may go by who asks: its words, without the pod's names.
    rule: str | None = None


class QuotaExceeded(NamedTuple):
    """The pod passed everything but this quota, in which the old pod still counts. The amounts are those exceeded."""

    name: str
    requested: Resources
    used: Resources
    hard: Resources


class Unanswered(NamedTuple):
    """Admission failed or took too long, as it probably would for the pod's owner."""

    message: str


class NotAsked(NamedTuple):
    """We cannot get the answer that the pod's owner would get."""

    cause: str  # a clause, such as "we may not create pods"


class EvictionAnswer(NamedTuple):
    """What a dry run of a pod's eviction is told."""

    granted: bool
    starts_a_migration: bool
    message: str


Verdict = Admitted | Rejected | QuotaExceeded | Unanswered | NotAsked


class Reviewer(Protocol):
    """The planner's only way to a cluster's admission."""

    def review(self, pod: Pod) -> Verdict:
        """The verdict on the pod that this pod's owner would create in its place. Nothing is stored."""

    def review_release(self, pod: Pod, owner: Owner) -> str | None:
        """Why the pod could not be released for a surge, if it could not."""

    def review_eviction(self, pod: Pod) -> EvictionAnswer | None:
        """None if we may not ask."""
