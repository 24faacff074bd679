"""While a module runs, no file holds a copy of a private key. So no signal can leave one behind."""

import pytest
import yaml

from tests.lab.ansible_runs import Ansible
from tests.lab.binaries import CHECKOUT
from tests.unit.api.test_connection import config, encoded, plugin
from tests.unit.loopback import Authority, home, serve, status  # noqa: F401

# ruff: noqa: F811 - fixtures are used by name.

EVICTOR = {"name": "DefaultEvictor", "args": {"priorityThreshold": {"name": "high"}}}
PROFILE = {"name": "a", "pluginConfig": [EVICTOR], "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}
POLICY = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [PROFILE]}
# The least that each needs to get as far as its first request.
MODULES = {
    "k8s_deschedule": {},
    "k8s_drain": {"name": "a"},
    "k8s_node_utilization": {},
    "k8s_qos_audit": {},
    "k8s_rightsize": {"workloads": []},
    "k8s_simulate": {"shrink": True},
    "private_apply": {"name": "a", "manifests": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: a}}"},
    "private_descheduler_policy": {"version": "v0.34.0", "policy": POLICY},
    "private_maintenance": {"step": "survey", "nodes": ["a"]},
    "private_metrics_provider": {},
}


def test_these_are_all_the_modules_that_connect():
    group = yaml.safe_load((CHECKOUT / "meta/runtime.yml").read_text())["action_groups"]["k8s"]

    assert MODULES.keys() == {name for name in group if isinstance(name, str)}


@pytest.mark.parametrize(
    ("module", "source"), [*((module, "kubeconfig") for module in MODULES), ("k8s_qos_audit", "plugin")]
)
def test_no_file_holds_the_key_while_it_is_in_use(home, serve, module, source):
    authority, folder, copies = Authority(home), home / "run", []
    certificate, key = authority.issue("ann")
    forms = (encoded(key), key.read_text().splitlines()[1])
    folder.mkdir()

    def search(handler):
        files = (path for path in folder.rglob("*") if path.is_file())
        copies.append([path for path in files if any(form.encode() in path.read_bytes() for form in forms)])
        status(401)(handler)

    server = serve(search, tls=authority.server())
    code = f"give(clientCertificateData=open('{certificate}').read(), clientKeyData=open('{key}').read())"
    inline = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    user = {"exec": plugin(code)} if source == "plugin" else inline
    given = MODULES[module] | {"kubeconfig": config(server.url, **user), "ca_cert": authority.path}

    run = Ansible(folder, kubeconfig=None).module(module, given, check=True, env={"TMPDIR": folder})

    assert {seen.client for seen in server.requests} == {"ann"}, run.output
    assert copies[0] == []
