"""A whole pass over a cluster with operators and local disks. The operators and the machines are stand-ins."""

import re

from tests.integration.draining import cordoned
from tests.integration.maintaining import MAINTENANCE, Tasks
from tests.lab.operators import Job, Runners, operate
from tests.lab.operators.everyday import CONTROL_PLANE, SINGLETONS, WORKERS, with_operators

NODES = (CONTROL_PLANE, *WORKERS)
# Each monitor of Rook has a Service that is no more than its address.
ADDRESSES = {f"rook-ceph/rook-ceph-mon-{letter}" for letter in "abc"}


def test_every_node_is_patched_and_only_the_singletons_go_down(lab, tmp_path):
    c, operators = with_operators()
    tasks = Tasks(tmp_path, "reboot")
    drain = {"delete_options": {"delete_emptydir_data": True}, "allow_downtime_for": list(SINGLETONS)}
    given = {"maintenance_tasks": tasks.path, "maintenance_selector": "kubernetes.io/hostname"}

    with operate(lab, c, *operators) as running:
        machines = lab.machines()
        with lab.witness() as seen:
            run = lab.start_playbook(MAINTENANCE, extra_vars=given | {"maintenance_drain": drain})
            for done in range(len(NODES)):
                run.wait_until(lambda done=done: len(tasks.begun) > done, "the tasks of the next node", timeout=400)
                assert cordoned(lab) == {tasks.begun[done]}
                machines.reboot(tasks.begun[done])
                tasks.let_end(tasks.begun[done])
            assert run.wait() == 0, run.output

    assert (running.harm, running.overdrawn) == ([], set())
    assert seen.service_outages - ADDRESSES == {"tools/wiki", "monitoring/prometheus"}
    assert all(operator.finished for operator in operators if isinstance(operator, Job | Runners))
    assert {reboot.node: reboot.beside for reboot in machines.reboots} == {node: set() for node in NODES}
    assert (cordoned(lab), lab.kubelet.down_since_reboot(), seen.pending) == (set(), set(), [])
    summary = run.output.partition("The nodes that this run has finished:")[2]
    assert re.findall(r"(?m)^  ([a-z]+-\d) +\d+ +\d+ +\d+[sm] ", summary) == tasks.begun
    assert set(re.findall(r"(\S+/\S+/\S+) \d+[sm]", summary)) == set(SINGLETONS)
    assert re.search(r"(?m)worker-2 .* \S+/\S+ and \d more$", summary)
    assert set(tasks.begun[-2:]) == {"worker-2", "worker-5"}, "they had work to finish"
