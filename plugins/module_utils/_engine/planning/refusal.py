"""Why a pod is not moved."""

from __future__ import annotations

from typing import NamedTuple

# Reasons that other code tells apart. The rest are only shown.
OUT_OF_SCOPE = "out of scope"
STATIC = "static pod"
DAEMON = "DaemonSet pod"
NO_DESTINATION = "no usable destination"
LIMIT = "eviction limit"


class Refusal(NamedTuple):
    reason: str  # a few words, by which the pods that stay are counted
    detail: str
    wait: bool = False  # it may go in a later wave


WAIT = Refusal("waiting", "it has to wait for the moves in flight", wait=True)
