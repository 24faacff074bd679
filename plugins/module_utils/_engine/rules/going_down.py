"""Whether pods may go down with their nodes. All that stay there go at once, so their groups must spare them all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from ..cluster.pod import Pod
from ..cluster.snapshot import Snapshot
from ..wording import count, some
from .groups import STATIC_POD, Group, Groups
from .health import is_up
from .operators import answers_for, operators_budgets
from .reasons import Reason, Refusal

ALLOW = "allow_downtime or allow_downtime_for lets it go down"
UNFINISHED = "may be rebooting, as a pass has begun its tasks there. Resume that pass, or uncordon the node"


class GoingDown:
    """Judges from one snapshot. `min_ready` is the option min_ready_seconds, and `consent` allows a pod's downtime."""

    def __init__(self, snapshot: Snapshot, min_ready: float | None, consent: Callable[[Pod], bool]) -> None:
        self._snapshot, self._min_ready, self._consent = snapshot, min_ready, consent
        self.groups = Groups(snapshot)

    def groups_of(self, pods: Iterable[Pod]) -> list[Group]:
        """Those that could fail for lack of these pods."""
        return [group for group in self.groups.of(pod for pod in pods if not pod.spec.runs_once) if group.needs]

    def refusals(self, groups: Iterable[Group], going: list[Pod], nodes: Collection[str]) -> Iterator[Refusal]:
        """One for each group that cannot spare its members among `going`. It `passes` where waiting may help."""
        return filter(None, (self._cannot_spare(group, group.among(going), nodes) for group in groups))

    def is_up(self, pod: Pod) -> bool:
        return is_up(self._snapshot, pod, self._min_ready)

    def _cannot_spare(self, group: Group, lost: list[Pod], nodes: Collection[str]) -> Refusal | None:
        others = [pod for pod in group.members if pod not in lost and not pod.terminating]
        down = [pod for pod in others if not self.is_up(pod)]
        spare = f"{group} cannot spare {some(f'{pod.name} on {pod.node}' for pod in lost)}"
        if not group.could_spare(len(lost)) and (refusal := self._too_many(group, lost)):
            return refusal._replace(detail=spare + refusal.detail)
        if group.per_node:
            return self._cannot_spare_agents(group, spare, lost, others, down)
        # Such a node looks Ready, and its kubelet is alive, until the reboot that a killed pass has asked for.
        homes = (self._snapshot.nodes[pod.node] for pod in others if pod not in down)
        doubtful = [node.name for node in homes if node.in_maintenance and node.name not in nodes]
        missing = max(group.size - len(lost) - len(others), 0)
        if len(down) + missing + len(doubtful) > max(group.may_be_down - len(lost), 0):
            causes = [are_not_available([pod.name for pod in down])] if down else []
            causes += [f"it lacks {count(missing, 'pod')}"] if missing else []
            causes += [f"the node {doubtful[0]} {UNFINISHED}"] if doubtful else []
            return _not_now(f"{spare} while {' and '.join(causes)}")
        # Nothing says how many copies a static pod should have, so one that is gone shows only in what is left.
        if 0 < len(others) < group.needs and group.ref.kind == STATIC_POD and not all(map(self._consent, lost)):
            return _not_now(f"{spare}: its quorum needs {group.needs} of the {group.size} that exist; {ALLOW}")
        return None

    def _too_many(self, group: Group, lost: list[Pod]) -> Refusal | None:
        """For more members than even a healthy group could spare: the end of the refusal, unless they may go anyway."""
        on_several_nodes = len({pod.node for pod in lost}) > 1 and not group.per_node
        if group.is_budget and not (on_several_nodes and group.could_spare(1)):
            needs = f": it needs {group.needs} of its {count(group.size, 'pod')}"
            if group.ref.name in {budget.name for budget in operators_budgets(self._snapshot, lost[0])}:
                return Refusal(Reason.OPERATOR, f"{needs}, until its operator changes it", passes=True)
            return Refusal(Reason.BUDGET, f"{needs}. Add a replica, or change the budget")
        if on_several_nodes:
            return Refusal(Reason.SAME_BATCH, " at once. Take those nodes one after the other")
        if self._may_have_downtime(group, lost):
            return None
        rest = group.size - len(lost)
        left = f"only {rest} of its {group.size} pods would be left" if rest > 0 else "it has no other pod"
        return Refusal(Reason.GOES_DOWN, f": {left}; {ALLOW}")

    def _may_have_downtime(self, group: Group, lost: list[Pod]) -> bool:
        """A static pod has no other place. A team with a budget has said there how many pods it can spare."""
        snapshot = self._snapshot
        if group.size == 1 and not group.is_service and answers_for(snapshot, lost[0]):
            return True
        has_budget = all(snapshot.budgets_of(pod) and not operators_budgets(snapshot, pod) for pod in lost)
        return all(map(self._consent, lost)) or group.ref.kind == STATIC_POD or (len(lost) < group.size and has_budget)

    def _cannot_spare_agents(
        self, group: Group, spare: str, lost: list[Pod], others: list[Pod], down: list[Pod]
    ) -> Refusal | None:
        """Each serves its own node, so one that has long been broken holds up no other. A Service still needs one."""
        is_the_last = group.is_service and len(down) == len(others) and not all(map(self._consent, lost))
        starting = [pod for pod in down if not pod.is_broken(self._snapshot.now)]
        if not is_the_last and len(starting) <= group.size // 10:
            return None
        names = [pod.name for pod in (down if is_the_last else starting)]
        return _not_now(f"{spare} while {are_not_available(names) if names else 'it has no other pod'}")


def are_not_available(names: list[str]) -> str:
    return f"{some(names)} {'is' if len(names) == 1 else 'are'} not available"


def _not_now(detail: str) -> Refusal:
    return Refusal(Reason.REPLICAS_UNAVAILABLE, detail, passes=True)
