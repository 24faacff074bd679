"""Which pods a drain waits for. A method that ends in ! has downtime."""

from tests.builder import operated
from tests.lab.operators import Runners
from tests.unit.methods.drains import blockers, cluster, drain, ways

ONCE = {"restartPolicy": "Never"}
SCRATCH = {"volumes": [{"name": "work", "emptyDir": {}}]}


def test_a_job_is_waited_for_after_the_other_pods_have_moved():
    c = cluster()
    c.job("report", on={"a": 2})
    c.deployment("web", on={"a": 1})
    assert ways(c) == [("web", "surge"), ("report", "finish"), ("report", "finish")]


def test_consent_for_one_workload_interrupts_no_other():
    c = cluster()
    c.job("report", on={"a": 1})
    c.job("build", on={"a": 1})
    assert ways(c, allow_downtime_for=["default/Job/report"]) == [("report", "evict!"), ("build", "finish")]


def test_a_job_without_a_retry_left_is_waited_for_even_with_consent():
    c = cluster()
    c.job("report", on={"a": 1}).owner["spec"]["backoffLimit"] = 0
    assert ways(c, allow_downtime=True) == [("report", "finish")]


def test_waiting_needs_neither_force_nor_consent_to_lose_scratch_data():
    c = cluster()
    c.pod("build", on="a", spec=ONCE | SCRATCH, annotations={"karpenter.sh/do-not-disrupt": "true"})
    assert ways(c, rules={}) == [("build", "finish")]
    c.pod("shell", on="a", spec=SCRATCH)
    assert blockers(c, rules={}) == ["no controller", "emptyDir"]


def test_a_runner_is_waited_for_and_its_listener_which_never_ends_is_not():
    Runners(c := cluster(), "a", listener="a")
    assert [method for _, method in ways(c)] == ["finish", "hand_over"]


def test_an_evicted_runner_is_not_expected_back():
    c = cluster()
    operated(c, "runner", "a", spec=ONCE)
    [move] = drain(c, allow_downtime=True).plan.moves
    assert (move.method.name, move.new, move.downtime) == ("evict", None, True)
