"""rebalance.yml and audit.yml as an operator runs them, under Ansible's default settings."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml

from tests.integration.installs import installed
from tests.lab.binaries import CHECKOUT
from tests.reporting import HOSTILE, tainted


@pytest.fixture
def play(lab, tmp_path):
    """Variables go as text, as from `-e name=value`. The checkout's ansible.cfg is not read."""
    (tmp_path / "ansible.cfg").touch()
    env = {
        "ANSIBLE_CONFIG": tmp_path / "ansible.cfg",
        "ANSIBLE_COLLECTIONS_PATH": CHECKOUT / "collections",
        "ANSIBLE_SHOW_CUSTOM_STATS": "true",
        # Relative to where Ansible starts, and not to the playbook.
        "KUBECONFIG": os.path.relpath(lab.kubeconfig, CHECKOUT),
    }

    def run(*args, role="rebalance", hosts=None, fails=False, **variables):
        if hosts:
            (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts}}))
            args += ("--inventory", tmp_path / "hosts.yml")
        given = {f"{role}_{name}": str(value) for name, value in variables.items()}
        done = lab.playbook(f"evenkeel.k8s.{role}", *args, extra_vars=given, env=env)
        assert bool(done.returncode) == fails, done.output
        done.printed, _, stats = done.output.partition("CUSTOM STATS")
        done.stats = json.loads(stats.partition("RUN:")[2] or "{}")
        return done

    return run


def listings(seen):
    """Of all pods. The check before an eviction lists those of one node."""
    return sum(r.verb == "list" and r.resource == "pods" and "fieldSelector" not in r.uri for r in seen.requests)


def report(folder, host="localhost", role="rebalance"):
    return json.loads((folder / host / f"{role}.json").read_text())


def test_a_check_run_lists_once_writes_nothing_and_prints_tables(lab, play):
    lab.load(tainted())

    with lab.witness() as seen:
        run = play("--check", "--diff")

    assert (listings(seen), seen.writes) == (1, [])
    assert re.search(r"^  old +normal +3 -> 1 ", run.printed, re.MULTILINE)
    assert len(re.findall(r"\n  default/web-\S+ +old +new-\d +.*retired", run.printed)) == 2
    assert re.search(r"1 +single replica +default/admin-", run.printed)
    assert "Problems left" in run.printed
    assert "+node old: 1 pods" in run.printed
    assert "from_node" not in run.printed
    assert "changed=1" in run.printed


def test_a_real_run_shows_its_plan_first_if_asked_and_a_report_is_no_change(lab, play, tmp_path):
    lab.load(tainted())
    lab.serve_metrics(use={"web": {"cpu": "400m", "memory": "1Gi"}})
    # Relative to where Ansible starts, and not to the playbook.
    reporting = {"report_dir": os.path.relpath(tmp_path, CHECKOUT), "report_formats": "json"}

    first = play(**reporting, preview="yes")

    assert lab.placement()["old"] == {"admin": 1}
    assert not installed(lab)
    assert re.search(r"Would evict 2 pods.*TASK.*Rebalance the pods.*Evicted 2 pods", first.printed, re.DOTALL)
    written = report(tmp_path)
    assert [move["outcome"] for move in written["rebalance"]["moves"]] == ["moved", "moved"]
    assert written["utilization"]["summary"]["usage"]
    assert written["utilization_after"]["summary"]["nodes"] == 3
    assert written["audit"]["findings"]
    assert "changed=1" in first.printed

    second = play(**reporting, measure="no", audit="no")

    assert "changed=0" in second.printed
    assert report(tmp_path)["rebalance"]["moves"] == []


def test_a_survey_may_leave_every_answer_empty_and_a_real_run_lists_once(lab, play):
    lab.load(tainted())
    spec = yaml.safe_load((CHECKOUT / "roles/rebalance/meta/argument_specs.yml").read_text())
    names = [name.removeprefix("rebalance_") for name in spec["argument_specs"]["main"]["options"]]
    empty = {name: "" for name in names if name != "connection"}
    answers = {"max_evictions": "1", "namespaces": "shop, default", "fail_on": "busy, limit"}

    with lab.witness() as seen:
        run = play(**empty | answers, fails=True)

    assert (listings(seen), len(seen.evicted)) == (1, 1)
    assert "rebalance_fail_on has limit" in run.printed
    assert run.stats["evenkeel_summary"]["localhost"]["stopped"] == "limit"


def test_a_failed_run_prints_what_it_evicted_writes_its_report_and_deploys_nothing(lab, play, tmp_path):
    lab.load(tainted())
    lab.kubelet.never_ready.add("web")
    quick = {"measure": False, "audit": False}

    with lab.witness(patience=0) as seen:
        run = play(**quick, ready_timeout=1, descheduler=True, report_dir=tmp_path, report_formats="json", fails=True)

    (pod,) = seen.evicted
    assert re.search(rf"default/{pod.name} +old +new-\d +not_ready", run.printed)
    assert "from_node" not in run.printed
    assert report(tmp_path)["rebalance"]["moves"][0]["pod"] == pod.name
    assert "not_ready" in report(tmp_path)["failures"][0]
    assert not installed(lab)


def test_a_published_plan_bounds_a_later_job(lab, play, tmp_path):
    lab.load(tainted())
    (tmp_path / "artifacts.json").write_text(json.dumps(play("--check", max_evictions=1).stats))

    with lab.witness() as seen:
        run = play("-e", f"@{tmp_path}/artifacts.json", approved_plan="{{ evenkeel_plan[inventory_hostname] }}")

    assert len(seen.evicted) == 1
    assert "not approved" in run.printed


