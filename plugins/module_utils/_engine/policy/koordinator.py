"""Koordinator's DeschedulerConfiguration."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.scope import Scope
from ..config.fields import Fields
from ..strategies.table import STRATEGIES
from . import v1alpha2
from .evictor import DEFAULT_EVICTOR, OWN_ARGUMENTS, read_evictor
from .migration import MIGRATION_CONTROLLER, SHARED_FLAGS, MigrationSettings, read_controller
from .model import Evictor, Policy, Profile
from .plugins import LACKING, STRATEGY_POINTS, Listed, PluginConfig, check_known, check_point

KIND = "DeschedulerConfiguration"

_EVICTORS = (MIGRATION_CONTROLLER, DEFAULT_EVICTOR)
_KNOWN = (*STRATEGIES, *_EVICTORS, *LACKING)
_DAEMON = {
    "deschedulingInterval": "each run of the task is one cycle",
    "leaderElection": "runs take turns by their own Lease",
    "clientConnection": "the task's options give the connection",
    **dict.fromkeys(
        ("healthzBindAddress", "metricsBindAddress", "enableProfiling", "enableContentionProfiling"), "no daemon runs"
    ),
}
_HOMES = {
    **{key: v1alpha2.HOMES[key] for key in (*v1alpha2.LIMITS, *STRATEGY_POINTS, "plugins", "pluginConfig")},
    **dict.fromkeys(OWN_ARGUMENTS, f"it goes under the args of {DEFAULT_EVICTOR}, enabled under plugins.filter"),
    **dict.fromkeys(
        (*SHARED_FLAGS, "priorityThreshold", "nodeFit", "labelSelector"),
        f"it goes under the args of the profile's evictor, which is {MIGRATION_CONTROLLER} unless that is disabled",
    ),
    **{key: v1alpha2.HOMES[key] for key in ("namespaces", "evictableNamespaces")},
    "strategies": f"it is part of descheduler/v1alpha1; state that version and kind: {v1alpha2.KIND}",
    "dryRun": f"it goes at the top, or under the args of {MIGRATION_CONTROLLER} or of a strategy that takes it",
}


def read(top: Fields) -> Policy:
    for key, why in _DAEMON.items():
        top.not_applying(key, why)
    entries, dry_run = top.sections("profiles"), top.flag("dryRun")
    profiles: dict[str, Profile] = {}
    grace_periods = set()
    for entry in entries:
        name = entry.text("name") or ("koord-descheduler" if len(entries) == 1 else entry.missing("name"))
        if name in profiles:
            entry.fail("name", f"another profile is called {name[:100]}")
        profiles[name], grace_period = _profile(entry, name, dry_run)
        grace_periods.add(grace_period)
    if len(grace_periods) > 1:
        top.note("profiles", "they differ in defaultDeleteOptions.gracePeriodSeconds, so each pod keeps its own")
    policy = Policy(
        profiles=tuple(profiles.values()),
        nodes=top.selector("nodeSelector"),
        grace_period=grace_periods.pop() if len(grace_periods) == 1 else None,
    )
    return v1alpha2.finish(policy, top, _HOMES)


def _profile(entry: Fields, name: str, dry_run: bool) -> tuple[Profile, int | None]:
    """The profile, and the grace period that it asks for."""
    plugins, nodes = entry.section("plugins"), entry.selector("nodeSelector")
    enabled = [listed for point in STRATEGY_POINTS for listed in _enabled(plugins, point)]
    config = PluginConfig(entry, _KNOWN)
    entry.refuse_strays(_HOMES)
    controller = _controller(plugins, config)
    strategies = config.strategies(enabled)
    if dry_run or controller.dry_run:
        strategies = tuple(replace(strategy, dry_run=True) for strategy in strategies)
    config.pass_over_the_rest()
    return Profile(name, strategies, controller.evictor, nodes), controller.grace_period


def _enabled(plugins: Fields, point: str) -> list[Listed]:
    """`disabled` takes away only the default, which is MigrationController as the filter and the evictor."""
    section = plugins.section(point)
    listed = [(item.text("name") or item.missing("name"), item, "name") for item in section.sections("enabled")]
    for entry in listed:
        check_point(entry, point, _EVICTORS)
    default = [] if point in STRATEGY_POINTS else [(MIGRATION_CONTROLLER, section, "enabled")]
    for item in section.sections("disabled"):
        name = item.text("name") or item.missing("name")
        check_known(name, ("*", *_KNOWN), item, "name")
        if name in ("*", MIGRATION_CONTROLLER):
            default = []
        else:
            item.note("", "only what is listed under enabled runs")
    return default + listed


def _controller(plugins: Fields, config: PluginConfig) -> MigrationSettings:
    evictors, filters = ({name for name, _, _ in _enabled(plugins, point)} for point in ("evict", "filter"))
    if len(evictors) != 1:
        plugins.fail("evict", f"needs exactly one evictor; to use {DEFAULT_EVICTOR}, disable {MIGRATION_CONTROLLER}")
    if MIGRATION_CONTROLLER not in evictors | filters:
        return MigrationSettings(read_evictor(config.args(DEFAULT_EVICTOR)))
    controller = read_controller(config.args(MIGRATION_CONTROLLER))
    if DEFAULT_EVICTOR not in evictors | filters:
        return controller
    return controller._replace(evictor=_both(config.args(DEFAULT_EVICTOR), controller.evictor))


def _both(args: Fields, migrating: Evictor) -> Evictor:
    """A pod must pass DefaultEvictor and MigrationController."""
    default = read_evictor(args)
    thresholds = {default.priority_threshold, migrating.priority_threshold} - {None}
    if len(thresholds) > 1 and any(isinstance(threshold, str) for threshold in thresholds):
        args.fail("priorityThreshold", f"differs from that of {MIGRATION_CONTROLLER}; give both as values, or only one")
    all_claims = "PodsWithPVC" in migrating.protections
    return replace(
        default,
        protections=default.protections | migrating.protections,
        protected_storage_classes=frozenset() if all_claims else default.protected_storage_classes,
        scope=Scope(
            migrating.scope.namespaces,
            migrating.scope.excluded,
            default.scope.pods & migrating.scope.pods,
            default.scope.nodes & migrating.scope.nodes,
        ),
        priority_threshold=min((threshold for threshold in thresholds if threshold is not None), default=None),
        migration=migrating.migration,
    )
