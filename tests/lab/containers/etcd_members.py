"""A real etcd cluster as a workload, and a client that writes to it. It is not the control plane's own."""

import json
import shlex
from base64 import b64decode, b64encode
from urllib.request import ProxyHandler, build_opener

from ..binaries import program
from .client import Client
from .images import Image

IMAGE = "localhost/etcd:1"
CLIENT_PORT, PEER_PORT = 2379, 2380
DATA = "/var/lib/etcd"


def image():
    return Image(IMAGE, ("/bin/busybox", "sh", "-c"), ("busybox",), {"/etcd": program("etcd")})


def container(peers, start_up=0):
    """A member that keeps its data in the volume `data`. `peers` has each member's address, by the name of its pod.

    Once it has data, it waits `start_up` seconds at each start, as a member with much of it would.
    """
    initial = ",".join(f"{name}=http://{address}:{PEER_PORT}" for name, address in peers.items())
    own = " ".join(f"{shlex.quote(name)}) own={address};;" for name, address in peers.items())
    flags = (
        f"--name=$POD --data-dir={DATA} --initial-cluster={initial}",
        f"--listen-peer-urls=http://0.0.0.0:{PEER_PORT} --initial-advertise-peer-urls=http://$own:{PEER_PORT}",
        f"--listen-client-urls=http://0.0.0.0:{CLIENT_PORT} --advertise-client-urls=http://$own:{CLIENT_PORT}",
    )
    wait = f"[ -d {DATA}/member ] && /bin/busybox sleep {start_up}"
    return {
        "name": "etcd",
        "image": IMAGE,
        "args": [f"case $POD in {own} esac; {wait}; exec /etcd {' '.join(flags)}"],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "readinessProbe": {
            "httpGet": {"port": CLIENT_PORT, "path": "/health"},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
        },
        "volumeMounts": [{"name": "data", "mountPath": DATA}],
    }


def as_static_pods(cluster, nodes, start_up=0):
    """Add a member on each of these nodes to a builder's cluster, as kubeadm does. Returns their addresses."""
    peers = {f"etcd-{node.name}": node.address for node in nodes}
    volume = {"name": "data", "hostPath": {"path": DATA, "type": "DirectoryOrCreate"}}
    spec = {"hostNetwork": True, "containers": [container(peers, start_up)], "volumes": [volume]}
    cluster.static_pod("etcd", [node.name for node in nodes], spec=spec)
    return list(peers.values())


def as_statefulset(cluster, nodes, start_up=0):
    """The same as a StatefulSet on local volumes. Its pods have their nodes' addresses, since there is no DNS."""
    peers = {f"etcd-{index}": node.address for index, node in enumerate(nodes)}
    spec = {"hostNetwork": True, "containers": [container(peers, start_up)]}
    owner = cluster.statefulset("etcd", {node.name: 1 for node in nodes}, parallel=True, spec=spec).owner
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    owner["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    for name, node in zip(peers, nodes, strict=True):
        cluster.volume(f"data-{name}", node=node.name)
    return list(peers.values())


class Writes(Client):
    """For a `with` block, during which a client writes to the members at these addresses."""

    def __init__(self, lab, addresses):
        self.urls = [f"http://{address}:{CLIENT_PORT}" for address in addresses]
        super().__init__(lab.client, "etcd_writer.py", self.urls)

    def __enter__(self):
        self.wait_for_more()
        return self

    def acknowledged(self):
        return [each["key"] for each in self.records() if each["acknowledged"]]

    def failed(self):
        return [each["key"] for each in self.records() if not each["acknowledged"]]

    def lost(self):
        """The acknowledged keys that some member does not have. Every member must be up."""
        acknowledged, everywhere = self.acknowledged(), set.intersection(*map(_keys, self.urls))
        return [key for key in acknowledged if key not in everywhere]

    def wait_for_more(self):
        before = len(self.acknowledged())
        self.wait_until(lambda: len(self.acknowledged()) > before, "etcd to acknowledge a write")


def _keys(url):
    everything = b64encode(b"\0").decode()
    question = json.dumps({"key": everything, "range_end": everything, "keys_only": True}).encode()
    with build_opener(ProxyHandler({})).open(f"{url}/v3/kv/range", question, 60) as response:
        return {b64decode(entry["key"]).decode() for entry in json.load(response).get("kvs", ())}
