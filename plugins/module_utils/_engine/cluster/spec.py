"""The part of a pod that its replicas share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypedDict

from .constraints import PREFERRED, REQUIRED, NodeTerm, PodTerm, Spread, node_term, node_terms, pod_term, spread
from .containers import Container, Qos, Role, peak, qos_class, stages
from .features import needed_features, unknown_field
from .quantity import CPU, MEMORY, PODS, Resources, largest, parse_resources, total
from .selectors import KNOWN_OPERATORS, Raw, Selector, match_labels
from .taints import TOLERATION_OPERATORS, Toleration
from .version import SCORES_SIDECARS, Version

DEFAULT_SCHEDULER = "default-scheduler"

# When it scores nodes, the scheduler assumes this much for a container that states no request.
_ASSUMED = {CPU: 100, MEMORY: 200 * 1024**2}
_PLAIN_VOLUMES = frozenset(
    {"name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "hostPath", "persistentVolumeClaim"}
    | {"nfs", "csi", "image", "gitRepo", "cephfs", "glusterfs", "azureFile", "ephemeral"}
)
# A service mesh adds these containers, with probes that say nothing of the application.
_MESH_PROXIES = frozenset({"istio-proxy", "linkerd-proxy"})


class HostPath(NamedTuple):
    """A volume that is a file or a folder of the pod's node."""

    name: str
    path: str
    type: str  # such as Directory, Socket or CharDevice. Empty where the volume states none


class HostPort(NamedTuple):
    """A port that a pod takes on its node, which no other pod there can then use."""

    port: int
    protocol: str
    address: str
    sidecar: bool = False  # whether it is a sidecar that opens it

    def clashes(self, other: HostPort) -> bool:
        return self[:2] == other[:2] and (self.address == other.address or "0.0.0.0" in (self.address, other.address))


