"""Plans on a built cluster, with no API server."""

from collections import Counter

from plugins.module_utils._engine.cluster.decoding import Decoder
from plugins.module_utils._engine.cluster.quantity import parse_resources, total
from plugins.module_utils._engine.cluster.snapshot import Snapshot
from plugins.module_utils._engine.cluster.usage import METRICS_API, Sample, Usage
from plugins.module_utils._engine.cluster.version import ASSUMED_VERSION
from plugins.module_utils._engine.config.scheduler_config import read_scheduler_config
from plugins.module_utils._engine.drain.plan import plan_drain
from plugins.module_utils._engine.methods.table import METHODS
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.planning.planner import Planner
from plugins.module_utils._engine.policy.reading import read_policy, select
from plugins.module_utils._engine.policy.tuning import tune
from plugins.module_utils._engine.sources.kinds import KINDS
from plugins.module_utils._engine.strategies.drain import DrainRules
from tests.policies import options


def snapshot_of(cluster, version=ASSUMED_VERSION):
    snapshot, decoder = Snapshot(cluster.now), Decoder()
    snapshot.kinds |= KINDS
    snapshot.version = version
    for raw in cluster.objects:
        if raw["kind"] in KINDS:
            snapshot.put(decoder.decode(raw["kind"], raw))
    return snapshot


def measured(cluster, use, age=None, samples=1):
    """A snapshot with metrics. `use` is for each pod, by its label app; `age` is by node, and None for no sample."""
    snapshot, usage = snapshot_of(cluster), Usage(live=samples > 1)
    for node in snapshot.nodes:
        for pod in node.pods.values():
            amounts = pod.spec.scored | parse_resources(use.get(pod.labels["app"]))
            usage.pods[pod.namespace, pod.name] = Sample(cluster.now, amounts)
        if (old := (age or {}).get(node.name, 0)) is not None:
            load = total([{"cpu": 0, "memory": 0}, *(usage.of_pod(pod) for pod in node.pods.values())])
            usage.nodes[node.name] = Sample(cluster.now - old, load)
            usage.earlier[node.name] = [usage.nodes[node.name]] * (samples - 1)
    snapshot.usage[METRICS_API] = usage
    return snapshot


def plan(cluster, policy=None, **given):
    """`cluster` is a Cluster, or a Snapshot, which is left as the plan would leave it."""
    return simulate(planner_for(cluster, policy, **given))


def planner_for(cluster, policy=None, **given):
    snapshot = cluster if isinstance(cluster, Snapshot) else snapshot_of(cluster)
    chosen = options(**given)
    read = tune(select(read_policy(policy, None), chosen["strategies"]), chosen | {"policy": policy})
    return Planner(
        snapshot, read, Guards.from_options(chosen), METHODS, read_scheduler_config(chosen["scheduler_config"])
    )


def drained(cluster, *nodes, rules=None, **given):
    """The DrainPlan for these nodes. `rules` are those of DrainRules, and the rest are options."""
    snapshot = cluster if isinstance(cluster, Snapshot) else snapshot_of(cluster)
    guards = Guards.from_options(options(**{"make_room": True, **given}))
    return plan_drain(snapshot, DrainRules(frozenset(nodes), **(rules or {})), guards)


def moved(result):
    """How many pods of each workload go from where to where."""
    return Counter((move.workload.name, move.pod.node, move.placement.node) for move in result.moves)


def names(result):
    return [move.workload.name for move in result.moves]


def kept(result):
    """The detail of each reason for which a pod stays."""
    return {item.refusal.reason.label: item.refusal.detail for item in result.kept.values()}


def why_not(result):
    """Every word about why a plan has no move. It fails for a plan that has one."""
    assert result.moves == []
    reasons = [f"{reason}: {detail}" for reason, detail in kept(result).items()]
    return "\n".join([*reasons, *(left.reason for left in result.unresolved), *result.idle.values()])
