from tests.builder import HOSTNAME, Cluster, pod_affinity
from tests.policies import PREFERRED, policy, targets
from tests.unit.planner_runs import kept, moved, names, plan, why_not

TOGETHER = policy(RemovePodsViolatingPodAffinity={})


def test_a_pod_follows_the_one_that_it_needs_and_stays_if_that_is_nowhere():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("web", on={"a": 1, "b": 1}, spec=pod_affinity("cache"))
    assert "no node meets its pod affinity" in why_not(plan(c, TOGETHER))
    c.pod("cache", on="b")
    assert moved(plan(c, TOGETHER)) == {("web", "a", "b"): 1}


def test_a_group_that_keeps_together_is_reunited_by_one_move():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("ring", on={"a": 1, "b": 2}, spec=pod_affinity("ring"))
    assert moved(plan(c, TOGETHER)) == {("ring", "a", "b"): 1}


def test_a_preference_counts_only_if_asked_for():
    c = Cluster()
    c.nodes("a", "b")
    term = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": HOSTNAME}
    c.deployment(
        "web", on={"a": 2}, spec={"affinity": {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}}}
    )
    c.pod("cache", on="b")
    assert "every pod is near the pods that it needs" in why_not(plan(c, TOGETHER))
    assert moved(plan(c, policy(RemovePodsViolatingPodAffinity={"podAffinityType": [PREFERRED]}))) == {
        ("web", "a", "b"): 2
    }


def anchored(**node):
    c = Cluster()
    c.node("a", **node)
    c.nodes("b", "c")
    c.deployment("cache", on={"a": 1, "c": 1}, cpu="2")
    c.deployment(
        "web",
        on={"a": 1, "c": 1},
        spec=pod_affinity("cache") | {"tolerations": [{"key": "retired", "operator": "Exists"}]},
    )
    return c


def test_balancing_does_not_take_away_a_pod_that_another_needs():
    result = plan(anchored(), policy(RemovePodsViolatingPodAffinity={}, LowNodeUtilization=targets(20, 50)))
    assert not result.moves
    assert any("without the pod that it needs" in item.refusal.detail for item in result.kept.values()), kept(result)


def test_when_that_pod_has_to_go_the_other_follows_in_the_same_run():
    both = policy(RemovePodsViolatingPodAffinity={}, RemovePodsViolatingNodeTaints={})
    assert names(plan(anchored(taints=["retired:NoSchedule"]), both)) == ["cache", "web"]
