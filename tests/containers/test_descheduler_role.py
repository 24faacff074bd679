"""The descheduler as our role installs it, in a real container."""

import pytest

from tests.benchmarks import upstream
from tests.builder import Cluster
from tests.lab.containers import Image, app
from tests.policies import TAINTS


@pytest.mark.skipif(not upstream.binary(), reason=upstream.NO_BINARY)
def test_its_cronjob_runs_with_our_rights_and_our_policy_and_evicts_a_pod(lab):
    image = Image("localhost/descheduler:v0.36.0", (), files={"/bin/descheduler": upstream.binary()})
    c = Cluster()
    c.deployment("web", on={"node-1": 1, "node-2": 1}, spec=app())
    lab.load(c, images=[image])
    lab.kubectl("taint", "node", "node-1", "retired=yes:NoSchedule")
    variables = {"descheduler_image": image.name, "descheduler_policy": TAINTS, "descheduler_schedule": "* * * * *"}

    run = lab.playbook("evenkeel.k8s.install", "--tags=descheduler", extra_vars=variables)

    assert run.returncode == 0, run.output

    def ended():
        return [
            pod
            for pod in lab.pods()
            if pod["status"]["phase"] in ("Succeeded", "Failed") and "job-name" in pod["metadata"]["labels"]
        ]

    pod, *_ = lab.wait_until(ended, "the CronJob's first run to end")
    log = lab.kubectl("logs", "--namespace=kube-system", pod["metadata"]["name"])
    assert pod["status"]["phase"] == "Succeeded", log
    assert "forbidden" not in log
    lab.settle()
    assert {node: pods["web"] for node, pods in lab.placement().items()} == {"node-1": 0, "node-2": 1, "node-3": 1}
