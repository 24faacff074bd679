import re
from datetime import UTC, datetime

import pytest

from plugins.module_utils._engine.errors import InputError
from tests.builder import HOSTNAME, Cluster, anti_affinity, node_affinity, spread, writes_to
from tests.lab.operators import CloudNativePG, KruiseDaemonSet, Longhorn, Rook
from tests.unit.planner_runs import drained
from tests.unit.simulating import ask, counts, needed, removable

TYPE = "node.kubernetes.io/instance-type"


def test_the_nodes_with_the_fewest_pods_go_and_a_drain_empties_them():
    c = Cluster()
    c.nodes(*"abcd")
    c.deployment("web", on={"a": 1, "b": 5, "c": 2, "d": 4}, cpu="500m")
    c.daemonset("agent", on=dict.fromkeys("abcd", 1))
    result = ask(c, shrink=True)
    assert (removable(result), len(result["moves"])) == (["a", "c"], 3)
    assert not drained(c, "a", "c", rules={"ignore_daemonsets": True}).blockers
    assert "too little room" in needed(result)["b"]


def test_anti_affinity_keeps_as_many_nodes_as_replicas():
    c = Cluster()
    c.nodes(*"abcde")
    c.deployment("web", on=dict.fromkeys("abc", 1), spec=anti_affinity("web"))
    assert removable(ask(c, shrink=True)) == ["d", "e"]


@pytest.mark.parametrize(
    ("hindrance", "lifted_by", "cause"),
    [
        (lambda c: c.deployment("one", on={"a": 1}), {"surge": True}, "single replica"),
        (lambda c: c.deployment("one", on={"a": 1}, strategy="Recreate"), {"allow_downtime": True}, "single replica"),
        (
            lambda c: c.deployment("tmp", on={"a": 1, "b": 1}, spec={"volumes": [{"name": "t", "emptyDir": {}}]}),
            {"delete_emptydir_data": True},
            "emptyDir",
        ),
    ],
)
def test_a_pod_that_the_drain_would_not_move_keeps_its_node(hindrance, lifted_by, cause):
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b")
    hindrance(c)
    result = ask(c, shrink=True, surge=False)
    assert (removable(result), cause in needed(result)["a"]) == ([], True)
    assert removable(ask(c, shrink=True, **{"surge": False} | lifted_by)) == ["a"]


def test_every_reason_is_named_at_once_so_that_the_advice_works():
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b")
    c.deployment("one", on={"a": 1}, strategy="Recreate", spec={"volumes": [{"name": "t", "emptyDir": {}}]})
    result = ask(c, shrink=True)
    assert "emptyDir on 1 node, single replica on 1 node" in result["msg"]
    advice = re.findall(r"(\w+) lets it move", needed(result)["a"])
    assert removable(ask(c, shrink=True, **dict.fromkeys(advice, True))) == ["a"]


def test_the_control_plane_and_marked_nodes_stay_and_so_does_the_last_node():
    c = Cluster()
    c.nodes("a", "b")
    assert len(removable(ask(c, shrink=True))) == 1
    c.node("master", labels={"node-role.kubernetes.io/control-plane": ""})
    c.node("marked", annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})
    assert removable(ask(c, shrink=True)) == ["a", "b"]


def test_prices_change_which_nodes_go():
    c = Cluster()
    c.node("big", cpu="8", memory="32Gi", labels={TYPE: "large"})
    c.nodes("s-1", "s-2", labels={TYPE: "small"})
    c.deployment("web", on={"big": 2, "s-1": 2, "s-2": 2}, cpu="1")
    assert removable(ask(c, shrink=True)) == ["s-1", "s-2"]
    result = ask(c, shrink=True, prices={"large": 0.5, "small": "0.2", "elsewhere": 1})
    assert (removable(result), result["summary"]["savings"]) == (["big"], 0.5)
    with pytest.raises(InputError, match="none for large, the type of big; the nearest in prices is lrage"):
        ask(c, shrink=True, prices={"lrage": 0.5, "small": 0.2})


@pytest.mark.parametrize(("tolerate", "staying"), [([], 4), (["node"], 4), (["zone"], 5)])
def test_enough_nodes_stay_to_survive(tolerate, staying):
    c = Cluster()
    names = [c.node(f"{zone}-{n}", zone=zone)["metadata"]["name"] for zone in "abc" for n in range(4)]
    c.deployment("web", on=dict.fromkeys(names, 1), cpu="1")
    result = ask(c, shrink=True, tolerate=tolerate)
    assert counts(result, "nodes_after", "fits") == (staying, True)


