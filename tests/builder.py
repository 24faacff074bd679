"""Describe a cluster in a few lines, as the raw objects that `kubectl get -o json` prints and the lab loads."""

import json
import math
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "example.test/app:1"
SYSTEM_PRIORITIES = {2_000_000_000: "system-cluster-critical", 2_000_001_000: "system-node-critical"}
API_VERSIONS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
    "Job": "batch/v1",
    "PodDisruptionBudget": "policy/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
}


def anti_affinity(app, key=HOSTNAME):
    return _pod_rule("podAntiAffinity", app, key)


def pod_affinity(app, key=HOSTNAME):
    return _pod_rule("podAffinity", app, key)


def node_affinity(key, *values, weight=None):
    """Required, or preferred when it has a weight. Without values, the label only has to exist."""
    test = {"operator": "In", "values": list(values)} if values else {"operator": "Exists"}
    term = {"matchExpressions": [{"key": key, **test}]}
    if weight is None:
        rule = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    else:
        rule = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": weight, "preference": term}]}
    return {"affinity": {"nodeAffinity": rule}}


def spread(app, key=ZONE, skew=1, hard=True, **fields):
    constraint = {
        "maxSkew": skew,
        "topologyKey": key,
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": app}},
    }
    return {"topologySpreadConstraints": [constraint | fields]}


def tolerate(key, effect=None):
    return {"tolerations": [_given(key=key, operator="Exists", effect=effect)]}


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def running_status(spec, since, ready=True):
    """What a kubelet reports for a pod whose containers run."""
    verdicts = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    state = {"ready": ready, "started": True, "restartCount": 0, "imageID": ""}
    return {
        "phase": "Running",
        "startTime": since,
        "conditions": [{"type": k, "status": str(v), "lastTransitionTime": since} for k, v in verdicts.items()],
        "containerStatuses": [
            {"name": c.get("name"), "image": c.get("image"), **state, "state": {"running": {"startedAt": since}}}
            for c in spec["containers"]
        ],
    }


def is_ready(pod):
    """Ready, and not on its way out."""
    conditions = pod.get("status", {}).get("conditions", ())
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


@dataclass
class Workload:
    """A Deployment shares its template's spec with its ReplicaSet, so editing `template` starts no rollout."""

    owner: dict
    template: dict
    pods: list
    replica_set: dict | None = None


