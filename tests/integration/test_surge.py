"""Surge on a real control plane, judged from EndpointSlices and pods."""

import json
import os
import signal
import subprocess
import sys

import pytest

from plugins.module_utils._engine.api.connection import connect
from plugins.module_utils._engine.audit.command import qos_audit
from plugins.module_utils._engine.cluster.decoding import Decoder
from plugins.module_utils._engine.live.pod_release import release
from plugins.module_utils._engine.run.diff import diff
from tests.builder import Cluster, is_ready
from tests.clock import HurriedClock
from tests.integration.faults import EVICTION, FOND, LEASES, PODS, attempt, holder, lease, load, set_ready
from tests.integration.rebalancing import reasons, run
from tests.integration.test_awx import may
from tests.integration.test_permissions import RIGHTS, rules
from tests.lab.binaries import CHECKOUT, program
from tests.lab.pods import is_active, is_released
from tests.lab.process import Process
from tests.lab.waiting import wait_until
from tests.policies import TAINTS, options, policy

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
# A patch of a pod that is no dry run.
PATCH = ("PATCH", r"/pods/[^?]*$")
# How the names of the pods that a test loads, and of those that a ReplicaSet makes, go on after the app's.
OLD, NEW = r"-\w+-0000\w+", r"-\w+-(?!0000)\w+"


def retiring(**replicas):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    for name, count in (replicas or {"web": 1}).items():
        c.deployment(name, on={"old": count})
        c.service(name)
    return c


def with_a_lure(c, *apps):
    """Once the node `useless` is uncordoned, the replacements of these apps land there, which no plan has foreseen."""
    c.node("useless", cordoned=True, taints=["odd:NoSchedule"], labels={"favourite": "yes"})
    for name in apps:
        c.deployment(name, on={"old": 1}, spec=FOND | {"tolerations": [{"key": "odd", "operator": "Exists"}]})
        c.service(name)
    return c


def lure(lab, on=True):
    """No controller of the lab keeps the taint of a cordoned node up to date."""
    keys = ["odd"] if on else ["odd", "node.kubernetes.io/unschedulable"]
    taints = [{"key": key, "effect": "NoSchedule"} for key in keys]
    lab.patch("/api/v1/nodes/useless", {"spec": {"unschedulable": not on, "taints": taints}})


def only(*apps):
    return {"moves": [{"namespace": "default", "workload": f"Deployment/{app}", "method": "surge"} for app in apps]}


def patches(app, which):
    return "PATCH", f"/pods/{app}{which}$"


def evicts(app, which):
    return "POST", f"/pods/{app}{which}/eviction"


def released(lab, app):
    pods = lab.list(f"{PODS}?labelSelector=app={app}")
    return [pod["metadata"]["name"] for pod in pods if is_active(pod) and is_released(pod)]


def replacement(lab, app):
    [pod] = filter(is_active, lab.list(f"{PODS}?labelSelector=app={app},pod-template-hash"))
    return pod["metadata"]["name"]


def surge(lab, proxy=None, **given):
    return attempt(lab, proxy, TAINTS, **{"judged": False, "surge": True} | given)


def pods(lab, app="web"):
    """The name and node of each pod that is not terminating. It fails on one that no ReplicaSet controls."""
    found = [pod for pod in lab.list(f"{PODS}?labelSelector=app={app}") if "deletionTimestamp" not in pod["metadata"]]
    assert all(pod["metadata"]["ownerReferences"][0]["controller"] for pod in found)
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in found}


