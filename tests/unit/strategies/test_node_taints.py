import pytest

from tests.builder import Cluster
from tests.policies import policy
from tests.unit.planner_runs import plan


def moves(taint, given):
    c = Cluster()
    c.node("a", taints=[taint])
    c.node("b")
    c.deployment("web", on={"a": 1, "b": 1})
    return len(plan(c, given).moves)


@pytest.mark.parametrize(
    ("taint", "arguments", "expected"),
    [
        ("k=v:NoSchedule", {}, 1),
        ("k=v:NoExecute", {}, 0),
        ("k=v:PreferNoSchedule", {}, 0),
        ("k=v:PreferNoSchedule", {"includePreferNoSchedule": True}, 1),
        ("evenkeel/steer:PreferNoSchedule", {"includePreferNoSchedule": True}, 0),
        ("k=v:NoSchedule", {"excludedTaints": ["k"]}, 0),
        ("k=v:NoSchedule", {"excludedTaints": ["k=w"]}, 1),
        ("k=v:NoSchedule", {"includedTaints": ["k=v"]}, 1),
        ("k=v:NoSchedule", {"includedTaints": []}, 0),
        ("k=v:NoSchedule", {"labelSelector": {"matchLabels": {"app": "api"}}}, 0),
        ("node.kubernetes.io/unschedulable:NoSchedule", {}, 1),
    ],
)
def test_which_taints_count(taint, arguments, expected):
    assert moves(taint, policy(RemovePodsViolatingNodeTaints=arguments)) == expected


@pytest.mark.parametrize(
    "key", ["node.kubernetes.io/memory-pressure", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"]
)
def test_the_default_policy_ignores_conditions_and_autoscalers(key):
    assert moves(f"{key}:NoSchedule", None) == 0
