"""A drain among operators, Jobs and pods that cannot leave. The operators are the lab's stand-ins."""

import json
import re
import signal
import sys
import threading
import time

import pytest

from tests.builder import Cluster
from tests.clock import HurriedClock
from tests.integration.draining import cordoned, run_drain
from tests.integration.faults import LEASES, holder
from tests.lab import wait_until
from tests.lab.binaries import CHECKOUT
from tests.lab.operators import (
    CloudNativePG,
    Elasticsearch,
    Job,
    Kafka,
    Longhorn,
    Rook,
    Runners,
    UnknownOperator,
    VirtualMachine,
    Zalando,
    operate,
)
from tests.lab.pods import PODS, is_active, node_of
from tests.lab.process import Process
from tests.no_wait import NO_WAIT

LEASE = f"{LEASES}/evenkeel"
DELETE = {"ignore_daemonsets": True, "delete_emptydir_data": True}


def drain(cluster, **given):
    return run_drain(cluster, "a", delete=DELETE, **{"timeout": 120} | given)


def methods(result):
    assert not result["failed"], result["msg"]
    return {move["pod"]: move["method"] for move in result["moves"]}


def assert_agree(checked, done):
    """A pod whose wait is over before its turn is simply evicted, or gone."""
    assert {move for move in methods(done).items() if move[1] != "evict"} <= methods(checked).items()
    assert methods(done).keys() <= methods(checked).keys()


def running_on(lab, node):
    """Without Rook's crash collector, which belongs to its node until Rook removes it."""
    names = {pod["metadata"]["name"] for pod in lab.list(PODS) if node_of(pod) == node and is_active(pod)}
    return {name for name in names if "crashcollector" not in name}


def eviction_of(pod):
    """A real request, and no dry run."""
    return "POST", rf"/pods/{pod}/eviction($|\?(?!.*dryRun))"


def assert_unharmed(running, seen):
    assert (running.harm, running.overdrawn) == ([], set())
    assert not [write for write in seen.writes if write.verb.startswith("delete") and write.resource == "pods"]
    assert not [write for write in seen.writes if write.resource == "poddisruptionbudgets"]


def one_of_each():
    """A pod on `a` for each of the methods `hand_over`, `finish` and `stop`."""
    c = Cluster()
    c.nodes(*"abc")
    c.statefulset("redis", on=dict.fromkeys("abc", 1), claim="data", local=True)
    c.budget("redis", max_unavailable=1)
    return c, CloudNativePG(c, "abc"), Kafka(c, "abc"), Job(c, "a", delay=0.5)


def test_operators_hand_their_pods_over_and_work_is_finished(lab):
    c = Cluster()
    c.nodes(*"abcd")
    kafka, machine, job, runners = Kafka(c, "abc"), VirtualMachine(c, "a"), Job(c, "a"), Runners(c, "a")
    databases = CloudNativePG(c, "abc"), Zalando(c, "abc"), Elasticsearch(c, "abc"), UnknownOperator(c, "abc")

    with operate(lab, c, kafka, machine, job, runners, *databases) as running:
        before = lab.list(PODS)
        checked = drain(lab, check=True)
        # The webhooks act on any request that is not a dry run.
        assert (lab.list(PODS), cordoned(lab)) == (before, set())
        with lab.witness() as seen:
            done = drain(lab)
        assert running_on(lab, "a") == set()

    assert_agree(checked, done)
    assert methods(checked) == {
        **dict.fromkeys(("pg-1", "acid-0", "queue-0", "events-kafka-0", "virt-launcher-vm-00000"), "hand_over"),
        **dict.fromkeys(("report-00000", "ci-runner-00000"), "finish"),
        "logs-es-default-0": "hand_over",
    }
    assert_unharmed(running, seen)
    assert len(kafka.rolled) == len(job.finished) == len(runners.finished) == 1
    assert not {"pg/pg-rw", "acid/acid", "queues/queue", "kafka/events-kafka-bootstrap"} & seen.service_outages


def test_a_drain_waits_for_its_watch_to_show_that_a_migrated_pod_is_gone(lab):
    def freeze_once_it_has_ended(call):
        if lab.get(call.path.partition("/eviction")[0])["status"]["phase"] == "Succeeded":
            time.sleep(0.5)
            proxy.freeze_watches("/pods")

    c = Cluster()
    c.nodes(*"ab")
    with operate(lab, c, VirtualMachine(c, "a")):
        proxy = lab.proxy()
        proxy.on(*eviction_of("virt-launcher-vm-00000"), times=None).before(freeze_once_it_has_ended)

        assert methods(drain(proxy)) == {"virt-launcher-vm-00000": "hand_over"}
        assert running_on(lab, "a") == set()


