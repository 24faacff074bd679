import json
import re

import pytest
import yaml

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.utilization.command import node_utilization
from plugins.modules import k8s_node_utilization
from tests.builder import Cluster, timestamp
from tests.unit.auditing import measure, undocumented

GIB = 1024**3
GPU = "nvidia.com/gpu"
BOUNDS = {"thresholds": {"cpu": 25}, "target_thresholds": {"cpu": 50}}


@pytest.fixture
def c():
    return Cluster()


@pytest.fixture
def report(c, tmp_path):
    return lambda **options: node_utilization({"snapshot": str(c.dump(tmp_path / "c.json")), "max_rows": 500} | options)


def by_name(rows, field):
    return {row["name"]: row[field] for row in rows}


def test_every_resource_is_counted_with_its_overcommit(c, report):
    c.node("a", resources={GPU: 4, "hugepages-2Mi": 0, "attachable-volumes-aws-ebs": 39})
    c.deployment("train", on={"a": 2}, cpu="1", memory="2Gi", requests={GPU: 1}, limits={"memory": "12Gi"})
    c.pod("done", "a", cpu="1")["status"]["phase"] = "Succeeded"

    (node,) = report()["nodes"]

    assert node["requests"] == {"cpu": 2000, "memory": 4 * GIB, "pods": 2, GPU: 2}
    assert node["requests_percent"] == {"cpu": 50, "memory": 25, "pods": 1.8, GPU: 50}
    assert node["limits_percent"] == {"cpu": 0, "memory": 150, GPU: 50}
    assert node["overcommitted"] == ["memory"]


def test_states_come_worst_first_and_a_threshold_itself_is_within(c, report):
    for name, cpu in {"at-target": "2", "at-low": "1", "over": "2001m", "full": "4", "idle": "0"}.items():
        c.node(name)
        c.pod(name, name, cpu=cpu)

    result = report(**BOUNDS)

    assert list(by_name(result["nodes"], "state").items()) == [
        ("full", "over"),
        ("over", "over"),
        ("idle", "under"),
        ("at-low", "under"),
        ("at-target", "normal"),
    ]
    cut = report(**BOUNDS, max_rows=1)
    assert (len(cut["nodes"]), cut["truncated"], cut["summary"]) == (1, {"nodes": 4}, result["summary"])


def test_default_thresholds_lie_around_the_load_of_each_pool(c, report):
    for pool, cpus in {"busy": ("3", "3"), "mixed": ("2", "0")}.items():
        for number, cpu in enumerate(cpus):
            c.node(name := f"{pool}-{number}", labels={"cloud.google.com/gke-nodepool": pool}, zone=f"z{number}")
            c.pod(name, name, cpu=cpu, memory=None)
    c.node("control", taints=["control-plane:NoSchedule"])

    result = report()

    assert [(row["name"], row["state"]) for row in result["nodes"][:2]] == [("mixed-0", "over"), ("mixed-1", "under")]
    assert result["nodes"][0]["target_thresholds"] == {"cpu": 35, "memory": 10}
    assert by_name(result["nodes"], "left_out")["control"] == "tainted control-plane:NoSchedule"
    assert {row["name"]: row["requests_percent"]["cpu"] for row in result["pools"]} == {"mixed": 25, "busy": 75, "": 0}
    assert {row["name"]: row["requests"]["cpu"] for row in result["zones"]} == {"z0": 5000, "z1": 3000, "": 0}
    imbalance = by_name(result["pools"], "imbalance")
    assert (imbalance["busy"], imbalance["mixed"]) == (0, 25)


def test_why_a_node_takes_no_pods(c, report):
    c.node("open", taints=["slow:PreferNoSchedule"])
    c.node("cordoned", cordoned=True)
    c.node("down", ready=False)
    c.node("crowded", pods=1)
    c.node("virtual", cpu="10000", labels={"type": "virtual-kubelet"})
    c.pod("only", "crowded")

    result = report(**BOUNDS)

    assert by_name(result["nodes"], "refusal") == {
        "open": None,
        "cordoned": "cordoned",
        "down": "not Ready",
        "crowded": "no room left for pods",
    }
    assert [row["name"] for row in result["nodes"] if row["state"] == "under"] == ["open", "crowded"]
    summary = result["summary"]
    assert (summary["taking_pods"], summary["virtual_nodes"], summary["allocatable"]["cpu"]) == (1, 1, 16000)


def test_the_largest_pod_fits_on_one_node_and_the_rest_is_stranded(c, report):
    c.nodes("cpu", "memory", "jammed")
    c.node("closed", cordoned=True)
    c.pod("p1", "cpu", cpu="1", memory="6Gi")
    c.pod("p2", "memory", cpu="2", memory="2Gi")
    c.pod("p3", "jammed", cpu="0", memory="16Gi")

    summary = report()["summary"]

    assert summary["largest_pod"] == {
        "cpu": {"node": "cpu", "cpu": 3000, "memory": 10 * GIB},
        "memory": {"node": "memory", "cpu": 2000, "memory": 14 * GIB},
    }
    assert summary["typical_pod"] == {"cpu": 1000, "memory": 8 * GIB}
    assert (summary["free"]["cpu"], summary["stranded"]["cpu"]) == (9000, 4000)


