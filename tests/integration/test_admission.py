"""Admission is asked about a replacement before a pod is evicted, and the plan goes by its answer."""

from collections import Counter
from pathlib import Path

import pytest

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.errors import ClusterError
from tests.builder import Cluster
from tests.integration.faults import attempt, load, status
from tests.integration.rebalancing import reasons, rebalance, run
from tests.integration.test_permissions import RIGHTS, rules
from tests.lab.mutations import add_sidecar, replace_auto_image, send_to_pool
from tests.lab.waiting import wait_until
from tests.policies import TAINTS, options

RBAC = Path(__file__).parents[2] / "examples/rbac"
ASKING = ("create", "pods")


def retiring(*namespaces, **shape):
    """Each namespace has two pods of `web`, which must leave the node `old`."""
    c = Cluster()
    c.node("old", cpu="16", taints=["retired:NoSchedule"])
    c.node("new", cpu="16")
    for namespace in namespaces:
        c.deployment("web", on={"old": 2}, namespace=namespace, **shape)
    return c


def evicted(seen):
    return Counter(pod.workload for pod in seen.evicted)


def dry_runs(seen):
    return Counter(request.namespace for request in seen.requests if (request.verb, request.resource) == ASKING)


def without(lab, *rights):
    """The kubeconfig of an account that lacks these rights."""
    granted = RIGHTS - set(rights)
    metrics = {"apiGroups": ["metrics.k8s.io"], "resources": ["*"], "verbs": ["list"]}
    return str(lab.kubeconfig_for(lab.token_for([*rules(granted), metrics])))


def tightened():
    c = retiring("minimum", "limits", "over", "healthy", cpu="100m")
    c.limit_range(namespace="minimum", minimum={"cpu": "200m"})
    c.quota({"limits.cpu": "10"}, namespace="limits")
    c.quota({"pods": 1}, namespace="over")
    c.limit_range(namespace="healthy", minimum={"cpu": "100m"}, default={"cpu": "1"})
    c.quota({"limits.cpu": "10", "pods": 10}, namespace="healthy")
    return c