@pytest.mark.every_version
def test_any_number_of_replicas_moves_under_any_budget_without_losing_an_endpoint(lab):
    budgets = {
        "none": None,
        "one": {"min_available": 1},
        "all": {"min_available": "100%"},
        "max": {"max_unavailable": 1},
    }
    apps = {f"{kind}-{count}": count for kind in budgets for count in (1, 2, 3)}
    c = retiring(**apps)
    for name in apps:
        if budget := budgets[name.partition("-")[0]]:
            c.budget(name, **budget)
    load(lab, c)

    with lab.witness() as dry:
        planned = run(lab, TAINTS, check=True, surge=True)
    done = surge(lab, lines=(lines := []))

    assert (dry.writes, done.stopped, done.outcomes) == ([], None, ["moved"] * 24)
    assert [move["method"] for move in planned["moves"] + done.result["moves"]] == ["surge"] * 48
    assert {name: done.seen.fewest_endpoints[name] for name in apps} == apps
    assert lab.placement() == {"old": {}, "new": apps}
    assert not (done.seen.strays or done.seen.deleted or done.seen.steering_left)
    assert {raw["metadata"]["generation"] for raw in lab.list(DEPLOYMENTS)} == {1}
    assert lines[0].endswith("from old to new, by surge.")
    assert not surge(lab).result["changed"]


def test_a_surge_that_fails_is_rolled_back_and_held_and_the_others_go_on(lab):
    load(lab, retiring(crashes=1, stuck=2, web=1))
    lab.kubelet.crash(after=0.3, workload="crashes")
    lab.kubelet.never_ready.add("stuck")
    before, clock = pods(lab, "crashes") | pods(lab, "stuck"), HurriedClock()

    class Lines(list):
        def append(self, line):
            if "started: Deployment/stuck" in line or "ended: Deployment/crashes" in line:
                super().append(line)
            if "ended: Deployment/stuck" in line:
                clock.hurry(1)
            # Any sooner, and the watch of the other replacement would be over before that crashes.
            elif line in self[1:]:
                wait_until(lambda: lab.placement()["new"]["stuck"], "the replacement")
                clock.hurry(100)

    done = surge(lab, min_ready_seconds=2, clock=clock, lines=Lines(), approved_plan=only("crashes", "stuck"))

    assert (done.stopped, done.result["failed"]) == (None, False), done.msg
    assert done.outcomes == ["rolled_back"] * 2
    assert pods(lab, "crashes") | pods(lab, "stuck") == before
    assert [done.seen.fewest_endpoints[name] for name in ("crashes", "stuck", "web")] == [1, 2, 1]
    assert lease(lab)["metadata"]["annotations"]["evenkeel/progress"] == "finished after 0 evictions"
    assert diff(done.result)["after"].count("stays on old") == 2
    # Two rollbacks on one node point to the node.
    assert [hold["name"] for hold in done.result["holds"]] == [
        "new",
        "default/Deployment/crashes",
        "default/Deployment/stuck",
    ]
    assert not surge(lab).result["changed"]
    lab.kubectl(*done.result["holds"][0]["lift"].split()[1:])
    assert [(move["workload"], move["outcome"]) for move in surge(lab).result["moves"]] == [("Deployment/web", "moved")]


def test_a_replacement_on_a_useless_node_is_sent_back_a_bounded_number_of_times(lab):
    c = retiring()
    c.node("useless", cpu="64", labels={"favourite": "yes"})
    lab.restart_scheduler({"profiles": [{"plugins": {"score": {"disabled": [{"name": "TaintToleration"}]}}}]})
    proxy = load(lab, c)
    slow = lab.kubelet.slow_start(600, node="useless")
    avoiding = policy({"nodeSelector": "!favourite"}, RemovePodsViolatingNodeTaints={})
    before = pods(lab)

    done = attempt(lab, proxy, avoiding, judged=False, surge=True)

    assert (done.outcomes, done.result["moves"][0]["retries"], pods(lab)) == (["rolled_back"], 10, before)
    lab.kubectl(*done.result["holds"][0]["lift"].split()[1:])
    proxy.on(*EVICTION, skip=1).before(lambda call: (lab.kubectl("cordon", "useless"), slow.lift()))

    again = attempt(lab, proxy, avoiding, judged=False, surge=True)

    assert (again.outcomes, again.result["summary"]["moves"], list(pods(lab).values())) == (["moved"], 1, ["new"])
    assert 2 <= again.result["moves"][0]["retries"] == len(again.seen.retried)
    assert done.seen.fewest_endpoints["web"] == again.seen.fewest_endpoints["web"] == 1


