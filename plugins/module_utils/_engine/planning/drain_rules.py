"""What takes the place of the protections on a drained node: the refusals of kubectl drain, and ours for data."""

from __future__ import annotations

from collections.abc import Iterator

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..rules.data import empty_dir_losses, host_path_losses
from ..rules.reasons import Reason, Refusal
from ..strategies.drain import DrainRules


def broken_rules(snapshot: Snapshot, rules: DrainRules, pod: Pod) -> Iterator[Refusal]:
    """For a pod that has to leave. Each has an option that lifts it."""
    if pod.finished:
        return
    if not snapshot.is_orphan(pod):
        if pod.owner and pod.is_daemon:
            yield Refusal(Reason.DAEMONSET, f"it belongs to {pod.owner.ref}, which would put it back")
            return
    elif not rules.force:
        yield Refusal(Reason.NO_CONTROLLER, "nothing would create it again")
    # kubectl asks for the option whatever the medium, and playbooks that come from it rely on that.
    if not rules.delete_emptydir_data and (loss := next(empty_dir_losses(pod, in_memory=True), None)):
        yield loss


def data_left_behind(snapshot: Snapshot, pod: Pod) -> Refusal | None:
    """No option lifts this. A pod that has no replacement has none that could start without the data."""
    if pod.finished or not (losses := host_path_losses(snapshot, pod)) or snapshot.is_orphan(pod):
        return None
    return losses[0]
