"""The harm that a rollout of k8s_rightsize must not do, judged from the cluster."""

import json
import threading

import pytest

from plugins.module_utils._engine.rightsize.record import ANNOTATION
from tests.builder import is_ready, timestamp, writes_to
from tests.integration.test_rightsize import APPS, BOTH, cluster, cpu, outcomes, run, running
from tests.lab.waiting import wait_until
from tests.releases.stories import LEASES
from tests.rightsizing import row

THREE = {"a": 2, "b": 1}


def specs(lab):
    kinds = ("deployments", "statefulsets", "daemonsets")
    return {each["metadata"]["name"]: each["spec"] for kind in kinds for each in lab.list(f"{APPS}/{kind}")}


def without_templates(specs):
    return {name: spec | {"template": None} for name, spec in specs.items()}


def requests(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]


def test_what_a_drain_would_keep_is_not_rolled_and_with_consent_nothing_runs_twice(lab):
    c = cluster(lab)
    c.statefulset("db", on=BOTH).pods[0]["metadata"]["labels"]["role"] = "primary"
    c.service("primary", selector={"role": "primary"})
    c.deployment("cache", on=BOTH, spec={"volumes": [{"name": "data", "emptyDir": {}}]})
    c.deployment("frozen", on=BOTH)
    c.budget("frozen", max_unavailable=0)
    c.deployment("leader", on={"a": 1}, annotations={"evenkeel/surge": "false"})
    c.deployment("trainer", on={"a": 1}, annotations={"karpenter.sh/do-not-disrupt": "true"})
    c.deployment("web", on={"a": 1})
    c.budget("web", min_available=1)
    lab.load(c)
    rows = [row(name, cpu="300m") for name in ("StatefulSet/db", "cache", "frozen", "leader", "trainer", "web")]
    before = specs(lab)

    with lab.witness() as seen:
        run(lab, rows)
    assert {name for name, cpus in running(lab).items() if "300m" in cpus} == {"web"}
    assert not (seen.downtime or seen.service_downtime)

    # Were the new pod to start first, the old one would serve until then.
    lab.kubelet.slow_start(1, workload="leader")
    with lab.witness() as seen:
        run(lab, rows, allow_downtime=True, delete_emptydir_data=True)
    assert {name for name, cpus in running(lab).items() if "100m" in cpus} == {"frozen"}
    assert seen.fewest_ready["leader"] == 0
    assert without_templates(specs(lab)) == without_templates(before)


@pytest.mark.parametrize(("kind", "given", "fewest"), [("Deployment", {}, 3), ("StatefulSet", {"parallel": True}, 2)])
def test_by_default_pods_that_crash_after_ready_replace_no_further_pod(lab, kind, given, fewest):
    c = cluster(lab)
    old = getattr(c, kind.lower())("app", on=THREE, **given).pods
    lab.load(c)
    lab.kubelet.crash(after=5, when=lambda pod: cpu(pod) == "300m")
    before = specs(lab)

    with lab.witness() as seen:
        result = run(lab, [row(f"{kind}/app", cpu="300m")], min_ready_seconds=None)

    assert result["failed"]
    ready = {pod["metadata"]["uid"] for pod in lab.list("/api/v1/pods") if is_ready(pod)}
    assert len(ready & {pod["metadata"]["uid"] for pod in old}) == seen.fewest_ready["app"] == fewest
    assert (running(lab), specs(lab)) == ({"app": ["100m"] * 3}, before)


def test_a_paced_rollout_ends_with_the_workloads_own_settings_and_so_does_a_restoring_that_fails(lab):
    c = cluster(lab)
    c.statefulset("db", on=THREE, parallel=True)
    c.deployment("web", on=BOTH)
    lab.load(c)
    before, rows = specs(lab), [row(name, cpu="300m") for name in ("StatefulSet/db", "web")]

    run(lab, rows, min_ready_seconds=1)
    lab.kubelet.crash(after=2, when=lambda pod: cpu(pod) == "100m")
    with lab.witness() as seen:
        assert run(lab, rows[1:], restore=True, min_ready_seconds=None)["failed"]

    assert running(lab) == {"db": ["300m"] * 3, "web": ["300m"] * 2}
    assert seen.fewest_ready["web"] == 2
    assert without_templates(specs(lab)) == without_templates(before)
    assert outcomes(run(lab, rows[1:], restore=True, check=True)) == {"web": "planned"}


def test_what_is_still_ours_is_undone_when_somebody_changes_another_value(lab):
    c = cluster(lab)
    c.deployment("web", on=THREE)
    lab.load(c)
    # Until the other change, the rollout stands still.
    lab.kubelet.fail_starts(when=lambda pod: cpu(pod) == "300m")
    lab.kubelet.crash(after=2, reason="OOMKilled", when=lambda pod: requests(pod)["memory"] == "32Mi")

    def change_the_cpu():
        wait_until(lambda: len(lab.list("/api/v1/pods")) == 4, "the new pod")
        lab.kubectl("set", "resources", "deployment/web", "--requests=cpu=250m")

    other = threading.Thread(target=change_the_cpu)
    other.start()
    with lab.witness() as seen:
        result = run(lab, [row("web", cpu="300m", memory="32Mi")], min_ready_seconds=None)
    other.join()

    assert (result["failed"], outcomes(result)) == (True, {"web": "restored"})
    ready = filter(is_ready, lab.list("/api/v1/pods"))
    assert [requests(pod) for pod in ready] == [{"cpu": "250m", "memory": "64Mi"}] * 3
    assert seen.fewest_ready["web"] == 3


