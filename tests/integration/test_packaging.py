"""The collection installs outside the checkout, and works there."""

import json
import re
import subprocess
import sys
import venv

from tests.builder import Cluster
from tests.lab.binaries import CHECKOUT
from tests.no_wait import playbook_variables
from tests.user import User

FOLDERS = {"changelogs", "docs", "examples", "meta", "playbooks", "plugins", "roles"}
SHIPPED = {"CHANGELOG.rst", "COPYING", "README.md", "requirements.txt", *FOLDERS}


def lopsided():
    """Two busy nodes, and two that have just joined."""
    c = Cluster()
    c.nodes("old-1", "old-2", "new-1", "new-2")
    c.deployment("web", on={"old-1": 4, "old-2": 4}, cpu="400m", memory="1Gi")
    c.deployment("api", on={"old-1": 4}, cpu="250m", memory="1Gi")
    c.deployment("worker", on={"old-1": 1, "old-2": 3}, cpu="300m", memory="1Gi")
    c.statefulset("db", on={"old-1": 1, "old-2": 2}, cpu="400m", memory="2Gi")
    c.deployment("admin", on={"old-2": 1})
    c.budget("web", max_unavailable=1)
    return c


def assert_works(lab, user, collection):
    assert {path.name for path in collection.iterdir()} <= {*SHIPPED, "FILES.json", "MANIFEST.json"}
    lab.load(lopsided())

    def call(module, *args):
        return user.run("ansible", "localhost", "--module-name", f"evenkeel.k8s.{module}", *args)

    assert '"name": "new-2"' in call("k8s_node_utilization")
    assert '"Burstable": 20' in call("k8s_qos_audit")
    assert '"outcome": "moved"' in call("k8s_deschedule", "--args", "max_evictions=1 min_ready_seconds=0")
    assert "Every pod has a place" in call("k8s_simulate", "--args", "remove_nodes=new-2")

    unplayed = {path.stem for path in collection.glob("playbooks/*.yml")}

    def play(name, *args):
        unplayed.remove(name)
        quick = json.dumps(playbook_variables(name, {}))
        return user.run("ansible-playbook", f"evenkeel.k8s.{name}", "--extra-vars", quick, *args)

    with lab.witness() as seen:
        play("rebalance")
    assert seen.evicted
    assert all(lab.placement().values())
    assert "20 pods in 5 workloads" in play("audit", "--extra-vars", f"audit_report_dir={collection.parent}/reports")
    [page] = collection.parent.glob("reports/*/audit.html")
    assert "<b>new-2</b>" in page.read_text()
    assert "For suggestions" in play("rightsize")
    assert {"APIService", "CronJob"} <= set(re.findall(r"kind: (\w+)", play("install", "--check", "--diff")))
    tasks = collection.parent / "patch.yml"
    tasks.write_text('- ansible.builtin.debug: {msg: "Patching {{ maintenance_node }}"}')
    given = f"maintenance_tasks={tasks} maintenance_selector=kubernetes.io/hostname=new-1 maintenance_rebalance=false"
    assert "Patching new-1" in play("maintenance", "--extra-vars", given)
    assert not lab.placement()["new-1"]
    assert not unplayed


def test_a_tarball_works_with_only_the_requirements(lab, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv/bin"
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-compile", "--requirement", CHECKOUT / "requirements.txt"], check=True)
    user = User(tmp_path, scripts, KUBECONFIG=lab.kubeconfig)

    assert_works(lab, user, user.install(user.build()))


def test_the_last_commit_works_from_a_git_url(lab, tmp_path):
    user = User(tmp_path, KUBECONFIG=lab.kubeconfig)

    assert_works(lab, user, user.install(f"git+{CHECKOUT.as_uri()}"))
