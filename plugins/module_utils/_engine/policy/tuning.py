"""The options that change one thing about a policy: `band`, `source` and `evictor`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..cluster.usage import METRICS_API
from ..config.fields import Fields
from ..strategies.band import Band
from ..strategies.base import Strategy
from ..strategies.utilization import band_of
from .evictor import read_evictor
from .model import Policy

_IN_A_POLICY = {
    "band": "set the thresholds of its LowNodeUtilization instead",
    "source": "set metricsUtilization: {source: KubernetesMetrics} in its LowNodeUtilization instead",
}


def tune(policy: Policy, options: Mapping[str, Any]) -> Policy:
    """An option that would have no effect on this policy is an error."""
    given = Fields({name: options.get(name) for name in ("band", "source", "evictor")}, "")
    width, source = given.number("band", 1, 100), given.text("source", ("requests", "metrics"))
    for name, instead in _IN_A_POLICY.items():
        if given.has(name) and not any(isinstance(strategy, Band) for strategy in policy.strategies):
            if options.get("policy") is None and options.get("policy_file") is None:
                given.fail(name, f"has no meaning here, since strategies leaves out {Band.name}")
            if not any(strategy.name == Band.name for strategy in policy.strategies):
                instead = f"leave out either the policy or {name}"
            given.fail(name, f"tunes only the default policy, and you gave your own; {instead}")

    def tuned(strategy: Strategy) -> Strategy:
        if not isinstance(strategy, Band):
            return strategy
        thresholds = band_of(width) if width else strategy.thresholds
        return replace(strategy, thresholds=thresholds, source=METRICS_API if source == "metrics" else None)

    return with_evictor(policy.with_strategies(partial(map, tuned)), given.get("evictor") or {})


def with_evictor(policy: Policy, arguments: Mapping[str, Any]) -> Policy:
    """Lay arguments of DefaultEvictor over each of the policy's profiles."""
    args = Fields(arguments, "evictor")
    if "PodsWithPVC" in str(Fields(args.raw.get("podProtections"), "evictor.podProtections").get("defaultDisabled")):
        args.fail("podProtections.defaultDisabled", "PodsWithPVC is an extra protection; ignorePvcPods: false lifts it")
    profiles = tuple(replace(profile, evictor=read_evictor(args, profile.evictor)) for profile in policy.profiles)
    if profiles:
        args.close()
    return replace(policy, profiles=profiles, not_applying=tuple(dict.fromkeys((*policy.not_applying, *args.notes))))
