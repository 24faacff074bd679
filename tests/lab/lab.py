"""The lab as a test sees it."""

import contextlib
import functools
import signal
import time

from tests.no_wait import module_arguments, playbook_variables

from . import access
from .ansible_runs import Ansible, Run
from .control_plane import CONTROLLERS_BY_KIND, ENDPOINTS, ControlPlane
from .kubectl import kubectl
from .kubelet import Kubelet
from .loader import Loader
from .machines import Machines
from .metrics import VERSION, Metrics
from .pods import PODS, placement
from .prometheus import Prometheus
from .proxy import Proxy
from .settling import unsettled, unsettled_services
from .usage import Usage
from .verdicts import VERBOSE, Verdicts
from .waiting import wait_until
from .webhook import MutatingWebhook, ValidatingWebhook
from .witness import Witness


class Lab:
    """`kubeconfig` and `token` are for the code under test. The lab's own calls are another user's, and not audited."""

    def __init__(self, folder, cores=None):
        self._plane = plane = ControlPlane(folder, cores)
        self.api = api = plane.api
        self.get, self.list, self.create, self.patch, self.delete = api.get, api.list, api.create, api.patch, api.delete
        self.add, self.evict = api.add, api.evict
        self.server, self.token, self.ca_file = api.server, plane.credentials.token, plane.credentials.certificate
        self.kubeconfig = self.kubeconfig_for(self.token)
        self._ansible = Ansible(folder, self.kubeconfig)
        self._begin()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self._cleanup.close()
        finally:
            self._plane.close()

    def reset(self):
        """Make the lab as new."""
        try:
            self._cleanup.close()
        finally:
            self._plane.wipe()
            wait_until(self._metrics_gone, "the metrics API to go")
            if self._scheduler_spoilt:
                self._plane.start_scheduler()
            self._begin()

    def load(self, cluster, controllers=()):
        """Load what is new in a builder's cluster, and wait for it to settle. `controllers` names extra ones to run."""
        objects = cluster.objects
        kinds = {raw["kind"] for raw in objects}
        self._controllers.update(controllers, (name for kind, name in CONTROLLERS_BY_KIND.items() if kind in kinds))
        # A running controller would see an owner before its pods, and make its own.
        self._plane.stop("kube-controller-manager")
        self._loader.load(objects, scheduling=not self._paused)
        self._plane.start_controllers(*sorted(self._controllers))
        self.settle(60 + len(objects) / 50)

    def settle(self, timeout=60):
        """Wait until the scheduler, the controllers and the kubelet have done what they can."""
        start = time.monotonic()
        while busy := self._busy():
            waited = time.monotonic() - start
            if waited > timeout:
                raise TimeoutError(f"Not settled after {timeout:g} s: {busy[:10]}. Logs are in {self._plane.folder}")
            # Each look lists the whole cluster, which takes the CPU from the controllers that it waits for.
            time.sleep(min(max(waited / 4, 0.05), 1))

    def placement(self):
        return placement(self.api)

    @contextlib.contextmanager
    def witness(self, patience=5):
        """On leaving, give the cluster up to `patience` seconds to settle, and then take stock."""
        with contextlib.closing(Witness(self.api, self._plane.audit_log)) as seen:
            yield seen
            with contextlib.suppress(TimeoutError):
                self.settle(patience)
            seen.conclude()

    def kubectl(self, *args):
        """Return what it prints."""
        return kubectl(self._plane.kubeconfig, *args)

    def module(self, name, args=None, **options):
        return self._ansible.module(name, module_arguments(name, args), **options)

    def playbook(self, playbook, *args, timeout=300, **options):
        process = self.start_playbook(playbook, *args, **options)
        return Run(process.wait(timeout), process.output)

    def start_playbook(self, playbook, *args, extra_vars=None, real_waits=False, **options):
        """Like `playbook`, but return the running process."""
        variables = extra_vars if real_waits else playbook_variables(playbook, extra_vars)
        process = self._ansible.start_playbook(playbook, *args, extra_vars=variables, **options)
        self._cleanup.callback(process.stop)
        return process

    def token_for(self, rights):
        """For a list of RBAC rules, or for a service account that exists, as `namespace/name`."""
        return access.token_of(self.api, rights if isinstance(rights, str) else access.account_with(self.api, rights))

    def kubeconfig_for(self, token):
        return self._plane.credentials.kubeconfig(self.server, token)

    def restart_scheduler(self, config=None):
        self._scheduler_spoilt = True
        self._plane.start_scheduler(config)
        self._scheduler_spoilt = config is not None

    def question_scheduler(self, cluster, config=None):
        """Load a cluster that no controller or kubelet will change, and start a scheduler that shows its working."""
        self._scheduler_spoilt = True
        self._plane.stop("kube-scheduler")
        self._loader.load(cluster.objects, scheduling=False)
        self.kubelet.close()
        self._plane.start_scheduler(config, VERBOSE)
        return self._keep(Verdicts(self.api, self._plane.processes["kube-scheduler"].log))

    def restart_api_server(self, down_for=0):
        # The scheduler's watches back off for a while afterwards, which must not slow the next test.
        self._scheduler_spoilt = True
        self._plane.stop("kube-apiserver")
        time.sleep(down_for)
        self._plane.start_api_server()

    @contextlib.contextmanager
    def pause_scheduler(self):
        scheduler = self._plane.processes["kube-scheduler"]
        scheduler.signal(signal.SIGSTOP)
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
            scheduler.signal(signal.SIGCONT)

    def machines(self):
        """Give the nodes that are loaded by now a heartbeat, and let them reboot."""
        return self._keep(Machines(self.api, self.kubelet))

    def serve_metrics(self, use=None, base=None, **options):
        """`use` is that of each pod, by workload, and `base` is by node."""
        return self._keep(Metrics(self._plane, Usage(self.api, self.kubelet.pods, use, base), **options))

    def serve_prometheus(self, use=None, base=None, **options):
        """Return its URL."""
        prometheus = self._keep(Prometheus(self._plane, Usage(self.api, self.kubelet.pods, use, base), **options))
        prometheus.wait_for_samples()
        return prometheus.url

    def refuse_pods(self, operation="CREATE", user=None, namespace=None):
        """With an admission webhook, until its `refusing` is set to False. `operation` may also be UPDATE."""
        return self._keep(ValidatingWebhook(self._plane, operation, user, namespace))

    def mutate_pods(self, *mutations, namespace=None):
        """With an admission webhook, which hands each new raw pod to these functions to edit."""
        return self._keep(MutatingWebhook(self._plane, mutations, namespace))

    def proxy(self):
        return self._keep(Proxy(self._plane))

    def _begin(self):
        self._cleanup = contextlib.ExitStack()
        self._paused = self._scheduler_spoilt = False
        self._controllers = set()
        self._late = functools.lru_cache(1)(self._list_late)
        self.kubelet = self._keep(Kubelet(self.api))
        self._loader = Loader(self._plane, self.kubelet)

    def _busy(self):
        """The kubelet is asked first, since that costs no request. Its answer holds only for the pods that it knew."""
        known = self.kubelet.versions(self.kubelet.pods.values())
        if self.kubelet.busy():
            return ["the kubelet"]
        schedulers = frozenset(() if self._paused else self._plane.scheduler_names)
        late = self._late(self._plane.etcd.revision(), schedulers, ENDPOINTS in self._controllers)
        return late or [f"Pod {name}" for name, *_ in known ^ self.kubelet.versions(self.list(PODS))]

    def _list_late(self, _revision, schedulers, with_services):
        """It lists the whole cluster, so `_late` keeps the answer until something changes."""
        return unsettled(self.api, schedulers) or (unsettled_services(self.api) if with_services else [])

    def _keep(self, part):
        """Until the end of the test."""
        self._cleanup.callback(part.close)
        return part

    def _metrics_gone(self):
        return all(group["preferredVersion"]["groupVersion"] != VERSION for group in self.get("/apis")["groups"])
