"""What we rely on in the `kubernetes` client, beyond what it documents. Run these before raising its upper bound."""

import inspect
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from kubernetes import client
from kubernetes.config import exec_provider, incluster_config, kube_config
from packaging.requirements import Requirement

CHECKOUT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (kube_config.ConfigNode, ["name", "value", "path"]),
        (kube_config.ConfigNode.get_with_name, ["self", "name"]),
        (kube_config.ConfigNode.safe_get, ["self", "key"]),
        (kube_config.KubeConfigLoader, ["config_dict", "active_context"]),
        (kube_config.KubeConfigLoader.load_and_set, ["self", "client_configuration"]),
        (kube_config.KubeConfigMerger.save_changes, ["self"]),
        (kube_config.parse_rfc3339, ["s"]),
        (exec_provider.ExecProvider, ["exec_config", "cwd", "cluster"]),
        (incluster_config.InClusterConfigLoader, ["token_filename", "cert_filename"]),
    ],
)
def test_what_we_call_takes_its_arguments_in_the_order_that_we_give_them(function, parameters):
    assert list(inspect.signature(function).parameters)[: len(parameters)] == parameters


def test_the_attributes_that_we_set_or_read_exist():
    settings = client.Configuration()
    assert vars(kube_config.KubeConfigMerger("")).keys() >= {"paths", "config_files", "config_saved"}
    assert vars(kube_config.ConfigNode("", {})).keys() >= {"value", "path"}
    for name in ("proxy", "connection_pool_maxsize", "api_key", "cert_file", "key_file", "verify_ssl", "ssl_ca_cert"):
        assert hasattr(settings, name), name
    assert client.rest.RESTClientObject(settings).pool_manager.connection_pool_kw


def test_a_plugins_terminal_is_looked_up_through_the_name_that_we_replace():
    used = set(re.findall(r"(?<!/)\bsys\.(\w+)", inspect.getsource(exec_provider.ExecProvider)))
    assert exec_provider.sys.platform == sys.platform
    # It uses stdin and stderr only if stdout is a terminal.
    assert used == {"platform", "stdout", "stdin", "stderr"}


def test_a_plugin_is_started_through_the_name_that_we_replace():
    assert set(re.findall(r"\bsubprocess\.(\w+)", inspect.getsource(exec_provider.ExecProvider))) == {"Popen", "PIPE"}


def test_no_other_file_imports_the_client():
    imports = re.compile(r"^\s*(import|from) kubernetes\b", re.MULTILINE)
    assert [path.name for path in (CHECKOUT / "plugins").rglob("*.py") if imports.search(path.read_text())] == [
        "library.py"
    ]


def test_the_requirements_allow_no_later_major_release_than_the_one_that_is_tested():
    lines = (CHECKOUT / "requirements.txt").read_text().splitlines()
    (allowed,) = (Requirement(line).specifier for line in lines if line.startswith("kubernetes"))
    tested = version("kubernetes")
    assert tested in allowed
    assert f"{int(tested.partition('.')[0]) + 1}.0.0" not in allowed
