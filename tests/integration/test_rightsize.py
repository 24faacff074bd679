"""k8s_rightsize on a real control plane, judged from the cluster."""

import json
import signal
import subprocess
import sys
import time

import pytest
import yaml

from plugins.module_utils._engine.api.clock import Clock
from plugins.module_utils._engine.errors import ClusterError, InputError
from plugins.module_utils._engine.rightsize.record import ANNOTATION
from plugins.modules.k8s_rightsize import RETURN
from tests.builder import Cluster, is_ready
from tests.lab.binaries import CHECKOUT
from tests.lab.waiting import wait_until
from tests.rightsizing import call, row
from tests.unit.auditing import autoscaler, container, undocumented

BOTH = {"a": 1, "b": 1}
APPS = "/apis/apps/v1/namespaces/default"


def cluster(lab):
    lab.kubelet.start_delay = lab.kubelet.stop_delay = 0.05
    c = Cluster()
    c.nodes("a", "b")
    return c


def run(lab, rows, **given):
    return call(rows, **{"kubeconfig": str(lab.kubeconfig), "min_ready_seconds": 0, "clock": EagerClock()} | given)


def outcomes(result):
    return {each["workload"].partition("/")[2]: each["outcome"] for each in result["workloads"]}


def cpu(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]


def running(lab):
    """The cpu request of each Ready pod, by workload."""
    found = {}
    for pod in filter(is_ready, lab.list("/api/v1/pods")):
        found.setdefault(pod["metadata"]["labels"]["app"], []).append(cpu(pod))
    return found


class EagerClock(Clock):
    """Looks again sooner, since the lab's pods start at once."""

    def sleep(self, seconds):
        super().sleep(seconds / 3)


class ImpatientClock(EagerClock):
    """Lets an hour pass for each new pod that is stuck, and otherwise keeps the real time."""

    def __init__(self, lab):
        self._lab, self._stuck = lab, set()

    def monotonic(self):
        return super().monotonic() + 3600 * len(self._stuck)

    def sleep(self, seconds):
        super().sleep(seconds)
        pods = self._lab.list("/api/v1/pods")
        self._stuck |= {pod["metadata"]["uid"] for pod in pods if "ContainerCreating" in json.dumps(pod)}


def test_consent_to_downtime_is_for_whom_it_names_and_teams_have_their_say(lab):
    c = cluster(lab)
    shut = (
        f"{time.gmtime(time.time() + 6 * 3600).tm_hour:02}:00-{time.gmtime(time.time() + 8 * 3600).tm_hour:02}:00 UTC"
    )
    wishes = {
        "willing": {"evenkeel/allow-downtime": "true"},
        "excluded": {"evenkeel/exclude": "true"},
        "nightly": {"evenkeel/window": shut},
    }
    names = ("named", "other", *wishes)
    for name in names:
        c.statefulset(name, on={"a": 1}, annotations=wishes.get(name))
    lab.load(c)
    job = {"metadata": {"annotations": wishes["excluded"]}, "spec": {"template": c.job("template").template}}
    cron = {"metadata": {"name": "report"}, "spec": {"schedule": "0 0 31 2 *", "jobTemplate": job}}
    lab.create("/apis/batch/v1/namespaces/default/cronjobs", {"apiVersion": "batch/v1", "kind": "CronJob", **cron})
    rows = [row(f"StatefulSet/{name}", cpu="200m") for name in names]
    rows.append(row("CronJob/report") | {"patch": {"spec": {"jobTemplate": rows[0]["patch"]}}})

    with pytest.raises(
        InputError, match=r"allow_downtime_for: there is no workload .*did you mean default/StatefulSet/named"
    ):
        run(lab, rows, allow_downtime_for=["default/StatefulSet/namd"])
    done = run(
        lab, rows, allow_downtime_for=[f"default/StatefulSet/{name}" for name in ("named", "excluded", "nightly")]
    )

    assert running(lab) == {name: ["200m" if name in ("named", "willing") else "100m"] for name in names}
    other, excluded, nightly, report = (each["reason"] for each in done["workloads"] if each["outcome"] == "skipped")
    assert "name default/StatefulSet/other in allow_downtime_for" in other
    assert all("evenkeel/exclude" in reason for reason in (excluded, report))
    assert "opens next on" in nightly


