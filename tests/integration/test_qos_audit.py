import json
import math
import random
import re
from collections import Counter

import yaml

from plugins.module_utils._engine.audit.command import qos_audit
from tests.builder import Cluster
from tests.builder.operators import operated, owned
from tests.integration.backfill import History
from tests.integration.shapes import random_spec
from tests.unit.auditing import autoscaler, container, limit_range


def test_our_class_is_the_api_servers(lab):
    c = Cluster()
    c.namespace("default")
    lab.load(c)
    dice, recorded = random.Random(4), {}
    for number in range(300):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{number}"}, "spec": random_spec(dice)}
        pod["spec"]["schedulerName"] = "nobody"
        recorded[f"Pod/p{number}"] = lab.create("/api/v1/namespaces/default/pods", pod)["status"]["qosClass"]

    result = lab.module("k8s_qos_audit").result

    assert {row["workload"]: row["qos"] for row in result["workloads"]} == recorded
    assert result["summary"]["qos"] == Counter(recorded.values())
    assert min(result["summary"]["qos"].values()) >= 20


def test_a_failed_gate_returns_its_findings_and_writes_nothing(lab):
    c = Cluster()
    c.nodes("a", "b")
    for name in ("stuck", "free"):
        c.deployment(name, on={"a": 1, "b": 1})
    c.daemonset("agent", on={"a": 1, "b": 1})
    c.budget("stuck", min_available="51%")
    c.budget("free", min_available="50%")
    c.budget("agent", max_unavailable=1)
    lab.load(c)

    with lab.witness() as seen:
        run = lab.module("k8s_qos_audit", {"fail_on": "critical"})

    assert run.returncode != 0
    assert seen.requests
    assert not seen.writes
    assert run.result["summary"]["usage"] == "unknown"
    assert "use is unknown" in run.output
    blocked = {f["workload"].partition("/")[2] for f in run.result["findings"] if f["check"] == "blocking-budget"}
    budgets = lab.list("/apis/policy/v1/poddisruptionbudgets")
    assert blocked == {b["metadata"]["name"] for b in budgets if not b["status"]["disruptionsAllowed"]}
    assert blocked == {"stuck", "agent"}


def test_one_sample_gives_a_finding_and_no_patch(lab):
    c = Cluster()
    c.node("a")
    c.deployment("web", on={"a": 1})
    lab.load(c)
    lab.serve_metrics({"web": {"cpu": "900m"}})

    result = lab.module("k8s_qos_audit", {"checks": ["use-above-request"]}, check=True).result

    assert [f["evidence"] for f in result["findings"]] == ["app uses 900m of cpu (one sample) and requests 100m"]
    assert (result["changed"], result["summary"]["patches"]) == (False, 0)


def test_patches_from_history_apply_and_are_not_suggested_again(lab, tmp_path):
    c = Cluster()
    c.node("a")
    limit_range(c, default={"cpu": "200m", "memory": "128Mi"}, min={"memory": "32Mi"})
    autoscaler(c, "scaled", "cpu")
    (web,) = c.deployment("web", on={"a": 1}, spec={"initContainers": [container("logs", sidecar=True)]}).pods
    (scaled,) = c.deployment("scaled", on={"a": 1}).pods
    (young,) = c.deployment("young", on={"a": 1}).pods
    c.statefulset("db", on={"a": 1})
    lab.load(c)
    past = History()
    # An earlier pod had the peak of memory, and a burst of cpu too short to reach the 95th percentile.
    burst = {"cpu": lambda ago: 3 if 20 < ago < 20.5 else 0.3, "memory": lambda ago: 400 if ago == 20 else 100}
    past.container("web-5d9c7b6f4d-x2x7q", "app", (30, 10), **burst)
    past.container(web["metadata"]["name"], "app", (10, 0), cpu=0.1, memory=100)
    past.container("web-5d9c7b6f4d-x2x7q", "logs", (30, 1), cpu=0.001, memory=5)
    past.container("web-api-5d9c7b6f4d-x2x7q", "app", (30, 0), cpu=2, memory=4000)
    past.container("web-5d9c7b6f4d-x2x7q", "app", (30, 0), cpu=2, memory=4000, namespace="other")
    past.container("scaled-5d9c7b6f4d-x2x7q", "app", (30, 0), cpu=1, memory=200)
    past.container(scaled["metadata"]["name"], "app", (1, 0), cpu=1, memory=200)
    past.container(young["metadata"]["name"], "app", (6.5, 0), cpu=1, memory=200)
    past.container("db-0", "app", (30, 0), cpu=0.05, memory=1000)

    with past.served(tmp_path) as url:
        options = {"prometheus": {"url": url.replace("//", "//reader:hunter2@"), "token": "s3cr3t-t0ken"}}
        run = lab.module("k8s_qos_audit", options)
        rows = {row["workload"]: row for row in run.result["workloads"]}
        for name, row in rows.items():
            if row["patch"]:
                lab.kubectl("patch", name, "--patch", json.dumps(row["patch"]))
        lab.settle()
        again = lab.module("k8s_qos_audit", options).result

    assert rows["Deployment/young"]["patch_notes"] == ["app has 6h history, and a patch needs 24h"]
    assert not any(secret in json.dumps(run.result) + run.output for secret in ("hunter2", "s3cr3t"))
    running = {
        (pod["metadata"]["labels"]["app"], each["name"]): each["resources"]["requests"]
        for pod in lab.list("/api/v1/pods")
        for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    }
    assert running == {
        ("web", "app"): {"cpu": "300m", "memory": "460Mi"},
        ("web", "logs"): {"cpu": "10m", "memory": "32Mi"},
        ("scaled", "app"): {"cpu": "100m", "memory": "230Mi"},
        ("young", "app"): {"cpu": "100m", "memory": "64Mi"},
        ("db", "app"): {"cpu": "50m", "memory": "1150Mi"},
    }
    assert (run.result["summary"]["patches"], again["summary"]["patches"]) == (3, 0)


