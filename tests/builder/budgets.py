"""The status of a PodDisruptionBudget."""

import math
from collections import defaultdict

from .pod_status import is_ready


def selects(selector, labels):
    """Whether a raw label selector matches these labels."""

    def holds(test):
        found = labels.get(test["key"]) in test["values"] if test.get("values") else test["key"] in labels
        return found == (test["operator"] in ("In", "Exists"))

    exact = selector.get("matchLabels", {}).items() <= labels.items()
    return exact and all(map(holds, selector.get("matchExpressions", ())))


def count_budgets(budgets, objects):
    """Give each budget the status that the disruption controller would. A status that a test set itself is kept."""
    if not budgets:
        return
    pods, scales = defaultdict(list), {}
    for raw in objects:
        metadata = raw["metadata"]
        if raw["kind"] == "Pod":
            for app in {None, metadata.get("labels", {}).get("app")}:
                pods[metadata["namespace"], app].append(raw)
        elif "replicas" in raw.get("spec", ()):
            scales[metadata.get("uid")] = raw["spec"]["replicas"]
    for budget in budgets:
        spec = budget["spec"]
        near = pods[budget["metadata"]["namespace"], spec["selector"].get("matchLabels", {}).get("app")]
        covered = [pod for pod in near if selects(spec["selector"], pod["metadata"].get("labels", {}))]
        if isinstance(budget.get("status", _Counted()), _Counted):
            budget["status"] = _budget_status(spec, covered, scales)


class _Counted(dict):
    """A budget's status that the builder worked out, and may work out again."""


def _budget_status(spec, pods, scales):
    amount = spec.get("maxUnavailable", spec.get("minAvailable", 0))
    if "maxUnavailable" in spec or isinstance(amount, str):
        owners = {owner["uid"] for pod in pods for owner in pod["metadata"].get("ownerReferences", ())}
        expected = sum(scales.get(uid, 0) for uid in owners)
    else:
        expected = len(pods)
    if isinstance(amount, str):
        amount = math.ceil(int(amount.rstrip("%")) * expected / 100)
    desired = max(expected - amount, 0) if "maxUnavailable" in spec else amount
    healthy = sum(map(is_ready, pods))
    return _Counted(
        observedGeneration=1,
        expectedPods=expected,
        desiredHealthy=desired,
        currentHealthy=healthy,
        disruptionsAllowed=max(healthy - desired, 0) if expected else 0,
    )
