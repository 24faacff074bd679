"""Removes a lab's cgroups and its folder once the lab has ended, however it ends.

Processes, namespaces, mounts and links need no such care, since they end with the process that started the lab.
"""

import shutil
import subprocess
import sys

from ..binaries import CHECKOUT
from .cgroups import Cgroup


class Janitor:
    def __init__(self, folder, cgroup_names):
        # Only we hold the other end of its standard input. Its own session keeps our terminal's signals from it.
        command = [sys.executable, "-c", f"from {__name__} import main; main()", folder, *cgroup_names]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=CHECKOUT, start_new_session=True)

    def close(self):
        self._child.stdin.close()
        if self._child.wait():
            raise RuntimeError("The lab's cgroups or its folder could not be removed.")


def main():
    folder, *names = sys.argv[1:]
    cgroups = [Cgroup(name) for name in names]
    sys.stdin.read()
    for cgroup in cgroups:
        cgroup.remove()
    shutil.rmtree(folder)