class Cluster:
    def __init__(self, now=None):
        self.now = time.time() if now is None else now
        self._objects = []
        self._budgets = []
        self._namespaces = {}
        self._priorities = set()
        self._serial = 0

    @property
    def objects(self):
        for name in dict.fromkeys(raw["metadata"].get("namespace") for raw in self._objects):
            if name and name not in self._namespaces:
                self.namespace(name)
        _count_budgets(self._budgets, self._objects)
        return [*self._namespaces.values(), *self._objects]

    def dump(self, path):
        Path(path).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}))
        return path

    def add(self, raw):
        self._objects.append(raw)
        return raw

    def namespace(self, name, labels=None):
        raw = self._object("Namespace", name, labels={"kubernetes.io/metadata.name": name, **(labels or {})})
        self._namespaces[name] = raw
        raw.update(spec={}, status={"phase": "Active"})
        return raw

    def node(
        self,
        name,
        cpu="4",
        memory="16Gi",
        pods=110,
        zone=None,
        labels=None,
        annotations=None,
        taints=(),
        cordoned=False,
        ready=True,
        resources=None,
        images=None,
    ):
        """`images` maps an image's name to its size in bytes, or is the raw list."""
        taints = list(taints)
        if cordoned:
            taints.append("node.kubernetes.io/unschedulable:NoSchedule")
        if not ready:
            taints.append("node.kubernetes.io/not-ready:NoSchedule")
        if isinstance(images, dict):
            images = [{"names": [image], "sizeBytes": size} for image, size in images.items()]
        room = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})})
        labels = _given(**{HOSTNAME: name, ZONE: zone}) | (labels or {})
        raw = self._object("Node", name, labels=labels, annotations=annotations)
        since = raw["metadata"]["creationTimestamp"]
        raw["spec"] = _given(taints=[_taint(text) for text in taints] or None, unschedulable=cordoned or None)
        raw["status"] = _given(
            capacity=dict(room),
            allocatable=room,
            conditions=[{"type": "Ready", "status": str(bool(ready)), "lastTransitionTime": since}],
            images=images,
        )
        return self.add(raw)

    def nodes(self, *names, **same):
        return [self.node(name, **same) for name in names]

    def pod(self, name, on=None, namespace="default", unready=0, age=3600, **shape):
        template = self._template(name, **shape)
        return self._pods(template, [(name, on)], namespace, unready, age)[0]

    def deployment(self, name, on=None, **options):
        revision = _revision(name)
        inner = self._workload("ReplicaSet", f"{name}-{revision}", name, on, {"pod-template-hash": revision}, **options)
        replica_set, metadata = inner.owner, inner.owner["metadata"]
        labels = {k: v for k, v in inner.template["metadata"]["labels"].items() if k != "pod-template-hash"}
        owner = self._object("Deployment", name, metadata["namespace"], labels=labels)
        owner["metadata"].update(generation=1, creationTimestamp=metadata["creationTimestamp"])
        owner["spec"] = {
            "replicas": replica_set["spec"]["replicas"],
            "selector": {"matchLabels": {"app": labels["app"]}},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
            "template": {"metadata": inner.template["metadata"] | {"labels": labels}, "spec": inner.template["spec"]},
        }
        owner["status"] = replica_set["status"] | {"updatedReplicas": len(inner.pods)}
        for raw in (owner, replica_set):
            raw["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}
        metadata["ownerReferences"] = [_reference(owner)]
        return Workload(self.add(owner), inner.template, inner.pods, replica_set)

    def replicaset(self, name, on=None, **options):
        return self._workload("ReplicaSet", name, name, on, {}, **options)

    def statefulset(self, name, on=None, parallel=False, **options):
        made = self._workload("StatefulSet", name, name, on, {}, **options)
        revision = f"{name}-{_revision(name)}"
        made.owner["spec"].update(
            serviceName=name,
            podManagementPolicy="Parallel" if parallel else "OrderedReady",
            updateStrategy={"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        )
        count = len(made.pods)
        made.owner["status"].update(
            currentRevision=revision, updateRevision=revision, currentReplicas=count, updatedReplicas=count
        )
        for index, pod in enumerate(made.pods):
            pod_name = pod["metadata"]["name"] = f"{name}-{index}"
            pod["spec"].update(hostname=pod_name, subdomain=name)
            pod["metadata"]["labels"] |= {
                "controller-revision-hash": revision,
                "statefulset.kubernetes.io/pod-name": pod_name,
                "apps.kubernetes.io/pod-index": str(index),
            }
        return made

    def daemonset(self, name, on=None, **options):
        made = self._workload("DaemonSet", name, name, on, {}, **options)
        count, ready = len(made.pods), made.owner["status"]["readyReplicas"]
        made.owner["status"] = {
            "observedGeneration": 1,
            "desiredNumberScheduled": made.owner["spec"].pop("replicas"),
            "currentNumberScheduled": count,
            "updatedNumberScheduled": count,
            "numberMisscheduled": 0,
            "numberReady": ready,
            "numberAvailable": ready,
        }
        for pod in made.pods:
            pod["metadata"]["labels"] |= {"controller-revision-hash": _revision(name), "pod-template-generation": "1"}
        return made

    def job(self, name, on=None, spec=None, **options):
        spec = {"restartPolicy": "Never", **(spec or {})}
        made = self._workload("Job", name, name, on, {"batch.kubernetes.io/job-name": name}, spec=spec, **options)
        job = made.owner
        count = job["spec"].pop("replicas")
        job["spec"].update(parallelism=count, completions=count, manualSelector=True)
        job["status"] = {
            "active": len(made.pods),
            "ready": job["status"]["readyReplicas"],
            "startTime": job["metadata"]["creationTimestamp"],
        }
        return made

    def budget(self, name, min_available=None, max_unavailable=None, namespace="default", selector=None):
        """`selector` is a raw label selector, or just its labels."""
        selector = {"app": name} if selector is None else selector
        if selector.keys() - {"matchLabels", "matchExpressions"}:
            selector = {"matchLabels": selector}
        raw = self._object("PodDisruptionBudget", name, namespace, generation=1)
        raw["spec"] = _given(selector=selector, minAvailable=min_available, maxUnavailable=max_unavailable)
        self._budgets.append(raw)
        return self.add(raw)

    def service(self, name, namespace="default", selector=None):
        spec = {"selector": selector or {"app": name}, "ports": [{"port": 80}], "clusterIP": "None"}
        return self.add(self._object("Service", name, namespace) | {"spec": spec})

    def volume(
        self, name, namespace="default", zone=None, node=None, driver=None, access="ReadWriteOnce", storage_class=None
    ):
        """A claim and the volume that it is bound to. Returns the claim."""
        claim = self._object(
            "PersistentVolumeClaim", name, namespace, annotations={"pv.kubernetes.io/bind-completed": "yes"}
        )
        volume_name = f"pv-{namespace}-{name}"
        volume = self._object("PersistentVolume", volume_name)
        shared = {"accessModes": [access], "storageClassName": storage_class or "", "volumeMode": "Filesystem"}
        claim["spec"] = _copy(shared) | {"volumeName": volume_name, "resources": {"requests": {"storage": "1Gi"}}}
        claim["status"] = {"phase": "Bound", "accessModes": [access], "capacity": {"storage": "1Gi"}}
        volume["spec"] = shared | {
            "capacity": {"storage": "1Gi"},
            "claimRef": {"kind": claim["kind"], "namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]},
        }
        if node and not driver:
            volume["spec"]["local"] = {"path": f"/mnt/{name}"}
        else:
            volume["spec"]["csi"] = {"driver": driver or "disk.example.test", "volumeHandle": volume_name}
        places = _given(**{ZONE: zone, HOSTNAME: node})
        if places:
            tests = [{"key": key, "operator": "In", "values": [value]} for key, value in places.items()]
            volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": tests}]}}
        self.add(volume | {"status": {"phase": "Bound"}})
        return self.add(claim)

    def _uid(self):
        self._serial += 1
        return f"00000000-0000-4000-8000-{self._serial:012x}"

    def _object(self, kind, name, namespace=None, age=86400, **metadata):
        metadata = _given(name=name, namespace=namespace, uid=self._uid(), **_copy(metadata))
        metadata["creationTimestamp"] = timestamp(self.now - age)
        return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata}

    def _workload(self, kind, name, app, on, marks, namespace="default", unready=0, replicas=None, age=3600, **shape):
        template = self._template(app, **shape)
        labels = template["metadata"]["labels"]
        labels.update(marks)
        owner = self.add(self._object(kind, name, namespace, age, labels=labels, generation=1))
        nodes = [node for node, count in (on or {}).items() for _ in range(count)]
        places = [(f"{name}-{index:05d}", node) for index, node in enumerate(nodes)]
        pods = self._pods(
            template, places, namespace, unready, age, generateName=f"{name}-", ownerReferences=[_reference(owner)]
        )
        ready = sum(map(is_ready, pods))
        owner["spec"] = {
            "replicas": len(pods) if replicas is None else replicas,
            "selector": {"matchLabels": {"app": labels["app"], **marks}},
            "template": template,
        }
        owner["status"] = {
            "observedGeneration": 1,
            "replicas": len(pods),
            "readyReplicas": ready,
            "availableReplicas": ready,
        }
        return Workload(owner, template, pods)

    def _template(
        self,
        app,
        cpu="100m",
        memory="64Mi",
        requests=None,
        limits=None,
        labels=None,
        annotations=None,
        priority=None,
        spec=None,
    ):
        requests = _quantities({"cpu": cpu, "memory": memory, **(requests or {})})
        # The API refuses a request without an equal limit for what cannot be overcommitted.
        whole = {name: amount for name, amount in requests.items() if "/" in name or name.startswith("hugepages-")}
        resources = _given(requests=requests or None, limits=whole | _quantities(limits or {}) or None)
        base = {
            "containers": [{"name": "app", "image": IMAGE, "resources": resources}],
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
        }
        if priority is not None:
            base["priorityClassName"] = self._priority_class(priority)
        metadata = _given(labels={"app": app, **(labels or {})}, annotations=annotations)
        template = _copy({"metadata": metadata, "spec": base | (spec or {})})
        for index, container in enumerate(template["spec"]["containers"] + template["spec"].get("initContainers", [])):
            container.setdefault("name", f"container-{index}")
            container.setdefault("image", IMAGE)
        return template

    def _priority_class(self, value):
        name = SYSTEM_PRIORITIES.get(value, f"priority-{value}")
        if (name, value) not in self._priorities:
            self._priorities.add((name, value))
            self.add(self._object("PriorityClass", name) | {"value": value})
        return name

    def _pods(self, template, places, namespace, unready, age, **metadata):
        """The first `unready` bound pods are not Ready."""
        born = timestamp(self.now - age)
        spec = _copy(template["spec"])
        priorities = {name: value for value, name in SYSTEM_PRIORITIES.items()} | dict(self._priorities)
        spec.setdefault("priority", priorities.get(spec.get("priorityClassName"), 0))
        metadata |= template["metadata"] | {"namespace": namespace, "creationTimestamp": born}
        # Decoding JSON is the quickest deep copy.
        mould = json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": metadata,
                "spec": spec,
                "status": running_status(spec, born),
            }
        )
        pods = []
        for name, node in places:
            pod = json.loads(mould)
            pod["metadata"].update(name=name, uid=self._uid())
            if node is None:
                waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
                pod["status"] = {"phase": "Pending", "conditions": [waiting | {"lastTransitionTime": born}]}
            else:
                pod["spec"]["nodeName"] = node
                if unready > 0:
                    pod["status"] = running_status(spec, born, ready=False)
                    unready -= 1
            pods.append(pod)
        self._objects += pods
        return pods


def _given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def _copy(value):
    return json.loads(json.dumps(value))


def _quantities(amounts):
    return {name: str(amount) for name, amount in amounts.items() if amount is not None}


def _revision(name):
    return f"r{zlib.crc32(name.encode()):08x}"


def _reference(owner):
    names = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **names, "controller": True}


