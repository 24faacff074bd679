"""Raw API objects become typed values here, and go no further."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from ..errors import InputError
from .budget import Budget, decode_budget
from .features import KNOWN_FIELDS
from .network_policy import NetworkPolicy, decode_network_policy
from .node import Node, decode_node
from .objects import (
    Autoscaler,
    LimitRange,
    Namespace,
    PriorityClass,
    Service,
    decode_autoscaler,
    decode_limit_range,
    decode_namespace,
    decode_priority_class,
    decode_service,
)
from .pod import RELEASED, Condition, ContainerStatus, Owner, Pod
from .quantity import largest, parse_resources
from .quota import ResourceQuota, decode_quota
from .selectors import Labels, Raw
from .spec import PodSpec, as_reported, decode_spec
from .times import parse_time
from .volumes import AttachLimits, Claim, Volume, decode_attach_limits, decode_claim, decode_volume
from .workload import Controller, decode_controller, decode_former_owner, decode_owner

Object = (
    Pod
    | Node
    | Controller
    | Budget
    | Service
    | Namespace
    | Claim
    | Volume
    | AttachLimits
    | PriorityClass
    | LimitRange
    | ResourceQuota
    | Autoscaler
    | NetworkPolicy
)

_DECODERS: dict[str, Callable[[Raw], Object]] = {
    "Node": decode_node,
    "PodDisruptionBudget": decode_budget,
    "Service": decode_service,
    "NetworkPolicy": decode_network_policy,
    "Namespace": lambda raw: decode_namespace(raw, _annotations(raw["metadata"])),
    "PersistentVolumeClaim": decode_claim,
    "PersistentVolume": decode_volume,
    "CSINode": decode_attach_limits,
    "PriorityClass": decode_priority_class,
    "LimitRange": decode_limit_range,
    "ResourceQuota": decode_quota,
    "HorizontalPodAutoscaler": decode_autoscaler,
}

_ANNOTATIONS = (
    *("ev", "Ev", "EV", "k8s.ev"),  # ours, and their near misses
    "descheduler.alpha.kubernetes.io/",
    "cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/",
    "kubernetes.io/config.",
    "kubernetes.io/limit-ranger",
    "scheduler.alpha.kubernetes.io/critical-pod",
    "scheduling.koordinator.sh/eviction-cost",
    "controller.kubernetes.io/pod-deletion-cost",
)
_NONE: dict[str, Any] = {}
# The fields of a pod's spec, beside its containers and volumes, that `decode_spec` reads.
_SPEC_FIELDS = (
    "activeDeadlineSeconds",
    "affinity",
    "hostNetwork",
    "hostUsers",
    "nodeSelector",
    "overhead",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "restartPolicy",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "terminationGracePeriodSeconds",
    "tolerations",
    "topologySpreadConstraints",
)


class Decoder:
    """Turns the API's raw objects into typed values.

    It remembers the last pod of each owner, so that replicas share their spec, labels and owner. A dump needs no
    manifests, since it has no admission to ask.
    """

    def __init__(self, *, with_manifests: bool = True) -> None:
        self._with_manifests = with_manifests
        self._siblings: dict[Owner | None, tuple[list[object], PodSpec, Labels, Owner | None]] = {}
        self._last: tuple[object, Owner | None] = (None, None)

    def decode(self, kind: str, raw: Raw) -> Object:
        """`kind` is one of those in sources/kinds.py."""
        try:
            if kind == "Pod":
                return self._pod(raw)
            if kind in _DECODERS:
                return _DECODERS[kind](raw)
            return self._controller(kind, raw)
        except (InputError, KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            metadata = raw.get("metadata")
            name = metadata.get("name", "without a name") if isinstance(metadata, dict) else "without metadata"
            cause = f"it lacks the field {error}" if isinstance(error, KeyError) else error
            raise InputError(f"cannot read the {kind} {name}: {cause}") from None

    def _controller(self, kind: str, raw: Raw) -> Controller:
        controller = decode_controller(kind, raw, _annotations(raw["metadata"]))
        if self._with_manifests and controller.template:
            controller.template.manifest = json.dumps(raw["spec"])
        return controller

    def _pod(self, raw: Raw) -> Pod:
        metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or _NONE
        name, namespace = metadata["name"], _one_copy(metadata.get("namespace") or "default")
        conditions, ready, infeasible = _conditions(status)
        statuses, init_statuses = status.get("containerStatuses") or (), status.get("initContainerStatuses") or ()
        shared, labels, owner = self._shared(metadata, spec, [*init_statuses, *statuses], infeasible)
        if "resources" in spec or "extendedResourceClaimStatus" in status:
            shared = as_reported(shared, status, infeasible=infeasible)
        annotations, deleted = _annotations(metadata), bool(metadata.get("deletionTimestamp"))
        released = decode_former_owner(metadata) if RELEASED in annotations and not (owner or deleted) else None
        notable, starts = _containers(status)
        return Pod(
            uid=metadata.get("uid") or f"{namespace}/{name}",
            namespace=namespace,
            name=name,
            labels=labels,
            annotations=annotations,
            owner=owner,
            spec=shared,
            claims=_claims(name, spec["volumes"]) if spec.get("volumes") else (),
            node=_one_copy(spec.get("nodeName") or None),
            nominated=status.get("nominatedNodeName") or None,
            phase=_one_copy(status.get("phase") or "Pending"),
            reason=status.get("reason"),
            ready=ready,
            terminating=deleted or bool(released),
            created=parse_time(metadata.get("creationTimestamp")),
            started=parse_time(status.get("startTime")),
            statuses=notable,
            conditions=conditions,
            released=released,
            deleted=parse_time(metadata["deletionTimestamp"]) if deleted else None,
            finalizers=tuple(metadata.get("finalizers") or ()) if deleted else (),
            container_starts=starts,
        )

    def _shared(
        self, metadata: Raw, spec: Raw, statuses: list[Raw], infeasible: bool
    ) -> tuple[PodSpec, Labels, Owner | None]:
        namespace, labels = metadata.get("namespace") or "default", metadata.get("labels") or _NONE
        # A listing is in the order of names, so a pod mostly has the owner of the one before it.
        references, owner = self._last
        if references != (namespace, metadata.get("ownerReferences")):
            owner = decode_owner(metadata)
            self._last = ((namespace, metadata.get("ownerReferences")), owner)
        # Replicas differ in fields that we don't read, such as the random name of their token's volume.
        essence: list[object] = [
            namespace,
            infeasible,
            list(map(spec.get, _SPEC_FIELDS)),
            KNOWN_FIELDS.issuperset(spec) or spec,
            [
                (
                    c["name"],
                    c.get("image"),
                    c.get("resources"),
                    c.get("ports"),
                    c.get("restartPolicy"),
                    c.get("restartPolicyRules"),
                    "readinessProbe" in c or "startupProbe" in c,
                    [m["name"] for m in c.get("volumeMounts") or () if not m.get("readOnly")],
                )
                for c in (*(spec.get("initContainers") or ()), *spec["containers"])
            ],
            [v for v in spec.get("volumes") or () if "projected" not in v and "persistentVolumeClaim" not in v],
            [(s.get("resources"), s.get("allocatedResources")) for s in statuses],
        ]
        sibling = self._siblings.get(owner)
        if sibling and sibling[0] == essence:
            return sibling[1], sibling[2] if sibling[2] == labels else _text(labels), sibling[3]
        granted = {
            s["name"]: largest(map(parse_resources, (s["resources"].get("requests"), s.get("allocatedResources"))))
            for s in statuses
            if s.get("resources")
        }
        decoded = (decode_spec(spec, namespace, granted, infeasible=infeasible), _text(labels), owner)
        self._siblings[owner] = (essence, *decoded)
        return decoded


@lru_cache(maxsize=8192, typed=True)
def _one_copy(text: Any) -> Any:
    """The parser makes a new string each time, and those that pods repeat would take a quarter of the memory."""
    return text


@lru_cache(maxsize=256, typed=True)
def _condition(kind: str, status: object, reason: str | None, time: str | None) -> Condition:
    return _one_copy(kind), _one_copy(str(status)), reason, _one_copy(time)


def _text(labels: Raw) -> Labels:
    """YAML that was written by hand may hold numbers where the API has strings."""
    return {_one_copy(key): str(value) for key, value in labels.items()}


def _annotations(metadata: Raw) -> Labels:
    annotations = metadata.get("annotations")
    if not annotations:
        return _NONE
    return {key: str(value) for key, value in annotations.items() if key.startswith(_ANNOTATIONS)} or _NONE


def _claims(pod: str, volumes: list[Raw]) -> tuple[str, ...]:
    return tuple(
        [
            f"{pod}-{v['name']}" if "ephemeral" in v else v["persistentVolumeClaim"]["claimName"]
            for v in volumes
            if "persistentVolumeClaim" in v or "ephemeral" in v
        ]
    )


def _conditions(status: Raw) -> tuple[tuple[Condition, ...], bool, bool]:
    """The pod's conditions, whether it is Ready, and whether the kubelet has refused to resize it."""
    conditions, ready, infeasible = [], False, status.get("resize") == "Infeasible"
    for raw in status.get("conditions") or ():
        condition = _condition(raw["type"], raw["status"], raw.get("reason"), raw.get("lastTransitionTime"))
        conditions.append(condition)
        kind, value, reason, _ = condition
        if kind == "Ready":
            ready = value == "True"
        elif kind == "PodResizePending":
            infeasible = reason == "Infeasible"
    return tuple(conditions), ready, infeasible


