"""A replacement proves itself before the pod that works is given up, and one that fails later is noticed."""

import json
import signal
import sys
import time
from datetime import datetime
from itertools import pairwise

import pytest

from plugins.module_utils._engine.audit.command import qos_audit
from tests.builder import PROBED, Cluster, is_ready, timestamp
from tests.clock import HurriedClock
from tests.integration.draining import run_drain
from tests.integration.faults import EVICTION, attempt, lease, load
from tests.integration.rebalancing import run
from tests.integration.test_harm import stored_holds
from tests.integration.test_surge import leave_released, released, replacement
from tests.integration.troubled import down, follow
from tests.lab.binaries import CHECKOUT
from tests.lab.pods import PODS, condition, is_active, node_of, workload_of
from tests.lab.process import Process
from tests.lab.waiting import wait_until
from tests.policies import TAINTS

DEFAULT = {"min_ready_seconds": None}


def retiring(spec=PROBED, **replicas):
    """Pods have worked on `new`, so it is no suspect."""
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("resident", on={"new": 1})
    for name, count in replicas.items():
        c.deployment(name, on={"old": count}, spec=spec)
        c.service(name)
    return c


def active(lab, app, node=None):
    return [
        pod for pod in lab.list(f"{PODS}?labelSelector=app={app}") if is_active(pod) and node in (None, node_of(pod))
    ]


def evicted_at(seen):
    return [datetime.fromisoformat(write.received) for write in seen.writes if write.resource == "pods/eviction"]


def ready_at(pod):
    return datetime.fromisoformat(condition(pod, "Ready")["lastTransitionTime"])


class When(list):
    """Takes a run's progress, and acts once, at the first line that has these words."""

    def __init__(self, words, act):
        self._words, self._act = words, act

    def append(self, line):
        if self._words in line and not self:
            super().append(line)
            self._act()


def test_single_replicas_are_watched_side_by_side_and_each_old_pod_serves_for_10_s_more(lab):
    load(lab, retiring(a=1, b=1, c=1))

    with lab.witness() as seen:
        result = run_drain(lab, "old", max_in_flight=1, **DEFAULT)

    ready = {app: ready_at(active(lab, app)[0]) for app in "abc"}
    evicted = dict(zip((pod.workload for pod in seen.evicted), evicted_at(seen), strict=True))
    assert (result["failed"], result["warnings"], lab.placement()["old"]) == (False, [], {})
    assert all((evicted[app] - ready[app]).total_seconds() >= 10 for app in "abc")
    assert max(ready.values()) < min(evicted.values())
    assert all((later - earlier).total_seconds() >= 2 for earlier, later in pairwise(sorted(evicted.values())))
    assert not seen.service_downtime


def test_surges_whose_new_pods_crash_seconds_after_ready_are_rolled_back(lab):
    load(lab, retiring(a=1, b=1))
    for app, after in (("a", 3), ("b", 8)):
        lab.kubelet.crash(after=after, workload=app)

    with lab.witness() as seen:
        result = run_drain(lab, "old", **DEFAULT)

    assert (seen.evicted, lab.placement()["old"], down(lab)) == ([], {"a": 1, "b": 1}, [])
    assert not (seen.service_downtime or seen.strays)
    assert result["failed"]


def test_new_pods_that_crash_seconds_after_ready_cost_one_eviction(lab):
    load(lab, retiring(a=3, b=3, c=3))
    lab.kubelet.crash(after=3)

    done = attempt(lab, policy=TAINTS, **DEFAULT)

    assert (len(done.seen.evicted), len(down(lab)), done.result["failed"]) == (1, 1, True)


def test_once_a_replacement_fails_after_its_watch_the_surges_that_are_still_watched_are_rolled_back(lab):
    c = retiring(quick=1)
    c.deployment("slow", on={"old": 1}, min_ready_seconds=20)
    load(lab, c)

    def crash():
        wait_until(lambda: any(map(is_ready, active(lab, "slow", "new"))), "the other replacement")
        lab.kubelet.crash(existing=True, workload="quick", node="new")

    done = attempt(lab, None, TAINTS, judged=False, surge=True, min_ready_seconds=2, lines=When("ended", crash))

    assert (lab.placement()["old"], done.seen.strays, done.result["failed"]) == ({"slow": 1}, [], True)
    assert [hold["name"] for hold in done.result["holds"]] == ["default/Deployment/quick"]