def test_a_saved_plan_bounds_a_later_run_whichever_tags_are_skipped(lab, play, tmp_path):
    lab.load(tainted())
    # Relative to where Ansible starts, and not to the playbook.
    path = os.path.relpath(tmp_path / "plans/today.yml", CHECKOUT)
    play("--check", "--skip-tags", "report", max_evictions=1, save_plan=path, report_dir=tmp_path / "reports")
    assert not (tmp_path / "reports").exists()

    with lab.witness() as seen:
        run = play("--skip-tags", "metrics_server", approved_plan=path, preview=True, result="the user's own")

    assert len(seen.evicted) == 1
    assert "Would evict 1 pod" in run.printed
    assert "not approved" in run.printed


def test_a_misspelt_variable_fails_the_job_before_it_reaches_the_cluster(lab, play):
    lab.load(tainted())

    with lab.witness() as seen:
        given = {"max_eviction": 1, "exclude_namespace": "pay", "descheduler": True}
        run = play("-e", "descheduler_shedule=@daily", **given, fails=True)

    assert seen.requests == []
    for right in ("rebalance_max_evictions", "rebalance_exclude_namespaces", "descheduler_schedule"):
        assert f"Did you mean {right}?" in run.printed


@pytest.mark.parametrize("mode", [(), ("--check",)])
def test_two_hosts_that_are_one_cluster_evict_nothing(lab, play, mode):
    lab.load(tainted())
    hosts = {"direct": {}, "roundabout": {"evenkeel_connection": {"kubeconfig": str(lab.proxy().kubeconfig)}}}

    with lab.witness() as seen:
        run = play(*mode, hosts=hosts, fails=True)

    assert seen.writes == []
    assert "The hosts direct and roundabout are one cluster" in run.printed
    assert "evenkeel_plan" not in run.stats
    assert listings(seen) == 2


def test_one_failing_cluster_does_not_stop_another_and_each_has_its_report(lab, play, tmp_path):
    lab.load(tainted())
    hosts = {
        "eks/prod": {"evenkeel_connection": {"kubeconfig": Path(lab.kubeconfig).read_text()}},
        "eks_prod": {"evenkeel_connection": {"kubeconfig": str(tmp_path / "missing")}},
    }
    reporting = {"report_dir": tmp_path, "report_formats": "json", "measure": False, "audit": False}

    run = play("-v", hosts=hosts, **reporting, fails=True)

    assert lab.placement()["old"] == {"admin": 1}
    assert report(tmp_path, "eks%2Fprod")["failures"] == []
    assert "missing" in report(tmp_path, "eks_prod")["failures"][0]
    assert list(run.stats["evenkeel_failures"]) == ["eks_prod"]
    assert re.search(r"\nAll clusters\n.*\n  eks/prod +finished +2 .*\n  eks_prod +failed +- ", run.printed)
    assert lab.token not in run.output + json.dumps(report(tmp_path, "eks%2Fprod"))


def test_a_template_in_a_name_is_never_evaluated(play, tmp_path):
    dump = tainted(node=HOSTILE, workload=HOSTILE).dump(tmp_path / "dump.json")

    run = play("--check", snapshot=os.path.relpath(dump, CHECKOUT), report_dir=tmp_path)

    files = {file.name: file.read_text() for file in (tmp_path / "localhost").glob("*.*")}
    assert len(files) == 12
    assert "7 * 191" not in files.pop("rebalance.prom")
    for sheet in ("holds", "hot-nodes", "pending"):
        assert len(files.pop(f"rebalance-{sheet}.csv").splitlines()) == 1
    for name, text in {**files, "terminal": run.printed, "stats": json.dumps(run.stats)}.items():
        assert "7 * 191" in text.replace("&#42;", "*"), name
        assert "1337 " not in text, name
    assert report(tmp_path)["rebalance"]["moves"][0]["from_node"] == HOSTILE


def test_tags_choose_the_steps(lab, play):
    lab.load(tainted())

    with lab.witness() as seen:
        run = play("--tags", "metrics_server,descheduler,audit", "-e", "metrics_server_wait=false")

    assert {"Deployment/metrics-server", "CronJob/descheduler"} <= installed(lab).keys()
    assert "replicas-on-one-node" in run.printed
    assert not seen.evicted


def test_a_failed_audit_is_a_gate_before_any_eviction(lab, play):
    lab.load(tainted())

    with lab.witness() as seen:
        run = play("-e", "audit_fail_on=warning audit_checks=replicas-on-one-node", fails=True)

    assert seen.writes == []
    assert "at or above warning: replicas-on-one-node" in run.printed


def test_the_audit_prints_tables_and_reports_even_when_it_fails_the_job(lab, play, tmp_path):
    lab.load(tainted())
    limits = {"thresholds": "cpu: 1", "target_thresholds": '{"cpu": 5}', "prometheus": "", "max_rows": ""}

    run = play(role="audit", **limits, fail_on="warning", report_dir=tmp_path, report_formats="json", fails=True)

    assert re.search(r"\n  new-1 +under +0 ", run.printed)
    assert re.search(r"replicas-on-one-node +1 +warning +default/Deployment/web", run.printed)
    assert "remedy" not in run.printed
    assert report(tmp_path, role="audit")["audit"]["findings"]
    assert run.stats["evenkeel_audit"]["localhost"]["pods"] == 3
