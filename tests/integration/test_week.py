"""A week of nights, each of which runs the command of the example's systemd service.

The nights follow each other at once, by the real clock. So the test moves the window, where a week would move the time.
"""

import html
import json
import re
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.builder import Cluster
from tests.integration.monitoring import Monitoring, needs_debian
from tests.lab.ansible_runs import SCRIPTS
from tests.lab.binaries import CHECKOUT
from tests.rightsizing import row

SCHEDULE = CHECKOUT / "examples/schedule"
HELD = {("EvenkeelHold", "localhost", via) for via in ("file", "push")}
CORDONED = {("EvenkeelNodeLeftCordoned", "localhost", via) for via in ("file", "push")}
TEAMS = ("vault", "shop")
REASONS = {("vault", "excluded by its team"), ("shop", "outside its window")}


def window(opens_in):
    """Of four hours."""
    start = datetime.now(UTC) + timedelta(hours=opens_in)
    return f"evenkeel/window={start:%a %H:%M}-{start + timedelta(hours=4):%H:%M} UTC"


def pods_of(lab, namespace):
    return {pod["metadata"]["uid"] for pod in lab.list(f"/api/v1/namespaces/{namespace}/pods")}


class Nights:
    def __init__(self, lab, monitoring):
        self._lab, self.folder, self.evicted = lab, monitoring.reports / "localhost", []
        service = (SCHEDULE / "evenkeel-rebalance.service").read_text().replace("\\\n", "")
        command = re.search(r"^ExecStart=(.*)", service, re.MULTILINE)[1]
        self._arguments = shlex.split(command.replace("/var/lib/evenkeel/reports", str(monitoring.reports)))[1:]
        self._variables = {"evenkeel_pushgateway": monitoring.pushgateway, "rebalance_measure": False}

    def run(self, fails=False, **variables):
        """Return the workloads that lost a pod."""
        with self._lab.witness(patience=0) as seen:
            given = self._variables | {"rebalance_audit": False} | variables
            run = self._lab.playbook(*self._arguments, extra_vars=given)
        assert bool(run.returncode) == fails, run.output
        assert not seen.outages
        self.output = run.output
        self.evicted.append(len(seen.evicted))
        return {pod.workload for pod in seen.evicted}


def every_other_job_spares_both_teams(lab, monitoring, tmp_path):
    drain = lab.module("k8s_drain", {"name": "a"}).result
    assert {(each["namespace"], each["reason"]) for each in drain["blockers"]} == REASONS, drain["msg"]

    patches = [row(name, namespace=name, cpu="200m") for name in TEAMS]
    sized = lab.module("k8s_rightsize", {"workloads": patches}).result
    assert [each["outcome"] for each in sized["workloads"]] == ["skipped", "skipped"], sized

    # All would fit on either node, and it would save more to give up the one with the teams' pods.
    shrunk = lab.module(
        "k8s_simulate",
        {
            "shrink": True,
            "prices": {"dear": 9, "cheap": 1},
        },
    ).result
    assert [node["name"] for node in shrunk["removable"]] == ["b"], shrunk

    (tmp_path / "patch.yml").write_text(json.dumps([{"ansible.builtin.assert": {"that": "patch_works"}}]))
    variables = {"maintenance_tasks": tmp_path / "patch.yml", "maintenance_selector": "kubernetes.io/hostname=b"}
    variables |= {"maintenance_report_dir": monitoring.reports, "evenkeel_pushgateway": monitoring.pushgateway}
    with lab.witness() as seen:
        stopped = lab.playbook("evenkeel.k8s.maintenance", extra_vars=variables | {"patch_works": False})
        assert monitoring.alerts() == CORDONED, stopped.output
        patched = lab.playbook("evenkeel.k8s.maintenance", extra_vars=variables | {"patch_works": True})
    assert patched.returncode == 0, patched.output
    assert monitoring.alerts() == set()
    # Its closing rebalance has filled the node again.
    assert {(landing.workload, landing.to_node) for landing in seen.landings} == {("web", "a"), ("web", "b")}


