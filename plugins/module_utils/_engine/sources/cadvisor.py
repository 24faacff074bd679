"""Real use as the kubelets' cAdvisor reports it, from Prometheus."""

from __future__ import annotations

from ..cluster.quantity import CPU, MEMORY, total
from ..cluster.snapshot import Snapshot
from ..cluster.usage import Sample, Usage
from .prometheus import Prometheus

# In seconds. It holds two scrapes, even if those are a minute apart.
_WINDOW = 150
# The series without a container are those of whole pods, and POD is the sandbox under some runtimes.
_CONTAINERS = '{container!="",container!="POD"}'
_MEMORY = f"container_memory_working_set_bytes{_CONTAINERS}"
# As in metrics-server, cpu is the rate between the last two samples. So it holds for a pod younger than the window.
_CORES = f"irate(container_cpu_usage_seconds_total{_CONTAINERS}[{_WINDOW}s])"


def read_millicores(prometheus: Prometheus) -> dict[tuple[str, str], int]:
    """By namespace and pod."""
    return {pod: round(1000 * cores) for pod, cores in _by_pod(prometheus, _CORES).items()}


def read_cadvisor(prometheus: Prometheus, snapshot: Snapshot) -> Usage:
    """A node's use is that of its pods, since many stores drop the series of the node as a whole.

    A running pod without samples counts at its requests, unless that is so for all the pods of its node.
    """
    usage = Usage()
    cpu, memory = read_millicores(prometheus), _by_pod(prometheus, _MEMORY)
    times = _by_pod(prometheus, f"timestamp({_MEMORY})", "max")
    for pod in snapshot.pods.values():
        if (key := (pod.namespace, pod.name)) in cpu and key in memory and key in times:
            usage.pods[key] = Sample(times[key], {CPU: cpu[key], MEMORY: round(memory[key])})
    newest = max((sample.time for sample in usage.pods.values()), default=None)
    for node in snapshot.nodes if newest else ():
        running = [pod for pod in node.pods.values() if pod.phase == "Running"]
        measured = [sample.time for pod in running if (sample := usage.pods.get((pod.namespace, pod.name)))]
        if running and not measured:
            usage.set_aside[node.name] = "Prometheus has no samples of its pods"
            continue
        use = total(usage.of_pod(pod) or pod.spec.requests for pod in running)
        amounts = {name: use.get(name, 0) for name in (CPU, MEMORY)}
        usage.nodes[node.name] = Sample(max(measured, default=newest or 0), amounts, window=_WINDOW)
    return usage


def _by_pod(prometheus: Prometheus, series: str, merge: str = "sum") -> dict[tuple[str, str], float]:
    """A container counts once, also where two scrapers see it or it has just restarted."""
    values = prometheus.query(f"{merge} by (namespace,pod) (max by (namespace,pod,container) ({series}))")
    return {(each.labels.get("namespace", ""), each.labels.get("pod", "")): each.value for each in values}
