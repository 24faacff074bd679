"""Every way off a node, in the order in which the planner tries those whose turn has come."""

from __future__ import annotations

from ..live.tracker import MoveTracker
from ..planning.method import Method
from .evict import Evict, EvictionTracker
from .finish import Finish, FinishTracker
from .hand_over import HandOver, HandOverTracker
from .stop import Stop, StopTracker
from .surge import Surge, SurgeTracker

METHODS: dict[type[Method], type[MoveTracker]] = {
    Stop: StopTracker,
    Surge: SurgeTracker,
    HandOver: HandOverTracker,
    Evict: EvictionTracker,
    Finish: FinishTracker,
}
