"""No job leaves data behind without consent, and what is no data keeps no pod."""

import pytest

from plugins.module_utils._engine.drain.blockers import blocker_lines
from tests.builder import HOSTNAME, Cluster, node_affinity, writes_to
from tests.unit.planner_runs import drained, names
from tests.unit.simulating import ask, needed, removable

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
EVERY_SWITCH = {"rules": {"force": True, "delete_emptydir_data": True}, "allow_downtime": True}


@pytest.fixture
def c():
    """Only a can go."""
    c = Cluster()
    c.node("a", zone="east", labels={"disk": "ssd", "topology.topolvm.io/node": "a"})
    c.node("b", zone="west", annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"})
    return c


def reasons(result):
    return [blocker.refusal.reason.label for blocker in result.blockers]


def volume_of(c, claim):
    return next(raw for raw in c.objects if raw["metadata"]["name"] == claim["spec"]["volumeName"])


@pytest.mark.parametrize(
    "shape",
    [
        {"spec": writes_to("/srv/db")},
        {"spec": writes_to("/srv/db.sqlite", type="File")},
        {"spec": writes_to("/var/logbook")},
        {"spec": writes_to("/var/log/../lib/mysql")},
        {"spec": writes_to("/etc/pihole")},
        {"spec": writes_to("/tmp/db")},
        {"spec": writes_to("/var/lib/docker/volumes/db")},
        {"spec": writes_to("/srv/db"), "annotations": {f"{SAFE}-local-volumes": "cache"}},
        {"spec": writes_to("/srv/db") | {"nodeSelector": {"disk": "ssd"}}},
        {"spec": writes_to("/srv/db") | node_affinity(HOSTNAME, "a", "b")},
    ],
)
def test_a_pod_that_writes_to_a_host_path_is_in_the_way_whatever_the_options(c, shape):
    c.deployment("db", on={"a": 1}, **shape)
    assert reasons(drained(c, "a", surge=True)) == ["hostPath"]
    assert reasons(drained(c, "a", require_destination=False, **EVERY_SWITCH)) == ["hostPath"]
    result = ask(c, shrink=True, allow_downtime=True, delete_emptydir_data=True)
    assert removable(result) == []
    assert "(volume data) would stay behind on a" in needed(result)["a"]


@pytest.mark.parametrize(
    "shape",
    [
        {"spec": writes_to("/srv/db", readOnly=True)},
        {"spec": writes_to("/srv/agent", type="Socket")},
        {"spec": writes_to("/srv/agent.sock")},
        {"spec": writes_to("/srv/tty", type="CharDevice")},
        {"spec": writes_to("/dev/fuse")},
        {"spec": writes_to("/var/log/audit/")},
        {"spec": writes_to("/var/lib/kubelet/plugins")},
        {"spec": writes_to("/etc/localtime")},
        {"spec": writes_to("/")},
        {"spec": writes_to("/srv/db"), "annotations": {SAFE: "true"}},
        {"spec": writes_to("/srv/db"), "annotations": {f"{SAFE}-local-volumes": "cache, data"}},
        {"spec": {"volumes": [{"name": "data", "emptyDir": {}}]}, "annotations": {f"{SAFE}-local-volumes": "data"}},
    ],
)
def test_what_is_no_data_or_is_given_up_keeps_no_pod(c, shape):
    c.deployment("db", on={"a": 1}, **shape)
    result = drained(c, "a", surge=True)
    assert (result.blockers, names(result.plan)) == ([], ["db"])
    assert removable(ask(c, shrink=True)) == ["a"]


def test_a_drain_asks_for_consent_to_an_empty_dir_in_memory_as_kubectl_does(c):
    c.deployment("web", on={"a": 2}, spec={"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]})
    assert reasons(drained(c, "a")) == ["emptyDir"] * 2


@pytest.mark.parametrize("tie", [{"nodeSelector": {HOSTNAME: "a"}}, node_affinity(HOSTNAME, "a")])
def test_a_pod_that_can_only_come_back_to_its_data_may_be_sent_to_wait_for_its_node(c, tie):
    c.deployment("osd", on={"a": 1}, strategy="Recreate", spec=writes_to("/var/lib/rook") | tie)
    assert reasons(drained(c, "a", allow_downtime=True)) == ["no usable destination"]
    assert reasons(drained(c, "a", allow_downtime=True, require_destination=False)) == ["no usable destination"]
    assert reasons(drained(c, "a", allow_downtime=True, rules={"node_returns": True})) == []


def test_a_daemons_host_path_keeps_no_node_and_what_a_finished_job_has_written_does(c):
    c.daemonset("cni", on={"a": 1, "b": 1}, spec=writes_to("/var/lib/calico"))
    assert removable(ask(c, shrink=True)) == ["a"]
    c.job("backup", on={"a": 1}, spec=writes_to("/srv/backups")).pods[0]["status"]["phase"] = "Succeeded"
    assert removable(ask(c, shrink=True)) == []
    c.pod("bare", on="a", spec=writes_to("/srv/db"))
    assert reasons(drained(c, "a", rules={"ignore_daemonsets": True, "force": True})) == []


def test_a_claim_on_a_host_path_that_names_no_node_is_data_too(c):
    volume = volume_of(c, c.volume("data"))
    volume["spec"]["hostPath"] = {"path": "/srv/db"}
    del volume["spec"]["csi"]
    c.deployment("db", on={"a": 1}, spec={"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]})
    result = drained(c, "a", require_destination=False, **EVERY_SWITCH)
    assert "the hostPath of the claim data would stay behind on a" in "".join(blocker_lines(result.blockers))


def on_topolvm(volume):
    [term] = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    term["matchExpressions"][0]["key"] = "topology.topolvm.io/node"


def released(policy):
    def release(volume):
        volume["spec"]["persistentVolumeReclaimPolicy"] = policy
        volume["status"]["phase"] = "Released"

    return release


def unclaimed(volume):
    del volume["spec"]["claimRef"]
    volume["status"]["phase"] = "Available"


@pytest.mark.parametrize(
    ("place", "change", "stays"),
    [
        ({"node": "a"}, None, True),
        ({"node": "a", "driver": "topolvm.io"}, on_topolvm, True),
        ({"node": "a"}, released("Retain"), True),
        ({"node": "a"}, released("Delete"), False),
        ({"node": "a"}, unclaimed, False),
        ({"node": "b"}, None, False),
        ({"zone": "east"}, None, False),
    ],
)
def test_a_node_stays_for_the_data_on_a_local_volume_that_no_pod_uses(c, place, change, stays):
    volume = volume_of(c, c.volume("data", **place))
    if change:
        change(volume)
    c.deployment("db", spec={"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]})
    result = ask(c, shrink=True)
    assert removable(result) == ([] if stays else ["a"])
    assert needed(result)["a"] == (
        "it holds the data of the local volume pv-default-data (claim default/data)" if stays else None
    )


def test_a_daemons_ephemeral_volume_on_a_local_disk_keeps_no_node(c):
    [pod] = c.daemonset("agent", on={"a": 1}, spec={"volumes": [{"name": "tmp", "ephemeral": {}}]}).pods
    c.volume(f"{pod['metadata']['name']}-tmp", node="a")
    assert removable(ask(c, shrink=True)) == ["a"]
