"""A node, and the pods on it."""

from __future__ import annotations

from dataclasses import dataclass, field

from .constraints import ZONE
from .pod import Pod
from .quantity import Resources, parse_resources
from .selectors import Labels, Raw
from .taints import PREFER_NO_SCHEDULE, REMOVAL_KEYS, STEER, Taint
from .times import parse_time
from .version import Version, parse_version

# EKS, eksctl, Karpenter, GKE and AKS, each under its current label and then its older one.
POOL_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
)
_VIRTUAL = (("type", "virtual-kubelet"), ("eks.amazonaws.com/compute-type", "fargate"))
_FAILING = frozenset(
    f"node.kubernetes.io/{state}" for state in ("memory-pressure", "disk-pressure", "pid-pressure", "out-of-service")
)
_CONTROL_PLANE_LABELS = tuple(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd"))
# Either annotation keeps its autoscaler from removing the node.
KEEP_NODE = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt")
# A pass of maintenance sets this annotation just before the user's tasks, and removes it when the node is back.
BEFORE = "evenkeel/before-maintenance"


@dataclass(slots=True)
class Node:
    """A node of the cluster, with the pods on it and the sum of their requests.

    Two nodes are equal when they offer the same to a pod, whatever runs on them.
    """

    name: str
    labels: Labels = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()  # without our steering taint
    allocatable: Resources = field(default_factory=dict)
    capacity: Resources = field(default_factory=dict)
    ready: bool = False
    cordoned: bool = False
    in_maintenance: bool = False  # it may be rebooting, whatever its status and that of its pods say
    deleting: bool = False
    scale_down_disabled: bool = False
    created: float = 0.0
    version: Version | None = None  # of its kubelet
    features: tuple[str, ...] = ()  # those that its kubelet declares
    images: dict[str, int] = field(default_factory=dict, compare=False)
    steered: bool = field(default=False, compare=False)
    boot_id: str = field(default="", compare=False)  # changes with each reboot

    # The Snapshot keeps the rest.
    index: int = field(default=0, compare=False)
    bit: int = field(default=0, compare=False)
    pods: dict[str, Pod] = field(default_factory=dict, compare=False, repr=False)  # unfinished ones, by uid
    requested: Resources = field(default_factory=dict, compare=False)
    scored: Resources = field(default_factory=dict, compare=False)
    leaving: Resources = field(default_factory=dict, compare=False)  # the part of `requested` that is terminating
    scored_leaving: Resources = field(default_factory=dict, compare=False)  # and that of `scored`

    def load(self, resource: str) -> int:
        """What will still be requested once the terminating pods are gone."""
        return self.requested.get(resource, 0) - self.leaving.get(resource, 0)

    def pool(self, label: str | None = None) -> str:
        """By the given label, or else by the usual ones. Empty where the node has none."""
        return next((self.labels[key] for key in ([label] if label else POOL_LABELS) if key in self.labels), "")

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE) or self.labels.get("failure-domain.beta.kubernetes.io/zone", "")

    @property
    def control_plane(self) -> bool:
        return any(key in self.labels for key in _CONTROL_PLANE_LABELS)

    @property
    def virtual(self) -> bool:
        return any(self.labels.get(key) == value for key, value in _VIRTUAL) or any(
            taint.key == "virtual-kubelet.io/provider" for taint in self.taints
        )

    @property
    def karpenter(self) -> bool:
        return "karpenter.sh/nodepool" in self.labels or "karpenter.sh/provisioner-name" in self.labels

    @property
    def closed(self) -> str | None:
        """Why we send no pod here, whatever it tolerates."""
        if not self.ready:
            return "not Ready"
        if self.cordoned:
            return "cordoned"
        if self.deleting or any(taint.key in REMOVAL_KEYS for taint in self.taints):
            return "about to be removed"
        return "virtual" if self.virtual else None

    @property
    def doom(self) -> str | None:
        """Why somebody else may be about to remove its pods."""
        if any(taint.key in _FAILING for taint in self.taints):
            return "failing"
        return None if self.closed == "virtual" else self.closed

    @property
    def refusal(self) -> str | None:
        """Why the node takes no ordinary pod: one without tolerations."""
        return self.closed or next((f"tainted {t}" for t in self.taints if t.effect != PREFER_NO_SCHEDULE), None)


def decode_node(raw: Raw) -> Node:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    (taints, steered), about = _taints(spec), status.get("nodeInfo") or {}
    capacity = parse_resources(status.get("capacity"))
    allocatable = parse_resources(status.get("allocatable")) or capacity
    annotations, cordoned = metadata.get("annotations") or {}, bool(spec.get("unschedulable"))
    return Node(
        name=metadata["name"],
        labels={key: str(value) for key, value in (metadata.get("labels") or {}).items()},
        taints=taints,
        allocatable=allocatable,
        capacity=capacity or allocatable,
        ready=any(c["type"] == "Ready" and str(c["status"]) == "True" for c in status.get("conditions") or ()),
        cordoned=cordoned,
        in_maintenance=cordoned and BEFORE in annotations,
        deleting=bool(metadata.get("deletionTimestamp")),
        scale_down_disabled=any(annotations.get(key) == "true" for key in KEEP_NODE),
        created=parse_time(metadata.get("creationTimestamp")) or 0.0,
        version=parse_version(about.get("kubeletVersion")),
        features=tuple(status.get("declaredFeatures") or ()),
        images=_image_sizes(status),
        steered=steered,
        boot_id=about.get("bootID") or "",
    )


def _taints(spec: Raw) -> tuple[tuple[Taint, ...], bool]:
    """The taints without our steering taint, and whether that is there."""
    every = [Taint(raw["key"], raw.get("value") or "", raw["effect"]) for raw in spec.get("taints") or ()]
    others = tuple(taint for taint in every if not is_steering(taint.key, taint.effect))
    return others, len(others) < len(every)


def _image_sizes(status: Raw) -> dict[str, int]:
    images = status.get("images") or ()
    return {name: int(image.get("sizeBytes") or 0) for image in images for name in image.get("names") or ()}


def is_steering(key: str, effect: str) -> bool:
    return key == STEER.key and effect == STEER.effect
