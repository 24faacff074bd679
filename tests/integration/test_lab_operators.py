"""The stand-ins for operators let the real kubectl drain through, and notice harm."""

import pytest

from tests.builder import Cluster
from tests.integration.faults import taints
from tests.lab import ApiError, wait_until
from tests.lab.operators import (
    CloudNativePG,
    Elasticsearch,
    Job,
    Kafka,
    KruiseDaemonSet,
    Longhorn,
    Rook,
    Runners,
    UnknownOperator,
    VirtualMachine,
    Zalando,
    operate,
)
from tests.lab.pods import PODS, node_of, path_of

DRAIN = ("drain", "a", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=40s")


def pods_on(lab, node):
    return [pod["metadata"]["name"] for pod in lab.list(PODS) if node_of(pod) == node]


def test_kubectl_empties_a_node_without_harm(lab):
    c = Cluster()
    c.nodes(*"abcd")
    longhorn = Longhorn(c, "abcd")
    c.deployment("wiki", on={"a": 1}, strategy="Recreate", spec=longhorn.volume("wiki", replicas="ab"))
    postgres, zalando, kafka = CloudNativePG(c, "abc", local=True), Zalando(c, "ab"), Kafka(c, "abc")
    job, runners = Job(c, "a", delay=0), Runners(c, "a", idle="a", listener="a", delay=0)
    others = Rook(c, "aabc", monitors="abc"), Elasticsearch(c, "abc"), VirtualMachine(c, "a"), UnknownOperator(c, "abc")

    with operate(lab, c, longhorn, postgres, zalando, kafka, job, runners, *others) as running:
        with pytest.raises(ApiError, match="disruption budget"):
            lab.evict("pg-1", "pg")
        lab.kubectl("cordon", "a")
        wait_until(lambda: taints(lab, "a") == ["node.kubernetes.io/unschedulable"], "the cordon's taint")
        # kubectl would kill the work, and gives up on Strimzi's answer.
        with pytest.raises(ApiError, match=r"500 .*rolled by the Strimzi Cluster Operator"):
            lab.evict("events-kafka-0", "kafka")
        wait_until(lambda: job.finished and runners.finished and "events-kafka-0" not in pods_on(lab, "a"), "the waits")
        lab.kubectl(*DRAIN)
        # An eviction gets a 404 if Rook deletes the budget at that moment, and kubectl takes the pod for gone.
        if any("rook-ceph-osd" in name for name in pods_on(lab, "a")):
            lab.kubectl(*DRAIN)
        assert pods_on(lab, "a") == []
        assert (postgres.primary(running.view), zalando.primary(running.view)) == ("pg-2", "acid-1")
        assert lab.get("/apis/batch/v1/namespaces/batch/jobs/report")["status"]["succeeded"] == 1

        lab.kubectl("uncordon", "a")
        back = {"pg-1", "instance-manager-a", "rook-ceph-osd-1", "rook-ceph-mon-a", "rook-ceph-crashcollector-a"}
        wait_until(lambda: all(name in " ".join(pods_on(lab, "a")) for name in back), "the pinned pods", every=0.2)
        wait_until(lambda: running.view.budget("rook-ceph", "rook-ceph-osd"), "Rook to heal")
        assert taints(lab, "a") == []
    assert running.harm == []


def test_each_kind_of_harm_is_recorded(lab):
    c = Cluster()
    c.nodes(*"abc")
    longhorn = Longhorn(c, "ab")
    wiki = c.deployment("wiki", on={"a": 1}, spec=longhorn.volume("wiki", replicas="a"))
    c.statefulset("cache", on={"c": 2})
    c.budget("cache", max_unavailable=1)
    databases = CloudNativePG(c, "ab"), Zalando(c, "ab"), Elasticsearch(c, "aab"), UnknownOperator(c, "ab")
    others = Rook(c, "abb", monitors="aab"), Kafka(c, "aab", legacy=True), VirtualMachine(c, "a")
    work = Job(c, "a"), Runners(c, "a")

    with operate(lab, c, longhorn, *databases, *others, *work, KruiseDaemonSet(c, "a")) as running:
        assert running.harm == []
        for pod in lab.list(PODS):
            if pod["metadata"]["namespace"] != "default" and (node_of(pod) == "a" or "osd" in pod["metadata"]["name"]):
                lab.delete(path_of(pod))
        lab.machines().reboot("c")
        wait_until(lambda: running.overdrawn, "the reboot")
    assert "cache" in running.overdrawn
    assert set(running.harm) >= {
        "longhorn: the last copy of wiki is gone",
        f"longhorn: {wiki.pods[0]['metadata']['name']} lost its volume while it ran",
        "pg: no primary",
        "acid: no primary",
        "logs: it is red: both copies of a shard are missing",
        "queue: queue-0 went down with its queues",
        "rook: the data of two hosts is missing, so writes stop",
        "rook: the monitors lost their quorum",
        "events-kafka: too few brokers are in sync to write",
        "vm: the machine was switched off",
        "report: the work of report-00000 was killed",
        "ci: the work of ci-runner-00000 was killed",
    }