def test_a_small_pool_keeps_its_spare_node():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.nodes("gpu-1", "gpu-2", "gpu-3", labels={"gpu": "yes"})
    c.deployment("train", on={"gpu-1": 1, "gpu-2": 1}, spec={"nodeSelector": {"gpu": "yes"}})
    assert removable(ask(c, shrink=True, tolerate=["node"])) == ["a", "b", "c", "gpu-3"]


def test_nothing_goes_from_a_cluster_that_does_not_survive_today():
    c = Cluster()
    c.node("a")
    c.node("tiny", cpu="1")
    c.deployment("web", on={"a": 2}, cpu="2")
    result = ask(c, shrink=True, tolerate=["node"])
    assert (removable(result), "after the loss of a" in needed(result)["tiny"]) == ([], True)


def fullest(result):
    return max(node["after"]["requests_percent"]["cpu"] for node in result["nodes"] if node["after"])


@pytest.mark.parametrize(
    ("given", "staying", "cpu"), [({}, 4, 75), ({"max_utilization": 100}, 3, 100), ({"max_utilization": 50}, 6, 50)]
)
def test_no_node_is_filled_beyond_max_utilization(given, staying, cpu):
    c = Cluster()
    c.nodes(*"abcdefghijkl")
    c.deployment("web", on=dict.fromkeys("abcdefghijkl", 1), cpu="1")
    result = ask(c, shrink=True, **given)
    assert (result["summary"]["nodes_after"], fullest(result)) == (staying, cpu)


def test_a_node_that_is_fuller_today_keeps_no_other_in_use():
    c = Cluster()
    c.nodes("full", "a", "b")
    c.pod("bare", on="full", cpu="3900m")
    c.deployment("web", on={"a": 1, "b": 2}, cpu="1")
    assert removable(ask(c, shrink=True)) == ["a"]


def test_the_ceiling_holds_where_the_scheduler_would_send_the_pods():
    c = Cluster()
    c.nodes("a", "b", "liked")
    c.pod("small", on="b")
    c.pod("large", on="liked", cpu="3")
    c.deployment("web", on={"a": 1}, cpu="1", spec=node_affinity(HOSTNAME, "liked", weight=100))
    result = ask(c, shrink=True)
    assert needed(result)["a"] == "without it, liked would have 100.0% of its cpu requested, and max_utilization is 90"
    assert removable(ask(c, shrink=True, max_utilization=100)) == ["a"]


def with_agents(make):
    c = Cluster()
    c.nodes("a", "b", "c", "empty")
    c.deployment("web", on=dict.fromkeys("abc", 1))
    make(c, ("a", "b", "c", "empty"))
    return c


@pytest.mark.parametrize("agents", [Longhorn, KruiseDaemonSet])
@pytest.mark.parametrize(
    "given", [{}, {"exclude_namespaces": ["longhorn-system", "kruise"]}, {"namespaces": ["default"]}]
)
def test_an_agent_on_each_node_keeps_none(agents, given):
    assert len(removable(ask(with_agents(agents), shrink=True, **given))) == 3
    result = ask(with_agents(agents), shrink=True, tolerate=["node"], **given)
    assert (len(removable(result)), result["summary"]["survives"]) == (2, True)


def test_the_answer_says_that_a_storage_agent_may_have_data_on_the_nodes():
    result = ask(with_agents(Longhorn), shrink=True)
    assert any("instance-manager-empty" in caveat and "may keep data" in caveat for caveat in result["caveats"])
    assert {move["to_node"] for move in result["moves"] if move["namespace"] == "longhorn-system"} == {None}
    assert ask(with_agents(KruiseDaemonSet), shrink=True)["caveats"] == []


def test_only_the_nodes_with_excluded_pods_stay():
    c = with_agents(Longhorn)
    c.deployment("vault", on={"a": 1, "b": 1}, namespace="secret")
    c.daemonset("agent", on=dict.fromkeys(("a", "b", "c", "empty"), 1), namespace="secret")
    result = ask(c, shrink=True, exclude_namespaces=["secret"])
    assert (removable(result), "out of scope" in needed(result)["a"]) == (["c", "empty"], True)


