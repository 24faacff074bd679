"""Holds as annotations on the Lease. Each has its own, so that `kubectl annotate` can lift it.

Its name is `evenkeel/hold-SCOPE-HASH`, and its value is JSON with the fields of a `Hold`: see `to_annotations`. One
that cannot be read counts as lifted.

One more, `evenkeel/moved`, lists the pods that recent runs have moved, from which a later run may read a hold. It maps
the UID of each to the number of its restarts when a run last watched it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from ..cluster.pod import Ref
from ..cluster.times import format_time, parse_time
from ..errors import InputError
from ..planning.holds import Held, Hold

PREFIX = "evenkeel/hold-"
MOVED = "evenkeel/moved"
# Together they keep the annotations far below Kubernetes' limit of 256 KiB.
_MOST_HOLDS = 100
_MOST_MOVED = 500
_LONGEST_REASON = 400


def annotation_of(hold: Hold) -> str:
    return f"{PREFIX}{hold.scope}-{hashlib.sha256(hold.name.encode()).hexdigest()[:10]}"


def to_annotations(holds: Iterable[Hold]) -> dict[str, str]:
    """If there are too many, those for moves in flight go, and then the oldest on workloads.

    A broken workload also shows in the cluster.
    """
    stored = sorted((h for h in holds if h.stored), key=lambda h: (h.unfinished, h.scope == "workload", -h.since))
    return {
        annotation_of(hold): json.dumps(
            {
                "scope": hold.scope,
                "workload": hold.workload._asdict(),
                "node": hold.node,
                "reason": hold.reason[:_LONGEST_REASON],
                "since": format_time(hold.since),
                "steadySeconds": hold.steady,
                "untilRenewed": hold.until_renewed,
                "expires": hold.expires and format_time(hold.expires),
                "unfinished": hold.unfinished,
            }
        )
        for hold in stored[:_MOST_HOLDS]
    }


def from_annotations(annotations: Mapping[str, str]) -> Iterator[Hold]:
    """An annotation that somebody has edited past reading counts as lifted."""
    for text in (text for key, text in annotations.items() if key.startswith(PREFIX)):
        try:
            raw = json.loads(text)
            if raw["scope"] in get_args(Held):
                yield Hold(
                    scope=raw["scope"],
                    workload=Ref(*(str(raw["workload"][part]) for part in Ref._fields)),
                    node=str(raw["node"]) if raw["node"] else None,
                    reason=str(raw["reason"]),
                    since=parse_time(raw["since"]) or 0,
                    steady=float(raw["steadySeconds"]),
                    until_renewed=bool(raw["untilRenewed"]),
                    expires=parse_time(raw["expires"]),
                    unfinished=bool(raw.get("unfinished")),
                )
        except (InputError, ValueError, KeyError, TypeError):
            continue


def moved_to_text(moved: Mapping[str, int]) -> str | None:
    """If there are too many, the oldest go."""
    return json.dumps(dict(list(moved.items())[-_MOST_MOVED:])) if moved else None


def moved_from_text(text: str | None) -> dict[str, int]:
    try:
        return {uid: int(restarts) for uid, restarts in json.loads(text or "{}").items()}
    except (ValueError, TypeError, AttributeError, OverflowError):
        return {}
