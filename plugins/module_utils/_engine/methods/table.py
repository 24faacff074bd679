"""Every way off a node, in the order in which the planner tries them."""

from __future__ import annotations

from ..live.tracker import MoveTracker
from ..planning.method import Method
from .evict import Evict, EvictionTracker
from .surge import Surge, SurgeTracker

METHODS: dict[type[Method], type[MoveTracker]] = {
    Surge: SurgeTracker,
    Evict: EvictionTracker,
}
