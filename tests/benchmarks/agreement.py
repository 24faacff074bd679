"""Do both tools read a policy in the same way? Which nodes they classify, and which pods they find."""

import random
from collections import Counter

from tests.integration import rebalancing
from tests.lab.pods import PODS, is_active, node_of, workload_of
from tests.policies import policy

from . import lottery, store, upstream
from .outcomes import UNLIMITED

SEEDS = 30
SAME, UNEXPLAINED = "The same", "Unexplained"
# Upstream's nodeFit stays off: it would hide a pod that was found but fits nowhere.
EVICTOR = {"evictFailedBarePods": True}
NO_POD = {"labelSelector": {"matchLabels": {"no": "pod"}}}
CLASSES = {"underutilized": "under", "overutilized": "over"}
ANTI_AFFINITY = "RemovePodsViolatingInterPodAntiAffinity"


def run(lab, seeds):
    for seed in seeds or range(SEEDS):
        chance = random.Random(seed)
        lab.reset()
        # Nothing may land while we compare: both tools must see the same cluster.
        with lab.pause_scheduler():
            lab.load(lottery.cluster(chance))
            nodes = {node["metadata"]["name"]: node for node in lab.list("/api/v1/nodes")}
            pods = {"{namespace}/{name}".format_map(pod["metadata"]): pod for pod in lab.list(PODS)}
            rows = [
                *_node_states(lab, nodes, lottery.low_node_utilization(chance)),
                *_nodes_to_empty(lab, nodes, pods, lottery.high_node_utilization(chance)),
                *_pods_found(lab, nodes, pods, lottery.deschedule_strategies(chance)),
            ]
        store.save("agreement", f"{seed:03d}", rows)
        print(f"Seed {seed}:", dict(Counter(row["cause"] for row in rows)), flush=True)
        for row in rows:
            if row["cause"] == UNEXPLAINED:
                print("  ", row)


def _node_states(lab, nodes, args):
    theirs = _classes(lab, LowNodeUtilization=args)
    for row in _plan(lab, LowNodeUtilization=args)["nodes"]:
        name, state = row["name"], row["before"]["state"]
        their_state = theirs.get(name, "normal")
        cause = SAME if state == their_state else _why_node(nodes[name], nodes, args)
        yield _row("LowNodeUtilization", name, state, their_state, cause)


def _nodes_to_empty(lab, nodes, pods, args):
    """Our result names no node that is empty already, so only the others are compared."""
    theirs = _classes(lab, HighNodeUtilization=args)
    ours = {row.get("from_node") or row["node"] for row in _findings(_plan(lab, HighNodeUtilization=args))}
    for name in sorted({node_of(pod) for pod in pods.values() if is_active(pod) and workload_of(pod) != "agent"}):
        verdicts = name in ours, theirs.get(name) == "under"
        cause = SAME if verdicts[0] == verdicts[1] else _why_node(nodes[name], nodes, args)
        yield _row("HighNodeUtilization", name, *verdicts, cause)


def _pods_found(lab, nodes, pods, strategies):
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
            if name in found and name in evicted:
                cause = SAME
            else:
                others = [pods[other] for other in (theirs if name in found else found)]
                cause = _why_pod(strategy, pods[name], found.get(name), others, nodes)
            yield _row(strategy, name, found.get(name), name in evicted, cause)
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


def _row(strategy, subject, ours, theirs, cause):
    return {"strategy": strategy, "subject": subject, "evenkeel": ours, "upstream": theirs, "cause": cause}


def _why_node(node, nodes, args):
    return UNEXPLAINED


def _why_pod(strategy, pod, ours, others, nodes):
    return UNEXPLAINED
