"""ProgressAction under the real Ansible, with a module that says what it is told to and then waits for a file."""

import json
import sys

import pytest

from tests.lab.ansible_runs import Ansible
from tests.lab.binaries import CHECKOUT

MODULE = """
import os, time
from ansible_collections.evenkeel.k8s.plugins.module_utils._adapter import run

def job(module):
    for line in module.params["lines"]:
        module.progress(line)
    while not os.path.exists(module.params["until"]):
        time.sleep(0.02)
    module.progress("the last line")
    return {"greeting": os.environ.get("GREETING")}

run({"lines": {"type": "list"}, "until": {"default": "/"}}, job)
"""
ACTION = """
from ansible_collections.evenkeel.k8s.plugins.plugin_utils._ansible.progress import ProgressAction

class ActionModule(ProgressAction):
    pass
"""
# It stands in for ssh: to an action plugin, it is not the local connection.
CONNECTION = """
from ansible.plugins.connection import local

DOCUMENTATION = local.DOCUMENTATION.replace("name: local", "name: afar")

class Connection(local.Connection):
    transport = "afar"
"""
CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "as_json"

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps(stats.ok))
"""
PLUGINS = {
    "library/talk.py": MODULE,
    "action_plugins/talk.py": ACTION,
    "connection_plugins/afar.py": CONNECTION,
    "callback_plugins/as_json.py": CALLBACK,
}


@pytest.fixture
def start(tmp_path):
    for name, text in PLUGINS.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)

    def start(*tasks, env=None, then=""):
        """`then` is what follows the command in a shell."""
        python = {"ansible_python_interpreter": sys.executable}
        play = {"hosts": "localhost", "gather_facts": False, "vars": python, "tasks": tasks}
        (tmp_path / "play.yml").write_text(json.dumps([play]))
        settings = {"ANSIBLE_COLLECTIONS_PATH": CHECKOUT / "collections", **(env or {})}
        command = ["sh", "-c", f'ansible-playbook "$0" {then}', tmp_path / "play.yml"]
        return Ansible(tmp_path, None).start(command, settings)

    return start


def said(process):
    assert process.wait() == 0, process.output
    return [line.removeprefix("[localhost] ") for line in process.output.split("\n") if line.startswith("[localhost] ")]


def test_lines_arrive_while_the_module_runs_and_are_masked_and_inert(start, tmp_path):
    lines = ["token s3cret-1, proxy http://ann:s3cret-2@proxy.test", "a\x1b[2J\nb\rc\u202e", "žluť"]
    secrets = {"api_key": "s3cret-1", "proxy": "http://ann:s3cret-2@proxy.test"}
    process = start({"talk": {"lines": lines, "until": str(tmp_path / "go"), **secrets}}, then="| cat")

    process.wait_until(lambda: "žluť" in process.output, "the lines")
    (tmp_path / "go").touch()

    masked, *others = said(process)
    assert masked.startswith("token ")
    assert "s3cret" not in process.output
    assert others == [r"a\x1b[2J b c\u202e", "žluť", "the last line"]


def test_a_task_keeps_its_keywords_and_no_log_shows_nothing(start):
    process = start(
        {"talk": {"lines": ["hidden"]}, "no_log": True},
        {"talk": {"lines": ["{{ item }}"]}, "loop": ["one", "two"], "environment": {"GREETING": "hi"}, "register": "r"},
        {"assert": {"that": "r.results | map(attribute='greeting') | list == ['hi', 'hi']"}},
        {"talk": {"lines": ["delegated"]}, "delegate_to": "127.0.0.1"},
    )

    assert said(process) == ["one", "the last line", "two", "the last line", "delegated", "the last line"]


def test_a_remote_host_shows_the_command_that_follows_the_run(start):
    task = {"talk": {"lines": ["unseen"], "context": "prod"}, "vars": {"ansible_connection": "afar"}}

    [line] = said(start(task, task | {"no_log": True}, task | {"check_mode": True}))

    assert "Follow the run with: kubectl --context prod -n kube-system get lease" in line


def test_ansible_ends_although_the_reader_of_its_output_has_left(start, tmp_path):
    go = tmp_path / "go"
    process = start({"talk": {"lines": ["first"], "until": str(go)}}, then=f"| (grep -m1 first; exec <&-; touch {go})")

    assert said(process) == ["first"]


def test_progress_goes_once_into_a_pipe_after_the_name_of_its_task_and_once_into_the_log(start, tmp_path):
    log = tmp_path / "ansible.log"
    # With this, Ansible names a task as it starts, and not only with its result.
    env = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true", "ANSIBLE_LOG_PATH": log}

    process = start({"talk": {"lines": ["first"]}}, env=env, then="| cat")

    assert said(process) == ["first", "the last line"]
    assert process.output.index("TASK [talk]") < process.output.index("[localhost] first")
    assert log.read_text().count("[localhost] first") == 1


def test_the_output_of_a_json_callback_stays_json(start, tmp_path):
    env = {"ANSIBLE_STDOUT_CALLBACK": "as_json"}

    process = start({"talk": {"lines": ["first"]}}, env=env, then=f"> {tmp_path}/out.json")

    assert said(process) == ["first", "the last line"]
    assert json.loads((tmp_path / "out.json").read_text()) == {"localhost": 1}
