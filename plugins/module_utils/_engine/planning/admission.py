"""What admission would make of a replacement, and whether it would let it in at all.

    new = admission.replacement(old)        the best estimate so far, which costs no request
    admission.ask(old)                      for a pod that would move; if it returns True, take a new estimate
    admission.objection(old, new)           why the replacement would be refused even when the old pod is gone
    admission.has_room_for_extra(old, new)  whether the quotas hold one extra pod beside the old one

A surge needs `has_room_for_extra`, which counts the pods that are booked in the snapshot too. Without that room an
evicted pod is replaced only once it is gone, so its Placement is `late`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace

from ..cluster.limit_ranges import Bounds, bounds_by_namespace
from ..cluster.pod import REVISION, Pod
from ..cluster.quantity import CPU, MEMORY, format_quantity, largest
from ..cluster.quota import resource_of, share
from ..cluster.replacement import admitted_spec, defaulted_spec, replacement_labels
from ..cluster.snapshot import Snapshot
from ..cluster.spec import PodSpec
from ..rules.reasons import Reason, Refusal
from .quotas import Quotas, excess
from .verdicts import Admitted, EvictionAnswer, NotAsked, QuotaExceeded, Rejected, Reviewer, Unanswered, Verdict

# The kinds by which we judge where admission cannot be asked.
ADMISSION_KINDS = {"LimitRange": "limitranges", "ResourceQuota": "resourcequotas"}
# A pod that an owner created within this many seconds shows what admission allows that owner today.
_RECENT = 600
_IF_US_ALONE = (
    "If that holds only for our user, restart a workload of this namespace and run again within "
    f"{_RECENT // 60} minutes, or exempt our dry runs"
)
_LIMIT_RANGER = "kubernetes.io/limit-ranger"


class Admission:
    """The verdicts of one run, which its simulations share. Without a reviewer, it judges by the snapshot alone."""

    def __init__(
        self, snapshot: Snapshot, reviewer: Reviewer | None = None, warn: Callable[[str], None] = lambda warning: None
    ) -> None:
        self._snapshot = snapshot
        self._reviewer = reviewer
        self._warn = warn
        self._quotas = Quotas(snapshot)
        self._reviews: dict[Hashable, Verdict] = {}  # as they came
        self._verdicts: dict[Hashable, Verdict] = {}  # without the refusals of us alone
        self._releases: dict[Hashable, str | None] = {}
        self._evictions: dict[str, EvictionAnswer | None] = {}  # by uid
        self._specs: dict[Hashable, PodSpec] = {}
        self._bounds = dict(bounds_by_namespace(snapshot.limit_ranges.values()))
        # They are picked before any simulation has booked pods that no owner created.
        self._recent = _youngest_pods(snapshot) if reviewer else {}

    def replacement(self, old: Pod) -> Pod:
        """The pod that its owner would create in its place, as admission would leave it."""
        new, verdict = self._snapshot.replacement(old), self._verdict(old)
        if not old.owner or not (verdict or old.namespace in self._bounds):
            return new
        if isinstance(verdict, Admitted):
            new.labels = replacement_labels(old, verdict.template)
        key = (new.spec, verdict and self._key(old))
        if key not in self._specs:
            self._specs[key] = self._spec(old, new, verdict)
        new.spec = self._specs[key]
        return new

    def ask(self, old: Pod) -> bool:
        """Asks once for each owner. Returns whether there is a new verdict."""
        if not self._reviewer or not self._snapshot.template_of(old) or self._verdict(old):
            return False
        verdict = self._review(self._reviewer, old)
        if isinstance(verdict, Rejected) and self._is_for_us_alone(self._reviewer, old, verdict):
            verdict = NotAsked("a webhook or a policy refuses pods from us that it takes from their owners")
        self._verdicts[self._key(old)] = verdict
        self._warn_of_gaps(verdict)
        return True

    def ask_ahead(self, old: Pod) -> None:
        """Fetches the answer that `ask` will want. Several threads may do so at once, for different owners."""
        if self._reviewer and self._snapshot.template_of(old):
            self._review(self._reviewer, old)

    def may_lift(self, old: Pod, new: Pod, refusal: Refusal) -> bool:
        """Whether asking could open nodes to a pod that has nowhere to go: it may get its tolerations again."""
        if refusal.reason is not Reason.NO_DESTINATION:
            return False
        lost = set(old.spec.tolerations) - set(new.spec.tolerations)
        return any(not toleration.key.startswith("node.kubernetes.io/") for toleration in lost)

    def explain(self, old: Pod, new: Pod, refusal: Refusal) -> Refusal:
        """Adds to a lack of room that the replacement would be larger than the pod that the operator sees."""
        grown = [name for name in (CPU, MEMORY) if new.spec.requests.get(name, 0) > old.spec.requests.get(name, 0)]
        if refusal.reason is not Reason.NO_DESTINATION or not grown:
            return refusal
        sizes = " and ".join(f"{format_quantity(name, new.spec.requests[name])} of {name}" for name in grown)
        return refusal._replace(detail=f"{refusal.detail}; its replacement would be larger, and request {sizes}")

    def objection(self, old: Pod, new: Pod) -> Refusal | None:
        verdict = self._verdict(old)
        if isinstance(verdict, Unanswered):
            return Refusal(Reason.CANNOT_PREDICT, f"admission gave no verdict on its replacement: {verdict.message}")
        if isinstance(verdict, Rejected):
            advice = f". {_IF_US_ALONE}" if verdict.rule else ""
            return Refusal(
                Reason.REPLACEMENT_REFUSED,
                f"a dry run of its replacement was refused: {verdict.message.rstrip('.')}{advice}",
            )
        if not old.owner:
            return None
        fault = None
        if isinstance(verdict, QuotaExceeded):
            own = share(old.spec)
            others = {name: amount - own.get(name, 0) for name, amount in verdict.used.items()}
            fault = excess(verdict.name, verdict.requested, others, verdict.hard)
        elif not isinstance(verdict, Admitted):
            fault = self._listed_fault(old, new)
        fault = fault or self._quotas.objection(old, new)
        return Refusal(Reason.REPLACEMENT_REFUSED, f"its replacement could not be created: {fault}") if fault else None

    def flaw(self, old: Pod, new: Pod) -> str | None:
        """Why the listed objects would have the replacement refused, however much room the quotas have."""
        if name := self._snapshot.missing_priority_class(old):
            return f"its PriorityClass {name} no longer exists"
        return self._listed_fault(old, new) if old.namespace in self._bounds or self._quotas.limit(new) else None

    def has_room_for_extra(self, old: Pod, new: Pod) -> bool:
        """Whether the quotas let the replacement be created while the old pod still exists."""
        return not isinstance(self._verdict(old), QuotaExceeded) and self._quotas.has_room_for_extra(new)

    def release_refusal(self, old: Pod) -> str | None:
        """Asks once for each owner whether a surge may take a pod out of its control."""
        if self._reviewer and old.owner and old.owner not in self._releases and not old.predicted:
            self._releases[old.owner] = self._reviewer.review_release(old, old.owner)
        return self._releases.get(old.owner)

    def eviction_answer(self, pod: Pod) -> EvictionAnswer | None:
        """Asks once for each pod, by a dry run. None where we cannot ask."""
        if self._reviewer and pod.uid not in self._evictions and not pod.predicted:
            self._evictions[pod.uid] = self._reviewer.review_eviction(pod)
        return self._evictions.get(pod.uid)

    def _key(self, pod: Pod) -> Hashable:
        """A StatefulSet that has rolled out another template during the run is asked about again."""
        return pod.owner, pod.labels.get(REVISION)

    def _verdict(self, pod: Pod) -> Verdict | None:
        return self._verdicts.get(self._key(pod)) if self._verdicts else None

    def _review(self, reviewer: Reviewer, pod: Pod) -> Verdict:
        if (key := self._key(pod)) not in self._reviews:
            self._reviews[key] = reviewer.review(pod)
        return self._reviews[key]

    def _is_for_us_alone(self, reviewer: Reviewer, old: Pod, verdict: Rejected) -> bool:
        """It is if we get the same refusal for a pod that its owner was allowed to create a moment ago."""
        if not verdict.rule:
            return False
        youngest = max(self._recent.values(), key=lambda pod: pod.created or 0, default=None)
        others = (self._review(reviewer, pod) for pod in (self._recent.get(old.namespace), youngest) if pod)
        return any(isinstance(other, Rejected) and other.rule == verdict.rule for other in others)

    def _spec(self, old: Pod, new: Pod, verdict: Verdict | None) -> PodSpec:
        if isinstance(verdict, Admitted):
            return admitted_spec(old, new, verdict.template)
        spec = new.spec
        if bounds := self._bounds.get(old.namespace):
            spec = defaulted_spec(spec, self._snapshot.template_of(old), bounds)
        if isinstance(verdict, QuotaExceeded):
            # The refusal is all that we see of the admitted pod.
            asked = {resource_of(k): amount for k, amount in verdict.requested.items() if not k.startswith("limits.")}
            if more := {name: asked[name] for name in (CPU, MEMORY) if asked.get(name, 0) > spec.requests.get(name, 0)}:
                spec = replace(spec, pod_requests=largest((spec.pod_requests, more)))
        return spec

    def _listed_fault(self, old: Pod, new: Pod) -> str | None:
        """What an earlier LimitRange gave to the old pod will not come again, so there the template is judged."""
        spec, template, bounds = new.spec, self._snapshot.template_of(old), self._bounds.get(old.namespace, Bounds())
        if template and _LIMIT_RANGER in old.annotations:
            spec = replace(template.spec, containers=tuple(map(bounds.admit, template.spec.containers)))
        return bounds.violation(spec) or self._quotas.omission(new, spec)

    def _warn_of_gaps(self, verdict: Verdict) -> None:
        unlisted = " or ".join(plural for kind, plural in ADMISSION_KINDS.items() if kind in self._snapshot.denied)
        if isinstance(verdict, NotAsked):
            fallback = f"We may not list {unlisted} either." if unlisted else "LimitRanges and quotas were checked."
            self._warn(
                f"Admission was not asked about some replacements, since {verdict.cause}. So we cannot tell whether "
                f"Pod Security or a webhook would refuse or change them. {fallback} See docs/admission.md."
            )
        elif unlisted and not isinstance(verdict, Rejected | Unanswered):
            self._warn(f"We may not list {unlisted}, so they are known only from admission's answers to dry runs.")


def _youngest_pods(snapshot: Snapshot) -> dict[str, Pod]:
    """For each namespace, the pod that an owner with a known template created last, if that was recently."""
    recent = (pod for pod in snapshot.pods.values() if (pod.created or 0) > snapshot.now - _RECENT)
    return {pod.namespace: pod for pod in sorted(recent, key=lambda pod: pod.created or 0) if snapshot.template_of(pod)}
