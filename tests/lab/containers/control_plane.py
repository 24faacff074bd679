"""The control plane, with every default controller. Its machine is no node, and is also where the clients are."""

from ..api import Api
from ..binaries import program
from ..etcd import Etcd
from .network import SERVICES

PORT = 6443


class ControlPlane:
    def __init__(self, machine, credentials):
        self._machine = machine
        server = f"https://{machine.address}:{PORT}"
        self.api = Api(server, credentials.lab_token, credentials.certificate)
        self.kubeconfig = credentials.kubeconfig(server, credentials.lab_token)
        etcd = Etcd(machine.folder, machine.start)
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd.url}",
            f"--advertise-address={machine.address}",
            f"--bind-address={machine.address}",
            f"--secure-port={PORT}",
            f"--tls-cert-file={credentials.certificate}",
            f"--tls-private-key-file={credentials.key}",
            f"--token-auth-file={credentials.tokens}",
            "--authorization-mode=RBAC",
            f"--service-cluster-ip-range={SERVICES}",
            "--kubelet-preferred-address-types=InternalIP",
            f"--kubelet-client-certificate={credentials.certificate}",
            f"--kubelet-client-key={credentials.key}",
            f"--service-account-issuer={server}",
            f"--service-account-key-file={credentials.key}",
            f"--service-account-signing-key-file={credentials.key}",
        ).wait_until(lambda: self.api.answers("/readyz"), "the API server", 300)
        self._alone = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        self._start(
            "kube-controller-manager",
            *self._alone,
            f"--root-ca-file={credentials.certificate}",
            f"--service-account-private-key-file={credentials.key}",
            "--flex-volume-plugin-dir=/var/lib/volume-plugins",
        )
        self.start_scheduler()

    def start_scheduler(self):
        self.scheduler = self._start("kube-scheduler", *self._alone)

    def _start(self, name, *flags):
        return self._machine.start([program(name), *flags], self._machine.folder / f"{name}.log")
