"""The requests that right-sizing makes of the API server."""

from __future__ import annotations

from functools import partial

from ..api.client import Api, Json, Resource
from ..api.resources import RESOURCES
from ..cluster.decoding import Decoder
from ..cluster.pod import REVISION, Pod, Ref
from ..errors import ApiError, ClusterError
from ..live.eviction import Answer, request_eviction
from ..sizing.patches import Values, strategic_merge
from .outcome import EndsInCommand
from .record import ANNOTATION, MIN_READY, Record
from .target import Target, decode_target

_VERTICAL_AUTOSCALERS = Resource("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", "verticalpodautoscalers")
_ATTEMPTS = 10


class ContestedError(ClusterError):
    """Somebody else changed a workload's template between our reading and our writing."""


class Workloads:
    """Reads and patches the workloads of one cluster."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def find(self, ref: Ref) -> Target | None:
        raw = self._api.get(RESOURCES[ref.kind], ref.name, ref.namespace)
        return decode_target(ref.kind, raw) if raw else None

    def refresh(self, target: Target) -> Target:
        fresh = self.find(target.ref)
        if not fresh or fresh.controller.uid != target.controller.uid:
            raise ClusterError(f"{target.ref.namespace}/{target.ref} was deleted during the run.")
        return fresh

    def write(self, target: Target, values: Values, record: Record | None, *, dry_run: bool = False) -> Target:
        """Sets the values, the record and its pacing at once, unless the template has changed since we read it."""
        ref, template = target.ref, target.template
        for _ in range(_ATTEMPTS):
            metadata = {"resourceVersion": target.version, "annotations": {ANNOTATION: record and record.encode()}}
            spec = strategic_merge(ref.kind, values, target.containers)["spec"] if values else {}
            try:
                raw = self._api.request(
                    "PATCH",
                    RESOURCES[ref.kind].path(ref.namespace, ref.name),
                    {"metadata": metadata, "spec": spec | _pacing_patch(target, record)},
                    query={"fieldManager": "evenkeel", "dryRun": "All" if dry_run else None},
                    content_type="application/strategic-merge-patch+json",
                )
                return decode_target(ref.kind, raw)
            except ApiError as error:
                if error.status != 409:
                    raise
            # The conflict is with a new status, with another writer, or with our own request whose reply was lost.
            target = self.refresh(target)
            if target.record == record and not target.differing(values):
                return target
            if values and target.template != template:
                break
        raise ContestedError(f"Somebody else is changing {ref.namespace}/{ref}, so we did not patch it.")

    def pods(self, target: Target) -> tuple[list[Pod], list[Pod]]:
        """Its pods that are not being deleted: those of its latest template, and the others."""
        ref, uid, selector, decoder = target.ref, target.controller.uid, target.controller.selector, Decoder()
        list_own = partial(self._api.list, namespace=ref.namespace, query={"labelSelector": str(selector)})
        decoded = list_own(RESOURCES["Pod"], partial(decoder.decode, "Pod"))[0]
        pods = [pod for pod in decoded if isinstance(pod, Pod) and pod.owner and not pod.terminating]
        if ref.kind == "Deployment":
            sets: list[Json] = list_own(RESOURCES["ReplicaSet"], lambda raw: raw["metadata"])[0]
            by_owner = {
                each["uid"]: (each.get("annotations") or {}).get("deployment.kubernetes.io/revision")
                for each in sets
                if any(owner["uid"] == uid for owner in each.get("ownerReferences") or ())
            }
            revisions = {pod: by_owner[pod.owner.uid] for pod in pods if pod.owner and pod.owner.uid in by_owner}
        else:
            label = REVISION if ref.kind == "StatefulSet" else "pod-template-generation"
            revisions = {pod: pod.labels.get(label) for pod in pods if pod.owner and pod.owner.uid == uid}
        latest = [pod for pod, revision in revisions.items() if revision == target.revision]
        return latest, [pod for pod, revision in revisions.items() if revision != target.revision]

    def evict(self, pods: list[Pod]) -> str | None:
        """Returns the API server's refusal and the way forward, if it refuses some for now."""
        refused = {pod.name: refusal for pod in pods if (refusal := self._evict(pod))}
        if not refused:
            return None
        return EndsInCommand(
            f"{next(iter(refused.values())).rstrip('.')}. To replace its broken pods, "
            f"run: kubectl -n {pods[0].namespace} delete pod {' '.join(refused)}"
        )

    def _evict(self, pod: Pod) -> str | None:
        """Whatever the answer, a pod that has gone needs no command, which would hit its successor of the same name."""
        try:
            answer = request_eviction(self._api, pod)
        except ApiError as error:
            answer = Answer("refused", str(error))  # One rejected token must not end the recovery.
        if answer.verdict == "evicted":
            return None
        metadata = (self._api.get(RESOURCES["Pod"], pod.name, pod.namespace) or {}).get("metadata", {})
        return answer.message if metadata.get("uid") == pod.uid and not metadata.get("deletionTimestamp") else None

    def vertical_autoscaler(self, ref: Ref) -> str | None:
        """The name of one that sets the workload's requests. One that only recommends does not count."""
        try:
            found: list[Json] = self._api.list(_VERTICAL_AUTOSCALERS, dict, namespace=ref.namespace)[0]
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        for raw in found:
            aim, policy = (raw["spec"].get(key) or {} for key in ("targetRef", "updatePolicy"))
            if (aim.get("kind"), aim.get("name")) == (ref.kind, ref.name) and policy.get("updateMode") != "Off":
                return str(raw["metadata"]["name"])
        return None


def _pacing_patch(target: Target, record: Record | None) -> Json:
    """Sets what is new in the record's pacing, and gives back what it has dropped, unless somebody has changed that."""
    before, after = (each.pacing if each else {} for each in (target.record, record))
    changes = {name: own for name, (own, ours) in before.items() if name not in after and target.pacing[name] == ours}
    changes |= {name: override.ours for name, override in after.items() if before.get(name) != override}
    patch: Json = {MIN_READY: changes.pop(MIN_READY)} if MIN_READY in changes else {}
    strategy = "strategy" if target.ref.kind == "Deployment" else "updateStrategy"
    return patch | ({strategy: {"rollingUpdate": changes}} if changes else {})
