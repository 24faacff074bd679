"""How long k8s_rightsize follows a rollout, and what it says when it cannot undo one."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.pod import ContainerStatus
from plugins.module_utils._engine.errors import ApiError
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.rightsize.outcome import WorkloadOutcome
from plugins.module_utils._engine.rightsize.record import PatchState, Record
from plugins.module_utils._engine.rightsize.rollout import Rollouts
from plugins.module_utils._engine.rightsize.target import decode_target
from plugins.module_utils._engine.rightsize.workloads import Workloads
from tests.builder import Cluster
from tests.clock import HurriedClock
from tests.unit.planner_runs import snapshot_of


class SlowWorkload:
    """Its new pod is Ready at once, and available after ten minutes."""

    def __init__(self, target, pods, clock):
        self._target, self._pods, self._clock, self._start = target, pods, clock, clock.monotonic()

    def refresh(self, target, *written):
        return replace(self._target, available=int(self._clock.monotonic() - self._start >= 600))

    write = refresh

    def pods(self, target):
        return self._pods, []

    def evict(self, pods):
        return None


@pytest.mark.parametrize(("min_ready_seconds", "kind"), [(600, "patched"), (0, "restored")])
def test_a_workloads_own_min_ready_seconds_is_not_counted_against_it(min_ready_seconds, kind):
    c, clock = Cluster(), HurriedClock()
    c.node("a")
    target = decode_target("Deployment", c.deployment("web", on={"a": 1}, min_ready_seconds=min_ready_seconds).owner)
    workloads = SlowWorkload(target, target.placed_pods(snapshot_of(c)), clock)
    rollouts = Rollouts(
        workloads, clock, clock.sleep, lambda *said: None, Guards(ready_timeout=400, min_ready_seconds=0)
    )
    outcome = WorkloadOutcome(target.ref)

    rollouts.follow_or_undo(target, Record(PatchState.rolling, target.values, target.values), outcome)

    assert outcome.kind == kind


class StartingWorkload(SlowWorkload):
    """Its new pod is first seen unready with this status, and is Ready from a second later."""

    def __init__(self, target, pods, clock, status):
        super().__init__(target, [replace(pod, statuses=(status,)) for pod in pods], clock)

    def refresh(self, target, *written):
        return self._target

    write = refresh

    def pods(self, target):
        return [replace(pod, ready=self._clock.monotonic() - self._start > 1) for pod in self._pods], []


@pytest.mark.parametrize(
    ("waiting", "ended", "kind", "reason"),
    [
        (None, "Error", "patched", ""),
        ("CrashLoopBackOff", "Error", "restored", "The container app crashed"),
        (None, "OOMKilled", "restored", "The container app was OOM-killed"),
    ],
)
def test_one_restart_before_the_first_ready_is_no_failure_as_in_a_move(waiting, ended, kind, reason):
    c, clock = Cluster(), HurriedClock()
    c.node("a")
    target = decode_target("Deployment", c.deployment("web", on={"a": 1}).owner)
    status = ContainerStatus("app", "app", 1, waiting, None, None, ended)
    workloads = StartingWorkload(target, target.placed_pods(snapshot_of(c)), clock, status)
    rollouts = Rollouts(workloads, clock, clock.sleep, lambda *said: None, Guards())
    outcome = WorkloadOutcome(target.ref)

    rollouts.follow_or_undo(target, Record(PatchState.rolling, target.values, target.values), outcome)

    assert (outcome.kind, (outcome.reason or "").partition(" in the new pod")[0]) == (kind, reason)


def test_broken_pods_that_a_budget_keeps_come_with_the_command_that_replaces_them():
    class Refusing:
        timeout = 30

        def request(self, *asked, **settings):
            raise ApiError("It would violate the budget.", 429)

    c = Cluster()
    c.node("a")
    target = decode_target("StatefulSet", c.statefulset("db", on={"a": 2}).owner)
    outcome = WorkloadOutcome(target.ref)

    outcome.conclude("failed", Workloads(Refusing()).evict(target.placed_pods(snapshot_of(c))))

    assert outcome.reason.endswith("run: kubectl -n default delete pod db-0 db-1")
