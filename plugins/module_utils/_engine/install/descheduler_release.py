"""What a release of the upstream descheduler can run, and the rights that it needs for a policy."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..api.secrets import logins_in
from ..documents.yaml_writer import to_yaml
from ..errors import ClusterError, InputError

DeschedulerVersion = tuple[int, ...]

_OLDEST = (0, 34, 0)
_WATCHES_CLAIMS = (0, 35, 0)
# An argument that a release does not know stops it at start.
_ARGUMENT_SINCE = {
    ("DefaultEvictor", "namespaceLabelSelector"): (0, 35, 0),
    ("DefaultEvictor", "podProtections.config"): (0, 35, 0),
    ("PodLifeTime", "conditions"): (0, 35, 1),
    ("PodLifeTime", "exitCodes"): (0, 35, 1),
    ("PodLifeTime", "ownerKinds"): (0, 35, 1),
}


def prepare(policy: Json, version: str, masked: Collection[str]) -> Json:
    """The module's result. Ansible blanks each masked value in it, and the role must not deploy such a policy."""
    if any(logins_in(_prometheus(policy).get("url"))):
        raise InputError("The Prometheus URL holds a login, which a ConfigMap would expose. Use authToken instead.")
    text = to_yaml(policy)
    if any(secret in text for secret in masked if secret):
        raise InputError("A password or token of the connection also occurs in the policy. Change one of them.")
    return {"changed": False, "text": text, "needs": needs(policy, version)}


def needs(policy: Json, version: str) -> Json:
    """The rights beyond those that every run needs. Refuses a policy that the release cannot run."""
    release = _release(version)
    for plugin, args in _configs(policy):
        for name in (*args, *(f"podProtections.{key}" for key in args.get("podProtections") or ())):
            if release < (since := _ARGUMENT_SINCE.get((plugin, name), _OLDEST)):
                raise InputError(f"{plugin} has {name} only from descheduler {_tag(since)}, and this is {version}.")
    sources = {provider.get("source") for provider in policy.get("metricsProviders") or ()}
    token = _prometheus(policy).get("authToken") or {}
    return {
        "claims": release >= _WATCHES_CLAIMS,
        "metrics": "KubernetesMetrics" in sources or bool((policy.get("metricsCollector") or {}).get("enabled")),
        "secrets_in": (token.get("secretReference") or {}).get("namespace", ""),
    }


def check_priority_classes(api: Api, policy: Json) -> None:
    for _, args in _configs(policy):
        name = (args.get("priorityThreshold") or {}).get("name")
        if name and not api.get(RESOURCES["PriorityClass"], name):
            raise ClusterError(f"The descheduler would not start: {api.server} has no PriorityClass {name}.")


def _release(version: str) -> DeschedulerVersion:
    found = re.match(r"v(\d+)\.(\d+)\.(\d+)", version)
    if not found or (release := tuple(map(int, found.groups()))) < _OLDEST:
        raise InputError(f"The descheduler's version must be a tag from {_tag(_OLDEST)} on, not {version!r}.")
    return release


def _tag(release: DeschedulerVersion) -> str:
    return "v" + ".".join(map(str, release))


def _configs(policy: Json) -> Iterator[tuple[str, Json]]:
    for profile in policy.get("profiles") or ():
        for config in profile.get("pluginConfig") or ():
            yield config["name"], config.get("args") or {}


def _prometheus(policy: Json) -> Json:
    providers = policy.get("metricsProviders") or ()
    return next((provider.get("prometheus") or {} for provider in providers if provider["source"] == "Prometheus"), {})
