"""What a drain waits for and what it refuses at a team's word, and the pod in which a run takes place."""

import time
from datetime import UTC, datetime

from tests.builder import Cluster
from tests.clock import HurriedClock
from tests.integration.draining import cordoned, run_drain
from tests.integration.rebalancing import reasons, run
from tests.policies import TAINTS


def cluster():
    c = Cluster()
    c.node("a", taints=["retired:NoSchedule"])
    c.node("b")
    return c


def test_a_drain_moves_what_it_can_and_then_waits_for_a_window(lab):
    c, clock, lines = cluster(), HurriedClock(), []
    opens = (time.time() // 60 + 5) * 60
    start, end = (f"{datetime.fromtimestamp(moment, UTC):%H:%M}" for moment in (opens, opens + 3600))
    c.deployment("web", on={"a": 1})
    c.deployment("bank", on={"a": 1}, annotations={"evenkeel/window": f"{start}-{end} UTC"})
    lab.load(c)

    def progress(line):
        lines.append((line, time.time() - time.monotonic() + clock.monotonic()))
        if "ended: Deployment/web" in line or "started: Deployment/bank" in line:
            clock.hurry(30 if "web" in line else 1)

    blocked = run_drain(lab, "a", timeout=60)
    assert ([row["reason"] for row in blocked["blockers"]], cordoned(lab)) == (["outside its window"], set())
    result = run_drain(lab, "a", clock=clock, progress=progress)

    assert not result["failed"], result["msg"]
    assert lab.placement() == {"a": {}, "b": {"web": 1, "bank": 1}}
    started = {line.split()[3]: when for line, when in lines if " started: " in line}
    assert started["Deployment/web"] < opens <= started["Deployment/bank"]
    assert any(line.startswith("Waiting for default/bank") and "opens next" in line for line, _ in lines)


def test_a_run_never_moves_its_own_pod(lab, monkeypatch):
    c = cluster()
    c.deployment("runner", on={"a": 2})
    lab.load(c)
    own, _ = lab.list("/api/v1/pods")
    monkeypatch.setenv("EVENKEEL_POD_UID", own["metadata"]["uid"])

    blocked = run_drain(lab, "a", allow_downtime=True)
    assert [(row["pod"], row["reason"]) for row in blocked["blockers"]] == [(own["metadata"]["name"], "runs this job")]
    assert (cordoned(lab), lab.placement()["a"]) == (set(), {"runner": 2})

    assert "runs this job" in reasons(run(lab, TAINTS))
    assert lab.placement() == {"a": {"runner": 1}, "b": {"runner": 1}}
    assert own["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in lab.list("/api/v1/pods")]