def test_pods_whose_replacements_would_be_refused_stay_and_other_namespaces_are_served(lab):
    c = tightened()
    c.namespace("restricted", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    c.deployment("web", on={"old": 2}, namespace="restricted")
    c.deployment("content", on={"new": 2}, namespace="idle")
    load(lab, c)

    done = rebalance(lab, TAINTS, max_rows=0)

    assert evicted(done.seen) == {"healthy/web": 2}
    assert dry_runs(done.seen) == dict.fromkeys(["minimum", "limits", "over", "healthy", "restricted"], 1)
    for result in (done.planned, done.result):
        assert result["warnings"] == []
        for words in (
            'violates PodSecurity "restricted:latest"',
            "minimum cpu usage per Container is 200m",
            "must specify limits.cpu",
            "the quota quota limits pods to 1, other pods take 1, and it needs 1",
        ):
            assert words in reasons(result)


def test_without_the_right_to_ask_the_listed_limit_ranges_and_quotas_decide(lab):
    load(lab, tightened())

    done = attempt(lab, policy=TAINTS, kubeconfig=without(lab, ASKING))

    assert evicted(done.seen) == {"healthy/web": 2}
    (warning,) = done.result["warnings"]
    assert "Admission was not asked about some replacements, since we may not create pods" in warning
    assert "must request at least 200m of cpu" in reasons(done.result)


def test_an_account_with_the_rights_of_release_1_0_0_works_and_gets_one_warning(lab):
    load(lab, retiring("shop", "blog"))
    kubeconfig = without(lab, ASKING, ("list", "resourcequotas"))

    done = rebalance(lab, TAINTS, kubeconfig=kubeconfig)

    assert evicted(done.seen) == {"shop/web": 2, "blog/web": 2}
    assert done.planned["warnings"] == done.result["warnings"]
    (warning,) = done.result["warnings"]
    assert "may not create pods" in warning
    assert "may not list resourcequotas" in warning


def test_a_replacement_that_admission_would_make_too_large_does_not_get_to_preempt(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("neighbour", on={"new": 1}, cpu="2")
    for namespace in ("defaults", "meshed", "small"):
        c.deployment("web", on={"old": 2}, namespace=namespace, cpu=None, priority=1000)
    c.limit_range(namespace="defaults", default_request={"cpu": "3"})
    c.limit_range(namespace="small", default_request={"cpu": "200m"})
    load(lab, c)
    lab.mutate_pods(add_sidecar(cpu="3"), namespace="meshed")
    lab.mutate_pods(add_sidecar(cpu="200m"), namespace="small")

    done = rebalance(lab, TAINTS, max_rows=0)

    assert evicted(done.seen) == {"small/web": 2}
    assert not done.seen.preempted
    assert "new short of cpu; its replacement would be larger, and request 3 of cpu" in reasons(done.result)


def test_pods_move_under_a_full_quota_and_a_stateful_set_and_a_job_are_asked_about_too(lab):
    c = retiring("full")
    c.quota({"pods": 2, "requests.cpu": "200m"}, namespace="full")
    c.statefulset("db", on={"old": 2}, claim="data")
    for raw in c.objects:
        if raw["kind"].startswith("PersistentVolume"):
            raw["spec"]["accessModes"] = ["ReadWriteMany"]
    c.job("batch", on={"old": 1})
    load(lab, c)
    sent = []
    lab.mutate_pods(sent.append, namespace="default")

    planned = run(lab, TAINTS, check=True, allow_downtime=True)
    asked = {pod["metadata"]["ownerReferences"][0]["kind"]: pod for pod in sent}
    done = attempt(lab, policy=TAINTS, allow_downtime=True)

    assert planned["warnings"] == done.result["warnings"] == []
    assert evicted(done.seen) == {"full/web": 2, "db": 2, "batch": 1}
    assert lab.placement()["new"]["full/web"] == 2
    # What we sent is what the controllers sent later, but for the name.
    for kind, ours in asked.items():
        theirs = [pod for pod in sent[2 * len(asked) :] if pod["metadata"]["labels"] == ours["metadata"]["labels"]]
        assert essence(theirs[-1]) == essence(ours), kind
    assert asked.keys() == {"StatefulSet", "Job"}


def essence(pod):
    spec = pod["spec"]
    claims = [volume for volume in spec.get("volumes", ()) if "projected" not in volume]
    return pod["metadata"]["generateName"], spec.get("hostname"), spec.get("subdomain"), claims, spec["tolerations"]


@pytest.mark.parametrize("may_ask", [True, False])
def test_pods_that_admission_sent_to_a_pool_and_gave_an_image_move_within_the_pool(lab, may_ask):
    c = Cluster()
    c.node("old", labels={"pool": "pay"}, taints=["pool=pay:NoSchedule", "retired:NoSchedule"])
    c.node("new", labels={"pool": "pay"}, taints=["pool=pay:NoSchedule"])
    c.node("general", cpu="64")
    web = c.deployment("web", on={"old": 2})
    web.template["spec"]["containers"][0]["image"] = "auto"
    for pod in web.pods:
        send_to_pool("pool", "pay")(pod)
    load(lab, c)
    lab.mutate_pods(send_to_pool("pool", "pay"), replace_auto_image())

    rebalance(lab, TAINTS, **{} if may_ask else {"kubeconfig": without(lab, ASKING)})

    assert lab.placement() == {"old": {}, "new": {"web": 2}, "general": {}}


def test_pods_stay_on_their_operating_system_and_on_architectures_where_a_sibling_runs(lab):
    c = Cluster()
    c.node("old", os="linux", arch="amd64", taints=["retired:NoSchedule"])
    c.node("windows", os="windows", arch="amd64", cpu="64")
    c.node("arm", os="linux", arch="arm64")
    c.deployment("web", on={"old": 2})
    c.deployment("portable", on={"old": 1, "arm": 1})
    load(lab, c)

    done = rebalance(lab, TAINTS)

    assert lab.placement() == {"old": {"web": 2}, "windows": {}, "arm": {"portable": 2}}
    assert "on windows the operating system is windows, on which no pod of its owner runs" in reasons(done.result)


def test_a_webhook_that_refuses_us_keeps_pods_only_until_an_owner_shows_that_it_may_create_them(lab):
    c = retiring("default")
    other = c.deployment("other", on={"new": 2})
    load(lab, c)
    lab.refuse_pods(user="operator")

    held = attempt(lab, policy=TAINTS)
    assert not held.seen.evicted
    assert "restart a workload of this namespace" in reasons(held.result)

    lab.evict(other.pods[0]["metadata"]["name"])
    lab.settle()
    done = attempt(lab, policy=TAINTS)
    assert evicted(done.seen) == {"web": 2}
    assert "refuses pods from us that it takes from their owners" in done.warnings


def test_the_answers_that_only_some_clusters_give(lab):
    answers = {
        "effects": (400, 'admission webhook "audit.example.test" does not support dry run'),
        "openshift": (403, 'pods "web-" is forbidden: unable to validate against any security context constraint: []'),
        "named": (400, 'admission webhook "gate.example.test" denied the request: the user operator may not run pods'),
        "gateway": (403, "access to pods is denied"),
        "content": (400, 'admission webhook "gate.example.test" denied the request: ask your operator for a label'),
        "down": (500, 'Internal error occurred: failed calling webhook "mesh.example.test": connection refused'),
        "slow": (500, 'Internal error occurred: failed calling webhook "mesh.example.test": context deadline exceeded'),
    }
    c = retiring(*answers, "flaky")
    c.deployment("api", on={"old": 2}, namespace="slow")
    proxy = load(lab, c)
    for namespace, (code, message) in answers.items():
        proxy.on("POST", rf"/{namespace}/pods\?dryRun", times=None).answer(code, body=status(code, message))
    proxy.on("POST", r"/flaky/pods\?dryRun").drop()

    done = attempt(lab, proxy, TAINTS, max_rows=0)

    assert evicted(done.seen) == {f"{name}/web": 2 for name in ("effects", "openshift", "named", "gateway", "flaky")}
    assert sum("/slow/pods?dryRun" in call.path for call in proxy.requests) == 1
    assert len(done.result["warnings"]) == 4
    assert "admission gave no verdict on its replacement: Internal error occurred" in reasons(done.result)


def test_the_example_lets_its_accounts_create_pods_only_as_a_dry_run(lab):
    load(lab, retiring("default"))
    lab.kubectl("apply", "--recursive", "--filename", RBAC)
    kubeconfig = lab.kubeconfig_for(lab.token_for("kube-system/evenkeel-rebalancer"))
    names = iter(range(10_000))

    def is_refused():
        pod = {"metadata": {"name": f"real-{next(names)}"}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
        try:
            connect(options(kubeconfig=str(kubeconfig))).request("POST", "/api/v1/namespaces/kube-public/pods", pod)
        except ClusterError as error:
            return "only as a dry run" in str(error)
        return False

    wait_until(is_refused, "the policy to take effect")
    done = attempt(lab, policy=TAINTS, kubeconfig=str(kubeconfig))

    assert evicted(done.seen) == {"web": 2}
    assert done.result["warnings"] == []
