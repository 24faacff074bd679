"""A pass of real power cuts over a real etcd."""

from tests.builder import Cluster, is_ready
from tests.lab.containers import NODES, app, etcd_members
from tests.lab.mirror import Mirror

# A node turns NotReady after 50 s without a heartbeat, so the cluster notices only the long cut.
SECONDS_OFF = {"node-1": 1, "node-2": 65, "node-3": 1}
# Longer than the step from one node to the next, so that a pass which did not wait would cost the majority.
START_UP = 25


def test_etcd_takes_every_write_and_an_app_answers_throughout_quick_and_long_power_cuts(lab):
    c = Cluster()
    members = etcd_members.as_static_pods(c, lab.nodes.values(), START_UP)
    c.deployment("web", on={"node-1": 1}, spec=app(pre_stop=5, graceful=True))
    c.service("web")
    lab.load(c, images=[etcd_members.image()])
    not_ready = set()

    def note(_, node):
        if not is_ready(node):
            not_ready.add(node["metadata"]["name"])

    lab.keep(Mirror(lab.api, "/api/v1/nodes", note)).follow()

    with etcd_members.Writes(lab, members) as writes, lab.traffic("web") as traffic:
        variables = {"maintenance_selector": "kubernetes.io/os=linux", "maintenance_tasks": lab.power_cuts(SECONDS_OFF)}
        run = lab.playbook("evenkeel.k8s.maintenance", extra_vars=variables, timeout=840)
        assert run.returncode == 0, run.output
        writes.wait_for_more()

    assert (writes.failed(), writes.lost()) == ([], [])
    assert traffic.failed() == []
    assert "node-2" in not_ready
    restarts = {
        pod["spec"]["nodeName"]: pod["status"]["containerStatuses"][0]["restartCount"]
        for pod in lab.pods()
        if pod["metadata"]["namespace"] == "kube-system" and is_ready(pod)
    }
    assert restarts == dict.fromkeys(NODES, 1)
    assert not any(node["spec"].get("unschedulable") for node in lab.list("/api/v1/nodes"))
