"""The lab's programs: the user's own, or conda-forge's, installed once.

As a script it installs the Python that `make` builds `.venv` from, so it imports nothing else of the lab.
"""

import asyncio
import fcntl
import functools
import os
import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = CHECKOUT / ".lab"
PACKAGES = ("kubernetes-server ==1.34.3", "kubernetes-client ==1.34.3", "etcd ==3.4.16", "prometheus ==2.34.0")
PYTHON = "python ==3.11.17"  # the oldest minor version that the collection supports
VARIABLE = "EVENKEEL_LAB_BIN"
ADVICE = (
    f"Set {VARIABLE} to a folder that holds "
    "etcd, kube-apiserver, kube-scheduler, kube-controller-manager, kubectl and prometheus."
)


def program(name):
    folder = Path(os.environ.get(VARIABLE) or installed("programs", "installed", PACKAGES, ADVICE) / "bin").resolve()
    if not os.access(folder / name, os.X_OK):
        raise RuntimeError(f"The lab needs the program {name} in {folder}. {VARIABLE} chooses the folder.")
    return folder / name


@functools.cache
def installed(name, receipt_name, packages, advice):
    """Return the prefix `.lab/<name>`, which holds the packages. `advice` says what to do if they cannot be had."""
    return kept(name, receipt_name, packages, lambda prefix: asyncio.run(_install(prefix, packages, advice)))


def kept(name, receipt_name, packages, install):
    """Return the prefix `.lab/<name>`. Calls `install(prefix)` unless the receipt lists just these packages."""
    prefix, receipt, wanted = HOME / name, HOME / receipt_name, "\n".join(packages)
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (receipt.exists() and receipt.read_text() == wanted):
            receipt.unlink(missing_ok=True)
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            receipt.write_text(wanted)
    return prefix


async def _install(prefix, packages, advice):
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no common base.
        raise RuntimeError(f"Cannot install {', '.join(packages)} from conda-forge: {error}\n{advice}") from error


if __name__ == "__main__":
    installed("python", "python-installed", (PYTHON,), "To use your own Python, give make PYTHON=python3.")
