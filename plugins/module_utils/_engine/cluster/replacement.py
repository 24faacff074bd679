"""The pod that an owner would create in place of an evicted one.

The template decides. Admission adds to a template (default requests, injected containers, a namespace's node
selector), and unless it can be asked, that shows only on the pod. So we take from the pod whatever makes its
replacement harder to place. Of what makes it easier, we take only the tolerations that evidently came from admission.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .constraints import NodeTerm
from .containers import Container
from .limit_ranges import Bounds
from .pod import REVISION, Pod
from .quantity import largest
from .selectors import Labels, Selector
from .spec import PodSpec
from .taints import Toleration
from .workload import Template

POD_INDEX = "apps.kubernetes.io/pod-index"
_SET_BY_CONTROLLERS = (
    REVISION,
    "statefulset.kubernetes.io/pod-name",
    POD_INDEX,
    "batch.kubernetes.io/job-completion-index",
    "pod-template-generation",
)
# The image of a container that Istio's webhook fills in.
_PLACEHOLDER_IMAGE = "auto"


def controller_labels(pod: Pod) -> Labels:
    """Those that its controller adds to the template's."""
    return {key: pod.labels[key] for key in _SET_BY_CONTROLLERS if key in pod.labels}


def replacement_labels(pod: Pod, template: Template | None) -> Labels:
    if not template or not template.labels or template.labels == pod.labels:
        return pod.labels
    return {**template.labels, **controller_labels(pod)}


def replacement_spec(pod: Pod, template: Template | None, labels: Labels) -> PodSpec:
    old, new = pod.spec, template.spec if template else pod.spec
    stated = {container.name: container for container in new.containers}
    containers = [_container(c, stated.pop(c.name, c)) for c in old.containers]
    return replace(
        old,
        containers=tuple(sorted([*containers, *stated.values()], key=lambda container: container.role == "app")),
        pod_requests=largest((old.pod_requests, new.pod_requests)),
        pod_held=None,
        node_selector=new.node_selector & _beyond(old.node_selector, [new.node_selector]),
        required_nodes=_node_terms(old.required_nodes, new.required_nodes),
        preferred_nodes=new.preferred_nodes or old.preferred_nodes,
        tolerations=tuple(dict.fromkeys(new.tolerations + _granted(pod, new))),
        affinity=tuple(dict.fromkeys(term.resolved(labels) for term in new.affinity + old.affinity)),
        anti_affinity=tuple(dict.fromkeys(term.resolved(labels) for term in new.anti_affinity + old.anti_affinity)),
        preferences=tuple((weight, term.resolved(labels)) for weight, term in new.preferences or old.preferences),
        spread=tuple({(c.topology_key, c.hard): c.resolved(labels) for c in old.spread + new.spread}.values()),
        ports=tuple(dict.fromkeys(new.ports + old.ports)),
        opaque_volumes=new.opaque_volumes or old.opaque_volumes,
        resource_claims=new.resource_claims or old.resource_claims,
        scheduler=old.scheduler if new.scheduler == "default-scheduler" else new.scheduler,
        gated=new.gated,
        features=tuple(dict.fromkeys(new.features + old.features)),
        unknown_field=new.unknown_field or old.unknown_field,
    )


def admitted_spec(pod: Pod, estimate: Pod, admitted: Template) -> PodSpec:
    """From admission's answer. A webhook may have timed out, so containers and requests that it lacks still count."""
    answer = admitted.spec
    # A DaemonSet's controller adds tolerations and a node affinity, which our dry run lacks.
    nodes = estimate.spec if pod.owner_kind == "DaemonSet" else answer
    spec = replace(
        replacement_spec(pod, admitted, estimate.labels),
        node_selector=nodes.node_selector,
        required_nodes=nodes.required_nodes,
        tolerations=nodes.tolerations,
        priority=answer.priority,
        priority_class=answer.priority_class,
        preempts=answer.preempts,
        overhead=answer.overhead,
    )
    if not answer.label_keys:
        return spec
    # The API server has written one pod's labels into these selectors, and its siblings' may differ.
    own = estimate.spec
    return replace(
        spec, affinity=own.affinity, anti_affinity=own.anti_affinity, preferences=own.preferences, spread=own.spread
    )


def defaulted_spec(estimate: PodSpec, template: Template | None, bounds: Bounds) -> PodSpec:
    """With the defaults that the LimitRanges give today, which may be larger than those that the old pod got."""
    stated = {container.name: container for container in template.spec.containers} if template else {}
    return replace(
        estimate, containers=tuple(_defaulted(c, stated.get(c.name, c), bounds) for c in estimate.containers)
    )


def _defaulted(estimate: Container, stated: Container, bounds: Bounds) -> Container:
    return _container(estimate, bounds.admit(stated))


def _granted(pod: Pod, stated: PodSpec) -> tuple[Toleration, ...]:
    """Anyone can add a toleration to a running pod, but only admission adds a node selector to a fixed template."""
    old = pod.spec
    fixed = REVISION in pod.labels or "pod-template-hash" in pod.labels
    confined = _beyond(old.node_selector, [stated.node_selector]) or old.required_nodes != stated.required_nodes
    if old.runtime_class or (fixed and confined):
        return old.tolerations
    return tuple(toleration for toleration in old.tolerations if toleration.key in old.requests)


def _beyond(selector: Selector, stated: Iterable[Selector]) -> Selector:
    """Its requirements on the labels that the template says nothing of."""
    keys = {requirement.key for other in stated for requirement in other.requirements}
    return Selector(tuple(requirement for requirement in selector.requirements if requirement.key not in keys))


def _node_terms(old: tuple[NodeTerm, ...], new: tuple[NodeTerm, ...]) -> tuple[NodeTerm, ...]:
    if not old or not new or old == new:
        return new or old
    added = dict.fromkeys(_beyond(term.labels, (other.labels for other in new)) for term in old)
    return tuple(NodeTerm(term.labels & more, term.fields) for term in new for more in added)


def _container(old: Container, new: Container) -> Container:
    """A surplus may come from a resize, which ends with its pod, or from a webhook, which will add it again."""
    requests = largest((old.requests, new.requests))
    return Container(old.name, old.image, old.role, requests, old.limits | new.limits, requests)


def changes_image(pod: Pod, template: Template) -> bool:
    """Admission may point an image at a mirror or pin its digest, so only names and tags are compared."""
    running = {container.name: container.image for container in pod.spec.containers}
    return any(c.name not in running or _differ(running[c.name], c.image) for c in template.spec.containers)


def _differ(running: str, stated: str) -> bool:
    if stated in (running, _PLACEHOLDER_IMAGE):
        return False
    (name, tag, digest), (new_name, new_tag, new_digest) = _image(running), _image(stated)
    if digest and new_digest:
        return digest != new_digest
    return name != new_name or (tag != new_tag and bool(tag and new_tag))


def _image(reference: str) -> tuple[str, str, str]:
    path, _, digest = reference.partition("@")
    name, _, tag = path.rpartition("/")[2].partition(":")
    return name, tag or ("" if digest else "latest"), digest
