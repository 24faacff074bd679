"""What has to be back after a reboot."""

import pytest

from plugins.module_utils._engine.maintenance.recovery import (
    count_members,
    missing_on_node,
    missing_replacements,
    observe,
    stopped,
)
from tests.builder import operated
from tests.unit.maintenance.test_gate import EACH, cluster
from tests.unit.planner_runs import snapshot_of


def missing(before, after, drained=None):
    """Each adds the pods to a cluster, as they were before the drain of a, after its reboot, and between the two."""
    first, last = snapshot_with(before), snapshot_with(after)
    second = snapshot_with(drained) if drained else first
    seen = observe(second, "a", None, None, stopped(second, count_members(first, "a", "a"), "a"))
    return [fault for find in (missing_on_node, missing_replacements) for fault in find(last, "a", seen, None)]


def snapshot_with(add):
    c = cluster()
    add(c)
    return snapshot_of(c)


@pytest.mark.parametrize(("on", "faults"), [("bc", ["has 2 available pods, and had 3"]), ("dbc", [])])
def test_an_operator_must_make_a_vanished_member_again(on, faults):
    found = missing(lambda c: operated(c, "kafka", "abc"), lambda c: operated(c, "kafka", on))
    assert found == [f"the Cluster default/kafka {fault}" for fault in faults]


@pytest.mark.parametrize("after", [lambda c: c.deployment("web", on={"b": 1}), lambda c: None])
def test_a_workload_that_was_scaled_down_or_deleted_is_not_waited_for(after):
    assert missing(lambda c: c.deployment("web", on=EACH), after) == []


def test_a_daemon_set_that_had_no_pod_on_the_node_is_not_waited_for():
    def pending(c):
        c.daemonset("agent", on={None: 1, "b": 1})

    assert missing(pending, pending) == []
    assert missing(lambda c: c.daemonset("agent", on=EACH), pending) != []


def test_an_operators_pod_that_the_drain_has_stopped_must_come_back():
    whole, short = (lambda c, on=on: operated(c, "kafka", on) for on in ("abc", "bc"))

    assert missing(whole, short, drained=short) == ["the Cluster default/kafka has 2 available pods, and had 3"]
    assert missing(whole, whole, drained=short) == []


def test_a_member_that_had_no_place_before_the_drain_is_not_waited_for():
    def web(**on):
        def add(c):
            for pod in c.deployment("web", on=on | {None: 4 - len(on)}).pods[len(on) :]:
                pod["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]

        return add

    before, drained = web(a=1, b=1, c=1), web(b=1, c=1)

    assert missing(before, before, drained) == []
    assert missing(before, drained, drained) == ["the Deployment default/web has 2 available pods, and had 3"]


def test_a_pod_that_has_moved_or_was_broken_is_not_waited_for():
    def web(unready=0, **on):
        return lambda c: c.deployment("web", on=on, unready=unready, replicas=2)

    assert missing(web(a=1, b=1), web(b=1), drained=web(b=1, c=1)) == []
    assert missing(web(unready=1, a=1, b=1), web(b=1), drained=web(b=1)) == []


def test_an_operators_agent_may_be_gone_but_one_that_is_there_must_work():
    def agent(on="a", **state):
        return lambda c: c.deployment("rook-ceph-crashcollector", on={on: 1}, **state)

    assert missing(agent(), agent(None)) == missing(agent(), lambda c: None) == []
    assert missing(agent(unready=1), agent(unready=1)) == []
    (fault,) = missing(agent(), agent(unready=1))
    assert fault.endswith("on a is not available again")
