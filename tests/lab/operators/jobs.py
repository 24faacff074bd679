"""The containers of a Job, which finish. The Job controller is the real one."""

from collections import Counter

from .work import Work


class Job(Work):
    """One pod on each node in `on`."""

    def __init__(self, c, on, name="report", namespace="batch", delay=2, **shape):
        super().__init__(name, namespace, delay)
        for pod in c.job(name, Counter(on), namespace=namespace, **shape).pods:
            # The controller counts no pod without it, and would run the work again.
            pod["metadata"]["finalizers"] = ["batch.kubernetes.io/job-tracking"]

    def busy(self, view):
        return view.pods(self.namespace, {"batch.kubernetes.io/job-name": self.name})