def roll_out(lab, name="web"):
    lab.patch(f"{DEPLOYMENTS}/{name}", {"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}})


def scale(lab, replicas, name="web"):
    lab.patch(f"{DEPLOYMENTS}/{name}", {"spec": {"replicas": replicas}})


def test_what_happens_to_a_deployment_in_mid_surge_leaves_neither_too_few_pods_nor_a_stray(lab):
    changes = {
        "rolls": lambda: roll_out(lab, "rolls"),
        "grows": lambda: scale(lab, 3, "grows"),
        "shrinks": lambda: scale(lab, 1, "shrinks"),
        "ends": lambda: scale(lab, 0, "ends"),
        "deleted": lambda: lab.delete(f"{DEPLOYMENTS}/deleted"),
        "foreground": lambda: lab.delete(f"{DEPLOYMENTS}/foreground", {"propagationPolicy": "Foreground"}),
        "orphaned": lambda: lab.delete(f"{DEPLOYMENTS}/orphaned", {"propagationPolicy": "Orphan"}),
    }
    lab.load(retiring(**dict.fromkeys(changes, 1) | {"shrinks": 2}), controllers=["garbage-collector-controller"])
    proxy = lab.proxy()
    lab.kubelet.start_delay = 0.5
    for name, change in changes.items():
        proxy.on("PATCH", rf"/pods/{name}-[^?]*$").after(lambda call, change=change: change())

    done = surge(lab, proxy)
    wait_until(lambda: not lab.list(f"{PODS}?labelSelector=app+in+(deleted,foreground)"), "the garbage collector")
    lab.settle()

    assert (done.stopped, done.result["holds"]) == (None, []), done.msg
    assert [len(pods(lab, name)) for name in changes] == [1, 3, 1, 0, 0, 0, 1]
    assert [done.seen.fewest_endpoints[name] for name in changes] == [1, 1, 1, 0, 0, 0, 1]


def test_a_pause_or_a_timeout_in_mid_surge_finishes_it_and_starts_no_other(lab):
    proxy, clock = load(lab, retiring(a=1, b=1, c=1)), HurriedClock()

    def pause(value):
        lab.patch(f"{LEASES}/evenkeel", {"metadata": {"annotations": {"evenkeel/paused": value}}})

    proxy.on(*PATCH).after(lambda call: pause("true"))
    paused = surge(lab, proxy)
    pause(None)
    proxy.on(*PATCH).after(lambda call: clock.sleep(101))
    late = surge(lab, proxy, clock=clock, timeout=100)

    assert [(done.stopped, done.outcomes) for done in (paused, late)] == [("paused", ["moved"]), ("timeout", ["moved"])]
    assert sorted(node for app in "abc" for node in pods(lab, app).values()) == ["new", "new", "old"]
    assert {done.seen.fewest_endpoints[app] for app in "abc" for done in (paused, late)} == {1}


def test_each_step_goes_by_the_cluster_as_it_is_by_then(lab):
    load(lab, with_a_lure(retiring(rolled=1, flickers=1, relapses=1, removed=1, cancelled=1), "ailing"))

    def move(app, **given):
        """Without the Lease, no hold is left for the next case."""
        done = surge(lab, proxy, approved_plan=only(app), **given)
        lab.delete(f"{LEASES}/evenkeel")
        return done

    # A rollout has scaled the ReplicaSet to zero, unseen by its watch. Given back, the old pod would be deleted.
    def roll_out_badly(call):
        proxy.freeze_watches("/replicasets")
        lab.kubelet.never_ready.add("rolled")
        lab.patch(f"{DEPLOYMENTS}/rolled", {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}})
        roll_out(lab, "rolled")
        wait_until(lambda: lab.get(f"{REPLICA_SETS}/{owner}")["spec"]["replicas"] == 0, "the rollout")

    proxy, owner = lab.proxy(), replacement(lab, "rolled").rpartition("-")[0]
    proxy.on(*evicts("rolled", OLD)).before(roll_out_badly).answer(403)
    proxy.on("PATCH", "/events/").before(lambda call: clock.sleep(60))
    done = move("rolled", clock=(clock := HurriedClock()))
    assert (len(released(lab, "rolled")), done.seen.fewest_endpoints["rolled"]) == (1, 1)
    assert "it stays released" in done.warnings
    assert "stays released from an earlier run" in surge(lab, max_evictions=0).warnings
    lab.kubelet.never_ready.clear()
    lab.settle()

    # The replacement stops serving while the Lease is renewed, just before the old pod would be evicted.
    proxy, clock = lab.proxy(), HurriedClock()

    def flicker(call):
        ready = list(filter(is_ready, lab.list(f"{PODS}?labelSelector=app=flickers")))
        if len(ready) == 2:
            set_ready(lab, replacement(lab, "flickers"), False)
            clock.sleep(400)

    proxy.on("PUT", "/leases", times=None).before(flicker)
    done = move("flickers", clock=clock)
    assert (done.outcomes, done.seen.fewest_endpoints["flickers"]) == (["rolled_back"], 1)
    assert len(pods(lab, "rolled")) == 1

    # It stops serving while a budget puts the eviction off.
    proxy = lab.proxy()
    proxy.on(*evicts("relapses", OLD)).before(
        lambda call: (proxy.freeze_watches("/pods"), set_ready(lab, replacement(lab, "relapses"), False))
    ).answer(429)
    done = move("relapses")
    assert (done.outcomes, done.seen.fewest_endpoints["relapses"]) == (["rolled_back"], 1)
    assert "did not stay available" in done.warnings

    # The old pod stops serving, so a replacement on a useless node is better than none.
    proxy, old = lab.proxy(), replacement(lab, "ailing")
    proxy.on(*PATCH).before(lambda call: (lure(lab), set_ready(lab, old, False)))
    done = move("ailing")
    assert (done.outcomes, done.seen.retried, [*pods(lab, "ailing").values()]) == (["misplaced"], [], ["useless"])

    # Somebody deletes the old pod as it is given back. That is no rollback, and no failure if the run is ending anyway.
    for app, fault, outcome in (("cancelled", (PATCH, 408), "unknown"), ("removed", (EVICTION, 403), "not_ready")):
        proxy, old = lab.proxy(), replacement(lab, app)
        proxy.on(*fault[0]).answer(fault[1])
        giving_back = proxy.on(*patches(app, OLD), skip=int(fault[0] is EVICTION))
        giving_back.before(lambda call, old=old: lab.delete(f"{PODS}/{old}"))
        done = move(app)
        assert (done.outcomes, app in str(done.result["holds"])) == ([outcome], outcome == "not_ready")


def test_a_fault_at_each_write_of_a_surge_costs_no_pod(lab):
    def carry_out(call):
        lab.patch(call.path, json.loads(call.body), strategic=True)

    def refuse_the_eviction(on):
        on(*EVICTION).answer(403)

    def land_badly(on, app):
        on(*patches(app, OLD)).before(lambda call: lure(lab))

    def fail_the_lease(on):
        on(*PATCH).after(lambda call: on("PUT", "/leases", times=None).answer(500))

    # For each app: its faults, its outcome, and where its pod is after the next run.
    cases = {
        "lost": (lambda on: (on(*PATCH).lose_reply(), on(*EVICTION).lose_reply()), "moved", "new"),
        "refused": (lambda on: on(*PATCH).answer(403), "refused", "old"),
        "repeated": (lambda on: (on(*PATCH).lose_reply(), on(*PATCH).answer(422)), "moved", "new"),
        "slow": (lambda on: on(*PATCH).before(carry_out).answer(408), "rolled_back", None),
        "broken": (lambda on: on(*PATCH, times=4).before(carry_out).answer(500), "rolled_back", None),
        "unrecorded": (lambda on: on("POST", "/events", times=None).answer(500), "moved", "new"),
        "unclear": (lambda on: on(*EVICTION, times=None).answer(504), "unknown", "new"),
        "restored": (
            lambda on: (refuse_the_eviction(on), on(*PATCH, skip=2, times=2).lose_reply()),
            "rolled_back",
            "old",
        ),
        "marked": (lambda on: (refuse_the_eviction(on), on(*PATCH, skip=1).answer(500)), "rolled_back", "old"),
        "unmarked": (
            lambda on: (refuse_the_eviction(on), on(*patches("unmarked", NEW), times=None).answer(403)),
            "unknown",
            "new",
        ),
        "unrestored": (
            lambda on: (refuse_the_eviction(on), on(*patches("unrestored", OLD), skip=1, times=None).answer(500)),
            "unknown",
            "new",
        ),
        "retried": (
            lambda on: (land_badly(on, "retried"), on(*EVICTION).before(lambda call: lure(lab, False)).lose_reply()),
            "moved",
            "new",
        ),
        "unretried": (
            lambda on: (
                land_badly(on, "unretried"),
                on(*EVICTION).answer(500),
                on(*patches("unretried", NEW)).answer(403),
            ),
            "rolled_back",
            "old",
        ),
        "unleased": (fail_the_lease, "moved", "new"),
    }
    lured = ("retried", "unretried")
    load(lab, with_a_lure(retiring(**{app: 1 for app in cases if app not in lured}), *lured))
    lab.kubelet.slow_start(600, node="useless")

    with lab.witness() as seen:
        for app, (inject, outcome, node) in cases.items():
            proxy = lab.proxy()
            inject(proxy.on)
            given = {"kubeconfig": str(proxy.kubeconfig), "approved_plan": only(app), "api": {"pauses": [0.01] * 3}}
            if app == "unclear":
                proxy.rules[0].before(lambda call: clock.sleep(30))
            result = run(lab, TAINTS, surge=True, clock=(clock := HurriedClock()), **given)
            lure(lab, False)
            lab.settle()

            assert [move["outcome"] for move in result["moves"]] == [outcome], (app, result["msg"])
            assert all(rule.fired for rule in proxy.rules), app
            assert bool(released(lab, app)) == (outcome == "unknown"), app
            if outcome == "unknown":
                run(lab, TAINTS, max_evictions=0)
            [where] = pods(lab, app).values()
            assert where == node or not node, app

    assert {seen.fewest_endpoints[app] for app in cases} == {1}
    # The replacements of `restored` and `marked` worked, so their node is not to blame.
    assert {hold["scope"] for hold in result["holds"]} == {"workload"}


def interrupt(lab, folder, number, app, request, moment="after", prepare=None):
    """Run the module as a process that moves one app, and signal it at this request."""
    proxy, arguments = lab.proxy(), folder / "arguments.json"
    options = {"kubeconfig": str(proxy.kubeconfig), "policy": TAINTS, "surge": True, "approved_plan": only(app)}
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options | {"min_ready_seconds": 3}}))
    if prepare:
        prepare(proxy)
    rule = getattr(proxy.on(*request), moment)(lambda call: process.signal(number))
    process = Process([sys.executable, "-m", "plugins.modules.k8s_deschedule", arguments], folder / "log", cwd=CHECKOUT)
    process.wait()
    assert rule.fired, process.output
    wait_until(lambda: all(call.forwarded or call.status for call in proxy.requests if call.body), "its last write")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_at_each_step_leaves_the_app_up_and_after_the_next_run_no_stray(lab, tmp_path, number):
    steps = {
        "released": (PATCH,),
        "retried": (EVICTION, "after", lambda proxy: proxy.on(*PATCH).before(lambda call: lure(lab))),
        "unready": (("POST", "/events"), "before"),
        "available": (("GET", f"/pods/available{NEW}$"), "before"),
        "evicted": (EVICTION,),
        # Between the two writes of a rollback.
        "marked": (patches("marked", NEW), "after", lambda proxy: proxy.on(*EVICTION).answer(403)),
    }
    load(lab, with_a_lure(retiring(**{app: 1 for app in steps if app != "retried"}), "retried"))
    lab.kubelet.never_ready.update(["unready", "retried"])

    with lab.witness() as seen:
        for app, step in steps.items():
            interrupt(lab, tmp_path, number, app, *step)
            left = bool(released(lab, app))
            assert left == (number == signal.SIGKILL and app != "evicted"), app
            if number == signal.SIGKILL:
                cleared = run(lab, TAINTS, max_evictions=0, clock=HurriedClock())
                assert ("that an earlier run left released" in cleared["msg"]) == left, app
            lure(lab, False)
            lab.settle()
            assert len(pods(lab, app)) == 1, app

    assert {seen.fewest_endpoints[app] for app in steps} == {1}
    assert not (seen.strays or holder(lab))


