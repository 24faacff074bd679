"""Works out the policy that the descheduler's Helm chart would run, from its values, its defaults and its flags."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..cluster.constraints import REQUIRED
from ..config.fields import Converted, Fields, resembles
from ..config.forms import Place, Raw
from . import v1alpha1, v1alpha2
from .evictor import DEFAULT_EVICTOR, FLAGS
from .plugins import write_profile

POLICY_KEY, DIALECT_KEY, FLAGS_KEY = "deschedulerPolicy", "deschedulerPolicyAPIVersion", "cmdOptions"
# The flags that the descheduler had until 0.22, and the key of the policy that overrides each.
OLD_FLAGS = {
    "max-pods-to-evict-per-node": "maxNoOfPodsToEvictPerNode",
    "node-selector": "nodeSelector",
    "evict-local-storage-pods": "evictLocalStoragePods",
}
RENDERED = "kubectl get configmap --all-namespaces -l app.kubernetes.io/name=descheduler -o yaml"

_BODIES = {v1alpha1.API_VERSION: "strategies", v1alpha2.API_VERSION: "profiles"}
_OF_A_POLICY = (*_BODIES.values(), *v1alpha2.LIMITS, *FLAGS)
# A chart's version is its minor number: 26 is 0.26.
OLDEST = 18
FIRST_WITH_PROFILES = 30
NEWEST = 36

_RESOURCES = ("cpu", "memory", "pods")
# Each default strategy, with the first version that enables it, and its arguments.
_STRATEGIES: dict[str, tuple[int, Raw]] = {
    "RemoveDuplicates": (OLDEST, {}),
    "RemovePodsHavingTooManyRestarts": (25, {"podRestartThreshold": 100, "includingInitContainers": True}),
    "RemovePodsViolatingNodeTaints": (OLDEST, {}),
    "RemovePodsViolatingNodeAffinity": (OLDEST, {"nodeAffinityType": [REQUIRED]}),
    "RemovePodsViolatingInterPodAntiAffinity": (OLDEST, {}),
    "RemovePodsViolatingTopologySpreadConstraint": (25, {}),
    "LowNodeUtilization": (
        OLDEST,
        {"thresholds": dict.fromkeys(_RESOURCES, 20), "targetThresholds": dict.fromkeys(_RESOURCES, 50)},
    ),
}
_EVICTOR = {"evictLocalStoragePods": True, "ignorePvcPods": True}


@dataclass(slots=True)
class Chart:
    """One release of the chart. Its methods collect the notes and warnings that go with its policy."""

    values: Place
    version: int | None  # None where the file does not say
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if others := [key for key in self._fields.raw if not key.startswith(POLICY_KEY) and key != FLAGS_KEY]:
            self.notes.append(f"{', '.join(others)}: these values set up the chart, not the policy")

    @property
    def _fields(self) -> Fields:
        return Fields(self.values.value, self.values.path, self.notes)

    def runs_dry(self) -> bool:
        flags = self._fields.section(FLAGS_KEY)
        if "dry-run" not in flags.raw:
            return False
        # The chart passes a flag without a value bare, which turns it on.
        dry = flags.flag("dry-run", default=True)
        if not dry and self.version and self.version < FIRST_WITH_PROFILES:
            self._warn(f"chart 0.{self.version} turns even dry-run: false into a dry run, but this run is not one")
        return dry

    def policy(self) -> Place:
        """The policy in the values, over the chart's default."""
        self._check_strays()
        written = self.values.fields.get(POLICY_KEY, {})
        if POLICY_KEY in self.values.fields and not (written and isinstance(written, Mapping)):
            self._fields.fail(
                POLICY_KEY,
                "must be a mapping that holds the policy. If the policy is in a ConfigMap of your own, give that. "
                "For the chart's default policy, remove this key",
            )
        # People set the other dialect's key to null, to be rid of its default.
        unwanted = [key for key in _BODIES.values() if key in written and written[key] is None]
        dialect = self._dialect({key: value for key, value in written.items() if key not in unwanted})
        merged = _merge(written, self._defaults(written, dialect))
        body = {key: value for key, value in merged.items() if key not in unwanted}
        return self.with_flags(Place({"apiVersion": dialect} | body, self.values.origin, self.values.at(POLICY_KEY)))

    def with_flags(self, found: Place) -> Place:
        """The policy with the flags that bear on evictions. As in the descheduler, a key of the policy wins."""
        flags, policy = self._fields.section(FLAGS_KEY), Converted(found.path)
        policy.update(found.fields)
        given: dict[str, Any] = {
            "max-pods-to-evict-per-node": flags.integer("max-pods-to-evict-per-node") or None,  # 0 is no limit
            "node-selector": flags.text("node-selector") or None,
            "evict-local-storage-pods": flags.flag("evict-local-storage-pods", default=True),
        }
        for flag in flags.raw:
            key = OLD_FLAGS.get(flag)
            if key and policy.get(key) is not None:
                flags.note(flag, f"the policy's {key} overrides it")
            elif key in FLAGS and "strategies" not in policy:
                flags.note(flag, f"no descheduler that reads profiles has this flag; give {key} to DefaultEvictor")
            elif key:
                policy.pop(key, None)
                policy.put(key, given[flag], flags.at(flag))
            elif flag != "dry-run":
                self._check_flag(flags, flag)
        return replace(found, value=policy)

    def _check_flag(self, flags: Fields, flag: str) -> None:
        if flag == "policy-config-file":
            self._warn(f"{flags.at(flag)} names a file that we cannot read. If it holds the policy, give that file")
        elif near := resembles(flag, (*OLD_FLAGS, "dry-run")):
            self._warn(f"{flags.at(flag)} is no flag of the descheduler, and is not applied; did you mean {near}?")
        else:
            flags.note(flag, "it has no bearing on what a run evicts")

    def _check_strays(self) -> None:
        """Helm ignores a value that it does not know, and so loses a policy or a limit that is out of place."""
        values = self._fields
        for key in values.raw:
            if key in _OF_A_POLICY:
                problem = f"does not belong here; it goes under {POLICY_KEY}"
            elif key in (*OLD_FLAGS, "dry-run", "dryRun"):
                problem = f"does not belong here; flags such as dry-run go under {FLAGS_KEY}"
            elif near := resembles(key, (POLICY_KEY, DIALECT_KEY, FLAGS_KEY), closely=True):
                problem = "" if near == key else f"unknown key; did you mean {near}?"
            else:
                continue
            if problem and POLICY_KEY not in values.raw:
                values.fail(key, problem)
            if problem:
                self._warn(f"{values.at(key)} is not applied: {problem}")

    def _dialect(self, written: Raw) -> str:
        if stated := self._fields.text(DIALECT_KEY, _BODIES):
            return stated
        for dialect in (v1alpha2.API_VERSION, v1alpha1.API_VERSION):
            if _BODIES[dialect] in written:
                return dialect
        if self.version:
            return _dialect_of(self.version)
        flags = self._fields.section(FLAGS_KEY).raw
        is_old = any(key in written for key in FLAGS) or any(flag in flags for flag in OLD_FLAGS)
        return v1alpha1.API_VERSION if is_old else v1alpha2.API_VERSION

    def _defaults(self, written: Raw, dialect: str) -> Raw:
        """Those of the chart's defaults that take effect."""
        body = _BODIES[dialect]
        if self.version and _dialect_of(self.version) != dialect:
            if not self._fields.has(DIALECT_KEY):
                self._warn(
                    f"chart 0.{self.version} ignores {body} and runs its default policy, but this run follows {body}"
                )
            return {}
        version = self.version or (NEWEST if dialect == v1alpha2.API_VERSION else FIRST_WITH_PROFILES - 1)
        defaults = _default_policy(version)
        if not any(key in written for key in _BODIES.values()):
            note = f"no strategy is given, so the default policy of chart 0.{min(version, NEWEST)} runs"
            self._fields.note(POLICY_KEY, note)
            if not self.version:
                self._warn(f"{note}, which is not evenkeel's own default")
            return defaults
        if body != "strategies" or not isinstance(written.get(body), Mapping):
            return {}
        return {body: self._default_strategies(written[body], defaults[body])}

    def _default_strategies(self, written: Raw, defaults: Raw) -> Raw:
        """Which strategies a chart adds depends on its version, so none is added on a guess."""
        named = {name: entry for name, entry in defaults.items() if self.version or name in written}
        if added := ", ".join(_left_out(written, named)):
            self._fields.note(f"{POLICY_KEY}.strategies", f"the chart's defaults supply {added}")
        if unwritten := ", ".join(name for name in named if name not in written):
            self._warn(
                f"chart 0.{self.version} also enables {unwritten}, and so does this run. "
                "Set enabled to true or false for each to end this warning"
            )
        if others := ", ".join(name for name in defaults if name not in named):
            self._warn(
                f"only the strategies that are written run. Depending on its version, the chart would add {others}. "
                f"Set enabled to true or false for each, or give the policy that the chart renders: {RENDERED}"
            )
        return named

    def _warn(self, text: str) -> None:
        self.warnings.append(f"{self.values.origin}: {text}")


