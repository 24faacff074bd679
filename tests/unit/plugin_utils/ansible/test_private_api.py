"""Two files use Ansible's private names. These tests fail if Ansible changes one, or if another file uses one."""

import ast
import inspect
import re

import pytest
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.parameters import PASS_VARS
from ansible.plugins.action import ActionBase, normal

from plugins.plugin_utils._ansible.private_api import Action, ModuleAction
from tests.lab.binaries import CHECKOUT

# Each method that we call or override, with its parameters.
METHODS = {
    (ActionBase, "_configure_module"): ["module_name", "module_args", "task_vars"],
    (ActionBase, "_is_become_unprivileged"): [],
    (AnsibleModule, "_load_params"): [],
    (AnsibleModule, "_log_invocation"): [],
}
USED = {
    "plugin_utils/_ansible/private_api.py": {
        *("_task", "_connection", "_templar", "_requires_connection"),
        *("_configure_module", "_is_become_unprivileged"),
    },
    "module_utils/_adapter.py": {"_diff", "_load_params", "_log_invocation"},
}


def private_names(path):
    """The private names that a file imports from Ansible, overrides, or reads without having defined them."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    members = [member for node in nodes if isinstance(node, ast.ClassDef) for member in node.body]
    defined = {member.name for member in members if isinstance(member, ast.FunctionDef)}
    defined |= {ast.unparse(member.targets[0]) for member in members if isinstance(member, ast.Assign)}
    defined |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    names = {node.attr for node in attributes} - defined
    names |= defined & {*dir(normal.ActionModule), *dir(AnsibleModule)}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and re.match(r"\w+ ansible\b", ast.unparse(node)):
            names |= set(re.findall(r"\w+", ast.unparse(node)))
    return {name for name in names if re.match(r"_[^_]", name)} - {"_asdict"}


def test_no_other_file_uses_a_private_name_of_ansible():
    plugins = CHECKOUT / "plugins"
    files = [path for path in plugins.rglob("*.py") if "_engine" not in path.parts]

    assert {str(path.relative_to(plugins)): names for path in files if (names := private_names(path))} == USED


@pytest.mark.parametrize(("owner", "name"), METHODS)
def test_ansible_has_and_calls_the_method(owner, name):
    assert list(inspect.signature(getattr(owner, name)).parameters)[1:] == METHODS[owner, name]
    assert f"self.{name}(" in inspect.getsource(owner)


def test_an_action_keeps_what_ansible_gave_it():
    class Connection:
        become = None

    class Templar:
        template = staticmethod(str.upper)

    task, connection = object(), Connection()

    action = ModuleAction(task, connection, None, None, Templar(), None)

    assert (action.task, action.connection, action.template("a")) == (task, connection, "A")
    assert not action.becomes_unprivileged()
    assert ActionBase._requires_connection is True


def test_our_public_names_hide_none_of_ansibles():
    ours = {name for base in (Action, ModuleAction) for name in vars(base) if not name.startswith("_")}

    assert ours
    assert not re.findall(rf"\bself\.({'|'.join(ours)})\b", inspect.getsource(ActionBase))


def test_a_module_is_told_of_diff_mode_as_we_read_it():
    assert PASS_VARS["diff"][0] == "_diff"
