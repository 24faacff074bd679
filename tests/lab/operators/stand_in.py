"""What all the stand-ins for operators share."""

import time

from tests.builder import owned

SCRATCH = {"name": "scratch", "emptyDir": {}}


class StandIn:
    """One operator with one thing to look after. Making it adds that thing's objects to a builder's cluster.

    `delay` is how many seconds it takes to react. While it is `paused` it does nothing, as if its own pod were down.
    `harm` lists what its users have suffered so far, each sentence once.
    """

    webhook = None  # the name of its webhook for evictions, if it has one

    def __init__(self, name, namespace, delay):
        self.name, self.namespace, self.delay = name, namespace, delay
        self.paused = False
        self.harm = []
        self._since = {}

    def reconcile(self, view):
        """Take the operator's next step."""

    def damage(self, view):
        """What its users suffer at this moment. It is asked after every change to a pod."""
        return ()

    def review(self, view, pod, request):
        """The webhook's answer to a raw AdmissionRequest for an eviction: a code and a message, or None to allow."""

    def has_lasted(self, key, condition, seconds=None):
        """Whether the condition has held, each time that it was given under this key, for `seconds` or `delay`."""
        if not condition:
            self._since.pop(key, None)
            return False
        since = self._since.setdefault(key, time.monotonic())
        return time.monotonic() - since >= (self.delay if seconds is None else seconds)

    def member(self, c, name, node, owner, labels, local=False):
        """Add a pod that has a scratch folder, and a claim of its own name. `owner` is its apiVersion and kind."""
        c.volume(name, self.namespace, node=node if local else None)
        spec = {"volumes": [claim(name), SCRATCH]}
        pod = c.pod(name, node, self.namespace, labels={"app": self.name} | labels, spec=spec)
        return owned(pod, *owner, self.name)


def claim(name):
    return {"name": "data", "persistentVolumeClaim": {"claimName": name}}


def host_paths(*paths):
    """The spec of a pod that mounts these folders of its node for writing."""
    volumes = [{"name": f"host-{index}", "hostPath": {"path": path}} for index, path in enumerate(paths)]
    mounts = [{"name": volume["name"], "mountPath": f"/{volume['name']}"} for volume in volumes]
    return {"containers": [{"name": "app", "volumeMounts": mounts}], "volumes": volumes}


def name_of(raw):
    return raw["metadata"]["name"]


def uid_of(raw):
    return raw["metadata"]["uid"]


def labels_of(raw):
    return raw["metadata"].get("labels", {})
