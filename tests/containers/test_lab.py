"""The lab itself: that it stays within its bounds, and that its parts are real."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.builder import Cluster
from tests.lab import wait_until
from tests.lab.binaries import CHECKOUT, program
from tests.lab.containers import NODES, ContainerLab, Image, UnfitHost, etcd_members
from tests.lab.containers.cgroups import Cgroup
from tests.lab.containers.lab import MACHINES
from tests.lab.containers.loader import LOCAL_VOLUMES
from tests.lab.containers.machine import KERNEL_SETTINGS, cgroup_name
from tests.lab.process import Process

LAB_WITH_A_POD = """
import time
from tests.builder import Cluster
from tests.lab.containers import ContainerLab, app

with ContainerLab() as lab:
    c = Cluster()
    c.deployment("web", on={"node-1": 1}, spec=app())
    lab.load(c)
    print("up in", lab.folder, flush=True)
    time.sleep(600)
"""
SETTINGS = [*KERNEL_SETTINGS, "kernel/hostname", "net/ipv4/ip_forward", "net/ipv4/conf/all/route_localnet"]


def state_of_the_host():
    settings = {name: Path("/proc/sys", name).read_text() for name in SETTINGS}
    return settings, socket.if_nameindex(), Path("/proc/self/mounts").read_text()


def test_it_changes_nothing_on_the_host_and_is_gone_after_sigkill(tmp_path):
    before = state_of_the_host()
    owner = Process([sys.executable, "-c", LAB_WITH_A_POD], tmp_path / "log", os.environ, CHECKOUT)
    owner.wait_until(lambda: "up in" in owner.output, "the cluster", 600)
    folder = Path(owner.output.split()[-1])
    cgroups = [each for machine in MACHINES for each in Cgroup(cgroup_name(folder, machine)).folders]
    pids = {pid for each in cgroups for file in each.rglob("cgroup.procs") for pid in file.read_text().split()}
    programs = {comm.read_text().strip() for pid in pids if (comm := Path("/proc", pid, "comm")).exists()}
    assert programs >= {"etcd", "kube-apiserver", "kubelet", "containerd", "kube-proxy", "python3.11"}
    assert state_of_the_host() == before

    owner.signal(signal.SIGKILL)

    # The kernel removes no cgroup that has a process.
    wait_until(lambda: not any(path.exists() for path in (folder, *cgroups)), "the lab to go", 300)
    assert owner.wait() == -signal.SIGKILL
    assert state_of_the_host() == before


def test_it_says_plainly_that_it_needs_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    with pytest.raises(UnfitHost, match="Real containers need root"):
        ContainerLab()


def test_no_machine_has_a_way_out_or_may_write_to_the_host(lab):
    assert [name for _, name in socket.if_nameindex()] == ["lo", "eth0"]
    for machine in (lab.client, *(node.machine for node in lab.nodes.values())):
        routes = json.loads(machine.run("ip", "-json", "route"))
        assert all(route["dst"].startswith(("10.77.", "10.96.", "10.244.")) for route in routes)
        paths = ("/etc", "/sys/kernel", "/proc/sys/vm/swappiness", "/var/lib")
        assert machine.run("find", *paths, "-maxdepth", "0", "-writable").split() == ["/var/lib"]


def test_a_local_volume_outlives_a_power_cut_and_a_job_runs_from_an_image_of_our_own(lab):
    script = "echo $(( $(/bin/busybox cat /data/runs || echo 0) + 1 )) > /data/runs"
    counter = Image("localhost/counter:1", ("/bin/busybox", "sh", "/count"), ("busybox",), {"/count": script})
    container = {"name": "count", "image": counter.name, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {"restartPolicy": "Never", "containers": [container], "volumes": volumes}
    cron = {"schedule": "* * * * *", "suspend": True, "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    c = Cluster()
    c.volume("data", node="node-2")
    c.add({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "count"}, "spec": cron})
    lab.load(c, images=[counter])

    def run(name):
        lab.kubectl("create", "job", name, "--from=cronjob/count")
        lab.kubectl("wait", f"job/{name}", "--for=condition=Complete", "--timeout=280s")
        boot = lab.get("/api/v1/nodes/node-2")["status"]["nodeInfo"]["bootID"]
        (runs,) = lab.nodes["node-2"].machine.on_disk(LOCAL_VOLUMES).glob("*/runs")
        return runs.read_text().strip(), boot

    first, first_boot = run("first")
    lab.nodes["node-2"].cut_power(0)
    second, second_boot = run("second")

    assert (first, second) == ("1", "2")
    assert first_boot != second_boot


def test_the_writer_notices_a_lost_majority_and_a_lost_write(lab):
    c = Cluster()
    addresses = etcd_members.as_static_pods(c, lab.nodes.values())
    lab.load(c, images=[etcd_members.image()])

    with etcd_members.Writes(lab, addresses) as writes:
        assert (writes.failed(), writes.lost()) == ([], [])
        key = writes.acknowledged()[0]
        lab.client.run(program("etcdctl"), f"--endpoints={writes.urls[0]}", "del", key)
        assert writes.lost() == [key]

        for name in NODES[:2]:
            lab.nodes[name].power_off()
        writes.wait_until(writes.failed, "a write to fail")
