"""A real Prometheus that scrapes each kubelet's cAdvisor, with the labels that kube-prometheus-stack gives."""

import json
from urllib.parse import quote

from ..api import Api
from ..binaries import program
from ..ports import reserve_port
from .node import KUBELET_PORT


class Prometheus:
    """It ends with the lab."""

    def __init__(self, lab):
        targets = [
            {"targets": [f"{node.address}:{KUBELET_PORT}"], "labels": {"node": name}}
            for name, node in lab.nodes.items()
        ]
        job = {
            "job_name": "kubelet",
            "scrape_interval": "3s",
            "scheme": "https",
            "metrics_path": "/metrics/cadvisor",
            "bearer_token": lab.credentials.lab_token,
            "tls_config": {"ca_file": str(lab.credentials.certificate)},
            "static_configs": targets,
        }
        config, address = lab.client.folder / "prometheus.yml", f"127.0.0.1:{reserve_port()}"
        config.write_text(json.dumps({"scrape_configs": [job]}))
        flags = [
            f"--config.file={config}",
            f"--web.listen-address={address}",
            "--storage.tsdb.path=/var/lib/prometheus",
        ]
        process = lab.client.start([program("prometheus"), *flags], config.with_suffix(".log"))
        self.url = f"http://{address}"
        self._api = Api(self.url, "", lab.credentials.certificate)
        process.wait_until(lambda: self._api.answers("/-/ready"), "Prometheus")

    def query(self, promql):
        """The labels and the value of each series."""
        answer = self._api.get(f"/api/v1/query?query={quote(promql)}")["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in answer]
