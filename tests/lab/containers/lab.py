"""The lab of real containers, as a test sees it."""

import contextlib
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.builder import is_ready

from ..ansible_runs import Ansible
from ..binaries import program
from ..credentials import Credentials
from ..kubectl import kubectl
from ..pods import PODS, is_active, is_terminating, placement, workload_of
from ..server import Server
from ..waiting import wait_until
from . import apps, debian
from .control_plane import ControlPlane
from .host import check_host
from .janitor import Janitor
from .kube_proxy import start_kube_proxy
from .loader import Loader
from .machine import Machine, cgroup_name
from .network import KUBERNETES_SERVICE, Network, address_of, entered
from .node import Node
from .traffic import Traffic

NODES = ("node-1", "node-2", "node-3")
MACHINES = ("control-plane", *NODES)
# For anything that the cluster does by itself, in seconds. It is long enough for a busy machine.
PATIENCE = 300


class ContainerLab:
    """A new cluster, for the length of a `with` block. Meanwhile the calling thread is in the cluster's network.

    Runs get the product's real defaults. `kubelet_config` has more fields of KubeletConfiguration, by node.
    """

    def __init__(self, kubelet_config=None):
        check_host()
        self._kubelet_config = kubelet_config or {}

    def __enter__(self):
        with contextlib.ExitStack() as self._cleanup:
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def load(self, cluster, images=()):
        """Create a builder's cluster, and wait until its pods are Ready. `images` are those beside the lab's own."""
        objects = cluster.objects
        for image in (apps.APP, apps.NGINX, *images):
            if image in images or json.dumps(image.name) in json.dumps(objects):
                self.add_image(image)
        wanted = sum(map(is_ready, self.pods())) + sum(raw["kind"] == "Pod" and is_ready(raw) for raw in objects)
        loader = Loader(self.api, self.nodes, objects)
        self._plane.scheduler.stop()
        loader.create()
        self.wait_until(loader.bind, "the controllers to create the pods")
        self._plane.start_scheduler()
        try:
            self.wait_until(lambda: sum(map(is_ready, self.pods())) >= wanted, "the pods to be Ready")
        except TimeoutError as error:
            error.add_note(self.kubectl("describe", "pods", "--all-namespaces"))
            raise

    def add_image(self, image):
        """Build it, and give it to every node."""
        archive = image.save(self.folder / "image.tar")
        self._on_each_node(lambda node: node.import_image(image.name, archive))

    def change_new_pods(self, namespace="default", **settings):
        """Containers of `app` that start from now on get these settings too. No rollout begins."""
        metadata = {"name": apps.SETTINGS, "namespace": namespace}
        self.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": apps.variables(settings)})

    def pods(self, workload=None):
        """All of them, also those that have failed or are terminating."""
        return [pod for pod in self.list(PODS) if workload in (None, workload_of(pod))]

    def settle(self):
        """Wait until every pod is Ready or has ended."""

        def settled():
            return not any(is_terminating(pod) or (is_active(pod) and not is_ready(pod)) for pod in self.pods())

        self.wait_until(settled, "the pods to settle")

    def placement(self):
        return placement(self.api)

    def traffic(self, *services):
        """For a `with` block. The Services are those of the namespace `default`."""
        path = "/api/v1/namespaces/default/services"
        return Traffic(self.client, {name: self.get(f"{path}/{name}")["spec"]["clusterIP"] for name in services})

    def power_cuts(self, seconds):
        """A file of tasks for the role `maintenance`, which cuts the node's power. `seconds` says how long, by node."""

        def cut(exchange):
            node = exchange.path.removeprefix("/")
            self.nodes[node].cut_power(seconds[node])
            exchange.reply(200, b"{}")

        switch = self.keep(Server(cut))
        request = {"url": f"{switch.url}/{{{{ maintenance_node }}}}", "method": "POST", "timeout": 2 * PATIENCE}
        path = self.folder / "power-cut.yml"
        path.write_text(json.dumps([{"name": "Cut the power", "ansible.builtin.uri": request}]))
        return path

    def start_playbook(self, *args, **options):
        """Like `playbook`, but return the running process."""
        process = self._ansible.start_playbook(*args, **options)
        self._cleanup.callback(process.stop)
        return process

    def kubectl(self, *args):
        return kubectl(self._plane.kubeconfig, *args, timeout=PATIENCE)

    def wait_until(self, condition, what):
        """Looks seldom enough to leave the cpu to the cluster."""
        return wait_until(condition, what, PATIENCE, every=0.25)

    def keep(self, part):
        """Close it before the cluster ends."""
        self._cleanup.callback(part.close)
        return part

    def _start(self):
        self.folder = Path(tempfile.mkdtemp(prefix="evenkeel-containers-"))
        self.keep(Janitor(self.folder, [cgroup_name(self.folder, name) for name in MACHINES]))
        # Downloads come first, since the cluster's network leads nowhere.
        program("kubelet")
        for name in debian.PACKAGES:
            debian.unpacked(name)
        network = self.keep(Network(len(NODES)))
        self.client, *machines = (Machine(name, number, self.folder, network) for number, name in enumerate(MACHINES))
        for machine in (self.client, *machines):
            self._cleanup.callback(machine.power_off)
        self.client.power_on()
        self._cleanup.enter_context(entered(self.client.namespaces["net"]))
        self.credentials = Credentials(self.folder, [KUBERNETES_SERVICE, *map(address_of, range(len(MACHINES)))])
        self._plane = ControlPlane(self.client, self.credentials)
        self.api = api = self._plane.api
        self.get, self.list, self.create, self.patch, self.delete = api.get, api.list, api.create, api.patch, api.delete
        self.add, self.evict = api.add, api.evict
        self.kubeconfig = self.credentials.kubeconfig(api.server, self.credentials.token)
        self._ansible = Ansible(self.folder, self.kubeconfig)
        self.module, self.playbook = self._ansible.module, self._ansible.playbook
        self._start_nodes(machines)

    def _start_nodes(self, machines):
        apps.PAUSE.save(self.folder / "pause.tar")
        self.nodes = {machine.name: Node(machine, self._plane, self.credentials) for machine in machines}
        for name, config in self._kubelet_config.items():
            self.nodes[name].kubelet_config |= config
        self._on_each_node(Node.power_on)
        # This one leads the clients to the Services. It needs the name of some node.
        start_kube_proxy(self.client, self._plane.kubeconfig, NODES[0])
        self.wait_until(self._takes_pods, "the nodes to take pods")

    def _takes_pods(self):
        nodes = [node for node in self.list("/api/v1/nodes") if is_ready(node) and not node["spec"].get("taints")]
        return len(nodes) == len(NODES) and self.api.answers("/api/v1/namespaces/default/serviceaccounts/default")

    def _on_each_node(self, act):
        with ThreadPoolExecutor() as pool:
            list(pool.map(act, self.nodes.values()))
