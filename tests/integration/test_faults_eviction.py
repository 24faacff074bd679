"""An eviction is refused, or its answer does not tell what became of the pod."""

import pytest

from tests.builder import Cluster
from tests.integration.draining import run_drain
from tests.integration.faults import (
    EVICTION,
    FOND,
    LEASES,
    PODS,
    attempt,
    evictions,
    hot_cluster,
    load,
    status,
    target,
)
from tests.lab.waiting import wait_until
from tests.policies import TAINTS

BUDGET = status(429, "Cannot evict pod as it would violate its budget.", causes=[{"reason": "DisruptionBudget"}])


def retiring(make, name, count=2):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    make(c, name, on={"old": count})
    return c


def test_a_lost_reply_is_not_counted_twice_or_repeated_on_a_namesake(lab):
    proxy = load(lab, retiring(Cluster.statefulset, "db"))

    def await_namesake(call):
        wait_until(lambda: lab.placement()["new"], "the namesake")

    proxy.on(*EVICTION).after(await_namesake).lose_reply()

    done = attempt(lab, proxy, TAINTS, max_evictions=2)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)
    assert sorted(evictions(proxy)) == ["db-0", "db-1"]


def test_a_repeat_that_arrives_after_the_namesake_cannot_evict_it(lab):
    proxy = load(lab, retiring(Cluster.statefulset, "db"))

    def take_effect(call):
        lab.evict(target(call))
        wait_until(lambda: lab.placement()["new"], "the namesake")

    proxy.on(*EVICTION).answer(504)
    proxy.on(*EVICTION).before(take_effect)

    done = attempt(lab, proxy, TAINTS)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)
    assert [call.status for call in proxy.requests if "/eviction" in call.path] == [504, 409, 201]


def test_an_eviction_that_failed_takes_effect_while_we_wait_to_repeat_it(lab):
    proxy = load(lab, hot_cluster("web"))

    def take_effect_later(call):
        proxy.on("GET", "/deployments/").before(lambda _: lab.evict(target(call)))

    proxy.on(*EVICTION).before(take_effect_later).answer(500)

    done = attempt(lab, proxy)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)


@pytest.mark.parametrize("then", ["it keeps failing", "the run is paused"])
def test_an_eviction_that_may_yet_take_effect_is_listed_and_ends_the_run(lab, then):
    proxy = load(lab)
    rule = proxy.on(*EVICTION, times=None).answer(504)
    if then == "the run is paused":
        rule.before(lambda _: lab.patch(f"{LEASES}/evenkeel", {"metadata": {"annotations": {"evenkeel/paused": ""}}}))

    done = attempt(lab, proxy, judged=False, speed=15)

    assert (done.stopped, done.outcomes) == ("error", ["unknown"])
    assert set(evictions(proxy)) == {done.result["moves"][0]["pod"]}
    assert "we cannot tell whether" in done.msg
    assert not done.seen.steering_left


def test_throttling_and_a_budget_that_refuses_for_a_while_are_waited_out(lab):
    proxy = load(lab, hot_cluster("web"))
    proxy.on(*EVICTION).answer(429, {"Retry-After": 1})
    proxy.on(*EVICTION, times=2).answer(429, body=BUDGET)

    done = attempt(lab, proxy, max_evictions=2)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)


def test_we_do_not_ask_again_sooner_than_the_server_allows(lab):
    proxy = load(lab, hot_cluster("web"))
    proxy.on(*EVICTION).answer(429, {"Retry-After": 600})

    done = attempt(lab, proxy)

    assert (done.outcomes, len(evictions(proxy))) == (["refused"], 1)


@pytest.mark.parametrize(
    "refusal", [BUDGET, status(500, 'admission webhook "guard.example.test" denied the request: not today')]
)
def test_a_lasting_refusal_leaves_that_workload_alone_and_the_others_move(lab, refusal):
    proxy = load(lab)
    proxy.on("POST", "/web-.*/eviction", times=None).answer(refusal["code"], body=refusal)

    done = attempt(lab, proxy, speed=10)

    assert (done.stopped, sorted(done.outcomes)) == (None, ["moved", "moved", "refused"])
    assert refusal["message"] in str(done.result["kept"])


