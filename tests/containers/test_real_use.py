"""Balancing and right-sizing by what containers really use, from a Prometheus that scrapes the kubelets."""

import os

import pytest

from tests.builder import Cluster, amount
from tests.integration.backfill import History
from tests.lab.containers import NODES, ContainerLab, app
from tests.lab.containers.prometheus import Prometheus
from tests.policies import policy, targets

ALLOCATABLE = 0.1
CPU, MEMORY = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
LOAD = f'(sum by (node) (irate({CPU}{{container!=""}}[1m])) or sum by (node) (0 * up)) / {ALLOCATABLE}'


@pytest.fixture
def lab():
    """Its nodes are small, so that little work fills one, whatever the machine's size and load."""
    small = {"systemReserved": {"cpu": str(os.cpu_count() - ALLOCATABLE)}}
    with ContainerLab(dict.fromkeys(NODES, small)) as lab:
        yield lab


def with_a_hot_node(lab):
    """The pods that request least use most: a fifth of node-1 each. Returns the Prometheus once it shows that."""
    c = Cluster()
    c.deployment("busy", on={"node-1": 3}, spec=app(cpu="2m", cores=ALLOCATABLE / 5))
    c.deployment("idle", on={"node-1": 2}, spec=app(cpu="10m"))
    lab.load(c)
    prometheus = Prometheus(lab)

    def shows_it():
        busy = prometheus.query(f'irate({CPU}{{container="app",pod=~"busy-.*"}}[1m]) > {ALLOCATABLE / 6}')
        return len(busy) == 3 and len(prometheus.query(f'irate({CPU}{{container="app"}}[1m])')) == 5

    lab.wait_until(shows_it, "Prometheus to show the busy pods")
    return prometheus


def assert_a_busy_pod_went_first(lab, run):
    """On so small a node an idle pod uses about 4%, so one may follow where that is all that is left to shed."""
    assert not run.result["failed"], run.output
    assert run.result["moves"][0]["workload"] == "Deployment/busy"
    assert lab.placement()["node-1"]["busy"] < 3


def test_a_policy_by_a_query_moves_a_busy_pod_and_no_idle_one(lab):
    provider = {"source": "Prometheus", "prometheus": {"url": with_a_hot_node(lab).url}}
    query = f'label_replace({LOAD}, "instance", "$1", "node", "(.*)")'
    source = {"source": "Prometheus", "prometheus": {"query": query}}
    by_query = targets(20, 45, "MetricResource", metricsUtilization=source)

    run = lab.module(
        "k8s_deschedule", {"policy": policy(top={"metricsProviders": [provider]}, LowNodeUtilization=by_query)}
    )

    assert_a_busy_pod_went_first(lab, run)
    assert lab.placement()["node-1"]["idle"] == 2


def test_a_policy_by_metrics_is_served_by_prometheus_where_there_is_no_metrics_server(lab):
    by_use = targets(20, 45, metricsUtilization={"source": "KubernetesMetrics"})

    run = lab.module(
        "k8s_deschedule", {"policy": policy(LowNodeUtilization=by_use), "prometheus": {"url": with_a_hot_node(lab).url}}
    )

    assert_a_busy_pod_went_first(lab, run)


def a_day_of(prometheus):
    """Sizes need a day of history. So each series of the pods keeps its labels and its latest use for 26 hours."""
    history = History()
    for labels, cores in prometheus.query(f'irate({CPU}{{namespace="default"}}[1m])'):
        history.series(CPU, (26, 0), lambda ago, cores=cores: cores * (26 - ago) * 3600, **labels)
    for labels, used in prometheus.query(f'{MEMORY}{{namespace="default"}} + 0'):
        history.series(MEMORY, (26, 0), lambda _, used=used: used, **labels)
    return history


def test_right_sizing_gives_a_pod_what_it_uses_and_fails_no_request(lab, tmp_path):
    c = Cluster()
    spec = app(cpu="10m", memory="16Mi", cores=0.05, mebibytes=200, pre_stop=5, graceful=True)
    c.deployment("web", on={"node-1": 1}, spec=spec)
    c.service("web")
    lab.load(c)
    prometheus = Prometheus(lab)
    lab.wait_until(lambda: prometheus.query(f'0.04 < irate({CPU}{{container="app"}}[1m]) < 0.07'), "its use to show")

    def requests_after_a_run(url):
        variables = {"rightsize_prometheus": {"url": url}, "rightsize_apply": True, "rightsize_rebalance": False}
        run = lab.playbook("evenkeel.k8s.rightsize", extra_vars=variables)
        assert run.returncode == 0, run.output
        lab.settle()
        (pod,) = lab.pods("web")
        return pod["status"]["containerStatuses"][0]["resources"]["requests"]

    history = a_day_of(prometheus)
    assert requests_after_a_run(prometheus.url) == {"cpu": "10m", "memory": "16Mi"}
    with history.served(tmp_path) as url, lab.traffic("web") as traffic:
        requests = requests_after_a_run(url)
        traffic.wait_for_answers()

    assert 0.035 <= amount(requests["cpu"]) <= 0.08
    assert amount("200Mi") < amount(requests["memory"]) < amount("300Mi")
    assert len(traffic.answered_by("web")) == 2
    assert traffic.failed() == []
