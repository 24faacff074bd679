"""Asks a cluster's admission about a replacement, by creating it as a dry run."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from ..api.client import Api, Json
from ..api.resources import RESOURCES
from ..cluster.pod import TEMPLATE_HASH, Owner, Pod
from ..cluster.quota import parse_amounts
from ..cluster.snapshot import Snapshot
from ..cluster.spec import decode_spec
from ..cluster.workload import Template
from ..errors import ApiError, ClusterError, NoAnswerError
from ..planning.verdicts import Admitted, EvictionAnswer, NotAsked, QuotaExceeded, Rejected, Unanswered, Verdict
from .eviction import request_eviction
from .pod_manifest import pod_manifest
from .pod_release import release

_DRY_RUN = {"dryRun": "All"}
_NO_RIGHT = NotAsked("we may not create pods, which a dry run needs")
_QUOTA = re.compile(r"is forbidden: exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)$")
_POLICY = re.compile(r"admission webhook \S+ denied the request|ValidatingAdmissionPolicy \S+ with binding")
_LONGEST_MESSAGE = 500


class DryRunReviewer:
    """Sends the pod that an owner would create with dryRun=All, and makes a Verdict of the answer.

    `interrupt` is called before each request, and may raise.
    """

    def __init__(self, api: Api, snapshot: Snapshot, interrupt: Callable[[], None] = lambda: None) -> None:
        self._api = api
        self._snapshot = snapshot
        self._interrupt = interrupt
        # Verdicts that hold for a whole namespace, where each further request would be denied or take as long.
        self._closed: dict[str, Verdict] = {}

    def review_eviction(self, pod: Pod) -> EvictionAnswer | None:
        self._interrupt()
        verdict, message, _ = request_eviction(self._api, pod, query=_DRY_RUN)
        return (
            None if verdict == "forbidden" else EvictionAnswer(verdict == "evicted", verdict == "background", message)
        )

    def review_release(self, pod: Pod, owner: Owner) -> str | None:
        """A lack of the right to patch pods is not admission's doing, and is reported by itself."""
        self._interrupt()
        try:
            released = release(self._api, pod, owner, _DRY_RUN)
        except ApiError as error:
            if error.status == 401:
                raise
            return None if error.status == 404 or "cannot patch resource" in str(error) else str(error)
        undone = TEMPLATE_HASH in (released["metadata"].get("labels") or {})
        return f"admission puts the label {TEMPLATE_HASH} back" if undone else None

    def review(self, pod: Pod) -> Verdict:
        if verdict := self._closed.get(pod.namespace):
            return verdict
        if not (owner := self._snapshot.controller_of(pod)) or not owner.template:
            return Unanswered("its owner no longer exists")
        taken = {sibling.name for sibling in self._snapshot.siblings(owner.ref)}
        manifest = pod_manifest(pod, owner, json.loads(owner.template.manifest), taken)
        try:
            verdict = self._create_patiently(manifest)
        except ClusterError as error:
            if isinstance(error, ApiError) and error.status == 401:
                raise
            verdict = self._closed[pod.namespace] = Unanswered(_words(error, self._api.server))
        if verdict is _NO_RIGHT:
            self._closed[pod.namespace] = verdict
        return verdict

    def _create_patiently(self, manifest: Json) -> Verdict:
        """urllib3 goes by the status alone, so it would also repeat the 500 of a webhook that is down."""
        clock = self._api.clock
        deadline = clock.monotonic() + self._api.timeout
        for pause in self._api.pauses:
            try:
                return self._create(manifest)
            except (ApiError, NoAnswerError) as error:
                refused = isinstance(error, ApiError) and error.status < 500 and error.retry_after is None
                wait = max(pause, getattr(error, "retry_after", None) or 0)
                if refused or clock.monotonic() + wait > deadline:
                    raise
            clock.sleep(wait)
        return self._create(manifest)

    def _create(self, manifest: Json) -> Verdict:
        self._interrupt()
        namespace = manifest["metadata"]["namespace"]
        try:
            pod = self._api.request("POST", RESOURCES["Pod"].path(namespace), manifest, query=_DRY_RUN, retry=False)
        except ApiError as error:
            if verdict := self._verdict(error, manifest):
                return verdict
            raise
        if not isinstance(spec := pod.get("spec"), dict):
            raise NoAnswerError(f"{self._api.server} answered a dry run with something other than a pod.")
        return Admitted(Template(pod["metadata"].get("labels") or {}, decode_spec(spec, namespace), None))

    def _verdict(self, error: ApiError, manifest: Json) -> Verdict | None:
        """None for a failure that may pass. The API server tells its refusals apart only by their words."""
        words = _words(error, self._api.server)
        if _POLICY.search(words):
            if self._names_us(words):
                return NotAsked("a webhook or a policy refuses pods from our user")
            return Rejected(words, rule=_without_names(words, manifest))
        if "failed calling webhook" in words:
            verdict = Unanswered(words)
            if re.search("deadline exceeded|timeout", words.rpartition('": ')[2], re.I):
                self._closed[manifest["metadata"]["namespace"]] = verdict
            return verdict
        if error.status == 409:
            return NotAsked("the name that we chose for a dry run is in use")
        if error.status in (401, 429) or error.status >= 500:
            return None
        if "does not support dry run" in words:
            return NotAsked("a webhook does not support dry runs")
        if "security context constraint" in words:
            return NotAsked("OpenShift's security context constraints go by who creates a pod")
        if quota := _QUOTA.search(str(error)):
            amounts = (dict(entry.split("=") for entry in part.split(",")) for part in quota.groups()[1:])
            return QuotaExceeded(quota[1], *map(parse_amounts, amounts))
        # Authorization knows no name for the new pod, and a gateway in front of the API server has its own words.
        if error.status in (403, 405) and not re.search(r'pods "[^"]*" is forbidden', str(error)):
            return _NO_RIGHT
        return Rejected(words)

    def _names_us(self, words: str) -> bool:
        """A plain name, such as admin, counts only where it is called a user's."""
        if not (user := self._user):
            return False
        before = r"(?<![\w:.-])" if re.search("[:@]", user) else r"(?i:\buser(name)?)\W{1,3}"
        return bool(re.search(rf"{before}{re.escape(user)}(?![\w-])", words))

    @cached_property
    def _user(self) -> str | None:
        resource = RESOURCES["SelfSubjectReview"]
        with suppress(ClusterError):
            body = {"apiVersion": resource.group_version, "kind": resource.kind}
            review = self._api.request("POST", resource.path(), body, retry=False)
            return ((review.get("status") or {}).get("userInfo") or {}).get("username")
        return None


def _words(error: ClusterError, server: str) -> str:
    """What admission said, on one line, without the random name of a pod that never existed."""
    said = re.sub(rf"^.*? on {re.escape(server)} \(HTTP \d+\): ", "", str(error))
    said = re.sub(r'^(pods|Pod) "[^"]*" is (forbidden|invalid): ', "", said)
    return " ".join(said.split())[:_LONGEST_MESSAGE]


def _without_names(words: str, manifest: Json) -> str:
    metadata = manifest["metadata"]
    words = re.sub(rf"{re.escape(metadata['generateName'][:58])}[a-z0-9]*", "", words)
    return re.sub(rf"(?<![\w.-]){re.escape(metadata['namespace'])}(?![\w-])", "", words)
