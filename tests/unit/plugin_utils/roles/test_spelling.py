"""A misspelt variable of ours is an error, and any other name is the user's."""

import pytest
import yaml

from plugins.plugin_utils._roles.spelling import misspelt_variables, our_variables
from tests.lab.binaries import CHECKOUT

ROLES = sorted(path.name for path in CHECKOUT.glob("roles/*"))
PREFIXES = [f"{role}_" for role in ROLES]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("rebalance_max_eviction", "rebalance_max_evictions"),
        ("rebalance_exclude_namespace", "rebalance_exclude_namespaces"),
        ("rebalance_excluded_namespace", "rebalance_exclude_namespaces"),
        ("rebalance_namespaces_exclude", "rebalance_exclude_namespaces"),
        ("rebalance_excludeNamespaces", "rebalance_exclude_namespaces"),
        ("rebalance_exclude_ns", "rebalance_exclude_namespaces"),
        ("rebalance_max_evict", "rebalance_max_evictions"),
        ("rebalance-max-evictions", "rebalance_max_evictions"),
        ("REBALANCE_TIMEOUT", "rebalance_timeout"),
        ("rebalence_timeout", "rebalance_timeout"),
        ("rebalance_max_inflight", "rebalance_max_in_flight"),
        ("rebalance_bnad", "rebalance_band"),
        ("rebalance_strategy", "rebalance_strategies"),
        ("audit_failon", "audit_fail_on"),
        ("descheduler_shedule", "descheduler_schedule"),
        ("metrics_server_replica", "metrics_server_replicas"),
        ("evenkeel_conection", "evenkeel_connection"),
    ],
)
def test_a_near_miss_is_offered_the_right_name(wrong, right):
    assert misspelt_variables({wrong: "1", right: "2"}, PREFIXES) == {wrong: right}


def test_every_variable_of_every_role_is_known_and_guarded():
    names = [
        name for role in ROLES for name in yaml.safe_load((CHECKOUT / f"roles/{role}/defaults/main.yml").read_text())
    ]

    assert set(names) < set(our_variables())
    assert misspelt_variables(dict.fromkeys(names), PREFIXES) == {}
    assert misspelt_variables({name[:-1]: "" for name in names}, PREFIXES) == {name[:-1]: name for name in names}


@pytest.mark.parametrize("role", ROLES)
def test_every_role_checks_its_variables_before_it_does_anything(role):
    tasks = yaml.safe_load((CHECKOUT / f"roles/{role}/tasks/main.yml").read_text())

    first = next(task for task in tasks if "ansible.builtin.set_fact" not in task)
    assert f"{role}_" in str(first["evenkeel.k8s.private_role"]["prefixes"])


def test_other_names_are_the_users():
    names = """
        rebalance rebalance_enabled rebalance_result rebalance_window rebalance_report rebalance_plan rebalance_start
        rebalance_policies rebalance_policy_prod rebalance_policy_a rebalance_policy2 rebalance_force rebalance_hosts
        rebalance_timeout_minutes rebalance_min_evictions _rebalance_timeout __rebalance_band my_rebalance_timeout
        kafka_rebalance_timeout max_evictions namespaces timeout audit_log_dir audit_policy_file audit_rules auditd_conf
        descheduler_status descheduler_enabled descheduler_chart_version scheduler_policy metrics_server_enabled
        metrics_server_host metrics_server_image_tag metrics_server_container_port maintenance_mode maintenance_window
        evenkeel_plan evenkeel_summary evenkeel_audit evenkeel_failures _ größe rebalance_time rebalance_name
    """
    assert misspelt_variables(dict.fromkeys([*names.split(), "", 7], "1"), PREFIXES) == {}


def test_a_result_and_a_variable_that_goes_into_ours_are_the_users():
    variables = {
        "rebalance_measured": {"changed": False},
        "rebalance_timeouts": {"prod": 60},
        "rebalance_timeout": "{{ rebalance_timeouts[stage] }}",
    }

    assert misspelt_variables(variables, PREFIXES) == {}
    assert misspelt_variables(variables | {"rebalance_timeout": 60}, PREFIXES) == {
        "rebalance_timeouts": "rebalance_timeout"
    }


def test_the_variables_of_a_role_that_does_not_run_are_not_judged():
    variables = {"metrics_server_nodeselector": {}}

    assert misspelt_variables(variables, ["rebalance_"]) == {}
    assert misspelt_variables(variables, ["metrics_server_"])