def _containers(status: Raw) -> tuple[tuple[ContainerStatus, ...], tuple[str | None, ...]]:
    """The statuses, except of an app that runs and has never restarted, and when each running app started."""
    notable = [_status(raw, "init") for raw in status.get("initContainerStatuses") or ()]
    notable += [_status(raw, "ephemeral") for raw in status.get("ephemeralContainerStatuses") or ()]
    starts = []
    for raw in status.get("containerStatuses") or ():
        running = (raw.get("state") or _NONE).get("running")
        if running:
            starts.append(_one_copy(running.get("startedAt")))
        if running is None or raw.get("restartCount"):
            notable.append(_status(raw, "app"))
    return tuple(notable), tuple(starts)


def _status(raw: Raw, kind: Literal["app", "init", "ephemeral"]) -> ContainerStatus:
    state = raw.get("state") or _NONE
    waiting, ended = state.get("waiting") or _NONE, state.get("terminated") or _NONE
    return ContainerStatus(
        name=raw["name"],
        kind=kind,
        restarts=int(raw.get("restartCount") or 0),
        waiting=waiting.get("reason"),
        terminated=ended.get("reason"),
        exit_code=ended.get("exitCode"),
        last_terminated=((raw.get("lastState") or _NONE).get("terminated") or _NONE).get("reason"),
    )