def test_many_workloads_of_helm_or_under_autoscalers_give_one_warning_each(lab):
    c, names = cluster(lab), [f"app-{index}" for index in range(36)]
    for name in names:
        c.deployment(name, cpu="10m").owner["metadata"]["annotations"]["meta.helm.sh/release-name"] = name
    for name in names[:5]:
        autoscaler(c, name, "cpu")
    c.deployment("plain", cpu="10m")
    lab.load(c)

    helm, scaled = run(lab, [row(name, cpu="20m") for name in ("plain", *names)], check=True)["warnings"]

    assert "Helm installed 36 workloads" in helm
    assert "change: default/Deployment/app-0 (release app-0), " in helm
    assert scaled.endswith("default/Deployment/app-2, and 2 more.")


def test_workloads_are_patched_once_and_can_be_restored_later(lab):
    c = cluster(lab)
    web = c.deployment("web", on={"a": 1}, spec={"initContainers": [container("first"), container("second")]})
    web.owner["metadata"]["annotations"]["meta.helm.sh/release-name"] = "shop"
    c.statefulset("db", on=BOTH)
    c.daemonset("agent", on=BOTH)
    c.statefulset("single", on={"a": 1})
    lab.load(c)
    for name in ("reader", "rebalancer"):
        lab.kubectl("apply", "-f", str(CHECKOUT / f"examples/rbac/{name}.yml"))
    account = {"kubeconfig": str(lab.kubeconfig_for(lab.token_for("kube-system/evenkeel-rebalancer")))}
    names = ("Deployment/web", "StatefulSet/single", "StatefulSet/db", "DaemonSet/agent")
    rows = [row(name, cpu="0.3", limits={"memory": "1Gi"}) for name in names]
    backwards = [{"name": name, "resources": {"requests": {"cpu": "0.1"}}} for name in ("second", "first")]
    rows[0]["patch"]["spec"]["template"]["spec"]["initContainers"] = backwards
    template = lab.get(f"{APPS}/deployments/web")["spec"]["template"]

    with lab.witness() as before:
        with pytest.raises(ClusterError, match="Not allowed"):
            run(lab, rows, **account)
        lab.kubectl("apply", "-f", str(CHECKOUT / "examples/rbac/optional/rightsizer.yml"))
        with pytest.raises(InputError, match="no typo among its containers"):
            run(lab, [*rows[:3], row("DaemonSet/agent", container="typo", cpu="1")])
        planned = run(lab, rows, check=True)
    assert not [write for write in before.writes if "leases" not in str(write)]
    assert "default/Deployment/web app requests.cpu: 0.3\n" in planned["diff"]["after"]

    with lab.witness() as seen:
        done = run(lab, rows, **account)
    assert outcomes(done) == {"web": "patched", "single": "skipped", "db": "patched", "agent": "patched"}, done
    assert running(lab) == {"web": ["300m"], "single": ["100m"], "db": ["300m"] * 2, "agent": ["300m"] * 2}
    assert not seen.downtime
    assert sum("the next helm upgrade" in warning for warning in done["warnings"]) == 1
    patched = lab.get(f"{APPS}/deployments/web")["spec"]["template"]["spec"]
    assert [each["name"] for each in patched["initContainers"]] == ["first", "second"]
    assert not run(lab, rows, **account)["changed"]

    assert outcomes(run(lab, rows[:2], restore=True, **account)) == {"web": "restored", "single": "unchanged"}
    assert running(lab)["web"] == ["100m"]
    assert lab.get(f"{APPS}/deployments/web")["spec"]["template"] == template
    last = lab.module("k8s_rightsize", {"workloads": rows[1:2], "allow_downtime": True, "min_ready_seconds": 0})
    assert outcomes(last.result) == {"single": "patched"}
    assert "default/StatefulSet/single: 1 of 1 new pods are Ready" in last.output
    assert undocumented(done, yaml.safe_load(RETURN)) == {"msg", "diff", "failed"}

    lab.kubectl("-n", "kube-system", "annotate", "lease/evenkeel", "evenkeel/paused=true")
    assert run(lab, rows)["summary"]["stopped"] == "paused"
    assert running(lab)["web"] == ["100m"]