def test_a_budget_that_is_open_for_a_moment_does_not_get_a_primary_refused(lab):
    def close_it_soon(call):
        path = "/apis/policy/v1/namespaces/pg/poddisruptionbudgets/pg-primary"
        threading.Timer(0.5, lab.patch, [path, {"metadata": {"annotations": {"seen": "again"}}}]).start()

    c = Cluster()
    c.nodes(*"abcd")
    with operate(lab, c, CloudNativePG(c, "abc")) as running, lab.witness() as seen:
        proxy, listing = lab.proxy(), lab.get("/apis/policy/v1/poddisruptionbudgets")
        for budget in listing["items"]:
            budget["status"]["disruptionsAllowed"] = 1
        proxy.on("GET", r"/poddisruptionbudgets\?limit").answer(200, body=listing)
        proxy.on("GET", r"/poddisruptionbudgets\?watch").before(close_it_soon)

        assert methods(drain(proxy)) == {"pg-1": "hand_over"}
    assert_unharmed(running, seen)


def test_pods_on_local_disks_wait_for_their_node(lab):
    c = Cluster()
    c.nodes(*"abc")
    longhorn = Longhorn(c, "abc")
    c.statefulset("files", on={"a": 1, "b": 1}, claim="data")
    longhorn.keep("data-files-0", replicas="ab")
    local = [make(c, "abc", local=True) for make in (CloudNativePG, Zalando, Elasticsearch, UnknownOperator)]
    others = Kafka(c, "abc", local=True, legacy=True), Rook(c, "aabc", monitors="abc")

    with operate(lab, c, longhorn, *local, *others) as running, lab.witness() as seen:
        view, count = running.view, len(running.view.pods())
        refused = drain(lab)
        assert (refused["failed"], refused["cordoned"]) == (True, [])
        assert "node_returns" in next(row["cure"] for row in refused["blockers"] if row["pod"] == "logs-es-default-0")

        checked, done = drain(lab, check=True, node_returns=True), drain(lab, node_returns=True)
        assert_agree(checked, done)
        assert running_on(lab, "a") == {row["pod"] for row in done["left_behind"]}
        assert not {"pg-1", "acid-0", "instance-manager-a", "events-kafka-0"} & running_on(lab, "a")

        lab.kubelet.power_off("a")
        view.look()
        lab.kubelet.restart_pods("a")
        run_drain(lab, "a", state="uncordon")
        wait_until(lambda: sum(map(view.works, view.pods())) == count, "every pod to be back")
    assert_unharmed(running, seen)


def test_an_operator_that_never_lets_go_is_named(lab):
    def drain_in_vain(node):
        """The timeout comes soon after every wait has begun."""

        def progress(line):
            waits.extend([line] if " waits: " in line else [])
            if len(waits) >= len(owners[node]):
                clock.hurry(100)

        waits, clock = [], HurriedClock()
        return run_drain(lab, node, delete=DELETE, node_returns=True, timeout=60, clock=clock, progress=progress)

    c = Cluster()
    c.nodes(*"abcdefxy")
    # Each has its own node, since a hand-over may have to wait for the end of another.
    owners = {
        "a": {"StrimziPodSet/events-kafka": Kafka(c, "axy")},
        "b": {"VirtualMachineInstance/vm": VirtualMachine(c, "b")},
        "c": {"Cluster/pg": CloudNativePG(c, "cxy")},
        "d": {"StatefulSet/acid": Zalando(c, "dxy")},
        "e": {"QueueSet/queue": UnknownOperator(c, "exy"), "Job/report": Job(c, "e")},
        "f": {"InstanceManager/instance-manager-f": Longhorn(c, "f")},
    }
    operators = [operator for on_node in owners.values() for operator in on_node.values()]
    for operator in operators:
        operator.paused = True

    with operate(lab, c, *operators) as running, lab.witness() as seen:
        for node, on_node in owners.items():
            result = drain_in_vain(node)
            assert (result["summary"]["stopped"], result["cordoned"]) == ("timeout", [node]), result["msg"]
            blockers = {row["namespace"]: row for row in result["blockers"]}
            assert {row["pod"] for row in blockers.values()} == running_on(lab, node)
            for owner, operator in on_node.items():
                row = blockers[operator.namespace]
                assert owner in row["detail"], result["msg"]
                assert "raise timeout" in row["cure"]
                assert all(row[part] in result["msg"] for part in ("pod", "detail", "cure"))
    assert not (seen.evicted or seen.deleted or holder(lab))
    assert_unharmed(running, seen)


def test_faults_of_the_api_server(lab):
    c, postgres, kafka, job = one_of_each()
    with operate(lab, c, postgres, kafka, job) as running, lab.witness() as seen:
        proxy = lab.proxy()
        proxy.on(*eviction_of("pg-1")).answer(503)
        for pod in ("pg-1", "events-kafka-0", "redis-0"):
            proxy.on(*eviction_of(pod), times=2).lose_reply().after(lambda call: proxy.cut_watches())
        done = drain(proxy, node_returns=True)
        assert running_on(lab, "a") == set()

    assert methods(done).keys() == {"pg-1", "events-kafka-0", "report-00000", "redis-0"}
    assert all(rule.fired for rule in proxy.rules)
    # A request that is sent again must not strike the new pod of the same name.
    assert sorted(pod.name for pod in seen.evicted if pod.namespace != "batch") == ["pg-1", "redis-0"]
    assert len(kafka.rolled) == 1
    assert_unharmed(running, seen)


