"""Real load, from metrics.k8s.io or from a Prometheus query."""

from __future__ import annotations

import base64
import io
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from ..api.client import Api
from ..api.resources import RESOURCES
from ..cluster.quantity import CPU
from ..cluster.snapshot import Snapshot
from ..cluster.usage import METRICS_API, Sample, Usage, node_sample, pod_sample
from ..documents.text import as_text
from ..errors import ClusterError, suppress_status
from ..policy.model import PrometheusProvider
from .cadvisor import read_millicores
from .prometheus import Prometheus, PrometheusOptions, QueryValue
from .promql import find_selectors

# Replicas of one Prometheus scrape at different moments, so their values for a node differ a little.
_AGREEMENT = 0.05
# In seconds. A target that was scraped this long before the others is gone.
_LONGEST_SCRAPE_INTERVAL = 120


def read_metrics(api: Api, *, pods: bool = True) -> Usage | None:
    """None where the cluster has no metrics API."""
    # A metrics API that is down answers 503 for as long as it is, so there is little to wait for.
    api = replace(api, pauses=api.pauses[:2])
    usage = Usage()
    with suppress_status(404):
        usage.nodes.update(api.list(RESOURCES["NodeMetrics"], node_sample)[0])
        if pods:
            usage.pods.update(api.list(RESOURCES["PodMetrics"], pod_sample)[0])
        return usage
    return None


def open_prometheus(api: Api, provider: PrometheusProvider, options: PrometheusOptions) -> Prometheus:
    """The option `prometheus` wins over the policy. The cluster's own credentials are never sent."""
    options = replace(options, url=options.url or provider.url)
    if not provider.token_secret or options.token or options.token_file:
        return Prometheus(options)
    namespace, name = provider.token_secret
    token = ((api.get(RESOURCES["Secret"], name, namespace) or {}).get("data") or {}).get("prometheusAuthToken")
    if not token:
        raise ClusterError(f"The Secret {namespace}/{name} does not exist, or has no key prometheusAuthToken.")
    with as_text(io.BufferedReader(io.BytesIO(base64.b64decode(token))), f"The Secret {namespace}/{name}") as text:
        return Prometheus(replace(options, token=text.read().strip()))


def read_query(prometheus: Prometheus, query: str, snapshot: Snapshot) -> Usage:
    """A value from 0 to 1 for each node, kept as that share of its cpu, and shared among its pods by their use of cpu.

    A pod whose use is unknown gets no share. Its requests would not tell whether moving it relieves the node.
    """
    usage = Usage()
    values, scrapes = prometheus.query(query), _scrapes(prometheus, query)
    by_node: defaultdict[str, list[QueryValue]] = defaultdict(list)
    for value in values:
        if (name := value.labels.get("instance", "")) in snapshot.nodes:
            if not 0 <= value.value <= 1:
                raise ClusterError(
                    f"The Prometheus query gives {value.value:g} for {name}; its values must be from 0 to 1."
                )
            by_node[name].append(value)
    if not by_node:
        raise ClusterError(
            f"The Prometheus query gives {len(values)} values, and none has a node's name as its label instance."
        )
    millicores = _millicores(prometheus, snapshot)
    for name, found in by_node.items():
        if max(shares := [value.value for value in found]) - min(shares) > _AGREEMENT:
            usage.set_aside[name] = _disagreement(found)
            continue
        node = snapshot.nodes[name]
        load = max(shares) * node.allocatable.get(CPU, 0)
        spans = [scrape.span(name, found[0].time) for scrape in scrapes] or [(found[0].time, found[0].time)]
        start, time = map(min, zip(*spans, strict=True))
        usage.nodes[node.name] = Sample(time, {CPU: round(load)}, window=time - start)
        pods = {(pod.namespace, pod.name): pod for pod in node.pods.values()}
        whole = sum(millicores.get(key, pod.spec.scored.get(CPU, 0)) for key, pod in pods.items()) or 1
        for key in pods.keys() & millicores.keys():
            usage.pods[key] = Sample(time, {CPU: round(load * millicores[key] / whole)})
    return usage


def _millicores(prometheus: Prometheus, snapshot: Snapshot) -> dict[tuple[str, str], int]:
    """What each pod uses, by the metrics API or else by the same Prometheus."""
    metrics = snapshot.usage.get(METRICS_API) or Usage()
    return {key: sample.use.get(CPU, 0) for key, sample in metrics.pods.items()} or read_millicores(prometheus)


class _Scrapes(NamedTuple):
    """When the series behind one selector of a query were last scraped, and how far the query looks back from there."""

    times: dict[str, float]  # by the label instance
    otherwise: float | None  # for a node whose series go by another name, the earliest of those
    window: float

    def span(self, node: str, asked_at: float) -> tuple[float, float]:
        end = self.times.get(node) or self.otherwise or asked_at
        return end - self.window, end


def _scrapes(prometheus: Prometheus, query: str) -> list[_Scrapes]:
    """Each selector is asked on its own: the timestamp() of anything computed is only the time of the query."""
    windows: defaultdict[str, float] = defaultdict(float)
    for selector in find_selectors(query):
        windows[str(selector)] = max(windows[str(selector)], selector.window)
    scrapes = []
    for text, window in windows.items():
        answer = []
        with suppress_status(400, 422):  # timestamp() refuses series that differ only in their names.
            answer = prometheus.query(f"max by (instance) (timestamp({text}))")
        times = {value.labels.get("instance", ""): value.value for value in answer}
        newest = max(times.values(), default=0)
        live = [time for time in times.values() if newest - time < _LONGEST_SCRAPE_INTERVAL]
        scrapes.append(_Scrapes(times, min(live, default=None), window))
    return scrapes


def _disagreement(values: list[QueryValue]) -> str:
    names = {name for value in values for name in value.labels}
    differing = sorted(name for name in names if len({value.labels.get(name) for value in values}) > 1)
    return (
        f"the query gives it {len(values)} values that disagree; "
        f"aggregate them, or choose by {' or '.join(differing)} in prometheus.labels"
    )
