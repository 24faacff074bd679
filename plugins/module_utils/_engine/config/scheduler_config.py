"""Reads a KubeSchedulerConfiguration into the profiles that the scheduler model predicts with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..cluster.constraints import PREFERRED, REQUIRED, NodeTerm, Spread, node_term
from ..cluster.selectors import EVERYTHING, KNOWN_OPERATORS
from ..cluster.spec import DEFAULT_SCHEDULER
from ..errors import InputError
from ..scheduler.profile import DEFAULT_PROFILES, DEFAULT_WEIGHTS, Profiles, SchedulerProfile
from .fields import Fields, plugin_args, suggest
from .forms import Raw, Sought, documents_in, documents_of, is_path

_PERCENTAGE = "percentageOfNodesToScore"
_CONFIGURATION = Sought("scheduler configuration", ("KubeSchedulerConfiguration",), ("profiles", _PERCENTAGE))
# Older versions have other default weights.
_VERSIONS = ("kubescheduler.config.k8s.io/v1", "kubescheduler.config.k8s.io/v1beta3")
_DAEMON = (
    *("metadata", "parallelism", "leaderElection", "clientConnection", "delayCacheUntilActive"),
    *("enableProfiling", "enableContentionProfiling", "podInitialBackoffSeconds", "podMaxBackoffSeconds"),
)
_HOMES = {
    **dict.fromkeys(("schedulerName", "plugins", "pluginConfig"), "it goes in an entry of profiles"),
    **dict.fromkeys(("multiPoint", "score", "filter"), "it goes under a profile's plugins"),
    "scoringStrategy": "it goes under the args of NodeResourcesFit, in a profile's pluginConfig",
}
# These cannot filter without their preFilter step, and those cannot score without their preScore step.
_PREPARED_FILTERS = (
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "VolumeBinding",
    "PodTopologySpread",
    "InterPodAffinity",
)
_PREPARED_SCORES = ("TaintToleration", "PodTopologySpread", "InterPodAffinity")
_FILTERS = (
    *_PREPARED_FILTERS,
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodeVolumeLimits",
    "VolumeZone",
)
# With or without these, a pod that we move lands in the same place.
_NEUTRAL = (
    *("PrioritySort", "SchedulingGates", "NodeName", "DefaultPreemption", "DefaultBinder", "DynamicResources"),
    *("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"),
)
# Only newer schedulers have these, so a profile need not run them. All but the first concern resizes and gangs alone.
_NEWER = (
    *("NodeDeclaredFeatures", "DeferredPodScheduling"),
    *("GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount"),
)
_PLUGINS = frozenset((*DEFAULT_WEIGHTS, *_FILTERS, *_NEUTRAL, *_NEWER))
_POINTS = (
    *("preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score"),
    *("reserve", "permit", "preBind", "bind", "postBind"),
    *("placementGenerate", "placementScore", "podGroupPostFilter"),
)
_RATIO = "RequestedToCapacityRatio"


def read_scheduler_config(source: Raw | str | None) -> Profiles:
    """From a mapping, from YAML text or from a file's path. With none, the scheduler's defaults."""
    if source is None:
        return DEFAULT_PROFILES
    if isinstance(source, str) and is_path(source):
        documents, origin = documents_in(source), source
    else:
        documents, origin = documents_of(source, "scheduler_config"), "scheduler_config"
    found = _CONFIGURATION.only(_CONFIGURATION.all(documents, origin), documents, origin)
    try:
        return _profiles(Fields(found.fields, ""))
    except InputError as error:
        raise InputError(f"{found.origin}: {error}") from None


def _profiles(top: Fields) -> Profiles:
    top.text("kind", _CONFIGURATION.kinds)
    top.text("apiVersion", _VERSIONS)
    for key in _DAEMON:
        top.get(key)
    if top.sections("extenders"):
        top.fail("extenders", "evenkeel cannot predict what an extender decides")
    percentage = top.integer(_PERCENTAGE, maximum=100) or 0
    entries = top.sections("profiles") or [Fields(None, "profiles[0]")]
    profiles = {}
    for entry in entries:
        name = entry.text("schedulerName") or (
            DEFAULT_SCHEDULER if len(entries) == 1 else entry.missing("schedulerName")
        )
        if name in profiles:
            entry.fail("schedulerName", f"another profile is called {name[:100]}")
        profiles[name] = _profile(entry, percentage)
    top.close(_HOMES)
    return profiles


def _profile(entry: Fields, percentage: int) -> SchedulerProfile:
    own = entry.integer(_PERCENTAGE, maximum=100)
    profile = SchedulerProfile(
        _read_weights(entry.section("plugins")), percentage_of_nodes=percentage if own is None else own
    )
    configured = set()
    for item in entry.sections("pluginConfig"):
        name, args = plugin_args(item)
        _check_plugin(name, item)
        if name in configured:
            item.fail("name", f"{name} is configured twice")
        configured.add(name)
        if name in _READERS:
            profile = _READERS[name](args, profile)
        else:
            # Timeouts, preemption and the choice of unbound volumes have no bearing on a pod that we move.
            args.pass_over()
    return profile


def _read_weights(plugins: Fields) -> dict[str, int]:
    """A point's own list overrides multiPoint, which overrides the defaults."""
    everywhere = _merged(plugins.section("multiPoint"), dict.fromkeys(_PLUGINS, 1) | DEFAULT_WEIGHTS)
    running = {point: _merged(plugins.section(point), everywhere) for point in _POINTS}
    weights = {name: running["score"].get(name, 0) for name in DEFAULT_WEIGHTS}
    needed = {
        "filter": _FILTERS,
        "preFilter": _PREPARED_FILTERS,
        "preScore": tuple(name for name in _PREPARED_SCORES if weights[name]),
    }
    for point, names in needed.items():
        if off := [name for name in names if name not in running[point]]:
            plugins.fail(
                f"{point if off[0] in everywhere else 'multiPoint'}.disabled",
                f"evenkeel cannot predict a scheduler that runs no {point} step for {', '.join(off)}",
            )
    return weights