def test_how_much_can_move_and_why_not_the_rest(c, report):
    c.nodes("a", "b")
    c.deployment("web", on={"a": 1, "b": 1}, cpu="1")
    c.daemonset("agent", on={"a": 1}, cpu="500m")
    c.deployment("single", on={"a": 1}, cpu="500m")
    c.deployment("guarded", on={"a": 1, "b": 1}, cpu="2")
    c.budget("guarded", max_unavailable=0)

    node = report()["nodes"][0]

    assert node["movable_percent"]["cpu"] == node["movable_percent"]["pods"] == 25
    assert list(node["immovable"].values()) == [1, 1, 1]
    assert [pod["requests"]["cpu"] for pod in node["heaviest_pods"]] == [2000, 1000, 500]


@pytest.mark.parametrize("primary", [0, 2])
def test_of_like_replicas_only_the_primary_counts_as_an_only_endpoint(c, report, primary):
    c.nodes("a", "b", "c")
    c.deployment("db", on={"a": 1, "b": 1, "c": 1}).pods[primary]["metadata"]["labels"]["role"] = "primary"
    c.service("db-rw", selector={"app": "db", "role": "primary"})

    immovable = by_name(report()["nodes"], "immovable")

    assert {name: why for name, why in immovable.items() if why} == {"abc"[primary]: {"only endpoint": 1}}


def test_namespaces_narrow_the_pods_but_not_the_load(c, report):
    c.nodes("a", "b")
    c.deployment("web", on={"a": 2}, cpu="1")
    c.pod("dns", "a", namespace="kube-system")

    node = report(exclude_namespaces=["default"])["nodes"][0]

    assert (node["requests"]["cpu"], node["movable_percent"]["cpu"]) == (2100, 0)
    assert [pod["pod"] for pod in node["heaviest_pods"]] == ["kube-system/dns"]


def test_a_terminating_pod_holds_its_request_but_makes_no_node_over(c, report):
    c.node("a")
    c.pod("leaving", "a", cpu="3")["metadata"]["deletionTimestamp"] = timestamp(c.now)

    (node,) = report(**BOUNDS)["nodes"]

    assert (node["requests_percent"]["cpu"], node["state"]) == (75, "under")


def test_states_by_real_use_leave_out_a_node_without_a_fresh_sample(c, report):
    hot, stale = c.nodes("hot", "stale")
    measure(c, c.pod("large", "hot", cpu="500m"), cpu="10m", memory="1Mi")
    measure(c, c.pod("busy", "hot"), cpu="2", memory="1Mi")
    measure(c, hot, cpu="3", memory="4Gi")
    measure(c, stale, age=7200, cpu="4", memory="4Gi")
    c.pod("new", "stale", age=0)

    result = report(**BOUNDS, source="metrics")

    assert by_name(result["nodes"], "state") == {"hot": "over", "stale": "normal"}
    assert by_name(result["nodes"], "left_out") == {"hot": None, "stale": "its metrics are 2h old"}
    assert result["nodes"][0]["heaviest_pods"][0]["pod"] == "default/busy"
    assert result["summary"]["usage_percent"] == {"cpu": 75, "memory": 25}
    assert any(warning.startswith("Use is unknown for stale") for warning in result["warnings"])
    assert by_name(report(**BOUNDS)["nodes"], "state")["hot"] == "under"


def test_without_metrics_use_is_unknown_and_states_go_by_requests(c, report):
    c.node("a")
    c.pod("web", "a", cpu="3")

    result = report(**BOUNDS, source="metrics")

    assert (result["nodes"][0]["state"], result["nodes"][0]["usage_percent"]) == ("over", None)
    assert result["summary"]["source"] == "requests"
    assert any("Use is unknown" in warning and "by requests instead" in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({**BOUNDS, "thresholds": {"memroy": 20}}, "thresholds.memroy: unknown resource; did you mean memory?"),
        ({"thresholds": {"cpu": 20}}, "target_thresholds"),
        ({**BOUNDS, "thresholds": {"cpu": 60}}, "60 is above target_thresholds.cpu"),
        ({"node_selector": "pol=web"}, "none has the label pol; did you mean pool?"),
        ({"node_selector": "pool=webb"}, "no node matches pool=webb; did you mean web?"),
        ({"max_rows": -1}, "max_rows must be a number of rows"),
        ({"pool_label": "pol"}, "pool_label: no node has the label pol; did you mean pool?"),
        ({"namespaces": ["defualt"]}, "no namespace defualt was found; did you mean default?"),
    ],
)
def test_mistakes_are_named(c, report, options, message):
    c.node("a", labels={"pool": "web"})
    c.pod("web", "a")

    with pytest.raises(InputError, match=re.escape(message)):
        report(**options)


def test_a_resource_that_no_node_has_gets_a_warning(c, report):
    c.node("a", resources={GPU: 1})
    c.pod("web", "a")

    warnings = report(thresholds={"nvidia.com/gpus": 10}, target_thresholds={"nvidia.com/gpus": 50})["warnings"]

    assert f"thresholds: no node has any nvidia.com/gpus; did you mean {GPU}?" in warnings


def test_a_pool_for_each_node_stays_within_what_awx_keeps(c, report):
    for number in range(600):
        c.node(node := f"{'n' * 50}-{number}", resources={GPU: 8, "ephemeral-storage": "100Gi"})
        c.deployment(f"{'w' * 40}-{number}", on={node: 3})

    result = report(pool_label="kubernetes.io/hostname")

    assert 500_000 < len(json.dumps(result)) < 700_000
    assert len(result["nodes"]) + result["truncated"]["nodes"] == 600


def test_the_documentation_covers_the_result(c, report):
    c.node("a")
    c.pod("web", "a")
    documented = yaml.safe_load(k8s_node_utilization.RETURN)
    documented["summary"]["contains"] |= documented["nodes"]["contains"]

    assert undocumented(report(), documented) == set()
