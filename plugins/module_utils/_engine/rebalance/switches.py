"""The options that let more pods move, and what each one costs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from ..planning.moves import Move

Options = Mapping[str, Any]


class Price(IntEnum):
    """The order in which switches are advised."""

    NONE = 0
    SOME = 1
    DOWNTIME = 2


class Switch(NamedTuple):
    """One change to the options of k8s_deschedule."""

    name: str  # by which the reasons that it may lift know it
    apply: Callable[[Options], Options]  # gives the options that change
    price: Price = Price.NONE
    pays: Callable[[Move], object] = lambda move: False  # whether a move bears its cost
    cost: str = ""  # follows a number of pods


def _lift_local_storage(options: Options) -> Options:
    """DefaultEvictor refuses its flags beside its lists, so this keeps to the form that is in use."""
    evictor = options.get("evictor") or {}
    lists = evictor.get("podProtections") or {}
    if not (lists.get("defaultDisabled") or lists.get("extraEnabled")):
        return {"evictor": {**evictor, "evictLocalStoragePods": True}}
    lifted = [*(lists.get("defaultDisabled") or ()), "PodsWithLocalStorage"]
    return {"evictor": {**evictor, "podProtections": {**lists, "defaultDisabled": list(dict.fromkeys(lifted))}}}


SWITCHES = (
    Switch("surge", lambda options: {"surge": True}),
    Switch(
        "ignorePvcPods",
        lambda options: {"evictor": {**(options.get("evictor") or {}), "ignorePvcPods": False}},
        Price.SOME,
        lambda move: move.pod.claims,
        "would wait for a volume to be attached to the new node",
    ),
    Switch(
        "evictLocalStoragePods",
        _lift_local_storage,
        Price.SOME,
        lambda move: move.pod.spec.local_volumes,
        "would lose the contents of an emptyDir or a hostPath",
    ),
    Switch(
        "make_room",
        lambda options: {"make_room": True},
        Price.SOME,
        lambda move: move.frees_room,
        "would move only to make room for another",
    ),
    Switch("allow_downtime", lambda options: {"allow_downtime": True}, Price.DOWNTIME),
)
