"""Policies as the upstream descheduler sees them: one for it to run, and one that it runs beside us."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..cluster.constraints import REQUIRED
from ..cluster.taints import REMOVAL_KEYS, STEER
from ..config.forms import Place, Raw, documents_of
from ..errors import InputError
from ..strategies.base import Strategy
from ..strategies.table import UPSTREAM
from ..strategies.utilization import DEFAULT_THRESHOLDS
from . import v1alpha2
from .evictor import DEFAULT_EVICTOR
from .finding import POLICY, FoundPolicy, find_policy
from .plugins import write_profile
from .reading import read_found
from .v1alpha2 import KUBERNETES, provider_of

_TAINTS = "RemovePodsViolatingNodeTaints"
_NODE_STATES = (
    *("unschedulable", "not-ready", "unreachable", "network-unavailable", "out-of-service"),
    *("memory-pressure", "disk-pressure", "pid-pressure"),
)
# Upstream takes whole keys, where our default policy ignores taints by their prefix.
_PASSING_KEYS = (
    *(f"node.kubernetes.io/{state}" for state in _NODE_STATES),
    *(f"node.cloudprovider.kubernetes.io/{state}" for state in ("uninitialized", "shutdown")),
    "karpenter.sh/unregistered",
    *sorted(REMOVAL_KEYS),
)
_DEFAULT_ARGS: dict[str, dict[str, Any]] = {
    _TAINTS: {"excludedTaints": _PASSING_KEYS},
    "RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [REQUIRED]},
    "RemovePodsViolatingInterPodAntiAffinity": {},
    "RemovePodsViolatingTopologySpreadConstraint": {},
    "RemoveDuplicates": {},
    "LowNodeUtilization": {
        "useDeviationThresholds": True,
        "thresholds": DEFAULT_THRESHOLDS.low,
        "targetThresholds": DEFAULT_THRESHOLDS.high,
    },
}
# As near as upstream comes to our promises of a destination and of no downtime.
_DEFAULT_EVICTOR_ARGS = {"nodeFit": True, "minReplicas": 2, "ignorePvcPods": True}
_DEFAULT_DOCUMENT = {
    "maxNoOfPodsToEvictTotal": 100,
    "profiles": [write_profile("default", {DEFAULT_EVICTOR: _DEFAULT_EVICTOR_ARGS, **_DEFAULT_ARGS})],
}


def to_upstream(source: Raw | str | None, path: str | None) -> dict[str, Any]:
    """The v1alpha2 document that upstream runs as it is. With neither a source nor a path, our default policy."""
    located = find_policy(source, path) or FoundPolicy(Place(_DEFAULT_DOCUMENT, "the default policy"))
    found, (policy, fields) = located.found, read_found(located)
    if fields is None:
        raise InputError(f"{found.origin} is for Koordinator. The upstream descheduler needs a {v1alpha2.KIND}.")
    document: dict[str, Any] = fields.tidy() | {"apiVersion": v1alpha2.API_VERSION, "kind": v1alpha2.KIND}
    document.pop("metadata", None)
    for raw, profile in zip(document["profiles"], policy.profiles, strict=True):
        # A plugin that is not enabled loses its entry: we do not check its arguments, and upstream would.
        given = {entry["name"]: entry.get("args", {}) for entry in raw.get("pluginConfig", ())}
        names = [strategy.name for strategy in profile.strategies]
        config = {name: given.get(name, {}) for name in (DEFAULT_EVICTOR, *names)}
        for strategy in profile.strategies:
            if obstacle := _obstacle(strategy, config[strategy.name], document):
                raise InputError(f"{found.origin}: {strategy.name}: the upstream descheduler {obstacle}")
        raw.update(write_profile(profile.name, {name: _adapted(name, args) for name, args in config.items()}))
    return document


def warnings_about(source: Raw | str | None, path: str | None) -> list[str]:
    """Each way in which the document from `to_upstream` may differ from what the source deploys."""
    located = find_policy(source, path)
    return list(located.warnings) if located else []


def _obstacle(strategy: Strategy, args: Raw, document: Raw) -> str | None:
    """What we accept and upstream does not."""
    if strategy.name not in UPSTREAM:
        return "does not have this strategy; only k8s_deschedule runs it"
    if strategy.dry_run:
        return "takes dry-run as a flag, not from the policy; remove cmdOptions.dry-run"
    if "podAntiAffinityType" in args:
        return "does not have the argument podAntiAffinityType; only k8s_deschedule takes it"
    if args.get("evictableNamespaces", {}).get("include"):
        return "cannot limit it to some namespaces; use exclude in place of evictableNamespaces.include"
    metrics = args.get("metricsUtilization", {})
    if metrics.get("source") == KUBERNETES and (metrics.get("metricsServer") or "prometheus" in metrics):
        return f"takes nothing beside metricsUtilization.source: {KUBERNETES}"
    sources = [provider["source"] for provider in document.get("metricsProviders", ())]
    collects = KUBERNETES in sources or document.get("metricsCollector", {}).get("enabled")
    if provider_of(strategy) == KUBERNETES and not collects:
        return f"needs an entry in metricsProviders with source: {KUBERNETES}"
    return None


def _adapted(name: str, given: Raw) -> Raw:
    args = {key: value for key, value in given.items() if key not in ("apiVersion", "kind")}
    # Upstream fails on a metricsUtilization that names no source.
    if not any(args.get("metricsUtilization", {}).get(key) for key in ("source", "metricsServer")):
        args.pop("metricsUtilization", None)
    if name == _TAINTS and _acts(args):
        if "includedTaints" in args:
            args["includedTaints"] = [taint for taint in args["includedTaints"] if taint != STEER.key]
        else:
            args["excludedTaints"] = [*args.get("excludedTaints", ()), STEER.key]
    return args


def acts_on_steering(text: str) -> bool | None:
    """Whether a descheduler with this policy evicts pods for our taint. None if the text holds no readable policy."""
    try:
        policies = POLICY.all(documents_of(text, "the policy"), "the policy")
    except InputError:
        return None
    return any(_acts(args) for place in policies for args in _taint_arguments(place.fields)) if policies else None


def _acts(args: Raw) -> bool:
    included = args.get("includedTaints")
    return (
        _is_on(args.get("includePreferNoSchedule"))
        and STEER.key not in _list(args.get("excludedTaints"))
        and (included is None or STEER.key in _list(included))
    )


def _taint_arguments(policy: Raw) -> Iterator[Raw]:
    """Wherever the strategy is enabled, in any dialect."""
    strategy = _mapping(policy, "strategies", _TAINTS)
    if _is_on(strategy.get("enabled")):
        # Under v1alpha1, upstream loses includedTaints.
        yield {**_mapping(strategy, "params"), "includedTaints": None}
    for profile in map(_mapping, _list(policy.get("profiles"))):
        enabled = _list(_mapping(profile, "plugins", "deschedule").get("enabled"))
        if any(_TAINTS in (entry, _mapping(entry).get("name")) for entry in enabled):
            entries = map(_mapping, _list(profile.get("pluginConfig")))
            yield from (_mapping(entry, "args") for entry in entries if entry.get("name") == _TAINTS)


def _mapping(value: object, *keys: str) -> Raw:
    for key in keys:
        value = _mapping(value).get(key)
    return value if isinstance(value, Mapping) else {}


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _is_on(value: object) -> bool:
    return isinstance(value, bool | str) and str(value).lower() == "true"
