"""The sliding window, with an executor in which some pods are slow to start."""

from dataclasses import replace

import pytest

from plugins.module_utils._engine.live.tracker import Scene
from plugins.module_utils._engine.methods.evict import EvictionTracker
from plugins.module_utils._engine.planning.look_ahead import look_ahead, simulate
from plugins.module_utils._engine.planning.loop import Loop
from plugins.module_utils._engine.planning.moves import Happened
from plugins.module_utils._engine.planning.plan import Halt
from plugins.module_utils._engine.planning.simulated import SimulatedExecutor
from tests.builder import Cluster, node_affinity
from tests.policies import TAINTS, koordinator, policy, targets
from tests.unit.planner_runs import kept, measured, plan, planner_for, snapshot_of


def retiring(workloads):
    c = Cluster()
    c.node("old", cpu="64", taints=["retired:NoSchedule"])
    c.node("new", cpu="64", pods=200)
    for number in range(workloads):
        c.deployment(f"app-{number:02d}", on={"old": 1, "new": 1})
    return c


def timeline(planner, start_up):
    """Runs with `start_up(move)` seconds for each move. Returns each event with its time and the tainted nodes."""
    executor, heard = SimulatedExecutor(planner.snapshot, planner.scheduler, duration=start_up), []

    def hear(event):
        tainted = {node.name for node in planner.snapshot.nodes.among(planner.ledger.steered)}
        heard.append((event.what, event.move.workload.name, executor.elapsed(), tainted))

    Loop(planner, executor, [hear]).run()
    return heard


def test_a_move_starts_as_soon_as_a_slot_is_free_so_slow_pods_overlap():
    planner = planner_for(retiring(60), TAINTS)

    heard = timeline(planner, lambda move: 20 if move.workload.name.endswith("9") else 1)

    in_flight = [sum({Happened.STARTED: 1, Happened.AVAILABLE: -1}.get(e[0], 0) for e in heard[:n]) for n in range(240)]
    assert (len(planner.plan.moves), max(in_flight)) == (60, 10)
    assert heard[-1][2] < 30


def test_the_end_of_one_move_does_not_unsteer_another():
    c = Cluster()
    c.node("hot", labels={"favourite": "yes"})
    c.node("idle", cpu="64")
    c.deployment("first", on={"hot": 1, "idle": 1}, cpu="900m", priority=-1)
    for name in ("quick", "slow"):
        c.statefulset(name, on={"hot": 1, "idle": 1}, cpu="900m", spec=node_affinity("favourite", "yes", weight=100))

    heard = timeline(
        planner_for(c, policy(LowNodeUtilization=targets(15, 20))), lambda move: 9 if "slow" in move.pod.name else 1
    )

    assert [e[1:] for e in heard if e[0] is Happened.AVAILABLE][1:] == [("quick", 2, {"hot"}), ("slow", 10, set())]


@pytest.mark.parametrize(("timeout", "moves", "stopped"), [(30, 1, "timeout"), (301, 2, "timeout"), (1800, 3, None)])
def test_check_mode_spends_the_waits_of_a_rate_limit(timeout, moves, stopped):
    c = Cluster()
    c.nodes("hot", "idle")
    c.node("spare", cpu="64")
    c.deployment("web", on={"hot": 4}, cpu="100m")
    slowly = koordinator(
        {"objectLimiters": {"workload": {"duration": "5m", "maxMigrating": 1}}},
        lowThresholds={"cpu": 20},
        highThresholds={"cpu": 30},
        anomalyCondition={"consecutiveAbnormalities": 1},
    )

    result = plan(measured(c, {"web": {"cpu": "900m"}}), slowly, timeout=timeout)

    assert (len(result.moves), result.stopped) == (moves, stopped)


def test_a_move_that_outlasts_all_estimates_does_not_keep_the_run_beyond_finish_by():
    planner = planner_for(retiring(2), TAINTS)
    planner.ledger.closes_at = 400

    timeline(planner, lambda move: 600)

    assert (planner.ledger.now, planner.plan.why_stopped) == (400, "the run has reached finish_by")


@pytest.mark.parametrize(("ends_after", "patience"), [(0, 300), (400, 1100), (1500, 2800)])
def test_under_a_full_quota_the_owners_back_off_is_waited_for(ends_after, patience):
    """An owner that has been refused for 400 s may not try again for as long, but never pauses for over 1000 s."""
    c = retiring(0)
    c.deployment("web", on={"old": 1, "new": 1}, spec={"terminationGracePeriodSeconds": 3600})
    c.quota({"pods": 2})
    (move,), planner = plan(c, TAINTS).moves, planner_for(c, TAINTS)
    tracker = EvictionTracker(move, Scene(planner.snapshot, planner.scheduler, ready_timeout=300, preempted={}), None)
    evicted_at = 10

    list(tracker.observe(evicted_at))
    planner.snapshot.drop(move.pod)
    list(tracker.observe(evicted_at + ends_after))

    assert [tracker.is_overdue(evicted_at + patience + more) for more in (0, 1)] == [False, True]


