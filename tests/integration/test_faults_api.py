"""The API server fails, hangs or goes away while a run reads, watches and cleans up."""

from collections import Counter
from types import SimpleNamespace

import pytest

from plugins.module_utils._engine.api.background import _MOST_AT_ONCE
from tests.builder import Cluster
from tests.clock import HurriedClock
from tests.integration.faults import (
    EVICTION,
    FOND,
    STEERING,
    attempt,
    finish_the_job,
    holder,
    hot_cluster,
    load,
    set_ready,
)
from tests.integration.rebalancing import run
from tests.policies import TAINTS

NOT_A_WATCH = "^(?!.*watch=)"


def test_a_run_outlasts_failures_of_every_kind_of_request(lab):
    proxy = load(lab)
    proxy.on("GET", "/pods.*continue=").answer(410)
    proxy.on("GET", "/pods.*continue=").answer(500)
    proxy.on("GET", "/replicasets").answer(429, {"Retry-After": 1})
    proxy.on("GET", "/pods/").drop()
    proxy.on("GET", "/nodes/").answer(503)
    proxy.on("POST", "/leases").lose_reply()
    proxy.on("PUT", "/leases", times=2).lose_reply()
    proxy.on(*STEERING, times=2).lose_reply()
    proxy.on("POST", "/events").lose_reply()
    proxy.on("GET", "/pods.*watch=").answer(410)
    proxy.on("GET", "/pods.*watch=", times=2).cut(events=2)
    proxy.on("GET", "/nodes.*watch=").answer(500)
    proxy.on(*EVICTION, skip=2).after(lambda call: proxy.cut_watches())

    done = attempt(lab, proxy, api={"pauses": [0.01] * 20, "page_size": 3})

    assert (done.stopped, done.outcomes, done.warnings) == (None, ["moved"] * 4, "")
    assert len(lab.list("/api/v1/events?labelSelector=app.kubernetes.io/managed-by=evenkeel")) == 2 * 4


def test_a_run_outlasts_requests_that_hang(lab):
    proxy = load(lab, hot_cluster("web"))
    for request in (("GET", "/api/v1/pods.*watch="), ("PUT", "/leases"), STEERING, EVICTION):
        proxy.on(*request).hang()

    done = attempt(lab, proxy, api={"timeout": 1.5, "pauses": [0.01] * 40})

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)


def test_a_run_outlasts_a_restart_of_the_api_server(lab):
    proxy = load(lab, hot_cluster("web"))
    # A busy machine is slow to start one.

    def restart(_):
        lab.restart_api_server()
        # Otherwise its watch of the nodes may come back last, and it places a pod before it has seen our taint.
        lab.restart_scheduler()

    proxy.on(*EVICTION, skip=1).before(restart)

    done = attempt(lab, proxy, api={"pauses": [0.25] * 800, "patience": 200}, speed=0.5)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)


@pytest.mark.parametrize("code", [410, 500])
def test_nothing_is_planned_from_part_of_a_listing(lab, code):
    proxy = load(lab)
    proxy.on("GET", "/pods.*continue=", times=None).answer(code)

    done = attempt(lab, proxy, api={"pauses": [0.01] * 2, "page_size": 3})

    assert (done.stopped, done.result["failed"], done.result["changed"]) == ("error", True, False)
    assert "Could not list pods" in done.msg
    assert not done.seen.steered


def test_nothing_is_evicted_while_a_watch_stays_broken(lab):
    proxy = load(lab)
    proxy.on("GET", "/poddisruptionbudgets.*watch=", times=None).answer(503)

    done = attempt(lab, proxy, speed=100)

    assert (done.stopped, done.outcomes) == ("error", [])
    assert "We cannot follow the cluster" in done.msg


def test_a_hung_watch_does_not_hide_that_the_other_replica_is_down(lab):
    """No status of an owner gives it away here, since the pods are an operator's."""
    c = Cluster()
    c.node("hot", labels={"favourite": "yes"})
    c.node("idle", cpu="64")
    for name, node in (("db-0", "hot"), ("db-1", "idle")):
        owner = {"apiVersion": "example.test/v1", "kind": "Database", "name": "db", "uid": "1", "controller": True}
        c.pod(name, on=node, cpu="900m", spec=FOND)["metadata"]["ownerReferences"] = [owner]
    proxy = load(lab, c)
    rule = proxy.on(*STEERING).before(lambda call: (proxy.freeze_watches("/pods"), set_ready(lab, "db-1", False)))

    done = attempt(lab, proxy, speed=5, judged=False, ready_timeout=1)

    assert rule.fired
    assert not done.seen.evicted
    assert done.result["kept"][0]["reason"] == "replicas unavailable"


def test_watches_that_hang_in_the_middle_of_a_move_are_replaced(lab):
    proxy = load(lab, hot_cluster("web"))
    proxy.on(*EVICTION).before(lambda call: proxy.freeze_watches())

    done = attempt(lab, proxy, speed=5, api={"watch_timeout": 3600})

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)


def test_the_api_server_goes_away_for_good_after_an_eviction(lab):
    proxy = load(lab)
    proxy.on(*EVICTION).after(lambda call: proxy.on(".*", NOT_A_WATCH, times=None).drop())

    done = attempt(lab, proxy, api={"pauses": [0.01] * 2}, judged=False)

    assert done.stopped == "error"
    assert [move["pod"] for move in done.result["moves"]] == [pod.name for pod in done.seen.evicted]
    assert len(done.seen.evicted) == 1
    assert done.seen.steering_left == {"hot"}
    assert holder(lab)
    assert "our steering taint may still be on hot" in done.warnings
    assert "Could not release the Lease kube-system/evenkeel" in done.warnings
    assert "Removed the taint that an earlier run left on 1 node" in finish_the_job(lab).msg


def test_cleaning_up_waits_for_an_absent_api_server_once_and_not_for_each_node(lab):
    c = Cluster()
    c.nodes(*(f"node-{number}" for number in range(30)), taints=["evenkeel/steer:PreferNoSchedule"])
    proxy = load(lab, c)
    rule = proxy.on("GET", "/nodes/", times=None).drop()

    done = attempt(lab, proxy, api={"pauses": []}, judged=False)

    assert (done.stopped, done.result["changed"]) == ("error", False)
    assert rule.fired <= _MOST_AT_ONCE < 30


def test_a_fault_of_our_own_after_an_eviction_still_lists_it_and_cleans_up(lab):
    load(lab)

    done = attempt(lab, lines=SimpleNamespace(append=lambda line: {}["bug"]))

    assert (done.stopped, len(done.outcomes)) == ("error", 1)
    assert "unexpected KeyError('bug')" in done.msg
    finish_the_job(lab)


def test_a_run_lists_the_cluster_once_and_its_requests_grow_with_its_moves(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    c.deployment("web", on={"old": 6})
    proxy = load(lab, c)

    def requests(moves):
        proxy.requests.clear()
        # Time would add renewals and new watches, as many as the machine is slow.
        timeless = {"clock": HurriedClock(speed=0), "api": {"watch_timeout": 3600}}
        result = run(lab, TAINTS, kubeconfig=str(proxy.kubeconfig), max_evictions=moves, **timeless)
        assert result["summary"]["moves"] == moves
        assert set(Counter(call.path for call in proxy.requests if "limit=" in call.path).values()) == {1}
        return len(proxy.requests)

    one, three = requests(1), requests(3)
    for number in range(30):
        c.node(f"more-{number}")
        c.deployment(f"app-{number}", on={f"more-{number}": 3})
    lab.load(c)

    assert requests(1) == one
    assert three - one <= 2 * 11
