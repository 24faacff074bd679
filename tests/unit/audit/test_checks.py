import pytest

from tests.builder import timestamp
from tests.unit.auditing import Audited, autoscaler, container, kill_for_memory, limit_range, measure

BOTH = {"a": 1, "b": 1}


@pytest.fixture
def c(tmp_path):
    return Audited(tmp_path)


def test_a_sound_workload_has_no_finding(c):
    web = c.deployment("web", on=BOTH, limits={"memory": "64Mi"})
    c.budget("web", max_unavailable=1)
    measure(c, web.pods[0], cpu="80m", memory="40Mi")

    result = c.audit()

    assert [row["workload"] for row in result["workloads"]] == ["Deployment/web"]
    assert result["findings"] == []
    assert result["summary"]["skipped"] == {}


def test_missing_requests_are_found_once_for_all_replicas(c):
    c.deployment("web", on={"a": 5}, memory=None)
    c.deployment("limited", on=BOTH, cpu=None, memory=None, limits={"cpu": "1", "memory": "1Gi"})
    c.deployment("setup", on=BOTH, spec={"initContainers": [container("migrate")]})
    c.deployment("meshed", on=BOTH, spec={"initContainers": [container("proxy", sidecar=True)]})
    c.pod("shared", "a", cpu=None, memory=None, spec={"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}})

    findings = c.audit("missing-requests")["findings"]

    assert [(f["id"], f["evidence"]) for f in findings] == [
        ("missing-requests:default/Deployment/web", "no memory request in app"),
        ("missing-requests:default/Deployment/meshed", "no cpu request in proxy; no memory request in proxy"),
    ]


def test_a_system_component_needs_no_memory_limit(c):
    c.deployment("web", on=BOTH)
    c.deployment("dns", on=BOTH, priority=2_000_000_000)
    c.pod("shared", "a", spec={"resources": {"limits": {"memory": "1Gi"}}})

    assert list(c.found("missing-memory-limit")) == ["web"]


def test_limits_far_above_requests(c):
    c.pod("memory", "a", limits={"memory": "257Mi"})
    c.pod("cpu", "a", limits={"cpu": "1001m"})
    c.pod("at-the-edge", "a", limits={"cpu": "1", "memory": "256Mi"})

    found = c.found("limit-far-above-request")

    assert {name: f["severity"] for name, f in found.items()} == {"memory": "warning", "cpu": "info"}
    assert found["memory"]["evidence"] == "app requests 64Mi of memory and may take 257Mi"


def test_a_limit_range_stands_in_for_what_a_pod_lacks(c):
    limit_range(c, "shop", default={"memory": "512Mi"}, defaultRequest={"cpu": "50m"})
    c.deployment("old", on={"a": 1}, namespace="shop", cpu=None, memory=None)
    c.deployment("new", on={"a": 1}, namespace="shop", memory="512Mi", limits={"memory": "512Mi"})
    c.deployment("elsewhere", on={"a": 1}, cpu=None, memory=None)

    assert list(c.found("missing-requests")) == list(c.found("missing-memory-limit")) == ["elsewhere"]
    ((name, finding),) = c.found("predates-limit-range").items()
    assert name == "old"
    assert "app limits.memory 512Mi" in finding["evidence"]
    assert c.rows()["old"]["qos"] == "BestEffort"


def test_high_priority_with_weak_qos(c):
    c.pod("bare", "a", priority=1000, cpu=None, memory=None)
    c.pod("no-memory", "a", priority=1000, memory=None)
    c.pod("ordinary", "a", priority=999, cpu=None, memory=None)
    c.pod("requested", "a", priority=1000)
    c.pod("safe-from-oom", "a", priority=2_000_001_000, memory=None)

    assert c.found("high-priority-weak-qos").keys() == {"bare", "no-memory"}


def test_an_empty_dir_is_bounded_by_its_own_limit_or_the_pods(c):
    def volume(**empty_dir):
        return {"volumes": [{"name": "tmp", "emptyDir": empty_dir}]}

    c.pod("disk", "a", spec=volume(), limits={"memory": "1Gi"})
    c.pod("memory", "a", spec=volume(medium="Memory"), limits={"ephemeral-storage": "1Gi"})
    c.pod("sized", "a", spec=volume(sizeLimit="1Gi"))
    c.pod("disk-limit", "a", spec=volume(), limits={"ephemeral-storage": "1Gi"})
    c.pod("memory-limit", "a", spec=volume(medium="Memory"), limits={"memory": "1Gi"})

    found = c.found("unbounded-empty-dir")

    assert {name: f["severity"] for name, f in found.items()} == {"memory": "warning", "disk": "info"}


def test_ephemeral_storage_is_checked_on_request(c):
    c.pod("open", "a")
    c.pod("bounded", "a", limits={"ephemeral-storage": "1Gi"})

    assert list(c.found("unbounded-ephemeral-storage")) == ["open"]
    assert "unbounded-ephemeral-storage" in c.audit("all")["summary"]["by_check"]
    assert "unbounded-ephemeral-storage" not in c.audit()["summary"]["by_check"]


def test_oom_kills_are_found_in_running_and_in_finished_pods(c):
    web = c.deployment("web", on={"a": 3}, limits={"memory": "64Mi"})
    kill_for_memory(web.pods[0])
    kill_for_memory(web.pods[1])
    (dead,), (done,) = c.job("import", on={"a": 1}).pods, c.job("export", on={"a": 1}).pods
    dead["status"]["phase"], done["status"]["phase"] = "Failed", "Succeeded"
    dead["status"]["containerStatuses"][0]["state"] = {"terminated": {"reason": "OOMKilled"}}

    found = c.found("oom-killed")

    assert found["web"]["evidence"].endswith("-00000 and 1 more (limit 64Mi)")
    assert "no limit" in found["import"]["evidence"]
    assert c.rows().keys() == {"web", "import"}


def test_use_is_judged_by_the_busiest_replica(c):
    web = c.deployment("web", on=BOTH, cpu="1", memory="1Gi", limits={"memory": "1Gi"})
    measure(c, web.pods[0], cpu="10m", memory="10Mi")
    measure(c, web.pods[1], cpu="2", memory="950Mi")

    assert {f["check"]: f["evidence"] for f in c.audit()["findings"]} == {
        "memory-near-limit": "app uses 950Mi of memory (one sample), 93% of its limit",
        "use-above-request": "app uses 2 of cpu (one sample) and requests 1",
    }
    assert "patch" not in c.rows()["web"]


def test_small_gaps_and_old_samples_are_no_finding(c):
    measure(c, c.pod("idle", "a", cpu="2"), cpu="20m", memory="60Mi")
    measure(c, c.pod("tiny", "a", cpu="50m"), cpu="1m", memory="2Mi")
    measure(c, c.pod("stale", "a", cpu="2"), age=600, cpu="20m", memory="60Mi")

    assert list(c.found("use-below-request")) == ["idle"]


def test_pod_level_resources_are_compared_with_the_use_of_the_pod(c):
    own = {"resources": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}}
    measure(c, c.pod("shared", "a", cpu=None, memory=None, spec=own), cpu="900m", memory="1000Mi")

    assert list(c.audit()["summary"]["by_check"]) == ["memory-near-limit"]


def test_the_remedy_minds_an_autoscaler(c):
    for name in ("scaled", "fixed"):
        measure(c, c.deployment(name, on={"a": 1}).pods[0], cpu="1", memory="64Mi")
    autoscaler(c, "scaled", "cpu")

    found = c.found("use-above-request")

    assert {name: "Autoscaler" in f["remedy"] for name, f in found.items()} == {"scaled": True, "fixed": False}


def test_overcommitted_nodes(c):
    c.nodes("c", "d")
    c.pod("within", "a", limits={"memory": "16Gi"})
    c.pod("above", "b", limits={"memory": "17Gi"})
    c.pod("far-above", "c", limits={"memory": "32Gi"})
    c.pod("squeezed", "d", cpu="5")

    found = c.found("overcommitted-node")

    assert {name: f["severity"] for name, f in found.items()} == {"d": "critical", "c": "warning", "b": "info"}
    assert found["c"]["id"] == "overcommitted-node:c"


def test_only_replicated_workloads_need_a_budget(c):
    c.deployment("web", on=BOTH)
    c.deployment("single", on={"a": 1})
    c.daemonset("agent", on=BOTH)
    c.job("batch", on=BOTH)
    c.statefulset("db", on=BOTH)
    c.budget("db", max_unavailable=1)

    assert list(c.found("missing-budget")) == ["web"]


def test_budgets_that_were_not_read_are_not_called_missing(c):
    c.deployment("web", on=BOTH)

    result = c.audit("missing-budget")

    assert result["findings"] == []
    assert result["summary"]["skipped"] == {"missing-budget": "PodDisruptionBudgets are unknown"}


@pytest.mark.parametrize("primary", [0, 2])
def test_the_budgets_of_every_pod_count_and_overlap_only_on_one_pod(c, primary):
    for index, pod in enumerate(c.statefulset("db", on={"a": 2, "b": 1}).pods):
        pod["metadata"]["labels"]["role"] = "primary" if index == primary else "replica"
    c.budget("primary", min_available=1, selector={"role": "primary"})

    assert "PodDisruptionBudget primary has minAvailable 1" in c.found("blocking-budget")["db"]["evidence"]
    assert "switch over" in c.found("blocking-budget")["db"]["remedy"]
    assert not c.found("missing-budget")

    c.budget("replicas", min_available=0, selector={"role": "replica"})
    assert not c.found("overlapping-budgets")
    assert "replicas has minAvailable 0" in c.found("ineffective-budget")["db"]["evidence"]

    c.budget("leader", min_available=1, selector={"role": "primary"})
    assert c.found("overlapping-budgets")["db"]["evidence"].endswith("cover its pods: leader, primary")


def test_a_namespaces_annotations_are_found_on_what_they_keep_from_a_drain(c):
    c.namespace("default")["metadata"]["annotations"] = {"evenkeel/exclude": "true"}
    c.deployment("web", on={"a": 1})
    c.deployment("willing", on={"a": 1}, annotations={"evenkeel/exclude": "false"})
    c.daemonset("agent", on={"a": 1}, annotations={"evenkeel/surge": "no"})
    c.job("report", on={"a": 1})

    assert list(c.found("restricted-by-team")) == ["web"]
    assert list(c.found("unreadable-annotation")) == ["agent"]


def test_two_budgets(c):
    c.deployment("web", on=BOTH)
    c.deployment("api", on=BOTH)
    c.budget("web", max_unavailable=1)
    c.budget("everything", max_unavailable=1, selector={})

    ((name, finding),) = c.found("overlapping-budgets").items()

    assert name == "web"
    assert finding["evidence"].endswith("everything, web")


@pytest.mark.parametrize(
    ("rule", "blocks"),
    [
        ({"max_unavailable": 0}, True),
        ({"max_unavailable": "0%"}, True),
        ({"max_unavailable": "1%"}, False),
        ({"min_available": 3}, True),
        ({"min_available": 2}, False),
        ({"min_available": "67%"}, True),
        ({"min_available": "66%"}, False),
    ],
)
def test_a_budget_blocks_only_if_it_would_with_every_replica_ready(c, rule, blocks):
    c.deployment("web", on={"a": 2}, replicas=3, unready=1)
    c.budget("web", **rule)

    assert bool(c.found("blocking-budget")) is blocks


@pytest.mark.parametrize(("min_available", "blocked"), [(3, set()), (4, {"web", "api"})])
def test_a_budget_counts_every_workload_that_it_covers(c, min_available, blocked):
    c.deployment("web", on=BOTH, unready=1)
    c.deployment("api", on=BOTH)
    c.budget("both", min_available=min_available, selector={})

    assert c.found("blocking-budget").keys() == blocked


def test_replicas_on_one_node_or_in_one_zone(c):
    c.nodes("x1", "x2", zone="x")
    c.deployment("stacked", on={"x1": 2})
    c.deployment("zonal", on={"x1": 1, "x2": 1})
    c.job("batch", on={"x1": 2})
    assert c.found("replicas-in-one-zone") == {}

    c.node("y1", zone="y")
    c.deployment("spread", on={"x1": 2, "y1": 1})
    leaving = c.deployment("leaving", on={"x1": 2}).pods[0]
    leaving["metadata"]["deletionTimestamp"] = timestamp(c.now)

    assert list(c.found("replicas-on-one-node")) == ["stacked"]
    assert list(c.found("replicas-in-one-zone")) == ["zonal"]
    assert list(c.found("replicas-on-one-node", node_selector="kubernetes.io/hostname=x1")) == ["stacked"]
