"""A node: containerd, runc, CNI, the kubelet and kube-proxy on one machine."""

import json
import time
from pathlib import Path

from ..binaries import program
from .apps import PAUSE
from .debian import unpacked
from .kube_proxy import start_kube_proxy
from .network import pod_range_of

KUBELET_PORT = 10250
STATIC_PODS = "/var/lib/static-pods"
CONTAINERD = """version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{plugins}"
conf_dir = "{folder}"
"""


class Node:
    """`kubelet_config` holds fields of KubeletConfiguration, which count from the next boot."""

    def __init__(self, machine, plane, credentials):
        self.name, self.address, self.machine = machine.name, machine.address, machine
        self._plane, self._images = plane, set()
        self.kubelet_config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "tlsCertFile": str(credentials.certificate),
            "tlsPrivateKeyFile": str(credentials.key),
            "authentication": {"x509": {"clientCAFile": str(credentials.certificate)}},
            "authorization": {"mode": "AlwaysAllow"},
            "staticPodPath": STATIC_PODS,
            "volumePluginDir": "/var/lib/volume-plugins",
            "resolvConf": "",
            # The disk, the memory, the swap and the OOM killer are the host's, and not this node's to manage.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "10Mi"},
            "failSwapOn": False,
            "oomScoreAdj": 0,
        }
        machine.on_disk(STATIC_PODS).mkdir()

    def power_on(self):
        """Returns once the kubelet has been started, which is before the cluster hears of it."""
        machine = self.machine
        machine.power_on()
        machine.run("/bin/sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        self._start_containerd()
        self.import_image(PAUSE.name, machine.folder.parent / "pause.tar")
        config = self._write("kubelet.yml", json.dumps(self.kubelet_config))
        flags = [f"--config={config}", f"--kubeconfig={self._plane.kubeconfig}", f"--node-ip={self.address}"]
        machine.start([program("kubelet"), *flags], machine.folder / "kubelet.log")
        start_kube_proxy(machine, self._plane.kubeconfig, self.name)

    def power_off(self):
        """Every process ends at once, the containers too, and nobody is told."""
        self.machine.power_off()

    def cut_power(self, seconds):
        self.power_off()
        time.sleep(seconds)
        self.power_on()

    def import_image(self, name, archive):
        """Once: it stays on the disk, and one that a test has removed stays removed."""
        if name not in self._images:
            self._ctr("images", "import", archive)
            self._images.add(name)

    def remove_image(self, name):
        self._ctr("images", "remove", name)

    def add_static_pod(self, pod):
        path = self.machine.on_disk(Path(STATIC_PODS, f"{pod['metadata']['name']}.json"))
        # The kubelet skips a name that starts with a dot, so it never reads half a file.
        (draft := path.with_name(".draft")).write_text(json.dumps(pod))
        draft.rename(path)

    def _start_containerd(self):
        addresses = {
            "type": "host-local",
            "dataDir": "/run/addresses",
            "subnet": pod_range_of(self.machine.number),
            "routes": [{"dst": "0.0.0.0/0"}],
        }
        network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
        folder = self._write("cni/pods.conflist", json.dumps(network)).parent
        text = CONTAINERD.format(pause=PAUSE.name, plugins=unpacked("node") / "usr/lib/cni", folder=folder)
        command = ["containerd", f"--config={self._write('containerd.toml', text)}"]
        containerd = self.machine.start(command, self.machine.folder / "containerd.log")
        containerd.wait_until(lambda: "successfully booted" in containerd.output, f"containerd on {self.name}")

    def _ctr(self, *arguments):
        return self.machine.run("ctr", "--namespace=k8s.io", *arguments)

    def _write(self, name, text):
        path = self.machine.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path
