"""Asks the API server, without changing anything, whether these credentials have the rights that a real run needs.

Describe each need as a `Right`, and give them all to `foresee`, which returns the warnings for check mode:

    release = Right("patch", RESOURCES["Pod"], "could not surge", option="surge: false", namespace="shop")
    warnings = foresee(api, [release, *rights_to_evict(namespaces, kinds)])

`lacking` returns the missing rights themselves, for a caller that plans around them. An access review does not see
admission, by which managed clusters guard much, so `refusal_of` tries a write as a dry run. `foresee_lease` and
`foresee_steering` do both.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from ..api.background import at_once
from ..api.client import Api, Resource
from ..api.resources import RESOURCES
from ..cluster.node import Node
from ..cluster.taints import STEER
from ..errors import ApiError, ClusterError
from ..wording import some
from .lease import NAME

_REVIEWS = Resource("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")
_LEASES, _NODES = RESOURCES["Lease"], RESOURCES["Node"]
_UNSTEERED = "would leave out the moves that need steering"
_FAILS = "would fail before its first eviction"
_ELSEWHERE = "lock_namespace to a namespace where they may hold the Lease"


@dataclass(frozen=True, slots=True)
class Right:
    """One thing that a real run must be allowed to do, in the terms of RBAC."""

    verb: str
    resource: Resource
    consequence: str  # of lacking it. It completes the sentence "A real run ..."
    option: str = ""  # a setting that does without the right, if there is one. It completes "or set ..."
    subresource: str = ""
    namespace: str = ""  # empty for the whole cluster
    name: str = ""  # empty for every object

    @property
    def target(self) -> str:
        return "/".join(filter(None, (self.resource.plural, self.subresource)))

    def __str__(self) -> str:
        return f"{self.verb} {self.target}" + (f" in the namespace {self.namespace}" if self.namespace else "")


def rights_to_evict(namespaces: Iterable[str], kinds: Iterable[str]) -> list[Right]:
    """What a run needs, beside the Lease and steering, to follow these kinds and to evict pods in these namespaces."""
    rights = [Right("watch", RESOURCES[kind], _FAILS) for kind in sorted(kinds)]
    rights += [
        Right("create", RESOURCES["Pod"], "would have evictions refused", subresource="eviction", namespace=namespace)
        for namespace in sorted(set(namespaces))
    ]
    return rights


def lacking(api: Api, rights: Iterable[Right]) -> list[Right]:
    """The rights that the API server's authorizers deny. Raises ClusterError if they cannot be asked."""
    asked = list(dict.fromkeys(rights))
    verdicts = at_once(partial(_allowed, api, right) for right in asked)
    return [right for right, allowed in zip(asked, verdicts, strict=True) if not allowed]


def foresee(api: Api, rights: Iterable[Right]) -> list[str]:
    """Returns one warning for each consequence of the missing rights, with the rules and the option that cure it."""
    try:
        missing = lacking(api, rights)
    except ClusterError as error:
        return [f"We cannot tell whether these credentials have the rights for a real run: {error}"]
    alike: dict[tuple[str, str], list[Right]] = {}
    for right in missing:
        alike.setdefault((right.consequence, right.option), []).append(right)
    return [
        f"With these credentials, a real run {consequence}: they may not {some(map(str, group), '; ')}. "
        f"Grant them {_rules(group)}{f', or set {option}' if option else ''}."
        for (consequence, option), group in alike.items()
    ]


def require(api: Api, rights: Iterable[Right]) -> None:
    """Raises ClusterError, which names the missing rights and the rules that grant them."""
    if missing := lacking(api, rights):
        options = f", or set {missing[0].option}" if missing[0].option else ""
        raise ClusterError(
            f"Not allowed to {some(map(str, missing), '; ')}. Grant these credentials {_rules(missing)}{options}."
        )


def foresee_lease(api: Api, namespace: str) -> list[str]:
    """Returns a warning if a real run could not hold its Lease in this namespace."""
    need = partial(Right, resource=_LEASES, consequence=_FAILS, option=_ELSEWHERE, namespace=namespace)
    try:
        lease = api.get(_LEASES, NAME, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        lease = None
    # RBAC cannot narrow `create` to one name.
    rights = [need("get", name=NAME), need("update", name=NAME), *([] if lease else [need("create")])]
    if warnings := foresee(api, rights):
        return warnings
    method, name = ("PUT", NAME) if lease else ("POST", None)
    refusal = refusal_of(api, method, _LEASES.path(namespace, name), lease or {"metadata": {"name": NAME}})
    advice = "Set lock_namespace to a namespace where it can write its Lease."
    return [f"A real run {_FAILS}. {advice} {refusal}"] if refusal else []


def foresee_steering(api: Api, node: Node) -> list[str]:
    """Returns a warning if a real run could not put the steering taint on this node."""
    if warnings := foresee(api, [Right(verb, _NODES, _UNSTEERED, "steer: false") for verb in ("get", "patch")]):
        return warnings
    patch = {"spec": {"taints": [taint._asdict() for taint in (*node.taints, STEER)]}}
    refusal = refusal_of(api, "PATCH", _NODES.path(name=node.name), patch)
    return [f"A real run {_UNSTEERED}. Set steer: false to plan without them. {refusal}"] if refusal else []


def refusal_of(api: Api, method: str, path: str, body: object) -> ApiError | None:
    """Sends a write as a dry run, and returns the error if it is refused. A PATCH is a merge patch."""
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    try:
        api.request(method, path, body, query={"dryRun": "All"}, content_type=content_type, retry=False)
    except ClusterError as error:
        # A conflict or an outage says nothing about the real run.
        return error if isinstance(error, ApiError) and error.status in (400, 403, 404, 422) else None
    return None


def _allowed(api: Api, right: Right) -> bool:
    attributes = {
        "verb": right.verb,
        "group": right.resource.group,
        "resource": right.resource.plural,
        "subresource": right.subresource,
        "namespace": right.namespace,
        "name": right.name,
    }
    review = api.request("POST", _REVIEWS.path(), {"spec": {"resourceAttributes": attributes}}, retry=False)
    return bool((review.get("status") or {}).get("allowed"))


def _rules(rights: list[Right]) -> str:
    """The RBAC rules that grant these rights, written so that they can be pasted into a role."""
    verbs: dict[tuple[str, str], dict[str, None]] = {}
    for right in rights:
        verbs.setdefault((right.resource.group, right.target), {})[right.verb] = None
    targets: dict[tuple[str, str], list[str]] = {}
    for (group, target), needed in verbs.items():
        targets.setdefault((group, ", ".join(needed)), []).append(target)
    rules = [
        f'{{apiGroups: ["{group}"], resources: [{", ".join(names)}], verbs: [{needed}]}}'
        for (group, needed), names in targets.items()
    ]
    return f"the rule{'s' * (len(rules) > 1)} {', '.join(rules)}"
