"""What-if answers judge groups: the control plane, static pods, budgets, and daemons that take outside traffic."""

import pytest

from plugins.plugin_utils._report.simulating import answer_lines
from tests.builder import Cluster, operated, writes_to
from tests.reporting import simulation_page
from tests.unit.simulating import ask, needed, removable

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


@pytest.fixture
def c():
    c = Cluster()
    for zone in "abc":
        c.nodes(f"{zone}-1", f"{zone}-2", zone=zone)
    return c


def static(c, name, *nodes):
    for node in nodes:
        c.pod(f"{name}-{node}", on=node, namespace="kube-system", annotations={"kubernetes.io/config.mirror": "x"})


def control_plane(c, zones, parts=("kube-apiserver", "etcd"), down=()):
    for index, zone in enumerate(zones):
        c.node(f"cp-{index}", zone=zone, labels={CONTROL_PLANE: ""}, taints=[CONTROL_PLANE], ready=index not in down)
        for part in parts:
            static(c, part, f"cp-{index}")


def fatal(c, **options):
    """The groups that each zone's loss leaves short, for the losses that the cluster does not survive."""
    result = ask(c, **{"tolerate": ["zone"]} | options)
    failed = [loss for loss in result["losses"] if not loss["survives"]]
    assert result["summary"]["survives"] == (not failed)
    return {loss["name"]: [(s["group"], s["left"], s["needs"]) for s in loss["shortfalls"]] for loss in failed}


@pytest.mark.parametrize(
    ("shape", "short"),
    [
        ({"zones": "a", "parts": ()}, {"a": [("control plane", 0, 1)]}),
        ({"zones": "aab"}, {"a": [("static pod/etcd", 1, 2)]}),
        ({"zones": "aab", "parts": ()}, {"a": [("control plane", 1, 2)]}),
        ({"zones": "abc", "down": [2]}, {zone: [("static pod/etcd", 1, 2)] for zone in "ab"}),
        ({"zones": "abc"}, {}),
        ({"zones": "aab", "parts": ["kube-apiserver"]}, {"a": [("control plane", 1, 2)]}),
        ({"zones": "abc", "parts": ["kube-apiserver"]}, {}),
        ({"zones": ""}, {}),
    ],
)
def test_the_control_plane_has_to_outlive_a_loss_whichever_namespaces_are_asked_about(c, shape, short):
    control_plane(c, **shape)
    c.deployment("web", on={"a-1": 1, "b-1": 1})
    assert fatal(c) == fatal(c, namespaces=["default"]) == short


def test_node_selector_spares_the_control_plane_the_question(c):
    control_plane(c, "a")
    assert fatal(c, node_selector=f"!{CONTROL_PLANE}") == {}


TWO_IN_A = {"a-1": 1, "a-2": 1, "b-1": 1}
ONE_EACH = {"a-1": 1, "b-1": 1, "c-1": 1}
BELOW = {"a": [("PodDisruptionBudget/kafka", 1, 2)]}


@pytest.mark.parametrize(
    ("shape", "budget", "short"),
    [
        ({"on": TWO_IN_A, "claim": "data"}, {"min_available": 2}, BELOW),
        ({"on": TWO_IN_A, "claim": "data"}, {"min_available": "51%"}, BELOW),
        ({"on": TWO_IN_A, "claim": "data"}, {"max_unavailable": 1}, BELOW),
        ({"on": TWO_IN_A, "spec": writes_to("/srv/kafka")}, {"min_available": 2}, BELOW),
        ({"on": TWO_IN_A, "claim": "data"}, {"min_available": 1}, {}),
        ({"on": ONE_EACH, "claim": "data"}, {"min_available": 2}, {}),
        ({"on": TWO_IN_A}, {"min_available": 3}, {}),
        ({"on": TWO_IN_A}, {"min_available": 4}, {}),
    ],
)
def test_a_budget_fails_only_by_pods_that_cannot_come_back(c, shape, budget, short):
    c.statefulset("kafka", parallel=True, **shape)
    c.budget("kafka", **budget)
    assert fatal(c) == short
    assert fatal(c, exclude_namespaces=["default"]) == {}


def test_a_member_that_is_down_today_does_not_count(c):
    c.statefulset("kafka", on=ONE_EACH, claim="data", parallel=True, unready=1)
    c.budget("kafka", min_available=2)
    assert set(fatal(c)) == {"b", "c"}


def test_a_budget_follows_the_replicas_that_are_asked_about(c):
    c.statefulset("kafka", on=ONE_EACH | {"a-2": 1, "b-2": 1}, claim="data", parallel=True)
    c.budget("kafka", max_unavailable=1)
    assert (set(fatal(c)), fatal(c, scale={"kafka": 3})) == ({"a", "b"}, {})


