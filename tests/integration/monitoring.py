"""A real node exporter and a real Pushgateway, and a real Prometheus that scrapes them and has our alert rules."""

import contextlib
import json
import shutil
import time
from datetime import datetime

import pytest
import urllib3

from tests.lab.binaries import CHECKOUT, program
from tests.lab.containers.debian import unpacked
from tests.lab.ports import reserve_port
from tests.lab.process import Process

RULES = CHECKOUT / "examples/monitoring/alerts.yml"
needs_debian = pytest.mark.skipif(not shutil.which("apt-get"), reason="The Pushgateway and the exporter are Debian's.")


class Monitoring(contextlib.ExitStack):
    """All on loopback. Prometheus tells the two ways apart by the label `via`, which is `file` or `push`."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self.reports = folder, folder / "reports"

    def __enter__(self):
        debian = unpacked("monitoring") / "usr/bin"
        textfile = ["--collector.textfile", f"--collector.textfile.directory={self.reports}/*"]
        exporter = self._start(debian / "prometheus-node-exporter", "--collector.disable-defaults", *textfile)
        gateway = self._start(debian / "prometheus-pushgateway", "--persistence.file=")
        targets = [{"targets": [at], "labels": {"via": via}} for via, at in (("file", exporter), ("push", gateway))]
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "lab", "honor_labels": True, "static_configs": targets}],
        }
        (self._folder / "config.yml").write_text(json.dumps(config))
        self._address = self._start(program("prometheus"), "--config.file=config.yml")
        self.pushgateway = f"http://{gateway}"
        return self

    def alerts(self, state="firing"):
        """The name, the cluster and the way of each, by rules that have seen all that was written until now."""
        self._await_scrapes()
        scraped = time.time()

        def evaluated():
            rules = [rule for group in self._get("rules")["groups"] for rule in group["rules"]]
            return min(datetime.fromisoformat(rule["lastEvaluation"]).timestamp() for rule in rules) > scraped and rules

        # A rule sees the samples as of the start of its group, which may have been before the scrape.
        self._process.wait_until(evaluated, "an evaluation")
        scraped = time.time()
        rules = self._process.wait_until(evaluated, "the next evaluation")
        assert {rule["health"] for rule in rules} == {"ok"}, rules
        labels = [alert["labels"] for rule in rules for alert in rule["alerts"] if alert["state"] == state]
        return {(each["alertname"], each.get("cluster"), each.get("via")) for each in labels}

    def values(self, promql, by="via"):
        self._await_scrapes()
        return {each["metric"].get(by): float(each["value"][1]) for each in self._query(promql)}

    def _await_scrapes(self):
        fresh = f"count(timestamp(up) > {time.time()} and up == 1) == 2"
        self._process.wait_until(lambda: self._query(fresh), "a scrape of both targets")

    def _query(self, promql):
        return self._get("query", query=promql)["result"]

    def _get(self, path, **fields):
        return urllib3.request("GET", f"http://{self._address}/api/v1/{path}", fields=fields, timeout=60).json()["data"]

    def _start(self, path, *flags):
        address = f"127.0.0.1:{reserve_port()}"
        command = [path, *flags, f"--web.listen-address={address}"]
        self._process = process = Process(command, self._folder / f"{path.name}.log", cwd=self._folder)
        self.callback(process.stop)
        ready = "Server is ready" if path.name == "prometheus" else "TLS is disabled"
        process.wait_until(lambda: ready in process.output, path.name)
        return address
