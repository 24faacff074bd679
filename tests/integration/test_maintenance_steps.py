"""The waits before and after a reboot, judged by what the stand-in's pods really do, and by the nodes."""

import json
import re
from contextlib import closing

import pytest

from plugins.module_utils._engine.errors import ClusterError, EvenkeelWarning, InputError
from plugins.module_utils._engine.maintenance.node_state import NOT_BALANCED
from plugins.module_utils._engine.sources.prometheus import Prometheus
from tests.builder import Cluster, writes_to
from tests.integration.draining import cordoned
from tests.integration.faults import load
from tests.integration.maintaining import QuickClock, Steps, account, annotations, labels
from tests.lab.server import Server
from tests.lab.waiting import wait_until

EACH = {"a": 1, "b": 1, "c": 1}
KEEP = {"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}


def cluster():
    c = Cluster()
    c.nodes("a", "b", "c")
    c.daemonset("agent", on=EACH)
    return c


def fails(step, *arguments, saying):
    with pytest.raises(ClusterError, match="(?s)" + ".*".join(map(re.escape, saying.split("...")))):
        step(*arguments, node_timeout=15)


def test_only_a_status_from_after_the_reboot_counts(lab):
    load(lab, cluster())
    machines, step = lab.machines(), Steps(lab)
    step.up_to_the_tasks("a")

    machines.reboot("a", off_for=3600)
    fails(step, "finish", "a", saying="the kubelet of a has yet to renew its Lease...Still cordoned: a")
    machines.reboot("a", off_for=0, stale_for=3600)
    fails(step, "finish", "a", saying="the DaemonSet default/agent has no available pod on a")
    assert cordoned(lab) == {"a"}

    lab.kubelet.slow_start(1)
    machines.reboot("a")
    step("finish", "a")
    assert (cordoned(lab), lab.kubelet.down_since_reboot()) == (set(), set())


def test_tasks_that_reboot_nothing_need_no_restart_and_the_api_server_may_be_away(lab):
    proxy = load(lab, cluster())
    lab.machines()
    step = Steps(proxy)
    step.up_to_the_tasks("a")
    away = [proxy.on("GET", "/nodes", times=2).answer(status) for status in (503, 403)]

    step("finish", "a")

    assert ([each.fired for each in away], cordoned(lab)) == ([2, 2], set())


def test_without_the_right_to_read_heartbeats_a_node_must_stay_ready_for_a_minute(lab):
    load(lab, cluster())
    lab.machines()
    step = Steps(lab, kubeconfig=account(lab, "reader", "rebalancer"))
    step.up_to_the_tasks("a")

    with pytest.warns(EvenkeelWarning, match="examples/rbac/maintenance.yml"):
        fails(step, "finish", "a", saying="a has yet to stay Ready for 60s")
        step("finish", "a")
    assert not cordoned(lab)


def test_somebody_elses_reboot_holds_up_the_tasks_though_all_looks_ready(lab):
    c = cluster()
    c.node("d")
    c.static_pod("etcd", on=["a", "b", "c"])
    load(lab, c)
    machines, step = lab.machines(), Steps(lab)
    step("survey", "a", "d")
    machines.reboot("b", off_for=3600)

    fails(step, "gate", "a", saying="the kubelet of b has yet to renew...Your tasks were not run")
    assert step("gate", "d")["before"].keys() == {"d"}


def test_a_node_that_goes_down_while_the_gate_waits_for_something_else_holds_up_the_tasks(lab):
    c = cluster()
    c.static_pod("etcd", on=["a", "b", "c"])
    c.job("backup", on={"a": 1})
    load(lab, c)
    machines, step = lab.machines(), Steps(lab)
    step("survey", "a")

    class Said(list):
        def append(self, line):
            super().append(line)
            # A wait says its cause again after 15 s, by when b has proved to be alive.
            if len(self) == 2:
                machines.reboot("b", off_for=3600)
                lab.delete("/apis/batch/v1/namespaces/default/jobs/backup?propagationPolicy=Background")
                lab.delete("/api/v1/namespaces/default/pods?labelSelector=app=backup")

    step.said = Said()
    with pytest.raises(ClusterError, match="the kubelet of b has yet to renew"):
        step("gate", "a", node_timeout=30)


def test_what_a_failed_attempt_has_broken_must_come_back_and_what_was_broken_before_need_not(lab):
    c = cluster()
    c.daemonset("logs", on=EACH, unready=3)
    c.static_pod("etcd", on=["a", "b", "c"])
    load(lab, c)
    step = Steps(lab)
    assert "default/logs was broken on a before" in step.up_to_the_tasks("a")["warnings"][0]
    etcd = "/api/v1/namespaces/kube-system/pods/etcd-a/status"

    def set_ready(status):
        condition = {"type": "Ready", "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"}
        lab.patch(etcd, {"status": {"conditions": [condition]}})

    set_ready("False")
    resumed = Steps(lab)
    resumed.up_to_the_tasks("a")
    fails(resumed, "finish", "a", saying="the static pod kube-system/etcd has no available pod on a")
    fails(resumed, "cordon", "b", saying="etcd cannot spare etcd-b on b while etcd-a is not available")
    assert cordoned(lab) == {"a"}

    set_ready("True")
    resumed("finish", "a")
    assert not cordoned(lab)


def test_a_pod_that_was_deleted_during_the_reboot_is_waited_for_after_the_uncordon(lab):
    c = cluster()
    c.statefulset("db", on={"a": 1, "b": 1}, parallel=True, spec={"nodeSelector": {"disk": "local"}})
    load(lab, c)
    lab.patch("/api/v1/nodes/a", {"metadata": {"labels": {"disk": "local"}}})
    step = Steps(lab, pod_selectors=["app!=db"])
    step.up_to_the_tasks("a")
    lab.kubelet.never_ready.add("db")
    lab.delete("/api/v1/namespaces/default/pods/db-0")
    wait_until(lambda: "db" not in lab.placement()["a"], "the pod to go")

    fails(step, "finish", "a", saying="default/db has 1 available pod, and had 2...not marked as done: a")
    assert "evenkeel/maintained" not in annotations(lab, "a")

    lab.kubelet.never_ready.clear()
    step("finish", "a")
    assert lab.placement()["a"]["db"] == 1


@pytest.mark.parametrize("killed", ["never", "after the drain", "after the gate"])
def test_a_pod_that_the_drain_has_stopped_is_waited_for_after_the_uncordon(lab, killed):
    c = cluster()
    c.statefulset("db", on=EACH, claim="data", local=True)
    c.deployment("homeless", on={None: 1}, spec={"nodeSelector": {"disk": "none"}})
    load(lab, c)
    step = Steps(lab)
    step.drain("a")
    assert "db" not in lab.placement()["a"]
    if killed == "after the gate":
        step("gate", "a")
    if killed != "never":
        step = Steps(lab)
        step.drain("a")
    step("gate", "a")
    lab.kubelet.never_ready.add("db")

    fails(step, "finish", "a", saying="default/db has 2 available pods, and had 3...not marked as done: a")
    fails(Steps(lab), "cordon", "a", saying="default/db has 2 available pods, and had 3")

    lab.kubelet.never_ready.clear()
    step("finish", "a")
    assert lab.placement()["a"] == {"agent": 1, "db": 1}
    assert [key for key in annotations(lab, "a") if key.startswith("evenkeel/")] == ["evenkeel/maintained"]


def test_no_pod_is_stopped_for_a_node_that_the_pass_will_not_uncordon(lab):
    c = cluster()
    c.statefulset("db", on=EACH, claim="data", local=True)
    load(lab, c)
    lab.kubectl("cordon", "a")

    fails(Steps(lab), "cordon", "a", saying="cordoned by somebody else: Uncordon the node...default/db-0 on a")


def test_consent_must_match_at_the_start_of_a_pass_and_no_longer_afterwards(lab):
    c = cluster()
    c.deployment("wiki", on={"b": 1}, strategy="Recreate")
    load(lab, c)
    with pytest.raises(InputError, match="did you mean default/Deployment/wiki"):
        Steps(lab, allow_downtime_for=["default/Deployment/wicki"])("survey", "a")
    step = Steps(lab, allow_downtime_for=["default/Deployment/wiki"])
    step.drain("a")
    lab.kubectl("delete", "deployments,replicasets", "--all", "--wait=false")
    lab.delete("/api/v1/namespaces/default/pods?labelSelector=app=wiki")
    wait_until(lambda: "wiki" not in str(lab.placement()), "the pod to go")

    with pytest.warns(EvenkeelWarning, match="there is no workload 'default/Deployment/wiki'"):
        assert step.drain("a") == []


def through_a_claim(c):
    name = c.volume("data")["spec"]["volumeName"]
    volume = next(each for each in c.objects if each["metadata"]["name"] == name)["spec"]
    volume["hostPath"] = {"path": "/srv/files"}
    del volume["csi"]
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.mark.parametrize("writes", [lambda c: writes_to("/srv/files"), through_a_claim])
def test_a_pod_that_has_come_back_away_from_its_host_path_is_no_success_in_a_second_run_either(lab, writes):
    c = cluster()
    c.deployment("files", on={"a": 1}, spec=writes(c))
    c.deployment("stays", on={"a": 1}, spec=writes_to("/srv/stays"))
    load(lab, c)
    step = Steps(lab, pod_selectors=["app notin (files, stays)"], allow_downtime=True)
    step.up_to_the_tasks("a")
    lab.delete("/api/v1/namespaces/default/pods?labelSelector=app=files")
    wait_until(lambda: "files" not in lab.placement()["a"], "the pod to go")

    fails(step, "finish", "a", saying="15s, the Deployment default/files now runs without its...that is. Uncordoned")
    fails(step, "cordon", "a", saying="default/files now runs without...annotate node a evenkeel/before-maintenance-")
    assert "evenkeel/maintained" not in annotations(lab, "a")

    checked = step("survey", "a", check=True)
    assert checked["outlook"][0]["causes"] == ["not back from an earlier attempt"]
    assert "default/files now runs without" in checked["advice"][1]

    lab.kubectl("annotate", "node", "a", "evenkeel/before-maintenance-")
    assert "failed" not in step("survey", "a", check=True)
    step.up_to_the_tasks("a")
    assert step("finish", "a")["changed"]


def test_a_pod_that_cannot_be_spared_is_refused_before_the_cordon_and_in_check_mode(lab):
    c = cluster()
    c.statefulset("db", on={"a": 1})
    load(lab, c)
    step = Steps(lab, pod_selectors=["app!=db"])
    step("survey", "a")

    assert "StatefulSet default/db cannot spare db-0" in str(step("survey", "a", check=True)["advice"])
    fails(step, "cordon", "a", saying='db cannot spare db-0...allow_downtime_for: ["default/StatefulSet/db"]')
    assert (cordoned(lab), step.said) == (set(), [])
    assert step("cordon", "a", allow_downtime_for=["default/StatefulSet/db"])["changed"]


def test_a_batch_is_marked_against_autoscalers_and_the_marks_of_others_stay(lab):
    c = Cluster()
    c.node("a")
    c.node("b", annotations={"karpenter.sh/do-not-disrupt": "true"}, cordoned=True)
    load(lab, c)
    step = Steps(lab)

    step.up_to_the_tasks("a", "b")
    assert {annotations(lab, node)[key] for node in "ab" for key in KEEP} == {"true"}
    step("finish", "a", "b")

    assert [annotations(lab, node).keys() & KEEP for node in "ab"] == [set(), {"karpenter.sh/do-not-disrupt"}]


def test_a_batch_leaves_its_load_balancers_and_the_label_of_others_stays(lab):
    c = Cluster()
    c.node("a")
    c.node("b", labels={NOT_BALANCED: ""})
    load(lab, c)

    Steps(lab, load_balancer_delay=3).up_to_the_tasks("a", "b")
    assert [labels(lab, node)[NOT_BALANCED] for node in "ab"] == ["true", ""]
    resumed = Steps(lab)
    resumed.up_to_the_tasks("a", "b")
    resumed("finish", "a", "b")

    assert [labels(lab, node).get(NOT_BALANCED) for node in "ab"] == [None, ""]


def test_a_batch_is_back_in_its_load_balancers_before_the_next_leaves_them(lab):
    load(lab, cluster())
    step = Steps(lab, load_balancer_delay=3)
    for node, queue in (("a", [["b"]]), ("b", [])):
        step.up_to_the_tasks(node)
        step("finish", node, queue=queue)

    waits = re.findall(r"Waiting 3s for the load balancers to ([^.]*)", " ".join(step.said))
    assert waits == ["let go of a", "take back a", "let go of b"]


def test_the_members_on_local_disks_get_a_batch_each(lab):
    c = cluster()
    c.node("d")
    c.statefulset("db", on=EACH, claim="data", local=True)
    load(lab, c)

    checked = Steps(lab)("survey", *"abcd", check=True, batch_size=2)

    assert (checked["batches"], checked.get("msg")) == ([["a", "d"], ["b"], ["c"]], None)
    assert Steps(lab)("survey", *"abcd", batch_size=2)["batches"] == checked["batches"]


def test_the_record_has_the_downtime_that_a_team_allows_and_that_an_earlier_attempt_began(lab):
    c = cluster()
    c.statefulset("db", on={"a": 1}, claim="data", local=True)
    c.statefulset("cache", on={"a": 1})
    c.statefulset("queue", on=EACH, claim="data", local=True)
    c.namespace("default")["metadata"]["annotations"] = {"evenkeel/allow-downtime": "true"}
    load(lab, c)
    Steps(lab, pod_selectors=["app!=cache"]).drain("a")
    wait_until(lambda: lab.api.answers("/api/v1/namespaces/default/pods/db-0"), "the replacement")

    resumed = Steps(lab, pod_selectors=["app!=cache"])
    resumed.up_to_the_tasks("a")

    (record,) = resumed("finish", "a")["records"]
    assert record["downtime"].keys() == {"default/StatefulSet/cache", "default/StatefulSet/db"}


def test_no_batch_starts_while_an_alert_fires_or_prometheus_is_silent_but_one_under_way_goes_on(lab, monkeypatch):
    load(lab, cluster())
    monkeypatch.setattr(Prometheus, "clock", QuickClock())
    firing = [{"metric": {"alertname": "CephDegraded", "alertstate": "firing"}, "value": [0, "1"]}]

    def answer(exchange):
        exchange.reply(
            200, json.dumps({"status": "success", "data": {"resultType": "vector", "result": firing}}).encode()
        )

    with closing(Server(answer)) as server:
        step = Steps(lab, prometheus={"url": server.url})
        assert step("survey", "a", check=True)["outlook"][0]["causes"] == ["alerts"]
        fails(step, "cordon", "a", saying="the alert CephDegraded is firing. This batch was not drained")
        assert not cordoned(lab)
        firing.clear()
        step.up_to_the_tasks("a")

    step.up_to_the_tasks("a")
    with pytest.raises(ClusterError, match="we cannot tell whether alerts are firing"):
        step("cordon", "b", node_timeout=0)
    assert cordoned(lab) == {"a"}


def test_a_node_on_which_a_job_has_started_meanwhile_goes_to_the_end_of_the_queue(lab):
    c = cluster()
    c.job("backup", on={"b": 1})
    load(lab, c)
    step = Steps(lab)
    step.up_to_the_tasks("a")

    assert step("finish", "a", queue=[["b"], ["c"]])["queue"] == [["c"], ["b"]]


def test_a_lock_that_nobody_renews_is_taken_over_and_its_pass_stops(lab):
    load(lab, cluster())
    first, second = Steps(lab, holder="first"), Steps(lab, holder="second")
    first.up_to_the_tasks("a")

    second.up_to_the_tasks("a")

    fails(first, "finish", "a", saying="Another pass has taken over: second")
    assert cordoned(lab) == {"a"}


def test_a_pass_that_is_aimed_wrongly_writes_nothing(lab):
    load(lab, cluster())

    with lab.witness() as seen:
        with pytest.raises(InputError, match="none of the play's hosts is among b"):
            Steps(lab)("survey", "a", selector="kubernetes.io/hostname=b")
        with pytest.raises(InputError, match="expect_cluster asks for"):
            Steps(lab)("survey", "a", expect_cluster="another")
    assert not seen.writes
