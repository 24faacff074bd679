"""The arguments of DefaultEvictor."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from ..config.fields import Fields
from .model import CRITICAL_PRIORITY, DEFAULT_PROTECTIONS, EXTRA_PROTECTIONS, Evictor

DEFAULT_EVICTOR = "DefaultEvictor"

_DEFAULTS = Evictor()
_NO_EVICTION = ("Preferred", "Mandatory")
# Each flag turns a default protection off, or an extra one on.
FLAGS = {
    "evictLocalStoragePods": "PodsWithLocalStorage",
    "evictDaemonSetPods": "DaemonSetPods",
    "evictSystemCriticalPods": "SystemCriticalPods",
    "evictFailedBarePods": "FailedBarePods",
    "ignorePvcPods": "PodsWithPVC",
    "ignorePodsWithoutPDB": "PodsWithoutPDB",
}
# Those that no strategy has.
OWN_ARGUMENTS = (
    *FLAGS,
    "podProtections",
    "priorityThreshold",
    "nodeFit",
    "minReplicas",
    "minPodAge",
    "noEvictionPolicy",
    "namespaceLabelSelector",
)


def read_evictor(args: Fields, base: Evictor = _DEFAULTS) -> Evictor:
    """Each argument that is given takes the place of the base's, and the others stay as they are."""
    listed = args.section("podProtections")
    protections = _protections(base.protections, args, listed)
    classes = _storage_classes(listed.section("config"), protections)
    note_node_fit(args)
    scope = replace(
        base.scope,
        pods=args.selector("labelSelector") if args.has("labelSelector") else base.scope.pods,
        nodes=args.selector_text("nodeSelector") if args.has("nodeSelector") else base.scope.nodes,
    )
    read: dict[str, tuple[str, Any]] = {
        "namespaceLabelSelector": ("namespace_selector", args.selector("namespaceLabelSelector")),
        "priorityThreshold": ("priority_threshold", read_priority_threshold(args)),
        "minReplicas": ("min_replicas", args.integer("minReplicas")),
        "minPodAge": ("min_age", args.duration("minPodAge") or 0),
        "noEvictionPolicy": ("honor_no_eviction", args.text("noEvictionPolicy", _NO_EVICTION) == "Mandatory"),
    }
    return replace(
        base,
        protections=protections,
        protected_storage_classes=base.protected_storage_classes if classes is None else classes,
        scope=scope,
        **dict(field for key, field in read.items() if args.has(key)),
    )


def _protections(base: frozenset[str], args: Fields, listed: Fields) -> frozenset[str]:
    """A list adds to the base's, so that naming one protection never drops another. An empty one clears it."""
    flagged = flagged_protections(args, FLAGS)
    switched = (base ^ DEFAULT_PROTECTIONS) - {FLAGS[flag] for flag in FLAGS if args.has(flag)}
    for key, choices in (("defaultDisabled", DEFAULT_PROTECTIONS), ("extraEnabled", EXTRA_PROTECTIONS)):
        if (names := _once(listed, key, choices)) and flagged:
            flag = next(flag for flag in FLAGS if FLAGS[flag] in flagged)
            args.fail(flag, f"cannot be combined with podProtections; list {FLAGS[flag]} there instead")
        switched = switched - choices if listed.has(key) and not names else switched | names
    return DEFAULT_PROTECTIONS ^ (switched | flagged)


def flagged_protections(args: Fields, flags: Iterable[str]) -> frozenset[str]:
    return frozenset(FLAGS[flag] for flag in flags if args.flag(flag))


def note_node_fit(args: Fields) -> None:
    if not args.flag("nodeFit", default=True):
        args.note("nodeFit", "every move needs a destination; see require_destination")


def read_priority_threshold(args: Fields) -> int | str | None:
    threshold = args.section("priorityThreshold")
    value, name = threshold.integer("value", -(2**31), CRITICAL_PRIORITY), threshold.text("name")
    if value is not None and name:
        threshold.fail("name", f"cannot be combined with {threshold.at('value')}")
    return name or value


def _once(section: Fields, key: str, choices: Collection[str]) -> frozenset[str]:
    names = section.texts(key, choices)
    for number, name in enumerate(names):
        if name in names[:number]:
            section.fail(f"{key}[{number}]", f"{name} is listed twice")
    return frozenset(names)


def _storage_classes(config: Fields, protections: frozenset[str]) -> frozenset[str] | None:
    """None where they are not given."""
    section, key = config.section("PodsWithPVC"), "protectedStorageClasses"
    names = frozenset(item.text("name") or item.missing("name") for item in section.sections(key))
    if names and "PodsWithPVC" not in protections:
        config.note("PodsWithPVC", "no claim is protected, since extraEnabled does not list PodsWithPVC")
        return frozenset()
    return names if section.has(key) else None
