"""On the controller a module runs from the collection's folder, and anywhere else it is packed."""

import ast
import json
import sys

import pytest

from tests.lab.ansible_runs import Ansible
from tests.lab.binaries import CHECKOUT
from tests.reporting import tainted


def imported_from_ansible(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    return [node for node in nodes if (node.module or "").startswith("ansible.")]


def test_all_that_a_module_imports_from_ansible_is_packed():
    """The adapter would go on without the file that masks secrets."""
    files = [*CHECKOUT.glob("plugins/module_utils/**/*.py"), *CHECKOUT.glob("plugins/modules/k8s_*.py")]
    needed = {node.module for path in files for node in imported_from_ansible(path)}
    named = imported_from_ansible(CHECKOUT / "plugins/modules/private_in_place.py")

    assert needed == {f"{node.module}.{name.name}" for node in named for name in node.names}


@pytest.mark.parametrize("own_python", [True, False])
def test_the_engine_is_packed_only_for_another_python(tmp_path, own_python):
    other = tmp_path / "python"
    other.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    other.chmod(0o755)
    variables = {"ansible_python_interpreter": sys.executable if own_python else str(other)}
    given = {"snapshot": str(tainted().dump(tmp_path / "dump.json"))}
    command = ["ansible", "localhost", "--check", "-vvvvv", "-m", "evenkeel.k8s.k8s_deschedule"]

    process = Ansible(tmp_path, kubeconfig=None).start([*command, "-a", json.dumps(given), "-e", json.dumps(variables)])

    assert process.wait(300) == 0, process.output
    assert "Would evict 2 pods" in process.output
    assert ("_engine/planning/planner.py" in process.output) != own_python


def test_a_misspelt_option_is_refused_in_the_name_of_the_module_that_was_called(tmp_path):
    python = json.dumps({"ansible_python_interpreter": sys.executable})
    command = ["ansible", "localhost", "-vvv", "-m", "evenkeel.k8s.k8s_node_utilization", "-a", "snapshots=dump.json"]

    process = Ansible(tmp_path, kubeconfig=None).start([*command, "-e", python])

    assert process.wait(300) != 0
    assert "modules/private_in_place.py" in process.output
    assert "Unsupported parameters for (evenkeel.k8s.k8s_node_utilization) module: snapshots" in process.output
