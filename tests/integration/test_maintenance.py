"""The playbook maintenance as a whole. The Molecule scenario shows it too."""

import signal
import sys

import yaml

from tests.builder import Cluster
from tests.integration.draining import cordoned
from tests.integration.faults import load
from tests.integration.maintaining import account, annotations
from tests.lab.waiting import wait_until

MAINTENANCE = "evenkeel.k8s.maintenance"
EACH = {"a": 1, "b": 1, "c": 1}


class Tasks:
    """A file of tasks that log their node, and end when the test lets them."""

    def __init__(self, folder, name):
        self._log, self._folder = folder / f"{name}.log", folder
        self._log.touch()
        self._let_go = f"{folder}/{name}-may-end-"
        node = "{{ maintenance_node }}"
        wait = f"for _ in $(seq 3000); do test -e {self._let_go}{node} && break; sleep 0.1; done"
        path = folder / f"{name}.yml"
        path.write_text(yaml.safe_dump([{"ansible.builtin.raw": f"echo {node} >> {self._log}; {wait}"}]))
        self.variables = {"maintenance_tasks": path, "maintenance_selector": "pool=web", "maintenance_rebalance": False}

    @property
    def begun(self):
        return self._log.read_text().split()

    def let_end(self, *nodes):
        for node in nodes:
            (self._folder / f"{self._let_go}{node}").touch()


def test_a_pass_stops_at_a_failure_resumes_and_leaves_the_cordons_of_others(lab, tmp_path):
    c = Cluster()
    c.nodes("a", "b", "c", labels={"pool": "web"})
    c.node("other", taints=["reserved:NoSchedule"])
    c.deployment("web", on={"a": 1})
    c.daemonset("agent", on={"a": 1, "b": 1})
    load(lab, c)
    lab.kubectl("cordon", "c")
    kubeconfig = account(lab, "reader", "rebalancer", "surge", "maintenance")
    # As in many inventories, these hold for all hosts. They must not reach the tasks on the controller.
    for_all = {"ansible_connection": "local", "ansible_become": True, "ansible_become_exe": "false"}
    own = {"ansible_become": False, "ansible_python_interpreter": sys.executable}
    hosts = {f"host-{node}": {"maintenance_node_name": node, **own} for node in ("a", "b", "c", "other")}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts, "vars": for_all}}))
    patch = f"echo {{{{ inventory_hostname }}}} >> {tmp_path}/log; test {{{{ maintenance_node }}}} != {{{{ bad }}}}"
    (tmp_path / "patch.yml").write_text(yaml.safe_dump([{"ansible.builtin.raw": patch}]))

    def run(**given):
        variables = {"maintenance_tasks": tmp_path / "patch.yml", "maintenance_selector": "pool=web", **given}
        inventory, env = str(tmp_path / "hosts.yml"), {"KUBECONFIG": kubeconfig}
        return lab.playbook("evenkeel.k8s.maintenance", "-i", inventory, extra_vars=variables, env=env)

    with lab.witness() as seen:
        first = run(bad="b")
        assert first.returncode != 0
        assert cordoned(lab) == {"b", "c"}, first.output
        second = run(bad="none", maintenance_batch_size=2, maintenance_rebalance=False)

    assert second.returncode == 0, second.output
    assert sorted((tmp_path / "log").read_text().split()) == ["host-a", "host-b", "host-b", "host-c"]
    assert cordoned(lab) == {"c"}
    assert "An earlier run has finished a." in second.output
    assert "c stays cordoned" in second.output
    assert not seen.downtime
    # Asking admission is optional.
    assert {(each.verb, each.resource) for each in seen.requests if each.status == 403} <= {("create", "pods")}
    assert "evenkeel/maintained" not in str([node["metadata"].get("annotations") for node in lab.list("/api/v1/nodes")])


def test_quorums_of_static_pods_and_of_pods_that_are_left_out_lose_one_member_at_a_time(lab, tmp_path):
    c = Cluster()
    c.nodes("a", "b", "c", labels={"pool": "web"})
    c.static_pod("etcd", on=["a", "b", "c"])
    c.statefulset("redis", on=EACH)
    c.budget("redis", min_available=2)
    load(lab, c)
    machines, tasks = lab.machines(), Tasks(tmp_path, "reboot")
    lab.kubelet.slow_start(2, namespace="kube-system")
    given = {"maintenance_batch_size": 3, "maintenance_drain": {"pod_selectors": ["app!=redis"]}}

    run = lab.start_playbook(MAINTENANCE, extra_vars=tasks.variables | given)
    for node in "abc":
        run.wait_until(lambda node=node: node in tasks.begun, f"the tasks of {node}")
        assert cordoned(lab) == {node}
        lab.kubelet.never_ready.add("redis")
        machines.reboot(node)
        tasks.let_end(node)
        run.wait_until(lambda node=node: f"on {node} is not available again" in run.output, "the wait for redis")
        lab.kubelet.never_ready.clear()

    assert run.wait() == 0, run.output
    assert [(each.node, each.beside) for each in machines.reboots] == [("a", set()), ("b", set()), ("c", set())]
    assert (cordoned(lab), lab.kubelet.down_since_reboot()) == (set(), set())


def test_one_pass_at_a_time_and_one_with_other_tasks_starts_over(lab, tmp_path):
    c = Cluster()
    c.nodes("a", "b", labels={"pool": "web"})
    load(lab, c)
    kernel, runtime = Tasks(tmp_path, "kernel"), Tasks(tmp_path, "runtime")
    kernel.let_end("a")
    runtime.let_end("a", "b")
    first = lab.start_playbook(MAINTENANCE, extra_vars=kernel.variables)
    first.wait_until(lambda: "b" in kernel.begun, "the tasks of b")

    second = lab.playbook(MAINTENANCE, extra_vars=runtime.variables)

    assert (bool(second.returncode), runtime.begun, cordoned(lab)) == (True, [], {"b"})
    assert f"Another pass of maintenance is at work on this cluster: process {first.pid} on" in second.output

    first.signal(signal.SIGKILL)
    first.wait()
    kernel.let_end("b")
    lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/evenkeel"
    wait_until(lambda: "evenkeel/maintenance-pass" not in lab.get(lease)["metadata"]["annotations"], "the release")
    assert "evenkeel/maintained" in annotations(lab, "a")

    third = lab.playbook(MAINTENANCE, extra_vars=runtime.variables)

    assert (third.returncode, runtime.begun, cordoned(lab)) == (0, ["b", "a"], set()), third.output
    assert not [key for node in "ab" for key in annotations(lab, node) if key.startswith(("evenkeel", "karpenter"))]
