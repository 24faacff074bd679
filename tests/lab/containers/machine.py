"""One computer of the lab: namespaces and a cgroup, with a disk that outlives a power cut."""

import shlex
import subprocess
import uuid
from pathlib import Path

from ..process import Process
from .cgroups import SYSTEM, Cgroup
from .debian import node_environment
from .network import Namespace, address_of

# nsenter's and unshare's word for each, and the kernel's.
NAMESPACES = {"mount": "mnt", "pid": "pid", "uts": "uts", "ipc": "ipc", "cgroup": "cgroup"}
# The first process. With SIGCHLD ignored it reaps orphans. When it ends, the kernel ends all the others.
INIT = "echo started; exec env --ignore-signal=CHLD sleep 2h"
DISK = ("/var/lib", "/var/log")
# A kubelet writes these unless it finds them so. It is shown plain files, and the host's own stay as they are.
KERNEL_SETTINGS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


class Machine:
    """It sees the host's root and its kernel's settings read-only. `folder` holds its disk and its programs' logs."""

    def __init__(self, name, number, lab_folder, network):
        self.name, self.address, self.folder = name, address_of(number), lab_folder / name
        self.number, self._network = number, network
        self._cgroup = Cgroup(cgroup_name(lab_folder, name))
        self._processes, self.namespaces = [], {}
        for path in DISK:
            self.on_disk(path).mkdir(parents=True)

    def on_disk(self, path):
        """Where the host finds a file of the machine's /var/lib or /var/log."""
        return self.folder / "disk" / Path(path).relative_to("/")

    def power_on(self):
        self._cgroup.create()
        self.namespaces["net"] = self._network.plug_in(self.number)
        isolated = ["unshare", *(f"--{kind}" for kind in NAMESPACES), "--fork", "--kill-child", "--mount-proc"]
        command = [*self._cgroup.joining(), *self._entering(), *isolated, "/bin/sh", "-c", INIT]
        self._processes.append(parent := Process(command, self.folder / "init.log", node_environment()))
        parent.wait_until(lambda: "started" in parent.output, f"{self.name} to start")
        self._cgroup.delegate()
        # unshare is in each of the new namespaces itself, except that only its children get the new process ids.
        for kind, file in NAMESPACES.items():
            self.namespaces[kind] = Namespace(f"/proc/{parent.pid}/ns/{file}{'_for_children' * (kind == 'pid')}")
        self.run("/bin/sh", "-ec", "\n".join(shlex.join(map(str, each)) for each in self._preparations()))

    def power_off(self):
        """The cable goes first, so that no peer hears a connection close."""
        if "net" in self.namespaces:
            self._network.unplug(self.number)
        while self._processes:
            self._processes.pop(0).stop()
        while self.namespaces:
            self.namespaces.popitem()[1].close()
        self._cgroup.remove()

    def start(self, command, log):
        """Return the running process. The log of its last start is kept beside the new one."""
        if log.exists():
            log.rename(log.with_suffix(".previous.log"))
        self._processes.append(process := Process(self._inside(command), log, self._environment()))
        return process

    def run(self, *command):
        """Return what it prints."""
        options = {"env": self._environment(), "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(self._inside(command), timeout=120, **options)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed on {self.name}: {done.stderr}")
        return done.stdout

    def _inside(self, command):
        if self.namespaces.keys() != {"net", *NAMESPACES}:
            raise RuntimeError(f"{self.name} is off.")
        return [*self._cgroup.joining(SYSTEM), *self._entering(), *command]

    def _entering(self):
        return ["nsenter", *(f"--{kind}={namespace.path}" for kind, namespace in self.namespaces.items())]

    def _environment(self):
        return node_environment() | {"TMPDIR": "/run", "GOGC": "200"}

    def _preparations(self):
        yield _writing(self.name, "/proc/sys/kernel/hostname")
        yield ["mount", "-t", "tmpfs", "tmpfs", "/run"]
        yield ["mount", "--bind", self.folder.parent, self.folder.parent]
        for path in DISK:
            yield ["mount", "--bind", self.on_disk(path), path]
        yield from self._cgroup.mounts()
        # What is under /proc/sys/net belongs to the network namespace, so that alone stays writable.
        yield ["mount", "--bind", "/proc/sys/net", "/proc/sys/net"]
        yield ["mount", "--rbind", "/proc/sys", "/proc/sys"]
        for path in ("/proc/sys", "/sys", "/"):
            yield ["mount", "-o", "remount,bind,ro", path]
        for setting, value in (KERNEL_SETTINGS | {"kernel/random/boot_id": uuid.uuid4()}).items():
            yield _writing(value, shown := f"/run/{Path(setting).name}")
            yield ["mount", "--bind", shown, f"/proc/sys/{setting}"]
        # unshare has made every mount private, so none of this reaches the host.
        yield ["mount", "--make-rshared", "/"]


def cgroup_name(lab_folder, machine):
    return f"{lab_folder.name}-{machine}"


def _writing(value, path):
    return ["/bin/sh", "-c", f"echo {value} > {path}"]
