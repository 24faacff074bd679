"""The cgroups of the lab's machines, in version 1 or 2. The lab writes only to those that it has made."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from ..waiting import wait_until
from .host import UnfitHost

ROOT = Path("/sys/fs/cgroup")
NEEDED = {"cpu", "memory", "pids"}
MEMORY_LIMIT = 2 * 2**30
# A machine's own programs run in this child, since in version 2 a cgroup has either processes or children.
SYSTEM = "system"


@dataclass(frozen=True)
class Hierarchy:
    """One mounted tree of cgroups. `parent` is where the lab makes its own. Version 2 has no `controllers`."""

    mount_point: Path
    controllers: str
    parent: Path


def version():
    return 2 if (ROOT / "cgroup.controllers").exists() else 1


def hierarchies():
    """The lab's cgroups go below the caller's, or in version 2 as near to it as they can, so that its limits hold."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if version() == 2:
        return [Hierarchy(ROOT, "", _delegating(ROOT / own[""].lstrip("/")))]
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [
        Hierarchy(Path(point), controllers, Path(point, path.lstrip("/")))
        for _, point, kind, options, *_ in mounts
        for controllers, path in own.items()
        if kind == "cgroup" and Path(point).parent == ROOT and set(controllers.split(",")) <= set(options.split(","))
    ]


class Cgroup:
    """One machine's cgroup, which has a folder in each hierarchy."""

    def __init__(self, name):
        self._hierarchies = hierarchies()
        self.folders = [each.parent / name for each in self._hierarchies]

    def create(self):
        for folder in self.folders:
            folder.mkdir()
            _inherit_cpuset(folder)
            for name in ("memory.limit_in_bytes", "memory.max"):
                if (folder / name).exists():
                    (folder / name).write_text(str(MEMORY_LIMIT))

    def joining(self, child=""):
        """The start of a command line, whose rest runs in this cgroup or in that child."""
        script = 'while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
        return ["/bin/sh", "-c", script, "sh", *(folder / child for folder in self.folders), "--"]

    def delegate(self):
        """Move the processes to the child SYSTEM, so that a kubelet can make its own children beside that."""
        for folder in self.folders:
            (folder / SYSTEM).mkdir()
            _inherit_cpuset(folder / SYSTEM)
            for pid in (folder / "cgroup.procs").read_text().split():
                (folder / SYSTEM / "cgroup.procs").write_text(pid)
            if version() == 2:
                controllers = (folder / "cgroup.controllers").read_text().split()
                (folder / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))

    def mounts(self):
        """Commands that, in a cgroup namespace, show this cgroup where the machine's whole tree was."""
        yield ["umount", "--recursive", ROOT]
        if version() == 2:
            yield ["mount", "-t", "cgroup2", "cgroup2", ROOT]
            return
        yield ["mount", "-t", "tmpfs", "tmpfs", ROOT]
        for each in self._hierarchies:
            options = f"none,{each.controllers}" if each.controllers.startswith("name=") else each.controllers
            yield ["mount", "--mkdir", "-t", "cgroup", "-o", options, "cgroup", each.mount_point]
        for link in filter(Path.is_symlink, ROOT.iterdir()):
            yield ["ln", "-s", link.readlink(), link]

    def remove(self):
        """Waits until its processes have ended."""

        def is_removed():
            # runc freezes a container for a moment. In version 1 a frozen process outlives SIGKILL, and keeps its
            # folder in every hierarchy.
            for folder in self.folders:
                _thaw(folder)
            return all(map(_removed, self.folders))

        wait_until(is_removed, f"the processes in {self.folders[0]} to end")


def _delegating(cgroup):
    for each in (cgroup, *cgroup.parents):
        if each.is_relative_to(ROOT) and set((each / "cgroup.subtree_control").read_text().split()) >= NEEDED:
            return each
    raise UnfitHost(f"a cgroup that has {', '.join(sorted(NEEDED))} in its cgroup.subtree_control")


def _inherit_cpuset(folder):
    """In version 1, a new cpuset is empty and takes no process."""
    for name in ("cpuset.cpus", "cpuset.mems"):
        if version() == 1 and (folder / name).exists():
            (folder / name).write_text((folder.parent / name).read_text())


def _thaw(folder):
    for child, _, files in os.walk(folder):
        if "freezer.state" in files:
            with contextlib.suppress(OSError):
                Path(child, "freezer.state").write_text("THAWED")


def _removed(folder):
    try:
        for child, _, _ in os.walk(folder, topdown=False):
            Path(child).rmdir()
    except OSError:
        return False
    return True
