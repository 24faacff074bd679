"""When a replacement that we watch is available, and when it has failed."""

import pytest

from plugins.module_utils._engine.rules.health import Health
from tests.builder import Cluster
from tests.unit.planner_runs import snapshot_of


def pod(ready, restarts=0, phase="Running"):
    c = Cluster()
    c.node("a")
    status = c.pod("web", on="a", unready=not ready)["status"]
    status["phase"], status["containerStatuses"][0]["restartCount"] = phase, restarts
    return next(iter(snapshot_of(c).pods.values()))


def verdicts(*sightings):
    """For each second at which the pod is seen, with `minReadySeconds: 30`."""
    health = Health(30)
    return [
        "failed" if health.has_failed(seen, now) else "available" if health.is_available(seen, now) else "wait"
        for now, seen in sightings
    ]


def test_a_pod_is_available_once_it_has_been_ready_without_a_break():
    assert verdicts((5, pod(True)), (34, pod(True)), (35, pod(True))) == ["wait", "wait", "available"]
    assert verdicts((5, pod(True)), (20, pod(False)), (25, pod(True)), (54, pod(True)), (55, pod(True)))[-2:] == [
        "wait",
        "available",
    ]


def test_a_restart_is_a_failure_only_after_the_pod_was_first_ready():
    assert verdicts((0, pod(False, 2)), (5, pod(True, 3)), (35, pod(True, 3)), (99, pod(True, 4))) == [
        "wait",
        "wait",
        "available",
        "failed",
    ]


def test_a_pod_may_flicker_for_ten_seconds():
    assert verdicts((0, pod(True)), (40, pod(False)), (50, pod(False)), (51, pod(False)))[-2:] == ["wait", "failed"]


@pytest.mark.parametrize(("phase", "verdict"), [("Succeeded", "available"), ("Failed", "failed")])
def test_a_pod_that_ends_is_judged_by_how(phase, verdict):
    assert verdicts((0, pod(True)), (1, pod(False, phase=phase)))[-1] == verdict


@pytest.mark.parametrize(("restarts", "failed"), [(0, False), (1, False), (9, True)])
def test_a_pod_that_nobody_watched_answers_for_its_restarts_only_while_it_flaps(restarts, failed):
    ready = pod(True, restarts)
    health = Health.taken_over(ready, ready.ready_changed + 20, 30)

    assert health.has_failed(ready, 0) == failed
    assert health.has_failed(pod(True, restarts + 1), 1)
