"""Why a node cannot take a pod."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class FaultKind(Enum):
    """The filter that a node fails. Its value describes such a node, with a place for the subject."""

    CORDON = "cordoned"
    TAINT = "with a taint that it does not tolerate"
    NODE_AFFINITY = "outside its node selector or affinity"
    FEATURE = "without the feature {}"
    VOLUME = "out of reach of volume {}"
    CLAIM = "claim {} is in use"
    ATTACH_LIMIT = "at the attach limit of {}"
    HOST_PORT = "with host port {} in use"
    RESOURCE = "short of {}"
    SPREAD = "against its spread by {}"
    POD_AFFINITY = "outside its pod affinity"
    POD_ANTI_AFFINITY = "ruled out by pod anti-affinity"


class Fault(NamedTuple):
    """Why a node cannot take a pod. Code looks at its fields, and only a message holds its words."""

    kind: FaultKind
    subject: str = ""  # such as the resource, the port or the topology key

    def __str__(self) -> str:
        return self.kind.value.format(self.subject)