def _taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return _given(key=key, value=value or None, effect=effect or "NoSchedule")


def _pod_rule(kind, app, key):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _selects(selector, labels):
    def holds(test):
        found = labels.get(test["key"]) in test["values"] if test.get("values") else test["key"] in labels
        return found == (test["operator"] in ("In", "Exists"))

    exact = selector.get("matchLabels", {}).items() <= labels.items()
    return exact and all(map(holds, selector.get("matchExpressions", ())))


def _count_budgets(budgets, objects):
    """Give each budget the status that the disruption controller would. A status that a test set itself is kept."""
    if not budgets:
        return
    pods, scales = defaultdict(list), {}
    for raw in objects:
        metadata = raw["metadata"]
        if raw["kind"] == "Pod":
            for app in {None, metadata.get("labels", {}).get("app")}:
                pods[metadata["namespace"], app].append(raw)
        elif "replicas" in raw.get("spec", ()):
            scales[metadata.get("uid")] = raw["spec"]["replicas"]
    for budget in budgets:
        spec = budget["spec"]
        near = pods[budget["metadata"]["namespace"], spec["selector"].get("matchLabels", {}).get("app")]
        covered = [pod for pod in near if _selects(spec["selector"], pod["metadata"].get("labels", {}))]
        if isinstance(budget.get("status", _Counted()), _Counted):
            budget["status"] = _budget_status(spec, covered, scales)


class _Counted(dict):
    """A budget's status that the builder worked out, and may work out again."""


def _budget_status(spec, pods, scales):
    amount = spec.get("maxUnavailable", spec.get("minAvailable", 0))
    if "maxUnavailable" in spec or isinstance(amount, str):
        owners = {owner["uid"] for pod in pods for owner in pod["metadata"].get("ownerReferences", ())}
        expected = sum(scales.get(uid, 0) for uid in owners)
    else:
        expected = len(pods)
    if isinstance(amount, str):
        amount = math.ceil(int(amount.rstrip("%")) * expected / 100)
    desired = max(expected - amount, 0) if "maxUnavailable" in spec else amount
    healthy = sum(map(is_ready, pods))
    return _Counted(
        observedGeneration=1,
        expectedPods=expected,
        desiredHealthy=desired,
        currentHealthy=healthy,
        disruptionsAllowed=max(healthy - desired, 0) if expected else 0,
    )
