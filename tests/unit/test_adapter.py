import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.unit.loopback import home  # noqa: F401

# ruff: noqa: F811 - fixtures are used by name.

MODULE = """
import sys, syslog, warnings
sys.modules["systemd"] = None
syslog.syslog = lambda priority, message: print(message, file=sys.stderr)

from plugins.module_utils._adapter import run
from plugins.module_utils._argument_specs import SCOPE_SPEC
from plugins.module_utils._engine.errors import EvenkeelWarning, InputError

def refuse(message):
    raise InputError(message)

run(SCOPE_SPEC | dict.fromkeys(("policy", "prometheus"), dict(type="raw")), lambda module: {job})
"""
KUBECONFIG = {
    "current-context": "prod",
    "clusters": [{"name": "prod", "cluster": {"server": "https://a.test", "proxy-url": "http://prod:s3cret-1@b.test"}}],
    "users": [
        {"name": "prod", "user": {"token": "s3cret-2", "client-key-data": "s3cret-3\ns3cret-4\n"}},
        {"name": "oidc", "user": {"auth-provider": {"config": {"client-id": "prod", "refresh-token": "s3cret-5"}}}},
        {
            "name": "plugin",
            "user": {
                "exec": {
                    "args": ["get-token", "prod", "--oidc-client-secret=s3cret-6", "--password", "s3cret-7"],
                    "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "s3cret-8"}, {"name": "A", "value": "prod"}],
                }
            },
        },
    ],
}


@pytest.fixture
def run_module(home):
    """Run a module in a process of its own, as Ansible does. Returns its result, with its log under 'log'."""

    def run(job="{}", variables=None, **arguments):
        (home / "arguments").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": arguments}))
        finished = subprocess.run(
            [sys.executable, "-c", MODULE.format(job=job), home / "arguments"],
            cwd=Path(__file__).parents[2],
            env=os.environ | {f"K8S_AUTH_{name}": value for name, value in (variables or {}).items()},
            capture_output=True,
            text=True,
            check=False,
        )
        assert finished.stdout, finished.stderr
        # The latest ansible-core leaves the masking of a result to the controller, and tells it what to mask.
        result = json.loads(finished.stdout)
        for secret in result.pop("_ansible_new_secrets", ()):
            result = json.loads(json.dumps(result).replace(json.dumps(secret)[1:-1], "********"))
        return result | {"log": finished.stderr, "status": finished.returncode}

    return run


def test_a_result_and_its_warnings_are_returned_in_check_mode(run_module):
    result = run_module("{'rows': module.params['max_rows'], 'warnings': ['careful']}", _ansible_check_mode=True)
    assert (result["status"], result["rows"]) == (0, 500)
    assert "careful" in str(result["warnings"])
    assert "deprecations" not in result


def test_failures_fail_the_task(run_module):
    refused = run_module("refuse('no such node')")
    assert (refused["status"], refused["failed"], refused["msg"]) == (1, True, "no such node")
    stopped = run_module("{'failed': True, 'changed': True, 'msg': 'not ready', 'moves': [1]}")
    assert (stopped["status"], stopped["changed"], stopped["msg"], stopped["moves"]) == (1, True, "not ready", [1])


ODD, SPELLED = "a\x1b[2J\x9b\u202e\r\ud800é", r"a\x1b[2J\x9b\u202e \ud800é"


@pytest.mark.parametrize("failed", [False, True])
@pytest.mark.parametrize("diff", [{"before": ODD, "after_header": ODD}, [{"prepared": ODD}]])
def test_control_characters_are_spelled_out_in_all_that_ansible_prints_as_it_is(run_module, failed, diff):
    result = run_module(ascii({"failed": failed, "msg": f"{ODD}\nmore", "warnings": [ODD], "diff": diff}))
    assert result["msg"] == f"{SPELLED}\nmore"
    assert json.dumps(SPELLED) in json.dumps(result["warnings"])
    assert json.dumps(result["diff"]) == json.dumps(diff).replace(json.dumps(ODD), json.dumps(SPELLED))


def test_so_they_are_in_an_error_and_in_progress_but_not_in_data(run_module, home, monkeypatch):
    (progress := home / "progress").touch()
    monkeypatch.setenv("_EVENKEEL_PROGRESS", str(progress))
    assert run_module(f"module.progress({ODD!a}) or refuse({ODD!a})")["msg"] == SPELLED
    assert progress.read_text(encoding="utf-8") == f"{SPELLED}\n"
    assert run_module(ascii({"pod": "a\x1b"}))["pod"] == "a\x1b"