def leave_released(lab, app):
    """As a run does that is killed just after its first write. Returns the name of the pod."""
    name = replacement(lab, app)
    pod = Decoder().decode("Pod", lab.get(f"{PODS}/{name}"))
    release(connect(options(kubeconfig=str(lab.kubeconfig))), pod, pod.owner)
    return name


def give_back_by_hand(lab, folder, name):
    script = (CHECKOUT / "docs/surge.md").read_text().split("```sh\nNAMESPACE=shop POD=web-6d4b75cb6d-x2x9k\n")[1]
    env = {"PATH": f"{program('kubectl').parent}:{os.defpath}", "KUBECONFIG": str(lab.kubeconfig), "HOME": str(folder)}
    subprocess.run(["sh", "-ec", f"NAMESPACE=default POD={name}\n{script.partition('```')[0]}"], env=env, check=True)


def test_the_audit_reports_a_released_pod_and_the_manuals_command_gives_it_back(lab, tmp_path):
    load(lab, retiring(web=1, api=1))
    lab.kubelet.never_ready.add("web")
    name = leave_released(lab, "web")
    lab.settle()

    def findings():
        found = qos_audit({"kubeconfig": str(lab.kubeconfig), "checks": ["released-pod"], "max_rows": 10})["findings"]
        return [(finding["severity"], finding["workload"]) for finding in found]

    assert findings() == [("warning", f"Pod/{name}")]
    with lab.witness() as seen:
        give_back_by_hand(lab, tmp_path, name)
        wait_until(lambda: not released(lab, "web") and len(pods(lab)) == 1, "the ReplicaSet to adopt it")

    assert (pods(lab), seen.fewest_endpoints["web"], findings()) == ({name: "old"}, 1, [])
    assert "evenkeel/released" not in str(lab.get(f"{PODS}/{name}")["metadata"].get("annotations"))


