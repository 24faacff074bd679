"""The collection installs outside the checkout, and works there."""

import subprocess
import sys
import venv

from tests.lab.binaries import CHECKOUT
from tests.lab.demo import lopsided
from tests.user import User

SHIPPED = {"COPYING", "README.md", "docs", "examples", "meta", "playbooks", "plugins", "requirements.txt", "roles"}


def assert_works(lab, user, collection):
    assert {path.name for path in collection.iterdir()} <= {*SHIPPED, "FILES.json", "MANIFEST.json"}
    lab.load(lopsided())

    def call(module, *args):
        return user.run("ansible", "localhost", "--module-name", f"evenkeel.k8s.{module}", *args)

    assert '"name": "new-2"' in call("k8s_node_utilization")
    assert '"Burstable": 20' in call("k8s_qos_audit")
    assert '"outcome": "moved"' in call("k8s_deschedule", "--args", "max_evictions=1")
    with lab.witness() as seen:
        user.run("ansible-playbook", "evenkeel.k8s.rebalance")
    assert seen.evicted
    assert all(lab.placement().values())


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
