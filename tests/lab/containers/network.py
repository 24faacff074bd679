"""The lab's network: a switch, and a namespace for each machine. Nothing in it has a route to the host or beyond."""

import contextlib
import ctypes
import os
import subprocess

from .debian import node_environment

SERVICES = "10.96.0.0/16"
KUBERNETES_SERVICE = "10.96.0.1"
PODS = "10.244.0.0/16"
CLONE_NEWNET = 0x40000000
OURS = "/proc/thread-self/ns/net"


def address_of(number):
    """The control plane is machine 0, and the nodes follow."""
    return f"10.77.0.{10 + number}"


def pod_range_of(number):
    return f"10.244.{number}.0/24"


class Namespace:
    """A namespace that we hold open. Unlike a process id, `path` can never come to mean one of the host's."""

    def __init__(self, path):
        self.descriptor = os.open(path, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    def close(self):
        os.close(self.descriptor)
        self.path = self.descriptor = None


class Network:
    """Machines 0 to `nodes`, each of which has a route to the pods of the others."""

    def __init__(self, nodes):
        self._nodes = range(1, nodes + 1)
        self._switch = _new_namespace()
        _ip(self._switch, "link add switch type bridge", "link set switch up")

    def plug_in(self, number):
        """Return a new namespace for that machine. It keeps its hardware address, as it would in a reboot."""
        own, port = _new_namespace(), f"port{number}"
        cable = f"link add {port} type veth peer eth0 address 02:77:00:00:00:{number:02x} netns {own.path}"
        _ip(self._switch, cable, f"link set {port} master switch up")
        _ip(
            own,
            "link set lo up",
            f"address add {address_of(number)}/24 dev eth0",
            "link set eth0 up",
            f"route add {SERVICES} dev eth0",
            *(f"route add {pod_range_of(other)} via {address_of(other)}" for other in self._nodes if other != number),
        )
        return own

    def unplug(self, number):
        _ip(self._switch, f"link delete port{number}")

    def close(self):
        self._switch.close()


@contextlib.contextmanager
def entered(namespace):
    """Meanwhile this thread, and each thread and process that it starts, sees only that network."""
    with _returning():
        _call("setns", namespace.descriptor, CLONE_NEWNET)
        yield


@contextlib.contextmanager
def _returning():
    with contextlib.closing(Namespace(OURS)) as before:
        try:
            yield
        finally:
            _call("setns", before.descriptor, CLONE_NEWNET)


def _new_namespace():
    with _returning():
        _call("unshare", CLONE_NEWNET)
        return Namespace(OURS)


def _call(name, *arguments):
    """Python has these system calls only from 3.12."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _ip(namespace, *lines):
    command = ["nsenter", f"--net={namespace.path}", "ip", "-batch", "-"]
    done = subprocess.run(command, input="\n".join(lines), env=node_environment(), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"ip failed on {lines}: {done.stderr}")
