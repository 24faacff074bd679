"""The example's CronJob, on real kubelets, with no more than the example's rights."""

import re
import subprocess
import sys

import pytest
import urllib3
import yaml

from tests.builder import Cluster
from tests.lab.binaries import CHECKOUT, kept
from tests.lab.containers import Image, app, debian
from tests.lab.pods import node_of
from tests.lab.ports import reserve_port
from tests.policies import TAINTS
from tests.user import User

EXAMPLES = CHECKOUT / "examples"
SITE = "/usr/local/lib/python3.11/dist-packages"
PLAYBOOK = "#!/usr/bin/python3.11\nfrom ansible.cli.playbook import main\nmain()\n"


def _install_requirements(prefix):
    """For the image's Python, whichever runs the tests."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    subprocess.run(
        [*pip, "--python-version=3.11", f"--target={prefix}", "-r", CHECKOUT / "requirements.txt"], check=True
    )


def _files(folder, destination):
    return {f"{destination}/{path.relative_to(folder)}": path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """What examples/schedule/Containerfile holds, on Debian. It is made before the lab, whose network leads nowhere."""
    requirements = (CHECKOUT / "requirements.txt").read_text().splitlines()
    libraries = kept("controller", "controller-installed", requirements, _install_requirements)
    user = User(tmp_path_factory.mktemp("user"))
    collection = _files(user.install(user.build()), "/usr/share/ansible/collections/ansible_collections/evenkeel/k8s")
    files = _files(libraries, SITE) | collection | {"/usr/local/bin/ansible-playbook": PLAYBOOK}
    return Image("localhost/evenkeel:1", (), ("python", "controller"), files)


def test_it_rebalances_its_own_cluster_pushes_its_metrics_and_stays_where_it_is(image, lab):
    c = Cluster()
    c.deployment("web", on={"node-1": 1, "node-2": 1}, spec=app())
    lab.load(c)
    lab.nodes["node-1"].import_image(image.name, image.save(lab.folder / "evenkeel.tar"))
    address = f"{lab.client.address}:{reserve_port()}"
    command = [debian.unpacked("monitoring") / "usr/bin/prometheus-pushgateway", f"--web.listen-address={address}"]
    lab.client.start([*command, "--persistence.file="], lab.folder / "pushgateway.log")
    # The policy will want every pod off node-1, and allows all that would otherwise keep the run's own.
    variables, cronjob = yaml.safe_load_all((EXAMPLES / "schedule/cronjob.yml").read_text())
    variables["data"]["variables.yml"] += yaml.safe_dump(
        {
            "evenkeel_cluster_name": "lab",
            "rebalance_policy": TAINTS,
            "rebalance_allow_downtime": True,
            "rebalance_evictor": {"evictLocalStoragePods": True},
        }
    )
    cronjob["spec"]["suspend"] = True
    template = cronjob["spec"]["jobTemplate"]["spec"]["template"]
    template["spec"]["containers"][0]["image"] = image.name
    del template["metadata"]
    (lab.folder / "cronjob.yml").write_text(yaml.safe_dump(cronjob))
    lab.kubectl("cordon", "node-2", "node-3")
    manifests = EXAMPLES / "rbac/reader.yml", EXAMPLES / "rbac/rebalancer.yml", lab.folder / "cronjob.yml"

    lab.kubectl("apply", *(f"--filename={path}" for path in manifests))
    secret = "secret", "generic", "evenkeel-pushgateway", f"--from-literal=url=http://me:hunter2@{address}"
    lab.kubectl("create", *secret, "--namespace=kube-system")
    lab.kubectl("create", "job", "first", "--namespace=kube-system", "--from=cronjob/evenkeel-rebalance")

    def runs():
        return [pod for pod in lab.pods() if "job-name" in pod["metadata"]["labels"] and node_of(pod)]

    (pod,) = lab.wait_until(runs, "the Job's pod to get a node")
    lab.kubectl("uncordon", "node-2", "node-3")
    lab.kubectl("taint", "node", "node-1", "retired=yes:NoSchedule")
    # The pod starts only once it has its ConfigMap.
    lab.add(variables)
    lab.wait_until(lambda: all(run["status"]["phase"] in ("Succeeded", "Failed") for run in runs()), "its end")
    log = lab.kubectl("logs", "--namespace=kube-system", pod["metadata"]["name"])
    assert re.search(rf"runs this job +kube-system/{pod['metadata']['name']}", log), log
    assert [(run["metadata"]["uid"], run["status"]["phase"]) for run in runs()] == [
        (pod["metadata"]["uid"], "Succeeded")
    ]
    assert {node: pods["web"] for node, pods in lab.placement().items()} == {"node-1": 0, "node-2": 1, "node-3": 1}
    metrics = urllib3.request("GET", f"http://{address}/metrics").data.decode()
    assert re.search(r'^evenkeel_last_run_success\{cluster="lab",dry_run="false".*\} 1$', metrics, re.M)
    assert re.search(r'^evenkeel_moves\{cluster="lab",.*outcome="moved".*\} 1$', metrics, re.M)