def test_the_look_ahead_ends_at_once_when_the_job_is_cancelled_and_leaves_the_snapshot_as_it_was():
    planner, calls = planner_for(retiring(30), TAINTS), []
    before = dict(planner.snapshot.pods)

    def interrupt():
        calls.append(len(planner.snapshot.pods))
        if len(calls) > 3:
            raise Halt("error", "the run was cancelled")

    with pytest.raises(Halt, match="cancelled"):
        look_ahead(planner, interrupt)

    assert (len(calls), calls[-1]) == (5, 60)
    assert planner.snapshot.pods == before


def test_a_dry_run_that_needs_no_hints_plans_each_move_once():
    planner, calls = planner_for(retiring(3), TAINTS), []

    result = simulate(planner, lambda: calls.append(None))

    assert result is planner.plan
    assert (len(result.moves), len(calls)) == (3, 3)
    assert not planner.snapshot.nodes["old"].pods


def test_what_a_transaction_keeps_is_still_taken_back_by_the_one_around_it():
    snapshot = snapshot_of(retiring(1))
    before = dict(snapshot.pods)
    first, second = before.values()

    with snapshot.transaction():
        with snapshot.transaction() as keep:
            snapshot.drop(first)
            keep()
            snapshot.drop(second)
        assert list(snapshot.pods.values()) == [second]

    assert snapshot.pods == before


def test_a_transaction_takes_back_changes_to_nodes_and_real_use():
    snapshot = measured(retiring(1), {"app-00": {"cpu": "2"}})
    (pod,), (usage,) = snapshot.nodes["old"].pods.values(), snapshot.usage.values()
    other = Cluster()
    other.nodes("new", "third", cordoned=True)

    with snapshot.transaction():
        snapshot.shift_use(pod, "old", -1)
        snapshot.drop(snapshot.nodes["old"])
        for node in snapshot_of(other).nodes:
            snapshot.put(node)
        assert {node.name: node.cordoned for node in snapshot.nodes} == {"new": True, "third": True}

    assert {node.name: (node.ready, node.cordoned) for node in snapshot.nodes} == dict.fromkeys(
        ("old", "new"), (True, False)
    )
    assert (usage.nodes["old"].use["cpu"], usage.departed) == (2000, set())


class Churning(SimulatedExecutor):
    """The cluster changes each time that a move is prepared."""

    def __init__(self, planner, change):
        super().__init__(planner.snapshot, planner.scheduler)
        self.change = change

    def prepare(self, move):
        super().prepare(move)
        self.change()
        return True


@pytest.mark.parametrize("kind", ["deployment", "statefulset"])
@pytest.mark.parametrize(("gone", "moves"), [(False, 1), (True, 0)])
def test_pods_that_keep_terminating_put_a_move_off_only_if_they_leave_room_that_is_not_steered(kind, gone, moves):
    c = Cluster()
    c.node("old", cpu="2")
    c.node("large", cpu="64")
    full = [f"full-{number}" for number in range(30)]
    for name in full:
        c.node(name, cpu="2", labels={"liked": "yes"})
        c.pod(f"other-on-{name}", on=name, cpu="1")
    liking = node_affinity("liked", "yes", weight=100)
    getattr(c, kind)("web", on={"old": 2} | dict.fromkeys(full, 1), cpu="1", spec=liking)
    planner = planner_for(c, policy(RemoveDuplicates={}))
    snapshot = planner.snapshot
    others = iter([pod for pod in snapshot.pods.values() if pod.name.startswith("other")])

    def change():
        pod = next(others)
        snapshot.drop(pod)
        if not gone:
            snapshot.put(replace(pod, terminating=True))

    made = Loop(planner, Churning(planner, change)).run()

    assert [move.placement.node for move in made.moves] == ["large"] * moves
    assert ("cluster changed" in kept(made)) == gone


@pytest.mark.parametrize(("taints", "moves"), [([], 1), (["spot:PreferNoSchedule"], 0)])
def test_a_taint_that_is_no_longer_needed_puts_a_move_off_only_if_it_weakens_the_steering(taints, moves):
    c = Cluster()
    c.node("old", cpu="2")
    c.node("large", cpu="64")
    for number in range(30):
        c.node(f"full-{number}", cpu="2", taints=taints)
        c.pod(f"other-{number}", on=f"full-{number}", cpu="2")
    c.deployment("web", on={"old": 2}, cpu="1")
    planner = planner_for(c, policy(RemoveDuplicates={}))
    snapshot = planner.snapshot
    others = [pod for pod in snapshot.pods.values() if pod.name.startswith("other")]

    def change():
        snapshot.drop(others.pop(0))
        snapshot.drop(others[0])
        others[0] = replace(others[0], terminating=True)
        snapshot.put(others[0])

    made = Loop(planner, Churning(planner, change)).run()

    assert [move.placement.node for move in made.moves] == ["large"] * moves
