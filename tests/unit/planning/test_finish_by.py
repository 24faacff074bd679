"""A run has ended by the end of its maintenance window."""

import time

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.planning.guards import Guards
from plugins.module_utils._engine.planning.look_ahead import simulate
from plugins.module_utils._engine.rebalance.command import deschedule
from tests.builder import Cluster, timestamp
from tests.policies import TAINTS, koordinator, options
from tests.unit.planner_runs import measured, names, planner_for
from tests.unit.planning.test_chains import fragmented


@pytest.fixture
def check(tmp_path):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("web", on={"old": 3}, min_ready_seconds=600)
    c.pod("newest", on="new", age=0)  # a file is as old as its latest timestamp
    dump = str(c.dump(tmp_path / "dump.json"))
    return lambda **given: deschedule(options(snapshot=dump, policy=TAINTS, **given), check_mode=True)


@pytest.mark.parametrize(("left", "moves"), [(920, 0), (1000, 1), (1600, 2), (2200, 3)])
def test_a_move_starts_only_if_it_ends_in_time_even_at_its_slowest(check, left, moves):
    result = check(finish_by=timestamp(time.time() + left))
    assert (result["summary"]["moves"], result["failed"]) == (moves, False)
    assert ("may take 930s" in result["msg"] and "past finish_by" in result["msg"]) == (moves < 3)


@pytest.mark.parametrize(
    ("top", "moved"),
    [({}, ["quick", "quick"]), ({"gracePeriodSeconds": 5}, ["database", "database", "quick", "quick"])],
)
def test_a_pod_that_is_too_slow_for_the_window_holds_up_no_other(top, moved):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("database", on={"old": 2}, priority=-1, spec={"terminationGracePeriodSeconds": 3600})
    c.deployment("quick", on={"old": 2})
    planner = planner_for(c, TAINTS | top)
    planner.ledger.closes_at = 1000

    result = simulate(planner)

    assert (sorted(names(result)), result.stopped) == (moved, None if top else "timeout")
    assert ("its move may take 3900s" in result.why_stopped) == (not top)


def test_no_pod_makes_way_for_one_that_is_too_slow_for_the_window():
    c = fragmented()
    for raw in c.objects:
        if raw["kind"] == "Pod" and raw["metadata"]["name"].startswith("big"):
            raw["spec"]["terminationGracePeriodSeconds"] = 3600
    planner = planner_for(c, TAINTS, make_room=True)
    planner.ledger.closes_at = 1000

    result = simulate(planner)

    assert (result.moves, result.stopped) == ([], "timeout")


def test_the_run_stops_at_once_where_no_move_could_end_in_time(check):
    assert "Stopped (timeout): the next move may take 930s" in check(finish_by=timestamp(time.time() + 200))["msg"]


@pytest.mark.parametrize(("window", "moves"), [(500, 1), (1000, 2)])
def test_a_run_does_not_sit_out_a_rate_limit_beyond_the_window(window, moves):
    c = Cluster()
    c.node("hot")
    c.node("idle", cpu="64")
    c.deployment("web", on={"hot": 4})
    slowly = koordinator(
        {"objectLimiters": {"workload": {"duration": "10m", "maxMigrating": 1}}},
        lowThresholds={"cpu": 20},
        highThresholds={"cpu": 30},
        anomalyCondition={"consecutiveAbnormalities": 1},
    )
    planner = planner_for(measured(c, {"web": {"cpu": "900m"}}), slowly)
    planner.ledger.closes_at = window

    result = simulate(planner)

    assert (len(result.moves), result.why_stopped) == (moves, "a rate limit holds the next move beyond finish_by")
    assert planner.ledger.now <= window


@pytest.mark.parametrize(
    "text", ["2030-01-31T04:00:00Z", "2030-01-31T05:00+01:00", "2030-01-31 04:00:00+00:00", " 2030-01-31t04:00z\n"]
)
def test_the_usual_spellings_of_a_time_are_read(text):
    assert Guards.from_options(options(finish_by=text)).finish_by == 1_896_062_400


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2020-01-31T04:00:00Z", "finish_by is in the past"),
        ("2090-01-31T04:00", "finish_by is ambiguous"),
        ("2090-01-31", "finish_by is ambiguous"),
        ("04:00", "finish_by must be an ISO 8601 time"),
        ("tomorrow", "finish_by must be an ISO 8601 time"),
    ],
)
def test_a_time_that_is_past_or_unclear_is_refused(check, text, message):
    with pytest.raises(InputError, match=message):
        check(finish_by=text)
