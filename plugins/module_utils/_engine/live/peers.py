"""Finds deschedulers in the cluster: they may undo our moves, and may take our steering taint for a real one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.snapshot import Snapshot
from ..errors import ApiError
from ..policy.upstream import acts_on_steering


class Peer(NamedTuple):
    """A descheduler that is active in the cluster."""

    name: str
    # Whether it would evict pods from a node that we steer. None where we could not read its policy.
    acts_on_steering: bool | None


def find_deschedulers(api: Api, snapshot: Snapshot, warn: Callable[[str], None]) -> list[Peer]:
    peers: dict[str, Peer] = {}
    for name, namespace, spec in (*_running(api, snapshot), *_scheduled(api, warn)):
        arguments = [
            word for c in spec.get("containers") or () for word in (*(c.get("command") or ()), *(c.get("args") or ()))
        ]
        if not {"--dry-run", "--dry-run=true"} & set(arguments):
            peers[name] = Peer(name, _acts_on_steering(api, namespace, spec))
    return list(peers.values())


def _is_descheduler(image: str) -> bool:
    name = image.partition("@")[0].rpartition("/")[2].partition(":")[0]
    return "descheduler" in name and "operator" not in name


def _running(api: Api, snapshot: Snapshot) -> Iterator[tuple[str, str, Json]]:
    examples = {pod.spec: pod for pod in snapshot.pods.values() if pod.active}
    for spec, pod in examples.items():
        if any(_is_descheduler(container.image) for container in spec.containers):
            raw = _get(api, "Pod", pod.name, pod.namespace)
            yield f"{snapshot.workload_ref(pod)} in {pod.namespace}", pod.namespace, raw.get("spec") or {}


def _scheduled(api: Api, warn: Callable[[str], None]) -> Iterator[tuple[str, str, Json]]:
    try:
        jobs, _ = api.list(RESOURCES["CronJob"], dict)
    except ApiError as error:
        if error.status != 403:
            raise
        warn("We may not list cronjobs, so a descheduler that runs as one goes unnoticed between its runs.")
        return
    for job in jobs:
        metadata, spec = job["metadata"], job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        if not job["spec"].get("suspend") and any(_is_descheduler(c.get("image") or "") for c in spec["containers"]):
            yield f"CronJob/{metadata['name']} in {metadata['namespace']}", metadata["namespace"], spec


def _acts_on_steering(api: Api, namespace: str, spec: Json) -> bool | None:
    names = [volume["configMap"]["name"] for volume in spec.get("volumes") or () if "configMap" in volume]
    texts = [text for name in names for text in (_get(api, "ConfigMap", name, namespace).get("data") or {}).values()]
    verdicts = [verdict for verdict in map(acts_on_steering, texts) if verdict is not None]
    return any(verdicts) if verdicts else None


def _get(api: Api, kind: str, name: str, namespace: str) -> Json:
    try:
        return api.get(RESOURCES[kind], name, namespace) or {}
    except ApiError as error:
        if error.status != 403:
            raise
        return {}
