import pytest

from tests.unit.auditing import Audited, container, measure

WHOLE = {"cpu": "2", "memory": "1Gi"}


@pytest.fixture
def c(tmp_path):
    return Audited(tmp_path)


def by_container(row, field):
    return {each["name"]: each[field] for each in row["containers"]}


def test_the_container_and_field_that_hold_a_workload_back(c):
    c.pod("bare", "a", cpu=None, memory=None)
    c.pod("loose", "a", limits={"cpu": "1", "memory": "64Mi"})
    c.pod("setup", "a", **WHOLE, limits=WHOLE, spec={"initContainers": [container("migrate", limits={"cpu": "1"})]})
    c.pod("shared", "a", spec={"resources": {"requests": WHOLE, "limits": {"cpu": "2"}}})
    c.pod("firm", "a", **WHOLE, limits=WHOLE)

    assert {name: (row["qos"], row["next_qos"], row["held_back_by"]) for name, row in c.rows().items()} == {
        "bare": ("BestEffort", "Burstable", "app: requests.memory is not set"),
        "loose": ("Burstable", "Guaranteed", "app: requests.cpu is 100m, below the limit of 1"),
        "setup": ("Burstable", "Guaranteed", "migrate: limits.memory is not set"),
        "shared": ("Burstable", "Guaranteed", "the pod: limits.memory is not set"),
        "firm": ("Guaranteed", None, None),
    }


def test_empty_pod_level_resources_count_as_the_api_server_read_them(c):
    for recorded in ("BestEffort", "Burstable"):
        c.pod(recorded, "a", spec={"resources": {}})["status"]["qosClass"] = recorded

    assert {name: row["qos"] for name, row in c.rows().items()} == {
        "BestEffort": "BestEffort",
        "Burstable": "Burstable",
    }
    assert list(c.found("missing-requests")) == ["BestEffort"]


@pytest.mark.parametrize(
    ("shape", "score"),
    [
        ({"cpu": None, "memory": None}, 1000),
        ({"memory": None}, 999),
        ({"memory": "1Gi"}, 938),
        ({"memory": "16Gi"}, 3),
        ({**WHOLE, "limits": WHOLE}, -997),
        ({"priority": 2_000_001_000}, -997),
        ({"priority": 2_000_000_000, "memory": "4Gi"}, 750),
        ({"on": None}, None),
    ],
)
def test_oom_score_adj(c, shape, score):
    c.pod("p", **{"on": "a"} | shape)

    assert by_container(c.rows()["p"], "oom_score_adj") == {"app": score}


def test_the_score_goes_by_the_capacity_of_the_largest_node(c):
    c.node("large")["status"]["capacity"]["memory"] = "64Gi"
    c.deployment("web", on={"a": 1, "large": 1, "b": 1}, memory="8Gi")

    assert by_container(c.rows()["web"], "oom_score_adj") == {"app": 875}


def test_a_sidecar_is_not_killed_before_its_app_and_pod_level_memory_is_shared(c):
    proxy = container("proxy", {"memory": "1Gi"}, sidecar=True)
    c.pod("meshed", "a", memory="4Gi", spec={"initContainers": [container("setup"), proxy]})
    pair = [container("one", {"memory": "4Gi"}), container("two")]
    c.pod("shared", "a", spec={"containers": pair, "resources": {"requests": {"memory": "8Gi"}}})

    rows = c.rows()

    assert by_container(rows["meshed"], "oom_score_adj") == {"setup": 999, "proxy": 750, "app": 750}
    assert by_container(rows["shared"], "oom_score_adj") == {"one": 625, "two": 875}


def test_cores_are_pinned_for_whole_cpus_in_a_guaranteed_pod(c):
    pair = [container("whole", limits=WHOLE), container("part", limits=WHOLE | {"cpu": "1500m"})]
    c.pod("firm", "a", spec={"containers": pair})
    c.pod("loose", "b", **WHOLE)
    c.pod("shared", "b", **WHOLE, limits=WHOLE, spec={"resources": {"requests": WHOLE, "limits": WHOLE}})

    assert {name: by_container(row, "pinned_cores") for name, row in c.rows().items()} == {
        "firm": {"whole": 2, "part": 0},
        "loose": {"app": 0},
        "shared": {"app": 0},
    }


def test_the_kubelet_evicts_by_excess_and_priority_and_not_by_class(c):
    measure(c, c.pod("within", "a", memory="1Gi", priority=-5), memory="900Mi")
    measure(c, c.pod("best-effort", "a", cpu=None, memory=None), memory="100Mi")
    measure(c, c.pod("far-above", "a", memory="1Gi"), memory="2Gi")
    measure(c, c.pod("important", "a", priority=10), memory="8Gi")
    measure(c, c.pod("critical", "a", priority=2_000_000_000), memory="1Gi")

    node = c.audit()["nodes"][0]

    assert node["eviction_order"] == [f"default/{name}" for name in ("far-above", "best-effort", "important", "within")]
    assert node["eviction_order_by"] == "usage"


def test_without_metrics_the_order_is_marked_as_an_estimate(c):
    c.pod("firm", "a", **WHOLE, limits=WHOLE)
    c.pod("loose", "a")
    c.pod("unrequested", "a", memory=None, priority=10)

    node = c.audit()["nodes"][0]

    assert node["eviction_order"] == ["default/unrequested", "default/loose", "default/firm"]
    assert (node["eviction_order_by"], node["memory_usage_percent"]) == ("requests", None)


def test_static_pods_are_grouped_by_manifest_and_never_evicted(c):
    for node in "ab":
        for name in ("etcd", "scheduler"):
            pod = c.pod(f"{name}-{node}", node, annotations={"kubernetes.io/config.mirror": "1"})
            pod["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Node", "name": node}]

    result = c.audit()

    assert {row["workload"]: row["pods"] for row in result["workloads"]} == {
        "StaticPod/etcd": 2,
        "StaticPod/scheduler": 2,
    }
    assert [node["evictable"] for node in result["nodes"]] == [0, 0]
