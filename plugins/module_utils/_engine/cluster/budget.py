"""PodDisruptionBudgets."""

from __future__ import annotations

from dataclasses import dataclass

from .pod import Owner
from .selectors import Raw, Selector, label_selector
from .workload import decode_owner

_APPLIED = frozenset(
    {"kubectl.kubernetes.io/last-applied-configuration", "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"}
)


@dataclass(frozen=True, slots=True)
class Budget:
    """A PodDisruptionBudget: the pods that it covers, and how many of them may be evicted now."""

    namespace: str
    name: str
    selector: Selector
    min_available: int | str | None
    max_unavailable: int | str | None
    allowed: int
    healthy: int
    desired: int
    expected: int
    current: bool  # its status reflects its spec
    frees_unready: bool  # unhealthyPodEvictionPolicy is AlwaysAllow
    owner: Owner | None = None
    applied: bool = False  # by kubectl, Helm or Argo CD, so that a person keeps it
    fault: str | None = None  # why its controller cannot count its pods, so that it allows nothing

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def lets_unready_go(self) -> bool:
        """Whether the Eviction API lets an unready pod go without spending the budget."""
        return self.frees_unready or self.healthy >= self.desired > 0


def decode_budget(raw: Raw) -> Budget:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    generation = int(metadata.get("generation") or 0)
    conditions = status.get("conditions") or ()
    return Budget(
        namespace=metadata.get("namespace") or "default",
        name=metadata["name"],
        selector=label_selector(spec.get("selector")),
        min_available=spec.get("minAvailable"),
        max_unavailable=spec.get("maxUnavailable"),
        allowed=int(status.get("disruptionsAllowed") or 0),
        healthy=int(status.get("currentHealthy") or 0),
        desired=int(status.get("desiredHealthy") or 0),
        expected=int(status.get("expectedPods") or 0),
        current=bool(status) and int(status.get("observedGeneration") or 0) >= generation,
        frees_unready=spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        owner=decode_owner(metadata),
        applied=not _APPLIED.isdisjoint(metadata.get("annotations") or ()),
        fault=next((c.get("message") or c["reason"] for c in conditions if c.get("reason") == "SyncFailed"), None),
    )