def test_a_primarys_budget_passes_to_a_replica(c):
    for pod in operated(c, "db", list(ONE_EACH), roles=["primary", "replica", "replica"]):
        name = pod["metadata"]["name"]
        c.volume(name, node=pod["spec"]["nodeName"])
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    for role in ("primary", "replica"):
        c.budget(role, min_available=1, selector={"role": role})
    assert fatal(c) == {}


def test_a_nodes_own_agents_are_not_missed(c):
    c.daemonset("logs", on={"a-1": 1, "a-2": 1})
    c.budget("logs", max_unavailable=1)
    c.service("logs")
    static(c, "kube-proxy", "a-1")
    assert fatal(c) == {}
    assert {"a-1", "a-2"} <= set(removable(ask(c, shrink=True, node_selector="topology.kubernetes.io/zone=a")))


def test_the_static_pods_of_new_nodes_join_their_group(c):
    static(c, "gateway", "a-1")
    assert (set(fatal(c, tolerate=["node"])), fatal(c, tolerate=["node"], add_nodes={"a-1": 1})) == ({"a-1"}, {})


def test_a_single_replica_does_not_come_back_without_its_host_path(c):
    c.deployment("db", on={"a-1": 1}, spec=writes_to("/srv/db"))
    c.deployment("audit", on={"b-1": 1}, spec=writes_to("/var/log/audit"))
    assert set(fatal(c)) == {"a"}
    assert "default/db would start without the data" in ask(c, tolerate=["zone"])["caveats"][0]


def test_the_message_and_the_reports_name_the_group(c):
    control_plane(c, "b", parts=())
    c.statefulset("kafka", on=TWO_IN_A, claim="data", parallel=True)
    c.budget("kafka", min_available=2)
    each = ask(c, tolerate=["zone"]) | {"server": "lab"}
    assert "does not survive the loss of b, a. The worst is that of b: the control plane needs 1 node" in each["msg"]
    for text in ("\n".join(answer_lines(each)), simulation_page(each, "prod")):
        assert "default/PodDisruptionBudget/kafka has 1, and needs 2" in text
    one = ask(c, remove_nodes=["cp-0"], tolerate=["node"]) | {"server": "lab"}
    assert one["msg"].startswith(
        "The cluster does not survive that: the control plane needs 1 node, and would have none"
    )
    assert (one["summary"]["survives"], "survives each loss" in one["msg"]) == (False, False)
    assert "Groups that fall below what they need" in simulation_page(one, "prod")


def ingress(c, on):
    c.daemonset("ingress", on=dict.fromkeys(on, 1))
    c.service("ingress")["spec"]["type"] = "LoadBalancer"


def guarded_daemons(c, on):
    c.daemonset("cache", on=dict.fromkeys(on, 1))
    c.budget("cache", min_available=2)


@pytest.mark.parametrize(
    ("group", "staying", "words"),
    [
        (ingress, 1, "the Service default/ingress needs 1 pod"),
        (guarded_daemons, 2, "the PodDisruptionBudget default/cache needs 2 pods"),
        (lambda c, on: static(c, "gateway", *on), 1, "the static pod kube-system/gateway needs 1 pod"),
        (lambda c, on: static(c, "etcd", *on), 3, "it belongs to the control plane"),
    ],
)
def test_shrink_leaves_each_group_what_it_needs_and_no_more(c, group, staying, words):
    c.pod("bare", on="c-2")
    group(c, ONE_EACH)
    reasons = [why for name, why in needed(ask(c, shrink=True)).items() if why and name != "c-2"]
    assert [words in why for why in reasons] == [True] * staying


def test_shrink_keeps_what_a_group_needs_after_a_loss(c):
    c.pod("bare", on="c-2", spec={"restartPolicy": "Never"})
    ingress(c, ONE_EACH)
    result = ask(c, shrink=True, tolerate=["zone"])
    assert (result["summary"]["survives"], len(ONE_EACH.keys() - removable(result))) == (True, 2)


def test_a_loss_that_no_number_of_nodes_could_save_does_not_stop_shrink(c):
    control_plane(c, "a")
    c.deployment("web", on={"a-1": 1, "b-1": 1})
    result = ask(c, shrink=True, tolerate=["zone"])
    assert (len(removable(result)), result["summary"]["survives"]) == (4, False)


def test_a_lone_fatal_loss_is_named_once(c):
    control_plane(c, "b", parts=())
    assert "does not survive the loss of b. Then the control plane needs 1 node" in ask(c, tolerate=["zone"])["msg"]
