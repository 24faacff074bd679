"""The lab does what the other tests rely on."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime

import pytest
import urllib3

from tests.builder import Cluster, amount, is_ready
from tests.lab import ApiError, everyday, wait_until
from tests.lab.api import Api
from tests.lab.binaries import CHECKOUT
from tests.lab.mutations import add_sidecar, replace_auto_image, send_to_pool
from tests.lab.pods import condition, is_active, node_of, path_of, workload_of

PODS = "/api/v1/pods"
METRICS = "/apis/metrics.k8s.io/v1beta1"


def name(raw):
    return raw["metadata"]["name"]


def two_nodes(lab, on=None):
    c = Cluster()
    c.nodes("a", "b")
    web = c.deployment("web", on=on or {"a": 2})
    lab.load(c)
    return [name(pod) for pod in web.pods]


def pods_of(lab, workload):
    return [pod for pod in lab.list(PODS) if workload_of(pod) == workload and is_active(pod)]


def test_controllers_adopt_every_kind_of_pod_where_it_is(lab):
    c = Cluster()
    c.nodes("a", "b", "c", zone="east")
    c.namespace("shop", labels={"team": "sales"})
    c.volume("data", zone="east")
    c.service("web")
    c.deployment("web", on={"a": 3, "b": 1}, unready=1, priority=1000)
    c.replicaset("cart", on={"b": 2}, namespace="shop", priority=2_000_000_000)
    c.statefulset("db", on={"a": 1, "b": 1}, annotations={"note": "<é&>"}, requests={"example.test/gpu": 1})
    c.daemonset("agent", on={"a": 1, "b": 1})
    c.job("batch", on={"a": 2})
    c.deployment("huge", on={None: 1}, cpu="64")
    c.pod("failed", on="c", age=7200)["status"] = {"phase": "Failed"}
    budget = c.budget("web", max_unavailable="50%")

    with lab.witness() as seen:
        lab.load(c)
        time.sleep(0.5)

    def essence(pods):
        return {
            (p["metadata"]["uid"], p["metadata"]["creationTimestamp"], p["spec"].get("nodeName"), is_ready(p))
            for p in pods
        }

    assert essence(lab.list(PODS)) == essence(raw for raw in c.objects if raw["kind"] == "Pod")
    assert lab.placement() == {
        "a": {"web": 3, "db": 1, "agent": 1, "batch": 2},
        "b": {"web": 1, "shop/cart": 2, "db": 1, "agent": 1},
        "c": {},
    }
    assert not seen.deleted
    assert len(lab.list("/apis/apps/v1/controllerrevisions")) == 2
    assert len(lab.list("/apis/apps/v1/replicasets")) == 3
    assert lab.list("/apis/policy/v1/poddisruptionbudgets")[0]["status"].items() >= budget["status"].items()
    assert lab.list("/api/v1/persistentvolumeclaims")[0]["status"]["phase"] == "Bound"
    assert not any(node["spec"].get("taints") for node in lab.list("/api/v1/nodes"))


def test_the_cluster_agrees_with_the_builder_on_limits_quotas_and_claims(lab):
    c = Cluster()
    c.node("a", zone="east", os="linux", arch="arm64")
    c.node("b", zone="west", cpu="64")
    c.deployment("young", on={"a": 2}, min_ready_seconds=7200, max_surge=0, max_unavailable=1)
    sick = c.deployment("sick", on={"a": 1}, strategy="Recreate", unready=1, unready_for=30)
    init = {"resources": {"requests": {"cpu": "600m"}}}
    c.statefulset("db", on={"a": 1}, claim="data", spec={"initContainers": [init]})
    c.network_policy("db", allow_from={"app": "young"})
    limits = c.limit_range(default_request={"cpu": "10m"}, maximum={"cpu": "2"}, minimum={"memory": "1Mi"})
    quota = c.quota({"pods": 4, "requests.cpu": "2", "memory": "1Gi"})
    lab.load(c)

    def stored(raw):
        return lab.get(f"{lab.api.path_for(raw)}/{name(raw)}")

    def amounts(quota):
        return {resource: amount(used) for resource, used in quota["status"]["used"].items()}

    assert stored(limits)["spec"] == limits["spec"]
    assert amounts(stored(quota)) == amounts(quota) == {"pods": 4, "requests.cpu": 0.9, "memory": 2**28}
    for raw in (raw for raw in c.objects if raw["kind"] == "Deployment"):
        assert stored(raw)["spec"]["strategy"] == raw["spec"]["strategy"]
        assert stored(raw)["status"].get("availableReplicas", 0) == raw["status"]["availableReplicas"] == 0
    turned = datetime.fromisoformat(condition(stored(sick.pods[0]), "Ready")["lastTransitionTime"])
    assert turned.timestamp() == pytest.approx(c.now - 30, abs=1)
    assert lab.get("/api/v1/nodes/a")["status"]["nodeInfo"]["architecture"] == "arm64"

    with lab.witness(patience=60) as seen:
        lab.evict("db-0")
        wait_until(lambda: any(map(is_ready, pods_of(lab, "db"))))

    # Node b is far emptier, but the pod's disk is in the other zone.
    assert [landing.to_node for landing in seen.landings] == ["a"]


def test_an_everyday_cluster_loads_as_it_was_built(lab):
    c = everyday.one_empty_node()

    with lab.witness() as seen:
        lab.load(c)

    built = {raw["metadata"]["uid"] for raw in c.objects if raw["kind"] == "Pod"}
    assert {pod["metadata"]["uid"] for pod in lab.list(PODS) if is_ready(pod)} == built
    assert not (seen.deleted or seen.pending)
    assert lab.placement()["node-004"] == {"kube-system/network": 1, "kube-system/logs": 1}


@pytest.mark.parametrize(
    ("build", "nodes", "emptiest"),
    [
        (everyday.one_empty_node, 4, 0.02),
        (everyday.after_an_upgrade, 20, 0.3),
        (everyday.three_pools, 100, 0.3),
        (lambda seed, now: everyday.everyday(7, seed, now), 7, 0.4),
    ],
)
def test_everyday_clusters_are_seeded_lopsided_and_mostly_single_replicas(build, nodes, emptiest):
    objects = build(1, now=0).objects
    room = {name(raw): raw["status"]["allocatable"] for raw in objects if raw["kind"] == "Node"}
    shares = {"cpu": Counter(), "memory": Counter()}
    for pod in (raw for raw in objects if raw["kind"] == "Pod"):
        for container in pod["spec"]["containers"]:
            for resource, asked in container["resources"]["requests"].items():
                shares[resource][node_of(pod)] += amount(asked) / amount(room[node_of(pod)][resource])
    replicas = [raw["spec"]["replicas"] for raw in objects if raw["kind"] in ("Deployment", "StatefulSet")]

    assert objects == build(1, now=0).objects != build(2, now=0).objects
    assert len(room) == nodes
    assert all(min(each.values()) < emptiest and 0.65 < max(each.values()) <= 1 for each in shares.values())
    assert 0.6 < replicas.count(1) / len(replicas) < 0.85


def test_a_reset_leaves_nothing(lab):
    c = Cluster()
    c.node("a")
    c.namespace("default", labels={"team": "sales"})
    c.deployment("web", on={"a": 2}, namespace="shop")
    lab.load(c)
    lab.serve_metrics()

    lab.reset()

    assert lab.list(PODS) == lab.list("/api/v1/nodes") == []
    assert "team" not in lab.get("/api/v1/namespaces/default")["metadata"]["labels"]
    with pytest.raises(ApiError, match="404"):
        lab.get(f"{METRICS}/nodes")


def test_a_cluster_is_not_settled_while_the_kubelet_has_not_heard_of_a_pod(lab):
    c = Cluster()
    c.node("a")
    lab.load(c)
    lab.kubelet.pods.close()

    lab.add(c.pod("new", on="a"))

    with pytest.raises(TimeoutError, match="Pod new"):
        lab.settle(0.2)


def test_the_witness_sees_a_move_and_who_wrote(lab):
    first, _ = two_nodes(lab)
    operator = Api(lab.server, lab.token, lab.ca_file)

    with lab.witness() as seen:
        operator.list(PODS)
        operator.patch("/api/v1/nodes/a", {"spec": {"taints": [{"key": "evenkeel/steer", "effect": "NoSchedule"}]}})
        operator.evict(first)

    assert [(pod.name, pod.workload, pod.node) for pod in seen.evicted] == [(first, "web", "a")]
    assert [(landing.from_node, landing.to_node) for landing in seen.landings] == [("a", "b")]
    assert not (seen.bounced or seen.pending or seen.outages)
    assert seen.most_down == {"web": 1}
    assert seen.steered == seen.steering_left == {"a"}
    assert [(write.verb, write.resource) for write in seen.writes] == [("patch", "nodes"), ("create", "pods/eviction")]
    assert len(seen.requests) == 3


def test_the_witness_sees_an_outage_a_bounce_and_a_pending_pod(lab):
    c = Cluster()
    c.node("a")
    c.node("b", cordoned=True)
    c.statefulset("db", on={"a": 2}, parallel=True)
    stuck = c.deployment("stuck", on={"b": 1}, spec={"nodeSelector": {"kubernetes.io/hostname": "b"}})
    lab.load(c)
    lab.kubelet.never_ready.add("db")

    with lab.witness() as seen:
        for pod in ("db-0", "db-1", name(stuck.pods[0])):
            lab.evict(pod)

    assert seen.outages == {"db"}
    assert sorted(landing.replacement.name for landing in seen.bounced) == ["db-0", "db-1"]
    assert [pod.workload for pod in seen.pending] == ["stuck"]
    assert not any(map(is_ready, lab.list(PODS)))
    assert not seen.writes


def test_troubles_strike_only_their_pods_and_end_when_lifted(lab):
    c = Cluster()
    c.nodes("a", "broken")
    c.namespace("shop")
    c.pod("old", on="a")
    lab.load(c)
    kubelet = lab.kubelet

    def tight(pod):
        return pod["spec"]["containers"][0]["resources"].get("limits", {}).get("memory") == "64Mi"

    troubles = [
        kubelet.slow_start(600, workload="slow"),
        kubelet.fail_starts(node="broken"),
        kubelet.fail_starts("CreateContainerConfigError", namespace="shop"),
        kubelet.hold_in_init(workload="migrating"),
        kubelet.crash(after=0.1, workload="crashing", node="a"),
        kubelet.crash(workload="healthy", node="broken"),
        kubelet.crash(reason="OOMKilled", when=tight),
    ]
    with lab.witness(patience=60) as seen:
        troubles.append(kubelet.crash(workload="old", existing=True, restarts=7))
        for pod in ("healthy", "slow", "crashing"):
            lab.add(c.pod(pod, on="a"))
        lab.add(c.pod("stuck", on="broken"))
        lab.add(c.pod("cart", on="a", namespace="shop"))
        lab.add(c.pod("migrating", on="a", spec={"initContainers": [{}]}))
        lab.add(c.pod("tight", on="a", limits={"memory": "64Mi"}))

    def story(pod):
        first = (pod["status"].get("initContainerStatuses") or pod["status"]["containerStatuses"])[0]
        state = first["state"].get("waiting", {}).get("reason") or next(iter(first["state"]))
        end = first["lastState"].get("terminated", {}).get("reason")
        return pod["status"]["phase"], is_ready(pod), state, first["restartCount"], end

    assert {name(pod): story(pod) for pod in lab.list(PODS)} == {
        "healthy": ("Running", True, "running", 0, None),
        "slow": ("Running", False, "running", 0, None),
        "stuck": ("Pending", False, "ContainerCreating", 0, None),
        "cart": ("Pending", False, "CreateContainerConfigError", 0, None),
        "migrating": ("Pending", False, "running", 0, None),
        "crashing": ("Running", False, "CrashLoopBackOff", 1, "Error"),
        "tight": ("Running", False, "CrashLoopBackOff", 1, "OOMKilled"),
        "old": ("Running", False, "CrashLoopBackOff", 7, "Error"),
    }
    assert seen.downtime.keys() == {"crashing", "old"}
    (old,) = pods_of(lab, "old")
    born = old["metadata"]["creationTimestamp"]
    assert condition(old, "Initialized")["lastTransitionTime"] == born < condition(old, "Ready")["lastTransitionTime"]

    for trouble in troubles:
        trouble.lift()
    lab.settle()
    assert len({pod["status"]["podIP"] for pod in lab.list(PODS) if is_ready(pod)}) == 8

    flapping = kubelet.crash(after=0.05, back_off=0.05, workload="healthy", existing=True)
    slow_stop = kubelet.slow_stop(600, workload="slow")
    for pod in ("slow", "stuck"):
        lab.evict(pod)
    wait_until(lambda: story(pods_of(lab, "healthy")[0])[3] > 1 and "stuck" not in map(name, lab.list(PODS)))
    flapping.lift()
    lab.settle()
    assert "slow" in map(name, lab.list(PODS))
    slow_stop.lift()
    wait_until(lambda: "slow" not in map(name, lab.list(PODS)))


def test_webhooks_mutate_and_refuse_also_in_dry_runs(lab):
    c = Cluster()
    c.node("a")
    c.node("pooled", labels={"pool": "mesh"}, taints=["pool=mesh:NoSchedule"])
    (old,) = c.deployment("web", on={"a": 1}, spec={"containers": [{"image": "auto"}]}).pods
    lab.load(c)
    operator = Api(lab.server, lab.token, lab.ca_file)
    mutating = lab.mutate_pods(add_sidecar(cpu="1"), send_to_pool("pool", "mesh"), replace_auto_image("proxy:1"))
    refusing_us = lab.refuse_pods(user="operator")
    lab.refuse_pods("UPDATE")

    lab.evict(name(old))
    wait_until(lambda: lab.placement() == {"a": {}, "pooled": {"web": 1}})

    (new,) = pods_of(lab, "web")
    app, sidecar = new["spec"]["containers"]
    assert (app["image"], sidecar["resources"]["requests"]["cpu"]) == ("proxy:1", "1")
    dry_run = ("/api/v1/namespaces/default/pods?dryRun=All", c.pod("trial"))
    with pytest.raises(ApiError, match="denied the request"):
        operator.create(*dry_run)
    with pytest.raises(ApiError, match="denied the request"):
        operator.patch(f"{path_of(new)}?dryRun=All", {"metadata": {"labels": {"a": "b"}}})
    refusing_us.refusing = False
    assert operator.create(*dry_run)["spec"]["nodeSelector"] == {"pool": "mesh"}
    assert {(review.user, review.dry_run) for review in mutating.reviews} == {("lab", False), ("operator", True)}


def test_the_witness_follows_a_surge_a_rollback_and_a_stray(lab):
    c = Cluster()
    c.node("a", cordoned=True)
    c.node("b")
    moved, restored, stray = (c.deployment(app, on={"a": 1}).pods[0] for app in ("my-web", "back", "stray"))
    c.service("my-web")
    lab.load(c, controllers=["garbage-collector-controller"])

    def control(pod, controlled):
        labels = {"pod-template-hash": pod["metadata"]["labels"]["pod-template-hash"] if controlled else None}
        owners = [pod["metadata"]["ownerReferences"][0] | {"controller": controlled}]
        lab.patch(path_of(pod), {"metadata": {"labels": labels, "ownerReferences": owners}})

    def replacement(workload):
        return wait_until(lambda: [pod for pod in pods_of(lab, workload) if node_of(pod) == "b" and is_ready(pod)])[0]

    with lab.witness(patience=60) as seen:
        for pod in (moved, restored, stray):
            control(pod, False)
        lab.evict(first_try := name(replacement("my-web")))
        second_try = name(replacement("my-web"))
        lab.evict(name(moved))
        cost = {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}}
        lab.patch(path_of(replacement("back")), cost)
        control(restored, True)
        wait_until(lambda: len(pods_of(lab, "back")) == 1)
        replacement("stray")

    assert [(each.evicted.name, each.replacement.name) for each in seen.landings] == [(name(moved), second_try)]
    assert [pod.name for pod in seen.retried] == [first_try]
    assert [pod.workload for pod in seen.released] == ["my-web", "back", "stray"]
    assert [pod.workload for pod in seen.restored + seen.strays] == ["back", "stray"]
    assert seen.fewest_ready == {"my-web": 1, "back": 1, "stray": 1}
    assert seen.fewest_endpoints == {"my-web": 1}
    assert not (seen.downtime or seen.service_outages)

    lab.delete("/apis/apps/v1/namespaces/default/deployments/stray")
    wait_until(lambda: not pods_of(lab, "stray"), "the garbage collector")


def test_the_witness_sees_downtime_preemption_and_who_evicted(lab):
    c = Cluster()
    c.node("a")
    c.node("small", cpu="1")
    c.statefulset("db", on={"a": 1})
    web = c.deployment("web", on={"a": 2}, namespace="shop")
    c.service("db")
    c.service("web", namespace="shop")
    c.pod("victim", on="small", cpu="1")
    c.pod("important", on="a", priority=1000)
    lab.load(c)
    operator = Api(lab.server, lab.token, lab.ca_file)
    slow = lab.kubelet.slow_start(600)

    with lab.witness(patience=60) as seen:
        trial = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-0"}}
        operator.create("/api/v1/namespaces/default/pods/db-0/eviction", trial | {"deleteOptions": {"dryRun": ["All"]}})
        lab.evict("db-0")
        operator.evict(name(web.pods[0]), "shop")
        wait_until(lambda: seen.fewest_endpoints == {"db": 0, "shop/web": 1} and pods_of(lab, "db"))
        operator.evict("db-0")
        slow.lift()
        urgent = c.pod("urgent", cpu="1", priority=1000, spec={"nodeSelector": {"kubernetes.io/hostname": "small"}})
        lab.add(urgent)
        wait_until(lambda: seen.preempted and any(map(is_ready, pods_of(lab, "db"))))

    evictors = {user: [pod.workload for pod in pods] for user, pods in seen.evicted_by.items()}
    assert evictors == {"lab": ["db"], "operator": ["shop/web", "db"]}
    assert [pod.name for pod in seen.preempted] == ["victim"]
    assert seen.service_outages == {"db"}
    assert seen.service_downtime["db"] > 0
    assert seen.downtime.keys() == {"db", "victim"}
    assert (seen.fewest_ready["db"], seen.fewest_ready["shop/web"]) == (0, 1)
    assert len(seen.writes) == 2


def test_the_scheduler_can_be_configured_and_paused(lab):
    lab.restart_scheduler({"profiles": [{"schedulerName": "other"}]})
    c = Cluster()
    c.node("a")
    c.pod("new", on=None, spec={"schedulerName": "other"})

    with lab.pause_scheduler():
        lab.load(c)
        assert lab.placement() == {"a": {}}

    wait_until(lambda: is_ready(lab.list(PODS)[0]))


def test_pods_are_still_replaced_after_the_api_server_restarts(lab):
    first, _ = two_nodes(lab)

    with lab.witness(patience=60) as seen:
        lab.restart_api_server()
        lab.evict(first)

    assert len(seen.landings) == 1
    assert [is_ready(pod) for pod in lab.list(PODS)] == [True, True]


def test_a_token_has_only_the_rights_given(lab):
    reader = Api(
        lab.server, lab.token_for([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]), lab.ca_file
    )

    assert reader.list(PODS) == []
    with pytest.raises(ApiError, match="403"):
        reader.list("/api/v1/nodes")


def test_metrics_come_through_the_aggregation_layer(lab):
    two_nodes(lab, on={"a": 2, "b": 1})
    metrics = lab.serve_metrics(use={"web": {"cpu": "900m"}}, base={"a": {"cpu": "200m"}}, stale={"b": 600})

    a, b = lab.list(f"{METRICS}/nodes")
    assert a["usage"] == {"cpu": "2000000000n", "memory": "131072Ki"}
    assert time.time() - datetime.fromisoformat(b["timestamp"]).timestamp() >= 600
    assert lab.kubectl("top", "pods").count("900m") == 3
    wait_until(lambda: lab.get(f"{METRICS}/nodes/a")["timestamp"] > a["timestamp"])
    metrics.missing.add("b")
    assert [name(node) for node in lab.list(f"{METRICS}/nodes")] == ["a"]


def test_prometheus_scrapes_the_same_use(lab):
    two_nodes(lab)
    url = lab.serve_prometheus(use={"web": {"cpu": "1"}})

    def query(text):
        found = urllib3.request("GET", f"{url}/api/v1/query", fields={"query": text}).json()["data"]["result"]
        return {series["metric"]["instance"]: float(series["value"][1]) for series in found}

    assert query("node_load_ratio") == {"a": 0.5, "b": 0}
    assert query('sum by (instance) (container_memory_working_set_bytes{container!=""})') == {"a": 2**27}
    assert query("sum by (instance) (irate(container_cpu_usage_seconds_total[1m]))")["a"] > 0


def test_the_proxy_injects_faults(lab):
    first, second = two_nodes(lab)
    proxy = lab.proxy()
    client = Api(proxy.server, lab.token, lab.ca_file)
    calls = []
    proxy.on("GET", "/nodes", skip=1).answer(429, {"Retry-After": 1})
    proxy.on("POST", f"{second}/eviction").drop()
    proxy.on("POST", "/eviction").after(calls.append).lose_reply()

    assert [client.answers("/api/v1/nodes") for _ in range(3)] == [True, False, True]
    with lab.witness() as seen:
        for pod in (second, first):
            with pytest.raises(urllib3.exceptions.ProtocolError):
                client.evict(pod)

    assert [pod.name for pod in seen.evicted] == [first]
    assert [call.status for call in proxy.requests] == [200, 429, 200, None, None]
    assert calls == proxy.requests[-1:]


def test_the_proxy_streams_and_cuts_watches(lab):
    proxy = lab.proxy()
    events = iter(Api(proxy.server, lab.token, lab.ca_file).request("GET", "/api/v1/nodes?watch=1", stream=True))

    lab.add(Cluster().node("late"))
    assert name(json.loads(next(events))["object"]) == "late"

    proxy.cut_watches()
    with pytest.raises(urllib3.exceptions.ProtocolError):
        list(events)


def test_ansible_sees_the_lab_and_not_the_users_settings(lab, monkeypatch):
    monkeypatch.setenv("K8S_AUTH_CONTEXT", "production")

    run = lab.module("ansible.builtin.command", {"cmd": "env"})

    assert run.returncode == 0
    assert f"KUBECONFIG={lab.kubeconfig}" in run.result["stdout_lines"]
    assert "K8S_AUTH" not in run.result["stdout"]


def test_programs_end_when_their_parent_is_killed(tmp_path):
    # The child holds this pipe open for as long as it lives.
    os.mkfifo(pipe := tmp_path / "pipe")
    script = (
        "import pathlib, sys, time; from tests.lab.process import Process;"
        "child = Process(['sh', '-c', 'echo up; exec sleep 60'], pathlib.Path(sys.argv[1])); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script, pipe], cwd=CHECKOUT) as parent, pipe.open() as output:
        assert output.readline() == "up\n"
        parent.kill()
        killed = time.monotonic()
        output.read()

    assert time.monotonic() - killed < 30


def test_a_rebooted_node_reports_its_new_boot_before_it_corrects_its_pods(lab):
    c = Cluster()
    c.nodes("a")
    c.daemonset("agent", on={"a": 1})
    lab.load(c)
    machines = lab.machines()

    def boot_id():
        return lab.get("/api/v1/nodes/a")["status"]["nodeInfo"]["bootID"]

    def container():
        return lab.list("/api/v1/pods")[0]["status"]["containerStatuses"][0]

    first_boot, before = boot_id(), container()
    machines.reboot("a", off_for=0, stale_for=3600)
    wait_until(lambda: boot_id() != first_boot, "a new boot id")
    assert (container(), lab.kubelet.down_since_reboot()) == (before, {"agent-00000"})

    machines.reboot("a", off_for=0, stale_for=0)
    wait_until(lambda: not lab.kubelet.down_since_reboot(), "the agent to work again")
    assert (container()["restartCount"], container()["ready"]) == (1, True)
    assert container()["state"]["running"]["startedAt"] > before["state"]["running"]["startedAt"]