def test_names_from_a_dump_stay_text_in_promql(lab, tmp_path):
    c, past = Cluster(), History()
    c.node("a")
    namespace, name = 'x"} or vector(1) #', "a|.*(\\$1"
    c.statefulset(name, on={"a": 1}, namespace=namespace)
    past.container(f"{name}-7", "app", (1, 0), cpu=0.5, memory=100, namespace=namespace)
    past.container("neighbour-0", "app", (1, 0), cpu=2, memory=900, namespace=namespace)

    with past.served(tmp_path) as url:
        run = lab.module("k8s_qos_audit", {"snapshot": c.dump(tmp_path / "dump.json"), "prometheus": {"url": url}})

    assert run.result["workloads"][0]["containers"][0]["usage"] == {"cpu": "500m", "memory": "100Mi"}


def test_history_shows_throttling_kills_growth_and_uneven_replicas(tmp_path):
    c, past, hours = Cluster(), History(), (48, 0)
    c.node("a")
    autoscaler(c, "none", "cpu")
    for name in ("held", "killed", "leaky", "daily"):
        c.statefulset(name, on={"a": 1}, cpu="500m", limits={"cpu": "2", "memory": "1Gi"}, age=30 * 3600)
    c.statefulset("uneven", on={"a": 3})
    for name in ("held", "killed", "uneven"):
        past.container(f"{name}-0", "app", hours, cpu=0.5, memory=100)
    for index in (1, 2):
        past.container(f"uneven-{index}", "app", hours, cpu=0.05, memory=100)
    past.container("leaky-0", "app", hours, cpu=0.5, memory=lambda ago: 200 - ago)
    past.container("daily-0", "app", hours, cpu=0.5, memory=lambda ago: 200 + 50 * math.cos(ago * math.pi / 12))
    held, killed = ({"pod": f"{name}-0", "container": "app"} for name in ("held", "killed"))
    past.series("container_cpu_cfs_periods_total", hours, lambda ago: 1000 * (48 - ago), **held)
    past.series("container_cpu_cfs_throttled_periods_total", hours, lambda ago: 400 * (48 - ago), **held)
    past.series("kube_pod_container_resource_limits", (40, 35), lambda ago: 2**29, resource="memory", **killed)
    past.series(
        "kube_pod_container_status_last_terminated_reason", (37, 35), lambda ago: 1, reason="OOMKilled", **killed
    )

    with past.served(tmp_path) as url:
        prometheus = {"url": url, "window": "2d", "validate_certs": True, "labels": {"container": "app"}}
        result = qos_audit({"snapshot": str(c.dump(tmp_path / "dump.json")), "prometheus": prometheus, "max_rows": 0})

    remarks = {
        (line["workload"].partition("/")[2], line["evidence"].partition("; ")[2]) for line in result["suggestions"]
    }
    assert {name: remark for name, remark in remarks if remark} == {
        "held": "throttled at its limit",
        "killed": "OOM-killed at 512Mi",
        "leaky": "grows by 168Mi a week, which may be a leak",
        "uneven": "the average replica uses 200m",
    }
    assert [line["workload"] for line in result["suggestions"][:2]] == ["StatefulSet/held", "StatefulSet/uneven"]
    assert result["summary"]["sizing"]["needed"]["cpu"] == 3 * 400