@needs_debian
def test_the_teams_have_their_way_a_broken_node_raises_an_alert_and_the_report_shows_the_week(lab, tmp_path):
    c = Cluster()
    for name, kind in (("a", "dear"), ("b", "cheap")):
        c.node(name, labels={"node.kubernetes.io/instance-type": kind})
    c.deployment("web", on={"a": 4}, cpu="250m")
    for team, replicas in zip(TEAMS, (2, 4), strict=True):
        c.deployment(team, namespace=team, on={"a": replicas}, cpu="350m")
    lab.kubelet.start_delay = lab.kubelet.stop_delay = 0.05
    lab.load(c)
    lab.machines()
    lab.kubectl("annotate", "--namespace=vault", "deployment/vault", "evenkeel/exclude=true")
    lab.kubectl("annotate", "namespace", "shop", window(opens_in=12))
    vault, shop = (pods_of(lab, team) for team in TEAMS)

    with Monitoring(tmp_path) as monitoring:
        nights = Nights(lab, monitoring)
        # Monday
        assert nights.run() == {"web"}
        assert monitoring.alerts() == set()

        # Tuesday
        every_other_job_spares_both_teams(lab, monitoring, tmp_path)
        assert nights.run() == set()

        # Wednesday: a new node joins, on which no pod can start.
        broken = lab.kubelet.fail_starts(node="c")
        c.node("c")
        lab.load(c)
        assert nights.run(fails=True, rebalance_ready_timeout=3) == {"web"}
        assert monitoring.alerts() == HELD

        # Thursday: no task fails, and it costs no further pod. But the job stays red.
        assert nights.run(fails=True) == set()
        assert re.search("rebalance_fail_on has held.* the node c", nights.output)
        assert monitoring.alerts() == HELD

        # Friday: the node is mended.
        broken.lift()
        lab.settle()
        assert nights.run() <= {"web"}
        assert monitoring.alerts() == set()
        assert pods_of(lab, "shop") == shop

        # Saturday: the window is open.
        lab.kubectl("annotate", "--overwrite", "namespace", "shop", window(opens_in=-1))
        assert "shop/shop" in nights.run()
        assert "shop-" in lab.kubectl("describe", "--namespace=shop", "deployment/shop").partition("Events:")[2]

        # Sunday
        assert nights.run(rebalance_audit=True) == set()
        assert monitoring.values('evenkeel_last_run_success{role="rebalance"}') == {"file": 1, "push": 1}

    assert pods_of(lab, "vault") == vault
    page = (nights.folder / "rebalance.html").read_text()
    rows = re.findall(r"<tr><td>.*?</tr>", page.partition('id="history"')[2])
    week = [[html.unescape(cell) for cell in re.findall(r">([^<]+)<", cells)] for cells in reversed(rows)]
    _, outcomes, moves, imbalance, _, holds, _ = zip(*week, strict=True)
    assert outcomes == ("finished",) * 2 + ("failed",) * 2 + ("finished",) * 3
    assert [int(number) for number in moves] == nights.evicted
    assert [number != "0" for number in holds] == [outcome == "failed" for outcome in outcomes]
    assert float(imbalance[-1]) < 10 < float(imbalance[0].split()[0])
    assert "The last 7 runs" in page
    wednesday = sorted(nights.folder.glob("history/*/rebalance.json"))[2]
    assert "not_ready" in json.loads(wednesday.read_text())["failures"][0]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="There is no systemd.")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    units = [tmp_path / f"evenkeel-rebalance.{kind}" for kind in ("service", "timer")]
    for unit in units:
        unit.write_text((SCHEDULE / unit.name).read_text().replace("/opt/evenkeel/bin", str(SCRIPTS)))

    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)

    # An unknown key is only a warning.
    assert verified.returncode == 0, verified.stderr
    assert "evenkeel" not in verified.stderr