def test_a_later_restart_does_not_undo_the_patch_of_a_run_that_was_killed(lab):
    c, setting = cluster(lab), "containers/app/requests/cpu"
    record = {"state": "rolling", "previous": {setting: "100m"}, "applied": {setting: "300m"}}
    paced = record | {"pacing": {"minReadySeconds": [None, 1]}}

    def left(name, on, restarts, ready, reason="Error"):
        """An hour after the kill, its first pod has just restarted."""
        made = c.deployment(name, on=on, cpu="300m", min_ready_seconds=1, unready=int(not ready), unready_for=5)
        made.owner["metadata"]["annotations"][ANNOTATION] = json.dumps(paced)
        status = next(pod for pod in made.pods if is_ready(pod) == ready)["status"]
        status["containerStatuses"][0].update(restartCount=restarts, lastState={"terminated": {"reason": reason}})
        for condition in status["conditions"]:
            condition["lastTransitionTime"] = timestamp(c.now - 5)

    left("back", {"a": 1}, restarts=1, ready=True)
    left("restarting", THREE, restarts=1, ready=False)
    left("starved", THREE, restarts=9, ready=True, reason="OOMKilled")
    lab.load(c)

    result = run(lab, [])

    assert outcomes(result) == {"back": "patched", "restarting": "patched", "starved": "restored"}
    assert {name: (cpu(spec["template"]), spec.get("minReadySeconds")) for name, spec in specs(lab).items()} == {
        "back": ("300m", None),
        "restarting": ("300m", None),
        "starved": ("100m", None),
    }


def left_by_us(made, state):
    setting = "containers/app/requests/cpu"
    record = {"state": state, "previous": {setting: "100m"}, "applied": {setting: "300m"}}
    made.owner["metadata"]["annotations"][ANNOTATION] = json.dumps(record)


@pytest.mark.parametrize(("in_maintenance", "outcome"), [(True, "skipped"), (False, "planned")])
def test_a_sibling_on_a_node_that_may_be_rebooting_keeps_no_workload_up(lab, in_maintenance, outcome):
    c = cluster(lab)
    marks = {"evenkeel/before-maintenance": "{}"} if in_maintenance else None
    c.node("patched", cordoned=in_maintenance, annotations=marks)
    c.statefulset("db", on={"patched": 1, "b": 1})
    lab.load(c)

    assert run(lab, [row("StatefulSet/db", cpu="300m")], check=True)["workloads"][0]["outcome"] == outcome


@pytest.mark.parametrize(("restarts", "outcome"), [(3, "skipped"), (0, "planned")])
def test_a_workload_whose_moved_pod_crashes_is_not_rolled(lab, restarts, outcome):
    c = cluster(lab)
    pod = c.statefulset("db", on=BOTH).pods[0]
    pod["metadata"]["creationTimestamp"] = pod["status"]["startTime"] = timestamp(c.now - 1100)
    pod["status"]["containerStatuses"][0]["restartCount"] = restarts
    for condition in pod["status"]["conditions"]:
        condition["lastTransitionTime"] = timestamp(c.now - 200)
    lab.load(c)
    moved = json.dumps({lab.get("/api/v1/namespaces/default/pods/db-0")["metadata"]["uid"]: 0})
    lab.create(LEASES, {"metadata": {"name": "evenkeel", "annotations": {"evenkeel/moved": moved}}})

    assert run(lab, [row("StatefulSet/db", cpu="300m")], check=True)["workloads"][0]["outcome"] == outcome


@pytest.mark.parametrize(("path", "outcome"), [("/srv/data", "skipped"), ("/var/log/wiki", "planned")])
def test_a_pinned_single_replica_never_runs_twice_on_its_host_path_data(lab, path, outcome):
    c = cluster(lab)
    c.deployment("wiki", on={"a": 1}, spec=writes_to(path) | {"nodeSelector": {"kubernetes.io/hostname": "a"}})
    lab.load(c)

    assert (
        run(lab, [row("wiki", container="container-0", cpu="300m")], check=True)["workloads"][0]["outcome"] == outcome
    )


def test_the_patch_of_a_killed_run_is_undone_while_half_of_the_pods_crash(lab):
    c = cluster(lab)
    made = c.deployment("web", on=BOTH, cpu="300m", unready=1, unready_for=3000)
    left_by_us(made, "rolling")
    status = next(pod for pod in made.pods if not is_ready(pod))["status"]["containerStatuses"][0]
    status.update(restartCount=15, state={"waiting": {"reason": "CrashLoopBackOff"}})
    lab.load(c)

    result = run(lab, [])

    assert (result["failed"], running(lab)) == (True, {"web": ["100m"] * 2})


@pytest.mark.parametrize("unready", [2, 0])
def test_a_restore_that_leaves_troubled_pods_alone_fails(lab, unready):
    c = cluster(lab)
    scratch = {"volumes": [{"name": "tmp", "emptyDir": {}}]}
    left_by_us(c.deployment("web", on=BOTH, cpu="300m", unready=unready, unready_for=3000, spec=scratch), "done")
    lab.load(c)

    result = run(lab, [{"namespace": "default", "workload": "Deployment/web"}], restore=True)

    assert (result["failed"], "delete_emptydir_data" in result["msg"]) == (bool(unready), bool(unready))
    assert {cpu(pod) for pod in lab.list("/api/v1/pods")} == {"300m"}
