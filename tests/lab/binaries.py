"""The lab's programs: the user's own, or conda-forge's, installed once."""

import asyncio
import fcntl
import functools
import os
import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = CHECKOUT / ".lab"
PACKAGES = ("kubernetes-server ==1.34.3", "kubernetes-client ==1.34.3", "etcd ==3.4.16", "prometheus ==2.34.0")
VARIABLE = "EVENKEEL_LAB_BIN"


def program(name):
    folder = Path(os.environ.get(VARIABLE) or _installed()).resolve()
    if not os.access(folder / name, os.X_OK):
        raise RuntimeError(f"The lab needs the program {name} in {folder}. {VARIABLE} chooses the folder.")
    return folder / name


@functools.cache
def _installed():
    prefix, receipt, wanted = HOME / "programs", HOME / "installed", "\n".join(PACKAGES)
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (receipt.exists() and receipt.read_text() == wanted):
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(prefix))
            receipt.write_text(wanted)
    return prefix / "bin"


async def _install(prefix):
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no common base.
        raise RuntimeError(
            f"Cannot install {', '.join(PACKAGES)} from conda-forge: {error}\nSet {VARIABLE} to a folder that holds "
            "etcd, kube-apiserver, kube-scheduler, kube-controller-manager, kubectl and prometheus."
        ) from error
