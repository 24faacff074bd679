from tests.builder import ZONE, Cluster, anti_affinity
from tests.policies import policy
from tests.unit.planning import moved, names, plan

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
    assert plan(c, APART).moves == []
