"""Upstream's descheduler/v1alpha2."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..config.fields import Fields
from ..strategies.table import STRATEGIES
from .evictor import DEFAULT_EVICTOR, OWN_ARGUMENTS, read_evictor
from .model import Policy, Profile
from .plugins import STRATEGY_POINTS, Listed, PluginConfig, check_point
from .providers import Providers, check_providers, read_providers

API_VERSION = "descheduler/v1alpha2"
KIND = "DeschedulerPolicy"
LIMITS = ("maxNoOfPodsToEvictTotal", "maxNoOfPodsToEvictPerNode", "maxNoOfPodsToEvictPerNamespace")
SETTINGS = (
    *LIMITS,
    "nodeSelector",
    "gracePeriodSeconds",
    "evictionFailureEventNotification",
    "metricsProviders",
    "metricsCollector",
)

_IN_EVICTOR = f"it goes under the args of {DEFAULT_EVICTOR}, in a profile's pluginConfig"
_BY_LOAD = "LowNodeUtilization, HighNodeUtilization and Koordinator's strategies"
HOMES = {
    **dict.fromkeys(OWN_ARGUMENTS, _IN_EVICTOR),
    **dict.fromkeys(SETTINGS, "it goes at the top of the policy"),
    **dict.fromkeys(STRATEGY_POINTS, "it goes under a profile's plugins"),
    **dict.fromkeys(("plugins", "pluginConfig"), "it goes in an entry of profiles"),
    "strategies": "it is part of descheduler/v1alpha1; state that version, and remove profiles if it is there",
    "thresholdPriority": f"{_IN_EVICTOR}, as priorityThreshold.value",
    "thresholdPriorityClassName": f"{_IN_EVICTOR}, as priorityThreshold.name",
    "namespaces": f"it goes under a strategy's args; {_BY_LOAD} call it evictableNamespaces",
    "evictableNamespaces": f"it goes under the args of {_BY_LOAD}; the other strategies call it namespaces",
    "labelSelector": f"it goes under the args of {DEFAULT_EVICTOR}, or of a strategy that takes it",
    "includeSoftConstraints": (
        "remove it; if it is true, put constraints: [DoNotSchedule, ScheduleAnyway] "
        "under the args of RemovePodsViolatingTopologySpreadConstraint"
    ),
    "podStatusPhases": "it goes under the args of PodLifeTime, as states",
    "dryRun": "remove it, and run the task in check mode",
}


def read(top: Fields, homes: Mapping[str, str] = HOMES) -> Policy:
    entries, providers = top.sections("profiles"), read_providers(top)
    policy = Policy(
        profiles=tuple(_profile(entry, number, homes) for number, entry in enumerate(entries, 1)),
        nodes=top.selector_text("nodeSelector"),
        grace_period=top.integer("gracePeriodSeconds"),
        report_failures=top.flag("evictionFailureEventNotification"),
    )
    return finish(policy, top, providers, homes)


def finish(policy: Policy, top: Fields, providers: Providers, homes: Mapping[str, str]) -> Policy:
    """Add what Koordinator's dialect states alike, and refuse any key that is left."""
    total, per_node, per_namespace = map(top.integer, LIMITS)
    top.close(homes)
    if not top.has("profiles"):
        top.missing("profiles")
    check_providers(top, providers, policy.strategies)
    return replace(
        policy, max_total=total, max_per_node=per_node, max_per_namespace=per_namespace, prometheus=providers.prometheus
    )


def _profile(entry: Fields, number: int, homes: Mapping[str, str]) -> Profile:
    name, enabled = entry.text("name"), _enabled(entry.section("plugins"))
    config = PluginConfig(entry, (*STRATEGIES, DEFAULT_EVICTOR))
    entry.refuse_strays(homes)
    profile = Profile(
        name or f"profile-{number}", config.strategies(enabled), read_evictor(config.args(DEFAULT_EVICTOR))
    )
    config.pass_over_the_rest()
    return profile


def _enabled(plugins: Fields) -> list[Listed]:
    """The strategies. DefaultEvictor filters whether it is listed or not."""
    strategies = []
    # Upstream's README spells one point in camel case, and its code does not.
    for point in (*STRATEGY_POINTS, "filter", "preevictionfilter", "preEvictionFilter", "presort", "sort"):
        section = plugins.section(point)
        if section.texts("disabled"):
            section.note("disabled", "only what is listed under enabled runs, and DefaultEvictor always does")
        listed = [(name, section, f"enabled[{n}]") for n, name in enumerate(section.texts("enabled"))]
        if point not in ("presort", "sort"):
            for entry in listed:
                check_point(entry, point, (DEFAULT_EVICTOR,))
        elif listed:
            section.note("enabled", "no plugin sorts")
        if point in STRATEGY_POINTS:
            strategies += listed
    return strategies