def test_a_drain_waits_until_a_sibling_that_has_just_become_ready_is_available(lab):
    c = retiring()
    c.statefulset("db", on={"old": 1}, replicas=2)
    load(lab, c)
    [young] = active(lab, "db", "new")

    with lab.witness() as seen:
        result = run_drain(lab, "old", min_ready_seconds=4)

    assert (result["failed"], lab.placement()["old"]) == (False, {})
    assert (evicted_at(seen)[0] - ready_at(young)).total_seconds() >= 3


def test_the_next_run_holds_a_workload_whose_moved_pod_has_begun_to_crash(lab):
    load(lab, retiring(crashes=2, sound=2))
    one_each = {"moves": [{"namespace": "default", "workload": f"Deployment/{app}"} for app in ("crashes", "sound")]}
    attempt(lab, policy=TAINTS, approved_plan=one_each)
    idle = attempt(lab, policy=TAINTS, max_evictions=0)
    trouble = lab.kubelet.crash(existing=True, workload="crashes", node="new")
    wait_until(lambda: down(lab), "the crash")
    trouble.lift()
    lab.settle()

    # Were it not held, the run would wait for the pod to be Ready for minutes, and then move its sibling.
    held = attempt(lab, policy=TAINTS, speed=10)

    assert (idle.result["holds"], down(lab), lab.placement()["old"]) == ([], [], {"crashes": 1})
    [hold] = held.result["holds"]
    assert hold["reason"].endswith("to new, where it has crashed 1 time since")
    follow(lab, hold["lift"])
    lab.settle()
    assert (attempt(lab, policy=TAINTS).result["holds"], lab.placement()["old"]) == ([], {})
    assert len(json.loads(lease(lab)["metadata"]["annotations"]["evenkeel/moved"])) == 3


def test_without_a_probe_the_old_pod_serves_for_30_s_and_all_say_that_requests_may_fail(lab):
    c = retiring(spec={}, bare=1)
    c.deployment("worker", on={"old": 1})
    c.deployment("probed", on={"new": 1}, spec=PROBED)
    c.service("probed")
    load(lab, c)
    clock, still_there = HurriedClock(), []

    def watch():
        wait_until(lambda: any(map(is_ready, active(lab, "bare", "new"))), "the replacement")
        clock.hurry(10)

    class Lines(When):
        def append(self, line):
            if "bare in default to stay Ready on new for 30s" in line:
                still_there.append(any(map(is_ready, active(lab, "bare", "old"))))
            super().append(line)

    plans = run_drain(lab, "old", check=True, **DEFAULT), run(lab, TAINTS, check=True, surge=True, **DEFAULT)
    with lab.witness() as seen:
        result = run_drain(lab, "old", clock=clock, progress=Lines("started: Deployment/bare", watch).append, **DEFAULT)
    audit = qos_audit({"kubeconfig": str(lab.kubeconfig), "checks": ["missing-readiness-probe"], "max_rows": 10})

    why = "it has no readiness probe, so the Service bare sends requests to a new pod before that can answer"
    assert (still_there[0], seen.fewest_endpoints["bare"], lab.placement()["old"]) == (True, 1, {})
    for each in (*plans, result):
        notes = {move["workload"]: move.get("note") for move in each["moves"]}
        assert notes == {
            "Deployment/bare": "requests may fail, since it has no readiness probe",
            "Deployment/worker": None,
        }
        assert [warning.partition(" may fail")[0] for warning in each["warnings"]] == [
            "Requests to default/Deployment/bare"
        ]
    assert [(each["workload"], why in each["evidence"]) for each in audit["findings"]] == [("Deployment/bare", True)]