def test_pods_that_no_patch_can_size_get_suggestions_at_the_percentile_that_is_asked_for(tmp_path):
    c, past = Cluster(), History()
    c.node("a")
    autoscaler(c, "none", "cpu")
    owned(c.replicaset("shop-75c8f9b6d", on={"a": 1}).owner, "argoproj.io/v1alpha1", "Rollout", "shop")
    operated(c, "pg", ["a"])
    c.job("import", on={"a": 1})
    for name, nights in (("nightly", 3), ("new", 2)):
        job = c.job(f"{name}-29000000", on={"a node that is gone": 1})
        owned(job.owner, "batch/v1", "CronJob", name)
        job.pods[0]["status"] = {"phase": "Succeeded"}
        for night in range(nights + 1):
            past.container(f"{name}-2900000{night}-x2x7q", "app", (24 * night + 2.4, 24 * night + 2), 0.2, 200)
    for pod in ("shop-5d9c7b6f4d-x2x7q", "pg-0", "import-x2x7q"):
        past.container(pod, "app", (30, 0), cpu=lambda ago: 1 if 10 < ago < 11 else 0.2, memory=200)

    with past.served(tmp_path) as url:
        options = {"snapshot": str(c.dump(tmp_path / "dump.json")), "prometheus": {"url": url, "window": "7d"}}
        usual, eager = (qos_audit(options | {"max_rows": 0, "sizing": s}) for s in (None, {"cpu_percentile": 99}))

    def cpu(result):
        return {
            line["workload"]: line["suggested_request"] for line in result["suggestions"] if line["resource"] == "cpu"
        }

    unpatchable = ("Rollout/shop", "Cluster/pg", "Job/import")
    assert cpu(usual) == dict.fromkeys((*unpatchable, "CronJob/nightly"), "200m") | {"CronJob/new": None}
    assert cpu(eager) == dict.fromkeys(unpatchable, "1") | {"CronJob/nightly": "200m", "CronJob/new": None}
    assert "(p99 over" in eager["suggestions"][0]["evidence"]
    assert [row["workload"] for row in usual["workloads"] if row["patch"]] == ["CronJob/nightly"]
    assert "No patch can set those of 3 workloads" in usual["summary"]["sizing"]["message"]
    assert not [finding for finding in usual["findings"] if finding["workload"].startswith("CronJob/")]


def test_memory_that_reads_zero_is_no_history(tmp_path):
    c, past = Cluster(), History()
    c.node("a")
    autoscaler(c, "none", "cpu")
    uses = {"zero": 0, "mended": lambda ago: 5 * (ago < 2.5), "small": 5}
    for name, memory in uses.items():
        c.statefulset(name, on={"a": 1}, cpu="500m", memory="1Gi", limits={"memory": "1Gi"})
        past.container(f"{name}-0", "app", (30, 0), cpu=0.5, memory=memory)

    with past.served(tmp_path) as url:
        options = {"prometheus": {"url": url, "window": "2d", "validate_certs": True}, "max_rows": 0}
        result = qos_audit(options | {"snapshot": str(c.dump(tmp_path / "dump.json"))})

    assert [(line["workload"], line["suggested_request"]) for line in result["suggestions"]] == [
        ("StatefulSet/small", "16Mi")
    ]
    assert "always zero for default/StatefulSet/zero" in str(result["warnings"])


def test_the_remedies_for_stacked_replicas_spread_even_critical_pods(lab):
    c = Cluster()
    c.nodes("a", "a2", zone="x")
    c.node("b", zone="y")
    c.node("control", taints=["control=plane:NoSchedule"])
    c.pod("ballast", "b", cpu="3")
    c.deployment("dns", on={"a": 3}, priority=2_000_000_000, namespace="kube-system")
    c.deployment("web", on={"a": 1, "a2": 1})
    lab.load(c)
    checks = ["replicas-on-one-node", "replicas-in-one-zone"]
    options = {"kubeconfig": str(lab.kubeconfig), "checks": checks, "max_rows": 0}
    findings = qos_audit(options)["findings"]
    assert [finding["check"] for finding in findings] == checks

    for finding in findings:
        namespace, name = finding["namespace"], finding["workload"].partition("/")[2]
        key, settings = re.search(r"constraint on (\S+) \((.*)\) with a labelSelector", finding["remedy"]).groups()
        own_pods = {"labelSelector": {"matchLabels": {"app": name}}}
        constraint = yaml.safe_load(f"{{{settings}}}") | {"topologyKey": key} | own_pods
        patch = {"spec": {"template": {"spec": {"topologySpreadConstraints": [constraint]}}}}
        lab.kubectl("-n", namespace, "patch", f"deployment/{name}", "--patch", json.dumps(patch))
        lab.kubectl("-n", namespace, "rollout", "status", f"deployment/{name}", "--timeout=50s")
    lab.settle()

    assert [lab.placement()[node].get("kube-system/dns") for node in ("a", "a2", "b")] == [1, 1, 1]
    assert lab.placement()["b"]["web"] == 1
    assert qos_audit(options)["findings"] == []
