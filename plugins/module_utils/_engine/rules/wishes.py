"""A team's say: our annotations on a pod, its workload or its namespace, of which the nearest wins.

What cannot be read keeps the pod, since whoever wrote it meant something by it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from ..cluster.pod import Pod, Ref
from ..cluster.selectors import Labels
from ..cluster.snapshot import Snapshot
from ..errors import InputError
from .reasons import Reason, Refusal
from .window import parse_window

EXCLUDE, ALLOW_DOWNTIME, SURGE, WINDOW = KEYS = (
    "evenkeel/exclude",
    "evenkeel/allow-downtime",
    "evenkeel/surge",
    "evenkeel/window",
)
# Those that we write on pods and workloads, or read for another purpose.
_OTHER_KEYS = frozenset({"evenkeel/released", "evenkeel/previous-resources", "evenkeel/audit-ignore"})


class Wish(NamedTuple):
    """One annotation, and the object that has it."""

    holder: Ref
    key: str
    value: str

    @property
    def is_true(self) -> bool:
        return self.value.strip().lower() == "true"

    @property
    def fault(self) -> str | None:
        """What is wrong with it, in words that follow its own."""
        if self.key not in KEYS:
            return f"which is no key of ours; did you mean {_near_miss(self.key)}?"
        if self.key != WINDOW:
            return None if self.value.strip().lower() in ("true", "false") else 'which is neither "true" nor "false"'
        try:
            parse_window(self.value)
        except InputError as error:
            return str(error)
        return None

    def __str__(self) -> str:
        noun = {"Namespace": "the namespace", "Pod": "the pod"}.get(self.holder.kind)
        whose = f"{noun} {self.holder.name}" if noun else self.holder
        return f'{whose} is annotated {self.key[:80]}: "{self.value[:80]}"'


def wishes_of(snapshot: Snapshot, pod: Pod) -> dict[str, Wish]:
    """By key."""
    # A ReplicaSet keeps a copy of an annotation that its Deployment has lost, so it counts only where we see no other.
    workload = snapshot.controllers.get(snapshot.workload_ref(pod)) or snapshot.controller_of(pod)
    wishes = wishes_on(snapshot, pod.namespace, workload.ref if workload else None)
    return wishes | read_wishes(Ref(pod.namespace, "Pod", pod.name), pod.annotations) if pod.annotations else wishes


def wishes_on(snapshot: Snapshot, namespace: str, workload: Ref | None) -> dict[str, Wish]:
    """Those of a workload, which may have no pods, and of its namespace."""
    wishes: dict[str, Wish] = {}
    if (around := snapshot.namespaces.get(namespace)) and around.annotations:
        wishes |= read_wishes(Ref(namespace, "Namespace", namespace), around.annotations)
    if workload and (owner := snapshot.controllers.get(workload)) and owner.annotations:
        wishes |= read_wishes(workload, owner.annotations)
    return wishes


def every_wish(snapshot: Snapshot) -> list[Wish]:
    """Each once, and only those that hold for some pod. One that replicas have from their template stands for all."""
    found = {}
    for pod in snapshot.pods.values():
        for wish in wishes_of(snapshot, pod).values():
            holder = snapshot.workload_ref(pod) if wish.holder.kind == "Pod" else wish.holder
            found[holder, wish.key, wish.value] = wish
    return sorted(found.values())


def keeps(wishes: dict[str, Wish], *, is_named: bool = False) -> Refusal | None:
    """Why the pod is not to be disturbed at any time. `is_named` is for a drain whose allow_downtime_for names it."""
    for wish in wishes.values():
        if fault := wish.fault:
            return Refusal(Reason.UNREADABLE_WISH, f"{wish}, {fault}")
    is_excluded = EXCLUDE in wishes and wishes[EXCLUDE].is_true and not is_named
    return Refusal(Reason.EXCLUDED, str(wishes[EXCLUDE])) if is_excluded else None


def outside_window(wishes: dict[str, Wish], now: float, seconds: float, patience: float = 0) -> Refusal | None:
    """For a step that takes at most `seconds`. The refusal passes if the step can start within `patience` seconds."""
    if not (wish := wishes.get(WINDOW)) or wish.fault:
        return None
    window = parse_window(wish.value)
    if (start := window.next_start(now, seconds)) is None:
        detail = f"{wish}, which is shorter than the {seconds:g}s that this may take; lower ready_timeout"
        return Refusal(Reason.OUTSIDE_WINDOW, detail)
    if start <= now:
        return None
    too_late = f"closes within the {seconds:g}s that this may take, and " if window.next_start(now, 0) == now else ""
    detail = f"{wish}, which {too_late}opens next on {window.show(start)}"
    return Refusal(Reason.OUTSIDE_WINDOW, detail, passes=start - now < patience)


def allows_downtime(wishes: dict[str, Wish]) -> bool:
    return ALLOW_DOWNTIME in wishes and wishes[ALLOW_DOWNTIME].is_true


def against_surge(wishes: dict[str, Wish]) -> str | None:
    return str(wishes[SURGE]) if SURGE in wishes and not wishes[SURGE].is_true else None


def read_wishes(holder: Ref, annotations: Labels) -> dict[str, Wish]:
    return {key: Wish(holder, key, annotations[key]) for key in _ours(annotations)}


def _ours(annotations: Labels) -> Iterator[str]:
    return (key for key in annotations if key in KEYS or _near_miss(key))


@lru_cache(maxsize=1024)
def _near_miss(key: str) -> str | None:
    """Another tool's key may end as ours does, so one of its words has to be like our name."""
    words = re.split(r"[./_-]", key[:100].lower())
    if key in _OTHER_KEYS or not get_close_matches("evenkeel", words, cutoff=0.8):
        return None
    return next((own for own in KEYS if get_close_matches(re.split(r"[/-]", own)[-1], words, cutoff=0.75)), None)
