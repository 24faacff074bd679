"""Real runs of both tools on identical clusters, judged by what the cluster saw."""

import time

from tests.lab.pods import PODS

from . import bytedance, store, upstream
from .measures import Placement, judge
from .scenarios import SCENARIOS

UNLIMITED = {"max_evictions": "100%", "max_in_flight": "100%"}
START_UP = 1
PATIENCE = 120


def run(lab, names, tools):
    for name in names or SCENARIOS:
        scenario = SCENARIOS[name]
        if name.startswith("bytedance") and not bytedance.path():
            print(f"Skipping {name}: {bytedance.NO_DATA}.")
            continue
        for tool in tools:
            result = _measure(lab, scenario, TOOLS[tool])
            store.save("outcomes", f"{name}.{tool}", result)
            print(name, tool, {key: value for key, value in result.items() if key != "reports"}, flush=True)


def _evenkeel(lab, scenario):
    given = {"policy": scenario.policy, "scheduler_config": scenario.scheduler, "max_rows": 0}
    done = lab.module("k8s_deschedule", given | UNLIMITED, timeout=2400)
    if "summary" not in done.result:
        raise RuntimeError(f"k8s_deschedule failed:\n{done.output[-3000:]}")
    return done.result


def _upstream(lab, scenario):
    return upstream.run(lab, scenario.policy).splitlines()


def _measure(lab, scenario, tool):
    lab.reset()
    # A scheduler that starts afresh has the same order of nodes, and the same first sample, for both tools.
    lab.restart_scheduler(scenario.scheduler)
    lab.load(scenario.build())
    lab.kubelet.start_delay = START_UP
    start = _placement(lab)
    found = start.faults(scenario.policy)
    with lab.witness(PATIENCE) as seen:
        began = time.monotonic()
        report = tool(lab, scenario)
        lab.settle(PATIENCE)
        seconds = time.monotonic() - began
    left = _placement(lab).faults(scenario.policy)
    with lab.witness(PATIENCE) as again:
        second_report = tool(lab, scenario)
    landed = {landing.evicted.uid: landing.to_node for landing in seen.landings}
    moves = [(pod.workload, pod.node, landed.get(pod.uid)) for pod in seen.evicted]
    verdicts = judge(start, scenario.policy, moves)
    down = [workload for workload, most in seen.most_down.items() if most >= start.replicas[workload]]
    return {
        "nodes": len(start.nodes),
        "to_mend": sum(fault.pods for fault in found.values()),
        "evictions": len(moves),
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


def _placement(lab):
    return Placement(lab.list("/api/v1/nodes"), lab.list(PODS))


def _lists_pods(request):
    return (request.verb, request.resource) == ("list", "pods") and "continue=" not in request.uri


TOOLS = {"evenkeel": _evenkeel, "upstream": _upstream}