@dataclass(slots=True, eq=False)
class PodSpec:
    """The parts of a pod's spec that bear on where it may run and whether it may be moved.

    It is compared and hashed by identity, so that work can be shared between the pods of one template.
    """

    containers: tuple[Container, ...]  # init containers first, in their order
    pod_requests: Resources
    pod_limits: Resources
    overhead: Resources
    priority: int
    priority_class: str
    scheduler: str
    runtime_class: str
    grace_period: int
    node_selector: Selector
    required_nodes: tuple[NodeTerm, ...]
    preferred_nodes: tuple[tuple[int, NodeTerm], ...]
    tolerations: tuple[Toleration, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    preferences: tuple[tuple[int, PodTerm], ...]  # preferred anti-affinity has a negative weight
    spread: tuple[Spread, ...]
    ports: tuple[HostPort, ...]
    local_volumes: tuple[str, ...]
    unbounded_volumes: tuple[str, ...]  # emptyDirs without a sizeLimit
    memory_volumes: tuple[str, ...]  # emptyDirs that are kept in memory
    opaque_volumes: tuple[str, ...]  # those whose placement rules we cannot evaluate
    resource_claims: bool
    gated: bool
    runs_once: bool  # its restartPolicy is not Always
    empty_dirs: tuple[str, ...] = ()
    ephemeral_volumes: tuple[str, ...] = ()  # each has a claim that is made and deleted with the pod
    written_host_paths: tuple[HostPath, ...] = ()  # those that a container mounts without readOnly
    probed: bool = False  # it turns Ready only once a probe of the application has succeeded
    unprobed_ports: frozenset[int | str] = frozenset()  # by number and name, those of containers without a probe
    volume_images: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # those that its node must declare
    unknown_field: str | None = None  # one that we don't model, and that may bear on its placement
    pod_held: Resources | None = None  # stands for `pod_requests` while a resize of the whole pod is under way
    has_deadline: bool = False  # it has activeDeadlineSeconds
    mounts_objects: bool = False  # it cannot start without a Secret, a ConfigMap or a claim
    preempts: bool = True  # its preemptionPolicy is not Never
    voided: bool = False  # BestEffort by an empty pod-level `resources`, as some releases read that

    requests: Resources = field(init=False)  # as the scheduler counts them: no zeros, and one of `pods`
    scored: Resources = field(init=False)  # cpu and memory, with absent requests assumed
    arriving: Resources = field(init=False)  # `scored` while it is being placed, when pod-level requests are overlooked
    qos: Qos = field(init=False)
    images: tuple[str, ...] = field(init=False)  # of its ordinary containers, in order
    label_keys: tuple[str, ...] = field(init=False)  # the pod's own labels that its selectors take values from

    def __post_init__(self) -> None:
        self.images = tuple(sorted([container.image for container in self.containers if container.role == "app"]))
        held = self.pod_held or self.pod_requests
        requests = self._with_overhead(peak(self.containers, lambda c: c.held) | held)
        self.requests = {name: amount for name, amount in requests.items() if amount} | {PODS: 1}
        self.scored = self.arriving = self._scored(_ASSUMED, {})
        if self.pod_requests:
            self.scored = self._scored({k: v for k, v in _ASSUMED.items() if k not in requests}, held)
        if self.pod_requests or self.pod_limits or self.voided:
            self.qos = qos_class([(self.pod_requests, self.pod_limits)])
        else:
            self.qos = qos_class((container.requests, container.limits) for container in self.containers)
        terms = (*self.affinity, *self.anti_affinity, *(term for _, term in self.preferences))
        rules: tuple[PodTerm | Spread, ...] = (*terms, *self.spread)
        self.label_keys = tuple(key for rule in rules for key, _ in rule.label_keys)

    def _scored(self, assumed: Resources, stated: Resources) -> Resources:
        amounts = self._with_overhead(peak(self.containers, lambda c: assumed | c.held) | stated)
        return {CPU: amounts.get(CPU, 0), MEMORY: amounts.get(MEMORY, 0)}

    def _with_overhead(self, amounts: Resources) -> Resources:
        return total((amounts, self.overhead)) if self.overhead else amounts

    def scored_by(self, version: Version) -> Resources:
        """`scored` for a pod that is on a node. Older schedulers count a sidecar only while the pod is starting."""
        if version >= SCORES_SIDECARS or len(self.containers) == 1:
            return self.scored
        apps = total(_ASSUMED | container.held for container in self.containers if container.role == "app")
        starting = stages([container for container in self.containers if container.role != "app"], lambda c: c.held)
        amounts = total((largest([apps, *(_ASSUMED | stage for stage in starting)]), self.overhead))
        return {name: amounts.get(name, 0) for name in _ASSUMED}

    @property
    def unknown_operator(self) -> str | None:
        """One from a newer Kubernetes, in a constraint that must hold."""
        for toleration in self.tolerations:
            if toleration.operator not in TOLERATION_OPERATORS:
                return toleration.operator
        if not (self.required_nodes or self.affinity or self.anti_affinity or self.spread):
            return None
        rules: tuple[PodTerm | Spread, ...] = (*self.affinity, *self.anti_affinity, *self.spread)
        selectors = [term.labels for term in self.required_nodes] + [rule.selector for rule in rules]
        operators = (requirement.operator for selector in selectors for requirement in selector.requirements)
        return next((operator for operator in operators if operator not in KNOWN_OPERATORS), None)

    @property
    def has_init_containers(self) -> bool:
        """Sidecars are not counted."""
        return any(container.role == "init" for container in self.containers)

    @property
    def limits(self) -> Resources:
        """Overhead is added only to a limit that is set."""
        limits = peak(self.containers, lambda c: c.limits) | self.pod_limits
        return {name: amount + self.overhead.get(name, 0) for name, amount in limits.items() if amount}


def decode_spec(
    raw: Raw, namespace: str, granted: Mapping[str, Resources] | None = None, *, infeasible: bool = False
) -> PodSpec:
    """`granted` is what the kubelet has given to each container, and `infeasible` that it refused a resize."""
    staged = _with_roles(raw)
    containers, apps = [container for container, _ in staged], raw.get("containers") or ()
    volumes, own = raw.get("volumes") or (), raw.get("resources") or {}
    grace_period = raw.get("terminationGracePeriodSeconds")
    exposed = _exposed(containers, volumes)
    return PodSpec(
        containers=tuple(
            _container(c, role, (granted or {}).get(c["name"]), infeasible, exposed.get(c["name"], ()))
            for c, role in staged
        ),
        pod_requests=parse_resources(own.get("requests")),
        pod_limits=parse_resources(own.get("limits")),
        overhead=parse_resources(raw.get("overhead")),
        priority=int(raw.get("priority") or 0),
        priority_class=raw.get("priorityClassName") or "",
        scheduler=raw.get("schedulerName") or DEFAULT_SCHEDULER,
        preempts=raw.get("preemptionPolicy") != "Never",
        runtime_class=raw.get("runtimeClassName") or "",
        grace_period=30 if grace_period is None else int(grace_period),
        ports=_host_ports(staged, bool(raw.get("hostNetwork"))),
        probed=any(_has_probe(c) and c["name"] not in _MESH_PROXIES for c in apps),
        unprobed_ports=_unprobed_ports(apps),
        resource_claims=bool(raw.get("resourceClaims")),
        gated=bool(raw.get("schedulingGates")),
        runs_once=raw.get("restartPolicy") in ("Never", "OnFailure"),
        features=needed_features(raw, containers),
        unknown_field=unknown_field(raw),
        has_deadline=raw.get("activeDeadlineSeconds") is not None,
        **_placement(raw, namespace),
        **_volumes(volumes, containers),
    )


def _with_roles(raw: Raw) -> list[tuple[Raw, Role]]:
    starting: list[tuple[Raw, Role]] = [
        (c, "sidecar" if c.get("restartPolicy") == "Always" else "init") for c in raw.get("initContainers") or ()
    ]
    return starting + [(c, "app") for c in raw.get("containers") or ()]


class _Placement(TypedDict):
    node_selector: Selector
    required_nodes: tuple[NodeTerm, ...]
    preferred_nodes: tuple[tuple[int, NodeTerm], ...]
    tolerations: tuple[Toleration, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    preferences: tuple[tuple[int, PodTerm], ...]
    spread: tuple[Spread, ...]


def _placement(raw: Raw, namespace: str) -> _Placement:
    affinity = raw.get("affinity") or {}
    nodes, near, apart = (affinity.get(key) or {} for key in ("nodeAffinity", "podAffinity", "podAntiAffinity"))
    return _Placement(
        node_selector=match_labels(raw.get("nodeSelector")),
        required_nodes=node_terms(nodes.get(REQUIRED)),
        preferred_nodes=tuple((int(t["weight"]), node_term(t["preference"])) for t in nodes.get(PREFERRED) or ()),
        tolerations=tuple(map(_toleration, raw.get("tolerations") or ())),
        affinity=tuple(pod_term(term, namespace) for term in near.get(REQUIRED) or ()),
        anti_affinity=tuple(pod_term(term, namespace) for term in apart.get(REQUIRED) or ()),
        preferences=tuple(
            (sign * int(term["weight"]), pod_term(term["podAffinityTerm"], namespace))
            for sign, side in ((1, near), (-1, apart))
            for term in side.get(PREFERRED) or ()
        ),
        spread=tuple(map(spread, raw.get("topologySpreadConstraints") or ())),
    )


def _toleration(raw: Raw) -> Toleration:
    operator = raw.get("operator") or "Equal"
    return Toleration(raw.get("key") or "", operator, raw.get("value") or "", raw.get("effect") or "")


class _Volumes(TypedDict):
    local_volumes: tuple[str, ...]
    empty_dirs: tuple[str, ...]
    ephemeral_volumes: tuple[str, ...]
    unbounded_volumes: tuple[str, ...]
    memory_volumes: tuple[str, ...]
    opaque_volumes: tuple[str, ...]
    volume_images: tuple[str, ...]
    written_host_paths: tuple[HostPath, ...]
    mounts_objects: bool


def _volumes(volumes: Sequence[Raw], containers: list[Raw]) -> _Volumes:
    def names(wanted: Callable[[Raw], object]) -> tuple[str, ...]:
        return tuple([volume["name"] for volume in volumes if wanted(volume)])

    return _Volumes(
        # A volume that names no source is an emptyDir.
        local_volumes=names(lambda v: "emptyDir" in v or "hostPath" in v or len(v) == 1),
        empty_dirs=names(lambda v: "emptyDir" in v or len(v) == 1),
        ephemeral_volumes=names(lambda v: "ephemeral" in v),
        unbounded_volumes=names(lambda v: "emptyDir" in v and not (v["emptyDir"] or {}).get("sizeLimit")),
        memory_volumes=names(lambda v: (v.get("emptyDir") or {}).get("medium") == "Memory"),
        opaque_volumes=names(lambda v: not _PLAIN_VOLUMES.issuperset(v)),
        volume_images=tuple(v["image"].get("reference") or "" for v in volumes if v.get("image")),
        written_host_paths=_written_host_paths(volumes, containers),
        mounts_objects=any(map(_is_object, volumes)),
    )


def _host_ports(staged: list[tuple[Raw, Role]], on_host_network: bool) -> tuple[HostPort, ...]:
    return tuple(
        HostPort(int(number), port.get("protocol") or "TCP", port.get("hostIP") or "0.0.0.0", role == "sidecar")
        for container, role in staged
        for port in container.get("ports") or ()
        if role != "init" and (number := port.get("hostPort") or (on_host_network and port["containerPort"]))
    )


def _unprobed_ports(apps: Iterable[Raw]) -> frozenset[int | str]:
    ports = [port for container in apps if not _has_probe(container) for port in container.get("ports") or ()]
    return frozenset(label for port in ports for label in (port.get("containerPort"), port.get("name")) if label)


def as_reported(spec: PodSpec, status: Raw, *, infeasible: bool) -> PodSpec:
    """Adds what only a pod's status shows of its pod-level resources and of the devices that it was given."""
    if status.get("qosClass") == "BestEffort" and spec.qos is not Qos.BestEffort:
        spec = replace(spec, voided=True)
    if spec.pod_requests and status.get("resources"):
        granted = largest(map(parse_resources, (status["resources"].get("requests"), status.get("allocatedResources"))))
        held = granted if infeasible else largest((spec.pod_requests, granted))
        held = {name: held.get(name, amount) for name, amount in spec.pod_requests.items()}
        spec = spec if held == spec.pod_requests else replace(spec, pod_held=held)
    # The scheduler made a resource claim for a device that the pod requests as an extended resource.
    return replace(spec, resource_claims=True) if status.get("extendedResourceClaimStatus") else spec


def _has_probe(container: Raw) -> bool:
    return bool(container.get("readinessProbe") or container.get("startupProbe"))


def _written_host_paths(volumes: Iterable[Raw], containers: list[Raw]) -> tuple[HostPath, ...]:
    written = {m["name"] for c in containers for m in c.get("volumeMounts") or () if not m.get("readOnly")}
    return tuple(
        HostPath(v["name"], v["hostPath"]["path"], v["hostPath"].get("type") or "")
        for v in volumes
        if "hostPath" in v and v["name"] in written
    )


def _is_object(volume: Raw) -> bool:
    """Every pod has a projected volume for its token, which does not count."""
    return (
        not volume.keys() <= {"name", "emptyDir", "hostPath", "downwardAPI"} and "kube-api-access" not in volume["name"]
    )


def _exposed(containers: list[Raw], volumes: Iterable[Raw]) -> dict[str, tuple[str, ...]]:
    """By container, its resources that a variable or a file tells."""
    readers = [(c["name"], v["valueFrom"]) for c in containers for v in c.get("env") or () if v.get("valueFrom")]
    for volume in volumes:
        for source in (volume, *((volume.get("projected") or {}).get("sources") or ())):
            readers += [("", file) for file in (source.get("downwardAPI") or {}).get("items") or ()]
    exposed: dict[str, tuple[str, ...]] = {}
    for own, reader in readers:
        if reference := reader.get("resourceFieldRef"):
            name = reference.get("containerName") or own
            exposed[name] = (*exposed.get(name, ()), reference["resource"])
    return exposed


def _launch(raw: Raw) -> tuple[str, ...]:
    """A value that comes from elsewhere, such as from a ConfigMap, is shown as a question mark."""
    variables = [f"{each['name']}={each.get('value') or '?'}" for each in raw.get("env") or ()]
    return (*map(str, raw.get("command") or ()), *map(str, raw.get("args") or ()), *variables)


def _container(
    raw: Raw, role: Role, granted: Resources | None, infeasible: bool, exposed: tuple[str, ...]
) -> Container:
    resources = raw.get("resources") or {}
    limits = parse_resources(resources.get("limits"))
    # In a template, a limit without a request stands for both.
    requests = held = limits | parse_resources(resources.get("requests"))
    if granted and role != "init":
        held = granted if infeasible else largest((requests, granted))
    return Container(raw["name"], raw.get("image") or "", role, requests, limits, held, _launch(raw), exposed)
