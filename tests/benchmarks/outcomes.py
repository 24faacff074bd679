"""Real runs of both tools on identical clusters, judged by what the cluster saw."""

import time

from . import bytedance, store, upstream
from .measures import judge
from .scenarios import SCENARIOS
from .trial import PATIENCE, deschedule, placement, prepare, restarts

# A dry run's own clock counts the waits that it foresees, so the timeout would cut a long plan short too.
UNLIMITED = {"max_evictions": "100%", "max_in_flight": "100%", "timeout": 10**6}
START_UP = 1


def run(lab, names, tools):
    for name in names or SCENARIOS:
        scenario = SCENARIOS[name]
        if name.startswith("bytedance") and not bytedance.path():
            print(f"Skipping {name}: {bytedance.NO_DATA}.")
            continue
        for tool in tools:
            if scenario.surge_of and tool == "upstream":
                continue
            result = _measure(lab, scenario, TOOLS[tool])
            store.announce("outcomes", f"{name}.{tool}", result)


def _evenkeel(lab, scenario):
    given = {"policy": scenario.policy, "scheduler_config": scenario.scheduler, "surge": bool(scenario.surge_of)}
    return deschedule(lab, **given, **UNLIMITED)


def _upstream(lab, scenario):
    return upstream.run(lab, scenario.policy).splitlines()


def _measure(lab, scenario, tool):
    start = prepare(lab, scenario.build(), START_UP, scenario.scheduler)
    found = start.faults(scenario.policy)
    with lab.witness(PATIENCE) as seen:
        began = time.monotonic()
        report = tool(lab, scenario)
        lab.settle(PATIENCE)
        seconds = time.monotonic() - began
    left = placement(lab).faults(scenario.policy)
    with lab.witness(PATIENCE) as again:
        second_report = tool(lab, scenario)
    landed = {landing.evicted.uid: landing.to_node for landing in seen.landings}
    moves = [(pod.workload, pod.node, landed.get(pod.uid)) for pod in restarts(seen)]
    verdicts = judge(start, scenario.policy, moves)
    down = [workload for workload, most in seen.most_down.items() if most >= start.replicas[workload]]
    return {
        "nodes": len(start.nodes),
        "to_mend": sum(fault.pods for fault in found.values()),
        "evictions": len(moves),
        "retries": len(seen.retried),
        "wasted": len(moves) - verdicts["useful"],
        "verdicts": dict(verdicts),
        "pending": len(seen.pending),
        "outages": len(down),
        "single_outages": sum(start.replicas[workload] == 1 for workload in down),
        "left": sum(fault.pods for fault in left.values()),
        "above_target": sum(fault.points for fault in left.values()),
        "second_run": len(again.evicted),
        "seconds": seconds,
        "requests": len(seen.requests),
        "pod_listings": sum(map(_lists_pods, seen.requests)),
        # Only for whoever looks into a figure: no measure comes from a tool's own report.
        "reports": {"first": report, "second": second_report, "moves": moves, "left": list(map(str, left.items()))},
    }


def _lists_pods(request):
    """Whether it begins a listing of all the pods, and not only of those on one node."""
    partial = "continue=" in request.uri or "fieldSelector=spec.nodeName" in request.uri
    return (request.verb, request.resource) == ("list", "pods") and not partial


TOOLS = {"evenkeel": _evenkeel, "upstream": _upstream}