def _check_plugin(name: str, entry: Fields) -> None:
    if name not in _PLUGINS:
        entry.fail("name", f"evenkeel cannot predict the plugin {name[:100]!r}; {suggest(name, _PLUGINS)}")


def _merged(point: Fields, inherited: dict[str, int]) -> dict[str, int]:
    # The scheduler lets `disabled` name a plugin that it does not have, such as one that it once had.
    disabled = set()
    for entry in point.sections("disabled"):
        entry.integer("weight")
        disabled.add(entry.text("name") or entry.missing("name"))
    enabled: dict[str, int] = {}
    for entry in point.sections("enabled"):
        name = entry.text("name") or entry.missing("name")
        _check_plugin(name, entry)
        if name in enabled:
            entry.fail("name", f"{name} is listed twice")
        # A plugin that is listed without a weight gets 1, and not the weight that it had.
        enabled[name] = entry.integer("weight", maximum=2**31 - 1) or 1
    return {name: weight for name, weight in inherited.items() if not disabled & {name, "*"}} | enabled


def _fit(args: Fields, profile: SchedulerProfile) -> SchedulerProfile:
    for key in ("ignoredResources", "ignoredResourceGroups"):
        if ignored := args.texts(key):
            args.fail(key, f"evenkeel cannot predict a scheduler that ignores {', '.join(ignored)[:200]}")
    if not args.has("scoringStrategy"):
        return profile
    strategy = args.section("scoringStrategy")
    scoring = strategy.text("type", ("LeastAllocated", "MostAllocated", _RATIO)) or strategy.missing("type")
    resources, shape = _resources(strategy, heaviest=100), _shape(strategy.section("requestedToCapacityRatio"))
    if scoring == _RATIO and not shape:
        strategy.missing("requestedToCapacityRatio.shape")
    return replace(
        profile,
        scoring=scoring,
        scored_resources=resources or profile.scored_resources,
        shape=shape if scoring == _RATIO else (),
    )


