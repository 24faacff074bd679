"""The collection as a user gets it: built, and installed away from the checkout."""

import os
import subprocess

from tests.lab.ansible_runs import SCRIPTS
from tests.lab.binaries import CHECKOUT


class User:
    """Has an empty home folder, and the programs in `scripts`."""

    def __init__(self, home, scripts=SCRIPTS, **variables):
        self._home = home
        self._env = {
            "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
            "HOME": home,
            "LC_ALL": os.environ.get("LC_ALL", "C.UTF-8"),
            "ANSIBLE_REMOTE_TMP": home / "tmp",
            **variables,
        }

    def run(self, *command, cwd=None):
        """Return what it prints."""
        done = subprocess.run(
            command,
            cwd=cwd or self._home,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def build(self):
        self.run("ansible-galaxy", "collection", "build", CHECKOUT)
        [tarball] = self._home.glob("evenkeel-k8s-*.tar.gz")
        return tarball

    def install(self, source):
        """Return the collection's folder."""
        self.run("ansible-galaxy", "collection", "install", source)
        return self._home / ".ansible/collections/ansible_collections/evenkeel/k8s"
