"""What a move acts on the cluster with."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..cluster.pod import Pod
from .eviction import Eviction
from .pre_eviction import PreEvictionCheck
from .session import Session

# The seconds for the refusal of an eviction to pass.
_REFUSAL = 30.0


@dataclass(slots=True)
class ClusterAccess:
    """The session, direct reads of what a step rests on, and evictions."""

    session: Session
    check: PreEvictionCheck
    grace_period: int | None
    ready_timeout: float

    def eviction(self, pod: Pod, time_left: float = math.inf) -> Eviction:
        patience = min(_REFUSAL, self.ready_timeout, time_left)
        return Eviction(self.session.api, pod, self.grace_period, self.session.clock, patience, self.check.is_going)
