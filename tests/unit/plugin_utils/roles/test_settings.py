"""What goes into the roles rebalance and audit, and what they conclude and publish."""

import json
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError

from plugins.modules import k8s_deschedule, k8s_node_utilization, k8s_qos_audit
from plugins.plugin_utils._ansible.progress import follow_command
from plugins.plugin_utils._report.results import Results
from plugins.plugin_utils._roles.options import options
from plugins.plugin_utils._roles.plans import hosts_of_same_cluster
from plugins.plugin_utils._roles.settings import settings
from plugins.plugin_utils._roles.stats import stats
from tests.reporting import carried_out, registered, results, tainted

ROLES = Path(__file__).parents[4] / "roles"


def switches(tags=(), **given):
    return settings({"report_dir": "", "report_formats": []} | given, "rebalance", "prod", tags)


@pytest.mark.parametrize(
    ("role", "modules"), [("rebalance", [k8s_deschedule]), ("audit", [k8s_node_utilization, k8s_qos_audit])]
)
def test_each_module_option_is_a_documented_variable_that_reaches_it(role, modules):
    def read(file):
        return yaml.safe_load((ROLES / role / file).read_text())

    documented = read("meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    groups = [group for name, group in read("vars/main.yml").items() if name.endswith(("_scope", "_options"))]
    passed = {pair for group in groups for pair in group.items()}

    assert documented.keys() == read("defaults/main.yml").keys()
    for option in (option for module in modules for option in module.ARGUMENT_SPEC):
        assert f"{role}_{option}" in documented
        assert (option, f"{{{{ {role}_{option} }}}}") in passed


def test_blank_values_are_left_out_but_zero_false_and_an_empty_plan_are_not():
    blank = {"timeout": " ", "policy": None, "strategies": [], "namespaces": [""]}
    meant = {"max_evictions": 0, "steer": False, "approved_plan": {}}

    assert options([blank, meant]) == meant


@pytest.mark.parametrize("text", ["a,b", " a, b ", "a\nb\n", '["a", "b"]', "- a\n- b", ["a", "b"]])
def test_a_list_may_be_written_in_any_usual_way(text):
    assert options([{"namespaces": text}]) == {"namespaces": ["a", "b"]}


def test_a_mapping_that_the_command_line_cut_at_a_space_is_explained():
    assert options([{"evictor": '{"minReplicas":2}'}]) == {"evictor": {"minReplicas": 2}}
    with pytest.raises(AnsibleFilterError, match="evictor is cut short, since -e name=value ends at the first space"):
        options([{"evictor": '{"minReplicas":'}])


def test_a_relative_path_starts_here_and_a_document_is_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert options([{"scheduler_config": "s.yaml"}]) == {"scheduler_config": str(tmp_path / "s.yaml")}
    for same in ({"scheduler_config": "kind: KubeSchedulerConfiguration"}, {"policy_file": "~/p.yaml"}):
        assert options([same]) == same


def test_a_report_or_a_tag_turns_a_step_on_unless_its_switch_says_no():
    assert not switches()["measure"]
    assert switches(report_dir="r")["measure"]
    assert not switches(report_dir="r", measure="no")["measure"]
    assert switches(tags=["descheduler"])["descheduler"]
    assert not switches(tags=["descheduler"], descheduler=False)["descheduler"]
    assert not switches(tags=["all"], report_dir="r")["metrics_server"]


@pytest.mark.parametrize("name", ["preview", "fail_on", "report_formats"])
def test_a_misspelt_setting_is_refused_by_name(name):
    with pytest.raises(AnsibleFilterError, match=f"rebalance_{name} .*'ture'"):
        switches(**{name: "ture"})


def test_a_problem_that_is_left_fails_the_job_only_if_asked(tmp_path):
    steps = registered(tainted(), tmp_path)

    assert Results.read(steps | {"fail_on": ["limit"]}).verdict == ""
    assert "rebalance_fail_on has unresolved" in Results.read(steps | {"fail_on": ["unresolved"]}).verdict


def test_a_hold_fails_the_job_only_if_asked(tmp_path):
    def verdict(holds, fail_on):
        return Results.read(
            switches(fail_on=fail_on) | {"role": "rebalance", "rebalanced": carried_out(tmp_path, holds)}
        ).verdict

    assert verdict(1, "held") == "rebalance_fail_on has held. Held after a failure: the node new-0."
    assert verdict(0, "held") == verdict(1, "limit") == ""


@pytest.mark.parametrize(
    ("stopped", "fails"), [("not_ready", True), ("preempted", True), ("error", True), ("limit", False), ("busy", False)]
)
def test_a_run_that_fails_the_module_fails_the_job(stopped, fails):
    rebalanced = {"summary": {"stopped": stopped, "message": "It stopped."}}

    assert bool(Results.read({"role": "rebalance", "host": "prod", "rebalanced": rebalanced}).verdict) == fails
    assert switches(fail_on=stopped)["fail_on"] == [stopped]


def test_hosts_are_told_apart_by_uid_and_by_server_only_where_one_is_unknown():
    plans = {
        "a": {"summary": {}, "cluster": "1", "server": "https://a"},
        "tunnelled": {"summary": {}, "cluster": "2", "server": "https://a"},
        "alias": {"summary": {}, "cluster": "1", "server": "https://b"},
        "blind": {"summary": {}, "cluster": None, "server": "https://a"},
        "other": {"summary": {}, "cluster": None, "server": "https://c"},
        "unreachable": {"failed": True},
    }

    assert hosts_of_same_cluster(plans, "a") == ["a", "alias", "blind"]
    assert hosts_of_same_cluster(plans, "other") == ["other"]


@pytest.mark.parametrize("name", ["{{ 1 }}", "{{{ 1 }}}", "{% if 1 %}", "{# a #}"])
def test_what_is_published_holds_no_template_for_a_later_job(tmp_path, name):
    plan = stats(results(tainted(workload=name), tmp_path))["evenkeel_plan"]["prod"]

    assert len(plan["moves"]) == 2
    assert not any(start in json.dumps(plan["moves"]) for start in ("{{", "{%", "{#"))


def test_the_command_to_follow_a_run_names_its_cluster_but_no_secret():
    lease = {"kubeconfig": "/etc/my config", "context": "prod", "lock_namespace": "ops"}

    assert follow_command(lease).startswith("kubectl --kubeconfig '/etc/my config' --context prod -n ops get lease")
    for inline in ("users:\n- user: {token: hunter2}", '{"token":"hunter2"}', {"token": "hunter2"}):
        assert "hunter2" not in follow_command(lease | {"kubeconfig": inline})


@pytest.mark.parametrize(
    ("host", "named", "name", "folder"),
    [
        ("localhost", "", "localhost", "localhost"),
        ("localhost", "prod", "prod", "prod"),
        ("localhost", 2024, "2024", "2024"),
        ("localhost", "..", "..", "%2E%2E"),
        ("localhost", "../up", "../up", "..%2Fup"),
        ("staging.example", "prod", "staging.example", "staging.example"),
        (2024, None, "2024", "2024"),
        (".", None, ".", "%2E"),
    ],
)
def test_each_cluster_has_a_folder_of_its_own_inside_the_report_dir(host, named, name, folder):
    read = settings({"report_dir": "/reports", "cluster_name": named}, "audit", host)

    assert (Results.read(read | {"role": "audit"}).name, read["report_folder"]) == (name, f"/reports/{folder}")