def test_a_finished_pod_that_changes_at_the_last_moment_is_removed_all_the_same(lab):
    c = Cluster()
    c.nodes("a", "b")
    c.pod("done", on="a")["status"]["phase"] = "Succeeded"
    proxy = load(lab, c)
    proxy.on(*EVICTION).before(lambda call: lab.patch(f"{PODS}/done", {"metadata": {"labels": {"seen": "yes"}}}))

    result = run_drain(lab, "a", kubeconfig=str(proxy.kubeconfig))

    assert (result["failed"], lab.list(PODS)) == (False, [])
    assert [call.status for call in proxy.requests if "/eviction" in call.path and "dryRun" not in call.path] == [201]


def test_a_budget_that_appears_at_the_last_moment_is_obeyed(lab):
    proxy = load(lab, hot_cluster("web"))
    budget = Cluster().budget("web", max_unavailable=0)
    del budget["metadata"]["uid"]
    proxy.on(*EVICTION).before(lambda call: (lab.add(budget), lab.settle()))

    done = attempt(lab, proxy)

    assert (done.stopped, done.outcomes) == (None, ["refused"])


def migrating(lab):
    """Two virtual machines. As with KubeVirt, a request to evict one is refused, and starts its migration."""
    c = retiring(Cluster.deployment, "vm-a")
    c.deployment("vm-b", on={"old": 2})
    proxy = load(lab, c)
    message = 'admission webhook "virt-launcher" denied the request: Eviction triggered evacuation of VMI "default/vm"'
    return proxy, proxy.on(*EVICTION, times=None).answer(429, body=status(429, message))


def test_an_eviction_in_the_background_counts_against_the_limits(lab):
    proxy, rule = migrating(lab)
    running, crowded = [], []
    rule.before(lambda call: (crowded.extend(running), running.append(target(call))))
    # The run records an Event on the pod once it has begun to follow the move.
    proxy.on("POST", "/events", times=None).after(lambda call: b'"Pod"' in call.body and lab.evict(running.pop(0)))

    done = attempt(lab, proxy, TAINTS, max_evictions=3, max_in_flight=1)

    assert (done.stopped, done.outcomes) == ("limit", ["moved"] * 3)
    assert [move["wave"] for move in done.result["moves"]] == [1, 2, 3]
    assert len(evictions(proxy)) == 3
    assert not crowded


def test_a_migration_holds_its_place_until_the_old_pod_is_gone_even_if_a_new_one_is_ready(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    for name in ("vm-a", "vm-b"):
        c.deployment(name, on={"old": 2}, spec={"terminationGracePeriodSeconds": 0})
    proxy = load(lab, c)

    def start_target(call):
        workload = lab.get(f"{PODS}/{target(call)}")["metadata"]["labels"]["app"]
        lab.kubectl("scale", "deployment", workload, "--replicas=3")

    body = status(429, "Eviction triggered evacuation of VMI")
    proxy.on(*EVICTION, times=None).before(start_target).answer(429, body=body)

    done = attempt(lab, proxy, TAINTS, judged=False, max_in_flight=1, ready_timeout=20, speed=10)

    assert (done.stopped, done.outcomes, len(evictions(proxy))) == ("not_ready", ["not_ready"], 1)
    assert "still running in the background" in done.msg


def test_an_eviction_that_meets_a_conflict_is_planned_again_with_other_steering(lab):
    c = Cluster()
    c.node("old")
    c.node("idle", cpu="64")
    c.node("leaving")
    c.deployment("web", on={"old": 1, "leaving": 1}, spec=FOND)
    proxy = load(lab, c)

    def change_both(call):
        lab.patch(f"{PODS}/{target(call)}", {"metadata": {"annotations": {"touched": "yes"}}})
        lab.kubectl("label", "node", "leaving", "favourite=yes")

    proxy.on(*EVICTION).before(change_both)

    with lab.witness() as seen:
        result = run_drain(proxy, "old", avoid_nodes=["leaving"], surge=False)

    assert [call.status for call in proxy.requests if "/eviction" in call.path] == [409, 201]
    assert not result["failed"], result["msg"]
    assert [move["outcome"] for move in result["moves"]] == ["moved"]
    assert not (lab.placement()["old"] or seen.outages or seen.steering_left)
