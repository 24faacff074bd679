"""Queries against real stores that hold two clusters, whose nodes have the same names."""

import json
import shutil
import time
from contextlib import ExitStack, closing, suppress

import pytest

from plugins.module_utils._engine.errors import ClusterError
from plugins.module_utils._engine.sources.dumps import read_snapshot
from plugins.module_utils._engine.sources.metrics import read_query
from plugins.module_utils._engine.sources.prometheus import Prometheus, PrometheusOptions
from tests.builder import Cluster
from tests.lab import wait_until
from tests.lab.binaries import program
from tests.lab.ports import reserve_port
from tests.lab.process import Process
from tests.lab.server import Server

ODD_NAME = 'eu"} or load{a="\\'
LOADS = {ODD_NAME: 0.25, "us": 0.75}
QUERY = "max by (instance, cluster) (avg_over_time(load[2m])) * on (instance, cluster) group_left () (load > bool 0)"
AGE = 40


def prometheus_at(url, token=None, **options):
    return Prometheus(PrometheusOptions(url, token, **options))


def export(exchange):
    """Samples that are AGE seconds old, as if the target had been scraped then."""
    taken = round((time.time() - AGE) * 1000)
    lines = (f'load{{instance="a",cluster={json.dumps(name)}}} {load} {taken}\n' for name, load in LOADS.items())
    exchange.reply(200, "".join(lines).encode(), {"Content-Type": "text/plain; version=0.0.4"})


@pytest.fixture
def start(tmp_path):
    """Starts a store that scrapes `export`, and gives its address."""
    with ExitStack() as stack:
        exporter = stack.enter_context(closing(Server(export)))

        def start_store(name, **config):
            address, targets = f"127.0.0.1:{reserve_port()}", [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]
            job = {"job_name": "a", "scrape_interval": "1s", "honor_labels": True, "honor_timestamps": True}
            (tmp_path / "config.yml").write_text(
                json.dumps({"scrape_configs": [job | {"static_configs": targets}]} | config)
            )
            if name == "prometheus":
                command = [
                    program(name),
                    "--config.file=config.yml",
                    f"--web.listen-address={address}",
                    "--web.route-prefix=/store",
                ]
            else:
                path = shutil.which(name) or pytest.skip(f"{name} is not installed")
                command = [
                    path,
                    "-promscrape.config=config.yml",
                    f"-httpListenAddr={address}",
                    "-http.pathPrefix=/store",
                    f"-storageDataPath={tmp_path}/data",
                ]
            stack.callback(Process(command, tmp_path / "log", cwd=tmp_path).stop)
            return f"http://{address}/store"

        yield start_store


def answers(url):
    with suppress(ClusterError):
        return len(prometheus_at(url).query(QUERY)) == len(LOADS)
    return False


@pytest.mark.parametrize("store", ["prometheus", "victoria-metrics"])
def test_labels_choose_one_cluster_and_a_sample_has_the_time_of_its_scrape(start, tmp_path, store):
    url, c = start(store), Cluster()
    c.node("a", cpu="4")
    c.deployment("web", on={"a": 1})
    c.dump(tmp_path / "cluster.json")
    snapshot = read_snapshot(str(tmp_path / "cluster.json"))
    wait_until(lambda: answers(url), "the first samples", 120)

    both = read_query(prometheus_at(url), QUERY, snapshot)
    ours = read_query(prometheus_at(f"{url}?timeout=60s", labels={"cluster": ODD_NAME}), QUERY, snapshot).nodes["a"]

    assert "choose by cluster in prometheus.labels" in both.gap("a", time.time())
    assert (ours.use, round(ours.window)) == ({"cpu": 1000}, 120)
    assert ours.time <= time.time() - AGE


def test_an_answer_without_a_remote_store_is_refused(start):
    with closing(Server(lambda exchange: exchange.reply(400, b"out of order", {"Connection": "close"}))) as remote:
        prometheus = prometheus_at(start("prometheus", remote_read=[{"url": remote.url, "read_recent": True}]))

        def is_refused():
            try:
                prometheus.query("load")
            except ClusterError as error:
                return "only a partial answer" in str(error)
            return False

        wait_until(is_refused, "a partial answer", 60)