def test_a_pod_is_not_stopped_after_another_member_went_down_during_a_wait(lab):
    def lose_a_member(call):
        lab.kubelet.never_ready.add("redis")
        lab.delete("/api/v1/namespaces/default/pods/redis-1")
        postgres.paused = False

    def hurry_at_the_end(line):
        if "(3 ended" in line:
            clock.hurry(60)

    c, postgres, *others = one_of_each()
    postgres.paused, clock = True, HurriedClock()
    with operate(lab, c, postgres, *others) as running, lab.witness() as seen:
        proxy = lab.proxy()
        proxy.on(*eviction_of("pg-1")).after(lose_a_member)
        result = drain(proxy, node_returns=True, clock=clock, progress=hurry_at_the_end)
        assert running_on(lab, "a") == {"redis-0"}
    assert (result["failed"], [row["pod"] for row in result["blockers"]]) == (True, ["redis-0"])
    assert seen.fewest_ready["redis"] == 2
    assert_unharmed(running, seen)


def signal_a_drain(proxy, folder, number, pod):
    """Runs the module as a process of its own. A pod that it asks about gets it signalled, or else the cordon does."""
    options = {"kubeconfig": str(proxy.kubeconfig), "name": "a", "node_returns": True, "delete_options": DELETE}
    (folder / "arguments.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": NO_WAIT | options}))
    command = [sys.executable, "-m", "plugins.modules.k8s_drain", folder / "arguments.json"]
    count = len(proxy.requests)
    process = Process(command, folder / "log", cwd=CHECKOUT)
    method, path = eviction_of(pod) if pod else ("PATCH", "/nodes/a")
    process.wait_until(
        lambda: any(c.method == method and re.search(path, c.path) and c.status for c in proxy.requests[count:]),
        "the wait to begin",
    )
    process.signal(number)
    process.wait()
    return process.output


@pytest.mark.parametrize(("method", "pod"), [("hand_over", "pg-1"), ("finish", "report-00000"), ("stop", "redis-0")])
def test_a_wait_is_broken_off_in_every_way_and_the_next_drain_finishes_it(lab, tmp_path, method, pod):
    def meanwhile(act):
        """A run in which somebody acts once the wait has begun."""

        def progress(line):
            if " waits" in line and not acted:
                acted.append(act())

        acted, clock = [], HurriedClock(3)
        deadline = clock.monotonic() + 600
        result = drain(proxy, node_returns=True, timeout=600, clock=clock, progress=progress)
        assert clock.monotonic() < deadline, "only its timeout ended the wait"
        assert (result["failed"], len(acted), running_on(lab, "a")) == (True, 1, {pod}), result["msg"]
        return result

    c = Cluster()
    c.nodes(*"abc")
    operators = CloudNativePG(c, "abc" if method == "hand_over" else "bc"), Job(c, "a" if method == "finish" else "b")
    c.statefulset("redis", on=dict.fromkeys("abc" if method == "stop" else "bc", 1), claim="data", local=True)
    with operate(lab, c, *operators) as running, lab.witness() as seen:
        for operator in operators:
            operator.paused, operator.delay = True, 0.2
        proxy, asked_about = lab.proxy(), None if method == "finish" else pod
        proxy.on(*eviction_of("redis-0"), times=None).answer(429)

        output = signal_a_drain(proxy, tmp_path, signal.SIGTERM, asked_about)
        result = json.loads(output.strip().splitlines()[-1])
        assert (result["failed"], result["cordoned"], holder(lab)) == (True, ["a"], None)
        assert "the run was cancelled" in result["msg"]

        result = meanwhile(lambda: lab.patch(LEASE, {"metadata": {"annotations": {"evenkeel/paused": "true"}}}))
        assert (result["summary"]["stopped"], holder(lab)) == ("paused", None)
        lab.delete(LEASE)

        result = meanwhile(lambda: lab.patch(LEASE, {"spec": {"holderIdentity": "another-run"}}))
        assert ("we lost the Lease" in result["msg"], holder(lab)) == (True, "another-run"), result["msg"]
        lab.delete(LEASE)

        result = meanwhile(lambda: lab.patch("/api/v1/nodes/a", {"spec": {"unschedulable": None}}))
        assert ("somebody uncordoned a" in result["msg"], result["cordoned"]) == (True, []), result["msg"]

        signal_a_drain(proxy, tmp_path, signal.SIGKILL, asked_about)
        assert running_on(lab, "a") == {pod}
        lab.settle()
        assert methods(drain(lab, check=True, node_returns=True)) == {pod: method}
        for operator in operators:
            operator.paused = False
        assert methods(drain(lab, node_returns=True, timeout=1800, clock=HurriedClock())).keys() <= {pod}
        assert running_on(lab, "a") == set()
    assert not (seen.strays or seen.steering_left)
    assert_unharmed(running, seen)
