"""Requests that do not depend on each other go at the same time. A barrier shows that, where a clock could not."""

import threading

from tests.builder import Cluster
from tests.integration.faults import EVICTION, attempt, hot_cluster, load
from tests.policies import TAINTS


def meet(proxy, method, paths):
    """The first request to each path is held until all of them have come."""
    barrier = threading.Barrier(len(paths), timeout=20)
    return [proxy.on(method, path).before(lambda call: barrier.wait()) for path in paths]


def test_the_reads_before_an_eviction_go_together(lab):
    proxy = load(lab, hot_cluster("web"))
    rules = meet(proxy, "GET", ["/pods/web", "/pods/web", "/deployments/web", "/replicasets/web", "spec.nodeName"])

    done = attempt(lab, proxy)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 2)
    assert all(rule.fired for rule in rules)


def test_a_far_server_is_asked_about_all_the_workloads_together_and_about_each_once(lab):
    c = Cluster()
    c.node("old", taints=["retired:NoSchedule"])
    c.node("new")
    for name in ("web", "api", "jobs"):
        c.deployment(name, on={"old": 2})
    proxy = load(lab, c)
    # The first in a namespace goes alone.
    proxy.on("POST", r"/pods\?dryRun").delay(0.03)
    rules = meet(proxy, "POST", [r"/pods\?dryRun"] * 2)
    proxy.on(".*", "", times=None).delay(0.03)

    done = attempt(lab, proxy, TAINTS)

    assert (done.stopped, done.outcomes) == (None, ["moved"] * 6)
    assert all(rule.fired for rule in rules)
    assert sum("/pods?dryRun" in call.path for call in proxy.requests) == 3


def test_no_move_waits_for_an_event(lab):
    proxy = load(lab, hot_cluster("web"))
    second_eviction = threading.Event()
    answers = []
    proxy.on("POST", "/events").before(lambda call: answers.append(second_eviction.wait(9)))
    proxy.on(*EVICTION, skip=1).before(lambda call: second_eviction.set())

    done = attempt(lab, proxy)

    assert (done.outcomes, done.warnings, answers) == (["moved"] * 2, "", [True])
    assert len(lab.list("/api/v1/events?labelSelector=app.kubernetes.io/managed-by=evenkeel")) == 2 * 2