def test_pods_that_never_start_or_that_crash_bring_the_old_values_back(lab):
    c = cluster(lab)
    for name in ("web", "late", "next"):
        c.deployment(name, on=BOTH)
    c.statefulset("db", on=BOTH)
    c.budget("db", max_unavailable=1)
    lab.load(c)
    lab.kubelet.fail_starts(workload="web", when=lambda pod: cpu(pod) == "300m")
    lab.kubelet.crash(reason="OOMKilled", workload="db", when=lambda pod: cpu(pod) == "300m")
    lab.kubelet.crash(after=3, workload="late", when=lambda pod: cpu(pod) == "300m")
    old = {pod["metadata"]["uid"] for pod in lab.list("/api/v1/pods?labelSelector=app%3Dweb")}
    proxy = lab.proxy()
    # The first is the dry run.
    lost = proxy.on("PATCH", "/deployments/web", skip=1)
    lost.lose_reply()

    with lab.witness() as seen:
        stuck = run(
            lab,
            [row(name, cpu="300m") for name in ("web", "next")],
            clock=ImpatientClock(lab),
            kubeconfig=str(proxy.kubeconfig),
        )
        killed = run(lab, [row("StatefulSet/db", cpu="300m")])
    late = run(lab, [row("late", cpu="300m")], min_ready_seconds=60)

    assert lost.fired
    assert [(each["failed"], outcomes(each)) for each in (stuck, killed, late)] == [
        (True, {"web": "restored", "next": "not_started"}),
        (True, {"db": "restored"}),
        (True, {"late": "restored"}),
    ]
    assert "ContainerCreating" in stuck["msg"]
    assert "OOM-killed" in killed["msg"]
    assert running(lab) == dict.fromkeys(("web", "late", "next", "db"), ["100m"] * 2)
    assert old <= {pod["metadata"]["uid"] for pod in lab.list("/api/v1/pods") if is_ready(pod)}
    assert not seen.downtime
    assert outcomes(run(lab, [row("StatefulSet/db", cpu="300m")])) == {"db": "skipped"}


def test_an_interrupted_patch_is_restored(lab):
    c = cluster(lab)
    c.deployment("web", on=BOTH)
    lab.load(c)
    lab.kubelet.fail_starts(when=lambda pod: cpu(pod) == "300m")
    for ending in (signal.SIGKILL, signal.SIGTERM):
        interrupt_and_run_again(lab, ending)
        lab.settle()


def interrupt_and_run_again(lab, ending):
    rows = [row("web", cpu="300m")]
    script = f"from tests.rightsizing import call; call({rows!r}, kubeconfig={str(lab.kubeconfig)!r})"

    with lab.witness() as seen:
        with subprocess.Popen([sys.executable, "-c", script], cwd=CHECKOUT) as first:
            try:
                wait_until(lambda: len(lab.list("/api/v1/pods")) == 3, "the new pod")
            finally:
                first.send_signal(ending)
        left = cpu(lab.get(f"{APPS}/deployments/web")["spec"]["template"])
        lab.delete("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/evenkeel")
        second = run(lab, [], clock=ImpatientClock(lab)) if ending == signal.SIGKILL else run(lab, rows)

    assert (left, second["failed"]) == (("300m", True) if ending == signal.SIGKILL else ("100m", False))
    assert outcomes(second) == {"web": "restored"}
    assert seen.fewest_ready["web"] == 2
    assert running(lab) == {"web": ["100m"] * 2}
    assert ANNOTATION not in lab.get(f"{APPS}/deployments/web")["metadata"]["annotations"]


