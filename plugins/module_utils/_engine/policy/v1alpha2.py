"""Upstream's descheduler/v1alpha2, with the limits and the metrics providers that Koordinator's dialect has too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from ..cluster.usage import METRICS_API
from ..config.fields import Fields
from ..strategies.base import Strategy
from ..strategies.table import STRATEGIES
from .evictor import DEFAULT_EVICTOR, OWN_ARGUMENTS, read_evictor
from .model import Policy, Profile, PrometheusProvider
from .plugins import STRATEGY_POINTS, Listed, PluginConfig, check_point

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
KUBERNETES, PROMETHEUS = "KubernetesMetrics", "Prometheus"


def read(top: Fields, homes: Mapping[str, str] = HOMES) -> Policy:
    entries = top.sections("profiles")
    policy = Policy(
        profiles=tuple(_profile(entry, number, homes) for number, entry in enumerate(entries, 1)),
        nodes=top.selector_text("nodeSelector"),
        grace_period=top.integer("gracePeriodSeconds"),
        report_failures=top.flag("evictionFailureEventNotification"),
    )
    return finish(policy, top, homes)


def finish(policy: Policy, top: Fields, homes: Mapping[str, str]) -> Policy:
    """Add what Koordinator's dialect states alike, and refuse any key that is left."""
    providers, prometheus = _read_providers(top)
    total, per_node, per_namespace = map(top.integer, LIMITS)
    top.close(homes)
    if not top.has("profiles"):
        top.missing("profiles")
    _check_providers(top, providers, policy.strategies)
    return replace(
        policy, max_total=total, max_per_node=per_node, max_per_namespace=per_namespace, prometheus=prometheus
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


def _read_providers(top: Fields) -> tuple[dict[str, Fields], PrometheusProvider | None]:
    """The entry of each source of real load that a policy declares, and where its Prometheus is."""
    entries: dict[str, Fields] = {}
    for entry in top.sections("metricsProviders"):
        source = entry.text("source", (KUBERNETES, PROMETHEUS)) or entry.missing("source")
        if source in entries:
            entry.fail("source", f"{source} is configured twice")
        if source == KUBERNETES and entry.has("prometheus"):
            entry.fail("prometheus", f"needs source: {PROMETHEUS}")
        entries[source] = entry
    collector = top.section("metricsCollector")
    if collector.flag("enabled"):
        if KUBERNETES in entries:
            collector.fail("enabled", f"cannot be combined with the provider {KUBERNETES}, which replaces it")
        entries[KUBERNETES] = collector
    return entries, _prometheus(entries[PROMETHEUS].section("prometheus")) if PROMETHEUS in entries else None


def provider_of(strategy: Strategy) -> str | None:
    return strategy.usage_source and (KUBERNETES if strategy.usage_source == METRICS_API else PROMETHEUS)


def _check_providers(top: Fields, providers: dict[str, Fields], strategies: Iterable[Strategy]) -> None:
    """The metrics API needs no provider, since there is nothing to say about it."""
    needed = {provider_of(strategy): strategy.name for strategy in strategies}
    if PROMETHEUS in needed and PROMETHEUS not in providers:
        top.fail("metricsProviders", f"needs an entry with source: {PROMETHEUS}, which {needed[PROMETHEUS]} queries")
    for source, entry in providers.items():
        if source not in needed:
            entry.note("", f"no enabled strategy has metricsUtilization.source: {source}")


def _prometheus(section: Fields) -> PrometheusProvider:
    url = section.text("url") or section.missing("url")
    if not _is_url(url):
        section.fail("url", "must be like https://prometheus.example:9090")
    if not section.has("authToken"):
        return PrometheusProvider(url)
    token = section.section("authToken")
    if not token.has("secretReference"):
        token.missing("secretReference")
    secret = token.section("secretReference")
    namespace, name = secret.text("namespace"), secret.text("name")
    return PrometheusProvider(url, (namespace or secret.missing("namespace"), name or secret.missing("name")))


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and text.split() == [text]
    except ValueError:
        return False
