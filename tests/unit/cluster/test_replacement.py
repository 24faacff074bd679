"""We predict for the pod that the owner would create, which may differ from the one that runs."""

import pytest

from plugins.module_utils._engine.scheduler.model import Scheduler
from tests.builder import HOSTNAME, ZONE, Cluster, anti_affinity, node_affinity, spread, tolerate
from tests.unit.planner_runs import snapshot_of

GPU = "example.test/gpu"


@pytest.fixture
def c():
    cluster = Cluster()
    cluster.node("a", zone="a", labels={"disk": "ssd"}, resources={GPU: 2})
    cluster.node("b", zone="b")
    cluster.node("tainted", zone="b", taints=[GPU], resources={GPU: 2})
    return cluster


def replacement(cluster, raw):
    snapshot = snapshot_of(cluster)
    return snapshot.replacement(snapshot.pods[raw["metadata"]["uid"]])


def destinations(cluster, raw):
    snapshot = snapshot_of(cluster)
    return {node.name for node in snapshot.nodes.among(Scheduler(snapshot).feasible(replacement(cluster, raw)))}


def requests(holder):
    return holder["spec"]["containers"][0]["resources"]["requests"]


def test_a_larger_request_in_the_template_counts(c):
    web = c.replicaset("web", on={"a": 1}, cpu="100m")
    requests(web.template)["cpu"] = "4"

    assert destinations(c, web.pods[0]) == {"b"}


@pytest.mark.parametrize("generation", [1, 2])
def test_a_surplus_on_the_pod_may_come_again_even_after_a_resize(c, generation):
    (pod,) = c.deployment("web", on={"a": 1}, cpu="100m").pods
    requests(pod)["cpu"] = "700m"
    pod["metadata"]["generation"] = generation

    assert replacement(c, pod).spec.requests["cpu"] == 700


def test_what_the_kubelet_still_holds_ends_with_the_pod(c):
    (pod,) = c.deployment("web", on={"a": 1}, cpu="100m").pods
    pod["status"]["containerStatuses"][0]["resources"] = {"requests": {"cpu": "3"}}

    assert replacement(c, pod).spec.requests["cpu"] == 100


def test_injected_containers_and_new_ones_in_the_template_both_count(c):
    web = c.replicaset("web", on={"a": 1}, cpu="100m")
    web.pods[0]["spec"]["containers"].append({"name": "proxy", "resources": {"requests": {"cpu": "20m"}}})
    added = {"name": "logs", "restartPolicy": "Always", "resources": {"requests": {"cpu": "3m"}}}
    web.template["spec"]["initContainers"] = [added]

    assert replacement(c, web.pods[0]).spec.requests["cpu"] == 123


def test_the_templates_constraints_replace_the_pods(c):
    web = c.replicaset("web", on={"a": 1}, spec={"nodeSelector": {ZONE: "a"}} | node_affinity(HOSTNAME, "a"))
    web.template["spec"] |= {"nodeSelector": {ZONE: "b"}} | node_affinity(HOSTNAME, "b")

    assert destinations(c, web.pods[0]) == {"b"}


@pytest.mark.parametrize("added", [{"nodeSelector": {"disk": "ssd"}}, node_affinity("disk", "ssd")])
def test_a_constraint_from_admission_comes_again(c, added):
    (pod,) = c.deployment("web", on={"a": 1}).pods
    pod["spec"] |= added

    assert destinations(c, pod) == {"a"}


def test_what_admission_added_to_the_templates_own_terms_comes_again(c):
    (pod,) = c.deployment("web", on={"a": 1}, spec=node_affinity(ZONE, "a", "b")).pods
    (term,) = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    term["matchExpressions"].append({"key": "disk", "operator": "Exists"})

    assert destinations(c, pod) == {"a"}


@pytest.mark.parametrize(("asks", "nodes"), [({}, {"a", "b"}), ({GPU: 1}, {"a", "tainted"})])
def test_a_toleration_on_the_pod_alone_comes_again_only_with_its_extended_resource(c, asks, nodes):
    (pod,) = c.deployment("web", on={"a": 1}, requests=asks).pods
    pod["spec"] |= tolerate(GPU)

    assert destinations(c, pod) == nodes


def test_a_label_that_was_added_by_hand_is_lost_and_a_controllers_is_kept(c):
    (pod,) = c.statefulset("db", on={"a": 1}).pods
    given = dict(pod["metadata"]["labels"])
    pod["metadata"]["labels"]["role"] = "leader"

    assert replacement(c, pod).labels == given


@pytest.mark.parametrize(("track", "nodes"), [("stable", {"a"}), ("canary", {"a", "b"})])
@pytest.mark.parametrize("kind", ["anti-affinity", "spread"])
def test_label_keys_take_the_replacements_values(c, kind, track, nodes):
    rule = spread("web", matchLabelKeys=["track"]) if kind == "spread" else anti_affinity("web")
    if kind == "anti-affinity":
        ((term,),) = rule["affinity"]["podAntiAffinity"].values()
        term["matchLabelKeys"] = ["track"]
    c.pod("other", on="b", labels={"app": "web", "track": "stable"})
    (pod,) = c.deployment("web", on={None: 1}, labels={"track": track}, spec=rule).pods

    assert destinations(c, pod) == nodes


def test_a_later_namesake_of_the_owner_is_not_its_template(c):
    web = c.replicaset("web", on={"a": 1}, cpu="100m")
    requests(web.template)["cpu"] = "4"
    web.owner["metadata"]["uid"] = "another"

    assert replacement(c, web.pods[0]).spec.requests["cpu"] == 100


def test_pods_of_one_template_with_different_labels_get_their_own_selectors(c):
    key = "apps.kubernetes.io/pod-index"
    c.statefulset("db", on={"a": 2}, spec=spread("db", matchLabelKeys=[key]))
    snapshot = snapshot_of(c)

    selectors = [str(snapshot.replacement(pod).spec.spread[0].selector) for pod in snapshot.pods.values()]

    assert selectors == [f"app=db,{key}=0", f"app=db,{key}=1"]