def test_the_next_run_evicts_a_released_pod_only_if_the_others_can_be_depended_on(lab, tmp_path):
    evicted, given_back = ("whole", "rolled", "scaled"), ("loops", "cordoned", "fails", "undone", "refused")
    c = with_a_lure(retiring(**{app: 1 for app in (*evicted, *given_back, "unclear") if app != "cordoned"}), "cordoned")
    proxy = load(lab, c)
    lure(lab)
    old = {"cordoned": leave_released(lab, "cordoned")}
    lab.settle()
    lure(lab, False)
    old |= {app: leave_released(lab, app) for app in (*evicted, *given_back, "unclear") if app not in old}
    lab.settle()
    roll_out(lab, "rolled")
    scale(lab, 2, "scaled")
    looping = lab.get(f"{PODS}/{replacement(lab, 'loops')}")
    looping["status"]["containerStatuses"][0]["restartCount"] = 3
    lab.patch(f"{PODS}/{looping['metadata']['name']}/status", {"status": looping["status"]})
    lab.settle()
    # These two happen after the run has listed the cluster.
    proxy.on("GET", f"/pods/fails{NEW}$").before(lambda call: set_ready(lab, replacement(lab, "fails"), False))
    proxy.on("GET", f"/pods/undone{OLD}$").before(
        lambda call: (
            set_ready(lab, replacement(lab, "undone"), False),
            give_back_by_hand(lab, tmp_path, old["undone"]),
            wait_until(lambda: not released(lab, "undone"), "the ReplicaSet to adopt it"),
        )
    )
    proxy.on(*evicts("refused", OLD)).answer(429)
    proxy.on(*patches("cordoned", NEW))  # It is Ready, so only its deletion cost tells it from the old pod.
    proxy.on(*evicts("unclear", OLD)).answer(504)

    done = surge(lab, proxy, surge=False, max_evictions=0)

    assert sorted(pod.workload for pod in done.seen.evicted) == sorted(evicted)
    assert [len(pods(lab, app)) for app in (*evicted, "refused")] == [1, 1, 2, 1]
    assert [[*pods(lab, app)] for app in given_back[:-1]] == [[old[app]] for app in given_back[:-1]]
    assert {done.seen.fewest_endpoints[app] >= 1 for app in old} == {True}
    assert "Cleared 7 pods" in done.msg
    assert f"{old['unclear']} may still be released" in done.warnings

    # Its replacement has not been Ready for that long.
    surge(lab, max_evictions=0, min_ready_seconds=3600)

    assert [*pods(lab, "unclear")] == [old["unclear"]]