def test_a_secret_with_a_control_character_is_still_masked(run_module):
    assert run_module("refuse('not ' + module.params['api_key'])", api_key="s3cret\t1")["msg"] == "not ********"


@pytest.mark.parametrize("kubeconfig", [KUBECONFIG, yaml.safe_dump(KUBECONFIG), [KUBECONFIG]])
def test_the_secrets_in_a_kubeconfig_are_masked_and_nothing_else(run_module, kubeconfig):
    result = run_module("{'node': 'prod-1 on https://a.test'}", kubeconfig=kubeconfig, proxy="prod:s3cret@b.test")
    assert "Invoked with" in result["log"]
    assert "s3cret" not in json.dumps(result)
    assert result["node"] == "prod-1 on https://a.test"


@pytest.mark.parametrize(
    "given",
    [
        {"policy": {"metricsProviders": [{"prometheus": {"url": "https://ann:s3cret@a.test"}}]}},
        {"prometheus": "url=https://ann:s3cret@a.test"},
        {"key_file": "-----BEGIN PRIVATE KEY-----\ns3cret\n-----END PRIVATE KEY-----"},
    ],
)
def test_a_login_in_any_url_and_a_pasted_key_are_masked(run_module, given):
    result = run_module("{'got': module.params}", **given)
    assert any(result["got"].get(option) for option in ("policy", "prometheus", "client_key"))
    assert "Invoked with" in result["log"]
    assert "s3cret" not in json.dumps(result)


def test_a_secret_header_or_parameter_for_prometheus_is_masked_and_a_tenant_is_not(run_module):
    given = {"url": "https://a.test?authKey=s3cret-1", "headers": {"X-Api-Key": "s3cret-2", "X-Scope-OrgID": "prod"}}
    result = run_module("dict(echo='s3cret-1 s3cret-2', node='prod-1')", prometheus=given)
    assert "s3cret" not in json.dumps(result)
    assert result["node"] == "prod-1"


def test_a_warning_that_the_engine_raises_is_shown_with_the_result(run_module):
    result = run_module("warnings.warn('sent unencrypted', EvenkeelWarning) or dict(warnings=['another'])")
    assert "sent unencrypted" in str(result["warnings"][0])
    assert len(result["warnings"]) == 2


def test_secrets_are_masked_when_the_arguments_are_refused(run_module):
    result = run_module(kubeconfig=KUBECONFIG, host="https://ann:s3cret@a.test", max_rows="many", api_key="s3cret-9")
    assert "max_rows" in result["msg"]
    assert "s3cret" not in json.dumps(result)


def test_variables_are_read_as_awx_sets_them_and_masked(run_module):
    variables = {"HOST": "https://a.test", "API_KEY": "s3cret-1", "VERIFY_SSL": "False", "SSL_CA_CERT": ""}
    variables |= {"PERSIST_CONFIG": "", "PROXY": "http://a:s3cret-2@b.test", "IMPERSONATE_GROUPS": "dev,ops"}
    result = run_module("{'got': module.params}", variables | {"PROXY_HEADERS_BASIC_AUTH": "a:s3cret-3"}, host="")
    got = result["got"]
    assert (got["host"], got["validate_certs"], got["ca_cert"]) == ("https://a.test", False, None)
    assert (got["persist_config"], got["impersonate_groups"]) == (None, ["dev", "ops"])
    assert got["api_key"]
    assert got["proxy_headers"]["basic_auth"]
    assert "s3cret" not in json.dumps(result)


def test_an_alias_wins_over_a_variable_without_a_warning(run_module):
    result = run_module("{'got': module.params}", {"VERIFY_SSL": "False"}, verify_ssl=True)
    assert result["got"]["validate_certs"] is True
    assert "warnings" not in result


def test_a_task_that_names_its_cluster_is_not_led_to_another(run_module):
    variables = {"HOST": "https://prod.test", "API_KEY": "s3cret", "VERIFY_SSL": "False"}
    got = run_module("{'got': module.params}", variables, kubeconfig="staging")["got"]
    assert (got["host"], got["api_key"], got["validate_certs"]) == (None, None, None)
    assert run_module("{'got': module.params}", variables, host="https://staging.test")["got"]["api_key"] is None
    assert run_module("{'got': module.params}", variables, host="https://prod.test/")["got"]["api_key"]
