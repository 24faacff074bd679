"""Where a workload's requests and limits are written, if a patch of the workload is impossible or would be undone."""

from __future__ import annotations

from ..cluster.managers import Managers, decode_managers
from .subjects import STATIC_POD, Subject

_BY_KIND = {
    "Rollout": "the pod template of {}, or of the Deployment in its workloadRef",
    "Job": "whatever creates {}, for its next run",
    "Pod": "whatever creates {}",
    STATIC_POD: "its manifest on each node",
}


def place_of_values(subject: Subject) -> str | None:
    """The words that follow "Set them in". None where a patch of the workload lasts."""
    top, managers = subject.workload.top, _managers(subject)
    if operator := subject.operator or (top and managers.owner):
        return f"{operator}, from which its operator makes the pods"
    synced = f"the repository that {managers.syncer} syncs from" if managers.syncer else None
    if managers.helm_release is not None:
        release = f"the Helm release {managers.helm_release}" if managers.helm_release else "its Helm release"
        return f"the values of {release}" + (f", in {synced}" if synced else "")
    if managers.add_on:
        return "your provider's settings for the add-on"
    if subject.is_patchable:
        return synced
    place = _BY_KIND.get(subject.ref.kind, "the pod template of {}").format(subject.ref)
    return f"{place}, in {synced}" if synced else place


def _managers(subject: Subject) -> Managers:
    """A snapshot has neither CronJobs nor Rollouts, so only the marks that they hand down can tell of theirs."""
    if top := subject.workload.top:
        return top.managers
    of_pod = decode_managers({"labels": subject.newest.labels})
    below = subject.snapshot.controller_of(subject.newest)
    return below.managers if below and below.managers._replace(owner=None) != Managers() else of_pod
