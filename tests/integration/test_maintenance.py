"""The playbook maintenance as a whole. The Molecule scenario shows it too."""

import json
import re
import signal
import sys

import yaml

from plugins.module_utils._engine.maintenance.node_state import NOT_BALANCED
from tests.builder import Cluster
from tests.integration.draining import cordoned
from tests.integration.faults import load
from tests.integration.maintaining import MAINTENANCE, Steps, Tasks, account, annotations, labels
from tests.lab.binaries import CHECKOUT
from tests.lab.pods import PODS, node_of
from tests.lab.waiting import wait_until

EACH = {"a": 1, "b": 1, "c": 1}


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
        assert re.search(r"this run has finished:\n.*\n  a +1 +0 .*\n\n", first.output), first.output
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


def test_the_check_is_one_short_table_and_its_list_lets_every_node_through(lab, tmp_path):
    c = Cluster()
    names = [f"n{number}" for number in range(8)]
    c.nodes(*names, labels={"pool": "web"})
    c.deployment("wiki", on={"n1": 1}, strategy="Recreate")
    c.statefulset("db", on={"n2": 1}, claim="data", local=True)
    c.statefulset("cache", on={"n3": 1})
    c.job("backup", on={"n0": 1})
    load(lab, c)
    tasks = Tasks(tmp_path, "never")
    (tmp_path / "empty.cfg").touch()
    (tmp_path / "hosts").write_text("\n".join(names))
    # As for an installed collection, without the checkout's settings.
    env = {"ANSIBLE_CONFIG": tmp_path / "empty.cfg", "ANSIBLE_COLLECTIONS_PATH": CHECKOUT / "collections"}
    given = tasks.variables | {"maintenance_drain": {"pod_selectors": ["app!=cache"]}}

    with lab.witness() as seen:
        run = lab.playbook(MAINTENANCE, "--check", "-i", str(tmp_path / "hosts"), extra_vars=given, env=env)

    rows = re.findall(r"(?m)^  (n\d) +(no|yes|after a wait) ", run.output)
    assert rows == [*((name, "no" if name < "n4" else "yes") for name in names[1:]), ("n0", "after a wait")], run.output
    assert (run.returncode, tasks.begun, seen.writes) == (2, [], [])
    assert run.output.count("single replica: Give its workload") == 1
    assert len(run.output.splitlines()) < 110
    (allowed,) = map(json.loads, re.findall(r"allow_downtime_for: (\[.*\])", run.output))
    assert allowed == ["default/Deployment/wiki", "default/StatefulSet/cache", "default/StatefulSet/db"]
    checked = Steps(lab, pod_selectors=["app!=cache"], allow_downtime_for=allowed)("survey", *names, check=True)
    assert ("failed" in checked, len(checked["outlook"])) == (False, 8)


def test_your_checks_and_tasks_run_in_their_turn_and_the_last_rebalancing_keeps_to_its_bounds(lab, tmp_path):
    c = Cluster()
    c.node("a", labels={"pool": "web"})
    c.node("b")
    for namespace in ("free", "listed", "team"):
        c.deployment("web", on={"a": 1, "b": 3}, cpu="300m", namespace=namespace)
    c.namespace("team")["metadata"]["annotations"] = {"evenkeel/exclude": "true"}
    load(lab, c)
    health, before, patch = (Tasks(tmp_path, name) for name in ("health", "before", "patch"))
    (tmp_path / "ill.yml").write_text("- ansible.builtin.fail: {msg: Ceph is not healthy}")
    given = patch.variables | {
        "maintenance_drain": {"allow_downtime_for": ["team"]},
        "maintenance_pre_drain_tasks": before.path,
        "maintenance_load_balancer_delay": 1,
        "maintenance_report_dir": tmp_path,
        "maintenance_rebalance": True,
        "rebalance_exclude_namespaces": "kube-system, listed",
    }

    def state():
        metrics = (tmp_path / "localhost/maintenance.prom").read_text()
        gauges = re.findall(r"(?m)^evenkeel_(?:last_run_success|cordoned_nodes)\S* \S+$", metrics)
        return cordoned(lab), NOT_BALANCED in labels(lab, "a"), {re.sub("{.*}", "", each) for each in gauges}

    ill = lab.playbook(MAINTENANCE, extra_vars=given | {"maintenance_health_tasks": tmp_path / "ill.yml"})
    assert (ill.returncode, before.begun) == (2, [])
    assert state() == (set(), False, {"evenkeel_cordoned_nodes 0", "evenkeel_last_run_success 0"})

    health.let_end("a")
    patch.let_end("a")
    run = lab.start_playbook(MAINTENANCE, extra_vars=given | {"maintenance_health_tasks": health.path})
    run.wait_until(lambda: before.begun, "the tasks before the drain")
    assert (health.begun, state()[:2], sum(lab.placement()["a"].values())) == (["a"], ({"a"}, True), 3)
    assert "evenkeel_cordoned_nodes 1" in state()[2]
    before.let_end("a")

    assert run.wait() == 0, run.output
    assert state() == (set(), False, {"evenkeel_cordoned_nodes 0", "evenkeel_last_run_success 1"})
    assert {pod["metadata"]["namespace"] for pod in lab.list(PODS) if node_of(pod) == "a"} == {"free"}
