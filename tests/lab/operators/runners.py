"""GitHub's runner controller, after its ephemeralrunner_controller.go and resourcebuilder.go."""

import itertools

from tests.builder import Cluster, owned

from .stand_in import name_of, uid_of
from .work import Work

GROUP, VERSION = "actions.github.com", "v1alpha1"
ONCE = {"restartPolicy": "Never"}
DEFINITION = {
    "group": GROUP,
    "scope": "Namespaced",
    "names": {"kind": "EphemeralRunner", "plural": "ephemeralrunners"},
    "versions": [
        {
            "name": VERSION,
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
    ],
}


class Runners(Work):
    """A runner with a job on each node in `on`, one without on each in `idle`, and the listener on its node.

    Only its EphemeralRunner shows whether a runner has a job. Once such a runner ends or is killed, another takes the
    next job, under another owner. The idle ones and the listener never end, and are made again as they were.
    """

    def __init__(self, c, on, idle=(), listener=None, name="ci", namespace="runners", delay=2):
        super().__init__(name, namespace, delay)
        self._numbers = itertools.count()
        definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": DEFINITION}
        c.add(definition | {"metadata": {"name": f"ephemeralrunners.{GROUP}"}})
        self._busy = [self._runner(c, node, c.add, has_job=True) for node in on]
        self._lasting = [self._runner(c, node, c.add, has_job=False)[1] for node in idle]
        self._seen = set()
        if listener:
            pod = self._pod(c, f"{name}-listener", listener, "runner-scale-set-listener")
            self._lasting.append(owned(pod, f"{GROUP}/{VERSION}", "AutoscalingListener", name_of(pod)))

    def busy(self, view):
        names = {name_of(pod) for _, pod in self._busy}
        return [pod for pod in view.pods(self.namespace) if name_of(pod) in names]

    def reconcile(self, view):
        super().reconcile(view)
        for pod in self._lasting:
            view.keep_pod(pod)
        for index, (owner, pod) in enumerate(self._busy):
            found = view.pod(self.namespace, name_of(pod))
            if found and found["status"]["phase"] == "Succeeded":
                view.delete(found)
            elif not found and name_of(pod) in self._seen:
                view.delete(owner)
                self._busy[index] = self._runner(Cluster(), None, view.create, has_job=True)
                view.create(self._busy[index][1])

    def damage(self, view):
        self._seen.update(map(name_of, self.busy(view)))
        return super().damage(view)

    def _runner(self, c, node, add, has_job):
        """Adds the EphemeralRunner, and returns it with its pod."""
        name = f"{self.name}-runner-{next(self._numbers):05d}"
        pod = owned(self._pod(c, name, node, "runner"), f"{GROUP}/{VERSION}", "EphemeralRunner", name)
        pod["metadata"]["labels"]["actions-ephemeral-runner"] = "True"
        (reference,) = pod["metadata"]["ownerReferences"]
        metadata = {"name": name, "namespace": self.namespace, "uid": reference["uid"]}
        status = {"phase": "Running"} | ({"jobId": f"job-of-{name}"} if has_job else {})
        owner = add(
            {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata, "status": status}
        )
        reference["uid"] = uid_of(owner)
        return owner, pod

    def _pod(self, c, name, node, component):
        labels = {f"{GROUP}/scale-set-name": self.name, "app.kubernetes.io/component": component}
        pod = c.pod(name, node, self.namespace, labels=labels, spec=ONCE)
        del pod["metadata"]["labels"]["app"]
        return pod