def _resources(args: Fields, heaviest: int) -> tuple[tuple[str, int], ...]:
    return tuple(
        (item.text("name") or item.missing("name"), item.integer("weight", maximum=heaviest) or 1)
        for item in args.sections("resources")
    )


def _shape(args: Fields) -> tuple[tuple[int, int], ...]:
    points: list[tuple[int, int]] = []
    for item in args.sections("shape"):
        utilization = item.integer("utilization", maximum=100) or 0
        if points and utilization <= points[-1][0]:
            item.fail("utilization", "must be greater than that of the point before")
        points.append((utilization, item.integer("score", maximum=10) or 0))
    return tuple(points)


def _balance(args: Fields, profile: SchedulerProfile) -> SchedulerProfile:
    names = tuple(name for name, _ in _resources(args, heaviest=1))
    return replace(profile, balanced_resources=names or profile.balanced_resources)


def _spread(args: Fields, profile: SchedulerProfile) -> SchedulerProfile:
    constraints = tuple(map(_constraint, args.sections("defaultConstraints")))
    if args.text("defaultingType", ("System", "List")) == "List":
        return replace(profile, default_spread=constraints)
    if constraints:
        args.fail("defaultConstraints", "needs defaultingType: List")
    return profile


def _constraint(item: Fields) -> Spread:
    if item.has("labelSelector"):
        item.fail("labelSelector", "must be left out, since the scheduler derives one for each pod")
    # The derived selector replaces whatever these would add.
    item.texts("matchLabelKeys")
    when = item.text("whenUnsatisfiable", ("DoNotSchedule", "ScheduleAnyway")) or item.missing("whenUnsatisfiable")
    return Spread(
        EVERYTHING,
        topology_key=item.text("topologyKey") or item.missing("topologyKey"),
        max_skew=item.integer("maxSkew", minimum=1) or item.missing("maxSkew"),
        hard=when == "DoNotSchedule",
        min_domains=item.integer("minDomains") or 1,
        honor_affinity=item.text("nodeAffinityPolicy", ("Honor", "Ignore")) != "Ignore",
        honor_taints=item.text("nodeTaintsPolicy", ("Honor", "Ignore")) == "Honor",
    )


def _pod_affinity(args: Fields, profile: SchedulerProfile) -> SchedulerProfile:
    weight = args.integer("hardPodAffinityWeight", maximum=100)
    return replace(
        profile,
        hard_pod_affinity_weight=profile.hard_pod_affinity_weight if weight is None else weight,
        ignore_existing_preferences=args.flag("ignorePreferredTermsOfExistingPods"),
    )


def _node_affinity(args: Fields, profile: SchedulerProfile) -> SchedulerProfile:
    added = args.section("addedAffinity")
    required = added.section(REQUIRED)
    terms = tuple(map(_node_term, required.sections("nodeSelectorTerms")))
    if added.has(REQUIRED) and not terms:
        required.missing("nodeSelectorTerms")
    preferred = tuple(
        (item.integer("weight") or 0, _node_term(item.section("preference"))) for item in added.sections(PREFERRED)
    )
    return replace(profile, added_required_nodes=terms, added_preferred_nodes=preferred)


def _node_term(term: Fields) -> NodeTerm:
    for item in (*term.sections("matchExpressions"), *term.sections("matchFields")):
        item.expression(KNOWN_OPERATORS)
    return node_term(term.tidy())


# Each gives the profile with its plugin's arguments in it.
_READERS: dict[str, Callable[[Fields, SchedulerProfile], SchedulerProfile]] = {
    "NodeResourcesFit": _fit,
    "NodeResourcesBalancedAllocation": _balance,
    "PodTopologySpread": _spread,
    "InterPodAffinity": _pod_affinity,
    "NodeAffinity": _node_affinity,
}
