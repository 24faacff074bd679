"""A real Prometheus, scraping what the lab's pods pretend to use."""

import json
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from .api import Api
from .binaries import program
from .pods import node_of
from .ports import reserve_port
from .process import Process
from .server import Server
from .usage import amount


class Prometheus:
    """Without `cadvisor`, it has only the nodes' load."""

    def __init__(self, plane, usage, period=0.5, cadvisor=True):
        self._usage, self._cadvisor = usage, cadvisor
        self._cpu_seconds, self._scraped = {}, time.monotonic()
        self._exporter = Server(self._export)
        folder, address = Path(tempfile.mkdtemp(prefix="prometheus-", dir=plane.folder)), f"127.0.0.1:{reserve_port()}"
        job = {
            "job_name": "lab",
            "scrape_interval": f"{round(period * 1000)}ms",
            "honor_labels": True,
            "static_configs": [{"targets": [f"127.0.0.1:{self._exporter.server_port}"]}],
        }
        (folder / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = [program("prometheus"), "--config.file=config.yml", f"--web.listen-address={address}"]
        self._process = Process(command, folder / "prometheus.log", cwd=folder)
        self.url = f"http://{address}"
        self._api = Api(self.url, "", plane.credentials.certificate)

    def wait_for_samples(self):
        """A rate needs more than one."""
        enough = "/api/v1/query?query=" + quote("sum_over_time(up[1m]) >= 3")
        self._process.wait_until(
            lambda: self._api.answers(enough) and self._api.get(enough)["data"]["result"], "the first samples"
        )

    def close(self):
        self._process.stop()
        self._exporter.close()

    def _export(self, exchange):
        pods, nodes = self._usage.measure()
        now = time.monotonic()
        elapsed, self._scraped = now - self._scraped, now
        lines = []
        for pod, used in pods if self._cadvisor else ():
            metadata, container = pod["metadata"], pod["spec"]["containers"][0]["name"]
            seconds = self._cpu_seconds.get(metadata["uid"], 0) + used["cpu"] * elapsed
            self._cpu_seconds[metadata["uid"]] = seconds
            # cAdvisor also reports each pod as a whole, with no container.
            for name in (container, ""):
                labels = (
                    f'namespace="{metadata["namespace"]}",pod="{metadata["name"]}",container="{name}",'
                    f'node="{node_of(pod)}",instance="{node_of(pod)}"'
                )
                lines.append(f"container_cpu_usage_seconds_total{{{labels}}} {seconds}\n")
                lines.append(f"container_memory_working_set_bytes{{{labels}}} {used['memory']}\n")
        for node, used in nodes:
            ratio = used["cpu"] / amount(node["status"]["allocatable"]["cpu"])
            lines.append(f'node_load_ratio{{instance="{node["metadata"]["name"]}"}} {ratio}\n')
        exchange.reply(200, "".join(lines).encode(), {"Content-Type": "text/plain; version=0.0.4"})
