"""Balancing by real use where there is a Prometheus, and no metrics API."""

import pytest

from tests.builder import Cluster
from tests.integration.rebalancing import reasons, run
from tests.policies import policy, targets

USE = {"busy": {"cpu": "800m"}, "idle": {"cpu": "1m"}}


def load(lab, **options):
    """By use, a is at 60%, and all of that is the doing of the pods that request least."""
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("busy", on={"a": 3}, cpu="10m")
    c.deployment("idle", on={"a": 2}, cpu="50m")
    lab.load(c)
    return lab.serve_prometheus(use=USE, **options)


def by_query(url):
    source = {"source": "Prometheus", "prometheus": {"query": "node_load_ratio"}}
    provider = {"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": url}}]}
    return policy(top=provider, LowNodeUtilization=targets(10, 50, "MetricResource", metricsUtilization=source))


def test_a_querys_load_is_put_down_to_the_pods_that_are_busy(lab):
    result = run(lab, by_query(load(lab)))

    assert lab.placement()["a"] == {"busy": 2, "idle": 2}
    assert not result["unresolved"]


def test_where_no_pods_use_is_known_none_moves_and_the_run_says_why(lab):
    url = load(lab, cadvisor=False)

    by_load, by_metrics = run(lab, by_query(url)), run(lab, source="metrics", prometheus={"url": url})

    assert lab.placement()["a"] == {"busy": 3, "idle": 2}
    assert "5 of its pods have no metrics" in reasons(by_load)
    assert by_metrics["failed"]
    assert "no container_cpu_usage_seconds_total" in by_metrics["msg"]


def test_the_source_metrics_is_served_by_prometheus(lab):
    c = Cluster()
    c.nodes("a", "b")
    for name in ("busy-1", "busy-2", "idle"):
        c.deployment(name, on={"a": 1}, cpu="10m")
    lab.load(c)
    url = lab.serve_prometheus(use=dict.fromkeys(("busy-1", "busy-2"), USE["busy"]))

    result = run(lab, source="metrics", prometheus={"url": url}, surge=True)

    assert list(lab.placement()["b"]) in (["busy-1"], ["busy-2"])
    assert result["nodes"][0]["before"]["usage_percent"]["cpu"] == pytest.approx(40, abs=15)
