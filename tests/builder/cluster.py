"""A cluster's raw objects, made one call at a time."""

import json
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from .budgets import count_budgets
from .fields import copied, given, quantities, timestamp
from .pod_status import is_ready, running_status
from .quotas import count_quotas
from .rules import HOSTNAME, ZONE

IMAGE = "example.test/app:1"
SYSTEM_PRIORITIES = {2_000_000_000: "system-cluster-critical", 2_000_001_000: "system-node-critical"}
API_VERSIONS = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps/v1"),
    "Job": "batch/v1",
    "NetworkPolicy": "networking.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
}


@dataclass
class Workload:
    """A Deployment shares its template's spec with its ReplicaSet, so editing `template` starts no rollout."""

    owner: dict
    template: dict
    pods: list
    replica_set: dict | None = None


class Cluster:
    """The objects of one cluster. Each method adds some, and returns them for a test to edit."""

    def __init__(self, now=None):
        self.now = time.time() if now is None else now
        self._objects = []
        self._budgets = []
        self._quotas = []
        self._zones = {}
        self._namespaces = {}
        self._priorities = set()
        self._serial = 0

    @property
    def objects(self):
        for name in dict.fromkeys(raw["metadata"].get("namespace") for raw in self._objects):
            if name and name not in self._namespaces:
                self.namespace(name)
        count_budgets(self._budgets, self._objects)
        count_quotas(self._quotas, self._objects)
        return [*self._namespaces.values(), *self._objects]

    def dump(self, path):
        Path(path).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": self.objects}))
        return path

    def add(self, raw):
        self._objects.append(raw)
        return raw

    def remove(self, raw):
        self._objects.remove(raw)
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
        os=None,
        arch=None,
    ):
        """`images` maps an image's name to its size in bytes, or is the raw list."""
        taints = list(taints)
        if cordoned:
            taints.append("node.kubernetes.io/unschedulable:NoSchedule")
        if not ready:
            taints.append("node.kubernetes.io/not-ready:NoSchedule")
        if isinstance(images, dict):
            images = [{"names": [image], "sizeBytes": size} for image, size in images.items()]
        room = quantities({"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})})
        labels = given(**{HOSTNAME: name, ZONE: zone, "kubernetes.io/os": os, "kubernetes.io/arch": arch}) | (
            labels or {}
        )
        self._zones[name] = labels.get(ZONE)
        raw = self._object("Node", name, labels=labels, annotations=annotations)
        since = raw["metadata"]["creationTimestamp"]
        raw["spec"] = given(taints=[_taint(text) for text in taints] or None, unschedulable=cordoned or None)
        raw["status"] = given(
            capacity=dict(room),
            allocatable=room,
            conditions=[{"type": "Ready", "status": str(bool(ready)), "lastTransitionTime": since}],
            images=images,
            nodeInfo=given(operatingSystem=os, architecture=arch) or None,
        )
        return self.add(raw)

    def nodes(self, *names, **same):
        return [self.node(name, **same) for name in names]

    def pod(self, name, on=None, namespace="default", unready=0, unready_for=None, age=3600, **shape):
        template = self._template(name, **shape)
        return self._pods(template, [(name, on)], namespace, unready, unready_for, age)[0]

    def static_pod(self, name, on, namespace="kube-system", **options):
        """The mirror pods of one manifest on each of these nodes."""
        marks = {"kubernetes.io/config.source": "file", "kubernetes.io/config.mirror": _revision(name)}
        shape = {"labels": {"app": name}, "annotations": marks} | options
        return [self.pod(f"{name}-{node}", node, namespace, **shape) for node in on]

    def deployment(self, name, on=None, strategy="RollingUpdate", max_surge="25%", max_unavailable="25%", **options):
        rolling = {"maxSurge": max_surge, "maxUnavailable": max_unavailable} if strategy == "RollingUpdate" else None
        revision = _revision(name)
        inner = self._workload("ReplicaSet", f"{name}-{revision}", name, on, {"pod-template-hash": revision}, **options)
        replica_set, metadata = inner.owner, inner.owner["metadata"]
        labels = {k: v for k, v in inner.template["metadata"]["labels"].items() if k != "pod-template-hash"}
        owner = self._object("Deployment", name, metadata["namespace"], labels=labels)
        owner["metadata"].update(generation=1, creationTimestamp=metadata["creationTimestamp"])
        owner["spec"] = {
            "replicas": replica_set["spec"]["replicas"],
            "selector": {"matchLabels": {"app": labels["app"]}},
            "strategy": given(type=strategy, rollingUpdate=rolling),
            "template": {"metadata": inner.template["metadata"] | {"labels": labels}, "spec": inner.template["spec"]},
        }
        if wait := options.get("min_ready_seconds"):
            # The API wants the deadline to be the longer of the two.
            owner["spec"].update(minReadySeconds=wait, progressDeadlineSeconds=wait + 600)
        owner["status"] = replica_set["status"] | {"updatedReplicas": len(inner.pods)}
        for raw in (owner, replica_set):
            raw["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}
        metadata["ownerReferences"] = [_reference(owner)]
        return Workload(self.add(owner), inner.template, inner.pods, replica_set)

    def replicaset(self, name, on=None, **options):
        return self._workload("ReplicaSet", name, name, on, {}, **options)

    def statefulset(self, name, on=None, parallel=False, claim=None, local=False, **options):
        """`claim` names a volume, of which each pod gets its own: in its node's zone, or if `local` on its node."""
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
        if claim:
            self._give_claims(made, claim, local)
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
            "numberAvailable": made.owner["status"]["availableReplicas"],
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
        raw["spec"] = given(selector=selector, minAvailable=min_available, maxUnavailable=max_unavailable)
        self._budgets.append(raw)
        return self.add(raw)

    def service(self, name, namespace="default", selector=None):
        spec = {"selector": selector or {"app": name}, "ports": [{"port": 80}], "clusterIP": "None"}
        return self.add(self._object("Service", name, namespace) | {"spec": spec})

    def network_policy(self, name, namespace="default", selector=None, allow_from=None):
        """For the pods with the labels in `selector`. It lets in only those with the labels in `allow_from`."""
        spec = given(
            podSelector={"matchLabels": {"app": name} if selector is None else selector},
            policyTypes=["Ingress"],
            ingress=[{"from": [{"podSelector": {"matchLabels": allow_from}}]}] if allow_from else None,
        )
        return self.add(self._object("NetworkPolicy", name, namespace) | {"spec": spec})

    def limit_range(
        self, name="limits", namespace="default", default_request=None, default=None, minimum=None, maximum=None
    ):
        """For containers. As in the API, `default` is the default limit, and each default stands in for the next."""
        default = (maximum or {}) | (default or {})
        default_request = (minimum or {}) | default | (default_request or {})
        parts = {"defaultRequest": default_request, "default": default, "min": minimum, "max": maximum}
        limit = {"type": "Container"} | {key: quantities(amounts) for key, amounts in parts.items() if amounts}
        return self.add(self._object("LimitRange", name, namespace) | {"spec": {"limits": [limit]}})

    def quota(self, hard, name="quota", namespace="default"):
        raw = self._object("ResourceQuota", name, namespace) | {"spec": {"hard": quantities(hard)}}
        self._quotas.append(raw)
        return self.add(raw)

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
        claim["spec"] = copied(shared) | {"volumeName": volume_name, "resources": {"requests": {"storage": "1Gi"}}}
        claim["status"] = {"phase": "Bound", "accessModes": [access], "capacity": {"storage": "1Gi"}}
        volume["spec"] = shared | {
            "capacity": {"storage": "1Gi"},
            "claimRef": {"kind": claim["kind"], "namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]},
        }
        if node and not driver:
            volume["spec"]["local"] = {"path": f"/mnt/{name}"}
        else:
            volume["spec"]["csi"] = {"driver": driver or "disk.example.test", "volumeHandle": volume_name}
        places = given(**{ZONE: zone, HOSTNAME: node})
        if places:
            tests = [{"key": key, "operator": "In", "values": [value]} for key, value in places.items()]
            volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": tests}]}}
        self.add(volume | {"status": {"phase": "Bound"}})
        return self.add(claim)

    def _give_claims(self, statefulset, name, local):
        request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        statefulset.owner["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": name}, "spec": request}]
        for pod in statefulset.pods:
            metadata, spec = pod["metadata"], pod["spec"]
            claim = f"{name}-{metadata['name']}"
            node = spec.get("nodeName")
            self.volume(claim, metadata["namespace"], **({"node": node} if local else {"zone": self._zones.get(node)}))
            spec["volumes"] = [{"name": name, "persistentVolumeClaim": {"claimName": claim}}, *spec.get("volumes", ())]

    def _uid(self):
        self._serial += 1
        return f"00000000-0000-4000-8000-{self._serial:012x}"

    def _object(self, kind, name, namespace=None, age=86400, **metadata):
        metadata = given(name=name, namespace=namespace, uid=self._uid(), **copied(metadata))
        metadata["creationTimestamp"] = timestamp(self.now - age)
        return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata}

    def _workload(
        self,
        kind,
        name,
        app,
        on,
        marks,
        namespace="default",
        unready=0,
        unready_for=None,
        replicas=None,
        age=3600,
        min_ready_seconds=None,
        **shape,
    ):
        template = self._template(app, **shape)
        labels = template["metadata"]["labels"]
        labels.update(marks)
        owner = self.add(self._object(kind, name, namespace, age, labels=labels, generation=1))
        nodes = [node for node, count in (on or {}).items() for _ in range(count)]
        places = [(f"{name}-{index:05d}", node) for index, node in enumerate(nodes)]
        pods = self._pods(
            template,
            places,
            namespace,
            unready,
            unready_for,
            age,
            generateName=f"{name}-",
            ownerReferences=[_reference(owner)],
        )
        ready = sum(map(is_ready, pods))
        owner["spec"] = {
            "replicas": len(pods) if replicas is None else replicas,
            "selector": {"matchLabels": {"app": labels["app"], **marks}},
            "template": template,
            **given(minReadySeconds=min_ready_seconds),
        }
        owner["status"] = {
            "observedGeneration": 1,
            "replicas": len(pods),
            "readyReplicas": ready,
            "availableReplicas": ready if age >= (min_ready_seconds or 0) else 0,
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
        requests = quantities({"cpu": cpu, "memory": memory, **(requests or {})})
        # The API refuses a request without an equal limit for what cannot be overcommitted.
        whole = {name: amount for name, amount in requests.items() if "/" in name or name.startswith("hugepages-")}
        resources = given(requests=requests or None, limits=whole | quantities(limits or {}) or None)
        base = {
            "containers": [{"name": "app", "image": IMAGE, "resources": resources}],
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
        }
        if priority is not None:
            base["priorityClassName"] = self._priority_class(priority)
        metadata = given(labels={"app": app, **(labels or {})}, annotations=annotations)
        template = copied({"metadata": metadata, "spec": base | (spec or {})})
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

    def _pods(self, template, places, namespace, unready, unready_for, age, **metadata):
        """The first `unready` bound pods have not been Ready for `unready_for` seconds, or for all their life."""
        turned = None if unready_for is None else timestamp(self.now - unready_for)
        born = timestamp(self.now - age)
        spec = copied(template["spec"])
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
                    pod["status"] = running_status(spec, born, ready=False, ready_changed=turned)
                    unready -= 1
            pods.append(pod)
        self._objects += pods
        return pods


def _revision(name):
    return f"r{zlib.crc32(name.encode()):08x}"


def _reference(owner):
    names = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **names, "controller": True}


def _taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return given(key=key, value=value or None, effect=effect or "NoSchedule")
