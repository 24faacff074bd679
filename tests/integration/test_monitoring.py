"""The metrics and the alert rules, on a real Prometheus, by way of a real node exporter and a real Pushgateway."""

import re
import time
from dataclasses import replace

import pytest
import yaml

from plugins.module_utils._engine.api.urls import Url
from plugins.module_utils._report_folder import ReportFolder
from plugins.plugin_utils._report.metrics import exposition
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._roles.pushgateway import push
from tests.integration.monitoring import Monitoring, needs_debian
from tests.lab.ansible_runs import Ansible
from tests.lab.binaries import CHECKOUT
from tests.lab.ports import reserve_port
from tests.reporting import FAILED, carried_out, tainted

HOUR = 3600
ODD_NAME = 'arn:aws:eks/"prod"\\ü'


def both_ways(*alerts):
    return {(f"Evenkeel{name}", cluster, via) for name, cluster in alerts for via in ("file", "push")}


@needs_debian
def test_each_alert_fires_for_its_cause_alone_and_clears_with_it(tmp_path):
    def run(cluster, hours_ago=0, role="rebalance", **steps):
        results = Results.read({"role": role, "host": cluster, **steps})
        results = replace(results, now=time.time() - hours_ago * HOUR)
        folder = ReportFolder(monitoring.reports / cluster.encode().hex(), role, f"{role}.prom", keep=0)
        folder.write({f"{role}.prom": exposition(results, folder.earlier_metrics())}, results.time, "")
        assert push(results, Url.parse(monitoring.pushgateway, "")) is None

    well, held, paused = (carried_out(tmp_path, **how) for how in ({}, {"holds": 1}, {"stopped": "paused"}))
    with Monitoring(tmp_path) as monitoring:
        assert monitoring.alerts("pending") == {("EvenkeelNoMetrics", None, None)}

        run("weekend", 73, rebalanced=well)
        run("failed once", 24, rebalanced=well)
        run("failed once", rebalanced=FAILED)
        run("not scheduled", 75, rebalanced=well)
        run("not scheduled", rebalanced=well, check_mode=True)
        run("paused", 75, rebalanced=well)
        run("paused", rebalanced=paused)
        run("never", rebalanced=FAILED)
        run(ODD_NAME, 24, rebalanced=held)
        run(ODD_NAME, rebalanced=FAILED)
        run("patching", 3, "maintenance", cordoned=["a"], under_way=True)
        run("killed", 5, "maintenance", cordoned=["a"], under_way=True)
        for cluster, cordoned in (("stopped", ["a"]), ("blocked", [])):
            run(cluster, role="maintenance", cordoned=["a"], under_way=True)
            run(cluster, role="maintenance", cordoned=cordoned, finished=False)
        run("stopped", role="maintenance", finished=False)

        late, cordoned = ("not scheduled", "paused", "never"), ("killed", "stopped")
        assert monitoring.alerts() == both_ways(
            ("Hold", ODD_NAME),
            *(("NoRecentSuccess", cluster) for cluster in late),
            *(("NodeLeftCordoned", cluster) for cluster in cordoned),
        )
        assert monitoring.values("node_textfile_scrape_error") == {"file": 0}
        assert monitoring.values('sum by (via) (evenkeel_moves{cluster="weekend"})') == {"file": 2, "push": 2}
        assert monitoring.values('sum by (via) (evenkeel_moves{cluster="failed once"})') == {"file": 0, "push": 0}

        for cluster in (*late, ODD_NAME):
            run(cluster, rebalanced=well)
        for cluster in cordoned:
            run(cluster, role="maintenance", cordoned=[], finished=True)

        assert monitoring.alerts() == monitoring.alerts("pending") == set()


@pytest.fixture
def ansible(tmp_path):
    return Ansible(tmp_path, kubeconfig=None)


def test_a_pushgateway_that_is_down_is_a_warning_that_hides_no_result_and_shows_no_password(ansible, tmp_path):
    address = f"127.0.0.1:{reserve_port()}"
    variables = {
        "audit_snapshot": tainted().dump(tmp_path / "dump.json"),
        "audit_report_dir": tmp_path,
        "evenkeel_cluster_name": "prod",
    }
    # As the CronJob gets it from a Secret that was made from a file.
    config_map, _ = yaml.safe_load_all((CHECKOUT / "examples/schedule/cronjob.yml").read_text())
    (tmp_path / "variables.yml").write_text(config_map["data"]["variables.yml"])
    secret = {"PUSHGATEWAY_URL": f"http://me:hunter2@{address}\n"}

    run = ansible.playbook(
        "evenkeel.k8s.audit", "-vvv", f"-e@{tmp_path}/variables.yml", extra_vars=variables, env=secret
    )

    assert run.returncode == 0, run.output
    assert f"[WARNING]: The metrics of prod did not reach the Pushgateway at http://{address}" in run.output
    assert "replicas-on-one-node" in run.output
    assert "hunter2" not in run.output
    metrics = (tmp_path / "prod/audit.prom").read_text()
    assert 'evenkeel_last_run_success{dry_run="false",cluster="prod",role="audit"} 1\n' in metrics


def test_a_play_in_which_every_cluster_fails_still_ends_with_its_table(ansible, tmp_path):
    dump = tainted().dump(tmp_path / "dump.json")
    hosts = f"no-disk audit_snapshot={dump} audit_report_dir={dump}\nno-dump audit_snapshot={tmp_path}/missing\n"
    (tmp_path / "hosts").write_text(hosts)

    run = ansible.playbook("evenkeel.k8s.audit", "--inventory", tmp_path / "hosts")

    assert "Cannot write the report to" in run.output
    assert len(re.findall(r"\nAll clusters\n.*\n  no-disk +failed .*\n  no-dump +failed ", run.output)) == 1, run.output


def test_a_step_that_registers_nothing_is_no_success_when_it_fails(ansible, tmp_path):
    variables = {"rebalance_metrics_server": True, "rebalance_report_dir": tmp_path, "metrics_server_replicas": "some"}

    run = ansible.playbook("evenkeel.k8s.rebalance", extra_vars=variables)

    assert run.returncode == 2
    metrics = (tmp_path / "localhost/rebalance.prom").read_text()
    assert 'evenkeel_last_run_success{dry_run="false",cluster="localhost",role="rebalance"} 0\n' in metrics


def test_a_descheduler_that_cannot_be_deployed_is_no_success(ansible, tmp_path):
    variables = {
        "rebalance_snapshot": tainted().dump(tmp_path / "dump.json"),
        "rebalance_report_dir": tmp_path,
        "rebalance_descheduler": True,
        "descheduler_policy_file": tmp_path / "missing.yml",
        "descheduler_state": "rendered",
    }

    run = ansible.playbook("evenkeel.k8s.rebalance", "--check", extra_vars=variables)

    assert (run.returncode, "evenkeel.k8s.descheduler :" in run.output) == (2, True), run.output
    metrics = (tmp_path / "localhost/rebalance.prom").read_text()
    assert re.findall(r"^evenkeel_last_(?:run_success|success_timestamp_seconds)\{.*\} (.*)", metrics, re.M) == ["0"]
