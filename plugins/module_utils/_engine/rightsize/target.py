"""A workload as the API server has it now, with all that bears on a rollout."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import NamedTuple

from ..cluster.pod import Pod, Ref
from ..cluster.quantity import scaled
from ..cluster.selectors import Labels, Raw
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec, decode_spec
from ..cluster.workload import Controller, decode_controller
from ..rules.health import min_ready_seconds
from ..sizing.patches import GROUPS, POD_SPEC_PATHS, RESOURCES, SIDES, Order, Setting, Values, amount
from .record import ANNOTATION, MIN_READY, PACING, Record, decode_record

# The fields of a status that count the pods that exist, those with the latest template, and those that are available.
_COUNTS = ("replicas", "updatedReplicas", "availableReplicas")
_DAEMON_COUNTS = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
_REVISIONS = {
    "Deployment": "deployment.kubernetes.io/revision",
    "DaemonSet": "deprecated.daemonset.template.generation",
}


class UpdateStrategy(NamedTuple):
    """How a workload replaces its pods."""

    type: str  # RollingUpdate, Recreate or OnDelete
    surge: int  # the most pods beyond its replicas
    unavailable: int  # the most pods short of its replicas
    partition: int


@dataclass(frozen=True, slots=True)
class Target:
    """A workload that we may patch, at one moment."""

    controller: Controller
    version: str
    template: Raw  # only to tell whether it has changed
    annotations: Labels  # its own and its templates', of which the innermost wins
    spec: PodSpec  # of its template
    containers: Order
    values: Values
    record: Record | None
    strategy: UpdateStrategy
    most_min_ready: int  # minReadySeconds must be below a Deployment's progressDeadlineSeconds
    pacing: dict[str, int | str | None]  # each setting of PACING, as it is written
    paused: bool
    observed: bool  # its status is about its present spec
    revision: str | None  # that marks the pods of its latest template
    replicas: int
    existing: int
    updated: int
    available: int
    failure: str | None  # why its controller cannot create pods

    @property
    def ref(self) -> Ref:
        return self.controller.ref

    @property
    def rolled_out(self) -> bool:
        """Whether it has all its pods and only of the latest template, be they available or not."""
        return self.ref.kind == "CronJob" or (self.observed and self.existing == self.updated == self.replicas)

    @property
    def stops_first(self) -> bool:
        """Whether its rollout stops a pod before the new one has proved itself, and so can lose one."""
        return self.ref.kind != "CronJob" and self.strategy.unavailable > 0

    def min_ready(self, given: float | None) -> float:
        """The seconds for which each new pod must be Ready. `given` is the option min_ready_seconds."""
        return max(min_ready_seconds(self.spec, given), self.controller.min_ready)

    def placed_pods(self, snapshot: Snapshot) -> list[Pod]:
        """Those that have a node, the unready first, as a rollout takes them."""
        placed = snapshot.placed.select(self.ref.namespace, self.controller.selector)
        own = (pod for pod in placed if pod.active and snapshot.workload_ref(pod) == self.ref)
        return sorted(own, key=lambda pod: (pod.ready, pod.name))

    def current(self, values: Values) -> Values:
        return {setting: self.values.get(setting) for setting in values}

    def differing(self, values: Values) -> Values:
        """Those of these values that it does not have. 1000m is the same as 1."""
        return {key: value for key, value in values.items() if amount(key, value) != amount(key, self.values.get(key))}

    def still_ours(self, record: Record) -> Values:
        """Those of a patch's values that nobody has changed since."""
        changed = self.differing(record.applied)
        return {setting: quantity for setting, quantity in record.applied.items() if setting not in changed}

    def undoing(self, record: Record) -> Values:
        """The old values of what is still ours, but for any that would put a request above its limit."""
        old = {setting: record.previous[setting] for setting in self.still_ours(record)}
        after = self.values | old

        def fits(setting: Setting) -> bool:
            request, limit = (amount(setting, after.get(setting._replace(side=side))) for side in SIDES)
            return not (request and limit) or request <= limit

        return {setting: quantity for setting, quantity in old.items() if fits(setting)}


def decode_target(kind: str, raw: Raw) -> Target:
    metadata, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
    controller = decode_controller(kind, raw, metadata.get("annotations") or {})
    template, annotations = raw, dict(controller.annotations)
    for key in POD_SPEC_PATHS[kind][:-1]:
        template = template[key]
        annotations |= (template.get("metadata") or {}).get("annotations") or {}
    containers = [(group, container) for group in GROUPS for container in template["spec"].get(group) or ()]
    replicas = controller.replicas or controller.daemons
    existing, updated, available = (status.get(key, 0) for key in (_DAEMON_COUNTS if kind == "DaemonSet" else _COUNTS))
    failures = (c.get("message") for c in status.get("conditions") or () if c["type"] == "ReplicaFailure")
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    return Target(
        controller=controller,
        version=metadata.get("resourceVersion", ""),
        template=template,
        annotations=annotations,
        spec=decode_spec(template["spec"], metadata["namespace"]),
        containers=tuple((group, container["name"]) for group, container in containers),
        values={
            Setting(group, container["name"], side, resource): quantity
            for group, container in containers
            for side in SIDES
            for resource, quantity in ((container.get("resources") or {}).get(side) or {}).items()
            if resource in RESOURCES
        },
        record=decode_record(controller.annotations.get(ANNOTATION)),
        strategy=_strategy(kind, strategy, replicas),
        most_min_ready=spec.get("progressDeadlineSeconds", sys.maxsize) - 1,
        pacing={
            name: (spec if name == MIN_READY else strategy.get("rollingUpdate") or {}).get(name) for name in PACING
        },
        paused=bool(spec.get("paused")),
        observed=status.get("observedGeneration", 0) >= metadata.get("generation", 0),
        revision=controller.annotations.get(_REVISIONS[kind]) if kind in _REVISIONS else controller.revision,
        replicas=replicas,
        existing=existing,
        updated=updated,
        available=available,
        failure=next(failures, None),
    )


def _strategy(kind: str, raw: Raw, replicas: int) -> UpdateStrategy:
    name, rules = raw.get("type", "RollingUpdate"), raw.get("rollingUpdate") or {}
    if name == "Recreate":
        return UpdateStrategy(name, 0, replicas, 0)
    surge = scaled(rules.get("maxSurge", 0), replicas, up=True)
    unavailable = scaled(rules.get("maxUnavailable", 1), replicas, up=kind == "DaemonSet")
    # A controller that could neither add nor remove a pod removes one.
    return UpdateStrategy(name, surge, unavailable if surge else max(unavailable, 1), rules.get("partition", 0))
