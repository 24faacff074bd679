import re

import pytest

from plugins.module_utils._engine.errors import InputError
from tests.builder import Cluster, anti_affinity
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


@pytest.mark.parametrize(("tolerate", "staying"), [([], 3), (["node"], 4), (["zone"], 5)])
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