def test_an_empty_node_on_which_pods_never_turn_ready_costs_one_pod_however_often_the_job_runs(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("empty", cpu="64")
    c.node("sound")
    c.deployment("resident", on={"sound": 1}, cpu="2")
    for name in "abc":
        c.deployment(name, on={"old": 2}, spec=PROBED)
    load(lab, c)
    lab.kubelet.slow_start(3600, node="empty")

    runs = [attempt(lab, policy=TAINTS, ready_timeout=4) for _ in range(3)]

    [lost] = down(lab)
    assert [done.result["failed"] for done in runs] == [True, False, False]
    assert (node_of(lost), lab.placement()["old"]) == ("empty", {workload_of(lost): 1})


def test_a_run_that_is_killed_at_its_eviction_has_noted_it_so_the_cause_costs_one_pod(lab, tmp_path):
    proxy, arguments = load(lab, retiring(a=2, b=2)), tmp_path / "arguments.json"
    lab.kubelet.fail_starts("CreateContainerConfigError")
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"kubeconfig": str(proxy.kubeconfig), "policy": TAINTS}}))
    proxy.on(*EVICTION).after(lambda call: process.signal(signal.SIGKILL))
    process = Process(
        [sys.executable, "-m", "plugins.modules.k8s_deschedule", arguments], tmp_path / "log", cwd=CHECKOUT
    )
    process.wait()
    lab.settle()

    again = attempt(lab, policy=TAINTS, ready_timeout=1)

    assert (again.seen.evicted, len(down(lab))) == ([], 1)


def test_an_eviction_that_was_refused_leaves_no_note(lab):
    proxy = load(lab, retiring(web=2))
    proxy.on(*EVICTION).answer(400)

    assert (attempt(lab, proxy, TAINTS).outcomes, stored_holds(lab)) == (["refused"], [])


def dies(lab, machines, sign):
    """The node `old` is off. `sign` says what the cluster has noticed of that so far."""
    machines.reboot("old", off_for=3600)
    if sign == "node not Ready":
        lab.patch("/api/v1/nodes/old/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})


@pytest.mark.parametrize(
    ("ending", "sign"), [("Ctrl-C", "nothing"), ("Ctrl-C", "node not Ready"), ("ready_timeout", "nothing")]
)
def test_a_surge_is_not_rolled_back_to_a_node_that_has_died(lab, ending, sign):
    load(lab, retiring(web=1))
    machines, slow, clock, starting = lab.machines(), lab.kubelet.slow_start(3600), HurriedClock(), []

    def end():
        starting.extend(wait_until(lambda: active(lab, "web", "new"), "the replacement"))
        dies(lab, machines, sign)
        signal.raise_signal(signal.SIGINT) if ending == "Ctrl-C" else clock.hurry(100)

    done = attempt(lab, None, TAINTS, judged=False, surge=True, clock=clock, lines=When("started", end))
    clock.hurry(1)

    assert (done.seen.restored, done.seen.deleted, done.result["failed"]) == ([], [], True)
    assert "the old pod no longer serves" in done.result["moves"][0]["note"]
    slow.lift()
    wait_until(lambda: any(map(is_ready, active(lab, "web", "new"))), "the replacement to start")
    assert replacement(lab, "web") == starting[0]["metadata"]["name"]


def test_a_surge_is_rolled_back_to_a_node_whose_heart_beats(lab):
    load(lab, retiring(web=1))
    lab.machines()
    lab.kubelet.slow_start(3600)

    with lab.witness() as seen:
        run(lab, TAINTS, surge=True, ready_timeout=1, min_ready_seconds=0)

    assert (len(seen.restored), lab.placement()["old"], down(lab)) == (1, {"web": 1}, [])


def test_after_a_kill_the_next_run_gives_back_no_pod_that_has_stopped_serving(lab):
    c = retiring(dead=1)
    c.node("other", taints=["reserved:NoSchedule"])
    c.deployment("unready", on={"other": 1})
    c.deployment("broken", on={"other": 1}, unready=1)
    load(lab, c)
    machines = lab.machines()
    lab.kubelet.slow_start(3600)
    apps = ("dead", "unready", "broken")
    old = {app: leave_released(lab, app) for app in apps}
    lab.settle()
    new = {app: replacement(lab, app) for app in apps}
    dies(lab, machines, "nothing")
    just_now = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp(time.time())}
    lab.patch(f"/api/v1/namespaces/default/pods/{old['unready']}/status", {"status": {"conditions": [just_now]}})

    with lab.witness() as seen:
        run(lab, TAINTS, max_evictions=0, clock=HurriedClock())

    assert ({app: replacement(lab, app) for app in apps}, seen.restored) == (new, [])
    assert [app for app in apps if released(lab, app)] == ["dead", "unready"]
