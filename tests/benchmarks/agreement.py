"""Do both tools read a policy in the same way? Which nodes they classify, and which pods they find."""

import random

from tests.integration import rebalancing
from tests.lab.pods import PODS, is_active, node_of, workload_of
from tests.policies import policy

from . import lottery, store, upstream
from .causes import UNEXPLAINED, cause
from .outcomes import UNLIMITED

SEEDS = 30
# Upstream's nodeFit stays off: it would hide a pod that was found but fits nowhere.
EVICTOR = {"evictFailedBarePods": True}
NO_POD = {"labelSelector": {"matchLabels": {"no": "pod"}}}
CLASSES = {"underutilized": "under", "overutilized": "over"}


def run(lab, seeds):
    for seed in seeds or range(SEEDS):
        chance = random.Random(seed)
        lab.reset()
        # Nothing may land while we compare: both tools must see the same cluster.
        with lab.pause_scheduler():
            lab.load(lottery.cluster(chance))
            trial = _trial(lab, chance)
        store.save("agreement", f"{seed:03d}", trial)
        unexplained = [row for row in trial["rows"] if cause(row, trial) == UNEXPLAINED]
        print(f"Seed {seed}: {len(trial['rows'])} compared, {len(unexplained)} unexplained", flush=True)
        for row in unexplained:
            print(" ", row)


def _trial(lab, chance):
    nodes = {node["metadata"]["name"]: node for node in lab.list("/api/v1/nodes")}
    pods = {"{namespace}/{name}".format_map(pod["metadata"]): pod for pod in lab.list(PODS)}
    low, high = lottery.low_node_utilization(chance), lottery.high_node_utilization(chance)
    strategies = lottery.deschedule_strategies(chance)
    rows = [*_node_states(lab, low), *_nodes_to_empty(lab, pods, high), *_pods_found(lab, pods, strategies)]
    arguments = strategies | {"LowNodeUtilization": low, "HighNodeUtilization": high}
    return {"rows": rows, "arguments": arguments, "nodes": nodes, "pods": pods}


def _node_states(lab, args):
    theirs = _classes(lab, LowNodeUtilization=args)
    for row in _plan(lab, LowNodeUtilization=args)["nodes"]:
        yield _row("LowNodeUtilization", row["name"], row["before"]["state"], theirs.get(row["name"], "normal"))


def _nodes_to_empty(lab, pods, args):
    """Our result names no node that is empty already, so only the others are compared."""
    theirs = _classes(lab, HighNodeUtilization=args)
    result = _plan(lab, HighNodeUtilization=args)
    ours = {row.get("from_node") or row["node"] for row in _findings(result)}
    filled = {move["to_node"] for move in result["moves"]}
    for name in sorted({node_of(pod) for pod in pods.values() if is_active(pod) and workload_of(pod) != "agent"}):
        yield _row("HighNodeUtilization", name, name in ours, theirs.get(name) == "under") | {"filled": name in filled}


def _pods_found(lab, pods, strategies):
    ours = {
        name: {f"{row['namespace']}/{row['pod']}": row for row in _findings(_plan(lab, **{name: args})) if row["pod"]}
        for name, args in strategies.items()
    }
    with lab.witness(patience=0) as seen:
        log = upstream.run(lab, policy(EVICTOR, **strategies))
    gone = {f"{pod.namespace}/{pod.name}" for pod in seen.evicted + seen.deleted} & pods.keys()
    # The cluster tells which pods went, and the log by which strategy.
    evictions = reversed(upstream.entries(log, "Evicted pod"))
    theirs = {entry["pod"]: entry["strategy"] for entry in evictions if entry["pod"] in gone}
    taken = set()
    for strategy, found in ours.items():
        evicted = {name for name in theirs if theirs[name] == strategy}
        for name in sorted((found.keys() - taken) | evicted):
            yield _row(strategy, name, found.get(name), name in evicted)
        taken |= evicted


def _plan(lab, **strategy):
    return rebalancing.run(lab, policy(EVICTOR, **strategy), check=True, max_rows=0, **UNLIMITED)


def _findings(result):
    kept = [example | {"kept": group["reason"]} for group in result["kept"] for example in group["examples"]]
    return result["unresolved"] + kept + result["moves"]


def _classes(lab, **strategy):
    """From a real run whose evictor accepts no pod."""
    log = upstream.run(lab, policy(NO_POD, **strategy), "--v=4")
    return {row["node"]: CLASSES.get(row["category"]) for row in upstream.entries(log, "Node has been classified")}


def _row(strategy, subject, ours, theirs):
    return {"strategy": strategy, "subject": subject, "evenkeel": ours, "upstream": theirs}