def _dialect_of(version: int) -> str:
    return v1alpha2.API_VERSION if version >= FIRST_WITH_PROFILES else v1alpha1.API_VERSION


def _default_policy(version: int) -> dict[str, Any]:
    enabled = {name: args for name, (since, args) in _STRATEGIES.items() if since <= version}
    if version >= FIRST_WITH_PROFILES:
        return {"profiles": [write_profile("default", {DEFAULT_EVICTOR: _EVICTOR, **enabled})]}
    strategies: dict[str, Any] = {name: {"enabled": True} for name in enabled}
    for name, args in enabled.items():
        if args:
            strategies[name]["params"] = {v1alpha1.GROUPS[name]: args} if name in v1alpha1.GROUPS else args
    return {"strategies": strategies}


def _merge(written: Raw, defaults: Raw) -> dict[str, Any]:
    """As Helm does: mappings merge key by key, null removes a default, and any other value replaces it."""
    merged = dict(written)
    for key, default in defaults.items():
        value = merged.setdefault(key, default)
        if value is None:
            del merged[key]
        elif isinstance(value, Mapping) and isinstance(default, Mapping):
            merged[key] = _merge(value, default)
    return merged


def _left_out(written: Raw, defaults: Raw) -> Iterator[str]:
    """The paths of the defaults that `_merge` adds."""
    for key, default in defaults.items():
        if key not in written:
            yield key
        elif isinstance(written[key], Mapping) and isinstance(default, Mapping):
            yield from (f"{key}.{path}" for path in _left_out(written[key], default))
