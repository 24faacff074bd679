"""The smaller kinds of object that bear on where pods go and what they request."""

from __future__ import annotations

from dataclasses import dataclass, field

from .pod import Ref
from .quantity import CPU, Resources, parse_quantity, parse_resources
from .selectors import Labels, Raw, Selector, match_labels

# The annotations by which a Service asks the AWS Load Balancer Controller for targets of the type ip.
_IP_TARGETS = {
    "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip",
    "service.beta.kubernetes.io/aws-load-balancer-type": "nlb-ip",
    "alb.ingress.kubernetes.io/target-type": "ip",
}


@dataclass(frozen=True, slots=True)
class Namespace:
    """A namespace, with the labels that namespace selectors match."""

    name: str
    uid: str
    labels: Labels
    deleting: bool
    annotations: Labels  # only those that we act on


@dataclass(frozen=True, slots=True)
class Service:
    """A Service, and the selector that picks the pods behind it."""

    namespace: str
    name: str
    selector: Selector
    exposed: bool  # it takes traffic from outside the cluster
    target_ports: frozenset[int | str]  # each by number or by name
    has_ip_targets: bool = False  # a load balancer of AWS sends to its pods' addresses, and not to the nodes'


@dataclass(frozen=True, slots=True)
class PriorityClass:
    """A PriorityClass: the name for a pod priority."""

    name: str
    value: int
    preempts: bool = True  # its preemptionPolicy is not Never


@dataclass(frozen=True, slots=True)
class LimitRange:
    """A LimitRange's defaults and limits for the containers of its namespace."""

    namespace: str
    name: str
    default_requests: Resources
    default_limits: Resources
    minimum: Resources
    maximum: Resources
    ratio: Resources  # the highest of limit to request, in thousandths
    pod_minimum: Resources = field(default_factory=dict)  # for all the containers of a pod together
    pod_maximum: Resources = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Autoscaler:
    """A HorizontalPodAutoscaler, and the resources that it scales on."""

    name: str
    target: Ref
    resources: frozenset[str]


def decode_namespace(raw: Raw, annotations: Labels) -> Namespace:
    metadata = raw["metadata"]
    labels = {"kubernetes.io/metadata.name": metadata["name"], **(metadata.get("labels") or {})}
    deleting = bool(metadata.get("deletionTimestamp"))
    return Namespace(metadata["name"], metadata.get("uid") or "", labels, deleting, annotations)


def decode_service(raw: Raw) -> Service:
    spec = raw.get("spec") or {}
    selector = match_labels(spec.get("selector"))
    exposed = spec.get("type") in ("NodePort", "LoadBalancer") or bool(spec.get("externalIPs"))
    ports = frozenset(port.get("targetPort") or port.get("port") for port in spec.get("ports") or ())
    metadata = raw["metadata"]
    ip_targets = any((metadata.get("annotations") or {}).get(key) == value for key, value in _IP_TARGETS.items())
    return Service(metadata.get("namespace") or "default", metadata["name"], selector, exposed, ports, ip_targets)


def decode_priority_class(raw: Raw) -> PriorityClass:
    return PriorityClass(raw["metadata"]["name"], int(raw.get("value") or 0), raw.get("preemptionPolicy") != "Never")


def decode_limit_range(raw: Raw) -> LimitRange:
    entries = (raw.get("spec") or {}).get("limits") or ()
    rules, pod_rules = ([rule for rule in entries if rule.get("type") == kind] for kind in ("Container", "Pod"))
    ratios = (item for rule in rules for item in (rule.get("maxLimitRequestRatio") or {}).items())
    return LimitRange(
        namespace=raw["metadata"].get("namespace") or "default",
        name=raw["metadata"]["name"],
        default_requests=_amounts(rules, "defaultRequest"),
        default_limits=_amounts(rules, "default"),
        minimum=_amounts(rules, "min"),
        maximum=_amounts(rules, "max"),
        ratio={name: parse_quantity(CPU, str(value)) for name, value in ratios},
        pod_minimum=_amounts(pod_rules, "min"),
        pod_maximum=_amounts(pod_rules, "max"),
    )


def _amounts(rules: list[Raw], key: str) -> Resources:
    return {name: amount for rule in rules for name, amount in parse_resources(rule.get(key)).items()}


def decode_autoscaler(raw: Raw) -> Autoscaler:
    metadata, spec = raw["metadata"], raw["spec"]
    sources = [metric.get("resource") or metric.get("containerResource") for metric in spec.get("metrics") or ()]
    target = spec["scaleTargetRef"]
    return Autoscaler(
        name=metadata["name"],
        target=Ref(metadata.get("namespace") or "default", target["kind"], target["name"]),
        resources=frozenset(source["name"] for source in sources if source) if sources else frozenset({CPU}),
    )
