"""What has to be back after a reboot."""

import pytest

from plugins.module_utils._engine.maintenance.recovery import missing_on_node, missing_replacements, observe
from tests.builder import operated
from tests.unit.maintenance.test_gate import EACH, cluster
from tests.unit.planner_runs import snapshot_of


def missing(before, after):
    """Each adds the pods to a cluster, as they were before the reboot of a and as they are after it."""
    snapshots = []
    for add in (before, after):
        c = cluster()
        add(c)
        snapshots.append(snapshot_of(c))
    seen = observe(snapshots[0], "a", None, None)
    return [fault for find in (missing_on_node, missing_replacements) for fault in find(snapshots[1], "a", seen, None)]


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
