"""What real containers need of the machine."""

import os
import shutil
import subprocess
import sys

# Every Debian system has these.
PROGRAMS = ("apt-get", "dpkg-deb", "mount", "nsenter", "unshare")


class UnfitHost(RuntimeError):
    """This machine cannot run real containers."""

    def __init__(self, need):
        super().__init__(f"Real containers need {need}. `make test` does not.")


def check_host():
    if sys.platform != "linux":
        raise UnfitHost(f"Linux, and this is {sys.platform}")
    if os.geteuid() != 0:
        raise UnfitHost("root, to make namespaces and cgroups")
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        raise UnfitHost(f"Debian 12's {', '.join(missing)}")
    trial = subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, text=True)
    if trial.returncode:
        raise UnfitHost(f"the right to make namespaces, which root lacks here ({trial.stderr.strip()})")