def test_without_its_rights_surge_fails_before_any_change_and_a_refused_release_keeps_the_pod(lab):
    load(lab, retiring(api=2, web=1))
    account = {"kubeconfig": str(lab.kubeconfig_for(lab.token_for(rules(RIGHTS))))}

    denied = surge(lab, **account)

    assert (denied.result["failed"], denied.seen.writes, lease(lab)) == (True, [], None)
    assert "Not allowed to patch pods; list networkpolicies." in denied.msg
    proxy = lab.proxy()
    proxy.on("PATCH", "/pods/web-.*dryRun").answer(200, body=lab.get(f"{PODS}/{replacement(lab, 'web')}"))
    assert "admission puts the label pod-template-hash back" in reasons(
        run(lab, TAINTS, check=True, surge=True, kubeconfig=str(proxy.kubeconfig))
    )
    lab.refuse_pods("UPDATE", user="operator")

    done = surge(lab)

    assert [(move["workload"], move["method"]) for move in done.result["moves"]] == [("Deployment/api", "evict")] * 2
    assert "it cannot surge, since a dry run of its release is refused" in reasons(done.result)
    assert not done.seen.released


def test_the_example_account_may_surge_only_with_the_optional_rights(lab):
    load(lab, retiring())
    rbac = CHECKOUT / "examples/rbac"
    lab.kubectl("apply", "-f", rbac)
    account = {"kubeconfig": str(lab.kubeconfig_for(lab.token_for("kube-system/evenkeel-rebalancer")))}
    wait_until(lambda: may(lab, "evenkeel-rebalancer", "create", "coordination.k8s.io", "leases"), "its rights")

    assert "Not allowed to patch pods" in surge(lab, **account).msg
    assert not may(lab, "evenkeel-rebalancer", "patch", "apps", "deployments")
    lab.kubectl("apply", "-f", rbac / "optional/surge.yml")
    wait_until(lambda: may(lab, "evenkeel-rebalancer", "patch", "", "pods"), "the optional rights")
    assert surge(lab, **account).outcomes == ["moved"]
