"""Passes of real power cuts over a real etcd, with default settings."""

from tests.builder import Cluster, is_ready
from tests.lab.containers import NODES, app, etcd_members
from tests.lab.mirror import Mirror

# Longer than the step from one node to the next, so that a pass which did not wait would cost the majority.
START_UP = 25


def cut_the_power(lab, seconds_off):
    """A pass over these nodes."""
    selector = f"kubernetes.io/hostname in ({','.join(seconds_off)})"
    variables = {"maintenance_selector": selector, "maintenance_tasks": lab.power_cuts(seconds_off)}
    before = boot_ids(lab)
    run = lab.playbook("evenkeel.k8s.maintenance", extra_vars=variables, timeout=840)
    assert run.returncode == 0, run.output
    assert {name for name, boot in boot_ids(lab).items() if boot != before[name]} == set(seconds_off)
    assert not any(node["spec"].get("unschedulable") for node in lab.list("/api/v1/nodes"))


def boot_ids(lab):
    return {node["metadata"]["name"]: node["status"]["nodeInfo"]["bootID"] for node in lab.list("/api/v1/nodes")}


def members(lab):
    return [pod for pod in lab.pods() if pod["metadata"]["labels"]["app"] == "etcd" and is_ready(pod)]


def test_static_pods_of_etcd_take_every_write_throughout_quick_and_long_power_cuts(lab):
    c = Cluster()
    addresses = etcd_members.as_static_pods(c, lab.nodes.values(), START_UP)
    lab.load(c, images=[etcd_members.image()])
    not_ready = set()

    def note(_, node):
        if not is_ready(node):
            not_ready.add(node["metadata"]["name"])

    lab.keep(Mirror(lab.api, "/api/v1/nodes", note)).follow()

    with etcd_members.Writes(lab, addresses) as writes:
        # A node turns NotReady after 50 s without a heartbeat, so the cluster notices only the long cut.
        cut_the_power(lab, {"node-1": 1, "node-2": 60, "node-3": 1})
        writes.wait_for_more()

    assert (writes.failed(), writes.lost()) == ([], [])
    assert "node-2" in not_ready
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in members(lab)] == [1] * len(NODES)


def test_a_statefulset_of_etcd_on_local_volumes_takes_every_write_and_a_single_replica_answers(lab):
    c = Cluster()
    addresses = etcd_members.as_statefulset(c, lab.nodes.values(), START_UP)
    c.deployment("web", on={"node-1": 1}, spec=app(pre_stop=5, graceful=True))
    c.service("web")
    lab.load(c, images=[etcd_members.image()])

    with etcd_members.Writes(lab, addresses) as writes, lab.traffic("web") as traffic:
        cut_the_power(lab, dict.fromkeys(NODES, 1))
        writes.wait_for_more()

    assert (writes.failed(), writes.lost()) == ([], [])
    assert traffic.failed() == []
    assert [pod["spec"]["nodeName"] for pod in members(lab)] == list(NODES)
