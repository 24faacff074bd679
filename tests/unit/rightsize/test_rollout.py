"""How long k8s_rightsize follows a rollout, and what it says when it cannot undo one."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.cluster.pod import ContainerStatus
from plugins.module_utils._engine.errors import ApiError, NoAnswerError
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.rightsize.outcome import WorkloadOutcome
from plugins.module_utils._engine.rightsize.record import PatchState, Record
from plugins.module_utils._engine.rightsize.rollout import Rollouts
from plugins.module_utils._engine.rightsize.target import decode_target
from plugins.module_utils._engine.rightsize.workloads import Workloads
from plugins.module_utils._engine.rules.health import Health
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


class FlaggingWorkload(StartingWorkload):
    """Its new pod is Ready for a few seconds."""

    def pods(self, target):
        return [replace(pod, ready=1 < self._clock.monotonic() - self._start < 5) for pod in self._pods], []


def test_a_harmless_early_restart_is_not_blamed_for_a_later_failure():
    c, clock = Cluster(), HurriedClock()
    c.node("a")
    target = decode_target("Deployment", c.deployment("web", on={"a": 1}).owner)
    status = ContainerStatus("app", "app", 1, None, None, None, "Error")
    workloads = FlaggingWorkload(target, target.placed_pods(snapshot_of(c)), clock, status)
    outcome = WorkloadOutcome(target.ref)

    Rollouts(workloads, clock, clock.sleep, lambda *said: None, Guards(ready_timeout=5)).follow_or_undo(
        target, Record(PatchState.rolling, target.values, target.values), outcome
    )

    assert "is not Ready any more. The old values are back" in outcome.reason


@pytest.mark.parametrize(
    "error", [ApiError("It would violate the budget.", 429), ApiError("Unauthorized", 401), NoAnswerError("No answer.")]
)
def test_broken_pods_that_stay_come_with_the_command_that_replaces_them(error):
    c = Cluster()
    c.node("a")
    db = c.statefulset("db", on={"a": 5})
    target, present = decode_target("StatefulSet", db.owner), {pod["metadata"]["name"]: pod for pod in db.pods[:4]}
    pods, outcome = target.placed_pods(snapshot_of(c)), WorkloadOutcome(target.ref)
    present["db-2"]["metadata"]["uid"] = "its successor"
    present["db-3"]["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"

    class Refusing:
        timeout = 30

        def request(self, *asked, **settings):
            raise error

        def get(self, resource, name, namespace):
            return present.get(name)

    outcome.conclude("failed", Workloads(Refusing()).evict(pods))

    assert outcome.reason.endswith("run: kubectl -n default delete pod db-0 db-1")
    assert Workloads(Refusing()).evict(pods[2:]) is None


@pytest.mark.parametrize(("unready_for", "failed"), [(None, False), (5, True)])
def test_after_a_kill_a_restart_counts_only_if_the_pod_has_been_ready(unready_for, failed):
    c = Cluster()
    c.node("a")
    (raw,) = c.deployment("web", on={"a": 1}, age=20, unready=1, unready_for=unready_for).pods
    raw["status"]["containerStatuses"][0]["restartCount"] = 1
    (pod,) = snapshot_of(c).pods.values()

    assert Health.taken_over(pod, c.now, 10).has_failed(pod, 0) == failed
