import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.policy.upstream import to_upstream
from tests.builder import ZONE, Cluster, anti_affinity
from tests.policies import PREFERRED, policy, targets
from tests.unit.planner_runs import moved, names, plan, snapshot_of, why_not

APART = policy(RemovePodsViolatingInterPodAntiAffinity={})


def test_of_two_pods_that_clash_the_less_important_goes():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.deployment("important", on={"a": 1, "b": 1}, priority=10, spec=anti_affinity("humble"))
    c.deployment("humble", on={"a": 1, "c": 1}, spec=anti_affinity("important"))
    assert moved(plan(c, APART)) == {("humble", "a", "c"): 1}


def test_one_pod_that_clashes_with_many_goes_in_their_place():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("many", on={"a": 3}, spec=anti_affinity("one"))
    c.deployment("one", on={"a": 1, "b": 1}, spec=anti_affinity("many"))
    assert names(plan(c, APART)) == ["one"]


def test_a_term_reaches_across_the_zone_and_into_the_namespaces_that_it_selects():
    c = Cluster()
    c.nodes("a1", "a2", zone="a")
    c.node("b1", zone="b")
    c.namespace("noisy", labels={"loud": "yes"})
    spec = anti_affinity("batch", ZONE)
    (term,) = spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    term["namespaceSelector"] = {"matchLabels": {"loud": "yes"}}
    c.deployment("web", on={"a1": 1, "b1": 1}, spec=spec)
    c.pod("batch", on="a2", namespace="noisy")
    assert moved(plan(c, APART)) == {("web", "a1", "b1"): 1}


def test_nodes_without_the_topology_label_have_no_clash():
    c = Cluster()
    c.nodes("a", "b")
    c.deployment("web", on={"a": 2}, spec=anti_affinity("web", ZONE))
    assert "no pod breaks its anti-affinity" in why_not(plan(c, APART))


RATHER_APART = policy(RemovePodsViolatingInterPodAntiAffinity={"podAntiAffinityType": [PREFERRED]})


def preferring_other_zones(**on):
    c = Cluster()
    c.nodes("a1", "a2", zone="a")
    c.node("b1", zone="b")
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": ZONE}
    wish = {"podAntiAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}}
    c.deployment("web", on=on, cpu="1", spec={"affinity": wish})
    return c


@pytest.mark.parametrize(("on", "moves"), [({"a1": 1, "a2": 1}, 1), ({"a1": 2, "a2": 2}, 2), ({"a1": 3, "b1": 1}, 1)])
def test_a_preferred_anti_affinity_is_mended_only_if_the_policy_asks(on, moves):
    snapshot = snapshot_of(preferring_other_zones(**on))
    assert why_not(plan(snapshot, APART)) == "no pod breaks its anti-affinity"
    assert [move.placement.node for move in plan(snapshot, RATHER_APART).moves] == ["b1"] * moves
    assert why_not(plan(snapshot, RATHER_APART)) == "no pod breaks its anti-affinity"


def test_balancing_does_not_bring_pods_together_that_would_rather_be_apart():
    c = preferring_other_zones(a1=1, b1=1)
    c.pod("hog", on="b1", cpu="2")
    both = policy(
        RemovePodsViolatingInterPodAntiAffinity={"podAntiAffinityType": [PREFERRED]}, LowNodeUtilization=targets(20, 50)
    )
    assert "on a2 it would go against a preferred anti-affinity" in why_not(plan(c, both))


def test_the_upstream_descheduler_is_not_given_an_argument_that_it_lacks():
    with pytest.raises(InputError, match="does not have the argument podAntiAffinityType"):
        to_upstream(RATHER_APART, None)
