"""The real Kubernetes programs, on loopback."""

import functools
import json
import os

from .api import Api
from .audit import POLICY
from .binaries import program
from .credentials import Credentials
from .etcd import Etcd
from .ports import reserve_port
from .process import Process

QPS = 5000
CONTROLLERS = (
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "job-controller",
    "persistentvolume-binder-controller",
    "replicaset-controller",
    "replicationcontroller-controller",
    "statefulset-controller",
)
ENDPOINTS = "endpointslice-controller"
# These run only in a cluster that has an object of the kind.
CONTROLLERS_BY_KIND = {"Service": ENDPOINTS, "ResourceQuota": "resourcequota-controller"}
NAMESPACES = "/registry/namespaces/"


class ControlPlane:
    def __init__(self, folder, cores=None):
        """`cores` limits each program."""
        self.folder = folder
        # These programs spend much of their start-up collecting garbage.
        self._env = {"PATH": os.defpath, "GOGC": "400", "GOMEMLIMIT": "4GiB", "GOMAXPROCS": str(cores or "")}
        self.credentials = Credentials(folder)
        self.audit_log = folder / "audit.log"
        self._port, self._scheduler_port = reserve_port(), reserve_port()
        self.api = self._client(self._port)
        self.kubeconfig = self.credentials.kubeconfig(self.api.server, self.credentials.lab_token)
        self.processes = {}
        self.etcd = Etcd(folder, functools.partial(Process, env=self._env))
        self.start_api_server()
        self.start_scheduler()
        self.processes["kube-apiserver"].wait_until(lambda: len(self.etcd.read(NAMESPACES)) >= 4, "its namespaces")
        self._own_keys, self._own_namespaces = self.etcd.keys(), self.etcd.read(NAMESPACES)

    def start_api_server(self):
        policy, credentials = self.folder / "audit-policy.json", self.credentials
        policy.write_text(json.dumps(POLICY))
        self._start(
            "kube-apiserver",
            *self._serving(self._port),
            f"--etcd-servers={self.etcd.url}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/16",
            f"--token-auth-file={credentials.tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=lab",
            "--service-account-max-token-expiration=24h",  # as on EKS
            f"--service-account-key-file={credentials.key}",
            f"--service-account-signing-key-file={credentials.key}",
            # Each of these relies on a controller that the lab does not run.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            "--allow-privileged",
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-maxsize=10000",
        ).wait_until(lambda: self.api.answers("/readyz"), "the API server")

    def start_scheduler(self, config=None, flags=()):
        path, probe = self.folder / "scheduler.json", self._client(self._scheduler_port)
        header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        connection = {
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": QPS, "burst": QPS},
            "leaderElection": {"leaderElect": False},
        }
        path.write_text(json.dumps(header | (config or {}) | connection))
        self.scheduler_names = {
            profile.get("schedulerName", "default-scheduler") for profile in (config or {}).get("profiles") or [{}]
        }
        scheduler = self._start("kube-scheduler", f"--config={path}", *flags, *self._serving(self._scheduler_port))
        scheduler.wait_until(lambda: probe.answers("/readyz"), "the scheduler")

    def start_controllers(self, *extra):
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS + extra)}",
            f"--service-account-private-key-file={self.credentials.key}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--kube-api-qps={QPS}",
            f"--kube-api-burst={QPS}",
            "--pvclaimbinder-sync-period=1s",
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",
        )

    def stop(self, name):
        if name in self.processes:
            self.processes.pop(name).stop()

    def wipe(self):
        """Leave only what the API server made for itself."""
        self.stop("kube-controller-manager")
        self.etcd.delete(self.etcd.keys() - self._own_keys)
        self.etcd.write(dict(self._own_namespaces.items() - self.etcd.read(NAMESPACES).items()))
        self.api.forget_kinds()

    def close(self):
        for name in list(self.processes):
            self.stop(name)
        self.etcd.process.stop()

    def _start(self, name, *flags):
        self.stop(name)
        self.processes[name] = Process([program(name), *flags], self.folder / f"{name}.log", self._env)
        return self.processes[name]

    def _client(self, port):
        return Api(f"https://127.0.0.1:{port}", self.credentials.lab_token, self.credentials.certificate)

    def _serving(self, port):
        return (
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={self.credentials.certificate}",
            f"--tls-private-key-file={self.credentials.key}",
        )
