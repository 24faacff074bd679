"""KubeVirt, after its pod-eviction-admitter.go."""

import itertools

from tests.builder import anti_affinity, owned

from ..pods import is_active
from .stand_in import SCRATCH, StandIn, labels_of, name_of
from .view import unbound

DESCHEDULER = "descheduler.alpha.kubernetes.io"


class VirtualMachine(StandIn):
    """A request to evict its launcher gets a 429, and starts a live migration of `delay` seconds.

    One that is not `migratable` gets a 429 for ever. With no eviction `strategy`, the eviction goes through.
    """

    webhook = "virt-launcher-eviction-interceptor.kubevirt.io"

    def __init__(self, c, on, name="vm", namespace="vms", strategy="LiveMigrate", migratable=True, delay=0.5):
        super().__init__(name, namespace, delay)
        self._strategy, self._migratable = strategy, migratable
        self._names = (f"virt-launcher-{name}-{number:05d}" for number in itertools.count())
        self._source, self._target = next(self._names), None
        pod = c.pod(
            self._source,
            on,
            namespace,
            labels={"app": name, "kubevirt.io": "virt-launcher"},
            annotations={"kubevirt.io/domain": name, f"{DESCHEDULER}/request-evict-only": ""},
            spec={"restartPolicy": "Never", "volumes": [SCRATCH]},
        )
        self._launcher = owned(pod, "kubevirt.io/v1", "VirtualMachineInstance", name)

    def review(self, view, pod, request):
        if labels_of(pod).get("app") != self.name or pod["status"]["phase"] == "Succeeded" or not self._strategy:
            return None
        if not self._migratable:
            return 429, f"VMI {self.name} is configured with an eviction strategy but is not live-migratable"
        evacuation = f'Eviction triggered evacuation of VMI "{self.namespace}/{self.name}"'
        if self._target:
            return 429, f"Evacuation in progress: {evacuation}"
        if name_of(pod) != self._source:
            return 429, "Eviction request for target Pod"
        if not (request["dryRun"] or request["object"].get("deleteOptions", {}).get("dryRun")):
            self._target = next(self._names)
        return 429, evacuation

    def reconcile(self, view):
        source = view.pod(self.namespace, self._source)
        if not source:
            view.create(unbound(self._launcher, self._source))
        elif self._target and is_active(source):
            self._migrate(view, source, view.pod(self.namespace, self._target))

    def damage(self, view):
        return [] if view.works(view.pod(self.namespace, self._source)) else ["the machine was switched off"]

    def _migrate(self, view, source, target):
        if not target:
            pod = unbound(self._launcher, self._target)
            pod["spec"] |= anti_affinity(self.name)
            view.create(pod)
            view.mark(source, annotations={f"{DESCHEDULER}/eviction-in-progress": "true"})
        elif view.works(target, self.delay):
            # The source's pod ends, and stays on its node.
            self._source = self._target
            view.end(source)
            self._target = None
