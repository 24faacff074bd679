"""A team's mark against disruption holds in a rebalancing, a drain and shrink alike."""

import pytest

from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import drained, kept, plan
from tests.unit.simulating import ask, needed, removable

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
KARPENTER = "karpenter.sh/do-not-disrupt"
TAINTS = policy(RemovePodsViolatingNodeTaints={})


@pytest.fixture
def c():
    """Every job wants the pods off a."""
    c = Cluster()
    c.node("a", taints=["retired:NoSchedule"])
    c.node("b", annotations={KARPENTER: "true"})
    return c


def ways(result):
    return [(move.method.name, move.downtime) for move in result.plan.moves]


@pytest.mark.parametrize("on", [{"a": 1}, {"a": 1, "b": 2}])
@pytest.mark.parametrize(
    ("mark", "words"),
    [
        ({SAFE: "false"}, f'{SAFE}: "false"'),
        ({KARPENTER: "true"}, f'{KARPENTER}: "true"'),
        ({KARPENTER: "true", SAFE: "true"}, f'{KARPENTER}: "true"'),
        ({KARPENTER: "1h30m30s"}, "holds for another 30m"),
        ({KARPENTER: "2d"}, "is no duration"),
    ],
)
def test_moving_a_marked_pod_is_downtime(c, on, mark, words):
    c.deployment("trainer", on=on, annotations=mark, age=3600)
    assert words in kept(plan(c, TAINTS, surge=True, allow_downtime=True))["marked to stay"]
    [(_, refusal)] = drained(c, "a", surge=True).blockers
    assert (refusal.reason.label, words in refusal.detail) == ("marked to stay", True)
    assert ways(drained(c, "a", surge=True, allow_downtime=True)) == [("evict", True)]
    assert words in needed(ask(c, shrink=True))["a"]
    assert removable(ask(c, shrink=True, allow_downtime=True)) == ["a"]


@pytest.mark.parametrize("mark", [{SAFE: "true"}, {KARPENTER: "false"}, {KARPENTER: "59m"}])
def test_a_mark_that_has_run_out_or_says_no_keeps_nothing(c, mark):
    c.deployment("trainer", on={"a": 1}, annotations=mark, age=3600)
    assert len(plan(c, TAINTS, surge=True).moves) == 1
    assert ways(drained(c, "a", surge=True)) == [("surge", False)]
    assert removable(ask(c, shrink=True)) == ["a"]


def test_force_does_not_lift_the_mark_of_a_bare_pod(c):
    c.pod("notebook", on="a", annotations={KARPENTER: "true"})
    assert [b.refusal.reason.label for b in drained(c, "a", rules={"force": True}).blockers] == ["marked to stay"]
    assert ways(drained(c, "a", rules={"force": True}, allow_downtime=True)) == [("evict", True)]


@pytest.mark.parametrize("phase", ["Pending", "Succeeded"])
def test_a_marked_pod_that_is_not_at_work_leaves_in_a_drain(c, phase):
    c.job("trainer", on={"a": 1}, annotations={KARPENTER: "true"}).pods[0]["status"] = {"phase": phase}
    result = drained(c, "a")
    assert (result.blockers, ways(result)) == ([], [("evict", False)])


def test_a_marked_daemon_lets_its_node_be_drained_but_not_removed(c):
    c.daemonset("recorder", on={"a": 1}, annotations={KARPENTER: "true"})
    assert not drained(c, "a", rules={"ignore_daemonsets": True}).blockers
    assert "default/recorder-00000 would end with the node" in needed(ask(c, shrink=True))["a"]
    assert removable(ask(c, shrink=True, allow_downtime=True)) == ["a"]