def test_files_suit_kustomize_and_kubectl_and_a_vertical_autoscaler_is_left_alone(lab, tmp_path):
    c = cluster(lab)
    for name in ("web", "scaled", "advised"):
        c.deployment(name, on={"a": 1}, spec={"containers": [container("first"), container("app")]})
    lab.load(c)
    audited = row("web", cpu="2") | {"containers": [{"name": "first"}, {"name": "app"}]}
    (written,) = call([audited], output_dir=str(tmp_path / "patches"))["workloads"]
    (tmp_path / "web.json").write_text(json.dumps(lab.get(f"{APPS}/deployments/web")))
    overlay = {"resources": ["web.json"], "patches": [{"path": "patches/default_deployment_web.yaml"}]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))

    built = yaml.safe_load(lab.kubectl("kustomize", str(tmp_path)))
    lab.kubectl("patch", "deployment/web", "--patch-file", written["file"])

    assert built["spec"] == lab.get(f"{APPS}/deployments/web")["spec"]
    containers = built["spec"]["template"]["spec"]["containers"]
    assert [(each["name"], each["resources"]) for each in containers] == [
        ("first", {}),
        ("app", {"requests": {"cpu": "2"}}),
    ]

    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": "verticalpodautoscalers.autoscaling.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": "autoscaling.k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "VerticalPodAutoscaler", "plural": "verticalpodautoscalers"},
            "versions": [
                {
                    "name": "v1",
                    "served": True,
                    "storage": True,
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
                }
            ],
        },
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    lab.create(definitions, definition)
    try:
        lab.kubectl("wait", "--for=condition=Established", "crd", definition["metadata"]["name"])
        for name, policy in (("scaled", {}), ("advised", {"updateMode": "Off"})):
            spec = {"targetRef": {"kind": "Deployment", "name": name}, "updatePolicy": policy}
            kind = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler"}
            path = "/apis/autoscaling.k8s.io/v1/namespaces/default/verticalpodautoscalers"
            lab.create(path, kind | {"metadata": {"name": name}, "spec": spec})

        planned = run(lab, [row(name, cpu="1") for name in ("scaled", "advised")], check=True)
    finally:
        lab.kubectl("delete", "crd", definition["metadata"]["name"])

    assert outcomes(planned) == {"scaled": "skipped", "advised": "planned"}


def test_no_pod_is_lost_to_a_cause_that_can_be_seen_and_only_one_to_any_other(lab):
    c = cluster(lab)
    for name in ("first", "second"):
        c.statefulset(name, on=BOTH)
    c.statefulset("privileged", on=BOTH, namespace="restricted")
    lab.load(c)
    lab.kubectl("label", "namespace", "restricted", "pod-security.kubernetes.io/enforce=restricted")
    lab.kubelet.fail_starts(namespace="default")
    rows = [row("StatefulSet/privileged", namespace="restricted", cpu="300m")]
    rows += [row(f"StatefulSet/{name}", cpu="300m") for name in ("first", "second")]
    verbs = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
    reader = str(lab.kubeconfig_for(lab.token_for([verbs])))

    planned = run(lab, rows[1:], check=True, kubeconfig=reader)
    with lab.witness() as seen:
        failed, again = (run(lab, rows, clock=ImpatientClock(lab), ready_timeout=15) for _ in range(2))

    for words in ("update leases", "patch statefulsets", "create pods/eviction"):
        assert words in str(planned["warnings"])
    assert outcomes(failed) == {"privileged": "skipped", "first": "failed", "second": "not_started"}
    assert "violates PodSecurity" in failed["workloads"][0]["reason"]
    assert set(outcomes(again).values()) == {"skipped"}
    assert [seen.fewest_ready[name] for name in ("restricted/privileged", "first", "second")] == [2, 1, 2]


def test_a_cron_job_is_patched_without_a_rollout(lab):
    lab.kubectl("create", "cronjob", "report", "--image=example.test/app:1", "--schedule=0 0 1 1 *")
    rows = [row("CronJob/report", container="report", cpu="1")]
    rows[0]["patch"] = {"spec": {"jobTemplate": rows[0]["patch"]}}

    def resources():
        spec = lab.get("/apis/batch/v1/namespaces/default/cronjobs/report")["spec"]["jobTemplate"]["spec"]
        return spec["template"]["spec"]["containers"][0]["resources"]

    assert (outcomes(run(lab, rows)), resources()) == ({"report": "patched"}, {"requests": {"cpu": "1"}})
    assert (outcomes(run(lab, rows, restore=True)), resources()) == ({"report": "restored"}, {})