@pytest.mark.parametrize(("spec", "goes"), [({}, ["a"]), (writes_to("/srv/results"), [])], ids=["plain", "hostPath"])
def test_a_job_keeps_no_node_unless_it_leaves_data_there(spec, goes):
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b", cpu="3")
    c.job("report", on={"a": 1}, cpu="3", spec=spec)
    result = ask(c, shrink=True)
    assert removable(result) == goes
    assert any("report-00000 waits for its work to finish" in caveat for caveat in result["caveats"]) == bool(goes)


def test_a_primary_that_its_operator_hands_over_keeps_no_node_and_an_osd_does():
    c = Cluster()
    c.nodes(*"abcd")
    CloudNativePG(c, ("a", "b", "c"))
    Rook(c, ("b", "c", "d"))
    result = ask(c, shrink=True, delete_emptydir_data=True)
    assert (removable(result), "/var/lib/rook" in needed(result)["d"]) == (["a"], True)


def test_downtime_can_be_allowed_for_one_workload():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.pod("bare", on="c")
    for name, node in (("wiki", "a"), ("shop", "b")):
        c.deployment(name, on={node: 1}, strategy="Recreate")
    assert removable(ask(c, shrink=True, allow_downtime_for=["default/Deployment/wiki"])) == ["a"]
    assert removable(ask(c, shrink=True, allow_downtime_for=["default"])) == ["a", "b"]


@pytest.mark.parametrize(("policy", "going"), [("Ignore", 0), ("Honor", 3)])
def test_a_spread_that_counts_drained_nodes_is_named_and_its_cure_works(policy, going):
    c = Cluster()
    c.nodes(*"abcd")
    c.deployment("web", on=dict.fromkeys("abcd", 1), spec=spread("web", HOSTNAME, nodeTaintsPolicy=policy))
    result = ask(c, shrink=True)
    assert len(removable(result)) == going
    assert ["nodeTaintsPolicy: Honor" in caveat for caveat in result["caveats"]] == [True] * (not going)


@pytest.mark.parametrize(
    ("annotations", "why"),
    [
        ({"evenkeel/exclude": "true"}, "evenkeel/exclude"),
        ({"evenkeel/exclude": "false"}, None),
        ({"evenkeel/window": "02:00-04:00 UTC"}, "opens next on"),
        ({"evenkeel/window": "11:00-14:00 UTC"}, None),
    ],
)
def test_a_teams_annotation_keeps_the_node_of_its_pod(annotations, why):
    c = Cluster(now=datetime(2030, 1, 7, 12, tzinfo=UTC).timestamp())
    c.nodes("a", "b")
    c.pod("bare", on="b")
    c.deployment("web", on={"a": 1, "b": 1}, annotations=annotations)
    result = ask(c, shrink=True, allow_downtime=True)
    assert why in needed(result)["a"] if why else removable(result) == ["a"]


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
@pytest.mark.parametrize("kind", ["hostPath", "claim of a hostPath", "claim of a disk"])
def test_a_job_keeps_the_node_that_holds_what_it_wrote(kind, phase):
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b")
    c.volume("data")
    if kind == "claim of a hostPath":
        volume = next(raw["spec"] for raw in c.objects if raw["kind"] == "PersistentVolume")
        del volume["csi"]
        volume["hostPath"] = {"path": "/mnt/data"}
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    [pod] = c.job("export", on={"a": 1}, spec=writes_to("/mnt/data") if kind == "hostPath" else claim).pods
    pod["status"]["phase"] = phase
    assert removable(ask(c, shrink=True)) == (["a"] if kind == "claim of a disk" else [])


@pytest.mark.parametrize(("name", "freed"), [("kube-apiserver", ["d"]), ("etcd", ["d"]), ("kube-proxy", [*"bcd"])])
def test_the_control_plane_is_known_by_its_static_pods_too(name, freed):
    c = Cluster()
    c.nodes(*"abcd")
    c.pod("bare", on="a")
    c.static_pod(name, [*"abc"])
    assert removable(ask(c, shrink=True)) == freed


@pytest.mark.parametrize(("kind", "freed"), [("daemonset", ["a"]), ("job", ["a"]), ("deployment", [])])
def test_an_exclusion_keeps_a_node_only_if_the_drain_would_evict_the_pod(kind, freed):
    c = Cluster()
    c.nodes("a", "b")
    c.pod("bare", on="b")
    getattr(c, kind)("theirs", on={"a": 1, "b": 1}, annotations={"evenkeel/exclude": "true"})
    assert removable(ask(c, shrink=True)) == freed
