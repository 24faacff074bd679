"""The owners of pods, and the workloads that they add up to."""

from __future__ import annotations

import math
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

from .managers import Managers, decode_managers
from .pod import REVISION, Owner, Pod, Ref
from .quantity import scaled
from .selectors import EVERYTHING, Labels, Raw, Selector, label_selector, match_labels
from .siblings import Siblings
from .spec import PodSpec, decode_spec

KNOWN_OWNERS = frozenset({"ReplicaSet", "StatefulSet", "ReplicationController", "DaemonSet", "Job"})
_MAKERS = KNOWN_OWNERS | {"Deployment", "CronJob", "Node"}
_NOT_PERSISTENT = frozenset(
    {"name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "ephemeral", "hostPath", "image", "gitRepo"}
)
# The fields of a status that count all of an owner's pods, and those that have its latest template.
_PROGRESS = {
    "Deployment": ("replicas", "updatedReplicas"),
    "DaemonSet": ("currentNumberScheduled", "updatedNumberScheduled"),
}


@dataclass(slots=True)
class Template:
    """The pod template from which an owner creates new pods."""

    labels: Labels
    spec: PodSpec
    node_name: str | None
    writes_to: str | None = None  # a persistent volume that its pods may write to
    claims: tuple[str, ...] = ()  # a StatefulSet's own are named as for a pod with the StatefulSet's name
    # The owner's whole spec as JSON, for a dry run of its pod. It may hold secrets.
    manifest: str = field(default="", repr=False, compare=False)


@dataclass(slots=True)
class Controller:
    """An object that creates and replaces pods, such as a Deployment, a ReplicaSet, a StatefulSet or a Job."""

    ref: Ref
    uid: str
    owner: Owner | None
    annotations: Labels
    replicas: int | None  # None for a Job or a DaemonSet
    ready: int  # by its own status
    daemons: int  # how many pods a DaemonSet should have
    selector: Selector
    template: Template | None  # None for an old ReplicaSet, and for a Deployment while its ReplicaSets make pods
    changing: bool  # its controller has yet to finish with the latest edit
    revision: str | None  # of the pods that a StatefulSet makes now
    ordered: bool  # it starts a pod only when those before it are Ready
    max_surge: int  # how many extra pods a Deployment runs in a rollout
    min_ready: int  # minReadySeconds
    deleting: bool
    retries: int | None  # how many more pods a Job may lose before it fails
    managers: Managers
    # A StatefulSet updates no pod with a lower ordinal by itself. Infinite for OnDelete.
    partition: float = 0
    create_failure: str | None = None  # why the API server has refused its latest pod


@dataclass
class Workload:
    """The pods that serve one purpose, at one moment: all those of a Deployment, or of any other owner."""

    ref: Ref
    top: Controller | None
    controllers: list[Controller]  # the direct owners that we could read
    groups: list[Siblings]  # the pods of each direct owner that has any

    @cached_property
    def pods(self) -> list[Pod]:
        return [pod for group in self.groups for pod in group.pods.values()]

    @cached_property
    def serving(self) -> Set[str]:
        """The uids of the pods that are Ready, not leaving, and on a node that is up."""
        each = [group.tally.serving for group in self.groups]
        return each[0] if len(each) == 1 else set().union(*each)

    @cached_property
    def active(self) -> int:
        return sum(group.tally.active for group in self.groups)

    @cached_property
    def replicas(self) -> int:
        """How many pods it should have."""
        if self.top and self.top.replicas is not None:
            return self.top.replicas
        wanted = [controller.replicas for controller in self.controllers if controller.replicas is not None]
        if wanted:
            return sum(wanted)
        if self.ref.kind in KNOWN_OWNERS - {"StatefulSet"} or self.ref.kind == "CronJob":
            return max(self.active, self.top.daemons if self.top else 0)
        # Such an owner may wait until a pod is gone before it replaces it.
        return len({pod.name for pod in self.pods if not pod.finished})

    @cached_property
    def parked(self) -> bool:
        """Whether it is a StatefulSet that keeps pods at an old revision, and has none left to update by itself."""
        if not (top := self.top) or not top.partition or top.changing:
            return False
        old = [pod for pod in self.pods if pod.labels.get(REVISION, top.revision) != top.revision]
        return bool(old) and all(ordinal(pod) < top.partition for pod in old)

    @cached_property
    def rolling(self) -> bool:
        if self.top and self.top.changing:
            return True
        if self.top and self.top.revision:
            revisions = (revision for group in self.groups for revision, pods in group.tally.revisions.items() if pods)
            return any(revision not in (None, self.top.revision) for revision in revisions)
        if self.ref.kind == "CronJob":
            return False
        running = (next(iter(group.pods.values())).owner for group in self.groups if group.tally.active)
        live = {c.ref for c in self.controllers if c.replicas} | {owner.ref for owner in running if owner}
        return len(live) > 1


def ordinal(pod: Pod) -> int:
    """Of a StatefulSet's pod."""
    number = pod.original.name.rpartition("-")[2]
    return int(number) if number.isdecimal() else 0


def decode_owner(metadata: Raw) -> Owner | None:
    """The controlling owner. Any other only ties the object's life to its own, and would not replace it."""
    references = metadata.get("ownerReferences")
    if not references:
        return None
    raw = next((reference for reference in references if reference.get("controller")), references[0])
    # A dump that was written by hand may leave the mark out.
    if not raw.get("controller", raw["kind"] in _MAKERS):
        return None
    kind, group = raw["kind"], (raw.get("apiVersion") or "").rpartition("/")[0]
    if kind in KNOWN_OWNERS and group not in ("", "apps", "batch", "extensions"):
        kind = f"{kind}.{group}"  # somebody else's StatefulSet is not the one whose ways we know
    return Owner(Ref(metadata.get("namespace") or "default", kind, raw["name"]), raw.get("uid") or "")


def decode_former_owner(metadata: Raw) -> Owner | None:
    """The ReplicaSet that still owns a released pod, without controlling it."""
    references = metadata.get("ownerReferences") or ()
    former = [reference | {"controller": True} for reference in references if reference["kind"] == "ReplicaSet"]
    return decode_owner({"namespace": metadata.get("namespace"), "ownerReferences": former})


def decode_controller(kind: str, raw: Raw, annotations: Labels) -> Controller:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
    ref = Ref(metadata.get("namespace") or "default", kind, metadata["name"])
    replicas = None if kind in ("Job", "DaemonSet") else int(1 if spec.get("replicas") is None else spec["replicas"])
    generation = int(metadata.get("generation") or 0)
    existing, updated = (int(status.get(key) or 0) for key in _PROGRESS.get(kind, ("", "")))
    keeps_template = kind != "Deployment" if replicas != 0 else kind != "ReplicaSet" or not decode_owner(metadata)
    failures = (c for c in status.get("conditions") or () if c.get("reason") == "FailedCreate")
    return Controller(
        ref=ref,
        uid=metadata.get("uid") or "",
        owner=decode_owner(metadata),
        annotations=annotations,
        replicas=replicas,
        ready=int(status.get("readyReplicas") or 0),
        daemons=int(status.get("desiredNumberScheduled") or 0),
        selector=_selector(kind, spec.get("selector")),
        template=_template(spec, ref) if keeps_template else None,
        changing=int(status.get("observedGeneration") or generation) < generation or existing > updated,
        revision=status.get("updateRevision") if kind == "StatefulSet" else None,
        ordered=kind == "StatefulSet" and spec.get("podManagementPolicy") != "Parallel",
        max_surge=_max_surge(spec.get("strategy") or {}, replicas or 0) if kind == "Deployment" else 0,
        min_ready=int(spec.get("minReadySeconds") or 0),
        deleting=bool(metadata.get("deletionTimestamp")),
        retries=_retries(spec, status) if kind == "Job" else None,
        create_failure=next((c.get("message") or c["reason"] for c in failures), None),
        partition=_partition(spec.get("updateStrategy") or {}) if kind == "StatefulSet" else 0,
        managers=decode_managers(metadata),
    )


def is_custom(kind: str) -> bool:
    """For the kind of an owner, which is empty where there is none."""
    return bool(kind) and kind not in _MAKERS


def _partition(strategy: Raw) -> float:
    if strategy.get("type") == "OnDelete":
        return math.inf
    return int((strategy.get("rollingUpdate") or {}).get("partition") or 0)


def _selector(kind: str, raw: Raw | None) -> Selector:
    if raw is None:
        return EVERYTHING
    return match_labels(raw) if kind == "ReplicationController" else label_selector(raw)


def _template(owner: Raw, ref: Ref) -> Template | None:
    raw = owner.get("template")
    if not raw or not raw.get("spec"):
        return None
    labels = dict((raw.get("metadata") or {}).get("labels") or {})
    spec = raw["spec"]
    claims = [
        v["persistentVolumeClaim"]["claimName"] for v in spec.get("volumes") or () if "persistentVolumeClaim" in v
    ]
    claims += [f"{claim['metadata']['name']}-{ref.name}" for claim in owner.get("volumeClaimTemplates") or ()]
    return Template(labels, decode_spec(spec, ref.namespace), spec.get("nodeName"), _writes_to(spec), tuple(claims))


def _writes_to(spec: Raw) -> str | None:
    for volume in spec.get("volumes") or ():
        sources = [source for kind, source in volume.items() if kind not in _NOT_PERSISTENT]
        if sources and not sources[0].get("readOnly"):
            containers = (*(spec.get("initContainers") or ()), *spec["containers"])
            uses = [use for c in containers for key in ("volumeMounts", "volumeDevices") for use in c.get(key) or ()]
            mounts = [use for use in uses if use["name"] == volume["name"]]
            if not mounts or not all(mount.get("readOnly") for mount in mounts):
                return str(volume["name"])
    return None


def _max_surge(strategy: Raw, replicas: int) -> int:
    amount = (strategy.get("rollingUpdate") or {}).get("maxSurge", "25%")
    return 0 if strategy.get("type") == "Recreate" else scaled(amount, replicas)


def _retries(spec: Raw, status: Raw) -> int | None:
    """None where the Job's failure policy does not count an eviction."""
    for rule in (spec.get("podFailurePolicy") or {}).get("rules") or ():
        if any(condition.get("type") == "DisruptionTarget" for condition in rule.get("onPodConditions") or ()):
            if rule.get("action") != "Count":
                return None if rule.get("action") == "Ignore" else 0
            break
    limit = next((spec[key] for key in ("backoffLimitPerIndex", "backoffLimit") if spec.get(key) is not None), 6)
    return int(limit) - int(status.get("failed") or 0)
